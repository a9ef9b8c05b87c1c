"""Ways of counting time, each of which turns stamps into ticks and ticks into stamps.

Months differ in length, and so do days when the clocks change, yet both are even when counted in
their own unit. Ticks are counted from the last stamp, so they stay exact as floats.
"""

from __future__ import annotations

import re
from datetime import timezone
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from echofold.data import offsets, schedules
from echofold.support.arrays import Floats, Integers

if TYPE_CHECKING:
    import pandas as pd

_COUNTED = "number", "elapsed", "periods"
CLOCKS = (*_COUNTED, "days", "weekdays", "months", "month ends", "mid-months", "schedule")
_MONDAY_TO_FRIDAY = "1111100"
_ISO = r"\d{4}-\d\d(-\d\d([T ]\d\d:\d\d(:\d\d(\.\d+)?)?(Z|[+-]\d\d:?\d\d)?)?)?"


class Clock(NamedTuple):
    name: str
    """One of `CLOCKS`, a pandas frequency, or with `settings` the class of a pandas offset."""
    settings: offsets.Settings | None = None
    weekmask: str | None = None
    """For weekdays, a 1 for each that counts, from Monday."""
    day: int | None = None
    """For months, the day that a short month cannot show."""
    time_of_day: int | None = None
    """In nanoseconds, for a zone whose clocks may skip it."""
    sessions: schedules.Sessions | None = None
    """For a schedule, its opening hours."""


def is_time(index: pd.Index) -> bool:
    """Whether the labels are numbers, dates, durations or periods."""
    return index.dtype.kind in "iufMm" or str(index.dtype).startswith("period")


def as_times(index: pd.Index) -> pd.Index:
    """Arrow's times, Python's dates and ISO 8601 text in pandas' own types. Others are kept."""
    import pandas as pd

    if isinstance(index.dtype, pd.ArrowDtype):
        index = pd.Index(index.array.__arrow_array__().to_pandas(), name=index.name)
    if is_time(index) or not len(index) or index.nlevels > 1 or hasattr(index, "calendar"):
        return index
    if index.inferred_type == "string" and re.fullmatch(_ISO, str(index[0])):
        stamps = pd.to_datetime(index, format="ISO8601", utc=True, errors="coerce")
        return index if stamps.hasnans else stamps.tz_convert(pd.Timestamp(index[-1]).tz)
    if index.inferred_type in ("date", "datetime"):
        return pd.to_datetime(index, utc=getattr(index[0], "tzinfo", None) is not None)
    return index


def raw(index: pd.Index) -> Floats | Integers:
    """The stamps as the integers or floats that pandas keeps."""
    if index.dtype.kind in "iuf":
        return index.to_numpy(np.float64 if index.dtype.kind == "f" else np.int64)
    return index.asi8


def dtype_name(index: pd.Index) -> str:
    """A name from which pandas can rebuild the type of the stamps, time zone included."""
    import pandas as pd

    if index.dtype.kind in "iuf":
        return "float64" if index.dtype.kind == "f" else "int64"
    # dateutil knows a zone by its file, which is elsewhere on another machine.
    name = re.sub(r"tzfile\('(?:.*zoneinfo/)?(.+)'\)", r"dateutil/\1", str(index.dtype))
    name = name.replace("tzutc()", "UTC")
    try:
        if getattr(pd.api.types.pandas_dtype(name), "tz", "") is not None:
            return name
    except TypeError:
        pass
    # A zone without a name can only be kept as its last offset.
    return str(pd.DatetimeTZDtype(index.unit, timezone(index[-1].utcoffset())))


def of_frequency(index: pd.Index) -> Clock | None:
    """The pandas frequency that dates follow without a gap, if there is one."""
    found = offsets.described(index)
    return None if found is None else Clock(*found, time_of_day=_skippable_time(index))


def choose(index: pd.Index) -> Clock:
    """The clock by which ascending stamps are most nearly even."""
    if index.dtype.kind != "M":
        return Clock({"m": "elapsed", "O": "periods"}.get(index.dtype.kind, "number"))
    wall = index.tz_localize(None)
    spans = np.diff(_days(wall)).astype(np.int64)
    if not spans.all():
        return _scheduled(index) or Clock("elapsed")
    time_of_day = _skippable_time(index)
    if len(spans) and spans.min() >= 26 and (monthly := _monthly_clock(wall, spans)):
        return monthly._replace(time_of_day=time_of_day)
    if time_of_day is None and (wall - wall.normalize()).nunique() > 1:
        return Clock("elapsed")
    if weekmask := _working_days(wall, spans):
        return Clock("weekdays", weekmask=weekmask, time_of_day=time_of_day)
    return _scheduled(index) or Clock("days", time_of_day=time_of_day)


def _scheduled(index: pd.DatetimeIndex) -> Clock | None:
    sessions = schedules.found_in(index)
    return Clock("schedule", sessions=sessions) if sessions else None


def _skippable_time(index: pd.DatetimeIndex) -> int | None:
    """The local time that all stamps share, but for those on a day when the clocks skip it."""
    if index.tz is None:
        return None
    wall = index[-1000:].tz_localize(None)
    times = wall - wall.normalize()
    usual = times.value_counts().index[0]
    others = wall[times != usual].normalize() + usual
    skipped = others.tz_localize(index.tz, np.ones(len(others), bool), "NaT").isna()
    return int(usual.value) if skipped.all() else None


