"""Finding the block of data, and its header, among titles, settings, units and totals."""

import re
import statistics
from collections import Counter
from collections.abc import Callable, Sequence
from itertools import pairwise
from typing import NamedTuple

from echofold.data import markers
from echofold.io import dates, header, numbers, vocabulary
from echofold.io.dates import is_value
from echofold.io.header import Row
from echofold.support.errors import DataError

_MOST_ROWS_AROUND = 1000
_MOST_SETTINGS = 50
_SHORT_BLOCK = 5
_TOTAL = re.compile(r"(grand )?(totals?|sum|mean|average):?", re.IGNORECASE)
_FRACTION = re.compile(r"^\W?\d+[.,]\d|^\w+ -?\d+[.,]\d+$")


class Layout(NamedTuple):
    header: Row
    """The names, or nothing if the file has none."""
    below: list[Row]
    """The rows between it and the data."""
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
    _check_upright(row(start))
    usual = statistics.median_low(sum(map(bool, cells)) for cells in sample)
    first, start = _past_settings(row, start, valued, usual)
    top_row = _header(row, range(first, start), valued)
    while start - 1 not in (-1, top_row) and _is_flawed_data(row(start - 1), valued):
        start -= 1
    stop = count
    while stop > max(start + 1, count - _MOST_ROWS_AROUND) and _is_footer(row(stop - 1), valued):
        stop -= 1
    skipped = [n for n in (*range(start), *range(stop, count)) if n != top_row and any(row(n))]
    if top_row is None:
        return Layout((), [], range(start, stop), skipped)
    _check_upright(row(top_row))
    return Layout(row(top_row), [*map(row, range(top_row + 1, start))], range(start, stop), skipped)


def _past_settings(
    row: Callable[[int], Row], start: int, valued: list[int], usual: int
) -> tuple[int, int]:
    """Where the header may begin and the data do, given the first row that looks like data.

    A few rows of numbers, such as a site's position, are settings if other names follow them.
    """
    first, run, last, named = 0, 0, start, False
    earlier = [row(n) for n in range(start)]
    for n in range(start, start + _MOST_SETTINGS):
        if not _is_data(row(n), valued):
            named = named or (row(n) not in earlier and _is_only_names(row(n), valued, usual))
            run = 0
            continue
        if named:
            first, start, named = last + 1, n, False
            earlier += [row(k) for k in range(first, start)]
        run, last = run + 1, n
        if run > _SHORT_BLOCK:
            break
    return first, start


def _is_only_names(row: Row, valued: list[int], usual: int) -> bool:
    """One word among the numbers is a bad cell, unless its row is fuller than the `usual`."""
    cells = _within(row, valued)
    distinct = all(map(_is_word, cells)) and len(set(cells)) == len(cells)
    return distinct and (len(cells) > 1 or sum(map(bool, row)) > usual)


def _header(row: Callable[[int], Row], above: range, valued: list[int]) -> int | None:
    """The row above the data that is most like names."""
    titles = [n for n in above if _could_name(row(n), valued)]
    # What lies above a setting with a value is a setting too, even if it says "Time".
    nearest = max((n for n in above if any(map(is_value, _within(row(n), valued)))), default=0)

    def merit(n: int) -> tuple[bool, bool, int, int]:
        cells = _within(row(n), valued)
        names = [cell for cell in set(cells) if _is_word(cell) and not vocabulary.is_unit(cell)]
        timed = n >= nearest and all(cells) and any(map(vocabulary.may_be_time, names))
        return timed, not header.are_units(cells), len(names), n

    return max(titles, key=merit, default=None)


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
    return all_gaps or (
        len(row) > valued[-1]
        and not _is_setting(row)
        and (any(map(is_value, cells)) or _measures(cells))
    )


def _measures(cells: Row) -> bool:
    """Whether all cells are like "about 1.5" or "1.5 V"."""
    return all(_FRACTION.search(cell) for cell in cells)


def _is_numbering(row: Callable[[int], Row], n: int) -> bool:
    """Whether row `n` is the header 0, 1, 2 that pandas gives to columns without names."""
    cells = list(row(n))
    labels = cells[1:] if cells[0] == "" else cells
    counts_up = len(cells) > 1 and labels == [str(k) for k in range(len(labels))]
    return n == 0 and counts_up and (cells[0] == "" or not any(map(str.isdecimal, row(1))))


def _is_setting(row: Row) -> bool:
    return len(row) > 1 and row[0].endswith((":", "=")) and not row[-1].endswith(":")


def _check_upright(row: Row) -> None:
    """A first row of years or dates is the header of a table whose time runs across."""
    last = row[-8:]
    years = all(re.fullmatch(r"(1[89]|20)\d\d", cell) for cell in last)
    in_turn = years and {int(b) - int(a) for a, b in pairwise(last)} in ({1}, {-1})
    if len(last) == 8 and (in_turn or all(map(dates.is_date, last))):
        raise DataError(
            f"The times run across the columns, to {last[-1]!r}. Transpose the table, so that it "
            "has a row for each time."
        )


def _could_name(row: Row, valued: list[int]) -> bool:
    # A title fills one cell. A header fills nearly all: only an index may go without a name.
    if _is_setting(row):
        return False
    filled = [cell for cell in _within(row, valued) if cell]
    enough = len(filled) >= len(valued) - 1 and (len(filled) == len(valued) or len(row) > 1)
    return enough and not numbers.GAPS.issuperset(filled) and not _measures(filled)


def _is_footer(row: Row, valued: list[int]) -> bool:
    cells = _within(row, valued)
    if any(_TOTAL.fullmatch(cell) for cell in row[:2]):
        return True
    filled = [cell for cell in row if cell]
    if len(filled) == 1 and len(valued) > 2 and markers.are_usual(numbers.parse(row[0], ".") or 0):
        return True  # The file's marker for gaps, on a line of its own.
    remarks = sum(_is_word(cell) and bool(re.search(r"[^\W\d]{2}|\x1a", cell)) for cell in row)
    # A remark may quote a number or two, but does not begin as the data do.
    prose = len(valued) > 2 and not _is_data(row, valued)
    prose = prose and (_is_word(cells[0]) or len(row) < len(valued))
    return (prose or not any(map(is_value, cells))) and bool(remarks or not filled)
