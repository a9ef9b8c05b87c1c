"""Time axes in calendars that pandas lacks, such as a climate model's year of 360 days."""

from __future__ import annotations

from dataclasses import dataclass, replace
from datetime import timedelta
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from echofold.support.arrays import Integers
from echofold.support.errors import DataError, import_extra

if TYPE_CHECKING:
    import cftime
    import xarray as xr

_DAY = 86_400 * 10**6  # cftime counts microseconds.
_MIDDLE = 0


def ticks_of(index: xr.CFTimeIndex) -> tuple[Integers, bool]:
    """Numbers that are evenly spaced if the dates are, and whether they count months."""
    months, elapsed = 12 * index.year + index.month, index.asi8
    spans = np.diff(np.unique(elapsed))
    # Steps of exactly four weeks drift through the months, however slowly.
    drifts = len(spans) > 1 and np.ptp(spans) == 0 and np.ptp(index.day) > 0
    monthly = len(spans) > 0 and spans.min() >= 28 * _DAY and np.ptp(index.day) <= 3 and not drifts
    return (months if monthly else elapsed).astype(np.int64), bool(monthly)


@dataclass(frozen=True)
class ModelCalendar:
    """As a `Timeline`: where an even axis ends, and how it goes on."""

    last: str
    calendar: str
    stride: int
    monthly: bool
    day: int | None = None
    """The day of each month: 31 for its last, 0 for its very middle, or None for that of `last`."""
    name: str | int | None = None

    step = None
    numbers_rows = False

    @classmethod
    def of(cls, index: xr.CFTimeIndex, steps: int) -> Self:
        """Of dates in order, of which the last is `steps` after the first."""
        ticks, monthly = ticks_of(index)
        stride = round(int(ticks[-1] - ticks[0]) / steps) if steps else _DAY
        day = _day_of_month(index) if monthly else None
        return cls(index[-1].isoformat(), index.calendar, stride, monthly, day, index.name)

    def following(self, steps: int) -> xr.CFTimeIndex:
        return self.at(range(1, steps + 1))

    def spacing(self) -> timedelta:
        return timedelta(microseconds=self.stride * (30 * _DAY if self.monthly else 1))

    def advanced(self, steps: int) -> Self:
        return replace(self, last=self.at(range(steps, steps + 1))[0].isoformat())

    def after(self, frame: Any) -> Any:
        """The rows of a pandas object that are later than the last date."""
        if getattr(frame.index, "calendar", None) != self.calendar:
            raise DataError(
                f"Times such as {frame.index[0]} are not in the {self.calendar} calendar."
            )
        return frame[frame.index > self.at(range(1))[0]]

    def steps_before(self, index: xr.CFTimeIndex) -> int:
        """How many dates lie between this axis and an index that goes on along it."""
        skipped = round((index[0] - self.following(1)[0]) / self.spacing())
        expected = self.at(range(skipped + 1, skipped + 1 + len(index)))
        if abs(expected[-1] - index[-1]) > self.spacing() / 3:
            raise DataError(
                f"These rows run from {index[0]} to {index[-1]}, but should go on from "
                f"{self.following(1)[0]} at the same spacing. Give rows that follow the series."
            )
        return int(skipped)

    def at(self, steps: range) -> xr.CFTimeIndex:
        """The dates this many steps after the last."""
        xarray = import_extra("xarray", "xarray")
        last = xarray.date_range(self.last, periods=1, calendar=self.calendar, use_cftime=True)[0]
        dates = [self._moved(last, step * self.stride) for step in steps]
        return xarray.CFTimeIndex(dates, name=self.name)

    def _moved(self, date: cftime.datetime, ticks: int) -> cftime.datetime:
        if not self.monthly:
            return date + timedelta(microseconds=ticks)
        year, month = divmod(12 * date.year + date.month - 1 + ticks, 12)
        first = date.replace(year=year, month=month + 1, day=1)
        if self.day == _MIDDLE:
            return _middle(first)
        return first.replace(day=min(self.day or date.day, first.daysinmonth))


def _day_of_month(index: xr.CFTimeIndex) -> int | None:
    if all(date == _middle(date) for date in index):
        return _MIDDLE
    lengths = np.array([date.daysinmonth for date in index])
    days = (day for day in (31, index.day.max()) if (index.day == lengths.clip(max=day)).all())
    return next(map(int, days), None)


def _middle(date: cftime.datetime) -> cftime.datetime:
    """Where climate models stamp a monthly mean."""
    return date.replace(day=1, hour=0, minute=0, second=0) + timedelta(days=date.daysinmonth / 2)
