"""Dates and times of day as people spell them."""

import re
from collections.abc import Sequence

import pandas as pd
from pandas.tseries.api import guess_datetime_format

from echofold.data import schedules
from echofold.io import calendar, numbers

_MONTHS = "|".join(month[:3] for month in calendar.MONTHS.split())
_MONTH = rf"(?:{_MONTHS})[a-z]*\.?"
_YEAR_LAST = re.compile(r"^(\d\d?)([-/.])(\d\d?)\2(\d{4}|\d\d)(?!\d),?")
_CLOCK = re.compile(r"(?:\d+ days? )?\d+:\d\d(?::\d\d)?(?:[.,]\d+)?(?: ?[ap]m)?", re.IGNORECASE)
_PERIOD = r"(\d{4})[-\s:]?([QMW])(\d\d?)|(Q)([1-4])[-\s/]?(\d{4})"
_DATE = re.compile(
    rf"""\d{{4}}([-/.])\d\d?\1\d\d?(?:[T\s,_].*)? | \d\d?([-/.])\d\d?\2\d\d(?:\d\d)?(?:[\s,].*)?
    | \d{{4}}[-/]\d\d? | \d\d?[-/]\d{{4}} | \d{{8}}[T\s_]\d\d:?\d\d.* | \d{{4}}[-\s]{_MONTH}.*
    | \d{{4}}-[0-3]\d\d | (?:{_PERIOD})
    | (?:[a-z]{{3,9}},?\s)? (?:\d\d?[-\s./]*)? {_MONTH} [-\s,/]*\d.*""",
    re.IGNORECASE | re.VERBOSE,
)
_UNGUESSED = {r"[A-Za-z]{3}-\d\d": "%b-%y", r"\d{4}-\d{3}": "%Y-%j"}
_COMMA_IN_SECONDS = r"(:\d\d:\d\d),(\d)"
_END_OF_DAY = r"[T ]24:00"
_LONGEST_DAY = len("31/12/2024,")


def is_date(cell: str) -> bool:
    return bool(_DATE.fullmatch(cell.strip()))


def is_clock(cell: str) -> bool:
    return bool(_CLOCK.fullmatch(cell.strip()))


def is_value(cell: str) -> bool:
    """Whether a cell holds a number or a time."""
    return numbers.is_number(cell) or is_date(cell) or is_clock(cell)


def kind(texts: Sequence[str]) -> str | None:
    """Whether most are "dates", "durations", "clock times" or none of them."""
    if 2 * sum(map(is_date, texts)) > len(texts):
        return "dates"
    if 2 * sum(map(is_clock, texts)) > len(texts):
        return "durations" if 2 * sum("day" in t for t in texts) > len(texts) else "clock times"
    return None


def filled(cells: pd.Series) -> pd.Series:
    """The text in each cell that is no gap."""
    texts = cells.dropna().astype(str).str.strip()
    return texts[~texts.isin(numbers.GAPS)]


def read_clock(cells: pd.Series) -> pd.Series:
    """The times of day or durations in the filled cells, with NaT where one is none."""
    if cells.dtype.kind == "m":
        return cells.dropna()
    texts = filled(cells).str.replace(",", ".")
    if texts.iloc[0].lower().endswith("m"):
        texts = pd.to_datetime(texts, format="mixed", errors="coerce").dt.strftime("%H:%M:%S.%f")
    texts = texts.str.replace(r"^(\d+:\d\d)$", r"\1:00", regex=True)
    texts = texts.str.replace(r"^(\d+:\d\d\.\d+)$", r"0:\1", regex=True)
    return pd.to_timedelta(texts, errors="coerce")


def past_midnight(clock: pd.Series) -> pd.Series:
    """Times of day that count on when a new day begins."""
    turns = (clock.ffill().diff() / pd.Timedelta(days=1)).fillna(0).round()
    within_a_day = clock.max() < pd.Timedelta(days=1)
    return clock - pd.to_timedelta(turns.cumsum(), unit="D") if within_a_day else clock


