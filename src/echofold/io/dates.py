"""Dates and times of day as people spell them."""

import re
from collections.abc import Mapping
from contextlib import suppress

import numpy as np
import pandas as pd
from pandas.tseries.api import guess_datetime_format

from echofold.io import numbers
from echofold.io.table import Table

_MONTHS = "jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec"
_MONTH = rf"(?:{_MONTHS})[a-z]*\.?"
_YEAR_LAST = re.compile(r"^(\d\d?)([-/.])(\d\d?)\2(\d{4}|\d\d)(?!\d),?")
_CLOCK = re.compile(r"(?:\d+ days? )?\d+:\d\d(?::\d\d)?(?:[.,]\d+)?(?: ?[ap]m)?", re.IGNORECASE)
_DATE = re.compile(
    rf"""\d{{4}}([-/.])\d\d?\1\d\d?(?:[T\s,].*)? | \d\d?([-/.])\d\d?\2\d\d(?:\d\d)?(?:[\s,].*)?
    | \d{{4}}[-/]\d\d? | \d\d?[-/]\d{{4}} | \d{{4}}-?Q[1-4] | \d{{8}}T\d.* | \d{{4}}[-\s]{_MONTH}.*
    | (?:[a-z]{{3,9}},?\s)? (?:\d\d?[-\s./]*)? {_MONTH} [-\s,/]*\d.*""",
    re.IGNORECASE | re.VERBOSE,
)
_PLAIN_ISO = re.compile(r"\d{4}-\d\d-\d\d(?:[T ]\d\d:\d\d(?::\d\d(?:\.\d+)?)?Z?)?")
_COMMA_IN_SECONDS = r"(:\d\d:\d\d),(\d)"
_LONGEST_DAY = len("31/12/2024,")


def is_plain_iso(cell: str) -> bool:
    """Whether a cell is like 2024-01-31 13:00, with no offset that could change further down."""
    return bool(_PLAIN_ISO.fullmatch(cell))


def is_date(cell: str) -> bool:
    return bool(_DATE.fullmatch(cell.strip()))


def is_clock(cell: str) -> bool:
    return bool(_CLOCK.fullmatch(cell.strip()))


def kind(cells: pd.Series) -> str | None:
    """Whether a column holds "dates", "clock times" or neither."""
    if cells.dtype.kind in "iufcbMm":
        return {"M": "dates", "m": "clock times"}.get(cells.dtype.kind)
    texts = numbers.sample(cells)
    for name, test in (("dates", is_date), ("clock times", is_clock)):
        if 2 * sum(map(test, texts)) > len(texts):
            return name
    return None


