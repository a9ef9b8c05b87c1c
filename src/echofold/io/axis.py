"""Finding the columns that give the time, and reading them."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from echofold.io import calendar, dates, numbers, parts, vocabulary
from echofold.io.columns import Columns
from echofold.io.table import Sampling, listing
from echofold.support.advice import option
from echofold.support.errors import DataError

_LONG_RISE = 20


class Axis(NamedTuple):
    columns: list[str]
    stamps: pd.Series | None = None
    """The time of each row, NaN or NaT where it has none. None stands for plain steps."""
    unit: float | None = None
    """For dates that the file gives as a count, the seconds in one."""


def found(
    columns: Columns, free: Sequence[str], ids: Sequence[str], day_first: bool | None
) -> Axis:
    """The time among the `free` columns, where `ids` may divide the rows into several series."""
    table = columns.table
    axis = (
        _from_dates(columns, free, day_first)
        or _from_parts(columns, free)
        or _from_one(columns, _single(columns, free, ids), day_first)
    )
    if table.sampling and _only_counts(columns, axis):
        counts = np.arange(len(table.cells)) if axis.stamps is None else axis.stamps.astype(float)
        return Axis(axis.columns, _sampled(table.sampling, pd.Series(counts, table.cells.index)))
    return axis


def given(columns: Columns, names: list[str], day_first: bool | None) -> Axis:
    """The time in the columns that the user names."""
    if len(names) < 2:
        return _from_one(columns, names[0] if names else None, day_first)
    first = _dates_in(columns, names[0], day_first)
    if first is None:
        return Axis(names, parts.stamps(columns, parts.as_given(columns, names)).rename("date"))
    order = parts.in_order(columns, names, ("date", "hour", "minute", "second"))
    return Axis(names, parts.stamps(columns, order, first.stamps).rename(names[0]))


def is_numeric_date(columns: Columns, name: str) -> bool:
    """Whether a column of numbers is a date, by its name and its values."""
    return vocabulary.mentions_time(name) and _dates_in(columns, name, None) is not None


def _from_dates(columns: Columns, free: Sequence[str], day_first: bool | None) -> Axis | None:
    """The most detailed column of dates, with a time of day beside it if its dates repeat."""
    numeric = [n for n in columns.of_kind("numbers", free) if vocabulary.mentions_time(n)]
    days = columns.of_kind("dates", free) or [n for n in numeric if is_numeric_date(columns, n)]
    if not days:
        return None
    name = _most_detailed(columns, days)
    axis = _dates_in(columns, name, day_first)
    if axis is None or axis.stamps is None or not columns.repeat([name]):
        return axis
    if not (axis.stamps.dropna().dt.normalize() == axis.stamps.dropna()).all():
        return axis
    # The date of a whole recording says nothing of its samples, whose "time" is not in hours.
    one_day = axis.stamps.nunique() == 1
    others = [n for n in free if not (one_day and n in numeric)]
    finer = parts.with_time_of_day(columns, others, {"date": name})
    if len(finer) == 1:
        return None if one_day else axis
    return Axis([*finer.values()], parts.stamps(columns, finer, axis.stamps).rename(name))


def _from_parts(columns: Columns, free: Sequence[str]) -> Axis | None:
    if not (order := parts.by_names(columns, free) or parts.without_names(columns, free)):
        return None
    stamps = parts.stamps(columns, order)
    return Axis([*order.values()], stamps.rename("date" if "year" in order else "time"))


def _single(columns: Columns, free: Sequence[str], ids: Sequence[str]) -> str | None:
    """The one column that is most surely the time, short of a date."""
    table = columns.table
    spans = [name for name in columns.of_kind("durations", free) if columns.runs_one_way(name)]
    if clocks := columns.of_kind("clock times", free) + spans:
        return clocks[0]
    # A lone column is data even if it is a perfect trend.
    alone = sum(kind in ("numbers", "durations") for kind in columns.kinds.values()) < 2
    numeric = [] if alone else columns.of_kind("numbers", free)
    tests = (
        lambda n: columns.is_named_time(n) or _is_time_of_each(columns, n, ids),
        lambda n: vocabulary.is_time_unit(table.units.get(n, "")) and columns.runs_one_way(n),
        lambda n: _has_date_values(columns, n),
        lambda n: n == table.index or columns.is_named_counter(n),
        columns.counts_evenly,
        lambda n: n == "1" and n in table.unnamed and _rises_for_long(columns, n),
    )
    for test in tests:
        if names := [name for name in numeric if test(name)]:
            return _most_detailed(columns, names)
    # Unreadable dates must not pass for steps: the rows might be newest first.
    texts = columns.of_kind("not numbers", free)
    dated = (n for n in texts if vocabulary.is_plainly_time(n) or vocabulary.mentions_date(n))
    return next(dated, None)


def _most_detailed(columns: Columns, names: Sequence[str]) -> str:
    """The first of those that repeat least."""
    return min(names, key=lambda name: round(columns.repeat([name]), 2)) if names[1:] else names[0]


def _is_time_of_each(columns: Columns, name: str, ids: Sequence[str]) -> bool:
    """In a table of several series, the time begins again with each."""
    if vocabulary.names_part(name, "year") and columns.counts_within(name, 1000, 2500):
        return bool(columns.values(name).nunique() > 1)
    named = vocabulary.may_be_time(name) or vocabulary.is_counter(name)
    return named and columns.runs_one_way_for_each(name, [n for n in ids if n != name])


def _has_date_values(columns: Columns, name: str) -> bool:
    """Whether its values alone show that a column of numbers holds dates."""
    values = columns.values(name)
    if not values.max() >= 1700 or not columns.runs_one_way(name):
        return False
    if calendar.from_digits(values, name) is not None:
        return True
    # A meter or a population may be as large as a Unix time, but does not tick like a clock.
    return calendar.from_unix(values) is not None and columns.is_even(name, 0.05, share=0.6)


def _rises_for_long(columns: Columns, name: str) -> bool:
    return columns.values(name).count() >= _LONG_RISE and columns.only_rises(name)


def _from_one(columns: Columns, name: str | None, day_first: bool | None) -> Axis:
    if name is None:
        return Axis([])
    table, kind = columns.table, columns.kinds[name]
    if axis := _dates_in(columns, name, day_first):
        return axis
    if kind in ("clock times", "durations"):
        clock = dates.read_clock(table, name).rename(name)
        return Axis([name], dates.past_midnight(clock) if kind == "clock times" else clock)
    if kind != "numbers":
        raise DataError(
            f"Column {listing([name])} holds no times that can be read. Write dates like "
            f"2024-01-31, or, if the rows are oldest first, pass {option('time', 'none')}. "
            f"{table.overview()}"
        )
    if table.cells[name].dtype.kind in "iu":
        return Axis([name], table.cells[name])
    values = columns.checked(name)
    whole = numbers.are_whole(values.to_numpy()) and values.abs().max() < 2**53
    return Axis([name], values.astype("Int64") if whole else values)


def _dates_in(columns: Columns, name: str, day_first: bool | None) -> Axis | None:
    """A column as dates, whether it has them as text or as numbers."""
    if columns.kinds[name] == "dates":
        return Axis([name], dates.read_dates(columns.table, name, day_first).rename(name))
    if columns.kinds[name] != "numbers":
        return None
    cells, values = columns.table.cells[name], columns.values(name)
    counted: tuple[pd.Series, float | None] | None = None
    if (stamps := calendar.from_digits(values, name)) is not None:
        counted = stamps, None
    elif vocabulary.mentions_time(name) and _is_in_order(columns, name):
        serial = calendar.from_serial(values) if vocabulary.mentions_date(name) else None
        counted = serial or calendar.from_unix(cells if cells.dtype.kind in "iu" else values)
    if counted is None:
        return None
    columns.checked(name)
    return Axis([name], counted[0].rename(name), counted[1])


def _is_in_order(columns: Columns, name: str) -> bool:
    """A duration such as cpu_time may be as large as a Unix time, but goes up and down."""
    return vocabulary.is_plainly_time(name) or columns.runs_one_way(name, ties=True)


def _only_counts(columns: Columns, axis: Axis) -> bool:
    """Whether an axis numbers the samples, and so leaves their times to the header."""
    if axis.stamps is None:
        return True
    counts = axis.stamps.dtype.kind in "iu" and axis.stamps.diff().median() == 1
    return bool(counts) and not columns.is_named_time(axis.columns[0])


def _sampled(sampling: Sampling, counts: pd.Series) -> pd.Series:
    elapsed = (counts - counts.min()) * sampling.step
    if isinstance(sampling.start, pd.Timestamp):
        return (sampling.start + pd.to_timedelta(elapsed, unit="s")).rename("time")
    # Rounding far below the step gives 0.3 in place of 0.30000000000000004.
    places = 9 - math.floor(math.log10(sampling.step))
    return (sampling.start + elapsed).round(places).rename("time")
