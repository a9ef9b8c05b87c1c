"""Features of a pair of an origin and a lead, aligned with the target. None of them has units."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from echofold.statistical.structural import Forecasts
from echofold.support.arrays import Floats, Integers


class TrailingMean:
    """The mean of the `span` values before each `end`, past gaps."""

    def __init__(self, values: Floats) -> None:
        known = np.isfinite(values)
        self.sums = np.append(0, np.cumsum(np.where(known, values, 0)))
        self.counts = np.append(0, np.cumsum(known))

    def __call__(self, end: Integers, span: Integers | int) -> Floats:
        end, start = np.maximum(end, 0), np.maximum(end - span, 0)
        count = self.counts[end] - self.counts[start]
        return (self.sums[end] - self.sums[start]) / np.where(count, count, np.nan)


@dataclass(frozen=True, eq=False)
class Past:
    run: Forecasts
    window: int
    target: Integers
    series: Floats  # NaN in gaps
    level: TrailingMean  # Of the series.
    size: TrailingMean  # Of the absolute innovations.
    usual: Floats  # Their long-run mean at each origin.

    @classmethod
    def of(cls, run: Forecasts, window: int) -> Self:
        series = np.where(np.isfinite(run.innovations), run.series, np.nan)
        size = TrailingMean(np.abs(run.innovations))
        target, usual = run.origins + run.leads - 1, size(run.origins, 1000) + 1e-150
        return cls(run, window, target, series, TrailingMean(series), size, usual)

    def surprises(self) -> list[Floats]:
        """The latest innovations, fading with the lead so that they cannot name the origin."""
        run, mean = self.run, TrailingMean(self.run.innovations)
        return [
            mean(run.origins - skip, span)
            / self.usual
            * span
            / np.sqrt(np.maximum(run.leads, span))
            for skip, span in ((0, 1), (1, 1), (2, 2), (4, 8))
        ]

    def recent(self) -> list[Floats]:
        """Levels and volatilities over spans in proportion to the lead."""
        run, now, leads = self.run, self.run.origins, self.run.leads
        centred = self.series - self.level(np.arange(len(self.series)), self.window)
        unit = np.hypot(run.scale, 0.3 * TrailingMean(np.abs(centred))(now, self.window))
        spans = (1, 2 + leads // 4, 3 + leads, 8 + 4 * leads)
        levels = [(self.level(now, span) - run.mean) / unit for span in spans]
        wider = (2 + leads // 4, 10 + leads, 50 + 4 * leads)
        return levels + [np.log(0.1 + self.size(now, span) / self.usual) for span in wider]

    def same_phase(self, period: float) -> list[Floats]:
        """What happened at the target's phase, and at the origin's, in the latest cycles."""
        run, rows, last = self.run, self._cycles(self.target, period, 7), self.run.origins - 1
        values, surprises = _at(self.series, rows), _at(run.innovations, rows) / self.usual
        median = _median(values)
        anomaly = self.series[last] - _median(_at(self.series, self._cycles(last, period, 7)))
        return [
            *((one - run.mean) / run.scale for one in (*values[:2], median, _median(values[:3]))),
            anomaly / run.scale / np.sqrt(run.leads),
            np.log(0.1 + _median(np.abs(values - median)) / run.scale),
            surprises[0],
            _median(surprises),
            np.log(0.1 + _median(np.abs(surprises))),
            np.cos(2 * np.pi * run.leads / period),
        ]

    def climate(self, period: float) -> list[Floats]:
        """Phase-folded levels and volatilities: where in the season the origin and target are."""
        run, last, half = self.run, self.run.origins - 1, int(period // 24)
        ends = np.arange(1, len(self.series) + 1)
        level, size = self.level(ends, 2 * half + 1), self.size(ends, 2 * half + 1)

        def folded(values: Floats, time: Integers) -> Floats:
            return _mean(_at(values, self._cycles(time + half, period, 11)))

        phases = np.array([folded(level, self.target - k * round(period / 4)) for k in range(4)])
        swing, start = phases.std(axis=0) + 0.3 * run.scale, folded(level, last)
        times = (self.target, last, (self.target + last) // 2)
        return [
            *((phases[:2] - phases[2:]) / swing / 2),
            (start - phases[0]) / swing,
            (self.series[last] - start) / swing,
            (phases[0] - run.mean) / run.scale,
            *(2 * np.log(0.1 + folded(size, time) / self.usual) for time in times),
        ]

    def holidays(self, period: float, week: float) -> list[Floats]:
        """How odd the target's day was in past years, by its date and by its weekday."""
        weeks = np.round(np.arange(1, 4)[:, None] * week).astype(np.int64)
        odd = self.series - _median(_at(self.series, np.arange(len(self.series)) - weeks))
        date = self._cycles(self.target, period, 7)
        weekday = self.target - np.round(np.round((self.target - date) / week) * week).astype(int)
        columns = []
        for rows in (date, weekday, date - 1, date + 1):
            found = _at(odd, np.where(rows < self.run.origins, rows, -1)) / self.run.scale
            columns += [found[0], _median(found)]
        return columns

    def _cycles(self, times: Integers, period: float, most: int) -> Integers:
        """(cycle, pair): the latest rows before each origin with the phase of `times`."""
        first = np.maximum(np.ceil((times - self.run.origins + 1) / period), 1)
        cycles = first + np.arange(np.clip(self.window // period, 1, most))[:, None]
        return times - np.round(cycles * period).astype(np.int64)


def _at(values: Floats, rows: Integers) -> Floats:
    return np.append(values, np.nan)[np.maximum(rows, -1)]


def _mean(values: Floats) -> Floats:
    count = np.isfinite(values).sum(axis=0)
    return np.nansum(values, axis=0) / np.where(count, count, np.nan)


def _median(values: Floats) -> Floats:
    """Down the first axis, past gaps. `nanmedian` is many times slower."""
    ordered, count = np.sort(values, axis=0), np.isfinite(values).sum(axis=0)
    columns = np.arange(values.shape[1])
    return (ordered[(count - 1) // 2, columns] + ordered[count // 2, columns]) / 2
