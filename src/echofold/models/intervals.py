"""Conformal intervals, from the sizes of errors that were made on held-out data."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise
from typing import Self

import numpy as np

from echofold.data.cleaning import trailing_gap
from echofold.data.scaling import extremes
from echofold.models.volatility import LocalVolatility
from echofold.predictors.base import Predictor
from echofold.predictors.leads import along_leads, bands, middles
from echofold.selection.scores import deviations_of
from echofold.selection.splits import ValidationSet, longest, spans_between
from echofold.support.arrays import Floats, require
from echofold.support.errors import EchofoldError

_LEVELS = np.concatenate([np.linspace(0, 0.98, 50), [0.99, 0.995, 0.999, 1]])

# The fewest forecasts that must reach a lead time for its errors to count.
_FEWEST = 8
# More variables than this, as in a field, share one table of errors.
_MOST_SEPARATE = 32
# What a model keeps in memory to calibrate on, and forecasts for that.
_KEPT_SAMPLES, _KEPT_VALUES, _FORECAST_VALUES = 12_000, 4_000_000, 400_000


@dataclass(frozen=True, eq=False)
class ErrorQuantiles:
    """Quantiles of the absolute error, in the user's units, that never fall with lead time."""

    leads: Floats
    levels: Floats
    quantiles: Floats  # (lead, level, variable)
    ceiling: Floats | None  # (level, variable): the same between unrelated samples, if bounded.

    def __post_init__(self) -> None:
        require(self.quantiles, float, (len(self.leads), len(self.levels), None), 0)

    @classmethod
    def of(cls, errors: Floats, unrelated: Floats | None) -> Self:
        """From (origin, step, variable) errors, and differences between unrelated samples."""
        reached = (~np.isnan(errors)).any(axis=2).sum(axis=0)
        steps = 1 + np.flatnonzero(reached >= min(_FEWEST, reached.max()))[-1]
        edges = bands(steps, 1.15)
        found = np.array(
            [_quantiles(errors[:, a:b].reshape(-1, errors.shape[2])) for a, b in pairwise(edges)]
        )
        # Midway between the least rising curve above the estimates and the greatest below them.
        rising = np.fmax.accumulate(found) + np.fmin.accumulate(found[::-1])[::-1]
        ceiling = None if unrelated is None else np.nan_to_num(_quantiles(unrelated))
        return cls(
            middles(edges), _LEVELS, np.maximum.accumulate(np.nan_to_num(rising / 2)), ceiling
        )

    def half_widths(self, steps: int, level: float) -> Floats:
        """(step, variable). Past the measured leads they go on growing as they last did."""
        table = np.apply_along_axis(lambda q: np.interp(level, self.levels, q), 1, self.quantiles)
        widths = along_leads(self.leads, table, steps)
        earlier = along_leads(self.leads, table, max(1, int(self.leads[-1] / 2)))[-1]
        power = np.log2((table[-1] + 1e-300) / (earlier + 1e-300))
        overshoot = np.maximum(np.arange(1, steps + 1) / self.leads[-1], 1)[:, None]
        if self.ceiling is None:  # A wandering level is at least a random walk.
            return widths * overshoot ** power.clip(0.5, 1.5)
        top = np.array([np.interp(level, self.levels, column) for column in self.ceiling.T])
        return np.minimum(widths * overshoot ** power.clip(0, 20), np.maximum(top, table[-1]))


def _quantiles(errors: Floats) -> Floats:
    """(level, variable), or NaN for a variable with no errors at all."""
    apart = errors.T if errors.shape[1] <= _MOST_SEPARATE else errors.reshape(1, -1)
    columns = (np.abs(column[~np.isnan(column)]) for column in apart)
    return np.column_stack(
        [np.quantile(c, _LEVELS) if c.size else _LEVELS * np.nan for c in columns]
    )


