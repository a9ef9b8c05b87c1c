"""Series in and out: what a user passes becomes float64 rows, and results return in its form."""

import sys
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, ClassVar, NamedTuple

import numpy as np

from echofold.data.calendars import ModelCalendar
from echofold.data.clocks import as_times, is_time
from echofold.data.labels import even_times
from echofold.data.names import places_of
from echofold.data.spooling import float_rows, incomplete_rows, row_blocks, spooled
from echofold.data.timeline import Timeline, regularize
from echofold.support import limits
from echofold.support.arrays import Floats, Integers
from echofold.support.errors import DataError

Name = str | int | float | tuple[Any, ...] | None


@dataclass(frozen=True)
class Schema:
    """What a series looked like, apart from its numbers."""

    variables: int
    flat: bool  # A 1-D array or a pandas Series.
    names: tuple[Name, ...] | None = None  # With `timeline`, only for pandas.
    timeline: Timeline | ModelCalendar | None = None
    units: tuple[str, ...] | None = None  # Of each variable, for labels.
    levels: tuple[Name, ...] | None = None  # What the columns stand for, such as "station".

    # Whether the variables are one quantity in one unit, as the cells of a field are.
    one_quantity: ClassVar[bool] = False

    def only(self, kept: tuple[int, ...] | None) -> "Schema":
        """With some of its variables, or with all."""
        if kept is None:
            return self
        names = self.names and tuple(self.names[i] for i in kept)
        units = self.units and tuple(self.units[i] for i in kept)
        return replace(self, variables=len(kept), names=names, units=units)

    def unflatten(self, values: Floats) -> Floats:
        """(..., variable) values as a plain array of the shape that the data had."""
        return values[..., 0] if self.flat else values

    def wrap(self, values: Floats, index: Any = None) -> Any:
        """`values` in this form, on the stamps that follow the series unless `index` is given."""
        if self.names is None or self.timeline is None:
            return self.unflatten(values)
        import pandas as pd

        index = self.timeline.following(len(values)) if index is None else index
        if self.flat:
            return pd.Series(values[:, 0], index=index, name=self.names[0])
        columns = pd.Index(list(self.names))
        if self.levels and len(self.levels) == columns.nlevels:
            columns = columns.set_names(list(self.levels))
        frame = pd.DataFrame(values, index=index, columns=columns)
        if self.units:
            frame.attrs["units"] = dict(zip(self.names, self.units, strict=True))
        return frame


class Record(NamedTuple):
    """One unbroken series."""

    values: Floats  # (time, channel): the variables, then any known inputs. NaN is a gap.
    schema: Schema
    stamps: Any = None  # The pandas index, if it came with one.
    rearranged: bool = False  # Whether a field's rows or cells are not where they were in the data.


def is_pandas(data: Any) -> bool:
    pandas = sys.modules.get("pandas")  # If it was never imported, the data cannot be of it.
    return pandas is not None and isinstance(data, pandas.Series | pandas.DataFrame)


def is_rearranged(data: Any, rows: int) -> bool:
    """Whether making its times even, in this many rows, has moved any."""
    if not is_pandas(data):
        return False
    index = as_times(data.index)
    is_timed = is_time(index) or hasattr(index, "calendar")
    return len(data) != rows or (is_timed and not index.is_monotonic_increasing)


def lead_in(record: Floats, origins: Integers, length: int) -> Floats:
    """The rows before each origin, with the first sample standing in for its own past."""
    return record[(origins[:, None] + np.arange(-length, 0)).clip(0)]


def several(data: Any) -> list[Any]:
    """The series in `data`: a list of arrays is several, and anything else is one."""
    is_list = isinstance(data, list | tuple) and len(data) > 0
    if not (is_list and all(getattr(part, "ndim", 0) for part in data)):
        return [data]
    # Many short 1-D arrays of one length are the rows of one series, as `list(y)` gives.
    width = data[0].shape[0]
    are_rows = {part.shape for part in data} == {(width,)} and width < min(20, len(data))
    return [data] if are_rows else list(data)


