"""Forecasts beside the truth, and their scores. Each variable counts in its own deviations."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike

from echofold.data.periods import season_of
from echofold.data.scaling import Scaling, extremes
from echofold.data.spooling import row_blocks
from echofold.selection import metrics
from echofold.selection.rolling import Rolling
from echofold.selection.tables import aligned
from echofold.support import checks, limits
from echofold.support.arrays import Floats, Integers
from echofold.support.errors import DataError

# A score above this is reached only on data that are nearly free of noise.
CLEAN_SCORE = 12.0
# The score of a model that could not be fitted.
FAILED = -1e3
# The levels of CRPS, and then the ends of a 90% interval.
_SCORED_LEVELS = np.append(np.arange(1, 10) / 10, [0.05, 0.95])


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
    are constant are left out, and the cells of a field share one deviation. `print` shows the
    main scores. Quantiles are worked out only when a score needs them.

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
    rolling: Rolling | None = field(default=None, repr=False)  # The fits, for their quantiles.
    training: Floats | None = field(default=None, repr=False)  # (time, variable), before the test.
    one_unit: bool = field(default=False, repr=False)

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
        return replace(self, deviations=pooled(self.deviations), one_unit=True)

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

    def quantiles(self, quantiles: ArrayLike = (0.05, 0.5, 0.95)) -> Floats:
        """Work out what `forecast_quantiles` gives at each origin, for these probabilities.

        Returns:
            (origin, quantile, step, variable).
        """
        wanted = np.atleast_1d(quantiles).tolist()
        levels = [checks.number("Each quantile", q, 0, 1, above=True, below=True) for q in wanted]
        size = len(levels) * self.truth.size
        checks.whole("Origins × quantiles × steps × variables", size, 1, limits.VALUES)
        found = np.empty((len(self.truth), len(levels), *self.truth.shape[1:]))
        for places, block in self._fits.quantiles(np.array(levels)):
            found[places] = block
        return found

    def crps(self) -> float:
        """Score the whole distribution, by twice the mean pinball loss at 0.1, 0.2, ..., 0.9.

        Returns:
            The CRPS in deviations. Less is better, and with no spread it is the absolute error.
        """
        return self._crps_and_cover[0]

    def cover(self, level: float = 0.9) -> float:
        """Measure how often the truth lay between the quantiles at (1 ± `level`) / 2.

        Returns:
            A share, which is near `level` if the model is calibrated.
        """
        if checks.number("level", level, 0, 1, above=True, below=True) == 0.9:
            return self._crps_and_cover[1]
        misses = self._misses(np.array([1 - level, 1 + level]) / 2)
        return sum(map(_covered, misses)) / self._count

    def mase(self, period: int | None = None) -> float:
        """Measure the mean absolute error against that of repeating the last season in training.

        Args:
            period: The season in samples. By default it is found, as by `ef.SeasonalNaive`.

        Returns:
            The ratio, averaged over the variables that had such an error in training.
        """
        if self.training is None:
            raise DataError("MASE needs the training data. Make the backtest with ef.backtest.")
        moving = self.deviations > 0
        period = season_of(self.training[:, moving.argmax()]) if period is None else period
        naive = _naive_errors(self.training, checks.whole("period", period))[moving]
        naive, known = naive / self.deviations[moving], ~np.isnan(self.errors)
        if not (used := (naive > 0) & known.any(axis=(0, 1))).any():
            raise DataError(
                f"Repeating the last {period:,} samples has no error in the training data, so "
                "MASE has no scale. Give another period, or use CRPS."
            )
        errors = np.nanmean(np.abs(self.errors[..., used]), axis=(0, 1))
        return float(np.mean(errors / (naive[used].mean() if self.one_unit else naive[used])))

    def summary(self) -> dict[str, float]:
        """Gather the main scores.

        Returns:
            Each by its name. One is NaN where its method would refuse, as with too few samples.
        """
        valid = self.valid_steps()
        return {
            "mean_valid_steps": float(valid.mean()),
            "median_valid_steps": float(np.median(valid)),
            "nrmse": self.nrmse(),
            "crps": _if_possible(self.crps),
            "mase": _if_possible(self.mase),
            "cover_90": _if_possible(self.cover),
        }

    def __str__(self) -> str:
        origins, steps, _ = self.truth.shape
        return aligned({f"{origins:,} origins × {steps:,} steps": self.summary()})

    @property
    def _fits(self) -> Rolling:
        if self.rolling is None:
            raise DataError("Quantiles need the model. Make the backtest with ef.backtest.")
        return self.rolling

    @property
    def _count(self) -> int:
        return int(np.count_nonzero(~np.isnan(self.errors)))

    def _misses(self, levels: Floats) -> Iterator[Floats]:
        """Blocks of truth less quantile, shaped (level, value), in deviations and without gaps."""
        for places, found in self._fits.quantiles(levels):
            truth = self.truth[places]
            scored = ~np.isnan(truth - self.forecast[places]) & (self.deviations > 0)
            units = np.broadcast_to(self.deviations, truth.shape)[scored]
            yield (truth[scored] - found.swapaxes(0, 1)[:, scored]) / units

    @cached_property
    def _crps_and_cover(self) -> tuple[float, float]:
        """In one pass, since each costs as much as the forecasts."""
        levels, loss, covered = _SCORED_LEVELS[:-2, None], 0.0, 0
        for misses in self._misses(_SCORED_LEVELS):
            loss += float((misses[:-2] * (levels - (misses[:-2] < 0))).sum())
            covered += _covered(misses[-2:])
        return 2 * loss / len(levels) / self._count, covered / self._count


def _covered(misses: Floats) -> int:
    return int(np.count_nonzero((misses[0] >= 0) & (misses[1] <= 0)))


def _naive_errors(values: Floats, period: int) -> Floats:
    """Each variable's mean absolute change over `period` samples, or 0 where none is known."""
    later, earlier = values[period:], values[:-period]
    totals, counts = np.zeros((2, values.shape[1]))
    for rows in row_blocks(later):
        changes = np.abs(later[rows] - earlier[rows])
        totals, counts = totals + np.nansum(changes, axis=0), counts + (~np.isnan(changes)).sum(0)
    return totals / counts.clip(1)


def _if_possible(score: Callable[[], float]) -> float:
    try:
        return score()
    except DataError:
        return np.nan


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
