"""A text as a table: its block of data, under the names and units that its header gives."""

import re
from collections import Counter
from collections.abc import Sequence
from functools import cache
from itertools import groupby, pairwise

import pandas as pd

from echofold.io import header, layout, numbers
from echofold.io.dates import is_value
from echofold.io.lines import Lines, is_comment, split
from echofold.io.table import Request, Table, listing
from echofold.support.advice import option
from echofold.support.errors import DataError

_VECTORS = re.compile(r"[^,;(]*\(+[-+.\deE]+ +[-+.\d][^,;]*")  # Such as 0.1 (1 2 3).
_TOUCHING = re.compile(r"\.\d+-\d+\.")  # Numbers that fill their fixed width, such as 1.5-99.9.
# These are read several times faster if they never become strings. An offset could change.
_PLAIN_ISO = re.compile(r"\d{4}-\d\d-\d\d(?:[T ]\d\d:\d\d(?::\d\d(?:\.\d+)?)?Z?)?")


def read_text(text: str, request: Request, separator: str | None = None) -> Table:
    """The table in a text, with all that the lines around it say."""
    if not (lines := Lines(text)):
        raise DataError("The file is empty, or holds only comments.")
    if separator is None:
        lines, separator = _separated(lines, request.decimal)
    gaps = {marker for marker in request.missing if not numbers.is_number(marker)}

    @cache
    def row(n: int) -> list[str]:
        cells = split(lines[n], separator) if n < len(lines) else []
        return ["NaN" if cell in gaps else cell for cell in cells]

    sample = [split(line, separator) for line in lines.probes()]
    found = layout.find(len(lines), row, sample)
    widths = Counter(len(cells) for cells in sample if any(map(is_value, cells)))
    width = max(widths, key=lambda width: (widths[width], width))
    above, first = lines.above(found.data.start), row(found.data.start)
    names, units = header.names_and_units(found.header, found.below, above, separator, width)
    # Values beyond the last name are more likely a stray separator than one more variable.
    width, decimal = len(names) or width, request.decimal or numbers.decimal_mark(sample)
    dated = [n for n, cell in enumerate(first[:width]) if _PLAIN_ISO.fullmatch(cell)]
    cells = lines.parsed(
        found.data,
        max(width, len(first)),  # pandas would take surplus cells in the first row for an index.
        sep=r"\s+" if separator == " " else separator,
        decimal=decimal,
        na_values=[*numbers.GAPS, *gaps],
        parse_dates=dated,
        date_format="ISO8601",
    )
    cells = _tidied(_whole(cells, lines, found.data, separator, width), names, decimal)
    skipped = listing(map(lines.number, found.skipped))
    notes = [f"Skipped as titles, units or totals: line {skipped}."] * bool(skipped)
    if width == 1 and len(cells) <= cells.index[-1] - cells.index[0]:
        cells = _with_blanks(cells, lines.every(found.data), request.missing, notes)
    table = Table.of(cells, names, units)
    for n, column in enumerate(table.columns):
        column.row_word, column.decimal = "line", decimal
        column.first = first[n] if n in dated else None
    below = [lines[n] for n in range(found.data.stop, len(lines))]
    sampling = header.sampling([header.setting(line, separator) for line in above])
    return Table(table.columns, sampling, header.declared_markers(above, below), notes)


def _separated(lines: Lines, decimal: str | None) -> tuple[Lines, str]:
    """The lines with each number set apart by one separator, and that separator."""
    probes = lines.probes()
    if 2 * sum(bool(_VECTORS.fullmatch(line)) for line in probes) > len(probes):
        return Lines(re.sub("[()]", " ", lines.text)), " "
    separator = _separator(probes, decimal)
    if separator == " " and any(_TOUCHING.search(lines[n]) for n in range(len(lines))):
        lines = Lines(re.sub(r"(?<=\d)(?=-\d+\.\d+(?![.\d]))", " ", lines.text))
    return lines, separator


