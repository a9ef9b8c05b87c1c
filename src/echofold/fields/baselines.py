"""Baselines for fields. Those for series keep a weight for every pair of variables."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from echofold.data.fields import as_field
from echofold.data.periods import season_of
from echofold.data.series import Record
from echofold.fields.units import Climatology
from echofold.models.base import Model
from echofold.predictors.base import Predictor, Rollout
from echofold.selection.scores import deviations_of
from echofold.support.arrays import Floats

# The samples that each repeats. None finds the season.
PERIODS = {"mean": 0, "persistence": 1, "seasonal": None}


@dataclass(frozen=True, eq=False)
class Repetition(Predictor):
    """Each cell repeats its last `period` samples, and takes its mean where it has none."""

    means: Floats
    period: int

    @property
    def needs(self) -> int:
        return max(1, self.period)

    def roll(self, state: Floats, future: Floats) -> Rollout:
        return Rollout.stable(self._filled(state[:, np.arange(future.shape[1]) % self.needs]))

    def predict(self, record: Floats, future: Floats) -> Floats:
        return self._filled(record[(np.arange(len(record)) + 1 - self.needs).clip(0)])

    def _filled(self, values: Floats) -> Floats:
        return np.where(np.isnan(values) | (not self.period), self.means, values)


@dataclass(eq=False)
class FieldBaseline(Model):
    period: int | None = None

    def train(self, records: list[Floats], variables: int) -> Repetition:
        record, period = max(records, key=len), self.period
        if period is None:
            period = season_of(record[:, (deviations_of([record], variables) > 0).argmax()])
        return Repetition(Climatology.of(record).cells.centre, period)

    def _as_record(self, data: Any, what: str, like: Any = None) -> Record:
        return as_field(data, what.replace("series", "field"), like)
