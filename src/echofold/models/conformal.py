"""Conformal quantiles: a point forecast, plus the errors that it made on held-out data."""

from dataclasses import dataclass
from itertools import pairwise
from typing import Any, Self

import numpy as np

from echofold.models.volatility import Present
from echofold.predictors.base import Predictor
from echofold.predictors.leads import along_leads, bands, middles
from echofold.support.arrays import Floats, require

_LOWER = np.concatenate([[0.0005, 0.0025, 0.005], np.linspace(0.01, 0.48, 24)])
_LEVELS = np.concatenate([_LOWER, [0.5], 1 - _LOWER[::-1]])

# The fewest forecasts that must reach a lead time for its errors to count.
_FEWEST = 8
# More variables than this, as in a field, share one table of errors.
MOST_SEPARATE = 32
# The independent errors at which their median is half believed to be a bias.
_BIAS_DOUBT = 50
_CHANCE = 2.5  # Twice the standard error of a median, in those of a mean.


@dataclass(frozen=True, eq=False)
class ErrorQuantiles:
    """Of truth less forecast, in the user's units. Their spread never falls with lead time."""

    leads: Floats
    levels: Floats
    quantiles: Floats  # (lead, level, variable)
    ceiling: Floats | None  # (level, variable): the same between unrelated samples, if bounded.

    def __post_init__(self) -> None:
        require(self.quantiles, float, (len(self.leads), len(self.levels), None))

    @classmethod
    def of(cls, errors: Floats, unrelated: Floats | None, samples: int) -> Self:
        """From (origin, step, variable) errors within this many samples."""
        reached = (~np.isnan(errors)).any(axis=2).sum(axis=0)
        edges = bands(1 + np.flatnonzero(reached >= min(_FEWEST, reached.max()))[-1], 1.25)
        found = np.array([_quantiles(errors[:, a:b]) for a, b in pairwise(edges)])
        median, leads = found[:, len(_LOWER), None], middles(edges)
        spread = np.abs(found - median)
        # Midway between the least rising curve above the estimates and the greatest below them.
        rising = np.fmax.accumulate(spread) + np.fmin.accumulate(spread[::-1])[::-1]
        spread = np.maximum.accumulate(np.nan_to_num(rising / 2)) * np.sign(_LEVELS - 0.5)[:, None]
        # A bias that is not believed still has to be covered, so it widens the quantiles instead.
        independent = np.minimum(samples / leads, len(errors))[:, None, None]
        bias, deviation = np.nan_to_num(median), spread[:, np.searchsorted(_LEVELS, 0.84), None]
        chance = _CHANCE * deviation / independent**0.5
        doubt = (chance / np.maximum(np.abs(bias), chance + 1e-300)) ** 2
        doubt = np.maximum(doubt, _BIAS_DOUBT / (_BIAS_DOUBT + samples / leads)[:, None, None])
        widened = np.copysign(np.hypot(spread, doubt * bias * (spread != 0)), spread)
        ceiling = None if unrelated is None else np.nan_to_num(_quantiles(unrelated))
        return cls(leads, _LEVELS, (1 - doubt) * bias + widened, ceiling)

    def at(self, steps: int, levels: Floats) -> Floats:
        """(step, level, variable). Past the measured leads they go on growing as they last did."""
        identity = np.eye(len(self.levels))
        weights = np.column_stack([np.interp(levels, self.levels, row) for row in identity])
        table = weights @ self.quantiles
        earlier = along_leads(self.leads, table, max(1, int(self.leads[-1] / 2)))[-1]
        power = np.log2((np.abs(table[-1]) + 1e-300) / (np.abs(earlier) + 1e-300))
        overshoot = np.maximum(np.arange(1, steps + 1) / self.leads[-1], 1)[:, None, None]
        found = along_leads(self.leads, table, steps)
        if self.ceiling is None:  # A wandering level is at least a random walk.
            return found * overshoot ** power.clip(0.5, 1.5)
        top = np.maximum(np.abs(weights @ self.ceiling), np.abs(table).max(axis=0))
        return np.clip(found * overshoot ** power.clip(0, 20), -top, top)


def _quantiles(errors: Floats) -> Floats:
    """(level, variable), or NaN for a variable with no errors at all."""
    rows = errors.reshape(-1, errors.shape[-1] if errors.shape[-1] <= MOST_SEPARATE else 1)
    columns = (column[~np.isnan(column)] for column in rows.T)
    return np.array([np.quantile(c, _LEVELS) if c.size else _LEVELS * np.nan for c in columns]).T


@dataclass(frozen=True, eq=False)
class Conformal:
    errors: ErrorQuantiles
    # For forecasts of over `free_beyond` steps, which an `Ensemble` leaves to its first part.
    free: ErrorQuantiles | None = None
    free_beyond: int | None = None

    def quantiles(
        self, predictor: Predictor, state: Any, present: Present, future: Floats, levels: Floats
    ) -> Floats:
        """(origin, level, step, variable)."""
        return self.around(predictor.roll(state, future).values, present, levels)

    def around(self, forecast: Floats, present: Present, levels: Floats) -> Floats:
        steps = forecast.shape[1]
        errors = self.free if self.free and steps > (self.free_beyond or np.inf) else self.errors
        table = errors.at(int(present.gap.max()) + steps, levels)
        rows = present.gap[:, None, None] + np.arange(steps)[:, None, None]
        offsets = np.take_along_axis(table[None], rows, axis=1) * present.scale[:, None, None]
        # Rounding, where a model is exact.
        offsets = offsets + 1e-12 * np.abs(forecast[:, :, None]) * np.sign(levels - 0.5)[:, None]
        return (forecast[:, :, None] + offsets).swapaxes(1, 2)