@dataclass(frozen=True, eq=False)
class Intervals:
    blended: ErrorQuantiles
    free: ErrorQuantiles  # For runs of over `free_beyond` steps, as in `Ensemble`.
    free_beyond: int | None
    bounds: Floats  # (2, variable): values that the series presses against and does not pass.
    volatility: LocalVolatility  # Errors are measured, and intervals drawn, in proportion to it.
    scale: Floats  # That volatility where the forecast starts,
    gap: int  # and the steps since the last complete sample.

    @classmethod
    def of(
        cls,
        errors: Sequence[Floats],
        sets: Sequence[ValidationSet],
        bounded: bool = True,
        free: tuple[int, Sequence[Floats]] | None = None,
    ) -> Self:
        """From (origin, step, variable) errors at each set's origins, in the user's units."""
        samples = np.concatenate(sets[-1].records)[:, : errors[0].shape[2]]
        # A dynamical system's errors depend on where it is, and not on how fast it has moved.
        volatility = LocalVolatility.of(
            samples * (free is None and samples.shape[1] <= _MOST_SEPARATE)
        )
        scales = np.concatenate([held.synchronize(volatility) for held in sets])[:, None]
        unrelated = samples - np.random.default_rng(0).permutation(samples) if bounded else None
        blended = ErrorQuantiles.of(_pooled(errors) / scales, unrelated)
        alone = ErrorQuantiles.of(_pooled(free[1]), unrelated) if free else blended
        return cls(
            blended, alone, free and free[0], _bounds(samples, bounded), volatility, np.ones(1), 0
        )

    def after(self, record: Floats) -> Self:
        """For a forecast that follows this record."""
        scale = self.volatility.synchronize(record, np.array([len(record)]))[0]
        return replace(self, scale=scale, gap=trailing_gap(record))

    def around(self, forecast: Floats, level: float) -> tuple[Floats, Floats]:
        sizes = self.free if len(forecast) > (self.free_beyond or np.inf) else self.blended
        half = sizes.half_widths(self.gap + len(forecast), level)[self.gap :] * self.scale
        half = half + 1e-12 * np.abs(forecast)  # Rounding, where a model is exact.
        low, high = self.bounds
        # A forecast that is itself beyond a bound shows that the bound no longer holds.
        lower = np.where(forecast > low, np.maximum(forecast - half, low), forecast - half)
        upper = np.where(forecast < high, np.minimum(forecast + half, high), forecast + half)
        return lower, upper


@dataclass(frozen=True, eq=False)
class Deferred:
    """Calibration that waits until it is wanted, since it takes a second fit."""

    source: Predictor | Callable[[list[Floats], int], Predictor]
    records: list[Floats]
    variables: int

    @classmethod
    def of(
        cls, source: Predictor | Callable[..., Predictor], records: list[Floats], variables: int
    ) -> Self:
        rows = 1 + min(_KEPT_SAMPLES, _KEPT_VALUES // records[0].shape[1]) // len(records[-20:])
        return cls(source, [np.array(record[-rows:]) for record in records[-20:]], variables)

    @cached_property
    def result(self) -> Intervals | None:
        """From the last quarter of the records, or None if they are too short."""
        spans = spans_between(self.records, 0.75, 1, 0)
        if (steps := min(1000, longest(spans) // 2, _FORECAST_VALUES // (8 * self.variables))) < 2:
            return None
        origins = int(np.clip(_FORECAST_VALUES / (steps * self.variables), 8, 200))
        held = ValidationSet.of(
            self.records, spans, origins, steps, deviations_of(self.records, self.variables)
        )
        try:
            own = (
                self.source(held.training(), self.variables)
                if callable(self.source)
                else self.source
            )
        except EchofoldError:
            return None
        errors = held.forecast(own).values - held.truth
        return Intervals.of([errors], [held]).after(self.records[-1])


def _pooled(batches: Sequence[Floats]) -> Floats:
    steps = max(batch.shape[1] for batch in batches)
    short = ([(0, 0), (0, steps - batch.shape[1]), (0, 0)] for batch in batches)
    return np.vstack([np.pad(*p, constant_values=np.nan) for p in zip(batches, short, strict=True)])


def _bounds(samples: Floats, bounded: bool) -> Floats:
    """Such as zero for a count: an extreme that many samples come close to."""
    ends = np.array(extremes([samples]))
    near = (np.abs(samples - ends[:, None]) <= 0.01 * (ends[1] - ends[0])).sum(axis=1)
    return np.where(bounded & (near >= max(20, len(samples) / 100)), ends, [[-np.inf], [np.inf]])
