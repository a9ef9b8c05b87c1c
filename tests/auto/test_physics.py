import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import echofold as ef


def lorenz96(forcing):
    def rates(x):
        return (np.roll(x, -1, 1) - np.roll(x, 2, 1)) * np.roll(x, 1, 1) - x + forcing

    def step(x):
        a = rates(x)
        b = rates(x + 0.005 * a)
        c = rates(x + 0.005 * b)
        return x + (a + 2 * b + 2 * c + rates(x + 0.01 * c)) / 600

    return step


def fitted(y, physics):
    return ef.AutoForecaster(physics=physics, effort=0.005, random_state=0).fit(y)


@pytest.fixture(scope="module")
def ring():
    return ef.simulate("lorenz96", 2000, cells=8, random_state=0)


@pytest.fixture(scope="module")
def model(ring):
    return fitted(ring[:500], lorenz96(11))


def test_it_lasts_twice_as_long_as_the_wrong_physics(model, ring):
    origins, rows = np.arange(500, 1300, 100), []
    truth, x = ring[origins[:, None] + np.arange(700)], ring[origins - 1]
    for _ in range(700):
        rows.append(x := lorenz96(11)(x))
    forecasts = model.forecast_from(ring, origins, 700), np.stack(rows, axis=1)
    both, alone = (ef.metrics.valid_steps(truth, own).mean() for own in forecasts)
    assert both > 2 * alone
    assert "your physics" in model.report_.chosen


def test_it_bridges_gaps_and_has_paths_and_exponents(model, ring):
    history = ring[:900].copy()
    history[-9:-2], history[-1, 3] = np.nan, np.nan
    assert_allclose(model.forecast(5, history), ring[900:905], atol=1e-2)
    assert model.sample(5, paths=3, random_state=0).shape == (3, 5, 8)
    assert 1 < model.lyapunov_spectrum(1, dt=0.01, steps=1500)[0] < 3.5


def test_loading_takes_the_same_function_again(model, tmp_path):
    model.save(path := tmp_path / "model")
    assert_array_equal(ef.load(path, physics=lorenz96(11)).forecast(9), model.forecast(9))
    with pytest.raises(ef.SettingError, match="physics=step"):
        ef.load(path)
    with pytest.raises(ef.SettingError, match="does not give the steps"):
        ef.load(path, physics=lorenz96(10))


def test_useless_physics_does_no_harm_and_exact_physics_needs_few_samples(ring):
    henon = ef.simulate("henon", 320, random_state=0)
    assert_allclose(fitted(henon[:300], np.cos).forecast(20), henon[300:], atol=1e-6)
    assert_allclose(fitted(ring[:24], lorenz96(10)).forecast(10), ring[24:34], atol=0.01)


@pytest.mark.parametrize(
    ("physics", "message"),
    [(3, "a function"), (lambda x: x[:, :2], "same shape"), (lambda x: x * np.nan, "no finite")],
)
def test_a_faulty_function_is_named(ring, physics, message):
    with pytest.raises(ef.SettingError, match=message):
        fitted(ring[:200], physics)
