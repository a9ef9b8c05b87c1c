"""A table with a row for each year and a column for each month or quarter, as one series."""

from dataclasses import replace

import numpy as np
import pandas as pd

from echofold.io import calendar, vocabulary
from echofold.io.columns import Columns
from echofold.io.table import Table, listing
from echofold.support.advice import option
from echofold.support.errors import DataError


def unfolded(columns: Columns, missing: list[str]) -> Table | None:
    """The table with a row for each month, or None if it is not of this kind."""
    table = columns.table
    numeric = columns.of_kind("numbers", table.names)
    year = next((n for n in numeric[:3] if _holds_years(columns, n)), None)
    months = _month_columns(columns, year) if year else {}
    if not year or not months:
        return None
    values = np.column_stack([columns.checked(name, missing) for name in months])
    labels = columns.of_kind("not numbers", table.names[: table.names.index(next(iter(months)))])
    ids = [n for n in numeric if vocabulary.is_id(n) and not columns.is_named_counter(n)]
    rows = table.cells[labels + ids].assign(year=columns.checked(year))
    cells = rows.loc[rows.index.repeat(len(months))].set_axis(pd.RangeIndex(1, values.size + 1))
    cells = cells.assign(month=np.tile([*months.values()], len(rows)), value=values.ravel())
    note = f"Columns {listing([*months][:1])} to {listing([*months][-1:])} are one series, by year."
    return replace(
        table, cells=cells, unnamed=set(), row_word="value", notes=[*table.notes, note],
        first_dates={}, sampling=None, index=None,
    )  # fmt: skip


def _holds_years(columns: Columns, name: str) -> bool:
    if vocabulary.names_part(name, "year"):
        return True
    return columns.counts_within(name, 1600, 2200) and columns.is_even(name, slack=0, share=0.8)


def _month_columns(columns: Columns, year: str) -> dict[str, int]:
    """The month of each column, less any yearly and seasonal means beside them."""
    names = columns.table.names
    later = [n for n in names[names.index(year) + 1 :] if n not in columns.table.unnamed]
    labelled = [calendar.month_of(f"m{n:0>2}" if n.isdecimal() else n) for n in later]
    for count in (12, 4):
        for start in range(len(later) - count + 1):
            months = [month for month in labelled[start : start + count] if month]
            spaced = set(np.diff(sorted(months))) == {12 // count}
            if len(months) == count and spaced and (count == 12 or len(later) < 12):
                return _within_year(dict(zip(later[start:], months, strict=False)))
    return _unnamed_months(columns, year)


def _within_year(months: dict[str, int]) -> dict[str, int]:
    steps = np.diff(list(months.values()))
    if steps.min() < 0 and (steps % 12 == 12 // len(months)).all():
        raise DataError(
            f"The columns {listing(months)} run past December, so it is unclear which year each "
            f"is in. Save the table with a row for each date, or choose {option('columns')}."
        )
    return months


def _unnamed_months(columns: Columns, year: str) -> dict[str, int]:
    """Twelve columns after a count of years, and perhaps their mean or sum."""
    names = [name for name in columns.of_kind("numbers", columns.table.names) if name != year]
    if len(names) not in (12, 13) or not columns.table.unnamed.issuperset(names):
        return {}
    if columns.values(year).diff().abs().median() != 1:
        return {}
    if len(names) == 13:
        total = pd.concat(map(columns.values, names[:12]), axis=1).sum(axis=1, skipna=False)
        if not total.corr(columns.values(names[12]), min_periods=3) > 0.9:
            return {}
    return {name: month for month, name in enumerate(names[:12], start=1)}
