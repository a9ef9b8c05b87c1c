import time

import numpy as np
import pandas as pd
import pytest

import echofold as ef
from echofold.selection.assessment import OURS, Assessment
from echofold.support import threads

NOISE = np.random.default_rng(0).standard_normal(1500)
STEPS = np.arange(1500.0)


def auto(y, inputs=None, **settings):
    return ef.AutoForecaster(**{"effort": 0.05, "random_state": 0} | settings).fit(y, inputs)


@pytest.fixture(scope="module")
def noisy(lorenz):
    return lorenz + 0.02 * lorenz.std(0) * np.random.default_rng(1).standard_normal(lorenz.shape)


@pytest.fixture(scope="module")
def of_noisy(noisy):
    return auto(noisy[:3000])


def valid_steps(model, y, truth=None, steps=1001):
    return ef.backtest(model, y, steps, train=3000, truth=truth, fit=False).valid_steps()


def test_clean_data_are_forecast_far_longer_than_by_a_preset(lorenz):
    ours, preset = auto(lorenz[:3000]), ef.preset("hyper", 0).fit(lorenz[:3000])
    assert (
        valid_steps(ours, lorenz, steps=2000).mean()
        > 1.7 * valid_steps(preset, lorenz, steps=2000).mean()
    )
    assert ours.report_.at_least


def test_the_default_effort_forecasts_lorenz_for_over_25_lyapunov_times(lorenz):
    model = ef.AutoForecaster(random_state=0).fit(lorenz[:3000])
    assert valid_steps(model, lorenz, steps=2200).mean() * 0.02 * 0.906 > 25


def test_a_users_family_is_searched_and_can_win(monkeypatch):
    monkeypatch.setattr("echofold.auto.families.Polynomials.suits", lambda _: False)  # They tie.

    class Squares(ef.Readout):
        def train(self, examples):
            features, targets = examples.arrays(squares=True)
            return ef.Head(np.linalg.lstsq(features, targets)[0].T, squares=True)

    class Quadratic(ef.Family):
        def suggest(self, trial):
            trial.suggest_int("units", 3, 8)

        def model(self, params, size, seed):
            lines = ef.Reservoir(activation="linear", spectral_radius=0, leak=1, **params)
            return ef.Forecaster(lines, Squares(), washout=0, random_state=seed)

    model = auto(ef.simulate("henon", 150, random_state=0), families=[Quadratic], effort=0.01)
    assert "a Squares readout" in model.report_.chosen


def test_noisy_data_get_a_filter_and_an_honest_horizon(of_noisy, noisy, lorenz):
    valid = valid_steps(of_noisy, noisy, lorenz)
    assert (
        valid.mean()
        > 1.3 * valid_steps(ef.preset("esn", 0).fit(noisy[:3000]), noisy, lorenz).mean()
    )
    assert 0.5 < of_noisy.report_.trusted_steps / np.median(valid) < 2
    assert f"about {of_noisy.report_.trusted_steps} steps" in str(of_noisy.report_)


def test_long_runs_keep_the_statistics(of_noisy, lorenz):
    run = of_noisy.forecast(20_000)[-6000:]
    np.testing.assert_allclose(run.std(axis=0), lorenz.std(axis=0), rtol=0.05)
    assert ef.metrics.spectrum_similarity(lorenz, run) > 0.95


def test_intervals_cover_nest_and_widen(of_noisy, noisy):
    origins = range(3000, 5700, 45)
    truth = np.array([noisy[o : o + 300] for o in origins])
    for level, slack in (0.9, 0.06), (0.5, 0.1):
        levels = np.array([1 - level, 1 + level]) / 2
        found = [of_noisy.forecast_quantiles(300, levels, noisy[:o]) for o in origins]
        lower, upper = np.swapaxes(found, 0, 1)
        assert np.mean((lower <= truth) & (truth <= upper)) == pytest.approx(level, abs=slack)
    (low, high), (inner, _) = (of_noisy.forecast_interval(3000, level) for level in (0.9, 0.5))
    assert np.all((low <= inner) & (inner <= of_noisy.forecast(3000)))
    assert np.all((high - low)[-1] > 20 * (high - low)[0])


def test_it_saves_and_gives_up_its_settings(of_noisy, noisy, tmp_path):
    of_noisy.save(tmp_path / "auto")
    loaded = ef.load(tmp_path / "auto")
    assert str(loaded.report_) == str(of_noisy.report_)
    for history in None, noisy[:4000]:
        for call in "forecast", "forecast_interval":
            found, expected = (getattr(m, call)(900, history=history) for m in (loaded, of_noisy))
            np.testing.assert_array_equal(found, expected)
    plain = loaded.to_forecaster()
    assert type(plain) is ef.Forecaster
    assert valid_steps(plain.fit(noisy[:3000]), noisy).mean() > 150


def test_one_seed_gives_one_model_on_any_number_of_cores(noisy, monkeypatch):
    expected = auto(noisy[:500]).forecast(100)
    monkeypatch.setattr(threads, "core_count", lambda: 1)
    np.testing.assert_array_equal(auto(noisy[:500]).forecast(100), expected)


