"""One column of a file: what its cells hold, and how its values move from row to row."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from echofold.data.timeline import decimals_of
from echofold.io import dates, numbers, vocabulary
from echofold.io.output import printable
from echofold.support.advice import option
from echofold.support.arrays import Floats
from echofold.support.errors import DataError

_GLANCE = 2000
"""Rows enough to rule a column out, before all of a long one is looked at."""


@dataclass(eq=False)
class Column:
    name: str
    cells: pd.Series
    """Numbers, dates or text, indexed by the line or row that each came from."""
    unnamed: bool = False
    """Whether it goes by its number."""
    unit: str = ""
    decimal: str = "."
    row_word: str = "row"
    is_index: bool = False
    """Whether the file keeps it as its index, which is never a variable by default."""
    first: str | None = None
    """How the file spells the first cell, if that was read straight into a date."""

    def __str__(self) -> str:
        return self.name

    @cached_property
    def kind(self) -> str:
        """What it is meant to hold, even if a few of its cells do not."""
        cells = self.cells
        if pd.isna(cells.array[0]) and cells.isna().all():
            return "empty"
        # Some instruments list their settings beside the first rows of data.
        beside = self.unnamed and len(cells) > 100 and pd.isna(cells.array[-1])
        if beside and cells.iloc[30:].isna().all():
            return "remarks"
        if cells.dtype.kind in "iuf":
            return "numbers"
        if cells.dtype.kind in "Mm":
            return "dates" if cells.dtype.kind == "M" else "durations"
        if 2 * sum(map(numbers.is_number, self.sample)) >= len(self.sample) > 0:
            return "numbers"
        return dates.kind(self.sample) or "not numbers"

    @cached_property
    def sample(self) -> list[str]:
        """Up to about 200 filled cells from all along it."""
        spread = self.cells.iloc[:: len(self.cells) // _GLANCE + 1].dropna()
        filled = spread if len(spread) > 20 else self.cells.dropna()
        return list(dates.filled(filled.iloc[:: len(filled) // 200 + 1]))

    @cached_property
    def values(self) -> pd.Series:
        """As numbers, with NaN for whatever is not one."""
        if self.cells.dtype.kind in "iufb":
            return self.cells.astype(np.float64)
        if self.kind == "durations":
            return self.clock().dt.total_seconds()
        places, spellings = self.cells.factorize()
        parsed = [numbers.parse(str(cell), self.decimal) for cell in spellings]
        return pd.Series(np.array([*parsed, None], float)[places], self.cells.index, name=self.name)

    def checked(self, missing: Sequence[str] = ()) -> pd.Series:
        """The `values`, with `missing` as gaps, or an error about the first cell that is none."""
        cells, values = self.cells, self.values
        if cells.dtype.kind not in "iufb":
            unread = dates.filled(cells[values.isna()])
            advice = f"name it as a gap with {option('missing')}, or choose other"
            problem = f"is not a number. Correct it, {advice} {option('columns')}."
            self.refuse(~unread.isin(missing), problem)
        # In single precision, -999.9 equals only the same marker in single precision.
        stored = np.float32 if cells.dtype == np.float32 else np.float64
        for marker in missing:
            number = numbers.parse(marker, self.decimal) or numbers.parse(marker, ".")
            if number is not None:
                is_inf = math.isinf(number)
                values = values.mask(np.isinf(values) if is_inf else values == stored(number))
        advice = f"Correct it, or make it a gap with {option('missing', 'inf')}."
        self.refuse(np.isinf(values), f"is not finite. {advice}")
        return values

    def clock(self) -> pd.Series:
        """As times of day or durations, with NaT for its empty cells."""
        return self.timed(dates.read_clock(self.cells), "is not a time.")

    def timed(self, stamps: pd.Series, problem: str) -> pd.Series:
        """The `stamps` of its filled cells for every row, unless one of those gave none."""
        self.refuse(stamps.isna(), f"{problem} Correct it, or see {option('time')}.")
        return stamps.reindex(self.cells.index).rename(self.name)

    def refuse(self, wrong: pd.Series, problem: str) -> None:
        """Raise an error about the first cell that is `wrong`, if any is."""
        if wrong.any():
            row = wrong.idxmax()
            place = f"{self.row_word.capitalize()} {row}, column {printable(self)}"
            raise DataError(f"{place}: {self.spelling(row)!r} {problem}")

    def spelling(self, row: int) -> str:
        return ((row == self.cells.index[0] and self.first) or str(self.cells.loc[row]))[:40]

    def named(self, pattern: str) -> bool:
        return vocabulary.named(self.name, pattern)

    def mentions(self, pattern: str) -> bool:
        return vocabulary.mentions(self.name, pattern)

    @cached_property
    def finite(self) -> Floats:
        finite = np.isfinite(values := self.values.to_numpy())
        return values if finite.all() else values[finite]

    def counts_within(self, low: float, high: float) -> bool:
        """Whether it holds only whole numbers in this range."""
        whole = len(self.finite) > 0 and numbers.are_whole(self.finite)
        return bool(whole and low <= self.finite.min() and self.finite.max() <= high)

    def runs_one_way(self, ties: bool = False) -> bool:
        count, start = len(self.values), self.values.to_numpy()[:_GLANCE]
        if count > 10 * _GLANCE and min(_moves(start)) > _GLANCE / 4:
            return False
        moves, count = _moves(self.finite), len(self.finite)
        return count > 1 and (ties or sum(moves) > count / 20) and min(moves) <= 0.05 * sum(moves)

    def is_even(self, slack: float, share: float) -> bool:
        """Whether it runs one way, with a `share` of its steps alike within `slack` or rounding."""
        if not self.runs_one_way():
            return False
        spans, places = np.diff(self.finite), decimals_of(self.finite)
        usual = np.median(spans)
        rounding = 0 if places is None or abs(usual) < 2.5 * 0.1**places else 1.01 * 0.1**places
        alike = np.abs(spans - usual) <= max(slack * abs(usual), rounding)
        return bool(len(spans) > 1 and usual and alike.mean() >= share)

    def counts_evenly(self) -> bool:
        # A measurement may climb steadily too, so a column with a name must do so exactly.
        return self.is_even(0.06, share=0.8) if self.unnamed else self.is_even(1e-6, share=0.98)

    def is_named_time(self) -> bool:
        may_be = vocabulary.may_be_time(self.name)
        return self.named(vocabulary.TIME) or (may_be and self.runs_one_way())

    def is_counter(self) -> bool:
        return self.is_index or (self.named(vocabulary.COUNTER) and self.is_even(0, share=0.5))


def of_kind(kind: str, columns: Iterable[Column]) -> list[Column]:
    return [column for column in columns if column.kind == kind]


def repeats(*columns: Column) -> float:
    """The share of the first and last rows that these columns do not tell apart."""
    is_short = len(columns[0].cells) <= 2 * _GLANCE
    rows = slice(None) if is_short else np.r_[:_GLANCE, -_GLANCE:0]
    ends = pd.DataFrame({column.name: column.cells.iloc[rows] for column in columns})
    return float(ends.dropna().duplicated().sum() / len(ends))


def _moves(values: Floats) -> tuple[int, int]:
    """How many steps go up, and how many down."""
    earlier, later = values[:-1], values[1:]
    return int(np.count_nonzero(later > earlier)), int(np.count_nonzero(later < earlier))
