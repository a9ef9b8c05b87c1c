"""Checks on the series that models are given, beyond their being arrays of numbers."""

import math
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from echofold.data.calendars import ModelCalendar
from echofold.data.scaling import extremes
from echofold.data.series import Record, Schema, known_inputs, several, with_inputs
from echofold.data.timeline import Timeline
from echofold.support.arrays import Floats, Integers
from echofold.support.errors import DataError, DataWarning, SettingError, warn


def training_records(
    y: Any, inputs: Any, read: Callable[..., Record]
) -> tuple[list[Record], Schema | None]:
    """One or several series of one system, each with its known inputs beside it."""
    parts = several(y)
    names = ["The series"] if len(parts) == 1 else [f"Series {i + 1}" for i in range(len(parts))]
    last = read(parts[-1], names[-1])
    # Records of one variable cannot be swapped, and are often named after their runs.
    like = replace(last.schema, names=None) if last.schema.variables == 1 else last.schema
    records = [read(p, name, like) for p, name in zip(parts[:-1], names, strict=False)]
    records.append(last)
    for record, name in zip(records, names, strict=True):
        if len(record.values) < 2:
            raise DataError(f"Too few samples: {name.lower()} has one row. Rows are time steps.")
        _check_upright(record, name)
    if inputs is None:
        return records, None
    if len(several(inputs)) != len(records):
        raise DataError(f"There are {len(records)} series, so inputs must be a list of as many.")
    schema = None
    for i, part in enumerate(several(inputs)):
        known = known_inputs(part, len(records[i].values), "inputs", like=schema)
        records[i], schema = with_inputs(records[i], known, "inputs"), known.schema
    return records, schema


def _check_upright(record: Record, what: str) -> None:
    """A few rows of very many variables are far more likely a series on its side."""
    rows, variables = record.values.shape
    if rows < 30 and variables >= 10 * rows and not record.schema.one_quantity:
        raise DataError(
            f"{what} has {rows} rows of {variables:,} variables. Rows are time steps: if yours are "
            "variables, transpose it."
        )


def check_measured(record: Record, what: str) -> None:
    if np.isnan(record.values[0]).any() and (empty := np.isnan(extremes([record.values])[0])).any():
        raise DataError(
            f"{what} is all NaN in variable {empty.argmax() + 1}. Give some of its values, or "
            "leave it out."
        )


def check_length(samples: int, needed: int, what: str) -> None:
    if samples < needed:
        raise DataError(
            f"{what} has {samples} samples, but this model needs at least {needed} to settle. "
            "Give a longer history."
        )


def checked_origins(origins: ArrayLike, needs: int = 1, samples: float = math.inf) -> Integers:
    starts = np.asarray(origins)
    if starts.ndim != 1 or not starts.size or starts.dtype.kind not in "iu" or starts.min() < 1:
        raise SettingError(f"origins must be a list of rows from 1 up, but got {origins!r}.")
    if starts.min() < needs or starts.max() > samples:
        raise SettingError(
            f"origins must be from {needs}, which this model needs to settle, to {samples}, the "
            "length of the series."
        )
    return starts.astype(np.int64)


def checked_levels(quantiles: ArrayLike) -> Floats:
    levels = np.atleast_1d(quantiles)
    if (
        levels.ndim > 1
        or levels.dtype.kind != "f"
        or not (levels.size and np.all((levels > 0) & (levels < 1)))
    ):
        raise SettingError(
            f"quantiles must be probabilities between 0 and 1, such as 0.95, but got {quantiles!r}."
        )
    return levels.astype(float)


def refuse_if_rearranged(rearranged: bool) -> None:
    """Origins and a bare array of results would refer to an order that the user has not seen."""
    if rearranged:
        raise DataError(
            "forecast_from counts rows, so they must be oldest first with none skipped, and any "
            "cells in the model's order. Reindex the data, or use forecast with a history."
        )


def next_stamps(stamps: Any, timeline: Any) -> Any:
    """The stamps that one-step predictions of a record are for."""
    if timeline is None:
        return None
    following = timeline.following(1)
    return stamps[1:].append(following).rename(following.name)


def warn_if_resampled(
    trained: Timeline | ModelCalendar | None, given: Timeline | ModelCalendar | None
) -> None:
    """A model learns one step, whatever the stamps then say."""
    if not (trained and given) or (given.numbers_rows and given.step == 1):
        return
    # Row numbers can be compared with every second row number, but not with times.
    if trained.numbers_rows and trained.step == 1 and not given.numbers_rows:
        return
    steps: tuple[Any, Any] = trained.spacing(), given.spacing()
    if (trained.step is None) == (given.step is None) and abs(steps[1] / steps[0] - 1) > 0.15:
        warn(
            f"The samples are {steps[1]} apart, but the model was fitted to samples {steps[0]} "
            "apart. Resample to that step, or fit to this series.",
            DataWarning,
        )
