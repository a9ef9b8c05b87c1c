"""A structural time-series model as a Gaussian process: noise, levels, slopes, cycles and seasons.

`whittle` fits the covariance. The Schur algorithm then gives exact forecasts from any history.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from echofold.data.cleaning import trailing_gap
from echofold.models.base import Model
from echofold.predictors.quantiles import (
    LEVELS,
    Probabilistic,
    interpolation,
    mean_of,
    normal_scores,
)
from echofold.statistical.compiling import compiled
from echofold.statistical.transform import BoxCox, end_to_end, windows
from echofold.statistical.whittle import fit_covariance
from echofold.support.arrays import Floats, Integers

_LONGEST_RECORD = 16_000  # Filtering is quadratic in the length.
_LONGEST_WINDOW = 4096  # Eleven years of days, which take a few milliseconds to filter.
_LONGEST_LEAD = 1000  # That errors are measured at. Beyond it, too few are independent.
_DOUBT = 20  # The independent errors at which what they show gets half the say.


@dataclass(frozen=True, eq=False)
class Forecasts:
    """One variable of one record, with forecasts from pairs of an origin and a lead."""

    series: Floats  # Gaps hold their predictions.
    innovations: Floats  # NaN in gaps
    origins: Integers  # How many samples are known.
    leads: Integers  # From 1.
    mean: Floats
    scale: Floats  # The model's deviation at that lead, times the local volatility.

    def around(self, errors: Floats) -> Floats:
        """(pair, level) quantiles, from those of the scaled errors. A constant stays exact."""
        return self.mean[:, None] + (self.scale * (self.scale > 1e-140))[:, None] * errors


# Gives (pair, level, variable) quantiles along a transformed record, at origins and leads.
AtPairs = Callable[[Floats, Integers, Integers], Floats]


@dataclass(frozen=True, eq=False)
class StructuralFit(Probabilistic):
    transform: BoxCox
    periods: tuple[Floats, ...]  # For each variable.
    covariance: Floats  # (variable, lag), of the differences
    effects: Floats  # (input, variable)
    inputs: Floats  # (2, input): their means and deviations
    knots: Floats  # Log leads.
    errors: Floats  # (variable, knot, level): quantiles of the scaled errors
    window: int
    typical: Floats  # The median of each variable.

    @property
    def needs(self) -> int:
        return 2

    @property
    def cycle(self) -> int:
        return round(np.concatenate([[1], *self.periods]).max())

    def synchronize(self, record: Floats, origins: Integers) -> Floats:
        return windows(record, origins, self.window)

    def predict(self, record: Floats, future: Floats) -> Floats:
        return self.one_step(self.at_pairs, record, future)

    def _quantiles(self, state: Floats, future: Floats) -> Floats:
        return self.from_windows(self.at_pairs, state, future)

    def at_pairs(self, record: Floats, origins: Integers, leads: Integers) -> Floats:
        """(pair, level, variable) quantiles along a transformed record."""
        runs = [self.filter(record, v, origins, leads) for v in range(len(self.covariance))]
        return np.dstack([r.around(self.error_quantiles(v, leads)) for v, r in enumerate(runs)])

    def from_windows(self, at_pairs: AtPairs, state: Floats, future: Floats) -> Floats:
        leads = np.arange(1, future.shape[1] + 1)
        found = []
        for past, ahead in zip(self.transform.cleaned(state), future, strict=True):
            # The rows before a record starts would only cost time.
            past = past[min(np.isnan(past).all(axis=1).argmin(), len(past) - 2) :]
            found.append(at_pairs(np.vstack([past, ahead]), np.full(len(leads), len(past)), leads))
        return self._restored(np.array(found).swapaxes(1, 2), state[:, None, -1:])

    def one_step(self, at_pairs: AtPairs, record: Floats, future: Floats) -> Floats:
        """A piece at a time, as filtering is quadratic in the length."""
        rows, found = np.vstack([self.transform.cleaned(record), future]), []
        for start in range(0, len(record), self.window):
            first, stop = max(0, start - self.window), min(start + self.window, len(record))
            origins = np.arange(start, stop) + 1 - first
            found.append(at_pairs(rows[first : stop + 1], origins, np.ones_like(origins)))
        return mean_of(self._restored(np.concatenate(found)[:, :, None], record[:, None, None]))[
            :, 0
        ]

    def _restored(self, quantiles: Floats, newest: Floats) -> Floats:
        """In the user's units. With under two samples to go on, a variable stays where it is."""
        found, newest = self.transform.inverse(quantiles), newest[..., : len(self.typical)]
        return np.where(np.isnan(found), np.where(np.isnan(newest), self.typical, newest), found)

    def error_quantiles(self, variable: int, leads: Integers) -> Floats:
        return interpolation(np.log(leads), self.knots) @ self.errors[variable]

    def filter(
        self, record: Floats, variable: int, origins: Integers, leads: Integers
    ) -> Forecasts:
        """Forecasts along a transformed record. The origins are sorted."""
        driven = _held(record[:, len(self.covariance) :]) @ self.effects[:, variable]
        covariance = _extended(self.covariance[variable], len(record))
        free = record[:, variable] - driven
        series, innovations, mean, deviation = _schur(free, covariance, origins, leads)
        scale = deviation * _volatility(innovations, origins, leads)
        mean += driven[origins + leads - 1]
        return Forecasts(series + driven, innovations, origins, leads, mean, scale)


