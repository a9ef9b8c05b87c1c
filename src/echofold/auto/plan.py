"""Which models to use, and how much of each at each lead time."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from echofold.auto import defaults
from echofold.auto.joining import steadily_joined
from echofold.data.cleaning import newest_segments
from echofold.models.base import Model
from echofold.predictors.ensemble import Ensemble
from echofold.support.arrays import Floats
from echofold.support.threads import thread_map


class Part(NamedTuple):
    name: str
    models: tuple[Model, ...]  # Unfitted. Several are joined into one loop.

    def affordable(self, records: list[Floats], variables: int, effort: float) -> list[Floats]:
        """The records, or their newest samples where all would take many minutes and add little."""
        each = sum(model._cost(variables) for model in self.models)
        samples = max(defaults.FINAL_SAMPLES, int(effort * defaults.FINAL_PRODUCTS / max(each, 1)))
        return records if sum(map(len, records)) <= samples else newest_segments(records, samples)

    def __str__(self) -> str:
        several = f"{len(self.models)} joined models, of which the best is " * (
            len(self.models) > 1
        )
        return several + self.models[0]._describe()


@dataclass(frozen=True, eq=False)
class Plan:
    parts: tuple[Part, ...]
    leads: Floats
    weights: Floats  # (lead, part)
    free_beyond: int | None
    bounded: bool  # False for a trend or a wandering level.

    def fit(self, records: list[Floats], variables: int, effort: float = 1.0) -> Ensemble:
        shares = [part.affordable(records, variables, effort) for part in self.parts]
        jobs = [(m, own) for part, own in zip(self.parts, shares, strict=True) for m in part.models]
        fitted = iter(thread_map(lambda job: job[0].train(job[1], variables), jobs))
        members = [[next(fitted) for _ in part.models] for part in self.parts]
        parts = tuple(steadily_joined(own, records, variables) for own in members)
        return Ensemble(parts, self.leads, self.weights, self.free_beyond)

    def __str__(self) -> str:
        if len(self.parts) == 1:
            return str(self.parts[0])
        if self.free_beyond is not None:
            return f"{self.parts[0]}; simple models take over as its error grows"
        shares = self.weights.mean(axis=0)
        return "a blend of " + "; ".join(
            f"{self.parts[i]}, {shares[i]:.0%}" for i in np.argsort(-shares)
        )
