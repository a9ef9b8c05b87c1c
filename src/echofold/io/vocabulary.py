"""What the name or the unit of a column says about it."""

import re
from functools import lru_cache

_DATE = "date|datetime|datum|fecha|ds"
_TIME = f"{_DATE}|time|timestamp|zeit|temps|tiempo"
_SPANS = "[mµμunpf]?s|secs?|seconds?|min|minutes?|h|hours?|days?|weeks?|months?|years?|yr"
_TIME_NAME = re.compile(
    rf"(decimal|elapsed|unix|fractional)?({_TIME}|{_SPANS}|t|epoch|m?jd|xaxis|xvalue)"
    rf"({_SPANS}|utc)?"
)
_COUNTER = re.compile(
    r"(time)?steps?|index|idx|id|i|n|no|row|sample|frame|counter|record|sequence|unnamed0"
)
_ID = re.compile(
    r"id|station|stn|site|sensor|device|series|symbol|ticker|location|store|item|subject|country"
)
_DIRECTION = re.compile(r"(w|wind)?dir(ection)?|wd(\d+m?)?|mwd|drct|heading|bearing|azimuth")
_UNIT = re.compile(
    r"""[(\[].*[)\]] | .*[%°/].* | [kmµμunhcdMG]?(s|m|g|l|V|A|W|Wh|Hz|Pa|N|K|C|J|T|B|bar|Ω)\d?
    | (?i: units? | deg.* | y{4}.* | (milli|micro)?(sec(ond)?|volt|amp(ere)?|watt|met(er|re))s?
    | min | yr | mo | dy | hr | mn | ft | nmi | mb | psi | pp[mb] | rpm | ohms? | celsius | kelvin
    | percent | counts | sequence ) | TS | RN""",
    re.VERBOSE,
)

# For each part of a date, the names that can mean nothing else, and then those that can: "min" may
# be a minimum, "mm" rain and "Q" a river's discharge.
_PARTS = {
    "year": ("year|yr|yyyy|yy|isoyear|jahr|año|année", "y"),
    "month": ("month|mon|monat", "mo|mnth|mm|mn|m|mth|mes|mois"),
    "day": ("day|dayofmonth", "dy|dd|tag|d|da|dia|día|jour"),
    "day of year": ("doy|dayofyear|yday", "jday|julianday|julian|ddd"),
    "week": ("week|isoweek|weekofyear|weeknumber", "wk|ww|woy|kw"),
    "quarter": ("quarter|qtr", "q"),
    "season": ("season|seas", ""),
    "weekday": ("weekday|dayofweek", ""),
    "hour": ("hour|hh|hhmm|hhmmss|hrmn|hourminute|stunde", "hr|h|he|hourending|hora|heure|time"),
    "minute": ("minute", "min|mm|mn|mi"),
    "second": ("second", "sec|ss|s"),
}


@lru_cache(16_384)
def _words(name: str) -> tuple[str, ...]:
    """A name in lower case, without punctuation or a unit in brackets."""
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", re.sub(r"[(\[].*", "", name))
    return tuple(re.findall(r"[^\W_]+", spaced.lower()))


def _is(pattern: str | re.Pattern[str], name: str) -> bool:
    joined = "".join(_words(name))
    return bool(joined and re.fullmatch(pattern, joined))


def _mentions(pattern: str | re.Pattern[str], name: str) -> bool:
    return _is(pattern, name) or any(re.fullmatch(pattern, word) for word in _words(name))


def is_plainly_time(name: str) -> bool:
    """Whether the name alone settles that this is the time."""
    return _is(_TIME, name)


def may_be_time(name: str) -> bool:
    """Whether it is named like a time. "T" may be a temperature, and "h" a height."""
    is_letter = len("".join(_words(name))) == 1
    if is_letter and name != "t" and not re.match(r"t\W*[(\[]m?s", name, re.IGNORECASE):
        return False
    return _is(_TIME_NAME, name)


def mentions_date(name: str) -> bool:
    """As trade_date and YYYYMMDD do."""
    return _mentions(rf"{_DATE}|y{{2,4}}(mm|ww|ddd|q)\w*|year(month|week)", name)


def mentions_time(name: str) -> bool:
    """As a date's name does, and TIMESTAMP_START or ts."""
    return mentions_date(name) or _mentions(rf"{_TIME}|ts|dt|epoch|unix\w*|utc", name)


def mentions_week(name: str) -> bool:
    return _mentions(r"\w*week|y+ww", name)


def is_counter(name: str) -> bool:
    return _is(_COUNTER, name)


def is_id(name: str) -> bool:
    """Whether it is named like a column that says whose sample a row is."""
    words = [word for word in _words(name) if word not in ("no", "number", "code", "name")]
    return bool(words and _ID.fullmatch(words[-1]))


def is_direction(name: str, unit: str) -> bool:
    """Whether it is named like a compass direction, and not like the spread of one."""
    return (unit == "degT" or _mentions(_DIRECTION, name)) and not _mentions(r"st?d\d?|sigma", name)


def is_unit(text: str) -> bool:
    return bool(_UNIT.fullmatch(text))


def is_time_unit(unit: str) -> bool:
    return bool(re.fullmatch(_SPANS, unit.lower()))


def names_part(name: str, part: str) -> bool:
    """Whether the name can mean only this part of a date."""
    return _is(_PARTS[part][0], name)


def may_name_part(name: str, part: str) -> bool:
    return names_part(name, part) or _is(_PARTS[part][1], name)


def part_named(name: str) -> str | None:
    """The part of a date that a column is surely named after."""
    return next((part for part in _PARTS if names_part(name, part)), None)
