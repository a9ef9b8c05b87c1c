"""What the values in a table's columns are, and how they move from row to row."""

from collections.abc import Sequence
from functools import cache

import numpy as np
import pandas as pd

from echofold.data.timeline import decimals_of
from echofold.io import dates, numbers, vocabulary
from echofold.io.table import Table
from echofold.support.arrays import Floats

_GLANCE = 2000
"""Rows enough to rule a column out, before all of a long one is looked at."""


class Columns:
    """Facts about the columns of one table, each worked out once."""

    def __init__(self, table: Table) -> None:
        self.table = table
        self.kinds = {name: self._kind(name) for name in table.names}
        self.values = cache(self._values)
        self._finite = cache(lambda name: _finite(self.values(name).to_numpy()))

    def of_kind(self, kind: str, among: Sequence[str]) -> list[str]:
        return [name for name in among if self.kinds[name] == kind]

    def checked(self, name: str, missing: Sequence[str] = ()) -> pd.Series:
        """The numbers in a column, or an error about its first cell that is none."""
        if self.kinds[name] == "durations":
            return self.values(name)
        return numbers.strictly(self.table, name, self.values(name), missing)

    def counts_within(self, name: str, low: float, high: float) -> bool:
        """Whether a column holds only whole numbers in this range."""
        values = self._finite(name)
        inside = len(values) > 0 and low <= values.min() and values.max() <= high
        return bool(inside and numbers.are_whole(values))

    def repeat(self, names: Sequence[str]) -> float:
        """The share of the first and last rows that these columns do not tell apart."""
        cells = self.table.cells[list(names)]
        ends = cells if len(cells) <= 2 * _GLANCE else cells.iloc[np.r_[:_GLANCE, -_GLANCE:0]]
        return float(ends.dropna().duplicated().sum() / len(ends))

    def runs_one_way(self, name: str, ties: bool = False) -> bool:
        values = self._finite(name)
        if len(values) > 10 * _GLANCE and _turns(values[:_GLANCE]) > _GLANCE / 4:
            return False
        moves = np.count_nonzero(values[1:] != values[:-1])
        moving = ties or moves > len(values) / 20
        return bool(len(values) > 1 and moving and _turns(values) <= 0.05 * moves)

    def runs_one_way_for_each(self, name: str, ids: Sequence[str]) -> bool:
        """Whether it runs one way among the rows of each value in one of the columns `ids`."""
        for other in ids:
            steps = self.values(name).groupby(self.table.cells[other], observed=True).diff()
            if max((steps > 0).mean(), (steps < 0).mean()) >= 0.95 * steps.notna().mean() > 0.5:
                return True
        return False

    def only_rises(self, name: str) -> bool:
        return bool((np.diff(self._finite(name)) > 0).all())

    def is_even(self, name: str, slack: float, share: float) -> bool:
        """Whether it runs one way, with a `share` of its steps alike within `slack` or rounding."""
        if not self.runs_one_way(name):
            return False
        spans = np.diff(self._finite(name))
        usual = np.median(spans)
        places = decimals_of(self._finite(name))
        rounding = 0 if places is None or abs(usual) < 2.5 * 0.1**places else 1.01 * 0.1**places
        alike = np.abs(spans - usual) <= max(slack * abs(usual), rounding)
        return bool(len(spans) > 1 and usual and alike.mean() >= share)

    def counts_evenly(self, name: str) -> bool:
        # A measurement may climb steadily too, so a column with a name must do so exactly.
        if name in self.table.unnamed:
            return self.is_even(name, slack=0.06, share=0.8)
        return self.is_even(name, slack=1e-6, share=0.98)

    def is_named_time(self, name: str) -> bool:
        if vocabulary.is_plainly_time(name):
            return True
        return vocabulary.may_be_time(name) and self.runs_one_way(name)

    def is_named_counter(self, name: str) -> bool:
        return vocabulary.is_counter(name) and self.is_even(name, slack=0, share=0.5)

    def _values(self, name: str) -> pd.Series:
        if self.kinds[name] == "durations":
            return dates.read_clock(self.table, name).dt.total_seconds()
        return numbers.loosely(self.table, name)

    def _kind(self, name: str) -> str:
        cells = self.table.cells[name]
        if pd.isna(cells.array[0]) and cells.isna().all():
            return "empty"
        # Some instruments list their settings beside the first rows of data.
        beside = name in self.table.unnamed and len(cells) > 100 and pd.isna(cells.array[-1])
        if beside and cells.iloc[30:].isna().all():
            return "remarks"
        return "numbers" if numbers.holds_numbers(cells) else dates.kind(cells) or "not numbers"


def _finite(values: Floats) -> Floats:
    finite = np.isfinite(values)
    return values if finite.all() else values[finite]


def _turns(values: Floats) -> int:
    """How many steps go against the usual direction."""
    earlier, later = values[:-1], values[1:]
    return int(min(np.count_nonzero(later > earlier), np.count_nonzero(later < earlier)))
