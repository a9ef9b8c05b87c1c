"""Telling which of the columns beside the time are variables, and reading their values."""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np
import pandas as pd

from echofold.data import markers
from echofold.io import axis, parts, vocabulary
from echofold.io.columns import Column
from echofold.io.table import Table, listing
from echofold.support.advice import option
from echofold.support.errors import DataError

_DATE_PARTS = "year", "month", "day", "hour", "minute", "second", "day_of_year"
_PART_LIKE = "|".join(names for _, names in vocabulary.PARTS.values())


def measurements(
    table: Table, free: list[Column], stamps: pd.Series | None, missing: Sequence[str]
) -> list[Column]:
    """The columns to forecast when the user names none."""
    numeric = [column for column in free if column.kind in ("numbers", "durations")]
    if not numeric:
        raise DataError(f"Found no column of numbers to forecast. {table.overview()}")
    reasons = {column: _objection(column, stamps) for column in free}
    reasons |= dict.fromkeys(parts.without_names(table.columns).values(), "part of the date")
    # A variable that climbs evenly beside the time is still the only thing to forecast.
    kept = [column for column in numeric if not reasons[column]] or numeric
    if len(kept) > 1 and reasons[kept[0]]:
        raise DataError(
            f"Every column looks like a time. Choose {option('columns')}. {table.overview()}"
        )
    reasons |= {column: _doubt(table, column, missing) for column in kept}
    reasons |= {} if any(not reasons[column] for column in kept) else dict.fromkeys(kept)
    left_out = defaultdict(list)
    for column in free:
        if reasons[column] and not (reasons[column] == "empty" and column.unnamed):
            left_out[reasons[column]].append(column)
    table.notes += [f"Left out: {listing(group)} ({why})." for why, group in left_out.items()]
    return [column for column in kept if not reasons[column]]


def _objection(column: Column, stamps: pd.Series | None) -> str | None:
    """Why a column should not be a variable unless the user asks for it."""
    if column.kind not in ("numbers", "durations"):
        return column.kind
    if _is_part_of_date(column, stamps):
        return "part of the date"
    is_named = column.kind == "numbers" and (column.is_named_time() or column.is_counter())
    if is_named or column.counts_evenly():
        return "a time or counter"
    if axis.is_numeric_date(column):
        return "dates"
    is_label = vocabulary.is_id(column.name) and column.counts_within(0, np.inf)
    return "an id" if is_label and column.values.nunique() == 1 else None


def _is_part_of_date(column: Column, stamps: pd.Series | None) -> bool:
    """Whether it is named so and is no measurement such as a day's rain, or repeats the stamps."""
    if vocabulary.part_named(column.name):
        return column.counts_within(0, np.inf) or column.runs_one_way()
    is_dated = stamps is not None and stamps.dtype.kind == "M"
    if stamps is None or not is_dated or not (column.unnamed or column.named(_PART_LIKE)):
        return False
    values, times = column.values.iloc[:1000], stamps.iloc[:1000].dt
    return any((values == getattr(times, part)).all() for part in _DATE_PARTS)


def _doubt(table: Table, column: Column, missing: Sequence[str]) -> str | None:
    """Why a column has nothing to forecast, or looks like a remark on the measurements."""
    named = pd.to_numeric(pd.Series(missing), errors="coerce").dropna()
    gaps = list(named) if missing else _markers(table, column)
    if gaps and np.isin(column.finite, gaps).all():
        return "empty"
    if not column.unnamed:
        return None
    if column.values.min() == column.values.max() or column.counts_within(0, 1):
        return "a flag or a constant"
    marker = None if missing else markers.doubtful_in(column.values.to_numpy())
    return None if marker is None else f"{marker:g} seems to mark gaps; see {option('missing')}"


def _markers(table: Table, column: Column) -> list[float]:
    """Those among its values that the file declares, and the usual ones."""
    declared = [marker for marker in table.markers if marker in column.finite]
    rest = column.values.mask(column.values.isin(declared)) if declared else column.values
    return declared + markers.found_in(rest.to_numpy())


def variables(table: Table, columns: list[Column], missing: Sequence[str]) -> pd.DataFrame:
    """These columns as floats, with NaN for every kind of gap."""
    found = {column.name: column.checked(missing) for column in columns}
    marked, doubted = defaultdict(list), defaultdict(list)
    for column in () if missing else columns:
        if gaps := _markers(table, column):
            found[column.name] = column.values.mask(column.values.isin(gaps))
            marked[listing(f"{marker:.7g}" for marker in gaps)].append(column)
        if (doubt := markers.doubtful_in(found[column.name].to_numpy())) is not None:
            doubted[int(doubt)].append(column)
    keep = option("missing", "none")
    if empty := [name for name, values in found.items() if np.isnan(values.to_numpy()).all()]:
        but = f" but markers, which {keep} keeps" if marked else ""
        raise DataError(
            f"Column {listing(empty)} has no values{but}. Choose other {option('columns')}."
        )
    table.notes += [
        f"Read as gaps: {marker} in column {listing(where)}. {keep} keeps every number."
        for marker, where in marked.items()
    ] + [
        f"If {marker} in column {listing(where)} marks a gap, pass {option('missing', marker)}."
        for marker, where in doubted.items()
    ]
    return pd.DataFrame(found, copy=False)
