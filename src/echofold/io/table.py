"""A file's columns and what its header says of them, before any is given a role."""

from collections import Counter
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple, Self

import pandas as pd

from echofold.data.names import folded
from echofold.io.output import printable
from echofold.support.advice import option
from echofold.support.errors import DataError

LARGEST_FILE = 2**30
"""In bytes, both on disk and unpacked."""


class Request(NamedTuple):
    """The user's options that bear on opening a file."""

    sheet: str | None
    decimal: str | None
    missing: Sequence[str]
    columns: Sequence[str | int]


class Sampling(NamedTuple):
    """The times that a header gives in place of a column."""

    start: float | pd.Timestamp
    step: float
    """In seconds, if the header names a unit."""


@dataclass
class Table:
    cells: pd.DataFrame
    """Numbers, dates or text, indexed by the line or row that each came from."""
    unnamed: set[str] = field(default_factory=set)
    """The columns that go by their number."""
    units: dict[str, str] = field(default_factory=dict)
    sampling: Sampling | None = None
    markers: list[float] = field(default_factory=list)
    """Values that the file itself declares as gaps."""
    index: str | None = None
    """The column that the file keeps as its index, which is never a variable by default."""
    row_word: str = "row"
    decimal: str = "."
    notes: list[str] = field(default_factory=list)
    first_dates: dict[str, str] = field(default_factory=dict)
    """How the file spells the first cell of columns that were read straight into dates."""

    @classmethod
    def of(
        cls, cells: pd.DataFrame, header: Sequence[object] = (), units: Sequence[str] = ()
    ) -> Self:
        """`cells` under distinct names. A column that has none goes by its number."""
        if cells.empty:
            raise DataError("The file has no rows of data.")
        given = [" ".join(str(name).split()) for name in header][: cells.shape[1]]
        given += [""] * (cells.shape[1] - len(given))
        names = [name or str(number) for number, name in enumerate(given, start=1)]
        while len(uses := Counter(names)) < len(names):
            names = [f"{name} ({n})" if uses[name] > 1 else name for n, name in enumerate(names, 1)]
        return cls(
            cells.set_axis(names, axis="columns"),
            unnamed={name for name, own in zip(names, given, strict=True) if not own},
            units={name: unit for name, unit in zip(names, units, strict=False) if unit},
        )

    @classmethod
    def of_rows(
        cls, cells: pd.DataFrame, header: Sequence[object] = (), units: Sequence[str] = ()
    ) -> Self:
        """The same for a binary format, whose rows are counted from 1."""
        return cls.of(cells.set_axis(pd.RangeIndex(1, len(cells) + 1)), header, units)

    @property
    def names(self) -> list[str]:
        return list(self.cells.columns)

    def find(self, wanted: str | int, argument: str) -> str:
        """The column that a user means by a name, or by a number counted from 1."""
        text = str(wanted).strip()
        if isinstance(wanted, str):
            alike = [name for name in self.names if folded(name) == folded(text)]
            if text in alike or len(alike) == 1:
                return text if text in alike else alike[0]
        if text.isdecimal() and 1 <= int(text) <= len(self.names):
            return self.names[int(text) - 1]
        raise DataError(f"There is no column {text!r} for {option(argument)}. {self.overview()}")

    def overview(self) -> str:
        """The columns with a value from each, for a user who must choose among them."""
        first = {name: self._spelling(self.cells.index[0], name) for name in self.names}
        shown = (
            f"{number}{'' if name in self.unnamed else f' {name}'} ({first[name][:30]})"
            for number, name in enumerate(self.names, start=1)
        )
        return f"The columns and their first values are: {listing(shown, most=30)}."

    def fault(self, name: str, wrong: pd.Series, problem: str) -> DataError:
        """An error about the first cell of column `name` that is `wrong`."""
        row = wrong.idxmax()
        cell = self._spelling(row, name)[:40]
        place = f"{self.row_word.capitalize()} {row}, column {printable(name)}"
        return DataError(f"{place}: {cell!r} {problem}")

    def _spelling(self, row: Hashable, name: str) -> str:
        cell = str(self.cells[name].loc[row])
        return self.first_dates.get(name, cell) if row == self.cells.index[0] else cell


def listing(items: Iterable[object], most: int = 12) -> str:
    """A list for a message, cut short if it is long."""
    texts = [printable(item) for item in items]
    return ", ".join(texts[:most]) + (f" and {len(texts) - most:,} more" * (len(texts) > most))


def check_size(size: int) -> None:
    if size > LARGEST_FILE:
        raise DataError(
            f"The data take more than the limit of {LARGEST_FILE / 2**30:g} GiB. "
            "Cut out the part that you need, or load it in Python and call fit."
        )


def chosen(choices: Sequence[str], sheet: str | None, what: str) -> str:
    """The sheet, array or group of channels that a user means by a name or a number."""
    if sheet is None and len(choices) == 1:
        return choices[0]
    # A sheet that is named 2 comes before the second sheet.
    numbered = {str(number): name for number, name in enumerate(choices, start=1)}
    known = numbered | {folded(name): name for name in choices} | {name: name for name in choices}
    if sheet is not None and (found := known.get(sheet) or known.get(folded(sheet.strip("/")))):
        return found
    raise DataError(
        f"Choose with {option('sheet')} among the file's {what}: {listing(choices) or 'none'}."
    )
