"""Telling which columns give the time, which are variables, and which are neither."""

import re
from collections.abc import Sequence
from functools import cache, lru_cache

import numpy as np
import pandas as pd

from echofold.data.timeline import decimals_of
from echofold.io import dates, numbers
from echofold.io.table import Table

CALENDAR = {
    "year": (1000, 2500),
    "month": (1, 12),
    "day": (1, 31),
    "hour": (0, 24),
    "minute": (0, 59),
    "second": (0, 60),
}
_CALENDAR_NAMES = {
    "year": "year|yr|yyyy|jahr",
    "month": "month|mon|mo|monat",
    "day": "day|dy|dd|tag|doy|day of year",
    "hour": "hour|hh",
    "minute": "minute",
    "second": "second",
    "other": "week|weekday|day of week|quarter",
}
_TIME = "time|timestamp|date|datetime|zeit|datum|temps|tiempo|fecha"
_UNITS = "[mun]?s|secs?|seconds?|min|minutes?|h|hours?|days?|weeks?|months?|years?|yr"
_TIME_NAME = re.compile(
    rf"((decimal|elapsed|unix|fractional) )?({_TIME}|{_UNITS}|t|epoch|m?jd)( ({_UNITS}|utc))?"
)
_COUNTER_NAME = re.compile(
    r"(time ?)?steps?|index|idx|id|i|n|no|row|sample|frame|counter|unnamed 0"
)
_LONG_RISE = 20
_CACHED_NAMES = 4096
_MARKERS = (-1, -9, -99, -999, -9999, -99999, -99.9, -99.99, -999.9, -999.99, -9999.9, -32768)
PLAIN_MARKER = -99
"""From here down, a marker apart from the other values is hardly a measurement. -1 may be one."""


