"""Fields in and out: what a user passes becomes (time, cell) rows, and results take its form."""

import math
import sys
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from echofold.data.calendars import ModelCalendar
from echofold.data.labels import Labels, aligned, as_grid, even_times
from echofold.data.series import Schema, as_record, is_pandas, is_rearranged, real_numbers
from echofold.data.timeline import Timeline
from echofold.support import limits
from echofold.support.arrays import Floats, Integers
from echofold.support.errors import DataError


@dataclass(frozen=True, eq=False)
class GridSchema:
    """What a field looked like, apart from its numbers."""

    shape: tuple[int, ...]
    labels: Labels | None = None
    table: Schema | None = None  # Of a DataFrame with a column for each cell.

    @property
    def timeline(self) -> Timeline | ModelCalendar | None:
        source = self.labels or self.table
        return source.timeline if source else None

    def wrap(self, rows: Floats, stamps: Any = None) -> Any:
        """(time, cell) rows in this form, on the stamps that follow unless others are given."""
        if self.table:
            return self.table.wrap(rows, stamps)
        values = rows.reshape(len(rows), *self.shape)
        return self.labels.wrap(values, stamps) if self.labels else values


class Field(NamedTuple):
    rows: Floats  # (time, cell). NaN is a gap, or a masked cell if it is there throughout.
    schema: GridSchema
    stamps: Any = None
    rearranged: bool = False  # Whether rows or cells are not where they were in the data.


def as_field(data: Any, what: str = "The field", like: GridSchema | None = None) -> Field:
    """Check a field and take its numbers, on the grid of `like` if that is given."""
    if is_pandas(data) and data.ndim == 2:
        rows, table, stamps = as_record(data, what, like.table if like else None)
        field = Field(
            rows,
            GridSchema((table.variables,), table=table),
            stamps,
            is_rearranged(data, len(rows)),
        )
    elif _is_xarray(data):
        field = _from_xarray(as_grid(data), what, like.labels if like else None)
    else:
        field = Field(*_flattened(data, what))
    if like and field.schema.shape != like.shape:
        raise DataError(
            f"{what} is on a grid of {field.schema.shape}, but the model's is {like.shape}. "
            "Give the same grid, with time first."
        )
    return field


def _is_xarray(data: Any) -> bool:
    xarray = sys.modules.get("xarray")
    return xarray is not None and isinstance(data, xarray.DataArray | xarray.Dataset)


def _flattened(data: Any, what: str) -> tuple[Floats, GridSchema]:
    values = real_numbers(data, what, _check_shape)
    return values.reshape(len(values), -1), GridSchema(values.shape[1:])


def _check_shape(shape: tuple[int, ...], what: str) -> None:
    if len(shape) not in (2, 3) or not math.prod(shape):
        raise DataError(
            f"{what} has shape {tuple(shape)}. Give (time, x) or (time, x, y), and not empty. "
            "Select one level of any further dimension; a single series needs AutoForecaster."
        )
    if math.prod(shape[1:]) > limits.CELLS:
        raise DataError(
            f"{what} has {math.prod(shape[1:]):,} cells, and the limit is {limits.CELLS:,}. "
            "Coarsen it, or take a region."
        )


def _from_xarray(array: Any, what: str, like: Labels | None) -> Field:
    _check_shape(array.shape, what)
    order, (array, moved) = array.dims, aligned(array, like, what)
    stamps, sources, timeline = even_times(array.get_index(array.dims[0]))
    is_even = np.array_equal(sources, np.arange(len(array)))
    # One from a file has an encoding, and is read only as it is sliced.
    data = array.data if is_even and not array.encoding else _Frames(array, sources)
    rows, schema = _flattened(data, what)
    labels = Labels.of(array, order, timeline)
    return Field(rows, GridSchema(schema.shape, labels), stamps, moved or not is_even)


class _Frames:
    """The frames of a DataArray in another order, read as they are sliced. Frame −1 is NaN."""

    def __init__(self, array: Any, sources: Integers) -> None:
        self._array, self._sources = array, sources
        self.shape = len(sources), *array.shape[1:]
        stored = array.encoding.get("preferred_chunks", {}).get(array.dims[0], 1)
        self.chunks = array.chunks or (stored,)

    def __getitem__(self, rows: slice) -> np.ndarray:
        sources = self._sources[rows]
        if sources[0] >= 0 and (np.diff(sources) == 1).all():  # Files are far quicker with a slice.
            return self._array[sources[0] : sources[-1] + 1].to_numpy()
        frames = np.full((len(sources), *self.shape[1:]), np.nan)
        frames[sources >= 0] = self._array[sources[sources >= 0]]
        return frames

    def __array__(self, *_: Any, **__: Any) -> np.ndarray:
        return self[:]
