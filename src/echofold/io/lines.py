"""The lines of a text that are neither blank nor comments, found without visiting each."""

import io
import re

import numpy as np

from echofold.io.numbers import SPREADSHEET_ERRORS
from echofold.support.arrays import Integers

_ERRORS = "|".join(map(re.escape, SPREADSHEET_ERRORS))
_COMMENT = re.compile(rf"\s*(?:$|(?!{_ERRORS})[#%@]|&\s*$|//|```|\"?sep=|[-=|:+ ]{{4,}}$)".encode())
_RECORD = re.compile(rb'^(?:(?<![^,;|\s])"(?:[^"]|""){,1000}+"(?![^,;|\s])|.)*+', re.MULTILINE)
_PADDING = np.isin(np.arange(256), list(b' \t"+-.'))
_MOST_PADDING = 30
_MOST_ABOVE = 2000
_BLOCK = 2**18


class Lines:
    def __init__(self, content: bytes) -> None:
        """`content` is in UTF-8."""
        content = content.replace(b"\0", b"") if b"\0" in content else content
        if b"\r" in content:
            content = content.replace(b"\r\n", b"\n").replace(b"\r", b"\n")
        self._content = _one_record_a_line(content if content.endswith(b"\n") else content + b"\n")
        self._starts = np.concatenate([[0], _places(self._content, "\n") + 1])
        kept = _open_with_a_digit(self._content, self._starts[:-1])
        rest = np.flatnonzero(~kept)
        bounds = zip(self._starts[rest].tolist(), self._starts[rest + 1].tolist(), strict=True)
        kept[rest] = [not _COMMENT.match(self._content, start, end - 1) for start, end in bounds]
        self.numbers = np.flatnonzero(kept) + 1
        """Where each line is in the file, counted from 1."""
        self.letters = len(content)

    def __len__(self) -> int:
        return len(self.numbers)

    def __getitem__(self, n: int) -> str:
        return self._between(self.numbers[n], self.numbers[n]).decode()[:-1]

    def above(self, n: int) -> list[str]:
        """The filled lines that precede line `n`, comments included."""
        text = self._between(max(1, self.numbers[n] - _MOST_ABOVE), self.numbers[n] - 1).decode()
        return [line for line in text.split("\n") if line.strip()]

    def without(self, pattern: bytes) -> "Lines":
        """The same lines, with a space for each match."""
        return Lines(re.sub(pattern, b" ", self._content))

    def joined(self, rows: range) -> io.BytesIO:
        """The lines in `rows` as one file."""
        numbers = self.numbers[rows.start : rows.stop]
        if len(self._starts) - numbers[0] == len(numbers):  # All the rest, so nothing is copied.
            file = io.BytesIO(self._content)
            file.seek(self._starts[numbers[0] - 1])
            return file
        runs = np.split(numbers, np.flatnonzero(np.diff(numbers) > 1) + 1)
        return io.BytesIO(b"".join(self._between(run[0], run[-1]) for run in runs))

    def blanks_among(self, rows: range) -> list[int]:
        """The blank lines within `rows`, unless they only set off a comment or every line."""
        numbers = self.numbers[rows.start : rows.stop]
        breaks = np.flatnonzero(np.diff(numbers) > 1)
        if len(breaks) == len(numbers) - 1:
            return []
        runs = (range(numbers[n] + 1, numbers[n + 1]) for n in breaks)
        return [n for run in runs if self._between(run[0], run[-1]).isspace() for n in run]

    def _between(self, first: int, last: int) -> bytes:
        return self._content[self._starts[first - 1] : self._starts[last]]


def _places(content: bytes, letter: str) -> Integers:
    """Where `letter` occurs, sought in blocks that fit the processor's cache."""
    codes, starts = np.frombuffer(content, np.uint8), range(0, len(content), _BLOCK)
    found = [np.flatnonzero(codes[n : n + _BLOCK] == ord(letter)) + n for n in starts]
    return np.concatenate(found)


def _open_with_a_digit(content: bytes, starts: Integers) -> np.ndarray:
    """Which lines have a digit after any padding, and so cannot be blank or comments."""
    codes = np.frombuffer(content, np.uint8)
    leads = codes[starts]
    padded = np.flatnonzero(_PADDING[leads])
    for offset in range(1, _MOST_PADDING):
        leads[padded] = following = codes[starts[padded] + offset]
        padded = padded[_PADDING[following]]
    return np.asarray((leads >= ord("0")) & (leads <= ord("9")))


def _one_record_a_line(content: bytes) -> bytes:
    """Gather quoted text that runs over several lines on the first, leaving the rest blank."""
    if b'"' not in content:
        return content
    quotes_so_far = np.searchsorted(_places(content, '"'), _places(content, "\n"))
    if not (quotes_so_far & 1).any():
        return content
    records = _RECORD.findall(content)
    return b"\n".join(r.replace(b"\n", b" ") + b"\n" * r.count(b"\n") for r in records)
