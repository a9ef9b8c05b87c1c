"""The Lyapunov spectrum that several models agree on, and the dimension that it supports."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Self, cast

import numpy as np

from echofold.analysis.members import Member
from echofold.analysis.tangents import along_data
from echofold.auto.folds import Folds
from echofold.data.lyapunov import kaplan_yorke
from echofold.predictors.closed_loop import ClosedLoop
from echofold.selection.search import Trial
from echofold.support.arrays import Floats

COVERAGE = 2.0  # Standard errors either side, for a range of about 95%.
_MOST_FREE = 0.75  # Free runs can share a fault that their scatter does not show.
_NEUTRAL = 0.4  # Of the largest exponent. One within this of zero does not count as contracting.
_AGREEMENT = 0.07  # How far a contracting exponent may move when the noise or the embedding does.
_UNSUPPORTED = 0.7  # An exponent that failed that test may also be a true one, this far too low.


@dataclass(frozen=True, eq=False)
class Spectrum:
    """Estimates for each step, and how many leading exponents they support."""

    along: Floats  # (model, exponent), along the data.
    free: Floats  # The largest, in each model's free runs.
    sampling: Floats  # The standard error that the length of the record leaves in each exponent.
    supported: int = 1

    @classmethod
    def of(cls, members: Sequence[Member]) -> Self:
        count = min(member.along.shape[1] for member in members)
        rates = [member.along[:, :count] for member in members]
        free = np.array([member.free.mean() for member in members if len(member.free)])
        sampling = np.median([_standard_error(own) for own in rates], axis=0)
        return cls(np.array([own.mean(axis=0) for own in rates]), free, sampling)

    @property
    def values(self) -> Floats:
        """The data's path is short, and a model's own path is only as right as the model.

        So for the largest, the two count by their variances.
        """
        values = np.median(self.along, axis=0)
        values[0] += (
            self._share_of_free * (np.median(self.free) - values[0]) if len(self.free) else 0
        )
        return values

    @property
    def spread(self) -> Floats:
        """Models share their errors, so their scatter does not shrink with their number."""
        scatter = _scatter(self.along, self.values)
        scatter[0] = _scatter(np.append(self.along[:, 0], self.free), self.values[0])
        spread = np.hypot(scatter, self.sampling)
        spread[0] = np.hypot(scatter[0], (1 - self._share_of_free) * self.sampling[0])
        return spread

    @property
    def _share_of_free(self) -> float:
        if len(self.free) < 2:
            return 0.0
        along = self.sampling[0] ** 2 + self.along[:, 0].var()
        return min(_MOST_FREE, along / (along + self.free.var(ddof=1) + 1e-300))

    def vetted(self, rivals: Callable[[], Floats]) -> Self:
        """With as many leading exponents supported as stay put when the model changes.

        A delay window or a reservoir has directions of its own, which contract at a rate set by its
        memory and the noise. Models that are alike agree on those, so `rivals` must differ in both.
        """
        values, spread = self.values, self.spread
        neutral = _NEUTRAL * abs(values[0])
        contracting = values < -neutral
        sound = spread < np.maximum(neutral, np.abs(values) * np.where(contracting, 0.1, 0.3))
        sound[0] = True
        if (contracting & np.logical_and.accumulate(sound))[1:].any():
            moved = np.abs(rivals() - values).max(axis=0)
            sound &= ~contracting | (moved < -_AGREEMENT * values)
        return replace(self, supported=max(1, int(np.logical_and.accumulate(sound).sum())))

    def dimensions(self) -> tuple[float, float]:
        """The range of the Kaplan-Yorke dimension. Its top is infinite if volumes never shrink.

        The true exponent behind one that the embedding invents can lie anywhere below it.
        """
        margin = COVERAGE * self.spread
        lowest, highest = (self.values - margin)[: self.supported], self.values + margin
        # A flow has an exponent that is exactly zero, whatever the error of its estimate.
        zero = np.flatnonzero(np.abs(self.values) < _NEUTRAL * self.values[0])
        if len(zero) == 1 and zero[0] < self.supported:
            lowest[zero], highest[zero] = 0, 0
        invented = (np.arange(len(highest)) >= self.supported) & (self.values < -2 * self.values[0])
        highest[invented] = _UNSUPPORTED * self.values[invented]
        return max(1.0, kaplan_yorke(lowest)), kaplan_yorke(
            highest
        ) if highest.sum() < 0 else np.inf


def _scatter(estimates: Floats, centre: Floats | float) -> Floats:
    """As a standard deviation, but unmoved by one wild estimate."""
    return np.quantile(np.abs(estimates - centre), 0.68, axis=0)


def _standard_error(rates: Floats) -> Floats:
    """Of the means of (interval, exponent) rates, from sums over two lengths of window.

    Such a sum has a variance that grows with its length, plus one that comes from its two ends.
    """
    totals, lengths = (
        (rates - rates.mean(axis=0)).cumsum(axis=0),
        [len(rates) // 8, len(rates) // 32],
    )
    long, short = ((totals[n + 1 :] - totals[: -n - 1]).var(axis=0) for n in lengths)
    growth = np.maximum(long - short, 0.2 * long) / (lengths[0] - lengths[1])
    return np.sqrt(long + growth * (len(rates) - lengths[0])) / len(rates)


def rival_exponents(trials: Sequence[Trial], folds: Folds, count: int) -> Floats:
    """(2, count) exponents of the best model and of another family's, trained on noisier data."""
    other = next((trial for trial in trials if trial.family != trials[0].family), trials[0])
    found = np.full((2, count), -np.inf)
    for row, trial, factor in zip(found, (trials[0], other), (10, 3), strict=True):
        rng, level = np.random.default_rng(trial.seed), factor * trial.scores.first_error
        records = [record + rng.normal(0, level, record.shape) for record in folds.records]
        loop = cast(ClosedLoop, trial.model.train(records, folds.traits.variables))
        size = min(count, loop.network.window * folds.traits.variables + loop.network.units)
        if len(rates := along_data(loop, records, size)):
            row[: rates.shape[1]] = rates.mean(axis=0)
    return found
