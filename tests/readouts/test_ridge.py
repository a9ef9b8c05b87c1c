import tracemalloc

import numpy as np
import oracle
import pytest
from oracle import quick

import echofold as ef
from echofold.readouts.summary import Factor, Gram


def summarised(kind, *parts):
    summary = kind.empty(parts[0].shape[1] - 2, 2)
    for rows in parts:
        other = kind.empty(summary.features, 2)
        for block in np.array_split(rows, 3):
            other.absorb(block)
        summary.merge(other)
    return summary


@pytest.mark.parametrize("kind", [Factor, Gram])
@pytest.mark.parametrize("count", [12, 500])
def test_blocks_merges_and_discounts_equal_one_solve(kind, count):
    rows = np.random.default_rng(0).standard_normal((count, 42))
    summary = summarised(kind, rows[:5], rows[5:]).discounted(0.25)
    expected = oracle.ridge(rows[:, :40] / 2, rows[:, 40:] / 2, 0.01)
    np.testing.assert_allclose(summary.solve(0.01), expected, atol=1e-10)


@pytest.mark.parametrize("penalty", [1e-16, 1e-22, 1e-28])
def test_tiny_penalties_match_the_closed_form(penalty):
    # Orthogonal columns of known length: each weight is shrunk by length² / (length² + penalty).
    rng = np.random.default_rng(1)
    lengths, weights = np.logspace(0, -16, 33), rng.uniform(1, 2, (2, 33))
    columns = np.linalg.qr(rng.standard_normal((400, 33))).Q
    targets = columns @ weights.T
    found = summarised(Factor, np.hstack([columns * lengths, targets])).solve(penalty)
    np.testing.assert_allclose(found, weights * lengths / (lengths**2 + penalty), rtol=1e-6)


def test_errors_keep_falling_where_normal_equations_give_up(lorenz):
    def error(penalty):
        settings = {"activation": "sine", "spectral_radius": 0, "leak": 1, "input_scale": 0.3}
        model = quick(400, penalty, squares=False, direct=True, **settings).fit(lorenz[:5000])
        return np.median(np.abs(model.predict(lorenz[5000:-1]) - lorenz[5001:]))

    assert error(1e-28) < 1e-12 < 1e-10 < error(1e-10)


@pytest.mark.parametrize("penalty", [1e-2, 1e-12])
@pytest.mark.parametrize("direct", [False, True])
def test_series_of_unequal_length_give_the_naive_fit(lorenz, penalty, direct):
    parts = [lorenz[:2500], lorenz[3000:3300], lorenz[4000:4050]]
    model = quick(30, penalty, direct=direct, taps=2).fit(parts)
    whole, network = np.vstack(parts), model.predictor_.network
    scaled = [(part - whole.mean(0)) / whole.std(0) for part in parts]
    rows = np.vstack([oracle.features(network, True, part)[101:] for part in scaled])
    targets = np.vstack([part[102:] for part in scaled])
    seen, base = (rows, rows[:, 61:64]) if direct else (rows[:, :61], 0)
    expected = seen @ oracle.ridge(seen, targets - base, penalty).T + base
    np.testing.assert_allclose(rows @ model.predictor_.head.weights.T, expected, atol=1e-7)


@pytest.mark.parametrize("kind", [Factor, Gram])
def test_a_summary_knows_the_squared_error_of_any_weights(kind):
    rows, weights = np.split(np.random.default_rng(0).standard_normal((52, 12)), [50])
    expected = np.sum((rows[:, :10] @ weights[:, :10].T - rows[:, 10:]) ** 2)
    assert summarised(kind, rows).squared_error(weights[:, :10]) == pytest.approx(expected)


@pytest.mark.parametrize("penalty", [1e-3, None])
def test_any_targets_are_the_same_problem(lorenz, penalty):
    model, x = quick(30, penalty, squares=False, direct=True), lorenz[:1500, :1]
    ahead = np.column_stack([np.roll(x, -lead) for lead in range(4)])
    ahead[-3:] = np.nan
    targets = np.column_stack([ahead, lorenz[:1500, 2], lorenz[:1500, 0] > 0])
    examples = model._examples([[x]], 1).with_targets([targets])
    head = model.readout.train(examples)
    rows = oracle.features(examples.network, False, (x - x.mean()) / x.std())[100:-3]
    expected = rows @ oracle.ridge(rows, targets[101:-3], head.penalty).T
    np.testing.assert_allclose(rows @ head.weights.T, expected, atol=1e-4)
    assert ef.metrics.nrmse(ahead[101:-3], expected[:, :4]) < 0.1


def test_targets_known_only_in_the_last_fifth_are_still_fitted(lorenz):
    x, model = lorenz[:1500, :1], ef.Forecaster(ef.Reservoir(units=30), random_state=0)
    targets = np.where(np.arange(1500)[:, None] < 1300, np.nan, lorenz[:1500, 1:])
    examples = model._examples([[x]], 1).with_targets([targets])
    head = ef.Ridge(squares=False).train(examples)
    rows, known = examples.arrays(squares=False)
    rows = rows[:, :31]
    expected = rows @ oracle.ridge(rows, known, head.penalty).T
    np.testing.assert_allclose(rows @ head.weights[:, :31].T, expected, atol=1e-6)


def test_memory_does_not_grow_with_the_states(lorenz):
    series = np.tile(lorenz, (30, 1))
    quick(100).fit(lorenz)
    tracemalloc.start()
    quick(100, 1e-3).fit(series)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 5 * series.nbytes < len(series) * 100 * 8


@pytest.mark.parametrize("name", ["hyper", "esn"])
def test_presets_rarely_diverge_on_the_laser(name, laser):
    loop = ef.preset(name, random_state=0).fit(laser[:7000]).predictor_
    state = loop.synchronize(laser[:, None], np.linspace(7000, 9600, 40).astype(int))
    assert np.sum(loop.roll(state, np.full((40, 100, 1), np.nan)).stable_steps < 100) <= 2
