"""The time axis of a series: making it even, and continuing it.

Array users load this module too, so pandas is imported only inside functions.
"""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Protocol, TypeVar

import numpy as np

from echofold.data import clocks, offsets, schedules
from echofold.support.arrays import Floats, Integers
from echofold.support.errors import DataError

if TYPE_CHECKING:
    import pandas as pd

Table = TypeVar("Table", "pd.Series", "pd.DataFrame")

JITTER = 0.35
"""How far, in steps, rounding or a restless clock may move a stamp."""

MOST_STEPS_PER_SAMPLE = 10
"""A grid emptier than this comes from a mistyped stamp or step, and could fill the memory."""

_LONGEST_PAUSE = 1000
_FEW_REPEATS = 0.2
"""Up to this share, repeated times are slips. More are other series, or a time's missing part."""
_UNITS = {"MS": 2_630_000, "D": 86_400, "h": 3600, "min": 60, "s": 1, "ms": 1e-3, "us": 1e-6}


class Remedy(Protocol):
    """Advice on times that are not even, in the terms of whoever gave them."""

    def resample(self, step: str | float) -> str:
        """How to average onto the usual step, which keeps nearly every sample."""

    def separate(self) -> str:
        """What to do when many rows share each time, and averaging would merge them."""


class _InPandas:
    def resample(self, step: str | float) -> str:
        if isinstance(step, str):
            return f"frame.resample({step!r}).mean() averages onto an even grid."
        grid = f"(frame.index / {step:g}).round() * {step:g}"
        return f"frame.groupby({grid}).mean() averages onto an even grid."

    def separate(self) -> str:
        return "Put the whole time in the index, or give each series a column with frame.pivot."


