"""Means, intervals and tests for scores in a table of seeds by origins."""

from typing import NamedTuple

import numpy as np
from scipy.special import stdtr, stdtrit

from echofold.support.arrays import Floats, Integers


class Estimate(NamedTuple):
    mean: float
    error: float  # The standard error of the mean.
    freedom: float

    def interval(self, level: float = 0.95) -> tuple[float, float]:
        margin = float(stdtrit(self.freedom, (1 + level) / 2)) * self.error
        return self.mean - margin, self.mean + margin

    def p_value(self) -> float:
        """Two-sided, against a mean of zero."""
        if self.error == 0:
            return float(self.mean == 0)
        return float(2 * stdtr(self.freedom, -abs(self.mean) / self.error))


def estimate(scores: Floats, blocks: int | None = None) -> Estimate:
    """The mean over new seeds and new origins, from a (seed, origin) table.

    A seed's luck is shared along its row, and an origin's down its column, so the cells are not
    independent. This is the analysis of variance for two crossed random factors, with
    Satterthwaite's degrees of freedom. With one row, equal rows or one column it is Student's t.
    `blocks` first averages runs of neighbouring origins into that many columns.
    """
    runs = np.array_split(scores, blocks or scores.shape[1], axis=1)
    table = np.column_stack([run.mean(axis=1) for run in runs])
    squares, freedoms = _mean_squares(table)
    if squares[:2].min() < squares[2]:
        # That would make one factor's variance negative. The largest mean square alone is safe.
        squares = np.where(np.arange(3) == squares.argmax(), squares, 0)
    variance = abs(squares @ [1, 1, -1])
    if variance == 0:
        return Estimate(float(scores.mean()), 0.0, 1.0)
    freedom = 1 / np.sum((squares / variance) ** 2 / freedoms)
    return Estimate(float(scores.mean()), float(np.sqrt(variance / table.size)), float(freedom))


def _mean_squares(table: Floats) -> tuple[Floats, Integers]:
    """Between rows, between columns, and of what is left; and the freedom of each."""
    centred = table - table.mean()
    rows, columns = centred.mean(axis=1, keepdims=True), centred.mean(axis=0, keepdims=True)
    parts = np.broadcast_arrays(rows, columns, centred - rows - columns)
    free = np.array(table.shape) - 1
    freedoms = np.maximum([*free, free.prod()], 1)
    return np.sum(np.square(parts), axis=(1, 2)) / freedoms, freedoms


def separate_windows(origins: Integers, steps: int) -> int:
    """How many windows that share no sample fit where these do: overlapping ones count as one."""
    return int(min(len(origins), 1 + np.ptp(origins) // steps))


def holm(p_values: list[float]) -> Floats:
    """Adjusted so that the chance of any false finding among them is at most the level used."""
    order = np.argsort(p_values)
    adjusted = np.empty(len(order))
    adjusted[order] = np.maximum.accumulate(np.sort(p_values) * np.arange(len(order), 0, -1))
    return adjusted.clip(max=1)
