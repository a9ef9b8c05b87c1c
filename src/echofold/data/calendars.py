"""Time axes in calendars that pandas lacks, such as a climate model's year of 360 days."""

from dataclasses import dataclass
from datetime import timedelta
from typing import Any, Self

import numpy as np

from echofold.support.arrays import Integers
from echofold.support.errors import import_extra

_DAY = 86_400 * 10**6  # cftime counts microseconds.


def ticks_of(index: Any) -> tuple[Integers, bool]:
    """Numbers that are evenly spaced if the dates are, and whether they count months."""
    months, elapsed = 12 * index.year + index.month, index.asi8
    spans = np.diff(np.unique(elapsed))
    monthly = len(spans) > 0 and spans.min() >= 28 * _DAY and np.ptp(index.day) <= 3
    return (months if monthly else elapsed).astype(np.int64), bool(monthly)


@dataclass(frozen=True)
class ModelCalendar:
    """As a `Timeline`: where an even axis ends, and how it goes on."""

    last: str
    calendar: str
    stride: int
    monthly: bool

    @classmethod
    def of(cls, index: Any, steps: int) -> Self:
        """Of dates in order, of which the last is `steps` after the first."""
        ticks, monthly = ticks_of(index)
        stride = round(int(ticks[-1] - ticks[0]) / steps) if steps else _DAY
        return cls(index[-1].isoformat(), index.calendar, stride, monthly)

    def following(self, steps: int) -> Any:
        return self.at(range(1, steps + 1))

    def spacing(self) -> timedelta:
        return timedelta(microseconds=self.stride * (30 * _DAY if self.monthly else 1))

    def at(self, steps: range) -> Any:
        """The dates this many steps after the last."""
        xarray = import_extra("xarray", "xarray")
        last = xarray.date_range(self.last, periods=1, calendar=self.calendar, use_cftime=True)[0]
        return xarray.CFTimeIndex([self._moved(last, step * self.stride) for step in steps])

    def _moved(self, date: Any, ticks: int) -> Any:
        if not self.monthly:
            return date + timedelta(microseconds=ticks)
        year, month = divmod(12 * date.year + date.month - 1 + ticks, 12)
        first = date.replace(year=year, month=month + 1, day=1)
        return first.replace(day=min(date.day, first.daysinmonth))
