import numpy as np
import pytest

import echofold as ef
from echofold.analysis.members import misfit
from echofold.analysis.surrogates import surrogate
from echofold.analysis.tangents import along_data
from echofold.data.lyapunov import growth_rates


def analyze(y, dt=None, seed=0):
    return ef.analyze(y, dt, effort=0.05, random_state=seed)


@pytest.fixture(scope="module")
def henon():
    return ef.simulate("henon", 1000, random_state=0)


def test_lorenz_exponents_come_from_its_data(lorenz, tmp_path):
    found = analyze(lorenz, 0.02)
    assert found.chaotic
    np.testing.assert_allclose(found.exponents[[0, 2]], [0.906, -14.57], rtol=0.03)
    assert abs(found.exponents[1]) < 0.02
    assert found.dimension == pytest.approx(2.062, abs=0.005)
    assert 0 < found.spread[0] < 0.03
    assert found.ranges[0, 0] < 0.906 < found.ranges[0, 1]
    ef.write_analysis(tmp_path / "page.html", found, title="<b>")
    page = (tmp_path / "page.html").read_text(encoding="utf-8")
    assert all(part in page for part in ("Kaplan-Yorke", "image/png", "Misfit", "&lt;b&gt;"))


def test_one_noisy_variable_gives_no_exponent_that_its_embedding_invents():
    found = analyze(ef.simulate("lorenz", 2400, noise=0.002, random_state=1)[:, 0], 0.02)
    assert found.chaotic
    assert len(found.exponents) <= 2
    assert found.dimension_range[0] < 2.062 < found.dimension_range[1]


def test_a_fitted_model_stands_for_its_data_and_a_saved_one_says_what_it_lacks(henon, tmp_path):
    model = ef.AutoForecaster(effort=0.01, horizon=30, random_state=0).fit(1e6 * henon + 3e6)
    found = ef.analyze(model)
    np.testing.assert_allclose(found.exponents, [0.419, -1.623], rtol=0.02)
    assert found.report is model.report_
    model.save(tmp_path / "model")
    saved = ef.analyze(ef.load(tmp_path / "model"), count=1)
    assert saved.exponents == pytest.approx([0.419], rel=0.03)
    assert "own error is not in these" in str(saved)


def test_the_laser_is_chaotic(laser):
    found = ef.analyze(laser, effort=0.05, random_state=0)
    assert found.chaotic
    assert 0.01 < found.exponents[0] < 0.05


def test_exponents_along_the_data_are_those_of_the_true_jacobians(henon):
    loop = ef.preset("ngrc", reservoir__taps=1).fit(henon).predictor_
    direction, total = np.array([1.0, 0]), 0.0
    for x, _ in henon:
        direction = np.array([[-2.8 * x, 1], [0.3, 0]]) @ direction
        total += np.log(length := np.linalg.norm(direction))
        direction /= length
    found = along_data(loop, [henon], 3).mean(axis=0)
    np.testing.assert_allclose(found, [total / 1000, np.log(0.3) - total / 1000], atol=0.01)


def test_directions_recover_after_all_copies_have_merged():
    merges = iter([True] + [False] * 99)

    def advance(states):
        return 0 * states if next(merges) else states * [0, 2]

    rates = growth_rates(advance, [0.0, 0.0], 1, intervals=20, warmup=5)
    assert rates.mean() == pytest.approx(np.log(2))


def test_a_surrogate_keeps_values_gaps_and_correlations_but_not_the_order(lorenz):
    record = lorenz[:2000].copy()
    found = surrogate(record, np.random.default_rng(0))
    np.testing.assert_array_equal(np.sort(found, axis=0), np.sort(record, axis=0))
    lagged = [np.corrcoef(own[5:].T, own[:-5].T) for own in (found, record)]
    np.testing.assert_allclose(*lagged, atol=0.05)
    assert np.corrcoef(found[:, 0] ** 2, found[:, 2])[0, 1] < 0.4  # It is 0.6 in the data.
    record[7, 1] = np.nan
    assert np.isnan(surrogate(record, np.random.default_rng(0))).sum() == 1


def test_a_run_at_rest_or_at_the_wrong_speed_does_not_reproduce_the_data():
    wave = 2**0.5 * np.sin(np.arange(3000) / 5)[:, None]
    assert misfit(wave[:1000], wave[None, 1000:], 5) < 0.05
    assert min(misfit(wave, run[None], 5) for run in (0 * wave, wave[::3])) > 0.25


@pytest.mark.parametrize("y", [np.ones(500), np.random.default_rng(0).random(60)])
def test_too_little_to_go_on_is_unclear(y):
    found = analyze(y)
    assert (found.kind, len(found.exponents), found.dimension) == ("unclear", 0, None)


def test_any_forecaster_has_a_spectrum(lorenz):
    found = ef.preset("esn", 0).fit(lorenz).lyapunov_spectrum(2, dt=0.02)
    np.testing.assert_allclose(found, [0.906, 0], atol=0.03)


def test_a_linear_models_exponents_are_the_logs_of_its_roots():
    steps = np.arange(200.0)
    model = ef.Linear(lags=2).fit(0.99**steps + 0.9**steps)
    np.testing.assert_allclose(
        model.lyapunov_spectrum(2, steps=4000), np.log([0.99, 0.9]), rtol=1e-3
    )


def not_chaotic():
    rng, steps = np.random.default_rng(0), np.arange(1500)
    return {
        "noise": rng.standard_normal(1500),
        "walk": rng.standard_normal(1500).cumsum(),
        "sine": np.sin(steps / 5),
        "noisy sine": np.sin(steps / 5) + 0.1 * rng.standard_normal(1500),
        "limit cycle": ef.simulate("rossler", 1500, parameters={"c": 3.5}, dt=0.25, random_state=0),
        "noisy cycle": ef.simulate(
            "lorenz", 1500, parameters={"rho": 160}, noise=0.02, random_state=0
        ),
    }


@pytest.mark.parametrize("name", not_chaotic())
def test_noise_and_cycles_are_not_called_chaotic(name):
    expected = ["noise"] if name == "noise" else ["irregular", "regular"]
    assert analyze(not_chaotic()[name]).kind in expected