@dataclass(frozen=True)
class Timeline:
    """Where an even time axis ends and how it goes on, in plain values that can be saved."""

    last: int | float
    """The last stamp. Dates, periods and durations are in the integer form of `dtype`."""
    stride: float = 1.0
    """The spacing, as counted by `clock`."""
    clock: str = "number"
    """One of `clocks.CLOCKS`, or a pandas frequency."""
    dtype: str = "int64"
    decimals: int | None = None
    """The place to which stamps are rounded."""
    name: str | int | None = None
    # The rest are as in `clocks.Clock`.
    settings: offsets.Settings | None = None
    weekmask: str | None = None
    day: int | None = None
    time_of_day: int | None = None
    sessions: schedules.Sessions | None = None

    @classmethod
    def of(cls, index: pd.Index) -> Timeline:
        """Describe an index that `regularize` has returned."""
        if len(index) == 0 or not clocks.is_time(index):
            return cls(last=len(index) - 1, name="step")
        name = index.name if isinstance(index.name, str | int | None) else str(index.name)
        last, dtype = clocks.raw(index)[-1].item(), clocks.dtype_name(index)
        if clock := clocks.of_frequency(index):
            return cls(last, 1.0, clock.name, dtype, None, name, *clock[1:])
        clock = clocks.choose(index)
        ticks = clocks.ticks(index, clock)
        decimals = decimals_of(clocks.raw(index)) if clock.name in ("number", "elapsed") else 0
        stride = _mean_stride(ticks, decimals) if len(index) > 1 else getattr(index, "step", 1)
        return cls(last, float(stride), clock.name, dtype, decimals, name, *clock[1:])

    @property
    def step(self) -> float | None:
        """The spacing in the index's own numeric units, or None for dates and durations."""
        return self.stride if self.clock == "number" else None

    def following(self, steps: int) -> pd.Index:
        """The `steps` stamps after the last one."""
        import pandas as pd

        if self.clock == "number" and self.dtype == "int64" and self.stride % 1 == 0:
            first, stride = int(self.last) + int(self.stride), int(self.stride)
            return pd.RangeIndex(first, first + steps * stride, stride, name=self.name)
        try:
            return self._at(self.stride * np.arange(1, steps + 1, dtype=np.float64))
        except (OverflowError, pd.errors.OutOfBoundsDatetime) as error:
            raise DataError(
                f"{steps:,} steps lead past the last date that pandas can hold. Forecast fewer."
            ) from error

    @property
    def numbers_rows(self) -> bool:
        """Whether the stamps may be no more than row numbers."""
        return self.dtype == "int64" and self.name in (None, "step")

    def spacing(self) -> float | pd.Timedelta:
        """The usual time between stamps, which a weekend or a night does not change."""
        if self.step:
            return self.step
        stamps = self.following(4)
        return (stamps.to_timestamp() if self.clock == "periods" else stamps).diff().min()

    def advanced(self, steps: int) -> Timeline:
        """The same axis, `steps` later."""
        return replace(self, last=clocks.raw(self.following(steps))[-1].item())

    def after(self, frame: Table) -> Table:
        """The rows that are later than the last stamp, by more than a clock's jitter."""
        last = self._at(np.zeros(1))[0]
        try:
            return frame[frame.index > (last + JITTER * self.step if self.step else last)]
        except TypeError:
            raise DataError(
                f"Times such as {frame.index[0]} cannot follow {last}. Use one kind of time."
            ) from None

    def steps_before(self, index: pd.Index) -> int:
        """How many stamps lie between this axis and an index that goes on along it."""
        for pause in 1, _LONGEST_PAUSE:  # Most follow at once.
            expected = self.following(pause + len(index))
            first, last = (
                expected.searchsorted(index[[0, -1]])
                if self.step is None
                else expected.get_indexer(index[[0, -1]], "nearest")
            )
            if first < pause and last - first == len(index) - 1:
                return int(first)
        raise DataError(
            f"These rows run from {index[0]} to {index[-1]}, but should go on from {expected[0]} "
            "at the same spacing. Give rows that follow the series."
        )

    def on_schedule(self, frame: Table) -> tuple[Table, Timeline] | None:
        """Rows that keep to this axis's opening hours, evened by them, and how they go on.

        A few new rows cannot show by themselves that the night between them is no gap.
        """
        if not self.sessions:
            return None
        index, zone = clocks.as_times(frame.index), self.following(1).tz
        if index.dtype.kind != "M" or (index.tz is None) != (zone is None) or index.hasnans:
            return None
        frame = frame.set_axis(index.tz_convert(zone) if zone else index).sort_index()
        is_open = schedules.are_open(frame.index, self.sessions)
        if not is_open.any() or frame[~is_open].notna().any(axis=None):
            return None
        frame = frame[is_open]
        numbers = schedules.counts(frame.index, self.sessions)
        count = numbers[-1] - numbers[0] + 1
        is_alike = len(frame) == 1 or np.diff(numbers).min() == 1
        if not is_alike or count > MOST_STEPS_PER_SAMPLE * len(frame):
            return None
        last, dtype = clocks.raw(frame.index)[-1].item(), clocks.dtype_name(frame.index)
        timeline = replace(self, last=last, dtype=dtype)
        even = frame.set_axis(numbers - numbers[0]).reindex(range(count))
        return even.set_axis(timeline._at(np.arange(1.0 - count, 1))), timeline

    def _at(self, ticks: Floats) -> pd.Index:
        """The stamps that lie `ticks` from the last one."""
        clock = clocks.Clock(
            self.clock, self.settings, self.weekmask, self.day, self.time_of_day, self.sessions
        )
        stamps = clocks.stamps(clock, self.dtype, self.last, ticks, self.decimals)
        return stamps.rename(self.name)


def regularize(frame: Table, remedy: Remedy | None = None) -> Table:
    """Return `frame` oldest first, with a row of NaN for each skipped stamp."""
    import pandas as pd

    index, remedy = clocks.as_times(frame.index), remedy or _InPandas()
    frame = frame if index is frame.index else frame.set_axis(index)
    if len(index) < 2 or not clocks.is_time(index):
        return frame
    if isinstance(index, pd.RangeIndex) or (index.dtype.kind in "Mm" and index.freq is not None):
        return frame if index[0] < index[-1] else frame.iloc[::-1]
    if index.hasnans or not np.isfinite(clocks.raw(index)).all():
        raise DataError("Some rows have no time. Give each row a time, or drop those rows.")
    frame = frame if index.is_monotonic_increasing else frame.sort_index()
    check_unique(frame.index, remedy)
    return frame if offsets.described(frame.index) else _with_skipped_stamps(frame, remedy)


