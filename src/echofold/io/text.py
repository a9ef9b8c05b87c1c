"""A text as a table: its block of data, under the names and units that its header gives."""

import re
from collections import Counter
from collections.abc import Sequence
from functools import cache

import pandas as pd

from echofold.io import header, layout, numbers, vocabulary
from echofold.io.delimited import Dialect, iso_columns, parse, separator_of, split
from echofold.io.header import Row
from echofold.io.lines import Lines
from echofold.io.table import Request, Table, listing
from echofold.support.advice import option
from echofold.support.errors import DataError

_SAMPLED_LINES = 200
_SAMPLED_LETTERS = 100_000
_VECTORS = re.compile(r"[^,;(]*\(+[-+.\deE]+ +[-+.\d][^,;]*")  # Such as 0.1 (1 2 3).
_TOUCHING = re.compile(r"\.\d+-\d+\.")  # Numbers that fill their fixed width, such as 1.5-99.9.


def read_text(lines: Lines, request: Request, separator: str | None = None) -> Table:
    """The table that `lines` hold, with all that the lines around it say."""
    if not lines:
        raise DataError("The file is empty, or holds only comments.")
    if separator is None:
        lines, separator = _separated(lines, request.decimal)
    gaps = {marker for marker in request.missing if not numbers.is_number(marker)}

    @cache
    def row(n: int) -> list[str]:
        cells = split(lines[n], separator) if n < len(lines) else []
        return ["NaN" if cell in gaps else cell for cell in cells]

    sample = [split(line, separator) for line in _probes(lines)]
    found = layout.find(len(lines), row, sample)
    widths = Counter(len(cells) for cells in sample if any(map(layout.is_value, cells)))
    width = max(widths, key=lambda width: (widths[width], width))
    above = lines.above(found.data.start)
    names, units = _names_and_units(found, above, separator, width)
    # Values beyond the last name are more likely a stray separator than one more variable.
    width = len(names) or width
    decimal = request.decimal or numbers.decimal_mark(sample)
    dialect = Dialect(separator, decimal, gaps, iso_columns(row(found.data.start)[:width]))
    table = Table.of(
        _without_headers(parse(lines, found.data, width, dialect), names), names, units
    )
    table.row_word, table.decimal = "line", decimal
    table.first_dates = {table.names[n]: text for n, text in dialect.iso_columns.items()}
    table.sampling = header.sampling([_setting(line, separator) for line in above])
    below = [lines[n] for n in range(found.data.stop, len(lines))]
    table.markers = header.declared_markers(above, below)
    if found.skipped:
        skipped = listing(lines.numbers[found.skipped])
        table.notes.append(f"Skipped as titles, units or totals: line {skipped}.")
    if width == 1:
        _place_blanks(table, lines.blanks_among(found.data), request.missing)
    return table


def _probes(lines: Lines) -> list[str]:
    """Lines from all along the text."""
    count = max(5, min(_SAMPLED_LINES, _SAMPLED_LETTERS * len(lines) // lines.letters))
    return [lines[n] for n in range(0, len(lines), len(lines) // count + 1)]


def _separated(lines: Lines, decimal: str | None) -> tuple[Lines, str]:
    """The lines with each number set apart by one separator, and that separator."""
    probes = _probes(lines)
    if 2 * sum(bool(_VECTORS.fullmatch(line)) for line in probes) > len(probes):
        return lines.without(rb"[()]"), " "
    separator = separator_of(probes, decimal)
    ends = [lines[n] for n in range(max(0, len(lines) - 20), len(lines))]
    if separator == " " and any(map(_TOUCHING.search, probes + ends)):
        lines = lines.without(rb"(?<=\d)(?=-\d+\.\d+(?![.\d]))")
    return lines, separator


def _place_blanks(table: Table, blanks: list[int], missing: Sequence[str]) -> None:
    """In a lone column, a blank line may be a stray, or how a spreadsheet saved an empty cell."""
    if blanks and "blank" in missing:
        table.cells = table.cells.reindex(table.cells.index.union(blanks))
    elif blanks:
        table.notes.append(
            f"Skipped: blank line {listing(blanks)}. If a sample is missing there, pass "
            f"{option('missing', 'blank')}."
        )


def _names_and_units(
    found: layout.Layout, above: list[str], separator: str, width: int
) -> tuple[Row, Row]:
    """From the header row, or else from comments, where NumPy and gnuplot put them."""
    if names := _aligned(found.header, width, separator):
        fits = separator != " " or len(found.units) == width
        return names, found.units if fits else ()
    # Names of several words can still be told apart if wider spaces lie between them.
    for line in (line for line in above if found.header and split(line, " ") == found.header):
        if len(names := re.split(r"\s{2,}|\t", line.strip())) == width:
            return names, ()
    said = [line for line in above if re.search(r"\w", line)]
    upper, lower = (_commented(line, separator, width) for line in ["", "", *said][-2:])
    if upper and header.are_units(lower):
        return upper, header.units_in([lower])
    return header.legends(above, width) or lower, ()


def _commented(line: str, separator: str, width: int) -> list[str]:
    """The words in a comment, if it has one for each column."""
    if not line.lstrip().startswith(("#", "%")):
        return []
    for mark in (separator, ",", " "):
        names = split(line.strip().lstrip("#%"), mark)
        names = _with_units_joined(names) if mark == " " else names
        # After the time, channels may be named by their numbers.
        if len(names) == width and (
            vocabulary.is_plainly_time(names[0]) or not any(map(layout.is_value, names))
        ):
            return names
    return []


def _setting(line: str, separator: str) -> list[str]:
    """The cells of a line above the data. Spaces alone do not divide a key, nor its value."""
    if separator in line and separator != " ":
        return [cell.strip(' "') for cell in line.split(separator)]
    return re.split(r"[,;]\s|\t|(?<=[^\W\d])\s+(?=[-+.]?\d)", line.strip())


def _without_headers(cells: pd.DataFrame, names: Row) -> pd.DataFrame:
    """Drop the header where it comes again, as it does on each page or when a logger restarts."""
    if not names or cells[0].dtype.kind in "iufM":
        return cells
    again = cells[cells[0] == names[0]]
    same = (again.map(lambda cell: str(cell).strip()) == list(names)).mean(axis="columns") > 0.5
    return cells.drop(again.index[same]) if len(again) else cells


def _aligned(row: Row, width: int, separator: str) -> list[str]:
    """The header with each name above its column."""
    if separator != " ":
        return list(row)
    names = _with_units_joined(row)
    # R leaves the column of row names out of the header. Any other mismatch is a title.
    return [""] * (width - len(names)) + names if names and width - len(names) in (0, 1) else []


def _with_units_joined(words: Sequence[str]) -> list[str]:
    return re.sub(r"\n(?=[(\[])", " ", "\n".join(words)).splitlines()
