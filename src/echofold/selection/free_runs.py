"""Validation for models that simulate a new record from its inputs."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from echofold.predictors.base import Rollout, concatenated
from echofold.selection.scores import Scores
from echofold.selection.splits import ValidationSet


@dataclass(frozen=True, eq=False)
class FreeRuns(ValidationSet):
    """Each run starts as a new record does, from a few samples, and counts by its squared error."""

    lead: int = 1

    def synchronize(self, predictor: Any) -> Any:
        starts = ((self.records[i], start) for i, own in self.origins.items() for start in own)
        leads = (record[start - self.lead : start] for record, start in starts)
        return concatenated([predictor.synchronize(rows, np.array([self.lead])) for rows in leads])

    def scores(self, forecast: Rollout) -> Scores:
        usual, error = super().scores(forecast), self.backtest(forecast.values).nrmse()
        diverged = float(np.mean(forecast.stable_steps < self.steps))
        return usual._replace(score=-2 * float(np.log(error + 1e-15)) - diverged)
