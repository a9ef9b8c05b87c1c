"""Sample paths from quantiles: a Gaussian copula at near leads, and a surrogate at far ones.

An autoregression on normal scores links the leads, whose margins are the calibrated quantiles.
Past those, iterated amplitude-adjusted Fourier transforms (IAAFT; Schreiber and Schmitz, 1996)
give the same path the record's histogram and spectrum, however long it runs.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from echofold.predictors.quantiles import LEVELS, normal_scores
from echofold.support.arrays import Floats

_SCORES = np.linspace(-3.6, 3.6, 145)
_LONGEST_ORDER = 750  # Two years of days, or two weeks of half hours.
_MOST_FACTORS = 32  # More variables share one short autoregression, and have no surrogate.
_ITERATIONS = 12
_TRENDING = 0.8  # A correlation with time, above which the future will not look like the past.


@dataclass(frozen=True, eq=False)
class Copula:
    polynomials: Floats  # (variable, order + 1): autoregressions of the normal scores.
    mixing: Floats  # (variable, factor): a root of the covariance of their innovations.
    margins: Floats | None  # (variable, score): the record's quantiles, if it is stationary.
    spectra: Floats | None  # As `polynomials`, for the values themselves.

    @classmethod
    def of(cls, values: Floats, one_level: bool = True) -> Self:
        """From (time, variable) samples, which may be several records end to end."""
        wide = values.shape[1] > _MOST_FACTORS
        order = 1 if wide else int(np.clip(len(values) // 6, 1, _LONGEST_ORDER))
        margins = None if wide else _margins(values)
        scores = _standard(values) if margins is None else _scores(values, margins)
        columns = [scores[:, :: 1 + scores.shape[1] // 100].T.ravel()] if wide else scores.T
        fits = [_yule_walker(column, order) for column in columns]
        polynomials, deviations = map(np.array, zip(*fits, strict=True))
        innovations = _filtered(polynomials, scores[None], inverse=True)[0, order:]
        mixing = _factors(innovations) * deviations[:, None]
        times = _standard(np.arange(len(scores), dtype=float)[:, None])
        trend = np.abs(times.T @ _standard(scores)) / len(scores)
        if wide or not one_level or trend.max() > _TRENDING:
            return cls(polynomials, mixing, None, None)
        spectra = np.array([_yule_walker(column, order)[0] for column in _standard(values).T])
        return cls(polynomials, mixing, margins, spectra)

    @property
    def needs(self) -> int:
        return 0 if self.margins is None else self.polynomials.shape[1] - 1

    @property
    def _block(self) -> int:
        """About as long as the record. Each such part of a surrogate has the whole histogram."""
        from scipy.fft import next_fast_len

        return next_fast_len(6 * self.needs, real=True)

    def sample(
        self, recent: Floats, quantiles: Floats, steps: int, paths: int, rng: np.random.Generator
    ) -> Floats:
        """(path, step, variable) after (sample, variable) recent ones.

        `quantiles` are (level, lead, variable). If they end before `steps`, their last third fades
        into the surrogate.
        """
        near = quantiles.shape[1]
        length = steps if near == steps else steps + -steps % self._block
        draws = rng.standard_normal((paths, length, self.mixing.shape[1])) @ self.mixing.T
        errors = _filtered(self.polynomials, draws)
        impulse = np.eye(near, 1) * np.linalg.norm(self.mixing, axis=1)
        spread = np.sqrt(np.cumsum(_filtered(self.polynomials, impulse[None]) ** 2, axis=1))
        calibrated = _through(quantiles, errors[:, :near] / (spread + 1e-300))
        if near == steps:
            return calibrated
        far, share = self._surrogate(recent, errors)[:, :steps], np.linspace(3, 0, near).clip(max=1)
        far[:, :near] += share[:, None] * (calibrated - far[:, :near])
        return far

    def _surrogate(self, recent: Floats, errors: Floats) -> Floats:
        from scipy.signal import lfilter, lfiltic

        assert self.margins is not None
        assert self.spectra is not None
        found, past = np.empty(errors.shape), _scores(recent[::-1][: self.needs], self.margins)
        for v, polynomial in enumerate(self.polynomials):
            start = lfiltic([1.0], polynomial, past[:, v])
            mean = lfilter([1.0], polynomial, np.zeros(errors.shape[1]), zi=start)[0]
            found[..., v] = _iaaft(
                mean + errors[..., v], self.margins[v], self.spectra[v], self._block
            )
        return found


def _filtered(polynomials: Floats, series: Floats, inverse: bool = False) -> Floats:
    """(path, time, variable) innovations through their autoregressions, or back."""
    from scipy.signal import lfilter

    def through(polynomial: Floats, own: Floats) -> Floats:
        return lfilter(*([polynomial, [1.0]] if inverse else [[1.0], polynomial]), own, axis=1)

    if len(polynomials) == 1:
        return through(polynomials[0], series)
    return np.dstack([through(p, series[..., v]) for v, p in enumerate(polynomials)])


def _factors(innovations: Floats) -> Floats:
    """Their leading principal axes, scaled to give each variable a variance of 1."""
    newest = _standard(innovations[-max(_MOST_FACTORS, 4_000_000 // innovations.shape[1]) :])
    _, sizes, axes = np.linalg.svd(newest, full_matrices=False)
    factors = (axes.T * sizes)[:, :_MOST_FACTORS] + 1e-9
    return factors / np.linalg.norm(factors, axis=1, keepdims=True)


def _through(quantiles: Floats, scores: Floats) -> Floats:
    """The values that have these (path, lead, variable) normal scores."""
    place = np.interp(scores, normal_scores(LEVELS), np.arange(len(LEVELS)))
    below = np.minimum(place.astype(int), len(LEVELS) - 2)
    low, high = (np.take_along_axis(quantiles, rows, axis=0) for rows in (below, below + 1))
    return low + (place - below) * (high - low)


def _yule_walker(series: Floats, order: int) -> tuple[Floats, float]:
    """A polynomial that is always stable, and the innovations' deviation for a variance of 1."""
    from scipy.linalg import solve_toeplitz

    power = np.abs(np.fft.rfft(series - series.mean(), 2 * len(series))) ** 2
    covariance = np.fft.irfft(power)[: order + 1]
    correlation = np.append(1 + 1e-9, covariance[1:] / max(covariance[0], 1e-300))
    polynomial = np.append(1, -solve_toeplitz(correlation[:-1], correlation[1:]))
    return polynomial, np.sqrt(polynomial @ correlation)


