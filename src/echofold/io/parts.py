"""A time that is spread over several columns, such as a year, a day of the year and an hour."""

from collections.abc import Sequence

import pandas as pd

from echofold.io import calendar, vocabulary
from echofold.io.columns import Column, of_kind, repeats
from echofold.io.table import listing
from echofold.support.advice import option
from echofold.support.errors import DataError

Parts = dict[str, Column]
"""The column that holds each part, coarsest first. "clock" is a time of day as text."""

WITHIN_DAY = "hour", "minute", "second"
_WITHIN_YEAR = ("month", "day"), ("day of year",), ("week",), ("month",), ("quarter",), ("day",)
_WITHOUT_YEAR = ("month", "day"), ("day of year",), ("day",), ("hour", "minute")


def by_names(free: Sequence[Column]) -> Parts:
    """The parts that the header names, from the coarsest that it has."""
    year = _extended(free, {}, ["year"])
    for chain in _WITHIN_YEAR if year else _WITHOUT_YEAR:
        parts = _extended(free, year, chain)
        if len(parts) < len(year) + len(chain):
            continue
        if chain[-1] == "minute":
            parts = _extended(free, parts, ["second"])
        elif chain[-1].startswith("day") and (year or repeats(*parts.values())):
            parts = with_time_of_day(free, parts)
        # Without a year, the coarsest part must need finer ones, and must not begin again.
        lead = parts[chain[0]]
        is_coarse = len(parts) > 1 and lead.kind == "numbers" and repeats(lead)
        if year or (is_coarse and lead.runs_one_way(ties=True)):
            return parts
    return {}


def with_time_of_day(free: Sequence[Column], parts: Parts) -> Parts:
    clocks = of_kind("clock times", free)
    return parts | {"clock": clocks[0]} if clocks else _extended(free, parts, WITHIN_DAY)


def _extended(free: Sequence[Column], parts: Parts, finer: Sequence[str]) -> Parts:
    """`parts` and as many of the `finer` ones, in order, as there are columns for."""
    for part in finer:
        unused = [column for column in free if column not in parts.values()]
        numeric = of_kind("numbers", unused)
        texts = of_kind("not numbers", unused) if part == "month" else []
        found = [c for c in numeric + texts if vocabulary.part_named(c.name) == part]
        found += filter(_has_months, texts)
        found += [column for column in numeric if _seems_part(column, part, parts, free)]
        if not found:
            break
        parts = parts | {part: found[0]}
    return parts


def _has_months(column: Column) -> bool:
    months = [month for month in map(calendar.month_of, column.sample) if month]
    return 2 * len(months) > len(column.sample) and len(set(months)) > 1


def _seems_part(column: Column, part: str, coarser: Parts, free: Sequence[Column]) -> bool:
    """A name that could mean something else needs values that fit, and a reason to be there."""
    is_likely = part == "hour" if column.unnamed else column.named(vocabulary.PARTS[part][1])
    if not is_likely or not _fits(column, part):
        return False
    follows = free[free.index(column) - 1] in coarser.values()
    if column.unnamed:  # Numbers that stop short of a day's end may as well be ids.
        return follows and column.finite.max() >= 23 and repeats(*coarser.values()) > 0.5
    if not coarser or repeats(*coarser.values()):
        return True
    return follows and column.values.nunique() <= 3


def _fits(column: Column, part: str) -> bool:
    if part != "hour" or not column.counts_within(0, 240_000):
        return column.counts_within(*calendar.RANGES[part])
    split = calendar.split_hours(column.values)
    # Whole hours stay below 25, and an HHMM of a day reaches 100: a heart rate does neither.
    spans_day = len(split) == 1 or split["hour"].nunique() > 2
    return spans_day and all(v.max() <= calendar.RANGES[p][1] for p, v in split.items())


