"""Finding the columns that give the time, and reading them."""

import math
import re
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from echofold.io import calendar, dates, numbers, parts, vocabulary
from echofold.io.columns import Column, of_kind, repeats
from echofold.io.table import Sampling, Table, listing
from echofold.io.vocabulary import COUNTER, DATE_WORD, SPAN, TIME, TIME_WORD
from echofold.support.advice import either, option
from echofold.support.errors import DataError

_LONG_RISE = 20
_YEAR = re.compile(r"(?<![\dA-Za-z_])(19|20)\d\d(?!\d)")


class Axis(NamedTuple):
    columns: list[Column]
    stamps: pd.Series | None = None
    """The time of each row, NaN or NaT where it has none. None stands for plain steps."""
    unit: float | None = None
    """For dates that the file gives as a count, the seconds in one."""


def found(table: Table, free: list[Column], ids: list[Column], day_first: bool | None) -> Axis:
    """The time among the `free` columns, where `ids` may divide the rows into several series."""
    if axis := _from_dates(free, day_first):
        return axis
    if split := parts.by_names(free) or parts.without_names(free):
        return Axis([*split.values()], parts.stamps(split))
    axis = given(table, _single(table, free, ids), day_first)
    return _sampled(axis, table.sampling, table.columns[0].cells.index) if table.sampling else axis


def given(table: Table, columns: list[Column], day_first: bool | None) -> Axis:
    """The time in these columns."""
    if not columns:
        return Axis([])
    column, dated = columns[0], _dates_in(columns[0], day_first)
    if len(columns) > 1:
        split = parts.as_given(columns, bool(dated))
        return Axis(columns, parts.stamps(split, dated.stamps if dated else None))
    if dated:
        return dated
    if column.kind in ("clock times", "durations"):
        clock = column.clock()
        return Axis(columns, dates.past_midnight(clock) if column.kind == "clock times" else clock)
    if column.kind != "numbers" or _seems_dated(column):
        raise DataError(
            f"Column {listing(columns)} holds no times that can be read. Write dates like "
            f"2024-01-31, or, if the rows are oldest first, pass {option('time', 'none')}. "
            f"{table.overview()}"
        )
    if column.cells.dtype.kind in "iu":
        return Axis(columns, column.cells)
    values = column.checked()
    whole = numbers.are_whole(values.to_numpy()) and values.abs().max() < 2**53
    return Axis(columns, values.astype("Int64") if whole else values)


def is_numeric_date(column: Column) -> bool:
    """Whether a column of numbers is a date, by its name and its values."""
    is_days = column.unnamed and column.counts_within(1e7, 1e8) and column.runs_one_way(ties=True)
    is_likely = column.kind == "numbers" and (is_days or column.mentions(TIME_WORD))
    return is_likely and bool(_dates_in(column, None))


def _dates_in(column: Column, day_first: bool | None) -> Axis | None:
    """A column as dates, whether it has them as text or as numbers."""
    if column.kind == "dates":
        if (stamps := dates.read_dates(column.cells, day_first)) is None:
            ways = either("day_first=True or day_first=False", "--day-first or --month-first")
            problem = f"could have the day or the month first. Say which: {ways}."
            column.refuse(column.cells.notna(), problem)
        problem = "cannot be read as a date such as 2024-01-31 13:00."
        return Axis([column], column.timed(stamps, problem))
    if column.kind != "numbers":
        return None
    stamps, unit = calendar.from_digits(column.values, column.name), None
    # A duration such as cpu_time may be as large as a Unix time, but goes up and down.
    is_timed = column.named(TIME) or (column.mentions(TIME_WORD) and column.runs_one_way(ties=True))
    if stamps is None and is_timed:
        serial = calendar.from_serial(column.values) if column.mentions(DATE_WORD) else None
        exact = column.cells if column.cells.dtype.kind in "iu" else column.values
        stamps, unit = serial or calendar.from_unix(exact) or (None, None)
    if stamps is None:
        return None
    column.checked()
    return Axis([column], stamps.rename(column.name), unit)