def _working_days(wall: pd.DatetimeIndex, spans: Integers) -> str | None:
    """The days of the week that daily stamps keep to, if they leave some out."""
    seen = np.bincount(wall.day_of_week, minlength=7)
    if not (spans == 1).any() or spans.max() == 1:
        return None
    if seen.min() == 0 and seen.max() >= 4 and np.count_nonzero(seen) >= 4:
        return "".join("01"[int(count > 0)] for count in seen)
    return _MONDAY_TO_FRIDAY if not seen[5:].any() and spans.max() >= 3 else None


def _monthly_clock(wall: pd.DatetimeIndex, spans: Integers) -> Clock | None:
    days, lengths = wall.day.to_numpy(), wall.days_in_month.to_numpy()
    if (days == lengths).all():
        return Clock("month ends")
    if np.ptp(days) and (wall.to_numpy() == _middles(_days(wall).astype("M8[M]"))).all():
        return Clock("mid-months")
    if (days == lengths.clip(max=days.max())).all():
        return Clock("months", day=int(days.max()))
    # Mid-month stamps and last working days wander by a few days; a 30-day step never varies.
    wander = 3 if np.ptp(spans) else 0
    if (lengths - days).max() <= wander:
        return Clock("month ends")
    return Clock("months") if np.ptp(days) <= wander else None


def ticks(index: pd.Index, clock: Clock) -> Floats:
    """How far each stamp is from the last."""
    if clock.name in _COUNTED:
        counts = raw(index)
    elif clock.sessions:
        counts = schedules.counts(index, clock.sessions)
    elif clock.name == "weekdays":
        weekmask = clock.weekmask or _MONDAY_TO_FRIDAY
        counts = np.busday_count(_days(index)[0], _days(index), weekmask)
    else:
        counts = _days(index).astype("M8[D]" if clock.name == "days" else "M8[M]").astype(np.int64)
    return np.asarray(counts - counts[-1], dtype=np.float64)


def stamps(clock: Clock, dtype: str, last: float, ticks: Floats, decimals: int | None) -> pd.Index:
    """The stamps that lie `ticks` from `last`, which is in the form that `raw` gives."""
    import pandas as pd

    if dtype == "float64":
        return pd.Index(last + ticks if decimals is None else (last + ticks).round(decimals))
    counts = ticks.round(decimals or 0).astype(np.int64)
    if clock.name == "periods":
        return pd.PeriodIndex.from_ordinals(last + counts, freq=pd.PeriodDtype(dtype).freq)
    if clock.name in _COUNTED:
        return pd.Index(last + counts).astype(dtype)
    return _dates(clock, pd.Index([last]).astype(dtype), counts)


def _dates(clock: Clock, end: pd.DatetimeIndex, counts: Integers) -> pd.DatetimeIndex:
    """A calendar counts by the clock on the wall, and the zone then says when that is."""
    import pandas as pd

    wall = end.tz_localize(None)[0]
    if clock.time_of_day is not None:
        wall = wall.normalize() + pd.Timedelta(clock.time_of_day)
    if clock.sessions:
        numbers = schedules.counts(end, clock.sessions) + counts
        local = pd.DatetimeIndex(schedules.local_times(numbers, clock.sessions, end.unit))
    elif clock.name == "mid-months":
        local = pd.DatetimeIndex(_middles(_days(end).astype("M8[M]") + counts))
    elif clock.name in CLOCKS:
        days = pd.DatetimeIndex(_shifted(_days(end)[0], counts, clock))
        local = days + (wall - wall.normalize())
    else:
        offset, count = offsets.rebuilt(clock.name, clock.settings), counts.max(initial=0) + 1
        if isinstance(offset, pd.offsets.Tick) and offset.rule_code != "D":  # Hours simply elapse.
            return pd.date_range(end[0], periods=count, freq=offset, unit=end.unit).take(counts)
        local = offsets.repeated(wall, offset, count).take(counts)
    if end.tz is None:
        return local.as_unit(end.unit)
    summer = np.ones(len(local), dtype=bool)
    return local.as_unit(end.unit).tz_localize(end.tz, summer, "shift_forward")


def _shifted(day: np.datetime64, counts: Integers, clock: Clock) -> np.ndarray:
    if clock.name == "days":
        return day + counts
    if clock.name == "weekdays":
        return np.busday_offset(day, counts, weekmask=clock.weekmask or _MONDAY_TO_FRIDAY)
    month = day.astype("M8[M]")
    ends = (month + counts + 1).astype("M8[D]") - 1
    into = day - month if clock.day is None else np.timedelta64(clock.day - 1, "D")
    return ends if clock.name == "month ends" else np.minimum(month + counts + into, ends)


def _middles(months: np.ndarray) -> np.ndarray:
    """Where climate data stamp a monthly mean."""
    starts = months.astype("M8[s]")
    return starts + ((months + 1).astype("M8[s]") - starts) // 2


def _days(index: pd.Index) -> np.ndarray:
    return index.tz_localize(None).to_numpy().astype("M8[D]")
