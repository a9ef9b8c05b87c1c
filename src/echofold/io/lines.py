"""The lines of a text that are neither blank nor comments, and pandas' reading of their cells.

Only the two ends of a long text, and a few lines between, are visited one at a time.
"""

import csv
import io
import re
import warnings
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from typing import Any

import pandas as pd

from echofold.io.numbers import SPREADSHEET_ERRORS
from echofold.support.errors import DataError

_ERRORS = "|".join(map(re.escape, SPREADSHEET_ERRORS))
_COMMENT = re.compile(rf"\s*(?:$|(?!{_ERRORS})[#%@]|&\s*$|//|```|\"?sep=|[-=|:+ ]{{4,}}\s*$)")
_RECORD = re.compile(r'^(?:(?<![^,;|\s])"(?:[^"]|""){,1000}+"(?![^,;|\s])|.)*+', re.MULTILINE)
_AT_EACH_END = 1000
_BETWEEN = 500
_PROBES = 100
_SPARE_COLUMNS = 8
# Older pandas gets the last bit of a float wrong unless asked. From 3.1, asking is deprecated.
_PANDAS = tuple(map(int, pd.__version__.split(".")[:2]))
_EXACT = {"float_precision": "round_trip"} if _PANDAS < (3, 1) else {}


def split(line: str, separator: str) -> list[str]:
    if separator == " ":  # Between digits, a no-break space marks thousands.
        line = re.sub(r"\t|(?<!\d)\xa0|\xa0(?!\d)", " ", line).strip()
    try:
        cells = next(csv.reader([line], delimiter=separator, skipinitialspace=True))
    except csv.Error as error:
        raise DataError(f"This is not a table of numbers: {error}.") from error
    return [cell.strip() for cell in cells]


class Lines:
    def __init__(self, text: str) -> None:
        text = text.replace("\0", "") if "\0" in text else text  # Looking is far quicker.
        self.text = (
            re.sub("\r\r?\n|\r", "\n", text) if re.search("\r(?!\n)", text[:99_999]) else text
        )
        self._starts = self._outline()
        if '"' in text and any(self[n].count('"') % 2 for n in range(len(self))):
            self.text = _on_one_line(self.text)
            self._starts = self._outline()

    def __len__(self) -> int:
        return len(self._starts)

    def __getitem__(self, n: int) -> str:
        return self._at(self._starts[n]).rstrip("\r")

    def probes(self) -> list[str]:
        """Lines from all along the text, and fewer if they are long."""
        count = max(5, min(_PROBES, 100_000 // len(self[len(self) // 2])))
        return [self[n] for n in range(0, len(self), len(self) // count + 1)]

    def above(self, n: int) -> list[str]:
        """The filled lines that precede line `n`, comments included."""
        return [line for line in re.split("\r?\n", self.text[: self._starts[n]]) if line.strip()]

    def number(self, n: int) -> int:
        """Where line `n` is in the file, counted from 1."""
        return self.text.count("\n", 0, self._starts[n]) + 1

    def every(self, rows: range) -> dict[int, str]:
        """All lines from the first of `rows` to the last, by their place in the file from 0."""
        text = _on_one_line(self.text[slice(*self._span(rows))])
        return dict(enumerate(re.split("\r?\n", text), self.number(rows[0]) - 1))

    def parsed(self, rows: range, width: int, **options: Any) -> pd.DataFrame | None:
        """The cells of the filled ones among those lines, or None if they do not make a table."""
        start, stop = self._span(rows)
        # Looking for spaces slows the parser, so a text without any is spared.
        options["skipinitialspace"] = self.text.find(" ", start, stop) >= 0
        cells = _read_csv(_Stretch(self.text, start, stop), width, options)
        if cells is not None and not _may_hold_comments(cells):
            is_quoted = self.text.find('"', start, stop) >= 0  # A stray quote would swallow lines.
            if not is_quoted or len(cells) == self.text.count("\n", start, stop) + 1:
                return cells.set_axis(cells.index + self.number(rows[0]) - 1)
        kept = {n: line for n, line in self.every(rows).items() if not is_comment(line)}
        text = "\n".join(kept.values())
        for room in (width, width + _SPARE_COLUMNS):
            if (cells := _read_csv(_Stretch(text, 0, len(text)), room, options)) is not None:
                return cells.set_axis(list(kept)) if len(cells) == len(kept) else None
        return None

    def _span(self, rows: range) -> tuple[int, int]:
        return self._starts[rows[0]], self._starts[rows[-1]] + len(self[rows[-1]])

    def _at(self, start: int) -> str:
        stop = self.text.find("\n", start)
        return self.text[start : None if stop < 0 else stop]

    def _outline(self) -> list[int]:
        """Where the lines start: all at each end, and some from between."""
        size = len(self.text)
        between = (self.text.rfind("\n", 0, n) + 1 for n in range(0, size, size // _BETWEEN + 1))
        walks = self._forwards(), between, self._backwards()
        filled = ((start for start in walk if not is_comment(self._at(start))) for walk in walks)
        return sorted({start for walk in filled for start in islice(walk, _AT_EACH_END)})

    def _forwards(self) -> Iterator[int]:
        yield (start := 0)
        while start := self.text.find("\n", start) + 1:
            yield start

    def _backwards(self) -> Iterator[int]:
        stop = len(self.text)
        while (stop := self.text.rfind("\n", 0, stop)) >= 0:
            yield stop + 1


def is_comment(line: str) -> bool:
    """Blank lines and rules count too."""
    return bool(_COMMENT.match(line))


class _Stretch(io.TextIOBase):
    """Part of a text as a file, without a copy of it."""

    def __init__(self, text: str, start: int, stop: int) -> None:
        self._text, self._place, self._stop = text, start, stop

    def read(self, size: int | None = -1) -> str:
        start, is_all = self._place, size is None or size < 0
        self._place = self._stop if is_all else min(start + (size or 0), self._stop)
        return self._text[start : self._place]


def _read_csv(file: _Stretch, width: int, options: dict[str, Any]) -> pd.DataFrame | None:
    # A column of mixed cells is sorted out later, cell by cell.
    mixed = warnings.catch_warnings(action="ignore", category=pd.errors.DtypeWarning)
    with mixed, suppress(pd.errors.ParserError):
        options = options | _EXACT | {"keep_default_na": False, "skip_blank_lines": False}
        return pd.read_csv(file, names=range(width), **options)
    return None


def _may_hold_comments(cells: pd.DataFrame) -> bool:
    """A blank line leaves an empty row, and a comment leaves its mark in the first column."""
    first = cells[0]
    if first.hasnans and cells.isna().all(axis="columns").any():
        return True
    opens = [] if first.dtype.kind in "iufM" else first.dropna().astype(str).str[:4].unique()
    return any(map(is_comment, opens))


def _on_one_line(text: str) -> str:
    """Gather quoted text that runs over several lines on the first, leaving the rest blank."""
    if '"' not in text or not any(line.count('"') % 2 for line in text.split("\n")):
        return text
    records = _RECORD.findall(text.replace("\r\n", "\n"))
    return "\n".join(r.replace("\n", " ") + "\n" * r.count("\n") for r in records)
