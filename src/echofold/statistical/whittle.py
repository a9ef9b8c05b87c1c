"""The covariance of a structural model, and its seasons, by the debiased Whittle likelihood.

The differences of the series are a positive sum of components: noise, levels, slopes, cycles and
seasons. Their periodogram is then a positive sum of known spectra, which is cheap to fit.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import numpy as np
from scipy.fft import irfft, next_fast_len, rfft

from echofold.data.periods import propose_periods, tukey
from echofold.support.arrays import Floats, Singles

MOST_PERIODS = 3
CYCLES_FROM = 1000  # samples: on fewer, free cycles fit noise
PRIOR = 0.02  # the shape of a weak gamma prior, which keeps doubtful components alive
GAIN = 3.0  # in log likelihood, that a doubtful period must bring


@dataclass(frozen=True, eq=False)
class Periodogram:
    power: Singles
    overlap: Floats  # of the taper, gaps included, with itself at each lag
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
            weights = np.divide(explained + PRIOR, spectra @ inverse)
        model = weights @ spectra
        return weights, -self.samples / 2 * np.mean(np.log(model) + self.power / model, dtype=float)


def fit_covariance(series: list[Floats], lags: int) -> tuple[Floats, Floats]:
    """The periods that earn their place, and the autocovariance of the differences."""
    length, data = max(map(len, series)), _periodogram(series)
    kernels = _scaled(_trends(length, lags))
    spectra, periods = data.spectra(kernels), list[float]()
    weights = data.fit(spectra, 100)[0]
    for period, evident in propose_periods(max(series, key=len)):
        if len(periods) == MOST_PERIODS:
            break
        added = _scaled(_seasons(period, lags))
        wider = np.vstack([spectra, data.spectra(added)])
        start = np.append(weights, np.full(len(added), 0.1 / len(added), np.float32))
        tried, gained = data.fit(wider, 40, start)
        weights, likelihood = data.fit(spectra, 40, weights)
        if evident or gained - likelihood > GAIN + len(added) / 6 + data.samples / 1000:
            kernels, spectra, periods = np.vstack([kernels, added]), wider, [*periods, period]
            weights = data.fit(spectra, 60, tried)[0]
    covariance = data.fit(spectra, 200)[0] @ kernels
    covariance[0] *= 1 + 1e-7  # positive definite despite rounding
    return np.sort(periods), covariance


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
        return np.exp(-np.minimum(lag / time, 100))  # denormal numbers are slow

    yield _differenced(1.0 * (lag == 0))  # noise
    yield 1.0 * (lag[:-1] == 0)  # a random walk
    yield decay(100 * length)[:-1]  # a lasting trend
    for time in 3.0 ** np.arange(np.log(max(length / 3, 1)) / np.log(3)):
        yield _differenced(decay(time))  # a rough level that reverts
        yield _differenced((1 + lag / time) * decay(time))  # a smooth one
        yield decay(time)[:-1]  # a damped slope
    if length >= CYCLES_FROM:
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
