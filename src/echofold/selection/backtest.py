"""Forecasts from many origins in data that the model has not seen, beside what really followed."""

from collections.abc import Sequence
from typing import Any, Protocol, Self

import numpy as np

from echofold.data.series import Record, known_inputs, with_inputs
from echofold.selection.scores import Backtest, deviations_of
from echofold.selection.splits import Span, rolling_origins
from echofold.support import checks
from echofold.support.arrays import Data, Floats, Integers
from echofold.support.errors import DataError, SettingError


class Forecasts(Protocol):
    """What a backtest asks of an `ef.Model`."""

    def clone(self) -> Self: ...
    def fit(self, y: Any, inputs: Any = None) -> Self: ...
    def predict(self, y: Any, inputs: Any = None) -> Any: ...
    def forecast_from(self, y: Any, origins: Any, steps: int, inputs: Any = None) -> Floats: ...
    def _as_record(self, data: Any, what: str, like: Any = None) -> Record: ...
    def _read(self, y: Any, what: str, inputs: Any) -> tuple[Any, Record]: ...


def backtest(
    model: Forecasts,
    y: Data,
    steps: int,
    *,
    origins: int | Sequence[int] = 20,
    train: float = 0.75,
    truth: Data | None = None,
    inputs: Data | None = None,
    open_loop: bool = False,
    fit: bool = True,
) -> Backtest:
    """Fit a copy of `model` to the start of a series or field, and forecast from rolling origins.

    Args:
        steps: The length of each forecast.
        origins: How many, spread evenly, or their rows.
        train: The share of the series, or the number of samples, to fit to.
        truth: What to score against if not `y` itself, such as the series without its noise.
        inputs: Known inputs, with a row for each sample.
        open_loop: Score one-step predictions over the same windows instead.
        fit: False takes the model as it is. It must have been fitted to other data.

    Returns:
        The forecasts and the truth, shaped (origin, step, variable), with their scores. A field's
        cells are its variables.

    Example:
        >>> import echofold as ef
        >>> y = ef.simulate("lorenz", 3000, random_state=0)
        >>> ef.backtest(ef.preset("esn", 0), y, steps=100).nrmse() < 0.1
        True
    """
    record = _joined(model, y, inputs) if fit else model._read(y, "The series", inputs)[1]
    schema, (values, known) = record.schema, np.hsplit(record.values, [record.schema.variables])
    actual = values if truth is None else model._as_record(truth, "The truth", schema).values
    if len(actual) != len(values):
        raise DataError(f"The truth has {len(actual)} rows, not {len(values)}. Give one a sample.")
    split = training_rows(train, len(values))
    starts = _origin_rows(origins, split, len(values), checks.whole("steps", steps))
    windows, deviations = (
        starts[:, None] + np.arange(steps),
        deviations_of([actual[split:]], schema.variables),
    )
    scored = ~np.isnan(actual[windows]).all(axis=(1, 2))
    if not (scored.any() and deviations.any()):
        raise DataError("The test data are constant or missing, so there is nothing to score.")
    series, driving = schema.unflatten(values), [known] * (inputs is not None)
    if fit:
        seen = schema.wrap(values[:split], None if record.stamps is None else record.stamps[:split])
        model = model.clone().fit(seen, *(part[:split] for part in driving))
    if open_loop:
        forecast = model.predict(series, *driving)[windows[scored] - 1]
    else:
        forecast = model.forecast_from(series, starts[scored], steps, *driving)
    forecast = forecast.reshape(len(forecast), steps, -1)
    result = Backtest(starts[scored], actual[windows[scored]], forecast, deviations)
    return result.pooled() if schema.one_quantity else result


def training_rows(train: float, samples: int) -> int:
    """A share of the samples, or a count of them, as a count."""
    if checks.number("train", train, 0, samples, above=True, below=True) < 1:
        return max(1, int(train * samples))
    return int(train)


def _joined(model: Forecasts, y: Any, inputs: Any) -> Record:
    record = model._as_record(y, "The series")
    if inputs is None:
        return record
    return with_inputs(record, known_inputs(inputs, len(record.values), "inputs"), "inputs")


def _origin_rows(origins: int | Sequence[int], split: int, samples: int, steps: int) -> Integers:
    last = samples - steps
    if last < split:
        raise DataError(
            f"Only {samples - split} samples follow the training data, too few for {steps} steps. "
            "Ask for fewer steps, or train on less."
        )
    if np.ndim(origins) == 0:
        count = min(checks.whole("origins", origins), last - split + 1)
        return np.array([span.start for span in rolling_origins([Span(0, split, last)], count, 0)])
    if not np.size(origins):
        raise SettingError("origins is empty. Give a number of origins, or their rows.")
    return np.array([checks.whole("Each origin", row, split, last) for row in np.ravel(origins)])
