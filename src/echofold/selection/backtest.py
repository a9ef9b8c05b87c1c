"""Forecasts from many origins in data that the model has not seen, beside what really followed."""

from collections.abc import Sequence
from copy import copy
from typing import Any, Protocol, Self

import numpy as np

from echofold.data.cleaning import interpolated
from echofold.data.periods import season_of
from echofold.data.series import Record, known_inputs, with_inputs
from echofold.selection.rolling import Rolling
from echofold.selection.scores import Backtest, deviations_of
from echofold.selection.splits import Span, rolling_origins
from echofold.support import checks
from echofold.support.arrays import Data, Floats, Integers
from echofold.support.errors import DataError, SettingError

# A series of up to this many values is copied, so that later scores ignore any change to it.
_COPIED_VALUES = 2_000_000
_FEWEST_STEPS, _MOST_STEPS = 12, 2000


class Forecasts(Protocol):
    """What a backtest asks of an `ef.Model`."""

    @property
    def _fitted(self) -> Any: ...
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
    refit: int = 0,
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
        refit: Fit again this many times, to all that precedes evenly spread origins. At most,
            each origin has a fit of its own.

    Returns:
        The forecasts and the truth, shaped (origin, step, variable), with their scores. A field's
        cells are its variables, and covariates are left out.

    Example:
        >>> import echofold as ef
        >>> y = ef.simulate("lorenz", 3000, random_state=0)
        >>> ef.backtest(ef.preset("esn", 0), y, steps=100).nrmse() < 0.1
        True
    """
    if checks.whole("refit", refit, 0) and not fit:
        raise SettingError("fit=False takes the model as it is. Leave out that, or refit.")
    record = _joined(model, y, inputs) if fit else model._read(y, "The series", inputs)[1]
    if record.values.size <= _COPIED_VALUES:
        record = record._replace(values=record.values.copy())
    schema, (values, known) = record.schema, np.hsplit(record.values, [record.schema.variables])
    actual = values if truth is None else model._as_record(truth, "The truth", schema).values
    if len(actual) != len(values):
        raise DataError(f"The truth has {len(actual)} rows, not {len(values)}. Give one a sample.")
    split = training_rows(train, len(values))
    starts = _origin_rows(origins, split, len(values), checks.whole("steps", steps))
    deviations = deviations_of([actual[split:]], schema.variables)
    # Before any time is spent on a fit, which then says which variables are only covariates.
    starts = _with_truth(starts, steps, actual, deviations)
    first = _fitted(model, record, split) if fit else copy(model)
    training = values[:split]
    if targets := list(first._fitted.targets or ()):
        actual, training, deviations = actual[:, targets], training[:, targets], deviations[targets]
        starts = _with_truth(starts, steps, actual, deviations)
    groups = np.array_split(starts.argsort(), min(refit + 1, len(starts)))
    fits = [(first, np.sort(groups[0]))]
    fits += [(_fitted(model, record, starts[own[0]]), own) for own in groups[1:]]
    driving = None if inputs is None else known
    rolling = Rolling(fits, schema.unflatten(values), driving, starts, steps, open_loop)
    followed = actual[starts[:, None] + np.arange(steps)]
    result = Backtest(starts, followed, rolling.forecast(), deviations, rolling, training)
    return result.pooled() if schema.one_quantity else result


def _fitted(model: Forecasts, record: Record, rows: int) -> Forecasts:
    """A copy, fitted to the first rows."""
    values, known = np.hsplit(record.values[:rows], [record.schema.variables])
    seen = record.schema.wrap(values, None if record.stamps is None else record.stamps[:rows])
    return model.clone().fit(seen, *[known] * bool(known.size))


def _with_truth(starts: Integers, steps: int, actual: Floats, deviations: Floats) -> Integers:
    """The origins after which anything was measured."""
    scored = starts[~np.isnan(actual[starts[:, None] + np.arange(steps)]).all(axis=(1, 2))]
    if not (scored.size and deviations.any()):
        raise DataError("The test data are constant or missing, so there is nothing to score.")
    return scored


def training_rows(train: float, samples: int) -> int:
    """A share of the samples, or a count of them, as a count."""
    if checks.number("train", train, 0, samples, above=True, below=True) < 1:
        return max(1, int(train * samples))
    return int(train)


def usual_steps(record: Record, split: int, horizon: int | None) -> int:
    """A season suits data that have one or a calendar. A chaotic series needs room to diverge."""
    room = max(1, (len(record.values) - split + 1) // 2)
    if horizon:
        return min(horizon, room)
    training = record.values[:split]
    first = training[:, (deviations_of([training], training.shape[1]) > 0).argmax()]
    period = season_of(first)
    if hasattr(record.stamps, "year") or _keeps_its_phase(first, period):
        return min(room, _MOST_STEPS, -(-_FEWEST_STEPS // period) * period)
    return min(room, _MOST_STEPS)


def _keeps_its_phase(series: Floats, period: int) -> bool:
    """Whether it repeats about as well after five periods as after one, its trend aside."""
    if period == 1 or len(series) < 3 * period:
        return False
    series, times = interpolated(series[:, None])[:, 0], np.arange(len(series))
    series = series - np.polyval(np.polyfit(times, series, 1), times)
    lags = period, period * min(5, len(series) // period - 1)
    near, far = (np.abs(series[lag:] - series[:-lag]).mean() for lag in lags)
    return bool(far <= 1.5 * near)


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
