"""From a user's file to an even series, with notes on what was decided.

The steps are the same for every file: open it as a table, find the time, the ids and the variables
among its columns, and arrange the rows on an even axis.
"""

from collections.abc import Sequence
from numbers import Real
from typing import Any

import pandas as pd

from echofold.io import arranging, axis, formats, groups, roles, wide
from echofold.io.columns import Columns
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

    Returns:
        Floats shaped (time, variable), with NaN for gaps, on an even time axis, oldest first. A
        long table has a column for each id, or for each (variable, id) if it has several
        variables, so that `stack()` turns it or its forecast back into the long form. In `attrs`,
        "notes" lists what was decided, "units" has the unit of each column that has one, and
        "variables", "inputs" and "group" name the columns in those roles.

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
    facts = Columns(formats.load(source, request))
    months = wide.unfolded(facts, markers) if (columns, time, inputs) == (None,) * 3 else None
    facts = Columns(months) if months else facts
    table = facts.table

    chosen, known = _find_all(table, columns, "columns"), _find_all(table, inputs, "inputs")
    ids = _find_all(table, group, "group")
    free = _without(table.names, chosen + known + ids)
    if time is None:
        times = axis.found(facts, free, ids or groups.candidates(facts, free), day_first)
    else:
        times = axis.given(facts, _find_all(table, time, "time"), day_first)
    free = _without(free, times.columns)
    if group is None:
        ids = groups.found(facts, free, times.stamps, resampling=resample is not None)
    table.notes.append(_time_note(table, times))

    chosen = chosen or roles.measurements(facts, _without(free, ids), times.stamps, markers)
    if not (names := _without(chosen, known + ids)):
        raise DataError(f"No variable is left. Choose the variables with {option('columns')}.")
    frame = roles.variables(facts, names + known, markers)
    table.notes.append(f"Variable{'s' * (len(names) > 1)}: {listing(names)}.")
    table.notes += [f"Known inputs: {listing(known)}."] * bool(known)
    frame = arranging.arranged(frame, table, times, ids, resample)
    # The rest of the last year, which a table by months must fill with something, is yet to come.
    frame = frame.loc[frame.first_valid_index() : frame.last_valid_index()] if months else frame
    return _described(frame, table, names, known, ids)


def _several(value: Any) -> list[Any]:
    if value is None:
        return []
    return [value] if isinstance(value, str | Real) else list(value)


def _without(names: Sequence[str], taken: Sequence[str]) -> list[str]:
    others = set(taken)
    return [name for name in names if name not in others]


def _find_all(table: Table, wanted: Names, argument: str) -> list[str]:
    """Columns by name or number. Commas divide a list, unless they are part of a name."""
    if argument in ("time", "group") and str(wanted).lower() == "none":
        return []
    found = []
    for item in _several(wanted):
        if isinstance(item, str):
            parts = [item] if item in table.cells else item.split(",")
            found += [table.find(part, argument) for part in parts]
        else:
            found.append(table.find(int(item), argument))
    return list(dict.fromkeys(found))


def _time_note(table: Table, times: axis.Axis) -> str:
    if times.stamps is None:
        return "Time: no column, so the rows are steps from 0."
    if table.sampling and times.stamps.name not in times.columns and len(times.columns) < 2:
        return f"Time: steps of {table.sampling.step:g}, as the header says."
    return f"Time: column{'s' * (len(times.columns) > 1)} {listing(times.columns)}."


def _described(
    frame: pd.DataFrame, table: Table, names: list[str], known: list[str], ids: list[str]
) -> pd.DataFrame:
    """The frame with its `attrs`, and for one variable of several series, only their ids."""
    sources = frame.columns.get_level_values(0)
    if ids:
        series = frame.columns.droplevel(0)
        table.notes.append(f"Series by {listing(ids)}: {listing(series.unique())}.")
        frame = frame.set_axis(series, axis="columns") if len(names + known) == 1 else frame
    gaps = frame.isna().to_numpy().any(axis=1)
    if gaps.any():
        first = frame.index[gaps.argmax()]
        table.notes.append(f"Gaps: {gaps.sum():,} of {len(frame):,} rows, the first at {first}.")
    origins = dict(zip(frame.columns, sources, strict=True))
    frame.attrs = {
        "notes": table.notes,
        "units": {label: table.units[n] for label, n in origins.items() if n in table.units},
        "variables": names,
        "inputs": [label for label, name in origins.items() if name in known],
        "group": ids,
    }
    return frame
