"""From a user's file to an even series, with notes on what was decided.

The steps are the same for every file: open it as a table, find the time, the ids and the variables
among its columns, and arrange the rows on an even axis.
"""

from collections.abc import Sequence
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from echofold.data.timeline import usual_step
from echofold.io import arranging, axis, formats, groups, roles, wide
from echofold.io.columns import Column
from echofold.io.table import Request, Table, listing
from echofold.support import checks
from echofold.support.advice import option
from echofold.support.errors import DataError
from echofold.support.files import PathLike

Names = str | int | Sequence[str | int] | None


def read(
    source: PathLike,
    *,
    columns: Names = None,
    time: Names = None,
    group: Names = None,
    missing: str | float | Sequence[str | float] | None = None,
    resample: str | float | None = None,
    decimal: str | None = None,
    day_first: bool | None = None,
    sheet: str | int | None = None,
    inputs: Names = None,
    covariates: Names = None,
) -> pd.DataFrame:
    """Read a series from a file, or from standard input for "-".

    Args:
        columns: The variables, by name or by number from 1. By default, all measurements.
        time: The time column, several that make up the time, or "none". By default it is found.
        group: The id column of a long table that holds several series, several such columns, or
            "none". By default, one that explains why times are repeated.
        missing: One or more values that mark a gap. By default, a code such as -999 or 9999 does
            if it lies far from the rest of its column. "none" keeps every number.
        resample: Average onto an even grid with this step, such as "1h" or 0.5.
        decimal: The decimal mark, "." or ",", where the file leaves it in doubt.
        day_first: Whether 01/02/2024 is in February, where the file leaves it in doubt.
        sheet: The sheet of a workbook, the array of a MATLAB or HDF5 file, or the group of a TDMS
            file, by name or number.
        inputs: Further columns, which drive the system.
        covariates: Further columns, which are known only up to now.

    Returns:
        Floats shaped (time, variable), with NaN for gaps, on an even time axis, oldest first. A
        long table has a column for each id, or for each (variable, id) if it has several
        variables, so that `stack()` turns it or its forecast back into the long form. In `attrs`,
        "notes" lists what was decided, "units" has the unit of each column that has one, and
        "variables", "inputs", "covariates" and "group" name the columns in those roles.

    Example:
        >>> import pathlib, tempfile
        >>> import echofold as ef
        >>> with tempfile.TemporaryDirectory() as folder:
        ...     path = pathlib.Path(folder, "buoy.csv")
        ...     _ = path.write_text("date,wave\\n20240103,1.5\\n20240102,-999\\n20240101,1.25")
        ...     frame = ef.read(path)
        >>> frame["wave"].tolist(), str(frame.index[0].date())
        ([1.25, nan, 1.5], '2024-01-01')
    """
    if decimal is not None:
        checks.choice("decimal mark", decimal, (".", ","))
    markers = [str(marker).strip() for marker in _several(missing)]
    request = Request(None if sheet is None else str(sheet), decimal, markers, _several(columns))
    table = formats.load(source, request)
    unasked = (columns, time, inputs, covariates) == (None,) * 4
    months = wide.unfolded(table, markers) if unasked else None
    table = months or table

    chosen, known = _find_all(table, columns, "columns"), _find_all(table, inputs, "inputs")
    ids, helping = _find_all(table, group, "group"), _find_all(table, covariates, "covariates")
    if both := [column for column in helping if column in known + ids]:
        raise DataError(f"Column {listing(both)} is given two roles. Leave it out of one option.")
    free = _without(table.columns, chosen + helping + known + ids)
    if time is None:
        times = axis.found(table, free, ids or groups.candidates(free), day_first)
    else:
        times = axis.given(table, _find_all(table, time, "time"), day_first)
    free = _without(free, times.columns)
    if group is None:
        ids = groups.found(free, times.stamps, resampling=resample is not None)
    table.notes.append(_time_note(table, times))

    chosen = chosen or roles.measurements(table, _without(free, ids), times.stamps, markers)
    if not (chosen := _without(chosen, helping + known + ids)):
        raise DataError(f"No variable is left. Choose the variables with {option('columns')}.")
    frame = arranging.indexed(roles.variables(table, chosen + helping + known, markers), times, ids)
    table.notes.append(f"Variable{'s' * (len(chosen) > 1)}: {listing(chosen)}.")
    table.notes += [f"Covariates: {listing(helping)}."] * bool(helping)
    table.notes += [f"Known inputs: {listing(known)}."] * bool(known)
    if resample is None:
        frame = arranging.evened(frame, table)
    else:
        frame = arranging.averaged(frame, table, resample, times.unit)
    # The rest of the last year, which a table by months must fill with something, is yet to come.
    frame = frame.loc[frame.first_valid_index() : frame.last_valid_index()] if months else frame
    names = ([column.name for column in role] for role in (chosen, helping, known, ids))
    return _described(frame, table, *names)


