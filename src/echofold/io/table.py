"""A file's columns, before any of them is given a role."""

import unicodedata
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

import pandas as pd

from echofold.io.output import printable
from echofold.support.errors import DataError


@dataclass
class Table:
    cells: pd.DataFrame
    """Numbers, dates or text, indexed by the line or row that each came from."""
    row_word: str = "row"
    decimal: str = "."
    notes: list[str] = field(default_factory=list)
    first_dates: dict[str, str] = field(default_factory=dict)
    """How the file spells the first cell of columns that were read straight into dates."""

    @property
    def names(self) -> list[str]:
        return list(self.cells.columns)

    def is_unnamed(self, name: str) -> bool:
        return name == str(self.cells.columns.get_loc(name) + 1)

    def find(self, wanted: str | int, option: str) -> str:
        """The column that a user means by a name, or by a number counted from 1."""
        text = str(wanted).strip()
        if isinstance(wanted, str):
            alike = [name for name in self.names if _folded(name) == _folded(text)]
            if text in alike or len(alike) == 1:
                return text if text in alike else alike[0]
        if text.isdecimal() and 1 <= int(text) <= len(self.names):
            return self.names[int(text) - 1]
        raise DataError(f"{option}: there is no column {text!r}. {self.overview()}")

    def overview(self) -> str:
        """The columns with a value from each, for a user who must choose among them."""
        first = {name: self._spelling(self.cells.index[0], name) for name in self.names}
        shown = (
            f"{number}{'' if self.is_unnamed(name) else f' {name}'} ({first[name][:30]})"
            for number, name in enumerate(self.names, start=1)
        )
        return f"The columns and their first values are: {listing(shown, most=30)}."

    def fault(self, name: str, wrong: pd.Series, problem: str) -> DataError:
        """An error about the first cell of column `name` that is `wrong`."""
        row = wrong.idxmax()
        cell = self._spelling(row, name)[:40]
        place = f"{self.row_word.capitalize()} {row}, column {printable(name)}"
        return DataError(f"{place}: {cell!r} {problem}")

    def _spelling(self, row: int, name: str) -> str:
        cell = str(self.cells[name].loc[row])
        return self.first_dates.get(name, cell) if row == self.cells.index[0] else cell


def named(cells: pd.DataFrame, header: Sequence[object] = ()) -> pd.DataFrame:
    """`cells` under distinct names. A column that has none goes by its number."""
    given = [" ".join(str(name).split()) for name in header][: cells.shape[1]]
    given += [""] * (cells.shape[1] - len(given))
    names = [name or str(number) for number, name in enumerate(given, start=1)]
    while len(uses := Counter(names)) < len(names):
        names = [f"{name} ({n})" if uses[name] > 1 else name for n, name in enumerate(names, 1)]
    return cells.set_axis(names, axis="columns")


def listing(items: Iterable[object], most: int = 12) -> str:
    """A list for a message, cut short if it is long."""
    texts = [printable(item) for item in items]
    return ", ".join(texts[:most]) + (f" and {len(texts) - most:,} more" * (len(texts) > most))


def _folded(name: str) -> str:
    return unicodedata.normalize("NFKC", name).casefold()
