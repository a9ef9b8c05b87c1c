"""The arithmetic of dates that are written as numbers, in one column or in parts."""

import re
from collections.abc import Iterator, Mapping
from functools import lru_cache

import numpy as np
import pandas as pd

from echofold.io import numbers, vocabulary
from echofold.io.vocabulary import DATE_WORD, WEEK_WORD

MONTHS = "january february march april may june july august september october november december"
_INITIALS = "djfmamjjasondj"
_SEASONS = {"winter": 1, "spring": 4, "summer": 7, "autumn": 10, "fall": 10}
# The parts of a date in one number, from the right, with the number of digits in each.
_DIGITS = {
    5: {"quarter": 1},
    6: {"month": 2},
    7: {"day of year": 3},
    8: {"day": 2, "month": 2},
    10: {"hour": 2, "day": 2, "month": 2},
    12: {"minute": 2, "hour": 2, "day": 2, "month": 2},
    14: {"second": 2, "minute": 2, "hour": 2, "day": 2, "month": 2},
}
RANGES = {
    "year": (1000, 2500),
    "quarter": (1, 4),
    "month": (1, 12),
    "week": (1, 53),
    "day": (1, 31),
    "day of year": (1, 366),
    "hour": (0, 24),
    "minute": (0, 59),
    "second": (0, 60),
}
_SECONDS = {"hour": 3600, "minute": 60, "second": 1}
_UNIX = 3e8, 4.2e9  # Seconds from 1979 to 2103.
_SERIAL = 10_000, 55_000  # A spreadsheet's days from 1927 to 2050.


@lru_cache(1024)
def month_of(label: str) -> int | None:
    """The month that a label names: a quarter's first, and a season's middle one."""
    word = label.strip().lower().rstrip(".")
    if found := re.fullmatch(r"m(0\d|1[012])|q(?:tr)? ?0?([1-4])", word):
        return int(found[1]) if found[1] else 3 * int(found[2]) - 2
    for number, month in enumerate(MONTHS.split(), start=1):
        if len(word) >= 3 and month.startswith(word):
            return number
    if len(word) in (2, 3) and word in _INITIALS:
        return _INITIALS.index(word) + 1
    return _SEASONS.get(word)


def with_century(years: pd.Series) -> pd.Series:
    """Two-digit years run from 1969 to 2068, unless that would tear a record in two."""
    if not years.max() < 100:
        return years
    seen = set(years.unique())
    first = next((year for year in range(69, 0, -1) if not {year, year - 1} <= seen), 69)
    return years + np.where(years >= first, 1900, 2000)


def from_parts(parts: Mapping[str, pd.Series]) -> pd.Series:
    """Dates from a year and any finer parts, with NaT where they make none."""
    year = parts["year"]
    possible = year.between(1, 9999) & (year % 1 == 0)
    for part in parts.keys() - {"year"}:
        low, high = RANGES[part]
        possible &= parts[part].between(low, high) & (part in _SECONDS or parts[part] % 1 == 0)
    whole = {part: values.where(possible, 1).to_numpy(np.int64) for part, values in parts.items()}
    years = (whole["year"] - 1970).astype("M8[Y]")
    months = years.astype("M8[M]") + whole.get("month", 3 * whole.get("quarter", 1) - 2) - 1
    if "week" in whole:
        days = _weeks(years, whole["week"])
    else:
        days = months.astype("M8[D]") + whole.get("day", whole.get("day of year", 1)) - 1
        within = months if "day" in whole else years
        possible &= days.astype(within.dtype) == within
    stamps = pd.Series(days.astype("M8[us]"), year.index).where(possible)
    within_day = {part: parts[part].where(possible) for part in parts if part in _SECONDS}
    return stamps + elapsed(within_day) if within_day else stamps


def elapsed(parts: Mapping[str, pd.Series]) -> pd.Series:
    """The time since the year or the day began, from parts that name no year."""
    if "month" in parts:
        year = 2000 if ((parts["month"] == 2) & (parts["day"] == 29)).any() else 2001
        stamps = from_parts({**parts, "year": pd.Series(year, parts["month"].index)})
        return stamps - pd.Timestamp(year, 1, 1)
    lengths = _SECONDS | {"day of year": 86_400}
    return durations(sum(parts[part] * lengths[part] for part in parts))


