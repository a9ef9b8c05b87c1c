"""Putting the rows of a table on an even time axis, oldest first, with a column for each series."""

import math
import re
import warnings

import numpy as np
import pandas as pd

from echofold.data import clocks
from echofold.data.timeline import MOST_STEPS_PER_SAMPLE, check_unique, regularize
from echofold.io import groups, vocabulary
from echofold.io.axis import Axis
from echofold.io.columns import Column
from echofold.io.table import Table, listing
from echofold.support.advice import option
from echofold.support.arrays import Integers
from echofold.support.errors import DataError

_UNITS = {"MIN": "min", "d": "D", "H": "h", "w": "W", "M": "MS", "Q": "QS", "Y": "YS"}


def indexed(frame: pd.DataFrame, axis: Axis, ids: list[Column]) -> pd.DataFrame:
    """The rows under their time, and under their ids if they have any."""
    stamps = axis.stamps
    if stamps is None and not ids:
        return frame.set_axis(pd.RangeIndex(len(frame), name="step"))
    keys = [groups.labels(column, frame.notna().any(axis="columns")) for column in ids]
    stamps = frame.groupby(keys).cumcount().rename("step") if stamps is None else stamps
    if ids or stamps.hasnans:
        if (row := frame[stamps.isna()].first_valid_index()) is not None:
            raise DataError(
                f"{axis.columns[0].row_word.capitalize()} {row} has values but no time in column "
                f"{listing(axis.columns)}. Fill it in, or remove the row."
            )
        known = pd.concat([stamps, *keys], axis="columns").notna().all(axis="columns")
        frame, stamps, keys = frame[known], stamps[known], [key[known] for key in keys]
    times = pd.Index(stamps.astype("int64") if stamps.dtype.kind in "iu" else stamps)
    return frame.set_axis(pd.MultiIndex.from_arrays([times, *keys]) if ids else times)


def evened(frame: pd.DataFrame, table: Table) -> pd.DataFrame:
    """The `indexed` rows in order, with a gap for each time that they skip."""
    remedy = _Remedy(frame.index)
    if frame.index.nlevels > 1:
        check_unique(frame.index, remedy)
        frame = groups.side_by_side(frame)
    elif not frame.index.is_monotonic_increasing and table.columns[0].row_word != "value":
        order = "newest first" if frame.index.is_monotonic_decreasing else "out of order"
        table.notes.append(f"The rows were {order}, and are now oldest first.")
    even = regularize(frame, remedy)
    if skipped := len(even) - len(frame):
        table.notes.append(f"Skipped times, now gaps: {skipped:,}.")
    return even


class _Remedy:
    """Advice on times that are not even, in the options of `read`."""

    def __init__(self, index: pd.Index) -> None:
        # Rows in another order would be forecast backwards, or one series after another.
        is_safe = index.nlevels == 1 and index.is_monotonic_increasing
        advice = f" If the rows are even steps of one series, pass {option('time', 'none')}."
        self._ignore = advice if is_safe else ""

    def resample(self, step: str | float) -> str:
        return f"{option('resample', step)} averages onto an even grid.{self._ignore}"

    def separate(self) -> str:
        return (
            f"Name every column that is a part of the time in {option('time')}, or one that tells "
            f"several series apart in {option('group')}.{self._ignore}"
        )


def averaged(
    frame: pd.DataFrame, table: Table, step: str | float, unit: float | None
) -> pd.DataFrame:
    """The mean of the `indexed` rows in each step. One without any is a gap, or closed hours."""
    frame = frame.iloc[frame.index.get_level_values(0).argsort(kind="stable")]
    times, *ids = map(frame.index.get_level_values, range(frame.index.nlevels))
    places, grid = _bins(times, step, unit)
    keys = [pd.Index(places), *ids]
    means = frame.groupby(keys, sort=False).mean()
    for column in table.columns:
        if column.name in frame and vocabulary.is_direction(column.name, column.unit):
            means[column.name] = _round_the_compass(frame[column.name], keys)
    means = groups.side_by_side(means) if ids else means
    if clocks.choose(sampled := grid[means.index]).sessions:
        even = regularize(means.set_axis(sampled))
    else:
        even = means.reindex(range(len(grid))).set_axis(grid)
    table.notes.append(f"Averaged {len(frame):,} rows into {len(even):,} steps of {step}.")
    return even


def _round_the_compass(values: pd.Series, keys: list[pd.Index]) -> pd.Series:
    if not (values.min() >= -180 and values.max() <= 360 and values.abs().max() > 7):
        return values.groupby(keys).mean()  # These are not degrees.
    east, north = (f(np.radians(values)).groupby(keys).mean() for f in (np.sin, np.cos))
    angle = np.degrees(np.arctan2(east, north)).round(10)
    return angle if values.min() < 0 else angle % 360


def _bins(times: pd.Index, step: str | float, unit: float | None) -> tuple[Integers, pd.Index]:
    """The place of each of the ascending `times` on a grid with this step, and that grid."""
    dated = times.dtype.kind in "Mm"
    try:
        if dated and unit and re.fullmatch(r"[\d.]+", str(step)):  # As the file counts time.
            return _by_calendar(times, f"{round(float(step) * unit * 1e6)}us")
        return _by_calendar(times, str(step)) if dated else _by_number(times, float(step))
    except DataError:
        raise
    except (ValueError, Warning) as error:
        expected = "such as 10s, 5min, 1h, 1D or MS" if dated else "above 0, in the time's units"
        raise DataError(
            f"{option('resample')} needs a step {expected}, but got {step!r}."
        ) from error


def _by_calendar(times: pd.Index, step: str) -> tuple[Integers, pd.Index]:
    parts = re.fullmatch(r"([\d.]*) ?([A-Za-z][-A-Za-z]*)", step.strip())
    if parts is None:
        raise ValueError(step)
    # Retired spellings are refused in every version. pandas 2 takes 5m for five months.
    with warnings.catch_warnings(action="error"):
        offset = pd.tseries.frequencies.to_offset(parts[1] + _UNITS.get(parts[2], parts[2]))
    origin = pd.Timestamp("2001-01-01")
    length = (origin + 2 * offset) - (origin + offset)
    _check_count((times[-1] - times[0]).total_seconds(), length.value / 1e9, times)
    sizes = pd.Series(0, times).resample(offset).size()
    return np.repeat(np.arange(len(sizes)), sizes), sizes.index


def _by_number(times: pd.Index, step: float) -> tuple[Integers, pd.Index]:
    values = times.to_numpy(np.float64)
    _check_count(values[-1] - values[0], step, times)
    # The nudge keeps 0.3 / 0.1, which is a hair under 3, in its own bin.
    places = np.floor(values / step + 1e-6).astype(np.int64)
    grid = np.arange(places[0], places[-1] + 1)
    stamps = grid * int(step) if step % 1 == 0 else grid * step
    rounded = stamps.round(12 - math.floor(math.log10(step)))
    return places - places[0], pd.Index(rounded, name=times.name)


def _check_count(span: float, step: float, times: pd.Index) -> None:
    if not 0 < step < math.inf:
        raise ValueError(step)
    if span / step > MOST_STEPS_PER_SAMPLE * len(times):
        raise DataError(
            f"{option('resample')} would spread {len(times):,} samples over {span / step:,.0f} "
            f"steps, from {times[0]} to {times[-1]}. Choose a longer step, or correct a stray time."
        )
