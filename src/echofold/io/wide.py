"""A table with a row for each year and a column for each month or quarter, as one series."""

from dataclasses import replace

import numpy as np
import pandas as pd

from echofold.io import calendar, vocabulary
from echofold.io.columns import Column, of_kind
from echofold.io.table import Table, listing
from echofold.support.advice import option
from echofold.support.errors import DataError


def unfolded(table: Table, missing: list[str]) -> Table | None:
    """The table with a row for each month, or None if it is not of this kind."""
    numeric = of_kind("numbers", table.columns)
    year = next(filter(_holds_years, numeric[:3] + numeric[-1:]), None) if numeric[3:] else None
    if not year or not (months := _named_months(table, year) or _unnamed_months(numeric, year)):
        return None
    first, *_, last = months
    ids = of_kind("not numbers", table.columns[: table.columns.index(first)])
    ids += [c for c in numeric if vocabulary.is_id(c.name) and not c.is_counter()]
    rows = pd.DataFrame({c.name: c.cells for c in ids} | {"year": year.checked()})
    cells = rows.loc[rows.index.repeat(len(months))].reset_index(drop=True)
    cells["month"] = np.tile([*months.values()], len(rows))
    cells["value"] = np.column_stack([column.checked(missing) for column in months]).ravel()
    columns = [replace(c, row_word="value") for c in Table.of(cells, list(cells)).columns]
    note = f"Columns {listing([first])} to {listing([last])} are one series, by year."
    return Table(columns, markers=table.markers, notes=[*table.notes, note])


def _holds_years(column: Column) -> bool:
    is_named = vocabulary.part_named(column.name) == "year"
    return is_named or (column.counts_within(1600, 2200) and column.is_even(slack=0, share=0.8))


def _named_months(table: Table, year: Column) -> dict[Column, int]:
    """The month of each column, less any yearly and seasonal means beside them."""
    later = [c for c in table.columns if not c.unnamed and c is not year]
    labelled = [
        calendar.month_of(f"m{c.name:0>2}" if c.name.isdecimal() else c.name) for c in later
    ]
    count = 12 if len(later) >= 12 else 4
    for start in range(min(len(later) - count + 1, 12)):
        months = [month for month in labelled[start : start + count] if month]
        if len(months) < count or set(np.diff(sorted(months))) != {12 // count}:
            continue
        if months != sorted(months) and (np.diff(months) % 12 == 12 // count).all():
            raise DataError(
                f"The columns {listing(later[start : start + count])} run past December, so it is "
                "unclear which year each is in. Save the table with a row for each date, or "
                f"choose {option('columns')}."
            )
        return dict(zip(later[start:], months, strict=False))
    return {}


def _unnamed_months(numeric: list[Column], year: Column) -> dict[Column, int]:
    """Twelve columns after a count of years, and perhaps their mean or sum."""
    rest = [column for column in numeric if column is not year]
    fits = len(rest) in (12, 13) and all(column.unnamed for column in rest)
    if not fits or year.values.diff().abs().median() != 1:
        return {}
    total = pd.concat([column.values for column in rest[:12]], axis=1).sum(axis=1, skipna=False)
    if len(rest) == 13 and not total.corr(rest[12].values, min_periods=3) > 0.9:
        return {}
    return {column: month for month, column in enumerate(rest[:12], start=1)}
