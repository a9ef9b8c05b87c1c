"""What the lines around the data say: names, units, the sampling step and a marker for gaps."""

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress

import pandas as pd

from echofold.data import markers
from echofold.io import dates, numbers, vocabulary
from echofold.io.lines import split
from echofold.io.table import Sampling

Row = Sequence[str]

_STEP = re.compile(
    r"(sampl(e|ing)|x|time|log(ging)?|scan|wf)?(increment|interval)|sampl(e|ing)(period|time)"
    r"|timestep|delta[xt]|dt|[xt]incr?"
)
_RATE = re.compile(r"sampl(e|ing)(rate|freq(uency)?)|scanrate|fs|srate")
_START = re.compile(r"start(time|date)?|[xt]0|x(origin|org|zero|start)")
_SECONDS = {"": 1, "s": 1, "sec": 1, "second": 1, "ms": 1e-3, "us": 1e-6, "µs": 1e-6, "μs": 1e-6}
_SECONDS |= {"ns": 1e-9, "ps": 1e-12, "min": 60, "minute": 60, "h": 3600, "hour": 3600}
_SECONDS |= {"d": 86_400, "day": 86_400}
_HERTZ = {"": 1, "hz": 1, "khz": 1e3, "sa/s": 1, "s/s": 1, "ksa/s": 1e3, "msa/s": 1e6, "gsa/s": 1e9}
_QUANTITY = re.compile(r"([-+]?[\d.,]+(?:[eE][-+]?\d+)?)\s*([^\W\d][\w/]*)?")
_WIDE_SPACE = re.compile(r"\s{2,}|\t")  # It tells names of several words apart.
_LEGENDS = {  # A line that names one column, and the number that it gives to the first column.
    re.compile(r'@\s*s(\d+)\s+legend\s+"(.*)"'): -1,
    re.compile(r"(?i)\W*col(?:umn)?\.? ?(\d+)\s*[:=]\s*(.+)"): 1,
}


def names_and_units(
    row: Row, below: Sequence[Row], above: Sequence[str], separator: str, width: int
) -> tuple[Row, Row]:
    """From the header `row` and those `below` it, or else from the comments `above` the data."""
    units = _units_in(below)
    if row and separator != " ":
        return row, units
    # R leaves the column of row names out of the header. Any other mismatch is a title.
    if row and (lacking := width - len(names := _with_units_joined(row))) in (0, 1):
        return [""] * lacking + names, units if len(units) == width else ()
    for line in (line for line in above if row and split(line, " ") == row):
        if len(names := _WIDE_SPACE.split(line.strip())) == width:
            return names, ()
    said = [line for line in above if re.search(r"\w", line)]
    upper, lower = (_commented(line, separator, width) for line in ["", "", *said][-2:])
    if upper and are_units(lower):
        return upper, _units_in([lower])
    return _legends(above, width) or lower, ()


def _commented(line: str, separator: str, width: int) -> list[str]:
    """The words in a comment, if it has one for each column."""
    if not line.lstrip().startswith(("#", "%")):
        return []
    said = line.strip().lstrip("#%").strip()
    between_marks = (split(said, mark) for mark in (separator, ",") if mark != " ")
    for names in (*between_marks, _with_units_joined(split(said, " ")), _WIDE_SPACE.split(said)):
        # After the time, channels may be named by their numbers.
        is_timed = bool(names) and vocabulary.named(names[0], vocabulary.TIME)
        if len(names) == width and (is_timed or not any(map(dates.is_value, names))):
            return names
    return []


def _with_units_joined(words: Row) -> list[str]:
    return re.sub(r"\n(?=[(\[])", " ", "\n".join(words)).splitlines()


def are_units(cells: Row) -> bool:
    """Whether a row is mostly units, which never win over the names above them."""
    filled = [cell for cell in cells if cell and cell != "-"]
    return 2 * sum(map(vocabulary.is_unit, filled)) > len(filled)


def _units_in(rows: Sequence[Row]) -> list[str]:
    """The unit of each column, from the first of the rows below the names that has any."""
    row = next((row for row in rows if any(map(vocabulary.is_unit, row))), ())
    bare = (re.sub(r"^[(\[](.*)[)\]]$", r"\1", cell) for cell in row)
    return ["" if unit == "-" or numbers.is_number(unit) else unit for unit in bare]