def as_record(
    data: Any, what: str = "The series", like: Schema | None = None, quiet: bool = False
) -> Record:
    """Check a series and take its numbers, with the variables of `like` if that is given.

    Columns that can only be matched by position give a warning, unless `quiet`.
    """
    if is_pandas(data):
        record = _from_pandas(data, what, like, quiet)
    else:
        values = real_numbers(data, what, _check_shape)
        rows = values.reshape(len(values), -1)
        record = Record(rows, Schema(rows.shape[1], flat=values.ndim == 1))
    if like and record.schema.variables != like.variables:
        raise DataError(
            f"{what} has {record.schema.variables} variables, but {like.variables} are expected. "
            "Give the same variables as in training, with one row for each time step."
        )
    return record


def _from_pandas(data: Any, what: str, like: Schema | None, quiet: bool) -> Record:
    flat = data.ndim == 1
    labels = [plain_name(label) for label in ([data.name] if flat else data.columns)]
    if like and like.names and (places := places_of(like.names, labels, what, quiet)):
        data, labels = data if flat else data.iloc[:, places], [labels[n] for n in places]
    said = data.attrs.get("units")
    units = tuple(str(said.get(n, "")) for n in labels) if isinstance(said, dict) and said else None
    for label, dtype in zip(labels, [data.dtype] if flat else data.dtypes, strict=True):
        if dtype.kind not in "biuf":
            raise DataError(
                f"{what} has a column {label!r} of {dtype}, not real numbers. Drop it, or make it "
                "the index if it is the time."
            )
    data, timeline = _evened(data, like)
    numbers = data.to_numpy(dtype=float, na_value=np.nan)
    values = real_numbers(numbers, what, _check_shape).reshape(len(data), -1)
    named = not flat and any(data.columns.names)
    levels = tuple(map(plain_name, data.columns.names)) if named else None
    schema = Schema(values.shape[1], flat, tuple(labels), timeline, units, levels)
    return Record(values, schema, data.index)


def _evened(data: Any, like: Schema | None) -> tuple[Any, Timeline | ModelCalendar]:
    """A pandas object on an even time axis, and how that goes on."""
    if len(data) and hasattr(data.index, "calendar"):
        stamps, sources, calendar = even_times(data.index)
        return data.reset_index(drop=True).reindex(sources).set_axis(stamps), calendar
    if like and isinstance(like.timeline, Timeline) and (kept := like.timeline.on_schedule(data)):
        return kept
    data = regularize(data)
    return data, Timeline.of(data.index)


def plain_name(label: Any) -> Name:
    """A label in a form that a model file can hold."""
    if isinstance(label, tuple):
        return tuple(map(plain_name, label))
    label = label.item() if isinstance(label, np.number) else label
    return label if isinstance(label, int | float | None) else str(label)


def _check_shape(shape: tuple[int, ...], what: str) -> None:
    if len(shape) not in (1, 2) or 0 in shape:
        hint = " A field on a grid needs FieldForecaster." * (len(shape) == 3)
        raise DataError(
            f"{what} has shape {shape}. Give (time,) or (time, variable), and not empty.{hint}"
        )
    if len(shape) == 2 and shape[1] > limits.VARIABLES:
        raise DataError(
            f"{what} has {shape[1]:,} variables, and the limit is {limits.VARIABLES:,}. "
            "Rows are time steps: if yours are variables, transpose it."
        )


def real_numbers(
    data: Any, what: str, check_shape: Callable[[tuple[int, ...], str], None]
) -> Floats:
    """An array of a shape that passes the check, in which every value is finite or NaN."""
    if hasattr(data, "shape"):  # Before a large one is read.
        check_shape(tuple(data.shape), what)
    try:
        values = float_rows(data)
    except (TypeError, ValueError) as error:
        raise DataError(f"{what} must be an array of real numbers, but {error}.") from None
    except RuntimeError as error:  # How Zarr and netCDF4 report a chunk that they cannot decode.
        raise DataError(f"{what} cannot be read: {error}. Restore its file from a copy.") from error
    ends = (extreme.reduce(values, None, initial=0) for extreme in (np.fmin, np.fmax))
    if values.ndim and any(map(np.isinf, ends)):
        raise DataError(
            f"{what} is infinite at row {np.argwhere(np.isinf(values))[0, 0]}. Remove that value, "
            "or make it NaN to mark a gap."
        )
    check_shape(values.shape, what)
    return values