def check_unique(index: pd.Index, remedy: Remedy) -> None:
    """Refuse repeated times, which may be the first level of an index that also has ids."""
    if index.is_unique:
        return
    repeats, times = index.duplicated(), index.get_level_values(0)
    problem = f"The time {times[repeats][0]} is duplicated"
    if repeats.sum() > max(1, _FEW_REPEATS * len(index)) or times.nunique() < 2:
        counts = f"{len(index):,} rows have only {np.count_nonzero(~repeats):,} different times"
        raise DataError(f"{problem}: {counts}. {remedy.separate()}")
    step = usual_step(times.unique().sort_values())
    raise DataError(f"{problem}. Correct or remove the repeats, or else {remedy.resample(step)}")


def usual_step(index: pd.Index) -> str | float:
    """The median step between ascending stamps, as a number or a pandas frequency."""
    if index.dtype.kind in "iuf":
        return float(f"{np.median(np.diff(clocks.raw(index))):.3g}")
    times = index.to_timestamp() if index.dtype.kind == "O" else index
    seconds = times.diff().median().total_seconds()
    unit, length = next((pair for pair in _UNITS.items() if seconds > 0.9 * pair[1]), ("ns", 1e-9))
    return f"{max(1, round(seconds / length))}{unit}"


def decimals_of(values: Floats | Integers) -> int | None:
    """The decimal place to which `values` are rounded, negative for tens, or None if none."""
    recent = values[-1000:]
    if recent.dtype.kind != "f":
        return next((-power for power in range(9, 0, -1) if not (recent % 10**power).any()), 0)
    slack = 4 * np.spacing(np.abs(recent))
    fits = (np.all(np.abs(recent.round(places) - recent) <= slack) for places in range(13))
    return next((places for places, fit in enumerate(fits) if fit), None)


def _mean_stride(ticks: Floats, decimals: int | None) -> float:
    stride = float(ticks[-1] - ticks[0]) / (len(ticks) - 1)
    tidy = stride if decimals is None else round(stride, decimals)
    return tidy if abs(tidy - stride) < 1e-7 * stride else stride


def _with_skipped_stamps(frame: Table, remedy: Remedy) -> Table:
    index = frame.index
    ticks = clocks.ticks(index, clocks.choose(index))
    places = _places_on_grid(ticks, index, remedy)
    if places[-1] == len(index) - 1:
        return frame
    grid = np.arange(places[-1] + 1)
    skipped = np.setdiff1d(grid, places, assume_unique=True)
    inserted = Timeline.of(index)._at(np.interp(skipped, places, ticks))
    if index.dtype.kind == "M" and index.tz is not None:
        inserted = inserted.tz_convert(index.tz)
    whole = index.append(inserted).sort_values().rename(index.name)
    return frame.set_axis(places).reindex(grid).set_axis(whole)


def _places_on_grid(ticks: Floats, index: pd.Index, remedy: Remedy) -> Integers:
    """The step number of each stamp, counted from the first."""
    spans = np.diff(ticks)
    # Spans this alike cannot add up to a stamp off the grid.
    if np.ptp(spans) * len(spans) < JITTER * spans.min():
        return np.arange(len(ticks))
    usual = np.quantile(spans, 0.5, method="lower")
    # Rounded stamps differ by several amounts, and only their mean measures a long gap well.
    step = spans[np.abs(spans - usual) <= usual / 2].mean()
    if spans.sum() > MOST_STEPS_PER_SAMPLE * len(ticks) * step:
        worst = spans.argmax()
        raise DataError(
            f"The times jump from {index[worst]} to {index[worst + 1]}, which would leave the "
            "series nearly all gaps. Correct that time, or keep the rows on one side of the jump."
        )
    steps = spans / step
    counts = np.maximum(np.rint(steps), 1)
    places = np.concatenate([[0], np.cumsum(counts)])
    slips = np.abs(steps - counts)
    drift = np.abs((ticks - ticks[0]) / spans.sum() * places[-1] - places)
    if max(slips.max(), drift.max()) > JITTER:
        worst = slips.argmax()
        raise DataError(
            f"The times are uneven: from {index[worst]} to {index[worst + 1]} is "
            f"{steps[worst]:.3g} times the usual step. {remedy.resample(usual_step(index))}"
        )
    return places.astype(np.int64)
