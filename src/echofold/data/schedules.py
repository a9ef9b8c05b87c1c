"""Opening hours: stamps that keep to the same slots of each day or week.

A slot is a local time of the week, in nanoseconds from Monday's midnight. Closed hours have none,
so the last slot of one day is a single step from the first of the next.
"""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from echofold.support.arrays import Integers, Mask

if TYPE_CHECKING:
    import pandas as pd

Sessions = tuple[tuple[int, int, int], ...]
"""The slots, as the start, stop and step of each even run of them."""

_SECOND = 10**9
_DAY = 86_400 * _SECOND
_WEEK = 7 * _DAY
_MONDAY = np.datetime64("1970-01-05")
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
    days += 7 * weeks
    of_day = _slots_of_day(days, hours, int(min(np.quantile(spans, 0.5, method="lower"), _DAY)))
    if of_day is None:
        return None
    daily = of_day[_are_open(of_day, days, hours, least=2)]
    of_week = np.add.outer(_DAY * np.arange(7), daily).ravel()
    is_open = _are_open(of_week, weeks, times, least=3)
    closes_daily = len(daily) < len(of_day) or np.ptp(np.diff(of_week)) > 0
    if closes_daily:  # One weekend is then enough to show that it is closed too.
        passed = set(np.arange(days[0], days[-1]) % 7) - set(days % 7)
        is_open &= ~np.isin(of_week // _DAY, list(passed & {5, 6}))
    slots = of_week[is_open]
    expected = _chances(slots, weeks, times).sum()
    is_even = np.ptp(np.diff(slots, append=slots[0] + _WEEK)) == 0
    if is_even or len(index) < (1 - _MOST_ABSENT) * expected or _meet_a_change(slots, index):
        return None
    return _sessions(slots)


def _slots_of_day(days: Integers, hours: Integers, step: int) -> Integers | None:
    """The grid that all times of day lie on, or else those times, if each comes on most days."""
    count = len(np.unique(days))
    if count < 3:
        return None
    if _DAY % step == 0 and not ((hours - hours[0]) % step).any():
        return np.arange(hours[0] % step, _DAY, step)
    slots, uses = np.unique(hours, return_counts=True)
    return slots if 2 * uses.min() > count else None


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
    return np.isin(_within_weeks(index)[1], _slots(sessions))


def counts(index: pd.DatetimeIndex, sessions: Sessions) -> Integers:
    """The number of each stamp's slot, counted on from week to week."""
    slots, (weeks, times) = _slots(sessions), _within_weeks(index)
    return np.asarray(weeks * len(slots) + slots.searchsorted(times))


def local_times(numbers: Integers, sessions: Sessions, unit: str) -> np.ndarray:
    """The times on the wall that `counts` gives these numbers."""
    slots = _slots(sessions)
    weeks, places = np.divmod(numbers, len(slots))
    return np.asarray(_MONDAY + 7 * weeks + slots[places].astype("m8[ns]").astype(f"m8[{unit}]"))