def following(schema: Schema, data: Any, read: Callable[..., Record] = as_record) -> Record:
    """Samples that come after a series of this form. Stamps that they skip become gaps."""
    record = read(_as_rows(data, schema), "The new samples", schema)
    if schema.timeline is None:
        return Record(record.values, schema)
    rows, stamps = len(record.values), record.stamps
    if stamps is None or _counts_steps(stamps, schema.timeline):
        return Record(record.values, replace(schema, timeline=schema.timeline.advanced(rows)))
    if len(schema.timeline.after(stamps.to_series())) < rows:
        raise DataError(f"The sample at {stamps[0]} has been seen already. Give only new ones.")
    skipped = schema.timeline.steps_before(stamps)
    values = np.pad(record.values, [(skipped, 0), (0, 0)], constant_values=np.nan)
    timeline = schema.timeline.advanced(len(values))
    # Going on from rounded stamps alone would drift.
    if isinstance(timeline, Timeline) and timeline.step:
        timeline = replace(timeline, last=stamps[-1:].item())
    return Record(values, replace(schema, timeline=timeline))


def upcoming(schema: Schema, inputs: Any, steps: int) -> Any:
    """Future inputs. If both they and the series have stamps, the rows that follow the series."""
    if schema.timeline is None or not is_pandas(inputs):
        return inputs
    if _counts_steps(inputs.index, None if len(inputs) == steps else schema.timeline):
        return inputs
    later = schema.timeline.after(_evened(inputs, schema)[0])
    if len(later) and schema.timeline.steps_before(later.index[:1000]):
        raise DataError(
            f"The future inputs start at {later.index[0]}, but the forecast starts at "
            f"{schema.timeline.following(1)[0]}. Give their values from there on."
        )
    if not len(later):
        raise DataError("The future inputs end before the forecast starts. Give later values.")
    return later


def _counts_steps(index: Any, series: Timeline | ModelCalendar | None) -> bool:
    """Whether pandas made the index up, so that it says nothing of time."""
    if type(index).__name__ != "RangeIndex" or index.start:
        return False
    if not isinstance(series, Timeline):
        return True
    if series.dtype == "int64" and series.step == 1 and len(index) > series.last + 1:
        raise DataError(
            f"These {len(index):,} rows are numbered from 0, and run past the {series.last + 1:,} "
            "rows of the series, so it is unclear where they start. Give only the rows that follow "
            f"it: rows[{series.last + 1}:], or rows.to_numpy() if they all do."
        )
    return True


def _as_rows(data: Any, schema: Schema) -> Any:
    """A single sample as a series of one row."""
    if np.ndim(data) == 0 or (np.ndim(data) == 1 and 1 < len(data) == schema.variables):
        return data.to_frame().T if is_pandas(data) else np.reshape(data, (1, -1))
    return data


def known_inputs(inputs: Any, rows: int, what: str, like: Schema | None = None) -> Record:
    """Check inputs that must be known at each of `rows` steps. Later rows are left for later."""
    record = as_record(inputs, what, like)
    if len(record.values) < rows:
        raise DataError(
            f"{what} has {len(record.values)} rows, but {rows} are needed: one for each step."
        )
    gaps = incomplete_rows(record.values[:rows])
    if gaps.any():
        raise DataError(
            f"{what} is missing at row {gaps.argmax()}. Known inputs must be complete: fill it in."
        )
    # Later inputs are evened by the same opening hours. Nothing else of their times is needed.
    hours = record.schema.timeline if getattr(record.schema.timeline, "sessions", None) else None
    return record._replace(schema=replace(record.schema, timeline=hours))


def with_inputs(record: Record, inputs: Record, what: str) -> Record:
    """The record with its known inputs as further channels."""
    rows = len(record.values)
    both_stamped = record.stamps is not None and inputs.stamps is not None
    if both_stamped and not record.stamps.equals(inputs.stamps[:rows]):
        raise DataError(f"{what} is on another index than the series. Give both the same index.")
    both = record.values, inputs.values[:rows]
    blocks = (np.hstack([part[span] for part in both]) for span in row_blocks(record.values))
    return record._replace(values=spooled(blocks, (rows, both[0].shape[1] + both[1].shape[1])))