def read_dates(cells: pd.Series, day_first: bool | None) -> pd.Series | None:
    """The same for dates, or None if it is unclear whether the day or the month comes first."""
    if cells.dtype.kind == "M":
        return cells.dropna() if cells.hasnans else cells
    texts = filled(cells)
    if not _YEAR_LAST.match(texts.iloc[len(texts) // 2]):
        return _to_stamps(texts)
    # Many rows share a day, so each day is looked at once.
    places, openings = texts.str[:_LONGEST_DAY].factorize()
    if day_first is None and (day_first := _day_comes_first(pd.Series(openings))) is None:
        return None
    days = _year_first(pd.Series(openings), day_first).take(places).set_axis(texts.index)
    return _to_stamps(days + texts.str[_LONGEST_DAY:])


def _to_stamps(texts: pd.Series) -> pd.Series:
    """Parse dates whose order of day and month is not in doubt."""
    last = texts.iloc[-1]
    for pattern, spelling in _UNGUESSED.items():
        if re.fullmatch(pattern, last):
            return pd.to_datetime(texts, format=spelling, errors="coerce")
    if re.fullmatch(_PERIOD, last, re.IGNORECASE):
        return _periods(texts)
    if re.search(_COMMA_IN_SECONDS, last):  # ISO 8601 allows it, but pandas' ISO parser does not.
        texts = texts.str.replace(_COMMA_IN_SECONDS, r"\1.\2", regex=True)
    if ":" in last and texts.iloc[:2000].str.contains(_END_OF_DAY).any():
        ends = texts.str.contains(_END_OF_DAY)
        starts = _to_stamps(texts.str.replace(_END_OF_DAY, " 00:00", regex=True))
        return starts + pd.to_timedelta(ends.astype(int), unit="D")
    # Offsets change with daylight saving, so they meet in UTC and take the last one.
    stamps = pd.to_datetime(texts, format="ISO8601", errors="coerce", utc=True)
    # A guessed format is fast, and "mixed" takes what is left a cell at a time. Neither may see a
    # stray 01/02/2024, whose order it would guess.
    for guess in (guess_datetime_format, lambda _: "mixed"):
        rest = texts[stamps.isna()]
        rest = rest[~rest.str.match(_YEAR_LAST.pattern) & ~rest.str.contains(r"\dQ|Q\d")]
        if len(rest) and (form := guess(rest.iloc[-1])):
            more = pd.to_datetime(rest, format=form, errors="coerce", utc=True)
            stamps = more.combine_first(stamps)
    zone = pd.Timestamp(last).tz if ":" in last and pd.notna(stamps.iloc[-1]) else None
    # A date that names no year lands in year 1.
    stamps = stamps.where(stamps.dt.year > 1).dt.tz_convert(zone)
    return stamps if zone is None else _by_opening_hours(stamps, texts)


def _by_opening_hours(stamps: pd.Series, texts: pd.Series) -> pd.Series:
    """A schedule keeps its local hours when the offset changes, so only the last offset is kept."""
    if stamps.hasnans or texts.str[-5:].nunique() != 2 or texts.str.endswith("Z").any():
        return stamps
    local = texts.str.replace(r"[+-]\d\d:?\d\d$", "", regex=True)
    wall = pd.to_datetime(local, format="ISO8601", errors="coerce")
    is_open = not wall.hasnans and schedules.found_in(pd.DatetimeIndex(wall).unique().sort_values())
    return wall.dt.tz_localize(stamps.dt.tz) if is_open else stamps


def _periods(texts: pd.Series) -> pd.Series:
    """Parse quarters, months and weeks such as 2024Q1, Q1 2024, 2024M01 and 2024-W05."""
    found = texts.str.upper().str.extract(f"^(?:{_PERIOD})$")
    year, letter, count = (found[a].fillna(found[b]) for a, b in ((0, 5), (1, 3), (2, 4)))
    part = {"Q": "quarter", "M": "month", "W": "week"}[letter.iloc[-1]]
    counts = count.astype(float).where(letter == letter.iloc[-1])
    return calendar.from_parts({"year": year.astype(float), part: counts})


def _day_comes_first(texts: pd.Series) -> bool | None:
    fields = _YEAR_LAST.pattern
    days = pd.Series(texts.str.replace(fields + ".*", r"\1\2\3\2\4", regex=True).unique())
    found = days.str.extract(fields)
    firsts, seconds = (found[group].astype(float).gt(12).sum() for group in (0, 2))
    if firsts or seconds or found[1].eq(".").any():
        return bool(firsts >= seconds)
    # Failing that, just one order may give evenly spaced dates.
    spans = (_to_stamps(_year_first(days, order)).diff().abs() for order in (True, False))
    day_first, month_first = (bool(span.max() <= 3 * span.median()) for span in spans)
    return None if day_first == month_first else day_first


def _year_first(texts: pd.Series, day_first: bool) -> pd.Series:
    order = r"\4-\3-\1" if day_first else r"\4-\1-\3"
    texts = texts.str.replace(_YEAR_LAST.pattern, order, regex=True)
    short = texts.str.match(r"\d\d-")
    years = calendar.with_century(texts[short].str[:2].astype(int))
    return texts.mask(short, years.astype(str) + texts[short].str[2:]) if short.any() else texts
