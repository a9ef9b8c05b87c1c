"""Forecasts from many origins in data that the model has not seen, beside what really followed."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from echofold.data.series import as_record, known_inputs, with_inputs
from echofold.models.base import Model
from echofold.selection import metrics
from echofold.support import checks
from echofold.support.arrays import Floats, Integers
from echofold.support.errors import DataError, SettingError


@dataclass(frozen=True, eq=False)
class Backtest:
    """`truth` and `forecast` are (origin, step, variable), so any of `ef.metrics` takes them."""

    origins: Integers
    truth: Floats
    forecast: Floats
    variance: Floats  # Of each variable, over all of the test data.

    def valid_steps(self, threshold: float = 0.4) -> Integers:
        """For each origin, the steps until the relative squared error passes `threshold`."""
        return metrics.valid_steps(self.truth, self.forecast, threshold, self.variance)

    def nrmse_by_lead(self) -> Floats:
        """The RMS error at each lead time, over the deviation of the truth."""
        return np.sqrt(self._mean_squares(axis=0))

    def nrmse(self) -> float:
        """The same over all lead times. 1 is as good as knowing the mean of the test data."""
        return float(np.sqrt(self._mean_squares(axis=(0, 1))))

    def _mean_squares(self, axis: int | tuple[int, ...]) -> Floats:
        known = ~np.isnan(self.truth)
        squares = np.where(known, self.forecast - self.truth, 0) ** 2
        means = squares.sum(axis) / np.maximum(known.sum(axis), 1)
        return means.sum(axis=-1) / self.variance.sum()


def backtest(
    model: Model,
    y: Any,
    steps: int,
    *,
    origins: int | Sequence[int] = 20,
    train: float = 0.75,
    truth: Any = None,
    inputs: Any = None,
    open_loop: bool = False,
    fit: bool = True,
) -> Backtest:
    """Fit a copy of `model` to the start of a series, and forecast from origins in the rest.

    Args:
        steps: The length of each forecast.
        origins: How many, spread evenly, or their rows.
        train: The share of the series, or the number of samples, to fit to.
        truth: What to score against if not `y` itself, such as the series without its noise.
        inputs: Known inputs, with a row for each sample.
        open_loop: Score one-step predictions over the same windows instead.
        fit: False takes the model as it is. It must have been fitted to other data.
    """
    record = as_record(y) if fit else model.recognise(y)[1]
    values = record.values
    actual = values if truth is None else as_record(truth, "The truth", record.schema).values
    if len(actual) != len(values):
        raise DataError(f"The truth has {len(actual)} rows, not {len(values)}. Give one a sample.")
    split = training_rows(train, len(values))
    starts = _origin_rows(origins, split, len(values), checks.whole("steps", steps))
    windows = starts[:, None] + np.arange(steps)
    scored = ~np.isnan(actual[windows]).all(axis=(1, 2))
    if not scored.any() or not np.nansum(np.abs(actual[split:] - np.nanmax(actual[split:], 0))):
        raise DataError("The test data are constant or missing, so there is nothing to score.")
    known = None
    if inputs is not None:
        driving = known_inputs(inputs, len(values), "inputs", None if fit else model.input_schema_)
        known = with_inputs(record, driving, "inputs").values[:, values.shape[1] :]
    if fit:
        model = model.clone().fit(values[:split], None if known is None else known[:split])
    if open_loop:
        forecast = model.predict(values, known)[windows[scored] - 1]
    else:
        forecast = model.forecast_from(values, starts[scored], steps, known)
    variance = np.nan_to_num(np.nanvar(actual[split:], axis=0))
    return Backtest(starts[scored], actual[windows[scored]], forecast, variance)


def training_rows(train: float, samples: int) -> int:
    """A share of the samples, or a count of them, as a count."""
    if checks.number("train", train, 0, samples, above=True, below=True) < 1:
        return max(1, int(train * samples))
    return int(train)


def _origin_rows(origins: int | Sequence[int], split: int, samples: int, steps: int) -> Integers:
    last = samples - steps
    if last < split:
        raise DataError(
            f"Only {samples - split} samples follow the training data, too few for {steps} steps. "
            "Ask for fewer steps, or train on less."
        )
    if np.ndim(origins) == 0:
        count = min(checks.whole("origins", origins), last - split + 1)
        return np.linspace(split, last, count).round().astype(int)
    if not np.size(origins):
        raise SettingError("origins is empty. Give a number of origins, or their rows.")
    return np.array([checks.whole("Each origin", row, split, last) for row in np.ravel(origins)])
