from functools import partial

import numpy as np
import pytest
from numpy.testing import assert_allclose

from echofold.selection import metrics
from echofold.support.errors import DataError, SettingError

pytestmark = pytest.mark.filterwarnings("error")

SCORES = [
    metrics.nrmse,
    partial(metrics.nrmse, per_variable=True),
    metrics.valid_steps,
    partial(metrics.valid_time, dt=0.02, exponent=0.9),
    metrics.attractor_deviation,
    metrics.histogram_similarity,
    metrics.spectrum_similarity,
]


@pytest.fixture
def batch():
    """Four origins of three unlike variables, with an error that grows."""
    random = np.random.default_rng(0)
    truth = random.standard_normal((4, 300, 3)) * [1, 5, 9] + [0, -3, 20]
    return truth, truth + random.standard_normal(truth.shape) * np.linspace(0, 6, 300)[:, None]


@pytest.fixture
def pair(batch):
    return batch[0][0], batch[1][0]


def test_nrmse_follows_the_formula(pair):
    truth, forecast = pair
    each = np.mean((truth - forecast) ** 2, axis=0), truth.var(axis=0)
    assert_allclose(metrics.nrmse(*pair) ** 2, each[0].sum() / each[1].sum())
    assert_allclose(metrics.nrmse(*pair, per_variable=True) ** 2, np.sum(each[0] / each[1]))


def test_nrmse_skips_gaps(pair):
    truth, forecast = pair
    truth[:50] = np.nan
    assert_allclose(metrics.nrmse(truth, forecast), metrics.nrmse(truth[50:], forecast[50:]))


@pytest.mark.parametrize("threshold", [0.05, 0.4])
def test_valid_steps_matches_a_loop(pair, threshold):
    truth, forecast = pair
    steps = 0
    while sum((truth[steps] - forecast[steps]) ** 2) / truth.var(axis=0).sum() <= threshold:
        steps += 1
    assert metrics.valid_steps(truth, forecast, threshold) == steps > 0
    assert_allclose(metrics.valid_time(*pair, threshold, dt=0.5, exponent=3), 1.5 * steps)


@pytest.mark.parametrize(
    ("truth", "forecast", "steps"),
    [
        ([0, 0, 0], [0, 1, 1], 3),
        ([0, 0, 0], [2, 0, 0], 0),
        ([0, 0, 0], [0, 2, 0], 1),
        ([0, 0, 0], [0, np.nan, 0], 1),
        ([0, np.nan, 0, 0], [0, 99, 0, 2], 3),
        ([0, np.nan, 0], [0, np.nan, 0], 1),
    ],
)
def test_valid_steps_at_the_edges(truth, forecast, steps):
    assert metrics.valid_steps(truth, forecast, threshold=0.5, variance=2) == steps


def test_variance_skips_gaps_and_may_come_by_variable(pair):
    truth, forecast = pair
    truth[100:, 2] = np.nan
    given = metrics.valid_steps(truth, forecast, variance=np.nanvar(truth, axis=0))
    assert metrics.valid_steps(truth, forecast) == given < 300


def test_attractor_deviation_matches_occupancy_grids(pair):
    edges = [np.arange(low, 80, 4.0) for low in np.vstack(pair).min(axis=0)]
    true, forecasted = (np.histogramdd(path, edges)[0] > 0 for path in pair)
    assert metrics.attractor_deviation(*pair) == np.sum(true != forecasted) > 0


def test_a_runaway_forecast_does_not_merge_the_cubes_of_the_truth():
    assert metrics.attractor_deviation([1, 5, 9], [1, -1e300, np.nan]) == 3


def test_welch_spectrum_finds_a_tone_and_its_power():
    tone = 3 * np.sin(2 * np.pi * 6.25 * 0.02 * np.arange(4096))
    frequencies, power = metrics.welch_spectrum(tone, dt=0.02)
    assert power.shape == frequencies.shape
    assert frequencies[power.argmax()] == 6.25
    assert_allclose(power.sum() * frequencies[1], 4.5, rtol=1e-3)


def test_spectrum_similarity_is_pearsons(pair):
    true, forecasted = (metrics.welch_spectrum(series)[1].T for series in pair)
    each = [np.corrcoef(a, b)[0, 1] for a, b in zip(true, forecasted, strict=True)]
    assert_allclose(metrics.spectrum_similarity(*pair), np.mean(each))


def test_histogram_similarity_is_pearsons(pair):
    each = []
    for true, forecasted in zip(pair[0].T, pair[1].T, strict=True):
        counts, edges = np.histogram(true, 50)
        each.append(np.corrcoef(counts, np.histogram(forecasted, edges)[0])[0, 1])
    assert_allclose(metrics.histogram_similarity(*pair), np.mean(each))


@pytest.mark.parametrize("failure", [np.nan, np.inf, 1e300])
def test_a_failed_forecast_scores_badly_and_never_nan(pair, failure):
    truth, forecast = pair[0], np.full_like(pair[0], failure)
    assert metrics.nrmse(truth, forecast) == np.inf
    assert metrics.valid_steps(truth, forecast) == 0
    assert metrics.histogram_similarity(truth, forecast) == 0
    assert metrics.spectrum_similarity(truth, forecast) == 0


@pytest.mark.parametrize("score", SCORES)
def test_batches_and_single_columns_agree_with_plain_calls(score, batch):
    truth, forecast = batch
    assert_allclose(score(truth, forecast), [score(*one) for one in zip(*batch, strict=True)])
    single = score(truth[0, :, 0], forecast[0, :, 0])
    assert np.isscalar(single)
    assert_allclose(single, score(truth[0, :, :1], forecast[0, :, :1]))


@pytest.mark.parametrize("score", SCORES)
@pytest.mark.parametrize(
    ("truth", "forecast", "message"),
    [
        ([1, 2, 3], [1, 2], r"shape \(3, 1\) and the forecast \(2, 1\)"),
        ([], [], "samples over time"),
        (["a"], [1], "numbers"),
        ([1, np.inf], [1, 2], "infinite"),
        ([np.nan, np.nan], [1, 2], "missing throughout|gap"),
    ],
)
def test_unusable_series_are_refused(score, truth, forecast, message):
    with pytest.raises(DataError, match=message):
        score(truth, forecast)


@pytest.mark.parametrize("score", [s for s in SCORES if s is not metrics.attractor_deviation])
def test_a_constant_truth_is_refused(score):
    with pytest.raises(DataError, match="constant"):
        score(np.full(30, 0.1), np.arange(30))


def test_a_spectrum_refuses_gaps():
    with pytest.raises(DataError, match="gaps"):
        metrics.spectrum_similarity([1, np.nan, 3], [1, 2, 3])


@pytest.mark.parametrize("variance", [0, -1, np.nan, [1, 2], [2, 2, -1], "1"])
def test_a_bad_variance_is_refused(pair, variance):
    with pytest.raises(SettingError, match="variance"):
        metrics.valid_steps(*pair, variance=variance)
