"""The covariance of a structural model, and its seasons, by the debiased Whittle likelihood.

The differences of the series are a positive sum of components: noise, levels, slopes, cycles and
seasons. Their periodogram is then a positive sum of known spectra, which is cheap to fit. The
exact likelihood then refines the variances.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import numpy as np
from scipy.fft import irfft, next_fast_len, rfft

from echofold.data.cleaning import interpolated
from echofold.data.periods import propose_periods, tukey
from echofold.statistical.toeplitz import likelihood_terms
from echofold.support.arrays import Floats, Singles

_MOST_PERIODS = 3  # A day, a week and a year.
_CYCLES_FROM = 1000  # On fewer samples, free cycles fit noise.
_PRIOR = 0.02  # The shape of a weak gamma prior, which keeps doubtful components alive.
_GAIN = 3.0  # In log likelihood, that a doubtful period must bring.
_EXACT_UP_TO = 1000  # Samples. Beyond, the two likelihoods err in different ways and are averaged.
_LONGEST_PIECE = 4096  # The exact likelihood is quadratic in it.
_LEAST_FREEDOM = 0.15  # Degrees of it. A trend that the data show takes about one.
_MOST_GAPS = 0.02  # The share that can be interpolated without making a series look smoother.


@dataclass(frozen=True, eq=False)
class Periodogram:
    power: Singles
    overlap: Floats  # Of the taper, gaps included, with itself at each lag.
    samples: int

    def spectra(self, kernels: Floats) -> Singles:
        """The periodogram that each kernel would give through the same taper and gaps."""
        lagged = kernels[:, : len(self.overlap)] * self.overlap
        spectra = 2 * rfft(lagged, 2 * len(self.power) - 2).real - lagged[:, :1]
        return np.maximum(spectra, 1e-9).astype(np.float32)

    def fit(
        self, spectra: Singles, iterations: int, start: Singles | None = None
    ) -> tuple[Singles, float]:
        """Variances and log likelihood, by the multiplicative updates of Itakura-Saito NMF."""
        weights = np.full(len(spectra), 1 / len(spectra), np.float32) if start is None else start
        for _ in range(iterations):
            inverse = 1 / (weights @ spectra)
            explained = weights * (spectra @ (self.power * inverse * inverse))
            weights = np.divide(explained + _PRIOR, spectra @ inverse)
        model = weights @ spectra
        return weights, -self.samples / 2 * np.mean(np.log(model) + self.power / model, dtype=float)


def fit_covariance(series: list[Floats], lags: int) -> tuple[Floats, Floats]:
    """The periods that earn their place, and the autocovariance of the differences."""
    length, data = max(map(len, series)), _periodogram(series)
    kernels = _scaled(_trends(length, lags))
    spectra, periods = data.spectra(kernels), list[float]()
    weights = data.fit(spectra, 100)[0]
    for period, evident in propose_periods(max(series, key=len)):
        if len(periods) == _MOST_PERIODS:
            break
        added = _scaled(_seasons(period, lags))
        wider = np.vstack([spectra, data.spectra(added)])
        start = np.append(weights, np.full(len(added), 0.1 / len(added), np.float32))
        tried, gained = data.fit(wider, 40, start)
        weights, likelihood = data.fit(spectra, 40, weights)
        if evident or gained - likelihood > _GAIN + len(added) / 6 + data.samples / 1000:
            kernels, spectra, periods = np.vstack([kernels, added]), wider, [*periods, period]
            weights = data.fit(spectra, 60, tried)[0]
    return np.sort(periods), _covariance(
        _refined(data.fit(spectra, 200)[0], kernels, series), kernels
    )


def _refined(start: Singles, kernels: Floats, series: list[Floats]) -> Floats:
    """By the exact likelihood. In a short periodogram, leakage hides how steady the level is."""
    weights, pieces = start.astype(float), _pieces(series)
    if not len(pieces):
        return weights
    kernels = np.ascontiguousarray(kernels[:, : pieces.shape[1]])
    for _ in range(40):
        explained, expected = likelihood_terms(_covariance(weights, kernels), pieces)
        weights = (weights * np.maximum(kernels @ explained, 0) + _PRIOR) / (kernels @ expected)
    # A trend that only the prior keeps alive changes no near forecast, but ruins the far ones.
    weights[0] *= weights[0] * (kernels[0] @ expected) > _LEAST_FREEDOM
    share = max(0.5, min(_EXACT_UP_TO / pieces.shape[1], 1))
    return start + share * (weights - start) if np.all(weights >= 0) else start.astype(float)


def _pieces(series: list[Floats]) -> Floats:
    """(piece, step): differences in each record's own units, or none if too many would be lost."""
    longest = max(map(len, series)) - 1
    length, pieces = longest // -(-longest // _LONGEST_PIECE), list[Floats]()
    for values in series:
        steps = np.diff(interpolated(values[:, None])[:, 0])[(len(values) - 1) % length :]
        if np.isnan(values).mean() <= _MOST_GAPS and steps @ steps > 1e-300:
            pieces.extend(steps.reshape(-1, length) / np.sqrt(np.mean(steps**2)))
    return np.array(pieces if 2 * len(pieces) * length > sum(map(len, series)) else [])


