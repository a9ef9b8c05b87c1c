"""Delimited and whitespace text."""

import csv
import io
import re
import warnings
from collections import Counter
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import pairwise

import pandas as pd

from echofold.io import dates, layout, numbers
from echofold.io.lines import Lines
from echofold.io.table import Table, listing, named
from echofold.support.errors import DataError

_SAMPLED_LINES = 200
_SAMPLED_LETTERS = 100_000
_SPARE_COLUMNS = 8
# Older pandas gets the last bit of a float wrong unless asked. From 3.1, asking is deprecated.
_PANDAS = tuple(map(int, pd.__version__.split(".")[:2]))
_EXACT = {"float_precision": "round_trip"} if _PANDAS < (3, 1) else {}


@dataclass(frozen=True)
class _Dialect:
    separator: str
    decimal: str
    gaps: set[str]
    iso_columns: dict[int, str]
    """The first cell of each column that pandas should try as dates."""


def read_text(
    lines: Lines, decimal: str | None, missing: Sequence[str], separator: str | None = None
) -> Table:
    """The table that `lines` hold."""
    if not lines:
        raise DataError("The file is empty, or holds only comments.")
    count = max(5, min(_SAMPLED_LINES, _SAMPLED_LETTERS * len(lines) // lines.letters))
    probes = [lines[n] for n in range(0, len(lines), len(lines) // count + 1)]
    separator = separator or _separator(probes, decimal)
    gaps = {marker for marker in missing if not numbers.is_number(marker)}

    def row(n: int) -> list[str]:
        cells = _split(lines[n], separator) if n < len(lines) else []
        return ["NaN" if cell in gaps else cell for cell in cells]

    sample = [_split(line, separator) for line in probes]
    found = layout.find(len(lines), row, sample)
    widths = Counter(len(cells) for cells in sample if any(map(layout.is_value, cells)))
    width = max(widths, key=lambda width: (widths[width], width))
    header = found.header or _commented_header(lines.above(found.data.start), separator, width)
    header = _aligned(header, width, separator)
    decimal = decimal or numbers.decimal_mark(sample)
    # Values beyond the last name are more likely a stray separator than one more variable.
    width = len(header) or width
    dialect = _Dialect(separator, decimal, gaps, _iso_columns(row(found.data.start)[:width]))
    cells = _parse(lines, found.data, width, dialect)
    table = Table(named(cells, header), "line", decimal)
    table.first_dates = {table.names[n]: text for n, text in dialect.iso_columns.items()}
    if found.skipped:
        skipped = listing(lines.numbers[found.skipped])
        table.notes.append(f"Skipped as titles, units or totals: line {skipped}.")
    # In a lone column, a blank line may be a stray, or how a spreadsheet saved an empty cell.
    if width == 1 and (blanks := lines.blanks_among(found.data)):
        if "blank" in missing:
            table.cells = table.cells.reindex(cells.index.union(blanks))
        else:
            table.notes.append(
                f"Skipped: blank line {listing(blanks)}. If a sample is missing there, pass "
                "--missing blank."
            )
    return table


def _split(line: str, separator: str) -> list[str]:
    line = line.replace("\t", " ").strip() if separator == " " else line
    try:
        cells = next(csv.reader([line], delimiter=separator, skipinitialspace=True))
    except csv.Error as error:
        raise DataError(f"This is not a table of numbers: {error}.") from error
    return [cell.strip() for cell in cells]


def _separator(lines: list[str], decimal: str | None) -> str:
    """The first of the usual separators that sets values apart in most lines."""
    body = [line for line in lines if re.search(r"\d", line)]
    for separator in ";\t|,":
        rows = (_split(line, separator) for line in body)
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
        "Pass --decimal ',' for one or --decimal '.' for two."
    )


def _commented_header(above: Iterable[str], separator: str, width: int) -> list[str]:
    """The names in the last comment above the data, where NumPy and gnuplot put them."""
    last = next((line.strip() for line in above if line.strip()), "")
    names = _split(last.lstrip("#%"), separator) if last.startswith(("#", "%")) else []
    names = _with_units_joined(names) if separator == " " else names
    return names if len(names) == width and not any(map(layout.is_value, names)) else []


def _aligned(header: Sequence[str], width: int, separator: str) -> list[str]:
    """The header with each name above its column."""
    if separator != " ":
        return list(header)
    names = _with_units_joined(header)
    # R leaves the column of row names out of the header. Any other mismatch is a title.
    return [""] * (width - len(names)) + names if width - len(names) in (0, 1) else []


def _with_units_joined(words: Sequence[str]) -> list[str]:
    return re.sub(r"\n(?=[(\[])", " ", "\n".join(words)).splitlines()


def _iso_columns(first_row: Sequence[str]) -> dict[int, str]:
    """Dates are read several times faster if they never become strings."""
    return {n: cell for n, cell in enumerate(first_row) if dates.is_plain_iso(cell)}


def _parse(lines: Lines, rows: range, width: int, dialect: _Dialect) -> pd.DataFrame:
    """The cells in `rows`, indexed by their line in the file."""
    cells, separator = None, dialect.separator
    # pandas would take surplus cells in the first row for an index.
    room = max(width, len(_split(lines[rows[0]], separator)))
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


def _read_csv(file: io.BytesIO, width: int, dialect: _Dialect) -> pd.DataFrame:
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
        cells = _split(line, separator)
        # Between spaces, nothing shows which value is absent, but a closing remark is harmless.
        surplus = any(map(layout.is_value if spaced else bool, cells[width:]))
        if surplus or (spaced and len(cells) < width) or line.count('"') % 2:
            raise DataError(
                f"Line {lines.numbers[n]} does not have the {width} fields expected: "
                f"{line[:60]!r}. Look for a missing value or name, a stray separator or quote."
            )