@dataclass(eq=False)
class Structural(Model):
    def train(self, records: list[Floats], variables: int) -> StructuralFit:
        return fit_structural(records, variables)

    def _describe(self) -> str:
        return "a structural model of levels, slopes, cycles and seasons"


def fit_structural(records: list[Floats], variables: int) -> StructuralFit:
    records = newest(records)
    transform = BoxCox.of(records, variables)
    cleaned = [transform.cleaned(record) for record in records]
    length = max(map(len, records))
    effects = _effects(cleaned, variables)
    free = [z[:, :variables] - _held(z[:, variables:]) @ effects for z in cleaned]
    lags = max(length, _LONGEST_WINDOW + 4 * _LONGEST_LEAD)
    fits = (fit_covariance([z[:, v] for z in free], lags) for v in range(variables))
    periods, covariance = zip(*fits, strict=True)
    cycle = np.concatenate([[0], *periods]).max()
    window = int(min(max(length // 2, 2 * cycle), np.clip(11 * cycle, 1024, _LONGEST_WINDOW)))
    knots = np.arange(0, np.log(longest_lead(records)) + 1)
    known = end_to_end(records)[:, variables:]
    inputs = np.array([np.nanmean(known, axis=0), np.nanstd(known, axis=0) + 1e-150])
    typical = np.ma.median(np.ma.masked_invalid(end_to_end(records)[:, :variables]), 0).filled(0)
    model = StructuralFit(
        transform,
        periods,
        np.array(covariance),
        effects,
        inputs,
        knots,
        np.empty(0),
        window,
        typical,
    )
    errors = [_error_quantiles(model, records, v) for v in range(variables)]
    return replace(model, errors=np.array(errors))


def newest(records: list[Floats]) -> list[Floats]:
    """Without what is too old to afford, nor the empty rows at the end, nor any too short."""
    trimmed = [r[: len(r) - trailing_gap(r)] for r in records]
    return [np.asarray(record[-_LONGEST_RECORD:]) for record in trimmed if len(record) > 3]


def longest_lead(records: list[Floats]) -> int:
    return int(np.clip(max(map(len, records)) // 6, 1, _LONGEST_LEAD))


def draw_pairs(length: int, longest: int, count: int) -> tuple[Integers, Integers]:
    """Sorted origins, past the filter's start, with leads that are even on a log scale."""
    rng = np.random.default_rng(0)
    origins = np.sort(rng.integers(max(2, min(length // 6, 1000)), max(length, 3), count))
    leads = np.exp(rng.uniform(0, np.log(longest + 1), count)).astype(np.int64)
    inside = origins + leads <= length
    return origins[inside], leads[inside]


def trust(samples: int, leads: Integers | Floats) -> Floats:
    """How far to believe the errors at each lead: longer ones overlap, so fewer are independent."""
    return samples / (samples + _DOUBT * leads)


def _error_quantiles(model: StructuralFit, records: list[Floats], variable: int) -> Floats:
    """In-sample quantiles at each knot, shrunk to a normal's where few errors are independent."""
    total, errors, leads = sum(map(len, records)), [], []
    for record in records:
        pairs = draw_pairs(len(record), longest_lead(records), 40_000 * len(record) // total)
        run = model.filter(model.transform.cleaned(record), variable, *pairs)
        truth = model.transform.forward(record)[run.origins + run.leads - 1, variable]
        errors.append((truth - run.mean) / run.scale)
        leads.append(np.log(run.leads))
    error, lead = np.concatenate(errors), np.concatenate(leads)
    table = np.tile(normal_scores(LEVELS), (len(model.knots), 1))
    for row, knot in zip(table, model.knots, strict=True):
        near = error[(np.abs(lead - knot) < 1) & np.isfinite(error)]
        if len(near):
            row += (np.quantile(near, LEVELS) - row) * trust(total, np.exp(knot))
    return table


def _extended(covariance: Floats, lags: int) -> Floats:
    """For a forecast that outruns the stored lags. A linear taper keeps it positive definite."""
    if lags <= len(covariance):
        return covariance
    return np.pad(covariance * np.linspace(1, 0, len(covariance)), (0, lags - len(covariance)))


def _held(inputs: Floats) -> Floats:
    """Known inputs with each gap holding the last value."""
    rows = np.where(np.isfinite(inputs), np.arange(len(inputs))[:, None], 0)
    return np.nan_to_num(np.take_along_axis(inputs, np.maximum.accumulate(rows), axis=0))


def _effects(records: list[Floats], variables: int) -> Floats:
    """Regression on the known inputs, in differences so that shared trends do not count."""
    steps = np.diff(end_to_end(records), axis=0)
    steps = steps[np.isfinite(steps).all(axis=1)]
    size = np.abs(steps[:, variables:]).max(axis=0, initial=1e-150)
    return np.linalg.lstsq(steps[:, variables:] / size, steps[:, :variables])[0] / size[:, None]


@compiled(fastmath={"contract"})
def _schur(
    series: Floats, covariance: Floats, origins: Integers, leads: Integers
) -> tuple[Floats, ...]:
    """Filter with the columns of the Toeplitz Cholesky factor, made one at a time.

    Summing the generators turns the factor of the differences into that of the series itself.
    """
    n, first = len(series), 0
    while first < n - 1 and np.isnan(series[first]):
        first += 1
    column = np.cumsum(covariance[:n]) / np.sqrt(covariance[0])
    other = column - column[0]
    path, innovations = np.full(n, series[first]), np.full(n, np.nan)
    mean, deviation = np.full(len(leads), np.nan), np.full(len(leads), np.nan)
    pair, last, furthest = 0, first, leads.max() if len(leads) else 0
    for t in range(first + 1, n + 1):
        if pair < len(origins) and origins[pair] <= t:
            variance = np.cumsum(column[: t - last + furthest] ** 2)
            while pair < len(origins) and origins[pair] <= t:
                target = origins[pair] + leads[pair] - 1
                if origins[pair] == t:
                    mean[pair], deviation[pair] = path[target], np.sqrt(variance[target - last - 1])
                pair += 1
        if pair == len(origins):
            break
        surprise = 0.0
        if np.isfinite(series[t]):
            surprise = (series[t] - path[t]) / column[0]
            innovations[t], last = surprise, t
        ahead, rest = path[t:], other[t - first :]
        reflection = rest[0] / column[0]
        gain = 1 / np.sqrt(1 - reflection**2)
        for j in range(n - t):
            a, b = column[j], rest[j]
            ahead[j] += surprise * a
            column[j], rest[j] = gain * (a - reflection * b), gain * (b - reflection * a)
    return path, innovations, mean, deviation


def _volatility(innovations: Floats, origins: Integers, leads: Integers) -> Floats:
    """The size of recent innovations: the further the lead, the further back they count."""
    known = np.isfinite(innovations)
    sizes = np.concatenate([[0], np.cumsum(np.abs(innovations[known]))])
    seen = np.concatenate([[0], np.cumsum(known)])[origins]

    def recent(span: Integers | int) -> Floats:
        span = np.maximum(np.minimum(span, seen), 1)
        return (sizes[seen] - sizes[np.maximum(seen - span, 0)]) / span

    mixed = np.mean([recent(10 + leads), recent(50 + 4 * leads), recent(1000)], axis=0)
    return np.maximum(np.sqrt(np.pi / 2) * mixed, 1e-150)
