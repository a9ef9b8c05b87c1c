import numba
import numpy as np
import oracle
import pytest
from oracle import quick

import echofold as ef
from echofold.engine.activations import ACTIVATIONS, activate
from echofold.engine.packs import LANES, load, store
from echofold.engine.running import Runner, empty_head, initial_state


@numba.njit
def activated(values, activation):
    result = np.empty_like(values)
    for at in range(0, len(values), LANES):
        store(result, at, activate(load(values, at), activation))
    return result


@pytest.mark.parametrize("code", range(len(ACTIVATIONS)), ids=ACTIVATIONS)
def test_activations_are_accurate_to_rounding(code):
    rng = np.random.default_rng(code)
    x = (
        rng.choice([-1, 1], 80_000)
        * 10 ** np.r_[rng.uniform(-200, 0, 8000), rng.uniform(-2, 4, 72_000)]
    )
    exact = oracle.ACTIVATIONS[code](x.astype(np.longdouble))
    assert np.all(np.abs(activated(x, code) - exact) <= 7e-16 * np.abs(exact) + 1e-21 * np.abs(x))


def test_activations_keep_nan_and_stay_bounded():
    x = np.array([np.nan, np.inf, -np.inf, 1e300, -1e18, 0, 750, -750])
    np.testing.assert_array_equal(activated(x, 0), np.tanh(x))
    assert all(np.isnan(activated(x, code)[0]) for code in range(4))
    assert np.abs(activated(x, 1)[3:]).max() <= 1


@pytest.mark.parametrize("seed", range(30))
def test_any_reservoir_matches_the_naive_loop(seed):
    rng = np.random.default_rng(seed)
    units, variables, inputs = rng.integers([3, 1, 0], [70, 12, 3])
    kinds = [getattr(ef.topologies, name) for name in ef.topologies.__all__]
    network = ef.Reservoir(
        units=units,
        topology=kinds[seed % len(kinds)](),
        leak=rng.uniform(0.1, 1),
        activation=list(rng.choice(ACTIVATIONS[:4], rng.integers(1, 5))),
        taps=rng.integers(1, 5),
        tap_spacing=rng.integers(1, 4),
        layers=rng.integers(1, 4),
    ).build(variables, inputs, rng)
    signal, squares = rng.standard_normal((40, variables + inputs)), bool(seed % 2)
    head = empty_head(network, squares)
    found = np.empty((39, head.packed.shape[1]))
    Runner(
        network, head, np.zeros((2, 0)), initial_state(network, signal[0]), signal[1:], found
    ).finish()
    expected = oracle.features(network, squares, signal)
    np.testing.assert_allclose(found[:, : expected.shape[1]], expected, rtol=1e-11, atol=1e-13)


@pytest.mark.parametrize(
    "settings",
    [{}, {"taps": 3, "tap_spacing": 2, "direct": True}, {"activation": ("tanh", "sine", "linear")}],
)
def test_the_closed_loop_matches_the_naive_loop(lorenz, settings):
    model = quick(penalty=1e-4, **settings).fit(lorenz[:1500])
    np.testing.assert_allclose(
        model.forecast(50), oracle.forecast(model, lorenz[:1500], 50), atol=1e-7
    )


@pytest.mark.parametrize("count", [1, 2, 8, 9, 43])
def test_a_batch_has_the_same_bits_as_single_forecasts(lorenz, count):
    model = quick(101, activation=("tanh", "sine"), taps=2, layers=2).fit(lorenz[:3000])
    origins = np.random.default_rng(count).integers(200, 6001, count)
    singles = [model.forecast(600, history=lorenz[:origin]) for origin in origins]
    np.testing.assert_array_equal(model.forecast_from(lorenz, origins, 600), singles)


def test_agrees_with_reservoirpy_on_the_same_weights(lorenz):
    nodes = pytest.importorskip("reservoirpy.nodes")
    series = lorenz[:2000] / 10
    model = quick(80, 1e-4, squares=False).set_params(standardize=False).fit(series)
    network = model.predictor_.network
    reservoir = nodes.Reservoir(
        W=oracle.links(network)[0], Win=network.input_weights, bias=network.bias, lr=0.8
    )
    states = np.column_stack([reservoir.run(series), np.ones(len(series))])
    readout = nodes.Ridge(1e-4, fit_bias=False).fit(states[:-1], series[1:], warmup=100)
    np.testing.assert_allclose(model.predict(series), readout.run(states), atol=1e-5)
    rows = [readout.step(states[-1])]
    for _ in range(49):
        rows.append(readout.step(np.append(reservoir.step(rows[-1]), 1)))
    np.testing.assert_allclose(model.forecast(50), rows, atol=1e-5)
