"""Finding the header and the data among titles, units and totals."""

import re
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from echofold.io import dates, numbers
from echofold.support.errors import DataError

Row = Sequence[str]

_MOST_ROWS_AROUND = 1000
_TOTAL = re.compile(r"(grand )?(totals?|sum|mean|average):?", re.IGNORECASE)
_FRACTION = re.compile(r"^\W?\d+[.,]\d|^\w+ -?\d+[.,]\d+$")
_UNIT = re.compile(
    r"[(\[].*[)\]]|.*[%°/].*|units?|[kmµunhcM]?(s|m|g|V|A|W|Wh|Hz|Pa|N|K|C)|sec|min|deg.*|y{4}.*"
)


@dataclass(frozen=True)
class Layout:
    header: Row
    """The names, or nothing if the file has none."""
    data: range
    skipped: list[int]
    """Rows that have content, but are neither the header nor data."""


def find(count: int, row: Callable[[int], Row], sample: Sequence[Row]) -> Layout:
    """The layout of `count` rows, judged against a `sample` from all along them."""
    valued = _columns_of_values(sample)
    top = range(min(count, _MOST_ROWS_AROUND))
    start = next((n for n in top if _is_data(row(n), valued) and not _is_numbering(row, n)), None)
    if start is None:
        raise DataError("Found no rows of numbers. The file needs a line for each time.")
    titles = [n for n in range(start) if _could_name(row(n), valued)]
    header = max(titles, key=lambda n: (*_merit(row(n), valued), n), default=None)
    while start - 1 not in (-1, header) and _is_flawed_data(row(start - 1), valued):
        start -= 1
    stop = count
    while stop > max(start + 1, count - _MOST_ROWS_AROUND) and _is_footer(row(stop - 1), valued):
        stop -= 1
    skipped = [n for n in (*range(start), *range(stop, count)) if n != header and any(row(n))]
    return Layout(() if header is None else row(header), range(start, stop), skipped)


def is_value(cell: str) -> bool:
    return numbers.is_number(cell) or dates.is_date(cell) or dates.is_clock(cell)


def _is_word(cell: str) -> bool:
    return cell not in numbers.GAPS and not is_value(cell)


def _columns_of_values(sample: Sequence[Row]) -> list[int]:
    """The columns that hold numbers or times in many of the rows."""
    counts = Counter(n for row in sample for n, cell in enumerate(row) if is_value(cell))
    most = max(counts.values(), default=0)
    return sorted(n for n, count in counts.items() if 2 * count > most)


def _within(row: Row, columns: list[int]) -> list[str]:
    return [row[n] if n < len(row) else "" for n in columns]


def _is_data(row: Row, valued: list[int]) -> bool:
    cells = _within(row, valued)
    return 2 * sum(map(is_value, cells)) > len(cells) and not _is_word(cells[0])


def _is_flawed_data(row: Row, valued: list[int]) -> bool:
    """Whether a row just above the data belongs to them, despite its gaps or a bad cell."""
    cells = _within(row, valued)
    # Dashes alone are a row of units, for numbers that have none.
    all_gaps = all(cell in numbers.GAPS and cell != "-" for cell in row)
    return all_gaps or (len(row) > valued[-1] and (any(map(is_value, cells)) or _measures(cells)))


def _measures(cells: Row) -> bool:
    """Whether all cells are like "about 1.5" or "1.5 V"."""
    return all(_FRACTION.search(cell) for cell in cells)


def _is_numbering(row: Callable[[int], Row], n: int) -> bool:
    """Whether row `n` is the header 0, 1, 2 that pandas gives to columns without names."""
    cells = list(row(n))
    labels = cells[1:] if cells[0] == "" else cells
    counts_up = len(cells) > 1 and labels == [str(k) for k in range(len(labels))]
    return n == 0 and counts_up and (cells[0] == "" or not any(map(str.isdecimal, row(1))))


def _could_name(row: Row, valued: list[int]) -> bool:
    # A title fills one cell. A header fills nearly all: only an index may go without a name.
    filled = [cell for cell in _within(row, valued) if cell]
    enough = len(filled) >= len(valued) - 1 and (len(filled) == len(valued) or len(row) > 1)
    return enough and not numbers.GAPS.issuperset(filled) and not _measures(filled)


def _merit(row: Row, valued: list[int]) -> tuple[bool, int]:
    names = set(_within(row, valued)) - numbers.GAPS
    units = sum(bool(_UNIT.fullmatch(name)) for name in names)
    return 2 * units <= len(names), sum(map(_is_word, names))


def _is_footer(row: Row, valued: list[int]) -> bool:
    cells = _within(row, valued)
    if any(_TOTAL.fullmatch(cell) for cell in row[:2]):
        return True
    remark = any(_is_word(cell) and re.search(r"[^\W\d]{2}|\x1a", cell) for cell in row)
    return not any(map(is_value, cells)) and (remark or not any(row))
