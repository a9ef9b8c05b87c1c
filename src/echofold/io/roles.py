"""Telling which of the columns beside the time are variables, and reading their values."""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np
import pandas as pd

from echofold.io import axis, calendar, markers, parts, vocabulary
from echofold.io.columns import Columns
from echofold.io.table import listing
from echofold.support.advice import option
from echofold.support.errors import DataError

_DATE_PARTS = "year", "month", "day", "hour", "minute", "second", "day_of_year"


def measurements(
    columns: Columns, free: Sequence[str], stamps: pd.Series | None, missing: Sequence[str]
) -> list[str]:
    """The columns to forecast when the user names none."""
    table = columns.table
    numeric = [name for name in free if columns.kinds[name] in ("numbers", "durations")]
    if not numeric:
        raise DataError(f"Found no column of numbers to forecast. {table.overview()}")
    reasons = {name: _objection(columns, name, stamps) for name in free}
    reasons |= dict.fromkeys(parts.without_names(columns, table.names).values(), "part of the date")
    # A variable that climbs evenly beside the time is still the only thing to forecast.
    names = [name for name in numeric if not reasons[name]] or numeric
    if len(names) > 1 and reasons[names[0]]:
        raise DataError(
            f"Every column looks like a time. Choose {option('columns')}. {table.overview()}"
        )
    reasons |= {name: _doubt(columns, name, missing) for name in names}
    names = [name for name in names if not reasons[name]] or names
    left_out, kept = defaultdict(list), set(names)
    for name in free:
        if name not in kept and not (reasons[name] == "empty" and name in table.unnamed):
            left_out[reasons[name]].append(name)
    table.notes += [f"Left out: {listing(group)} ({why})." for why, group in left_out.items()]
    return names


def _objection(columns: Columns, name: str, stamps: pd.Series | None) -> str | None:
    """Why a column should not be a variable unless the user asks for it."""
    if columns.kinds[name] not in ("numbers", "durations"):
        return columns.kinds[name]
    if _is_named_part(columns, name) or _repeats_date(columns, name, stamps):
        return "part of the date"
    if columns.kinds[name] == "durations":
        return "a time or counter" if columns.counts_evenly(name) else None
    counts = columns.is_named_time, columns.is_named_counter, columns.counts_evenly
    if name == columns.table.index or any(test(name) for test in counts):
        return "a time or counter"
    if axis.is_numeric_date(columns, name):
        return "dates"
    is_label = vocabulary.is_id(name) and columns.counts_within(name, 0, np.inf)
    return "an id" if is_label and columns.values(name).nunique() == 1 else None


def _is_named_part(columns: Columns, name: str) -> bool:
    """Whether it is named like a part of the date, and is no measurement such as a day's rain."""
    if not vocabulary.part_named(name):
        return False
    return columns.counts_within(name, 0, np.inf) or columns.runs_one_way(name)


def _repeats_date(columns: Columns, name: str, stamps: pd.Series | None) -> bool:
    suspect = name in columns.table.unnamed or any(
        vocabulary.may_name_part(name, part) for part in calendar.RANGES
    )
    if stamps is None or stamps.dtype.kind != "M" or not suspect:
        return False
    values, times = columns.values(name).iloc[:1000], stamps.iloc[:1000].dt
    return any((values == getattr(times, part)).all() for part in _DATE_PARTS)


def _doubt(columns: Columns, name: str, missing: Sequence[str]) -> str | None:
    """Why a column has nothing to forecast, or looks like a remark on the measurements."""
    values = columns.values(name)
    gaps = _markers(columns, values, missing)
    if gaps and (values.isin(gaps) | values.isna()).all():
        return "empty"
    if name not in columns.table.unnamed:
        return None
    if values.min() == values.max() or columns.counts_within(name, 0, 1):
        return "a flag or a constant"
    marker = None if missing else markers.doubtful_in(values.to_numpy())
    return None if marker is None else f"{marker:g} seems to mark gaps; see {option('missing')}"


def _markers(columns: Columns, values: pd.Series, missing: Sequence[str]) -> list[float]:
    """The values that are gaps: those that the user names, or else the file's and usual ones."""
    if missing:
        return list(pd.to_numeric(pd.Series(missing), errors="coerce").dropna())
    declared = [marker for marker in columns.table.markers if (values == marker).any()]
    rest = values.mask(values.isin(declared)) if declared else values
    return declared + markers.found_in(rest.to_numpy())


def variables(columns: Columns, names: Sequence[str], missing: Sequence[str]) -> pd.DataFrame:
    """These columns as floats, with NaN for every kind of gap."""
    found = {name: columns.checked(name, missing) for name in names}
    marked, doubted = defaultdict(list), defaultdict(list)
    for name in () if missing else names:
        if gaps := _markers(columns, found[name], missing):
            found[name] = found[name].mask(found[name].isin(gaps))
            marked[listing(f"{marker:.7g}" for marker in gaps)].append(name)
        if (doubt := markers.doubtful_in(found[name].to_numpy())) is not None:
            doubted[int(doubt)].append(name)
    keep = option("missing", "none")
    if empty := [name for name in names if np.isnan(np.fmin.reduce(found[name].to_numpy()))]:
        but = f" but markers, which {keep} keeps" if marked else ""
        raise DataError(
            f"Column {listing(empty)} has no values{but}. Choose other {option('columns')}."
        )
    columns.table.notes += [
        f"Read as gaps: {marker} in column {listing(where)}. {keep} keeps every number."
        for marker, where in marked.items()
    ] + [
        f"If {marker} in column {listing(where)} marks a gap, pass {option('missing', marker)}."
        for marker, where in doubted.items()
    ]
    return pd.DataFrame(found, copy=False)