def _several(value: Any) -> list[Any]:
    if value is None:
        return []
    return [value] if isinstance(value, str | Real) else list(value)


def _without(columns: list[Column], taken: list[Column]) -> list[Column]:
    others = set(taken)
    return [column for column in columns if column not in others]


def _find_all(table: Table, wanted: Names, argument: str) -> list[Column]:
    """Columns by name or number. Commas divide a list, unless they are part of a name."""
    if argument in ("time", "group") and str(wanted).lower() == "none":
        return []
    names = {column.name for column in table.columns}
    items: list[str | int] = []
    for item in _several(wanted):
        items += item.split(",") if isinstance(item, str) and item not in names else [item]
    return list(dict.fromkeys(table.find(item, argument) for item in items))


def _time_note(table: Table, times: axis.Axis) -> str:
    if times.stamps is None:
        return "Time: no column, so the rows are steps from 0."
    if table.sampling and listing(times.columns) != times.stamps.name and not times.columns[1:]:
        return f"Time: steps of {table.sampling.step:g}, as the header says."
    return f"Time: column{'s' * (len(times.columns) > 1)} {listing(times.columns)}."


def _described(
    frame: pd.DataFrame,
    table: Table,
    names: list[str],
    helping: list[str],
    known: list[str],
    ids: list[str],
) -> pd.DataFrame:
    """The frame with its `attrs`, and for one variable of several series, only their ids."""
    sources = frame.columns.get_level_values(0)
    if ids:
        series = frame.columns.droplevel(0)
        table.notes.append(f"Series by {listing(ids)}: {listing(series.unique())}.")
        frame = (
            frame.set_axis(series, axis="columns") if len(names + helping + known) == 1 else frame
        )
    table.notes += _gap_notes(frame)
    units = {column.name: column.unit for column in table.columns if column.unit}
    origins = dict(zip(frame.columns, sources, strict=True))
    frame.attrs = {
        "notes": table.notes,
        "units": {label: units[n] for label, n in origins.items() if n in units},
        "variables": names,
        "inputs": [label for label, name in origins.items() if name in known],
        "covariates": [label for label, name in origins.items() if name in helping],
        "group": ids,
    }
    return frame


def _gap_notes(frame: pd.DataFrame) -> list[str]:
    absent = frame.isna().to_numpy()
    if not absent.any():
        return []
    gaps = absent.any(axis=1)
    notes = [f"Gaps: {gaps.sum():,} of {len(frame):,} rows, the first at {frame.index[gaps][0]}."]
    # A sensor that reports more slowly than its logger leaves no two samples in a row.
    filled = np.flatnonzero(~absent.all(axis=1))
    if len(filled) > 10 and (spacing := np.diff(filled).min()) > 1:
        step = usual_step(frame.index[::spacing])
        notes.append(f"No two rows in turn have values. {option('resample', step)} keeps them all.")
    return notes
