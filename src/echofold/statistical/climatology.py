"""The distribution of the past, at every lead: what is left when nothing can be predicted."""

from dataclasses import dataclass

import numpy as np

from echofold.models.base import Model
from echofold.predictors.base import Rollout
from echofold.predictors.quantiles import LEVELS, Probabilistic
from echofold.support.arrays import Floats, require

_MOST_VALUES = 2_000_000


@dataclass(frozen=True, eq=False)
class Marginal(Probabilistic):
    mean: Floats
    table: Floats  # (level, variable)

    own_mean = True

    def __post_init__(self) -> None:
        require(self.table, float, (len(LEVELS), len(self.mean)))

    @property
    def needs(self) -> int:
        return 1

    def roll(self, state: Floats, future: Floats) -> Rollout:
        return Rollout.stable(np.tile(self.mean, (*future.shape[:2], 1)))

    def _quantiles(self, state: Floats, future: Floats) -> Floats:
        return np.tile(self.table[:, None], (len(future), 1, future.shape[1], 1))


@dataclass(eq=False)
class Unconditional(Model):
    def train(self, records: list[Floats], variables: int) -> Marginal:
        step = 1 + sum(map(len, records)) * variables // _MOST_VALUES
        values = np.concatenate([record[::step, :variables] for record in records])
        values[0, np.isnan(values).all(axis=0)] = 0
        table = np.nanquantile(values, LEVELS, axis=0)
        # One freak value widens the tail, but must not move the mean.
        low, high = table[1] - 20 * (table[-2] - table[1]), table[-2] + 20 * (table[-2] - table[1])
        usual = np.where(((values < low) | (values > high)) & (high > low), np.nan, values)
        return Marginal(table[1] + np.nanmean(usual - table[1], axis=0), table)

    def _describe(self) -> str:
        return "the mean"
