"""From a user's file to an even series, with notes on what was decided."""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np
import pandas as pd

from echofold.data.timeline import regularize
from echofold.io import axis, formats, numbers
from echofold.io.output import printable
from echofold.io.roles import PLAIN_MARKER, Roles
from echofold.io.table import Table, listing
from echofold.support import checks
from echofold.support.errors import DataError
from echofold.support.files import PathLike


def read(
    source: PathLike,
    *,
    columns: Sequence[str | int] | None = None,
    time: str | int | None = None,
    missing: str | float | Sequence[str | float] | None = None,
    resample: str | float | None = None,
    decimal: str | None = None,
    day_first: bool | None = None,
    sheet: str | int | None = None,
    inputs: Sequence[str | int] | None = None,
) -> pd.DataFrame:
    """Read a series from a file, or from standard input for "-".

    The result has a float column for each variable, NaN for gaps, and an even time axis, oldest
    first. `frame.attrs["notes"]` lists what was decided on the way.

    Args:
        columns: The variables, by name or by number from 1. By default, all measurements.
        time: The time column, several joined by commas, or "none". By default it is found.
        missing: One or more values that mark a gap. By default, a code such as -999 does if it
            lies far below the rest of its column. "none" keeps every number.
        resample: Average onto an even grid with this step, such as "1h" or 0.5.
        decimal: The decimal mark, "." or ",", where the file leaves it in doubt.
        day_first: Whether 01/02/2024 is in February, where the file leaves it in doubt.
        sheet: The sheet of a workbook or the array of a MATLAB file, by name or number.
        inputs: Further columns, which drive the system. `frame.attrs["inputs"]` lists their names.
    """
    if decimal is not None:
        checks.choice("decimal mark", decimal, (".", ","))
    markers = [str(marker).strip() for marker in _several(missing)]
    table = formats.load(source, None if sheet is None else str(sheet), decimal, markers)
    roles = Roles(table)
    chosen = _find_all(table, _several(columns), "--columns")
    known = _find_all(table, _several(inputs), "--inputs")
    times = _time_columns(roles, time, chosen + known)
    stamps = axis.stamps_from(roles, times, day_first) if times else None
    if times:
        table.notes.append(f"Time: column{'s' * (len(times) > 1)} {listing(times)}.")
    else:
        table.notes.append("Time: no column, so the rows are steps from 0.")
    names = [
        n for n in chosen or _measurements(roles, times, known, stamps, markers) if n not in known
    ]
    if not names:
        raise DataError("Every column is an input. Choose the variables with --columns.")
    frame = _variables(roles, names + known, markers)
    table.notes.append(f"Variable{'s' * (len(names) > 1)}: {listing(names)}.")
    table.notes += [f"Known inputs: {listing(known)}."] * bool(known)
    if stamps is None:
        frame = frame.set_axis(pd.RangeIndex(len(frame), name="step"))
    else:
        frame = _on_stamps(frame, stamps, table, times[-1])
    frame = _even(frame, resample, table.notes)
    frame.attrs = {"notes": table.notes + _gap_notes(frame), "inputs": known}
    return frame


def _several(value: str | float | Sequence[str | float] | None) -> list[str | float]:
    if value is None:
        return []
    return [value] if isinstance(value, str | int | float) else list(value)


def _find_all(table: Table, wanted: Sequence[str | float], option: str) -> list[str]:
    """Columns by name or number. Commas divide a list, unless they are part of a name."""
    found = []
    for item in wanted:
        if isinstance(item, str):
            parts = [item] if item in table.names else item.split(",")
            found += [table.find(part, option) for part in parts]
        else:
            found.append(table.find(int(item), option))
    return list(dict.fromkeys(found))


def _time_columns(roles: Roles, time: str | int | None, variables: list[str]) -> list[str]:
    if time is None:
        return roles.time_columns(variables)
    return [] if str(time).lower() == "none" else _find_all(roles.table, [time], "--time")


