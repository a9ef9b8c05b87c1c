"""Cross-validation in time: each third of the data is forecast by models fitted to the rest."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import pairwise, product
from typing import Any

import numpy as np

from echofold.auto.space import CLEAN, Traits
from echofold.auto.trials import HELD_FROM
from echofold.models.base import Model, Predictor
from echofold.models.holdout import Holdout, Span, outside, spans_between
from echofold.support.arrays import Floats
from echofold.support.errors import EchofoldError
from echofold.support.tasks import task_map

_EDGES = 0, HELD_FROM / 2, HELD_FROM, 1
_SKILL_ORIGINS = 48

# Numbers forecast in each fold, which bounds time and memory.
_VALUES_PER_FOLD = 250_000
_LONGEST_CLEAN_FORECAST = 3000


@dataclass(frozen=True, eq=False)
class Folds:
    records: Sequence[Floats]
    variables: int
    reach: int  # Samples that a model may need before an origin.
    scale: Floats

    @property
    def spans(self) -> list[list[Span]]:
        return [spans_between(self.records, *edges, self.reach) for edges in pairwise(_EDGES)]

    @property
    def longest(self) -> int:
        return min(max(span.stop - span.start for span in fold) for fold in self.spans)

    def train(self, models: Sequence[Model]) -> list[list[Any]]:
        """Each model's predictor for each fold, or none if the data of any fold defeat it."""
        count, found = len(self.spans), task_map(self._attempt, list(product(models, self.spans)))
        grouped = [found[first : first + count] for first in range(0, len(found), count)]
        return [predictors if all(predictors) else [] for predictors in grouped]

    def _attempt(self, job: tuple[Model, list[Span]]) -> Any:
        model, held = job
        try:
            return model.train(outside(self.records, held), self.variables)["predictor_"]
        except EchofoldError:
            return None

    def holdouts(self, origins: int, horizon: int) -> list[Holdout]:
        return [Holdout.of(self.records, self.variables, s, origins, horizon) for s in self.spans]

    def skill(self, predictors: Sequence[Predictor], horizon: int, floor: float) -> float:
        holdouts = [replace(held, floor=floor) for held in self.holdouts(_SKILL_ORIGINS, horizon)]
        pairs = zip(holdouts, predictors, strict=True)
        return float(np.mean([held.skill(held.forecast(p), self.scale) for held, p in pairs]))


def errors_of(
    predictors: Sequence[Predictor], holdouts: Sequence[Holdout], scale: Floats
) -> Floats:
    """(origin, step, variable) errors in standard units, NaN where there is no truth."""
    pairs = zip(holdouts, predictors, strict=True)
    return np.concatenate([(held.forecast(p).values - held.truth) / scale for held, p in pairs])


def origins_and_steps(traits: Traits, horizon: int, room: int, share: float = 1) -> tuple[int, int]:
    """How many forecasts to make in `room` held-out samples, and how long."""
    values = share * _VALUES_PER_FOLD / max(2, traits.channels)
    shortest = _LONGEST_CLEAN_FORECAST if traits.error <= CLEAN else 24
    steps = min(max(horizon, shortest), room, max(24, _VALUES_PER_FOLD // (3 * traits.channels)))
    return int(np.clip(values / steps, 24, 200)), steps
