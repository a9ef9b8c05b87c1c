"""A time that is spread over several columns, such as a year, a day of the year and an hour."""

from collections.abc import Sequence

import pandas as pd

from echofold.io import calendar, dates, numbers, vocabulary
from echofold.io.columns import Columns
from echofold.io.table import listing
from echofold.support.advice import option
from echofold.support.errors import DataError

Parts = dict[str, str]
"""The column that holds each part, coarsest first. "clock" is a time of day as text."""

_WITHIN_YEAR = ("month", "day"), ("day of year",), ("week",), ("month",), ("quarter",), ("day",)
_WITHOUT_YEAR = ("month", "day"), ("day of year",), ("day",), ("hour", "minute")
_WITHIN_DAY = "hour", "minute", "second"


def by_names(columns: Columns, free: Sequence[str]) -> Parts:
    """The parts that the header names, from the coarsest that it has."""
    year = _extended(columns, free, {}, ["year"])
    for chain in _WITHIN_YEAR if year else _WITHOUT_YEAR:
        parts = _extended(columns, free, year, chain)
        if len(parts) < len(year) + len(chain):
            continue
        if chain[-1] == "minute":
            parts = _extended(columns, free, parts, ["second"])
        elif chain[-1].startswith("day") and (year or columns.repeat([*parts.values()])):
            parts = with_time_of_day(columns, free, parts)
        if year or (len(parts) > 1 and _leads(columns, parts[chain[0]])):
            return parts
    return {}


def _leads(columns: Columns, name: str) -> bool:
    """Without a year, the coarsest part must need finer ones, and must not begin again."""
    is_number = columns.kinds[name] == "numbers"
    return is_number and columns.repeat([name]) > 0 and columns.runs_one_way(name, ties=True)


def with_time_of_day(columns: Columns, free: Sequence[str], parts: Parts) -> Parts:
    if clocks := columns.of_kind("clock times", free):
        return parts | {"clock": clocks[0]}
    return _extended(columns, free, parts, _WITHIN_DAY)


def _extended(columns: Columns, free: Sequence[str], parts: Parts, finer: Sequence[str]) -> Parts:
    """`parts` and as many of the `finer` ones, in order, as there are columns for."""
    for part in finer:
        unused = [name for name in free if name not in parts.values()]
        numeric = columns.of_kind("numbers", unused)
        texts = columns.of_kind("not numbers", unused) if part == "month" else []
        found = [name for name in numeric + texts if vocabulary.names_part(name, part)]
        found += [name for name in texts if _has_months(columns, name)]
        found += [name for name in numeric if _seems_part(columns, name, part, parts)]
        if not found:
            break
        parts = parts | {part: found[0]}
    return parts


def _has_months(columns: Columns, name: str) -> bool:
    labels = numbers.sample(columns.table.cells[name])
    months = [month for month in map(calendar.month_of, labels) if month]
    return 2 * len(months) > len(labels) and len(set(months)) > 1


def _seems_part(columns: Columns, name: str, part: str, coarser: Parts) -> bool:
    """A name that could mean something else needs values that fit, and a reason to be there."""
    if not vocabulary.may_name_part(name, part) or not _fits(columns, name, part):
        return False
    if not coarser or columns.repeat([*coarser.values()]):
        return True
    place = columns.table.names.index
    return place(name) == max(map(place, coarser.values())) + 1 and (
        columns.values(name).nunique() <= 3
    )


def _fits(columns: Columns, name: str, part: str) -> bool:
    if part != "hour":
        return columns.counts_within(name, *calendar.RANGES[part])
    if not columns.counts_within(name, 0, 240_000):
        return False
    split = calendar.split_hours(columns.values(name))
    # Whole hours stay below 25, and an HHMM of a day reaches 100: a heart rate does neither.
    spans_day = len(split) == 1 or split["hour"].nunique() > 2
    return spans_day and all(v.max() <= calendar.RANGES[p][1] for p, v in split.items())


def without_names(columns: Columns, free: Sequence[str]) -> Parts:
    """A year and its finer parts, known by their ranges at the start of a row."""
    unnamed = [name for name in columns.of_kind("numbers", free) if name in columns.table.unnamed]
    parts = _by_ranges(columns, unnamed)
    if not parts or not columns.runs_one_way(parts["year"], ties=True):
        return {}
    if parts.keys() & {"day", "day of year"} and "hour" not in parts:
        return with_time_of_day(columns, columns.of_kind("clock times", free), parts)
    return parts


