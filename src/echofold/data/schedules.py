"""Opening hours: stamps that keep to the same slots of each day or week.

A slot is a local time of the week, in nanoseconds from Monday's midnight. Closed hours have none,
so the last slot of one day is a single step from the first of the next.
"""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from echofold.support.arrays import Floats, Integers, Mask

if TYPE_CHECKING:
    import pandas as pd

Sessions = tuple[tuple[int, int, int], ...]
"""The slots, as the start, stop and step of each even run of them."""

_SECOND = 10**9
_DAY = 86_400 * _SECOND
_WEEK = 7 * _DAY
_MONDAY = np.datetime64("1970-01-05")
_SIXTIETHS = np.array([1, 2, 3, 5, 10, 15, 20, 30])
_STEPS = _SECOND * np.r_[_SIXTIETHS, 60 * _SIXTIETHS, 3600 * np.array([1, 2, 3, 4, 6, 8, 12, 24])]
"""The round numbers of seconds, minutes and hours that divide a day."""
_JITTER = 0.25
"""How far, in steps, a restless clock may put a stamp from its slot."""
_MOST_ABSENT = 0.4
"""The share of open slots that may lack a stamp. Stray stamps make slots that are nearly empty."""
_BY_CHANCE = 0.01
"""Slots are closed only if ordinary gaps would leave them empty less often than this."""


def found_in(index: pd.DatetimeIndex) -> Sessions | None:
    """The schedule of ascending stamps, if they show the same closed hours again and again."""
    spans = np.diff(index.tz_localize(None).to_numpy()) / np.timedelta64(1, "ns")
    if len(spans) < 5 or spans.min() < _SECOND or np.ptp(spans) < 0.1 * spans.min():
        return None
    weeks, times = _within_weeks(index)
    days, hours = np.divmod(times, _DAY)
    if (of_day := _slots_of_day(days + 7 * weeks, hours, spans)) is None:
        return None
    numbers, misses = _nearest(days + 7 * weeks, hours, of_day, _DAY)
    if misses.max() > _JITTER or not np.diff(numbers).all():
        return None
    slots = _open_in_week(of_day, numbers // len(of_day), of_day[numbers % len(of_day)])
    is_even = np.ptp(np.diff(slots, append=slots[0] + _WEEK)) == 0
    is_sparse = len(index) < (1 - _MOST_ABSENT) * _chances(slots, weeks, times).sum()
    return None if is_even or is_sparse or _meet_a_change(slots, index) else _sessions(slots)


def _open_in_week(of_day: Integers, days: Integers, hours: Integers) -> Integers:
    """The slots of the week, less those that are closed every day, and then every week."""
    weeks, times = days // 7, days % 7 * _DAY + hours
    daily = of_day[_are_open(of_day, days, hours, least=2)]
    of_week = np.add.outer(_DAY * np.arange(7), daily).ravel()
    is_open = _are_open(of_week, weeks, times, least=3)
    closes_daily = len(daily) < len(of_day) or np.ptp(np.diff(of_week)) > 0
    if closes_daily:  # One weekend is then enough to show that it is closed too.
        passed = set(np.arange(days[0], days[-1]) % 7) - set(days % 7)
        is_open &= ~np.isin(of_week // _DAY, list(passed & {5, 6}))
    return np.asarray(of_week[is_open])


def _slots_of_day(days: Integers, hours: Integers, spans: Floats) -> Integers | None:
    """The times of day, if each comes on most days, or else the grid that they lie nearest to."""
    count, (slots, uses) = len(np.unique(days)), np.unique(hours, return_counts=True)
    step = int(_STEPS[np.abs(np.log(_STEPS / np.median(spans))).argmin()])
    if count < 3:
        return None
    if np.ptp(slots % step) and 2 * uses.min() > count:
        return slots
    offsets = (hours - hours[0] + step // 2) % step - step // 2
    return np.arange((hours[0] + int(np.median(offsets))) % step, _DAY, step)


def _nearest(
    periods: Integers, times: Integers, slots: Integers, length: int
) -> tuple[Integers, Floats]:
    """The running number of the slot nearest to each time, and how many steps away it is."""
    around = np.r_[slots[-1] - length, slots, slots[0] + length]
    places = ((around[:-1] + around[1:]) // 2).searchsorted(times)
    return periods * len(slots) + places - 1, np.abs(times - around[places]) / np.diff(around).min()


def _are_open(slots: Integers, periods: Integers, times: Integers, least: int) -> Mask:
    """All but the stretches that stay empty in at least this many days or weeks."""
    seen, chances = np.isin(slots, times), _chances(slots, periods, times)
    absent = 1 - len(times) / (chances[seen].sum() + 1)
    # An outage takes many slots at once, so a stretch is one event and not one for each slot.
    stretch = np.cumsum(seen) % np.count_nonzero(seen)
    places = len(slots) / np.bincount(stretch, ~seen)[stretch].clip(1)
    return np.asarray(seen | (chances < least) | (places * absent**chances > _BY_CHANCE))


def _chances(slots: Integers, periods: Integers, times: Integers) -> Integers:
    """How often each slot came up, in the days or weeks that have any stamp."""
    return np.asarray(len(np.unique(periods)) - (slots < times[0]) - (slots > times[-1]))


def _meet_a_change(slots: Integers, index: pd.DatetimeIndex) -> bool:
    """Whether daylight saving skips or repeats a slot, which then names no single time."""
    import pandas as pd

    if index.tz is None:
        return False
    hours = pd.date_range(index[-1].tz_localize(None).floor("h"), periods=366 * 24, freq="h")
    unclear = _within_weeks(hours[hours.tz_localize(index.tz, "NaT", "NaT").isna()])[1]
    return bool(np.isin(slots - slots % (3600 * _SECOND), unclear).any())


def _sessions(slots: Integers) -> Sessions:
    step = int(np.diff(slots).min())
    runs = np.split(slots, np.flatnonzero(np.diff(slots) > step) + 1)
    return tuple((int(run[0]), int(run[-1]) + step, step) for run in runs)


def _slots(sessions: Sessions) -> Integers:
    if sum((stop - start) // step for start, stop, step in sessions) > _WEEK // _SECOND:
        raise ValueError("the schedule has too many slots")  # It may come from a damaged file.
    return np.concatenate([np.arange(*session) for session in sessions])


def _within_weeks(index: pd.DatetimeIndex) -> tuple[Integers, Integers]:
    weeks, times = np.divmod(index.tz_localize(None).to_numpy() - _MONDAY, np.timedelta64(7, "D"))
    return weeks, times.astype("m8[ns]").astype(np.int64)


def are_open(index: pd.DatetimeIndex, sessions: Sessions) -> Mask:
    return _nearest(*_within_weeks(index), _slots(sessions), _WEEK)[1] <= _JITTER


def counts(index: pd.DatetimeIndex, sessions: Sessions) -> Integers:
    """The number of each stamp's slot, counted on from week to week."""
    return _nearest(*_within_weeks(index), _slots(sessions), _WEEK)[0]


def local_times(numbers: Integers, sessions: Sessions, unit: str) -> np.ndarray:
    """The times on the wall that `counts` gives these numbers."""
    slots = _slots(sessions)
    weeks, places = np.divmod(numbers, len(slots))
    return np.asarray(_MONDAY + 7 * weeks + slots[places].astype("m8[ns]").astype(f"m8[{unit}]"))