def _legends(lines: Sequence[str], width: int) -> list[str]:
    """Names that are given a line each, as Grace and many simulation codes do."""
    text, names = "\n".join(lines), {}
    for axis, label in re.findall(r'@\s*([xy])axis\s+label\s+"(.*)"', text):
        if axis == "x" or width == 2:
            names["xy".index(axis)] = label
    for pattern, first in _LEGENDS.items():
        found = {int(m[1]): m[2] for line in lines if (m := pattern.fullmatch(line.strip()))}
        names |= {number - min(first, *found): name for number, name in found.items()}
    return [names.get(place, "") for place in range(width)] if names else []


def declared_markers(above: Sequence[str], below: Sequence[str]) -> list[float]:
    """The number that a line calls missing, or one that stands alone under the data."""
    pattern = r"(?i)(?:missing|fill.?value|no.?data).*?(?<![\w.-])(-?\d+(?:\.\d+)?)\W*$"
    said = [found[1] for line in (*above, *below) if (found := re.search(pattern, line[:300]))]
    values = (numbers.parse(text, ".") for text in (*said, *below))
    return [value for value in values if value and (value < 0 or markers.are_usual(value))]


def setting(line: str, separator: str) -> list[str]:
    """The cells of a line above the data. Spaces alone do not divide a key, nor its value."""
    if separator in line and separator != " ":
        return [cell.strip(' "') for cell in line.split(separator)]
    return re.split(r"[,;]\s|\t|(?<=[^\W\d])\s+(?=[-+.]?\d)", line.strip())


def sampling(rows: Sequence[Row]) -> Sampling | None:
    """The start and step among the settings in a header, if it gives one step."""
    steps, starts = [], []
    for key, unit, value in _settings(rows):
        if _STEP.fullmatch(key):
            steps.append(_quantity(value, unit, _SECONDS))
        elif _RATE.fullmatch(key) and (rate := _quantity(value, unit, _HERTZ)):
            steps.append(1 / rate)
        elif _START.fullmatch(key):
            starts.append(value)
    found = [step for step in steps if step and step > 0]
    # A scope may state the rate of its converter beside the step of the samples that it saved.
    if not found or max(found) > 1.001 * min(found):
        return None
    return Sampling(_start(starts), found[0])


def _settings(rows: Sequence[Row]) -> Iterator[tuple[str, str, str]]:
    """Each key, with a unit in brackets, and the value that follows it or stands under it."""
    for row, below in zip(rows, [*rows[1:], ()], strict=False):
        for place, cell in enumerate(row):
            key, *own = re.split(r"\s*[:=]\s*", cell, maxsplit=1)
            choices = *own, *row[place + 1 : place + 2], *below[place : place + 1]
            value = next((c for c in choices if re.match(r"[-+.]?\d", c)), None)
            if value and len(key) < 40:
                name, *unit = re.split(r"[(\[\])]", key.lower())
                yield re.sub(r"[\W_]", "", name), "".join(unit).strip(), value.strip()


def _quantity(text: str, unit: str, scales: dict[str, float]) -> float | None:
    if dates.is_clock(text) and text.count(":") == 2:
        return float(pd.to_timedelta(text.replace(",", "."), errors="coerce").total_seconds())
    if not (found := _QUANTITY.fullmatch(text)):
        return None
    unit = (found[2] or unit).lower()
    scale = scales.get(unit) or (scales.get(unit.removesuffix("s")) if len(unit) > 3 else None)
    number = numbers.parse(found[1], ".") or numbers.parse(found[1], ",")
    return None if scale is None or number is None else number * scale


def _start(values: list[str]) -> float | pd.Timestamp:
    # Only a date with its year first is beyond doubt. Without one, time counts from the start.
    if values and re.match(r"\d{4}[-/]\d\d?[-/]\d", values[0]):
        with suppress(ValueError):
            return pd.Timestamp(" ".join([values[0], *filter(dates.is_clock, values)]))
    return (_quantity(values[0], "", _SECONDS) if values else None) or 0.0