def without_names(free: Sequence[Column]) -> Parts:
    """A year and its finer parts, known by their ranges at the start of a row."""
    unnamed = [column for column in of_kind("numbers", free) if column.unnamed]
    # A logger may put its own number first.
    parts = _by_ranges(unnamed) or (
        _by_ranges(unnamed[1:]) if unnamed and repeats(unnamed[0]) > 0.9 else {}
    )
    if not parts or not parts["year"].runs_one_way(ties=True):
        return {}
    is_daily = parts.keys() & {"day", "day of year"} and "hour" not in parts
    return with_time_of_day(of_kind("clock times", free), parts) if is_daily else parts


def _by_ranges(columns: Sequence[Column]) -> Parts:
    """The reading of a year and the columns after it that best tells the rows apart."""
    if len(columns) < 2 or not _fits(columns[0], "year"):
        return {}
    chains: list[Sequence[str]] = [("month", "day", *WITHIN_DAY), ("day of year", *WITHIN_DAY)]
    cycle = {4: "quarter", 52: "week", 53: "week"}.get(columns[1].values.max())
    chains = [[cycle], *chains] if cycle and columns[0].values.nunique() > 2 else chains
    readings = [{"year": columns[0]} for _ in chains]
    for parts, chain in zip(readings, chains, strict=True):
        for column, part in zip(columns[1:], chain, strict=False):
            if repeats(*parts.values()) < 0.1 or not _fits(column, part):
                break
            parts[part] = column
    best = min(readings, key=lambda parts: round(repeats(*parts.values()), 1))
    return best if len(best) > 1 else {}


def as_given(columns: Sequence[Column], dated: bool) -> Parts:
    """The parts in the columns that a user names: by their names, ranges, or else order."""
    for parts in () if dated else (by_names(columns), _by_ranges(columns)):
        if len(parts) == len(columns):
            return parts
    order = ("date", *WITHIN_DAY) if dated else ("year", "month", "day", *WITHIN_DAY)
    parts = {
        "clock" if c.kind == "clock times" else vocabulary.part_named(c.name) or part: c
        for c, part in zip(columns, order, strict=False)
    }
    if len(parts) < len(columns) or order[0] not in parts or parts.keys() - {*order, "clock"}:
        raise DataError(
            f"{option('time')} cannot join {listing(columns)}. Give one column, a date and a time "
            "of day, or a year, month, day and so on in that order."
        )
    return parts


def stamps(parts: Parts, days: pd.Series | None = None) -> pd.Series:
    """The time of each row, given its `days` if one of the parts is a whole date."""
    values, (*coarser, last) = _numbers(parts), parts.values()
    if days is not None:
        found = days + calendar.elapsed(values) if values else days
    elif "year" in values:
        found = calendar.from_parts(values | {"year": _years(values, parts.get("month"))})
    else:
        found = calendar.elapsed(values)
    found = found + parts["clock"].clock() if "clock" in parts else found
    complete = pd.concat([c.cells.notna() for c in parts.values()], axis="columns").all(axis=1)
    hint = " Months need numbers or English names." * (last.kind != "numbers")
    problem = f"does not make a date with {listing(coarser)}. Correct it.{hint}"
    last.refuse(found.isna() & complete, problem)
    return found.rename(days.name if days is not None else "date" if "year" in parts else "time")


def _numbers(parts: Parts) -> dict[str, pd.Series]:
    values = {}
    for part, column in parts.items():
        if part == "month" and column.kind == "not numbers":
            values[part] = column.cells.dropna().astype(str).map(calendar.month_of).astype(float)
            values[part] = values[part].reindex(column.cells.index)
        elif part == "hour":
            values |= calendar.split_hours(column.checked())
        elif part not in ("date", "clock"):
            is_day_of_year = part == "day" and "month" not in parts
            values["day of year" if is_day_of_year else part] = column.checked()
    return values


def _years(values: dict[str, pd.Series], month: Column | None) -> pd.Series:
    """In four digits. A table of seasons may put each winter at the end of the year before."""
    years = calendar.with_century(values["year"])
    if month is None or month.kind != "not numbers" or values["month"].nunique() != 4:
        return years
    later = years + (values["month"] == 1)
    order = 12 * later + values["month"]
    return later if order.is_monotonic_increasing or order.is_monotonic_decreasing else years