def _iaaft(paths: Floats, margin: Floats, polynomial: Floats, block: int) -> Floats:
    """Impose the spectrum and the histogram by turns. The phases stay close to those given."""
    length = paths.shape[1]
    values = np.interp(normal_scores((np.arange(block) + 0.5) / block), _SCORES, margin)
    centred = _standard(values[:, None])[:, 0]
    # Averaged over each frequency's bin, as a season's line may be narrower than that.
    fine = np.abs(np.fft.rfft(polynomial, 9 * length)) ** -2
    amplitudes = np.sqrt(np.convolve(fine, np.ones(9), "same")[::9])
    for iteration in range(1, _ITERATIONS + 1):
        waves = np.fft.rfft(paths)
        shaped = np.fft.irfft(waves * (amplitudes / (np.abs(waves) + 1e-150)), length)
        wanted = centred if iteration < _ITERATIONS else values
        paths = np.empty(shaped.shape)
        np.put_along_axis(paths.reshape(-1, block), shaped.reshape(-1, block).argsort(), wanted, 1)
    return paths


def _standard(values: Floats) -> Floats:
    """With 0 for a gap, and for a variable that never moves."""
    known = ~np.isnan(values)
    unit = np.nan_to_num(values) / (np.abs(np.nan_to_num(values)).max(axis=0) + 1e-300)
    centred = known * (unit - unit.sum(axis=0) / known.sum(axis=0).clip(1))
    return centred / (centred.std(axis=0) + 1e-12)


def _margins(values: Floats) -> Floats:
    """(variable, score): their quantiles, or 0 for a variable that was never measured."""
    from scipy.special import ndtr

    filled = np.where(np.isnan(values).all(axis=0), 0, values)
    return np.nanquantile(filled, ndtr(_SCORES), axis=0).T


def _scores(values: Floats, margins: Floats) -> Floats:
    """Normal scores, with 0 for a gap. Tied values, such as dry days, take their middle rank."""
    from scipy.special import ndtr

    def of_one(column: Floats, margin: Floats) -> Floats:
        low = -np.interp(-column, -margin[::-1], -_SCORES[::-1])
        return normal_scores((ndtr(low) + ndtr(np.interp(column, margin, _SCORES))) / 2)

    return np.nan_to_num(np.column_stack(list(map(of_one, values.T, margins))))
