"""A file's columns and what its header says of them, before any is given a role."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple, Self

import pandas as pd

from echofold.data.names import folded
from echofold.io.columns import Column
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
    columns: list[Column]
    sampling: Sampling | None = None
    markers: list[float] = field(default_factory=list)
    """Values that the file itself declares as gaps."""
    notes: list[str] = field(default_factory=list)

    @classmethod
    def of(
        cls, cells: pd.DataFrame, header: Sequence[object] = (), units: Sequence[str] = ()
    ) -> Self:
        """`cells` under distinct names, with rows counted from 1 and not from 0."""
        if cells.empty:
            raise DataError("The file has no rows of data.")
        cells, blanks = cells.set_axis(cells.index + 1), [""] * cells.shape[1]
        given = [" ".join(str(name).split()) for name in (*header, *blanks)][: len(blanks)]
        names = [name or str(number) for number, name in enumerate(given, start=1)]
        while len(uses := Counter(names)) < len(names):
            names = [f"{name} ({n})" if uses[name] > 1 else name for n, name in enumerate(names, 1)]
        named = cells.set_axis(names, axis="columns").items()
        said = zip(named, given, [*units, *blanks], strict=False)
        return cls([Column(name, column, not own, unit) for (name, column), own, unit in said])

    def find(self, wanted: str | int, argument: str) -> Column:
        """The column that a user means by a name, or by a number counted from 1."""
        text = str(wanted).strip()
        exact = [column for column in self.columns if column.name == text]
        alike = exact or [column for column in self.columns if folded(column) == folded(text)]
        if isinstance(wanted, str) and len(alike) == 1:
            return alike[0]
        if text.isdecimal() and 1 <= int(text) <= len(self.columns):
            return self.columns[int(text) - 1]
        raise DataError(f"There is no column {text!r} for {option(argument)}. {self.overview()}")

    def overview(self) -> str:
        """The columns with a value from each, for a user who must choose among them."""
        shown = (
            f"{number}{'' if c.unnamed else f' {c}'} ({c.spelling(c.cells.index[0])})"
            for number, c in enumerate(self.columns, start=1)
        )
        return f"The columns and their first values are: {listing(shown, most=30)}."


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
