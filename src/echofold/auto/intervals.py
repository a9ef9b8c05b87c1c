"""Intervals from the sizes of errors that were made on held-out data."""

from dataclasses import dataclass
from itertools import pairwise
from typing import Self

import numpy as np

from echofold.auto.blend import Ensemble, along_leads
from echofold.auto.stacking import bands, middles
from echofold.auto.unrest import LocalVolatility
from echofold.models.holdout import Holdout
from echofold.support.arrays import Floats, require

_LEVELS = np.concatenate([np.linspace(0, 0.98, 50), [0.99, 0.995, 0.999, 1]])

# The fewest forecasts that must reach a lead time for its errors to count.
_FEWEST = 8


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
    columns = (np.abs(column[~np.isnan(column)]) for column in errors.T)
    return np.column_stack(
        [np.quantile(c, _LEVELS) if c.size else _LEVELS * np.nan for c in columns]
    )


@dataclass(frozen=True, eq=False)
class Intervals:
    blended: ErrorQuantiles
    free: ErrorQuantiles  # For runs so long that the first part goes alone.
    walls: Floats  # (2, variable): values that the series presses against and does not pass.
    unrest: LocalVolatility  # Errors are measured, and intervals drawn, in proportion to it.

    @classmethod
    def of(
        cls,
        blend: Ensemble,
        errors: list[Floats],
        holdouts: list[Holdout],
        samples: Floats,
        bounded: bool,
    ) -> Self:
        """From batches of (part, origin, step, variable) errors at the holdouts' origins."""
        # A dynamical system's errors depend on where it is, and not on how fast it has moved.
        pooled, unrest = _pooled(errors), LocalVolatility.of(samples * (blend.free_beyond is None))
        levels = np.concatenate([holdout.synchronize(unrest) for holdout in holdouts])
        unrelated = samples - np.random.default_rng(0).permutation(samples) if bounded else None
        blended = ErrorQuantiles.of(blend.combine(pooled, hedged=True) / levels[:, None], unrelated)
        free = blended if blend.free_beyond is None else ErrorQuantiles.of(pooled[0], unrelated)
        return cls(blended, free, _walls(samples, bounded), unrest)

    def around(
        self, forecast: Floats, level: float, runs_free: bool, unrest: Floats, gap: int
    ) -> tuple[Floats, Floats]:
        """Bounds on a forecast that starts `gap` steps after the last complete sample."""
        sizes = self.free if runs_free else self.blended
        reach = sizes.half_widths(gap + len(forecast), level)[gap:] * unrest
        reach += 1e-12 * np.abs(forecast)  # Rounding, where a model is exact.
        low, high = self.walls
        # A forecast that is itself beyond a wall shows that the wall no longer holds.
        lower = np.where(forecast > low, np.maximum(forecast - reach, low), forecast - reach)
        upper = np.where(forecast < high, np.minimum(forecast + reach, high), forecast + reach)
        return lower, upper


def _pooled(batches: list[Floats]) -> Floats:
    steps = max(batch.shape[2] for batch in batches)
    short = [[(0, 0), (0, 0), (0, steps - batch.shape[2]), (0, 0)] for batch in batches]
    return np.hstack(
        [np.pad(*pair, constant_values=np.nan) for pair in zip(batches, short, strict=True)]
    )


def _walls(samples: Floats, bounded: bool) -> Floats:
    """Such as zero for a count: an extreme that many samples come close to."""
    ends = np.array([np.nanmin(samples, axis=0), np.nanmax(samples, axis=0)])
    near = (np.abs(samples - ends[:, None]) <= 0.01 * (ends[1] - ends[0])).sum(axis=1)
    return np.where(bounded & (near >= max(20, len(samples) / 100)), ends, [[-np.inf], [np.inf]])