def durations(seconds: pd.Series) -> pd.Series:
    """To the microsecond, which is all that a float keeps of a Unix time."""
    counts = (seconds * 1e6).round().where(seconds.abs() < 1e12)
    return pd.Series(counts.to_numpy().astype("m8[us]"), seconds.index)


def _weeks(years: np.ndarray, weeks: np.ndarray) -> np.ndarray:
    """The first day of each week: an ISO Monday, or Sunday if only that allows each week 53."""
    for weekday in ("Mon", "Sun"):
        first = np.busday_offset(years.astype("M8[D]") + 3, 0, "backward", weekday)
        days = first + 7 * (weeks - 1)
        if ((days + 3).astype("M8[Y]") == years).all():
            break
    return np.asarray(days)


def split_hours(values: pd.Series) -> dict[str, pd.Series]:
    """A column of hours, which may be written as HHMM or HHMMSS."""
    if values.max() <= 24:
        return {"hour": values}
    if values.max() <= 2400:
        return {"hour": values // 100, "minute": values % 100}
    return {"hour": values // 10_000, "minute": values // 100 % 100, "second": values % 100}


def from_digits(values: pd.Series, name: str) -> pd.Series | None:
    """Dates such as 20240131, 202401 or 2024.01, or None if `values` are not all such."""
    filled = values.dropna()
    if not 1700 <= filled.min() <= filled.max() < 1e14:
        return None
    for parts in _readings(filled, name):
        if parts["year"].between(1700, 2200).all() and not (found := from_parts(parts)).hasnans:
            return found.reindex(values.index)
    return None


def _readings(values: pd.Series, name: str) -> Iterator[dict[str, pd.Series]]:
    dated = vocabulary.mentions(name, DATE_WORD)
    if not numbers.are_whole(values.to_numpy()):
        # Within one year, 2010.01 and 2010.02 are more likely hundredths.
        for part, count in (("month", 2), ("quarter", 1)) if dated or np.ptp(values // 1) else ():
            if np.allclose(digits := values * 10**count, digits.round(), rtol=0, atol=1e-6):
                yield _split(digits.round(), {part: count})
    elif (length := len(f"{values.max():.0f}")) == 6 and vocabulary.mentions(name, WEEK_WORD):
        yield _split(values, {"week": 2})
    elif length in _DIGITS and (length > 5 or (dated and values.nunique() > 1)):
        if length != 6 or "yymmdd" not in name.lower():
            yield _split(values, _DIGITS[length])
        if length == 6 and dated:
            parts = _split(values, _DIGITS[8])
            yield parts | {"year": with_century(parts["year"])}


def _split(values: pd.Series, digits: Mapping[str, int]) -> dict[str, pd.Series]:
    parts, rest = {}, values.astype(np.int64)
    for part, count in digits.items():
        rest, parts[part] = divmod(rest, 10**count)
    return parts | {"year": rest}


def from_unix(values: pd.Series) -> tuple[pd.Series, float] | None:
    """Dates from seconds or finer units since 1970, and that unit in seconds."""
    low, high = values.min(), values.max()
    for scale, unit in ((1, "s"), (1e3, "ms"), (1e6, "us"), (1e9, "ns")):
        if _UNIX[0] * scale <= low and high <= _UNIX[1] * scale:
            if values.dtype.kind in "iu":
                return pd.to_datetime(values, unit=unit), 1 / scale
            return np.datetime64(0, "us") + durations(values / scale), 1 / scale
    return None


def from_serial(values: pd.Series) -> tuple[pd.Series, float] | None:
    """Dates from a spreadsheet's count of days, and that unit in seconds."""
    if not _SERIAL[0] <= values.min() <= values.max() <= _SERIAL[1]:
        return None
    seconds = values * 86_400
    # Days are saved to a few decimals, which leaves whole minutes a little off.
    minutes = (seconds / 60).round() * 60
    on_minutes = (seconds - minutes).abs().max() < 5 and minutes.nunique() == seconds.nunique()
    since = durations(minutes if on_minutes else seconds.round(3))
    return np.datetime64("1899-12-30", "us") + since, 86_400
