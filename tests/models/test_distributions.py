"""The parts of a forecast distribution, each against a closed form or a naive solve."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import linalg, signal, stats
from scipy.optimize import minimize_scalar

import echofold as ef
from echofold.auto.stacking import Evidence
from echofold.data.periods import season_of
from echofold.models.conformal import ErrorQuantiles
from echofold.predictors.adapters import between_blocks, block_means
from echofold.predictors.quantiles import LEVELS, quantiles_of
from echofold.statistical import mixture, structural
from echofold.statistical.toeplitz import likelihood_terms
from echofold.statistical.transform import BoxCox
from echofold.statistical.whittle import fit_covariance

NOISE = np.random.default_rng(0).standard_normal(20_000)
NORMAL = stats.norm.ppf(LEVELS)


def test_a_random_walks_quantiles_grow_as_the_root_of_time():
    errors = np.random.default_rng(0).standard_normal((4000, 100, 1)).cumsum(axis=1)
    found = ErrorQuantiles.of(errors, None, 10**6).at(400, np.array([0.05, 0.95]))[..., 0]
    assert_allclose(found, np.sqrt(np.arange(1, 401))[:, None] * [-1.645, 1.645], rtol=0.1)


def test_the_quantiles_are_skewed_where_the_data_are():
    y = np.random.default_rng(0).exponential(size=8000)
    found = ef.Mean().fit(y).forecast_quantiles(3, [0.1, 0.5, 0.9], history=y)
    assert_allclose(found, np.tile(stats.expon.ppf([[0.1], [0.5], [0.9]]), 3), rtol=0.1, atol=0.1)


def test_the_paths_of_an_autoregression_have_its_covariance():
    y = signal.lfilter([1], [1, -0.8], NOISE)
    paths = ef.Linear(lags=1).fit(y).sample(6, paths=4000, random_state=0)
    response = linalg.toeplitz(0.8 ** np.arange(6), np.zeros(6))
    expected = response @ response.T
    assert_allclose(
        np.corrcoef(paths.T), expected / np.sqrt(np.outer(*[expected.diagonal()] * 2)), atol=0.06
    )
    assert_allclose(paths.var(axis=0), expected.diagonal(), rtol=0.35)


def test_the_paths_of_a_learned_flow_are_trajectories(lorenz):
    paths = ef.preset("esn", 0).fit(lorenz).sample(3000, paths=4, random_state=0)
    x, y, _ = paths[:, 1:-1].transpose(2, 0, 1)
    slope = (paths[:, 2:, 0] - paths[:, :-2, 0]) / 0.04
    assert np.median(np.abs(slope - 10 * (y - x))) < 0.02 * slope.std()
    assert paths[:, 0].std(axis=0).max() < 1e-3 < 1 < paths[:, -500:, 0].std(axis=0).mean()


def test_a_few_draws_give_unbiased_quantiles():
    found = quantiles_of(NOISE.reshape(-1, 32, 1, 1)).mean(axis=0).ravel()
    assert_allclose(found, NORMAL, atol=0.08)


def test_the_schur_filter_is_the_gaussian_conditional():
    covariance = np.r_[1.0, -0.3, 0.1, np.zeros(57)]
    series = np.r_[NOISE[:40].cumsum(), np.full(10, np.nan)]
    leads = np.arange(1, 11)
    *_, mean, deviation = structural._schur(series, covariance, np.full(10, 40), leads)
    steps = linalg.toeplitz(covariance[:49])
    gain = np.linalg.solve(steps[:39, :39], steps[:39, 39:]).T
    left, sums = steps[39:, 39:] - gain @ steps[:39, 39:], np.tri(10)
    assert_allclose(mean, series[39] + sums @ gain @ np.diff(series[:40]))
    assert_allclose(deviation**2, np.diag(sums @ left @ sums.T))


def median_forecast(fit, y, steps):
    state = fit.synchronize(y[:, None], np.array([len(y)]))
    return fit.quantiles(state, np.full((1, steps, 1), np.nan))[0, len(LEVELS) // 2, :, 0]


def test_the_toeplitz_terms_give_the_slope_of_the_dense_likelihood():
    covariance, pieces = 0.7 ** np.arange(12) * np.cos(np.arange(12)), NOISE[:36].reshape(3, 12)

    def likelihood(c):
        return stats.multivariate_normal(cov=linalg.toeplitz(c)).logpdf(pieces).sum()

    slopes = [likelihood(covariance + d) - likelihood(covariance - d) for d in 1e-6 * np.eye(12)]
    assert_allclose(np.subtract(*likelihood_terms(covariance, pieces)) * 1e-6, slopes, rtol=1e-5)


def test_a_glitch_in_the_last_sample_is_not_believed_but_a_shift_that_lasts_is():
    y = NOISE[:500].cumsum()
    for last, level in (1, y[-2]), (3, y[-1] + 100):
        moved = y + 100 * (np.arange(500) >= 500 - last)
        fit = structural.Structural().train([moved[:, None]], 1)
        assert_allclose(median_forecast(fit, moved, 2), level, atol=10)


def test_a_sudden_rise_is_believed_where_such_rises_have_lasted():
    y = signal.lfilter([1], [1, -0.95], 0.1 * NOISE[:900] + 30 * (np.arange(900) % 150 == 149))
    assert np.isfinite(BoxCox.of([y[:, None]], 1).cleaned(y[:, None])[-1])


def test_a_local_mixture_follows_a_series_far_from_where_it_learned():
    y = (0.05 + signal.lfilter([1], [1, -0.8], 0.1 * NOISE[:2000])).cumsum()
    fit = mixture.MixtureDensity(lags=6, effort=0.05, local=True).train([y[:, None] - 50], 1)
    near, far = (median_forecast(fit, y + shift, 10) - shift for shift in (-50, 200))
    assert_allclose(far, near, atol=0.02)
    assert near[0] == pytest.approx(y[-1] + 0.01 + 0.8 * (y[-1] - y[-2]), abs=0.05)


def test_only_a_trend_that_the_data_show_lasts():
    """The covariance of the differences, far beyond the record, is the squared slope."""
    far = [
        [
            fit_covariance([y + slope * np.arange(60)], 1001)[1][-1]
            for y in NOISE[:600].reshape(10, 60)
        ]
        for slope in (0, 0.2)
    ]
    assert np.median(far[0]) < 1e-6
    assert_allclose(np.median(far[1]), 0.2**2 / 2 * np.exp(-1 / 6), rtol=0.4)


def test_the_mixtures_gradient_is_that_of_its_likelihood():
    output, errors = (NOISE[a:b].reshape(4, -1).astype("f4") / 2 for a, b in [(0, 36), (36, 40)])
    _, slope = mixture._negative_log_likelihood(output, errors)
    for column, nudge in enumerate(np.eye(9, dtype="f4") * 0.01):
        above, below = (
            mixture._negative_log_likelihood(output + d, errors)[0] for d in (nudge, -nudge)
        )
        assert slope[:, column].sum() == pytest.approx((above - below) / 0.02, abs=0.1, rel=0.05)


def test_a_mixture_density_network_learns_noise_that_depends_on_the_state():
    y = np.zeros(3000)
    for t in range(1, 3000):
        y[t] = NOISE[t] * (0.2 if y[t - 1] < 0 else 1.0)
    fit = mixture.MixtureDensity(lags=2, effort=0.2).train([y[:, None]], 1)
    state = fit.synchronize(np.array([[0.3], [-0.5], [-0.3], [0.5]]), np.array([2, 4]))
    found = fit.quantiles(state, np.full((2, 1, 1), np.nan))[:, [2, -3]].squeeze()
    assert_allclose(np.diff(found).ravel() / 3.29, [0.2, 1], rtol=0.3)


@pytest.mark.parametrize("y", [np.exp(NOISE.cumsum() / 50), NOISE**2, NOISE, 1e200 * NOISE**2])
def test_the_transform_maps_back_exactly(y):
    transform = BoxCox.of([y[:, None]], 1)
    assert_allclose(transform.inverse(transform.forward(y[:, None]))[:, 0], y, atol=1e-12 * y.max())


@pytest.mark.parametrize("period", [7, 12, 24, 100])
def test_a_season_is_found_beside_a_trend_and_none_in_a_walk(period):
    y = np.resize(NOISE[-period:], 900) + 0.3 * NOISE[:900] + np.arange(900) / 300
    assert season_of(y) == period
    assert season_of(NOISE[period:][:900].cumsum()) == 1


@pytest.mark.parametrize("stride", [2, 5])
def test_block_means_of_a_line_give_the_line_back(stride):
    line = np.arange(8.0 * stride)[:, None]
    found = between_blocks(block_means(line, stride)[None], stride, 4 * stride)
    assert_allclose(found[0], line[3 * stride : 7 * stride])


def test_stacking_finds_the_weights_with_the_least_pinball_loss():
    signal, first, second = NOISE[:12_000].reshape(3, -1)
    medians = np.array([signal + 0.5 * first, signal + 0.8 * second])
    quantiles = medians[..., None] + 0.4 * NORMAL

    def loss(share):
        misses = (signal[:, None] - share * quantiles[0] - (1 - share) * quantiles[1])[:, 2:-2]
        return np.mean(misses * (LEVELS[2:-2] - (misses < 0)))

    evidence = Evidence(np.ones(1, int), quantiles[..., None, None], signal[:, None, None], 4000)
    found, best = evidence.fit(np.ones(2), shared=True), minimize_scalar(loss, bounds=(0, 1)).x
    assert found.weights[0, 0, 0] == pytest.approx(best, abs=0.02)
    assert found.widths[0, 0] == pytest.approx(
        np.hypot(0.5 * best, 0.8 * (1 - best)) / 0.4, rel=0.05
    )


@pytest.mark.parametrize("bad", [[], [0], [5, 95], [[0.5]], "median", [np.nan]])
def test_bad_quantiles_are_named(bad):
    with pytest.raises(ef.SettingError, match="quantiles must be probabilities"):
        ef.Mean().fit(NOISE[:100]).forecast_quantiles(3, bad)