def _separator(lines: list[str], decimal: str | None) -> str:
    """The first of the usual separators that sets values apart in most lines."""
    body = [line for line in lines if re.search(r"\d", line)]
    for separator in ";\t|,":
        rows = (split(line, separator) for line in body if separator in line)
        if 2 * sum(len(row) > 1 and any(map(is_value, row)) for row in rows) <= len(body):
            continue
        if separator == "\t" and _tabs_only_pad(
            [line for line in body if is_value(line.split()[0])]
        ):
            return " "
        if separator != "," or not _commas_are_in_numbers(lines, decimal):
            return separator
    # A single column is not split at all, so that its name may have several words.
    return " " if 2 * sum(len(line.split()) > 1 for line in body) > len(body) else ";"


def _tabs_only_pad(lines: list[str]) -> bool:
    """Whether every line has as many words, and tabs vary or leave several numbers together."""
    words, tabs = ({len(line.split(mark)) for line in lines} for mark in (None, "\t"))
    cells = (
        cell for cell in "".join(lines[-1:]).split("\t") if cell.strip() and not is_value(cell)
    )
    together = any(all(map(numbers.is_number, cell.split())) for cell in cells)
    return len(words) == 1 and (len(tabs) > 1 or together)


def _commas_are_in_numbers(lines: list[str], decimal: str | None) -> bool:
    """Whether lines such as 12,5 hold one number and not two."""
    words = [word for line in lines[1:] for word in line.split() if "," in word]
    if not words or not all(numbers.is_number(word) and "," in word[1:-1] for word in words):
        return False
    if not all(map(is_value, lines[0].split())):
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


def _whole(
    cells: pd.DataFrame | None, lines: Lines, rows: range, separator: str, width: int
) -> pd.DataFrame:
    """The cells, unless a line has too many or, between spaces, too few."""
    spaced = separator == " "
    maybe_short = cells is None or (spaced and cells[width - 1].hasnans)
    if cells is not None and not maybe_short and cells.iloc[:, width:].isna().all(axis=None):
        return cells.iloc[:, :width]
    every = {n: line for n, line in lines.every(rows).items() if not is_comment(line)}
    last = max(every)
    for n, line in every.items():
        found = split(line, separator)
        # Between spaces, nothing shows which value is absent, but a closing remark is harmless.
        surplus = any(map(is_value if spaced else bool, found[width:]))
        # The last row of a table by year and month ends with the last month so far.
        unfinished = n == last and width > 12 and re.fullmatch(r"(19|20)\d\d", found[0])
        if surplus or (spaced and len(found) < width and not unfinished) or line.count('"') % 2:
            raise DataError(
                f"Line {n + 1} does not have the {width} fields expected: {line[:60]!r}. "
                "Look for a missing value or name, a stray separator or quote."
            )
    if cells is None:
        raise DataError("The lines differ in their fields. Look for stray quotes or separators.")
    return cells.iloc[:, :width]


def _tidied(cells: pd.DataFrame, names: Sequence[str], decimal: str) -> pd.DataFrame:
    # A long column is parsed in pieces, which may leave floats among text in another notation.
    for n in cells.columns[cells.dtypes.eq(object)] if decimal == "," else ():
        cells[n] = [c if isinstance(c, str) else str(c).replace(".", ",") for c in cells[n]]
    if not names or cells[0].dtype.kind in "iufM":
        return cells
    # The header comes again on each page, or when a logger restarts.
    again = cells[cells[0] == names[0]]
    same = (again.map(lambda cell: str(cell).strip()) == list(names)).mean(axis="columns") > 0.5
    return cells.drop(again.index[same]) if len(again) else cells


def _with_blanks(
    cells: pd.DataFrame, lines: dict[int, str], missing: Sequence[str], notes: list[str]
) -> pd.DataFrame:
    """In a lone column, a blank line may be a stray, or how a spreadsheet saved an empty cell."""
    runs = [list(run) for out, run in groupby(lines, lambda n: is_comment(lines[n])) if out]
    blanks = [n for run in runs if not any(lines[n].strip() for n in run) for n in run]
    if not blanks or len(runs) == len(cells) - 1:  # They only set off comments, or every line.
        return cells
    if "blank" in missing:
        return cells.reindex(cells.index.union(blanks))
    notes.append(
        f"Skipped: blank line {listing(n + 1 for n in blanks)}. If a sample is missing there, pass "
        f"{option('missing', 'blank')}."
    )
    return cells
