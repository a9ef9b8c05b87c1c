"""xarray data: finding its time, lining its cells up with a model's, and keeping its labels."""

from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np

from echofold.data.calendars import ModelCalendar, ticks_of
from echofold.data.timeline import Timeline, regularize
from echofold.support.arrays import Floats, Integers
from echofold.support.errors import DataError, import_extra

# These describe the values seen so far, or name a variable that does not come along.
_STALE = "actual_range", "bounds", "valid_max", "valid_min", "valid_range"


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
    def of(cls, array: Any, order: tuple[str, ...], timeline: Timeline | ModelCalendar) -> Self:
        time, *space = array.dims
        coordinates = {
            str(name): (coordinate.dims, coordinate.to_numpy(), _plain(coordinate.attrs))
            for name, coordinate in array.coords.items()
            if time not in coordinate.dims
        }
        name = None if array.name is None else str(array.name)
        mapping = {key: array.encoding[key] for key in array.encoding.keys() & {"grid_mapping"}}
        attributes = _plain(array.attrs | mapping), _plain(array[time].attrs)
        return cls(name, time, tuple(space), order, coordinates, *attributes, timeline)

    def wrap(self, values: Floats, stamps: Any) -> Any:
        stamps = self.timeline.following(len(values)) if stamps is None else stamps
        times = {self.time: (self.time, stamps.rename(self.time), self.time_attributes)}
        array = import_extra("xarray", "xarray").DataArray(
            values, self.coordinates | times, (self.time, *self.space), self.name, self.attributes
        )
        return array.transpose(*self.order)


def _plain(attributes: dict[Any, Any]) -> dict[str, Any]:
    """Those that a model file can hold."""

    def is_plain(value: Any) -> bool:
        parts = (
            value if isinstance(value, list | tuple | np.ndarray) and np.ndim(value) else [value]
        )
        return all(isinstance(part, str | int | float | np.number) for part in parts)

    return {str(k): v for k, v in attributes.items() if k not in _STALE and is_plain(v)}


def time_dimension(array: Any) -> str:
    """The one marked or named as time, or else the one that holds dates, or else the first."""
    marked = [name for name in array.dims if array[name].attrs.get("axis") == "T"]
    named = [name for name in array.dims if str(name).lower() in ("time", "t")]
    dated = [name for name in array.dims if hasattr(array.get_index(name), "year")]
    return [*marked, *named, *dated, *array.dims][0]


def as_grid(data: Any) -> Any:
    """The one variable of a data set, without any level of size 1 that would make it 3-D."""
    if hasattr(data, "data_vars"):
        if len(names := list(data.data_vars)) != 1:
            raise DataError(f"The data set holds the variables {names}. Give one, as data[name].")
        data = data[names[0]]
    if stacked := [name for name in data.dims if data.get_index(name).nlevels > 1]:
        raise DataError(f"The dimension {stacked[0]} is stacked. Unstack it, or reset its index.")
    single = [name for name in data.dims if data.sizes[name] == 1 and name != time_dimension(data)]
    return data.squeeze(single[: max(0, data.ndim - 3)])


def aligned(array: Any, like: Labels | None, what: str) -> tuple[Any, bool]:
    """With time first and its cells in the model's order, and whether any cell had to move.

    Dimensions go by name where that matches, and else by place. Either way their coordinates must
    agree, so that a flipped axis is no silent swap.
    """
    time = like.time if like and like.time in array.dims else time_dimension(array)
    given = [name for name in array.dims if name != time]
    if not like or len(given) != len(like.space):
        return array.transpose(time, *given), False
    others = (name for name in given if name not in like.space)
    space = [name if name in given else next(others) for name in like.space]
    orders = {
        name: order
        for name, own in zip(space, like.space, strict=True)
        if name in array.coords and own in like.coordinates
        if (order := _order(array[name], like.coordinates[own][1], what)) is not None
    }
    return array.transpose(time, *space).isel(orders), bool(orders) or space != given


def _order(coordinate: Any, wanted: np.ndarray, what: str) -> Integers | None:
    given = coordinate.to_numpy()
    if len(given) != len(wanted) or _same(given, wanted):
        return None
    order = given.argsort()[wanted.argsort().argsort()]
    if not _same(given[order], wanted):
        raise DataError(
            f"{what} has other {coordinate.name} coordinates than the model's. Give the same."
        )
    return order


def _same(given: np.ndarray, wanted: np.ndarray) -> bool:
    """Coordinates may have been saved in single precision."""
    if given.dtype.kind == wanted.dtype.kind == "f":
        return np.allclose(given, wanted, rtol=1e-6, atol=1e-6 * np.ptp(wanted))
    return np.array_equal(given, wanted)


class _InXarray:
    def resample(self, step: str | float) -> str:
        return "Interpolate onto even times with xarray's interp."

    def separate(self) -> str:
        return "Drop the repeats."


class EvenTimes(NamedTuple):
    stamps: Any
    sources: Integers  # For each stamp, its row in the data, or −1 if it was skipped.
    timeline: Timeline | ModelCalendar


def even_times(index: Any) -> EvenTimes:
    import pandas as pd

    in_pandas = not hasattr(index, "calendar")
    rows = pd.Series(np.arange(len(index)), index if in_pandas else ticks_of(index)[0])
    if not index.is_unique:
        raise DataError(f"The time {index[index.duplicated()][0]} is duplicated. Drop the repeats.")
    even = regularize(rows, _InXarray())
    sources = even.fillna(-1).to_numpy(np.int64)
    if in_pandas:
        return EvenTimes(even.index, sources, Timeline.of(even.index))
    calendar = ModelCalendar.of(index[sources[sources >= 0]], len(even) - 1)
    stamps = index[sources] if sources.min() >= 0 else calendar.at(range(1 - len(even), 1))
    return EvenTimes(stamps, sources, calendar)
