"""Forecasts beside the truth, and their scores. Each variable counts in its own deviations."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from echofold.data.scaling import Scaling, extremes
from echofold.selection import metrics
from echofold.support.arrays import Floats, Integers

# A score above this is reached only on data that are nearly free of noise.
CLEAN_SCORE = 12.0
# The score of a model that could not be fitted.
FAILED = -1e3


class Scores(NamedTuple):
    """What a search knows of a model."""

    score: float = FAILED  # More is better.
    first_error: float = 1.0  # The RMS error one step ahead.
    diverges: bool = False


def deviations_of(records: Sequence[Floats], variables: int) -> Floats:
    """The standard deviation of each variable, and 0 for one that is constant or missing."""
    low, high = extremes(records)
    scale = Scaling.between(records, *np.nan_to_num([low, high])).scale
    return np.where(high > low, scale, 0)[:variables]


def pooled(deviations: Floats) -> Floats:
    """Their root mean square for each that is not 0, found without squares that could overflow."""
    return (deviations > 0) * np.hypot.reduce(deviations) / max(1, (deviations > 0).sum()) ** 0.5


@dataclass(frozen=True, eq=False)
class Backtest:
    """Forecasts from many origins, beside what followed.

    Errors are measured in each variable's own deviation, so units never matter. Variables that
    are constant are left out, and the cells of a field share one deviation.

    Attributes:
        origins: The row that each forecast starts at.
        truth: (origin, step, variable), as any of `ef.metrics` takes it. NaN is a gap.
        forecast: The same shape.
        deviations: Of each variable, over all of the test data.

    Example:
        >>> import echofold as ef
        >>> result = ef.backtest(ef.Linear(), ef.simulate("lorenz", 2000, random_state=0), 50)
        >>> result.forecast.shape, result.valid_steps().shape, result.nrmse_by_lead().shape
        ((20, 50, 3), (20,), (50,))
    """

    origins: Integers
    truth: Floats
    forecast: Floats
    deviations: Floats

    @property
    def variance(self) -> Floats:
        """The squares of `deviations`."""
        return self.deviations**2

    @cached_property
    def errors(self) -> Floats:
        """(origin, step, variable) in deviations, for the variables that move."""
        errors, moving = self.forecast - self.truth, self.deviations > 0
        if moving.all():  # NumPy is slow on short rows, so the scale spans the steps too.
            return errors / np.tile(self.deviations, (errors.shape[1], 1))
        return errors[..., moving] / self.deviations[moving] if moving.any() else errors

    def pooled(self) -> Self:
        """Measure all variables in one unit, as `ef.metrics` and most papers do.

        Returns:
            The same forecasts, whose scores are summed errors over the summed variance.
        """
        return replace(self, deviations=pooled(self.deviations))

    def valid_steps(self, threshold: float = 0.4) -> Integers:
        """Count the steps until the mean squared error of a forecast passes `threshold`.

        Returns:
            One count for each origin.
        """
        errors = self.errors
        return metrics.valid_steps(errors, np.zeros_like(errors), threshold, errors.shape[2])

    def nrmse_by_lead(self) -> Floats:
        """Measure the error at each lead time.

        Returns:
            (step,): the RMS error, in deviations.
        """
        return np.sqrt(_mean_square(self.errors, axis=(0, 2)))

    def nrmse(self) -> float:
        """Measure the error over all lead times.

        Returns:
            The RMS error. 1 is as good as knowing the mean of the test data.
        """
        return float(np.sqrt(_mean_square(self.errors, axis=None)))


def log_error(errors: Floats, floor: float) -> float:
    """The log of the mean squared error so far, averaged over origins and lead times.

    In chaos, errors grow exponentially, so this falls as the valid time grows even where the
    horizon is too short to show that. A forecast as good as the mean has about 0.
    """
    known, ones = ~np.isnan(errors), np.ones(errors.shape[2])
    counts = known @ ones
    totals = np.cumsum(np.where(known, errors**2, 0) @ ones, axis=1)[counts > 0]
    logs = np.log(totals / np.cumsum(counts, axis=1)[counts > 0] + floor)
    return float(logs.sum() / max(logs.size, 1))


def _mean_square(errors: Floats, axis: tuple[int, ...] | None) -> Floats:
    return np.nansum(errors**2, axis) / np.maximum((~np.isnan(errors)).sum(axis), 1)