def _covariance(weights: Floats, kernels: Floats) -> Floats:
    covariance = weights @ kernels
    covariance[0] *= 1 + 1e-7  # Positive definite despite rounding.
    return covariance


def _periodogram(series: list[Floats]) -> Periodogram:
    length = max(map(len, series))
    size = 2 * next_fast_len(length, real=True)
    power, overlap, samples = np.zeros(size // 2 + 1), np.zeros(size // 2 + 1), 0
    for steps in map(np.diff, series):
        taper = tukey(len(steps) + 2, 0.1)[1:-1] * np.isfinite(steps)
        steps = np.nan_to_num(steps) * taper
        # Each record in its own units: the local volatility restores them.
        power += np.abs(rfft(steps, size)) ** 2 * (taper @ taper) / max(steps @ steps, 1e-300)
        overlap += np.abs(rfft(taper, size)) ** 2
        samples += int(np.count_nonzero(taper))
    return Periodogram(np.maximum(power, 1e-9).astype(np.float32), irfft(overlap)[:length], samples)


def _scaled(kernels: Iterable[Floats]) -> Floats:
    return np.array([kernel / kernel[0] for kernel in kernels])


def _differenced(kernel: Floats) -> Floats:
    return -np.diff(np.concatenate([kernel[1:2], kernel]), 2)


def _trends(length: int, lags: int) -> Iterator[Floats]:
    """The autocovariance of the differences of each component that has no fixed period."""
    lag = np.arange(lags + 1.0)

    def decay(time: float) -> Floats:
        return np.exp(-np.minimum(lag / time, 100))  # Denormal numbers are slow.

    yield decay(100 * length)[:-1]  # A lasting trend, which `_refined` expects first.
    yield _differenced(1.0 * (lag == 0))  # Noise.
    yield 1.0 * (lag[:-1] == 0)  # A random walk.
    for time in 3.0 ** np.arange(np.log(max(length / 3, 1)) / np.log(3)):
        yield _differenced(decay(time))  # A rough level that reverts.
        yield _differenced((1 + lag / time) * decay(time))  # A smooth one.
        yield decay(time)[:-1]  # A damped slope.
    if length >= _CYCLES_FROM:
        for period in 2.5 * 1.25 ** np.arange(np.log(length / 25) / np.log(1.25)):
            yield _differenced(
                (1 + lag / period) * decay(period) * np.cos(2 * np.pi * lag / period)
            )


def _seasons(period: float, lags: int) -> Iterator[Floats]:
    """Harmonics share a variance by bands, so that a long season needs few parameters."""
    lag = np.arange(lags + 1.0)
    edges = np.unique(np.minimum(np.round(1.6 ** np.arange(20)), int(period / 2) + 1))
    half = np.pi * (lag / period % 1) + 1e-9
    decays = np.exp(-np.minimum(lag / period / np.array([[1], [5], [30], [1000]]), 100))
    for band in np.diff(np.sin((2 * edges[:, None] - 1) * half), axis=0) / np.sin(half):
        yield from map(_differenced, band * decays)
