"""Several predictors, weighted by how far ahead the forecast is."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from echofold.predictors.base import Filtered, Predictor, Rollout
from echofold.predictors.exponents import Exponents
from echofold.predictors.leads import along_leads
from echofold.support.arrays import Floats, Integers, require

States = tuple[Any, ...]


@dataclass(frozen=True, eq=False)
class Ensemble(Predictor):
    """Once the dynamics are lost, the least error lies in falling back on the expected value.

    But a forecast that settles on the mean says nothing of the dynamics. So where the first part
    is a learned dynamical system, a run of more than `free_beyond` steps is that part alone.
    """

    parts: tuple[Predictor, ...]
    leads: Floats
    weights: Floats  # (lead, part, variable), with one variable if all share them.
    free_beyond: int | None = None

    def __post_init__(self) -> None:
        require(self.weights, float, (len(self.leads), len(self.parts), None))

    @property
    def needs(self) -> int:
        return max(part.needs for part in self.parts)

    def runs_free(self, steps: int) -> bool:
        return self.free_beyond is not None and steps > self.free_beyond

    def synchronize(self, record: Floats, origins: Integers) -> States:
        return tuple(part.synchronize(record, origins) for part in self.parts)

    def advance(self, state: States, samples: Floats) -> States:
        return tuple(p.advance(own, samples) for p, own in zip(self.parts, state, strict=True))

    def roll(self, state: States, future: Floats) -> Rollout:
        steps = future.shape[1]
        if self.runs_free(steps):
            return self.parts[0].roll(state[0], future)
        values: Any = 0.0
        stable_steps, table = (
            np.full(len(future), steps),
            along_leads(self.leads, self.weights, steps),
        )
        for part, own, weights in zip(self.parts, state, table.swapaxes(0, 1), strict=True):
            if needed := steps_needed(weights):
                rollout = part.roll(own, future[:, :needed])
                later = [(0, 0), (0, steps - needed), (0, 0)]
                values = values + weights * np.pad(rollout.values, later)
                # Divergence matters only while its part has most of the weight.
                matters = np.append(weights[:needed].mean(axis=1) > 0.5, False)[
                    rollout.stable_steps
                ]
                stable_steps = np.minimum(
                    stable_steps, np.where(matters, rollout.stable_steps, steps)
                )
        return Rollout(values, stable_steps)

    def predict(self, record: Floats, future: Floats) -> Floats:
        pairs = zip(self.parts, self.weights[0], strict=True)
        return np.sum([w * part.predict(record, future) for part, w in pairs if w.any()], axis=0)

    def simulate(
        self, state: States, future: Floats, noise: Any, rng: np.random.Generator
    ) -> Floats:
        return self.parts[0].simulate(state[0], future, noise, rng)

    def check_state(self, state: States) -> None:
        self.parts[self._lead].check_state(state[self._lead])

    def exponents(self, state: States, count: int | None, steps: int) -> Exponents | None:
        return self.parts[self._lead].exponents(state[self._lead], count, steps)

    def filtered(self) -> Filtered | None:
        return self.parts[self._lead].filtered()

    @property
    def _lead(self) -> int:
        """The part with most weight one step ahead."""
        return int(self.weights[0].mean(axis=1).argmax()) if self.free_beyond is None else 0


def steps_needed(weights: Floats) -> int:
    """Up to the last at which a part has any of these (step, variable) weights."""
    return 1 + int(np.flatnonzero(weights.any(axis=1)).max(initial=-1))