def read_dates(table: Table, name: str, day_first: bool | None) -> pd.Series:
    """A column of dates, with NaT for its empty cells."""
    if table.cells[name].dtype.kind == "M":
        return table.cells[name]
    texts = _filled(table.cells[name])
    if _YEAR_LAST.match(texts.iloc[len(texts) // 2]):
        stamps = _year_last(table, name, texts, day_first)
    else:
        stamps = _to_stamps(texts)
    return _checked(table, name, stamps, "cannot be read as a date such as 2024-01-31 13:00.")


def read_clock(table: Table, name: str) -> pd.Series:
    """A column of times of day or durations, with NaT for its empty cells."""
    if table.cells[name].dtype.kind == "m":
        return table.cells[name]
    texts = _filled(table.cells[name]).str.replace(",", ".")
    if texts.iloc[0].lower().endswith("m"):
        texts = pd.to_datetime(texts, format="mixed", errors="coerce").dt.strftime("%H:%M:%S.%f")
    texts = texts.str.replace(r"^(\d+:\d\d)$", r"\1:00", regex=True)
    texts = texts.str.replace(r"^(\d+:\d\d\.\d+)$", r"0:\1", regex=True)
    return _checked(table, name, pd.to_timedelta(texts, errors="coerce"), "is not a time.")


def past_midnight(clock: pd.Series) -> pd.Series:
    """Times of day that count on when a new day begins."""
    turns = (clock.ffill().diff() / pd.Timedelta(days=1)).fillna(0).round()
    within_a_day = clock.max() < pd.Timedelta(days=1)
    return clock - pd.to_timedelta(turns.cumsum(), unit="D") if within_a_day else clock


def from_digits(values: pd.Series) -> pd.Series | None:
    """Dates written as one number, such as 20240131, or None if `values` are not all such."""
    digits = len(f"{values.max():.0f}")
    if digits not in (6, 8, 10, 12, 14):
        return None
    filled, year = values.dropna(), 10 ** (digits - 4)
    if not filled.between(1700 * year, 2201 * year, "left").all() or not numbers.are_whole(filled):
        return None
    with suppress(ValueError):
        texts = filled.astype(np.int64).astype(str)
        return pd.to_datetime(texts, format="%Y%m%d%H%M%S"[: digits - 2]).reindex(values.index)
    return None


def month_numbers(cells: pd.Series) -> pd.Series:
    """A column of month names as 1 to 12. Any other column is returned as it is."""
    names = [str(cell).strip() for cell in cells.dropna().unique()]
    if not names or not all(re.fullmatch(_MONTH, name, re.IGNORECASE) for name in names):
        return cells
    order = {name: number for number, name in enumerate(_MONTHS.split("|"), start=1)}
    return cells.str.strip().str[:3].str.lower().map(order)


def from_parts(parts: Mapping[str, pd.Series]) -> pd.Series:
    """Dates from a year and any of month, day, hour, minute and second. NaT where impossible."""
    fields = pd.DataFrame({"month": 1, "day": 1, **parts})
    # Without a month, the day is the day of the year.
    later = 0 if "month" in parts else fields["day"] - 1
    fields["day"] -= later
    stamps = pd.to_datetime(fields, errors="coerce")
    # pandas 2 cuts off fractions and carries a day above 99 into the month.
    possible = fields["month"].isin(range(1, 13)) & fields["day"].isin(range(1, 32))
    possible &= (later >= 0) & (later < 365 + stamps.dt.is_leap_year)
    return stamps.where(possible) + pd.to_timedelta(later, unit="D")


def _filled(cells: pd.Series) -> pd.Series:
    texts = cells.dropna().astype(str).str.strip()
    return texts[~texts.isin(numbers.GAPS)]


def _checked(table: Table, name: str, stamps: pd.Series, problem: str) -> pd.Series:
    if stamps.isna().any():
        raise table.fault(name, stamps.isna(), f"{problem} Correct it, or choose another --time.")
    return stamps.reindex(table.cells.index)


def _to_stamps(texts: pd.Series) -> pd.Series:
    """Parse dates whose order of day and month is not in doubt."""
    last = texts.iloc[-1]
    if re.fullmatch(r"[A-Za-z]{3}-\d\d", last):
        return pd.to_datetime(texts, format="%b-%y", errors="coerce")
    if re.fullmatch(r"\d{4}-?Q\d", last):
        for quarter, month in enumerate(("-01", "-04", "-07", "-10"), start=1):
            texts = texts.str.replace(rf"-?Q{quarter}$", month, regex=True)
        return pd.to_datetime(texts, format="%Y-%m", errors="coerce")
    if re.search(_COMMA_IN_SECONDS, last):  # ISO 8601 allows it, but pandas' ISO parser does not.
        texts = texts.str.replace(_COMMA_IN_SECONDS, r"\1.\2", regex=True)
    # Offsets change with daylight saving, so they meet in UTC and take the last one.
    stamps = pd.to_datetime(texts, format="ISO8601", errors="coerce", utc=True)
    # A guessed format is fast, and "mixed" takes what is left a cell at a time. Neither may see a
    # stray 01/02/2024, whose order it would guess.
    for guess in (guess_datetime_format, lambda _: "mixed"):
        rest = texts[stamps.isna()]
        rest = rest[~rest.str.match(_YEAR_LAST.pattern)]
        if len(rest) and (spelling := guess(rest.iloc[-1])):
            more = pd.to_datetime(rest, format=spelling, errors="coerce", utc=True)
            stamps = more.combine_first(stamps)
    zone = None if pd.isna(stamps.iloc[-1]) else pd.Timestamp(last).tz
    # A date that names no year lands in year 1.
    return stamps.where(stamps.dt.year > 1).dt.tz_convert(zone)


def _year_last(table: Table, name: str, texts: pd.Series, day_first: bool | None) -> pd.Series:
    """Parse dates such as 01/02/2024 in the one order that makes sense of the whole column."""
    # Many rows share a day, so each day is looked at once.
    places, openings = texts.str[:_LONGEST_DAY].factorize()
    openings = pd.Series(openings)
    day_first = _day_comes_first(openings) if day_first is None else day_first
    if day_first is None:
        advice = "could have the day or the month first. Say which: --day-first or --month-first."
        raise table.fault(name, texts.notna(), advice)
    days = _year_first(openings, day_first).take(places).set_axis(texts.index)
    return _to_stamps(days + texts.str[_LONGEST_DAY:])


def _day_comes_first(texts: pd.Series) -> bool | None:
    fields = _YEAR_LAST.pattern
    days = pd.Series(texts.str.replace(fields + ".*", r"\1\2\3\2\4", regex=True).unique())
    found = days.str.extract(fields)
    firsts, seconds = (found[group].astype(float).gt(12).sum() for group in (0, 2))
    if firsts or seconds or found[1].eq(".").any():
        return bool(firsts >= seconds)
    return _evener_order(days)


def _evener_order(days: pd.Series) -> bool | None:
    """Whether the day comes first, if just one order gives evenly spaced dates."""
    spans = (_to_stamps(_year_first(days, order)).diff().abs() for order in (True, False))
    day_first, month_first = (bool(span.max() <= 3 * span.median()) for span in spans)
    return None if day_first == month_first else day_first


def _year_first(texts: pd.Series, day_first: bool) -> pd.Series:
    order = r"\4-\3-\1" if day_first else r"\4-\1-\3"
    texts = texts.str.replace(_YEAR_LAST.pattern, order, regex=True)
    texts = texts.str.replace(r"^(69|[7-9]\d)-", r"19\1-", regex=True)
    return texts.str.replace(r"^(\d\d)-", r"20\1-", regex=True)
