"""Any data and settings give a finite, right answer or one of echofold's own errors."""

import numpy as np
import oracle
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import echofold as ef

pytestmark = [
    pytest.mark.filterwarnings("error"),
    pytest.mark.filterwarnings("ignore::echofold.RunawayWarning"),
    pytest.mark.filterwarnings("ignore::echofold.DataWarning"),
]

LAYOUTS = [
    np.ascontiguousarray,
    np.asfortranarray,
    lambda a: a[::-1].copy()[::-1],
    lambda a: np.repeat(a, 2, axis=-1)[..., ::2],
    lambda a: a.astype(a.dtype.newbyteorder()),
    np.ma.masked_invalid,
]


def pick(rng, *options):
    return options[rng.integers(len(options))]


def any_values(rng, shape):
    """Smooth, rough, spiky, stepped or constant, at any scale and in any type, with gaps."""
    time = np.arange(shape[0]).reshape(-1, *[1] * (len(shape) - 1))
    noise = rng.standard_normal(shape)
    waves = np.sin(time * rng.uniform(0.05, 2, shape[1:]) + rng.uniform(0, 6, shape[1:]))
    values = pick(
        rng, waves, waves + noise / 9, noise.cumsum(0), noise**5, np.sign(waves), 0 * noise
    )
    dtype = pick(rng, "f8", "f8", "f4", "i4", "u1", "?")
    if dtype[0] != "f":
        return (values * 20 % 100 // 1).astype(dtype)
    values = (values + pick(rng, 0, 1e3)) * 10.0 ** rng.integers(-12, 13, pick(rng, (), shape[1:]))
    values[rng.random(shape) < pick(rng, 0, 0, 0.01, 0.3)] = np.nan
    start = rng.integers(shape[0])
    values[start : start + pick(rng, 0, 0, 1, 40)] = np.nan
    return values.astype(dtype)


def any_reservoir(rng):
    kinds = ef.topologies
    topologies = kinds.Random, kinds.Hyperbolic, kinds.Ring, kinds.RingWithJumps, kinds.SmallWorld
    return ef.Reservoir(
        units=pick(rng, 1, 2, 7, 8, 9, 33),
        topology=pick(rng, *topologies)(),
        spectral_radius=pick(rng, 0, 0.5, 0.99, 3.0),
        leak=pick(rng, 0.02, 0.7, 1),
        activation=pick(rng, "tanh", "sine", "relu", ("tanh", "sine", "linear")),
        input_scale=pick(rng, 1e-3, 0.3, 30),
        taps=pick(rng, 1, 1, 3),
        tap_spacing=pick(rng, 1, 4),
        layers=pick(rng, 1, 1, 2),
    )


def any_model(rng):
    flags = {name: pick(rng, False, True) for name in ("squares", "direct", "refine")}
    ridge = ef.Ridge(penalty=pick(rng, None, 0, 1e-9, 10.0), **flags)
    own = ef.Forecaster(
        any_reservoir(rng), ridge, washout=pick(rng, 0, 20), noise=pick(rng, None, 0.1),
        unskew=pick(rng, False, True), random_state=0,
    )  # fmt: skip
    sines = ef.Reservoir(
        units=9, activation="sine", spectral_radius=0, leak=1, taps=pick(rng, 1, 3)
    )
    filtered = ef.Forecaster(sines, ef.Kalman(iterations=2), washout=5, random_state=0)
    simple = ef.Linear(pick(rng, 1, 24)), ef.NearestWindow(), ef.Mean(), ef.Persistence()
    return pick(rng, own, own, own, filtered, pick(rng, *simple))


def outcome(model, data):
    try:
        return model.clone().fit(data)
    except ef.EchofoldError as error:
        return str(error)


def plain(values):
    return np.array(values, float, order="C")


def check_series(model, values, layout):
    fitted, twin = outcome(model, layout(values)), outcome(model, plain(values))
    if isinstance(fitted, str):
        assert fitted == twin
        return None
    forecast = fitted.forecast(40)
    assert forecast.shape == (40, *values.shape[1:])
    assert np.isfinite(forecast).all()
    assert np.isfinite(fitted.predict(values)).all()
    assert_array_equal(forecast, twin.forecast(40))
    return fitted


def test_most_cases_get_as_far_as_a_forecast():
    cases = [
        (any_model(rng), any_values(rng, (200, 2))) for rng in map(np.random.default_rng, range(40))
    ]
    assert sum(not isinstance(outcome(*case), str) for case in cases) > 25


@pytest.mark.parametrize("seed", range(300))
def test_a_series(seed):
    rng = np.random.default_rng(seed)
    shape = pick(rng, 3, 30, 130, 400, 1100), *pick(rng, (), (1,), (2,), (9,))
    model, values = any_model(rng), any_values(rng, shape)
    fitted = check_series(model, values, pick(rng, *LAYOUTS))
    is_plain = isinstance(getattr(model, "readout", None), ef.Ridge) and not model.unskew
    if fitted and is_plain and model.reservoir.spectral_radius < 1 and not np.isnan(values).any():
        rows = plain(values).reshape(len(values), -1)
        loop, expected = fitted.predictor_, oracle.forecast(fitted, rows, 1)[0]
        inside = (expected > loop.scaling.low) & (expected < loop.scaling.high)
        if inside.all():
            rounding = 1e-11 * max(1, np.abs(loop.head.weights).max()) * np.abs(rows).max(axis=0)
            assert (np.abs(fitted.forecast(1).ravel() - expected) <= rounding).all()


@pytest.mark.parametrize("seed", range(12))
def test_the_automatic_model(seed):
    rng = np.random.default_rng(seed)
    values = any_values(rng, (pick(rng, 25, 95, 300), *pick(rng, (), (3,))))
    model = ef.AutoForecaster(effort=0.005, random_state=0)
    if fitted := check_series(model, values, pick(rng, *LAYOUTS)):
        lower, upper = fitted.forecast_interval(40)
        assert np.all((lower <= fitted.forecast(40)) & (fitted.forecast(40) <= upper))


@pytest.mark.parametrize("seed", range(70))
def test_a_field(seed):
    rng = np.random.default_rng(seed)
    values = any_values(rng, (pick(rng, 30, 70, 200), *rng.integers(1, 8, pick(rng, 1, 2))))
    model = oracle.quick_field(
        patch=pick(rng, 1, 3, 50), overlap=pick(rng, 0, 1, 9), shared=pick(rng, True, False),
        periodic=pick(rng, True, False), penalty=pick(rng, 0, 1e-6, 1.0), examples=500,
    ).set_params(reservoir=any_reservoir(rng))  # fmt: skip
    if seed % 7 == 0:
        model = ef.FieldForecaster(effort=0.001, random_state=0)
    fitted, twin = outcome(model, pick(rng, *LAYOUTS)(values)), outcome(model, plain(values))
    if isinstance(fitted, str):
        assert fitted == twin
        return
    forecast = fitted.forecast(20)
    assert (np.isfinite(forecast) == ~np.isnan(values).all(axis=0)).all()
    assert_allclose(forecast, twin.forecast(20), rtol=0, atol=0)
