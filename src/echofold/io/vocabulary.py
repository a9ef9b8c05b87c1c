"""What the name or the unit of a column says about it."""

import re
from functools import lru_cache

_DATE = "date|datetime|datum|fecha|ds"
TIME = f"{_DATE}|time|timestamp|zeit|temps|tiempo"
"""Names that settle by themselves that a column is the time."""
SPAN = "[mµμunpf]?s|secs?|seconds?|min|minutes?|h|hours?|days?|weeks?|months?|years?|yr"
DATE_WORD = rf"{_DATE}|y{{2,4}}(mm|ww|ddd|q)\w*|year(month|week)"
TIME_WORD = rf"{DATE_WORD}|{TIME}|ts|dt|epoch|unix\w*|utc"
WEEK_WORD = r"\w*week|y+ww"
COUNTER = r"(time)?steps?|index|idx|id|i|n|no|row|sample|frame|counter|record|sequence|unnamed0"
_TIME_LIKE = (
    rf"(decimal|elapsed|unix|fractional)?({TIME}|{SPAN}|t|epoch|m?jd|xaxis|xvalue)({SPAN}|utc)?"
)
_ID = "id|station|stn|site|sensor|device|series|symbol|ticker|location|store|item|subject|country"
_DIRECTION = r"(w|wind)?dir(ection)?|wd(\d+m?)?|mwd|drct|heading|bearing|azimuth"
_UNIT = re.compile(
    r"""[(\[].*[)\]] | .*[%°/].* | [kmµμunhcdMG]?(s|m|g|l|V|A|W|Wh|Hz|Pa|N|K|C|J|T|B|bar|Ω)\d?
    | (?i: units? | deg.* | y{4}.* | (milli|micro)?(sec(ond)?|volt|amp(ere)?|watt|met(er|re))s?
    | min | yr | mo | dy | hr | mn | ft | nmi | mb | psi | pp[mb] | rpm | ohms? | celsius | kelvin
    | percent | counts | sequence ) | TS | RN""",
    re.VERBOSE,
)

# For each part of a date, the names that can mean nothing else, and then those that can: "min" may
# be a minimum, "mm" rain and "Q" a river's discharge.
PARTS = {
    "year": ("year|yr|yyyy|yy|isoyear|jahr|año|année", "y"),
    "month": ("month|mon|monat", "mo|mnth|mm|mn|m|mth|mes|mois"),
    "day": ("day|dayofmonth", "dy|dd|tag|d|da|dia|día|jour"),
    "day of year": ("doy|dayofyear|yday", "jday|julianday|julian|ddd"),
    "week": ("week|isoweek|weekofyear|weeknumber", "wk|ww|woy|kw"),
    "quarter": ("quarter|qtr", "q"),
    "season": ("season|seas", ""),
    "weekday": ("weekday|dayofweek", ""),
    "hour": (
        "hour|hh|hhmm|hhmmss|hrmn|hourminute|stunde",
        "hr|h|ut|utc|he|hourending|hora|heure|time",
    ),
    "minute": ("minute", "min|mm|mn|mi"),
    "second": ("second", "sec|ss|s"),
}


@lru_cache(16_384)
def _words(name: str) -> tuple[str, ...]:
    """A name in lower case, without punctuation or a unit in brackets."""
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", re.sub(r"[(\[].*", "", name))
    return tuple(re.findall(r"[^\W_]+", spaced.lower()))


def named(name: str, pattern: str) -> bool:
    joined = "".join(_words(name))
    return bool(joined and re.fullmatch(pattern, joined))


def mentions(name: str, pattern: str) -> bool:
    """Whether the name or one of its words matches, as "date" does in trade_date."""
    return named(name, pattern) or any(re.fullmatch(pattern, word) for word in _words(name))


def may_be_time(name: str) -> bool:
    """Whether it is named like a time. "T" may be a temperature, and "h" a height."""
    is_doubtful = named(name, ".") and not re.match(r"t$|[tT]\W*[(\[]m?[sS]", name)
    return named(name, _TIME_LIKE) and not is_doubtful


def is_id(name: str) -> bool:
    """Whether it is named like a column that says whose sample a row is."""
    words = [word for word in _words(name) if word not in ("no", "number", "code", "name")]
    return bool(words and re.fullmatch(_ID, words[-1]))


def is_direction(name: str, unit: str) -> bool:
    """Whether it is named like a compass direction, and not like the spread of one."""
    return (unit == "degT" or mentions(name, _DIRECTION)) and not mentions(name, r"st?d\d?|sigma")


def is_unit(text: str) -> bool:
    return bool(_UNIT.fullmatch(text))


@lru_cache(16_384)
def part_named(name: str) -> str | None:
    """The part of a date that a column is surely named after."""
    return next((part for part, (sure, _) in PARTS.items() if named(name, sure)), None)
