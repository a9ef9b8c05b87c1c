"""A closed loop's Lyapunov exponents along the data, and along its own free runs."""

from collections.abc import Iterator, Sequence

import numpy as np

from echofold.data.lyapunov import growth_rates
from echofold.predictors.closed_loop import ClosedLoop
from echofold.predictors.exponents import SEPARATION
from echofold.support.arrays import Floats

_WARMUP = 12  # Intervals in which the directions settle.
_MOST_INTERVALS = 1000
_FREE_INTERVALS = 70  # Of one free run.
# Off the data, directions turn away from those that the data would have given them, so the
# interval is short there. Directions that part by more e-folds than this are lost in rounding.
_ALONG, _FREE, _PARTING = 8, 100, 6.0
# E-folds in one interval. Such a direction is one that the model does not have.
_UNRESOLVED = -10.0


def along_data(loop: ClosedLoop, records: Sequence[Floats], count: int) -> Floats:
    """(interval, exponent) rates for each step, with the loop put back on the data each interval.

    So they are averages over the attractor that was observed, wherever the loop would go alone.
    There are fewer than `count` if the loop has fewer directions.
    """
    record = max(records, key=len)
    interval = _interval(_anchored(loop, record[: loop.needs + 80], count, 1), _ALONG)
    interval = min(interval, 1 + len(record) // 100)
    rates = _anchored(loop, record[-(loop.needs + interval * _MOST_INTERVALS) :], count, interval)
    resolved = rates.sum(axis=0) * interval >= _UNRESOLVED * len(rates)
    return rates[:, : max(1, np.logical_and.accumulate(resolved).sum())]


def in_free_runs(loop: ClosedLoop, starts: Floats, along: Floats) -> Floats:
    """The largest exponent of a run from each flattened state. Those that diverge are left out."""
    interval = _interval(along[:, :1], _FREE)
    runs = [_rates(loop, start, 1, interval, _FREE_INTERVALS) for start in starts]
    return np.array([rates.mean() for rates in runs if len(rates) > 0.9 * _FREE_INTERVALS])


def largest_exponent(loop: ClosedLoop, start: Floats, steps: int) -> float:
    """In one free run of about this many steps, or of fewer if errors grow fast."""
    interval = _interval(_rates(loop, start, 1, 1, 30), max(1, steps // _FREE_INTERVALS))
    rates = _rates(loop, start, 1, min(interval, _FREE), _FREE_INTERVALS * (1 + (interval < 20)))
    return float(rates.mean()) if len(rates) else np.nan


def _interval(rates: Floats, most: int) -> int:
    means = rates.mean(axis=0) if len(rates) else np.zeros(1)
    width = np.ptp(np.append(means[means > _UNRESOLVED], 0))
    return int(np.clip(_PARTING / max(width, 1e-9), 1, most))


def _anchored(loop: ClosedLoop, record: Floats, count: int, interval: int) -> Floats:
    origins = np.arange(loop.needs, len(record) + 1, interval)
    anchors = loop.flattened(loop.synchronize(record, origins))
    return _rates(loop, anchors[0], count, interval, len(anchors) - 1 - _WARMUP, iter(anchors[1:]))


def _rates(
    loop: ClosedLoop,
    start: Floats,
    count: int,
    interval: int,
    intervals: int,
    anchors: Iterator[Floats] | None = None,
) -> Floats:
    """Those of the intervals in which the loop did not diverge."""
    stable = []

    def advance(states: Floats) -> Floats:
        states, stayed = loop.flow(states, interval)
        stable.append(stayed)
        return states if anchors is None else states - states[0] + next(anchors)

    rates = growth_rates(
        advance, start, count, intervals=intervals, warmup=_WARMUP, separation=SEPARATION
    )
    return rates[stable[_WARMUP:]] / interval