@pytest.mark.parametrize("samples", [200, 1000])
def test_noise_cannot_be_forecast(samples):
    model = auto(NOISE[:samples])
    assert (model.report_.forecastable, model.report_.trusted_steps) == (False, 0)
    assert "cannot be forecast" in str(model.report_)
    np.testing.assert_allclose(model.forecast(50), NOISE[:samples].mean())


@pytest.mark.parametrize(
    ("signal", "noise", "samples"),
    [
        (STEPS / 2, 0, 200),
        (STEPS / 10, 1, 600),
        (np.sin(STEPS / 7), 0.3, 200),
        (np.sin(STEPS / 2), 0, 25),
        (0 * STEPS + 3, 0, 100),
    ],
)
def test_trends_and_cycles_get_the_simple_answer(signal, noise, samples):
    forecast = auto((signal + noise * NOISE)[:samples]).forecast(50)
    assert np.sqrt(np.mean((forecast - signal[samples:][:50]) ** 2)) <= noise + 1e-6


def test_gaps_keep_nine_tenths_of_the_valid_time(lorenz):
    holed = lorenz.copy()
    for start in np.random.default_rng(0).integers(0, 6000, 100):
        holed[start : start + 3] = np.nan
    whole, gapped = (valid_steps(auto(y[:3000]), y, lorenz, 2000).mean() for y in (lorenz, holed))
    assert gapped > 0.9 * whole


def test_known_inputs_and_pandas_go_through():
    values = ef.simulate("duffing", 1700, forcing=True, random_state=0)
    frame = pd.DataFrame(values, pd.date_range("2020", periods=1700, freq="h"), ["x", "v", "force"])
    model = auto(frame[["x", "v"]][:1500], frame.force[:1500])
    lower, upper = model.forecast_interval(200, inputs=frame.force)
    assert model.sample(200, 3, inputs=frame.force).shape == (3, 200, 2)
    assert lower.index.equals(frame.index[1500:])
    np.testing.assert_allclose((lower + upper) / 2, values[1500:, :2], atol=1e-3)


def test_a_long_series_is_validated_on_a_part_and_fitted_on_the_whole(monkeypatch):
    monkeypatch.setattr("echofold.auto.defaults.HELD_SAMPLES", 100)
    model = auto(NOISE)
    assert model.report_.test_samples == 100
    assert model.forecast(1)[0] == pytest.approx(NOISE.mean())


def test_a_spent_time_budget_cuts_the_work(noisy, monkeypatch):
    ticks = iter(range(10**6))
    monkeypatch.setattr(time, "monotonic", lambda: next(ticks))
    hurried = auto(noisy[:400], time_budget=1.0, effort=1.0, verbose=False)
    assert 0 < hurried.report_.trials < 25


@pytest.mark.parametrize("bad", [{"effort": 0}, {"horizon": 0}, {"time_budget": -1}])
def test_bad_settings_are_named(bad):
    with pytest.raises(ef.SettingError, match=next(iter(bad))):
        auto(NOISE, **bad)


def test_too_few_samples_and_bad_levels_are_named(of_noisy):
    with pytest.raises(ef.DataError, match="Too few samples"):
        auto(NOISE[:10])
    with pytest.raises(ef.SettingError, match="level"):
        of_noisy.forecast_interval(5, level=90)


def test_a_joined_loop_predicts_the_mean_of_its_members(lorenz):
    settings = [
        {"reservoir__taps": 3, "readout__direct": True},
        {"readout__squares": False},
        {"reservoir__layers": 2},
    ]
    models = [
        ef.preset("esn", i, reservoir__units=30 + i, readout__penalty=1e-4, **s)
        for i, s in enumerate(settings)
    ]
    loops = [model.fit(lorenz).predictor_ for model in models]
    found = loops[0].joined(loops[1:]).predict(lorenz, np.full((1, 3), np.nan))
    np.testing.assert_allclose(found[100:], np.mean([m.predict(lorenz) for m in models], 0)[100:])


def test_the_report_and_a_backtest_count_valid_steps_alike_in_any_units(lorenz):
    forecast = lorenz[:4000].reshape(20, 200, 3)
    truth = forecast + np.linspace(0, 20, 200)[:, None] * [1, 0, 0]
    for scale in [1, 1, 1], [1e-6, 1, 1e6]:
        test = ef.Backtest(np.arange(20), truth * scale, forecast * scale, lorenz.std(0) * scale)
        tests = {
            OURS: test,
            "mean": ef.Backtest(test.origins, test.truth, 0 * truth, test.deviations),
        }
        report = Assessment.of(tests, None, chosen="", test_samples=0, trials=0)
        expected = np.sum(np.linspace(0, 20, 200) ** 2 / lorenz[:, 0].var() / 3 <= 0.4)
        assert {report.trusted_steps, *test.valid_steps()} == {expected}


def test_forecasts_that_outlast_their_truth_do_not_shorten_the_horizon():
    errors = np.tile(np.where(np.arange(100) < 70, 0.0, 3.0)[:, None], (9, 1, 1))
    errors[:6, 20:] = np.nan
    tests = {
        name: ef.Backtest(np.arange(9), errors * 0, forecast, np.ones(1))
        for name, forecast in [(OURS, np.nan_to_num(errors)), ("mean", np.ones_like(errors))]
    }
    report = Assessment.of(tests, None, chosen="", test_samples=0, trials=0)
    assert (report.trusted_steps, report.at_least) == (70, False)