def _by_ranges(columns: Columns, names: Sequence[str]) -> Parts:
    """The reading of a year and the columns after it that best tells the rows apart."""
    if len(names) < 2 or not _fits(columns, names[0], "year"):
        return {}
    years, highest = columns.values(names[0]).nunique(), columns.values(names[1]).max()
    cycle = {4: "quarter", 52: "week", 53: "week"}.get(highest) if years > 2 else None
    chains = [("month", "day", *_WITHIN_DAY), ("day of year", *_WITHIN_DAY)]
    readings = [_along(columns, names, chain) for chain in [(cycle,)] * bool(cycle) + chains]
    best = min(readings, key=lambda parts: round(columns.repeat([*parts.values()]), 1))
    return best if len(best) > 1 else {}


def _along(columns: Columns, names: Sequence[str], chain: Sequence[str | None]) -> Parts:
    parts = {"year": names[0]}
    for name, part in zip(names[1:], chain, strict=False):
        if not part or columns.repeat([*parts.values()]) < 0.1 or not _fits(columns, name, part):
            break
        parts[part] = name
    return parts


def as_given(columns: Columns, names: Sequence[str]) -> Parts:
    """The parts in the columns that a user names: by their names, ranges, or else order."""
    if len(parts := by_names(columns, names)) == len(names):
        return parts
    if len(parts := _by_ranges(columns, names)) == len(names):
        return parts
    return in_order(columns, names, ("year", "month", "day", *_WITHIN_DAY))


def in_order(columns: Columns, names: Sequence[str], order: Sequence[str]) -> Parts:
    parts = {
        "clock"
        if columns.kinds[name] == "clock times"
        else vocabulary.part_named(name) or part: name
        for name, part in zip(names, order, strict=False)
    }
    if len(parts) < len(names) or order[0] not in parts or parts.keys() - {*order, "clock"}:
        raise DataError(
            f"{option('time')} cannot join {listing(names)}. Give one column, a date and a time "
            "of day, or a year, month, day and so on in that order."
        )
    return parts


def stamps(columns: Columns, parts: Parts, days: pd.Series | None = None) -> pd.Series:
    """The time of each row, given its `days` if one of the parts is a whole date."""
    values = _numbers(columns, parts)
    if "year" in values:
        found = _with_winters_in_order(values, columns.kinds.get(parts.get("month", "")))
    elif days is None:
        found = calendar.elapsed(values)
    else:
        found = days + calendar.elapsed(values) if values else days
    if "clock" in parts:
        found = found + dates.read_clock(columns.table, parts["clock"])
    *coarser, last = parts.values()
    if found.hasnans:
        complete = columns.table.cells[[*coarser, last]].notna().all(axis="columns")
        if (wrong := found.isna() & complete).any():
            problem = f"does not make a date with {listing(coarser)}. Correct it."
            problem += " Months need numbers or English names." * (columns.kinds[last] != "numbers")
            raise columns.table.fault(last, wrong, problem)
    return found


def _numbers(columns: Columns, parts: Parts) -> dict[str, pd.Series]:
    values = {}
    for part, name in parts.items():
        if part == "month" and columns.kinds[name] == "not numbers":
            cells = columns.table.cells[name]
            months = {label: calendar.month_of(str(label)) for label in cells.dropna().unique()}
            values[part] = cells.map(months).astype(float)
        elif part == "hour":
            values |= calendar.split_hours(columns.checked(name))
        elif part not in ("date", "clock"):
            is_day_of_year = part == "day" and "month" not in parts
            values["day of year" if is_day_of_year else part] = columns.checked(name)
    return values


def _with_winters_in_order(values: dict[str, pd.Series], month_kind: str | None) -> pd.Series:
    """Dates from parts. A table of seasons may put each winter at the end of its year."""
    year = calendar.with_century(values["year"])
    found = calendar.from_parts(values | {"year": year})
    if month_kind == "not numbers" and not _is_sorted(found) and values["month"].nunique() == 4:
        later = calendar.from_parts(values | {"year": year + (values["month"] == 1)})
        return later if _is_sorted(later) else found
    return found


def _is_sorted(times: pd.Series) -> bool:
    return bool(times.is_monotonic_increasing or times.is_monotonic_decreasing)