class Roles:
    """Judgements about the columns of one table."""

    def __init__(self, table: Table) -> None:
        self.table = table
        for name in table.names:
            if calendar_part(name) == "month":
                table.cells[name] = dates.month_numbers(table.cells[name])
        self.values = cache(lambda name: numbers.loosely(table, name))
        self._finite = cache(lambda name: _finite(self.values(name).to_numpy()))
        self.kinds = {name: _kind(table.cells[name]) for name in table.names}
        self._calendar = self._calendar_columns(self.of_kind("numbers", table.names))

    def of_kind(self, kind: str, among: Sequence[str]) -> list[str]:
        return [name for name in among if self.kinds[name] == kind]

    def time_columns(self, variables: Sequence[str]) -> list[str]:
        """The columns that give the time, other than the `variables` that the user named."""
        free = [name for name in self.table.names if name not in variables]
        days, clocks = self.of_kind("dates", free), self.of_kind("clock times", free)
        if days:
            return self._date_columns(days, clocks[:1] or _hours_and_minutes(free))
        if self._calendar and set(self._calendar) <= set(free):
            return self._calendar + clocks[:1]
        if clocks:
            return clocks[:1]
        numeric = self.of_kind("numbers", free)
        if len(self.of_kind("numbers", self.table.names)) < 2:
            numeric = []  # A lone column is data even if it is a perfect trend.
        tests = self._is_named_time, self._is_named_counter, self._counts_evenly, self._leads_rising
        for test in tests:
            if found := [name for name in numeric if test(name)]:
                return found[:1]
        # Unreadable dates must not pass for steps: the rows might be newest first.
        return [name for name in self.of_kind("not numbers", free) if _is_plainly_time(name)][:1]

    def objection(self, name: str, stamps: pd.Series | None) -> str | None:
        """Why a column should not be a variable unless the user asks for it."""
        if self.kinds[name] != "numbers":
            return self.kinds[name]
        if calendar_part(name) or name in self._calendar or self._repeats_calendar(name, stamps):
            return "part of the date"
        if self._is_named_time(name) or self._is_named_counter(name) or self._counts_evenly(name):
            return "a time or counter"
        return None

    def doubt(self, name: str, missing: Sequence[str]) -> str | None:
        """Why a column without a name looks like a remark on the measurements."""
        if not self.table.is_unnamed(name):
            return None
        values = self.values(name)
        if values.min() == values.max() or _counts_within(values, 0, 1):
            return "a flag or a constant"
        marker = None if missing else self.marker(name)
        if marker is None or marker <= PLAIN_MARKER:
            return None
        return f"{marker:g} seems to mark gaps; see --missing"

    def marker(self, name: str) -> float | None:
        """A usual code for "no value" that lies apart from the column's other values."""
        values = self.values(name)
        lowest = np.fmin.reduce(values.to_numpy())  # Passes over gaps without a copy.
        if lowest not in _MARKERS:
            return None
        rest = values[values > lowest]
        apart = rest.min() >= 0 if lowest > PLAIN_MARKER else rest.min() > lowest / 2
        often = lowest <= PLAIN_MARKER or (values == lowest).sum() > max(2, 3 * (values == 0).sum())
        return float(lowest) if apart and often and rest.nunique() > 2 else None

    def _date_columns(self, days: list[str], finer: list[str]) -> list[str]:
        """The most detailed of the `days`, with the `finer` columns if its dates repeat."""
        cells = self.table.cells
        day = max(days, key=lambda name: cells[name].nunique()) if len(days) > 1 else days[0]
        return [day, *finer] if finer and cells[day].dropna().duplicated().any() else [day]

    def _calendar_columns(self, numeric: list[str]) -> list[str]:
        """A year and its finer parts: by name, or else by their ranges at the start of a row."""
        by_name = {calendar_part(name): name for name in reversed(numeric)}
        parts = [by_name[part] for part in CALENDAR if part in by_name]
        if "year" in by_name and ("month" in by_name or "day" in by_name):
            return parts
        parts = []
        for name, (low, high) in zip(numeric, CALENDAR.values(), strict=False):
            if not self.table.is_unnamed(name) or not _counts_within(self.values(name), low, high):
                break
            parts.append(name)
            if self.table.cells[parts].dropna().duplicated().mean() < 0.1:
                break
        return parts if len(parts) > 1 and self._runs_one_way(parts[0], ties=True) else []

    def _repeats_calendar(self, name: str, stamps: pd.Series | None) -> bool:
        if stamps is None or stamps.dtype.kind != "M" or not self.table.is_unnamed(name):
            return False
        values = self.values(name).loc[stamps.index[:1000]]
        parts = (getattr(stamps.iloc[:1000].dt, part) for part in (*CALENDAR, "day_of_year"))
        return any((values == part).all() for part in parts)

    def _is_named_time(self, name: str) -> bool:
        # "T" may be a temperature and "h" a height, so only the plainest names settle it alone.
        words = _words(name)
        if _is_plainly_time(name):
            return True
        if len(words) == 1 and name != "t" and not re.match(r"t\W*[(\[]m?s", name):
            return False
        return bool(_TIME_NAME.fullmatch(words)) and self._runs_one_way(name)

    def _is_named_counter(self, name: str) -> bool:
        if not _COUNTER_NAME.fullmatch(_words(name)):
            return False
        return self._runs_one_way(name) and self._is_even(name, slack=0, share=0.5)

    def _counts_evenly(self, name: str) -> bool:
        # A measurement may climb steadily too, so a column with a name must do so exactly.
        if self.table.is_unnamed(name):
            return self._runs_one_way(name) and self._is_even(name, slack=0.06, share=0.8)
        return self._runs_one_way(name) and self._is_even(name, slack=1e-6, share=0.98)

    def _leads_rising(self, name: str) -> bool:
        """Whether a first column without a name only rises, as a solver's uneven times do."""
        values = self._finite(name)
        return name == "1" and len(values) >= _LONG_RISE and bool((values[1:] > values[:-1]).all())

    def _runs_one_way(self, name: str, ties: bool = False) -> bool:
        values = self._finite(name)
        earlier, later = values[:-1], values[1:]
        rises, falls = np.count_nonzero(later > earlier), np.count_nonzero(later < earlier)
        moves = ties or rises + falls > len(later) / 20
        return bool(len(later) and moves and min(rises, falls) <= 0.05 * (rises + falls))

    def _is_even(self, name: str, slack: float, share: float) -> bool:
        """Whether a `share` of the steps are alike, within `slack` or the column's rounding."""
        spans = np.diff(self._finite(name))
        usual = np.median(spans)
        places = decimals_of(self._finite(name))
        rounding = 0 if places is None or abs(usual) < 2.5 * 0.1**places else 1.01 * 0.1**places
        alike = np.abs(spans - usual) <= max(slack * abs(usual), rounding)
        return bool(len(spans) > 1 and usual and alike.mean() >= share)


@lru_cache(_CACHED_NAMES)
def calendar_part(name: str) -> str | None:
    """The part of a date that a column is named after."""
    words = _words(name)
    return next((part for part, own in _CALENDAR_NAMES.items() if re.fullmatch(own, words)), None)


def _finite(values: np.ndarray) -> np.ndarray:
    finite = np.isfinite(values)
    return values if finite.all() else values[finite]


def _counts_within(values: pd.Series, low: int, high: int) -> bool:
    return not ((values < low).any() or (values > high).any()) and numbers.are_whole(values)


def _hours_and_minutes(names: Sequence[str]) -> list[str]:
    return [name for name in names if calendar_part(name) in ("hour", "minute")]


def _is_plainly_time(name: str) -> bool:
    return bool(re.fullmatch(_TIME, _words(name)))


@lru_cache(_CACHED_NAMES)
def _words(name: str) -> str:
    """A name in lower case, without punctuation or a unit in brackets."""
    return " ".join(re.findall(r"[^\W_]+", re.sub(r"[(\[].*", "", name.lower())))


def _kind(cells: pd.Series) -> str:
    if pd.isna(cells.array[0]) and cells.isna().all():
        return "empty"
    return "numbers" if numbers.holds_numbers(cells) else dates.kind(cells) or "not numbers"
