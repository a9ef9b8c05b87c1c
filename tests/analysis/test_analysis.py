import numpy as np
import pytest

import echofold as ef


def analyze(y, dt=None):
    return ef.analyze(y, dt, effort=0.05, random_state=0)


def test_lorenz_exponents_come_from_its_data(lorenz):
    found = analyze(lorenz, 0.02)
    assert found.chaotic
    np.testing.assert_allclose(found.exponents[[0, 2]], [0.906, -14.57], rtol=0.03)
    assert abs(found.exponents[1]) < 0.02
    assert found.dimension == pytest.approx(2.062, abs=0.005)
    assert 0 < found.spread[0] < 0.03
    assert "Kaplan-Yorke" in str(found)


def test_a_map_has_as_many_exponents_as_variables():
    found = analyze(ef.simulate("henon", 1000, random_state=0))
    np.testing.assert_allclose(found.exponents[:2], [0.419, -1.623], rtol=0.02)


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