def _measurements(
    roles: Roles, times: list[str], known: list[str], stamps: pd.Series | None, markers: list[str]
) -> list[str]:
    """The columns to forecast when the user names none."""
    table = roles.table
    others = [name for name in table.names if name not in times + known]
    numeric = roles.of_kind("numbers", others)
    if not numeric:
        raise DataError(f"Found no column of numbers to forecast. {table.overview()}")
    reasons = {name: roles.objection(name, stamps) for name in others}
    # A variable that climbs evenly beside the time is still the only thing to forecast.
    names = [name for name in numeric if not reasons[name]] or numeric
    if len(names) > 1 and reasons[names[0]]:
        raise DataError(f"Every column looks like a time. Choose --columns. {table.overview()}")
    reasons |= {name: roles.doubt(name, markers) for name in names}
    names = [name for name in names if not reasons[name]] or names
    left_out = defaultdict(list)
    for name in sorted(set(others) - set(names), key=table.cells.columns.get_loc):
        if not (reasons[name] == "empty" and table.is_unnamed(name)):
            left_out[reasons[name]].append(name)
    table.notes += [f"Left out: {listing(group)} ({why})." for why, group in left_out.items()]
    return names


def _variables(roles: Roles, names: list[str], markers: list[str]) -> pd.DataFrame:
    table = roles.table
    frame = pd.DataFrame({n: numbers.strictly(table, n, roles.values(n), markers) for n in names})
    if empty := list(frame.columns[frame.isna().all()]):
        raise DataError(f"Column {listing(empty)} has no values. Choose other --columns.")
    return frame if markers else _without_usual_markers(frame, roles)


def _without_usual_markers(frame: pd.DataFrame, roles: Roles) -> pd.DataFrame:
    """Make gaps of a code such as -999, and point out one that could also be a value."""
    marked = defaultdict(list)
    for name in frame.columns:
        if (marker := roles.marker(name)) is not None:
            marked[marker].append(name)
    for marker, names in marked.items():
        place = f"{marker:g} in column {listing(names)}"
        if marker <= PLAIN_MARKER:
            frame[names] = frame[names].replace(marker, np.nan)
            roles.table.notes.append(f"Read as gaps: {place}. --missing none keeps it as a value.")
        else:
            roles.table.notes.append(f"If {place} marks a gap, pass --missing {marker:g}.")
    return frame


def _on_stamps(frame: pd.DataFrame, stamps: pd.Series, table: Table, name: str) -> pd.DataFrame:
    if stamps.hasnans:
        if (row := frame[stamps.isna()].first_valid_index()) is not None:
            raise DataError(
                f"{table.row_word.capitalize()} {row} has values but no time in column "
                f"{printable(name)}. Fill it in, remove the row, or pass --time none."
            )
        frame, stamps = frame[stamps.notna()], stamps.dropna()
    return frame.set_axis(pd.Index(stamps.astype("int64") if stamps.dtype.kind in "iu" else stamps))


def _even(frame: pd.DataFrame, resample: str | float | None, notes: list[str]) -> pd.DataFrame:
    if resample is not None:
        even = axis.resampled(frame, resample)
        notes.append(f"Averaged {len(frame):,} rows into {len(even):,} steps of {resample}.")
        return even
    if not frame.index.is_monotonic_increasing:
        order = "newest first" if frame.index.is_monotonic_decreasing else "out of order"
        notes.append(f"The rows were {order}, and are now oldest first.")
    even = regularize(frame)
    if skipped := len(even) - len(frame):
        notes.append(f"Skipped times, now gaps: {skipped:,}.")
    return even


def _gap_notes(frame: pd.DataFrame) -> list[str]:
    gaps = frame.isna().any(axis="columns")
    if not gaps.any():
        return []
    return [f"Gaps: {gaps.sum():,} of {len(frame):,} rows, the first at {gaps.idxmax()}."]
