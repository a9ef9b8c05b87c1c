"""Splitting lines of text into cells: finding the separator, and having pandas parse them."""

import csv
import io
import re
import warnings
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import pairwise

import pandas as pd

from echofold.io import dates, layout, numbers
from echofold.io.lines import Lines
from echofold.support.advice import option
from echofold.support.errors import DataError

_SPARE_COLUMNS = 8
# Older pandas gets the last bit of a float wrong unless asked. From 3.1, asking is deprecated.
_PANDAS = tuple(map(int, pd.__version__.split(".")[:2]))
_EXACT = {"float_precision": "round_trip"} if _PANDAS < (3, 1) else {}


@dataclass(frozen=True)
class Dialect:
    separator: str
    decimal: str
    gaps: set[str]
    iso_columns: dict[int, str]
    """The first cell of each column that pandas should try as dates."""


def split(line: str, separator: str) -> list[str]:
    if separator == " ":  # Between digits, a no-break space marks thousands.
        line = re.sub(r"\t|(?<!\d)\xa0|\xa0(?!\d)", " ", line).strip()
    try:
        cells = next(csv.reader([line], delimiter=separator, skipinitialspace=True))
    except csv.Error as error:
        raise DataError(f"This is not a table of numbers: {error}.") from error
    return [cell.strip() for cell in cells]


def separator_of(lines: list[str], decimal: str | None) -> str:
    """The first of the usual separators that sets values apart in most lines."""
    body = [line for line in lines if re.search(r"\d", line)]
    for separator in ";\t|,":
        rows = (split(line, separator) for line in body)
        if 2 * sum(len(row) > 1 and any(map(layout.is_value, row)) for row in rows) <= len(body):
            continue
        if separator == "\t" and _tabs_only_pad(body[1:]):
            return " "
        if separator != "," or not _commas_are_in_numbers(lines, decimal):
            return separator
    # A single column is not split at all, so that its name may have several words.
    return " " if 2 * sum(len(line.split()) > 1 for line in body) > len(body) else ";"


def _tabs_only_pad(lines: list[str]) -> bool:
    words, tabs = {len(line.split()) for line in lines}, {line.count("\t") for line in lines}
    return len(words) == 1 and len(tabs) > 1


def _commas_are_in_numbers(lines: list[str], decimal: str | None) -> bool:
    """Whether lines such as 12,5 hold one number and not two."""
    words = [word for line in lines[1:] for word in line.split() if "," in word]
    if not words or not all(numbers.is_number(word) and "," in word[1:-1] for word in words):
        return False
    if not all(map(layout.is_value, lines[0].split())):
        return "," not in lines[0]
    if len(lines[-1].split()) > 1:
        return True
    if decimal or any("." in word for word in words):
        return decimal == ","
    leads = [numbers.parse(line.partition(",")[0], ".") or 0 for line in lines]
    if all(earlier < later for earlier, later in pairwise(leads)):
        return False
    raise DataError(
        f"A line such as {words[0]!r} could be one number or two. "
        f"Pass {option('decimal', ',')} for one or {option('decimal', '.')} for two."
    )


def iso_columns(first_row: Sequence[str]) -> dict[int, str]:
    """Dates are read several times faster if they never become strings."""
    return {n: cell for n, cell in enumerate(first_row) if dates.is_plain_iso(cell)}


def parse(lines: Lines, rows: range, width: int, dialect: Dialect) -> pd.DataFrame:
    """The cells in `rows`, indexed by their line in the file."""
    cells, separator = None, dialect.separator
    # pandas would take surplus cells in the first row for an index.
    room = max(width, len(split(lines[rows[0]], separator)))
    for spare in (0, _SPARE_COLUMNS):
        with suppress(pd.errors.ParserError):
            cells = _read_csv(lines.joined(rows), room + spare, dialect)
            break
    if cells is None or len(cells) != len(rows):
        _check_fields(lines, rows, separator, width)
        raise DataError("The lines differ in their fields. Look for stray quotes or separators.")
    maybe_short = separator == " " and cells[width - 1].hasnans
    if maybe_short or cells.iloc[:, width:].notna().any(axis=None):
        _check_fields(lines, rows, separator, width)
    return cells.iloc[:, :width].set_axis(lines.numbers[rows.start : rows.stop])


def _read_csv(file: io.BytesIO, width: int, dialect: Dialect) -> pd.DataFrame:
    # A column of mixed cells is sorted out later, cell by cell.
    with warnings.catch_warnings(action="ignore", category=pd.errors.DtypeWarning):
        cells = pd.read_csv(
            file,
            sep=r"\s+" if dialect.separator == " " else dialect.separator,
            names=range(width),
            decimal=dialect.decimal,
            na_values=[*numbers.GAPS, *dialect.gaps],
            keep_default_na=False,
            # Looking for spaces slows the parser, so a file without any is spared.
            skipinitialspace=b" " in file.getvalue(),
            skip_blank_lines=False,
            parse_dates=list(dialect.iso_columns),
            date_format="ISO8601",
            **_EXACT,
        )
    # A long column is parsed in pieces, which may leave floats among text in another notation.
    for name in cells.columns[cells.dtypes.eq(object)] if dialect.decimal == "," else ():
        cells[name] = [c if isinstance(c, str) else str(c).replace(".", ",") for c in cells[name]]
    return cells


def _check_fields(lines: Lines, rows: range, separator: str, width: int) -> None:
    spaced = separator == " "
    for n in rows:
        line = lines[n]
        cells = split(line, separator)
        # Between spaces, nothing shows which value is absent, but a closing remark is harmless.
        surplus = any(map(layout.is_value if spaced else bool, cells[width:]))
        # The last row of a table by year and month ends with the last month so far.
        unfinished = n == rows[-1] and width > 12 and re.fullmatch(r"(19|20)\d\d", cells[0])
        if surplus or (spaced and len(cells) < width and not unfinished) or line.count('"') % 2:
            raise DataError(
                f"Line {lines.numbers[n]} does not have the {width} fields expected: "
                f"{line[:60]!r}. Look for a missing value or name, a stray separator or quote."
            )
