"""Putting the rows of a table on an even time axis, oldest first, with a column for each series."""

import pandas as pd

from echofold.data.timeline import check_unique, regularize
from echofold.io import groups, resampling
from echofold.io.axis import Axis
from echofold.io.table import Table, listing
from echofold.support.advice import option
from echofold.support.errors import DataError


def arranged(
    frame: pd.DataFrame, table: Table, axis: Axis, ids: list[str], resample: str | float | None
) -> pd.DataFrame:
    """The variables in `frame`, whose rows are those of the `table`, as an even series."""
    frame = _indexed(frame, table, axis, ids)
    if resample is not None:
        even = _resampled(frame, table, resample, axis.unit)
        table.notes.append(f"Averaged {len(frame):,} rows into {len(even):,} steps of {resample}.")
        return even
    remedy = _Remedy(frame.index.get_level_values(0), grouped=bool(ids))
    if ids:
        check_unique(frame.index, remedy)
        frame = groups.side_by_side(frame)
    elif not frame.index.is_monotonic_increasing and table.row_word != "value":
        order = "newest first" if frame.index.is_monotonic_decreasing else "out of order"
        table.notes.append(f"The rows were {order}, and are now oldest first.")
    even = regularize(frame, remedy)
    if skipped := len(even) - len(frame):
        table.notes.append(f"Skipped times, now gaps: {skipped:,}.")
    return even


def _indexed(frame: pd.DataFrame, table: Table, axis: Axis, ids: list[str]) -> pd.DataFrame:
    """The rows under their time, and under their ids if they have any."""
    stamps = axis.stamps
    if stamps is None and not ids:
        return frame.set_axis(pd.RangeIndex(len(frame), name="step"))
    keys = groups.labels(table, ids, frame.notna().any(axis="columns")) if ids else []
    if stamps is None:
        stamps = frame.groupby(keys).cumcount().rename("step")
    if stamps.hasnans and (row := frame[stamps.isna()].first_valid_index()) is not None:
        raise DataError(
            f"{table.row_word.capitalize()} {row} has values but no time in column "
            f"{listing(axis.columns)}. Fill it in, or remove the row."
        )
    if ids or stamps.hasnans:
        known = stamps.notna() & table.cells[ids].notna().all(axis="columns")
        frame, stamps, keys = frame[known], stamps[known], [key[known] for key in keys]
    times = pd.Index(stamps.astype("int64") if stamps.dtype.kind in "iu" else stamps)
    return frame.set_axis(pd.MultiIndex.from_arrays([times, *keys]) if ids else times)


def _resampled(
    frame: pd.DataFrame, table: Table, step: str | float, unit: float | None
) -> pd.DataFrame:
    """A step without samples is a gap: nothing is made up."""
    frame = frame.iloc[frame.index.get_level_values(0).argsort(kind="stable")]
    times, *ids = map(frame.index.get_level_values, range(frame.index.nlevels))
    places, grid = resampling.bins(times, step, unit)
    means = resampling.means(frame, [pd.Index(places), *ids], table.units)
    means = groups.side_by_side(means) if ids else means
    return means.reindex(range(len(grid))).set_axis(grid)


class _Remedy:
    """Advice on times that are not even, in the options of `read`."""

    def __init__(self, times: pd.Index, grouped: bool) -> None:
        self._times, self._grouped = times, grouped

    def resample(self, step: str | float) -> str:
        return f"{option('resample', step)} averages onto an even grid.{self._ignore()}"

    def separate(self) -> str:
        return (
            f"Name every column that is a part of the time in {option('time')}, or one that tells "
            f"several series apart in {option('group')}.{self._ignore()}"
        )

    def _ignore(self) -> str:
        """Rows in another order would be forecast backwards, or one series after another."""
        if self._grouped or not self._times.is_monotonic_increasing:
            return ""
        return f" If the rows are even steps of one series, pass {option('time', 'none')}."