def _from_dates(free: list[Column], day_first: bool | None) -> Axis | None:
    """The most detailed column of dates, with a time of day beside it if its dates repeat."""
    if not (dated := of_kind("dates", free) or [*filter(is_numeric_date, free)]):
        return None
    axis = _dates_in(column := _most_detailed(dated), day_first)
    if axis is None or axis.stamps is None or not repeats(column):
        return axis
    days = axis.stamps.dropna()
    if not (days.dt.normalize() == days).all():
        return axis
    # The date of a whole recording says nothing of its samples, whose "time" is not in hours.
    one_day = days.nunique() == 1
    others = [c for c in free if not (one_day and c.kind == "numbers" and c.mentions(TIME_WORD))]
    if len(finer := parts.with_time_of_day(others, {"date": column})) == 1:
        return None if one_day else axis
    return Axis([*finer.values()], parts.stamps(finer, axis.stamps))


def _single(table: Table, free: list[Column], ids: list[Column]) -> list[Column]:
    """The one column that is most surely the time, short of a date, or none."""
    spans = [column for column in of_kind("durations", free) if column.runs_one_way()]
    if clocks := of_kind("clock times", free) + spans:
        return clocks[:1]
    # A lone column is data even if it is a perfect trend.
    alone = sum(column.kind in ("numbers", "durations") for column in table.columns) < 2
    tests = (
        lambda c: c.is_named_time() or _is_time_of_each(c, ids),
        lambda c: re.fullmatch(SPAN, c.unit.lower()) and c.runs_one_way(),
        _has_date_values,
        Column.is_counter,
        Column.counts_evenly,
        lambda c: c is table.columns[0] and c.unnamed and _rises_for_long(c),
    )
    for test in () if alone else tests:
        if passed := [*filter(test, of_kind("numbers", free))]:
            return [_most_detailed(passed)]
    # Unreadable dates must not pass for steps: the rows might be newest first.
    return [*filter(_seems_dated, free)][:1]


def _seems_dated(column: Column) -> bool:
    """Whether it is meant as dates, by its name or by a year in each cell."""
    if column.kind != "not numbers":
        return column.mentions(DATE_WORD) and column.counts_within(1e5, 1e8)
    has_years = len(set(column.sample)) > 5 and all(map(_YEAR.search, column.sample))
    return has_years or column.named(TIME) or column.mentions(DATE_WORD)


def _most_detailed(columns: Sequence[Column]) -> Column:
    """The first of those that repeat least."""
    return min(columns, key=lambda c: round(repeats(c), 2)) if columns[1:] else columns[0]


def _is_time_of_each(column: Column, ids: list[Column]) -> bool:
    """In a table of several series, the time begins again with each."""
    if vocabulary.part_named(column.name) == "year" and column.counts_within(1000, 2500):
        return bool(column.values.nunique() > 1)
    named = vocabulary.may_be_time(column.name) or column.named(COUNTER)
    steps = (column.values.groupby(c.cells).diff() for c in ids if named and c is not column)
    return any(max((s > 0).mean(), (s < 0).mean()) >= 0.95 * s.notna().mean() > 0.5 for s in steps)


def _has_date_values(column: Column) -> bool:
    """Whether its values alone show that a column of numbers holds dates."""
    if not column.runs_one_way():
        return False
    if calendar.from_digits(column.values, column.name) is not None:
        return True
    # A meter or a population may be as large as a Unix time, but does not tick like a clock.
    return calendar.from_unix(column.values) is not None and column.is_even(0.05, share=0.6)


def _rises_for_long(column: Column) -> bool:
    rises = column.runs_one_way() and (np.diff(column.finite) > 0).all()
    return bool(rises) and len(column.finite) >= _LONG_RISE


def _sampled(axis: Axis, sampling: Sampling, rows: pd.Index) -> Axis:
    """The times that a header gives, if the `axis` does no more than number the samples."""
    counts = pd.Series(np.arange(len(rows)), rows) if axis.stamps is None else axis.stamps
    only_counts = counts.dtype.kind in "iu" and counts.diff().median() == 1
    if not only_counts or any(column.is_named_time() for column in axis.columns):
        return axis
    elapsed = (counts - counts.min()).astype(float) * sampling.step
    if isinstance(sampling.start, pd.Timestamp):
        stamps = sampling.start + pd.to_timedelta(elapsed, unit="s")
    else:  # Rounding far below the step gives 0.3 in place of 0.30000000000000004.
        stamps = (sampling.start + elapsed).round(9 - math.floor(math.log10(sampling.step)))
    return Axis(axis.columns, stamps.rename("time"))
