"""The trimmed mean of several predictors."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from echofold.predictors.base import Predictor, Rollout
from echofold.support.arrays import Floats, Integers


@dataclass(frozen=True, eq=False)
class TrimmedMean(Predictor):
    """Far from the training data a few members may go astray, and those are outvoted."""

    members: tuple[Predictor, ...]
    bounds: Floats  # (2, variable), where the outputs saturate. Infinite where they do not.

    @property
    def needs(self) -> int:
        return max(member.needs for member in self.members)

    def synchronize(self, record: Floats, origins: Integers) -> tuple[Any, ...]:
        return tuple(member.synchronize(record, origins) for member in self.members)

    def advance(self, state: tuple[Any, ...], samples: Floats) -> tuple[Any, ...]:
        return tuple(m.advance(own, samples) for m, own in zip(self.members, state, strict=True))

    def roll(self, state: tuple[Any, ...], future: Floats) -> Rollout:
        runs = [member.roll(own, future) for member, own in zip(self.members, state, strict=True)]
        stable_steps = np.sort([run.stable_steps for run in runs], axis=0)[_trimmed(len(runs))]
        return Rollout(trimmed_mean([run.values for run in runs]).clip(*self.bounds), stable_steps)

    def predict(self, record: Floats, future: Floats) -> Floats:
        found = [member.predict(record, future) for member in self.members]
        return trimmed_mean(found).clip(*self.bounds)


def trimmed_mean(values: list[Floats]) -> Floats:
    """Of each element, without the highest and the lowest quarter."""
    cut = _trimmed(len(values))
    return np.sort(values, axis=0)[cut : len(values) - cut].mean(axis=0)


def _trimmed(count: int) -> int:
    return (count + 1) // 4
