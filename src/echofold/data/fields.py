"""Fields in and out: what a user passes becomes (time, cell) rows, and results take its form."""

import math
import sys
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np

from echofold.data.series import Form, as_record, is_pandas, real_numbers
from echofold.data.timeline import Timeline, regularize
from echofold.support import limits
from echofold.support.arrays import Floats
from echofold.support.errors import DataError, import_extra


@dataclass(frozen=True)
class ModelCalendar:
    """A time axis in a calendar that pandas lacks, such as a climate model's year of 360 days."""

    last: str
    frequency: str
    calendar: str

    def following(self, steps: int) -> Any:
        return import_extra("xarray", "xarray").date_range(
            self.last, periods=steps + 1, freq=self.frequency, calendar=self.calendar,
            use_cftime=True,
        )[1:]  # fmt: skip


@dataclass(frozen=True, eq=False)
class Labels:
    """All of an xarray.DataArray but its numbers and its times."""

    name: str | None
    time: str
    space: tuple[str, ...]
    order: tuple[str, ...]  # Of all dimensions, as they came.
    coordinates: dict[str, tuple[tuple[str, ...], np.ndarray, dict[str, Any]]]
    attributes: dict[str, Any]
    time_attributes: dict[str, Any]
    timeline: Timeline | ModelCalendar

    @classmethod
    def of(cls, array: Any, order: tuple[str, ...]) -> Self:
        time, *space = array.dims
        coordinates = {
            str(name): (coordinate.dims, coordinate.to_numpy(), _plain(coordinate.attrs))
            for name, coordinate in array.coords.items()
            if time not in coordinate.dims
        }
        name = None if array.name is None else str(array.name)
        attributes = _plain(array.attrs), _plain(array[time].attrs)
        timeline = _timeline(array.get_index(time))
        return cls(name, time, tuple(space), order, coordinates, *attributes, timeline)

    def dress(self, values: Floats, stamps: Any) -> Any:
        stamps = self.timeline.following(len(values)) if stamps is None else stamps
        times = {self.time: (self.time, stamps.rename(self.time), self.time_attributes)}
        array = import_extra("xarray", "xarray").DataArray(
            values, self.coordinates | times, (self.time, *self.space), self.name, self.attributes
        )
        return array.transpose(*self.order)


@dataclass(frozen=True, eq=False)
class FieldForm:
    """What a field looked like, apart from its numbers."""

    shape: tuple[int, ...]
    labels: Labels | None = None
    table: Form | None = None  # Of a DataFrame with a column for each cell.

    @property
    def timeline(self) -> Timeline | ModelCalendar | None:
        source = self.labels or self.table
        return source.timeline if source else None

    def dress(self, rows: Floats, stamps: Any = None) -> Any:
        """(time, cell) rows in this form, on the stamps that follow unless others are given."""
        if self.table:
            return self.table.dress(rows, stamps)
        values = rows.reshape(len(rows), *self.shape)
        return self.labels.dress(values, stamps) if self.labels else values


class Field(NamedTuple):
    rows: Floats  # (time, cell). NaN is a gap, or a masked cell if it is there throughout.
    form: FieldForm
    stamps: Any = None


def as_field(data: Any, what: str = "The field", like: FieldForm | None = None) -> Field:
    """Check a field and take its numbers, on the grid of `like` if that is given."""
    if is_pandas(data) and data.ndim == 2:
        rows, table, stamps = as_record(data, what, like.table if like else None)
        field = Field(rows, FieldForm((table.variables,), table=table), stamps)
    elif _is_xarray(data):
        field = _from_xarray(_only_variable(data), what, like.labels if like else None)
    else:
        field = Field(*_flattened(data, what))
    if like and field.form.shape != like.shape:
        raise DataError(
            f"{what} is on a grid of {field.form.shape}, but the model's is {like.shape}. Give the "
            "same grid, with time first."
        )
    return field


def _is_xarray(data: Any) -> bool:
    xarray = sys.modules.get("xarray")
    return xarray is not None and isinstance(data, xarray.DataArray | xarray.Dataset)


def _flattened(data: Any, what: str) -> tuple[Floats, FieldForm]:
    if hasattr(data, "shape"):  # Before a large one is read.
        _check_shape(data.shape, what)
    values = real_numbers(data, what)
    _check_shape(values.shape, what)
    return values.reshape(len(values), -1), FieldForm(values.shape[1:])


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


def _only_variable(data: Any) -> Any:
    if not hasattr(data, "data_vars"):
        return data
    if len(names := list(data.data_vars)) != 1:
        raise DataError(f"The data set holds the variables {names}. Give one, as in data[name].")
    return data[names[0]]


def _from_xarray(array: Any, what: str, like: Labels | None) -> Field:
    _check_shape(array.shape, what)
    order = array.dims
    if like and set(order) == set(like.order):
        array = _aligned(array.transpose(like.time, *like.space), like, what)
    else:
        array = array.transpose(time_dimension(array), ...)
    array = _on_even_times(array)
    # One from a file has an encoding, and is read only as it is sliced.
    rows, form = _flattened(array if array.encoding else array.data, what)
    return Field(
        rows, FieldForm(form.shape, Labels.of(array, order)), array.get_index(array.dims[0])
    )


def time_dimension(array: Any) -> str:
    """The one marked or named as time, or else the one that holds dates, or else the first."""
    marked = [name for name in array.dims if array[name].attrs.get("axis") == "T"]
    named = [name for name in array.dims if str(name).lower() in ("time", "t")]
    dated = [name for name in array.dims if hasattr(array.get_index(name), "year")]
    return [*marked, *named, *dated, *array.dims][0]


def _aligned(array: Any, like: Labels, what: str) -> Any:
    """With its cells in the model's order, so that a flipped axis is no silent swap."""
    for name in like.space:
        if name not in like.coordinates or name not in array.coords:
            continue
        wanted, given = like.coordinates[name][1], array[name].to_numpy()
        if len(given) != len(wanted) or _same(given, wanted):
            continue
        order = given.argsort()[wanted.argsort().argsort()]
        if not _same(given[order], wanted):
            raise DataError(f"{what} has other {name} coordinates than the model's. Give the same.")
        array = array.isel({name: order})
    return array


def _same(given: np.ndarray, wanted: np.ndarray) -> bool:
    """Coordinates may have been saved in single precision."""
    if given.dtype.kind == wanted.dtype.kind == "f":
        return np.allclose(given, wanted, rtol=1e-6, atol=1e-6 * np.ptp(wanted))
    return np.array_equal(given, wanted)


def _on_even_times(array: Any) -> Any:
    """Oldest first, with a frame of NaN for each skipped stamp."""
    time = array.dims[0]
    index = array.get_index(time)
    if hasattr(index, "calendar"):
        return array if index.is_monotonic_increasing else array.sortby(time)
    even = regularize(index.to_series()).index
    return array if even.equals(index) else array.reindex({time: even})


def _timeline(index: Any) -> Timeline | ModelCalendar:
    if not hasattr(index, "calendar"):
        return Timeline.of(index)
    if len(index) > 2 and (frequency := import_extra("xarray", "xarray").infer_freq(index)):
        return ModelCalendar(index[-1].isoformat(), frequency, index.calendar)
    return Timeline(last=len(index) - 1)


def _plain(attributes: dict[Any, Any]) -> dict[str, Any]:
    """Those that a model file can hold, less any that describe the values seen so far."""
    return {
        str(name): value
        for name, value in attributes.items()
        if isinstance(value, str | int | float | np.number)
        and name not in ("bounds", "valid_min", "valid_max")
    }
