"""Fields in and out: what a user passes becomes (time, cell) rows, and results take its form."""

import math
import sys
from dataclasses import dataclass, replace
from typing import Any, ClassVar, cast

import numpy as np

from echofold.data.labels import Labels, aligned, as_grid, even_times
from echofold.data.series import Record, Schema, as_record, is_pandas, real_numbers
from echofold.data.timeline import Timeline
from echofold.support import limits
from echofold.support.arrays import Floats, Integers
from echofold.support.errors import DataError


@dataclass(frozen=True, eq=False, kw_only=True)
class GridSchema(Schema):
    """What a field looked like. Its variables are its cells, and only a table has their names."""

    shape: tuple[int, ...]
    labels: Labels | None = None

    one_quantity: ClassVar[bool] = True

    def unflatten(self, values: Floats) -> Floats:
        return values.reshape(*values.shape[:-1], *self.shape)

    def wrap(self, values: Floats, index: Any = None) -> Any:
        if self.labels:
            index = (
                self.timeline.following(len(values)) if index is None and self.timeline else index
            )
            return self.labels.wrap(self.unflatten(values), index)
        return super().wrap(values, index)


def as_field(data: Any, what: str = "The field", like: GridSchema | None = None) -> Record:
    """Check a field and take its numbers, on the grid of `like` if that is given.

    NaN is a gap, or a masked cell if it is there throughout.
    """
    if is_pandas(data) and data.ndim == 2:
        table = as_record(data, what, like if like and like.names else None)
        field = table._replace(
            schema=GridSchema(**vars(table.schema), shape=table.values.shape[1:])
        )
    elif _is_xarray(data):
        field = _from_xarray(as_grid(data), what, like.labels if like else None)
    else:
        field = _flattened(data, what)
    if like and (shape := grid_of(field).shape) != like.shape:
        raise DataError(
            f"{what} is on a grid of {shape}, but the model's is {like.shape}. Give the same grid, "
            "with time first."
        )
    return field


def grid_of(field: Record) -> GridSchema:
    return cast(GridSchema, field.schema)


def _is_xarray(data: Any) -> bool:
    xarray = sys.modules.get("xarray")
    return xarray is not None and isinstance(data, xarray.DataArray | xarray.Dataset)


def _flattened(data: Any, what: str) -> Record:
    values = real_numbers(data, what, _check_shape)
    rows = values.reshape(len(values), -1)
    return Record(rows, GridSchema(rows.shape[1], flat=False, shape=values.shape[1:]))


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


def _from_xarray(array: Any, what: str, like: Labels | None) -> Record:
    _check_shape(array.shape, what)
    order, (array, moved) = array.dims, aligned(array, like, what)
    stamps, sources, timeline = even_times(array.get_index(array.dims[0]))
    is_even = np.array_equal(sources, np.arange(len(array)))
    # One from a file has an encoding, and is read only as it is sliced.
    data = array.data if is_even and not array.encoding else _Frames(array, sources)
    field, labels = _flattened(data, what), Labels.of(array, order, timeline)
    schema = replace(grid_of(field), labels=labels, timeline=cast(Timeline, timeline))
    return Record(field.values, schema, stamps, moved or not is_even)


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
