"""Several predictors, weighted by how far ahead the forecast is."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from echofold.predictors.base import Predictor, Rollout
from echofold.predictors.exponents import Exponents
from echofold.predictors.leads import along_leads
from echofold.support.arrays import Floats, Integers, require


@dataclass(frozen=True, eq=False)
class Ensemble(Predictor):
    """Once the dynamics are lost, the least error lies in falling back on simple models.

    But a forecast that settles on the mean says nothing of the dynamics. So a run of more than
    `free_beyond` steps is the first part alone, which stays on the attractor.
    """

    parts: tuple[Predictor, ...]
    leads: Floats
    weights: Floats  # (lead, part)
    free_beyond: int | None = None

    def __post_init__(self) -> None:
        require(self.weights, float, (len(self.leads), len(self.parts)))

    @property
    def needs(self) -> int:
        return max(part.needs for part in self.parts)

    def runs_free(self, steps: int) -> bool:
        return self.free_beyond is not None and steps > self.free_beyond

    def weights_for(self, steps: int) -> Floats:
        if self.runs_free(steps):
            return np.tile(np.eye(1, len(self.parts)), (steps, 1))
        return along_leads(self.leads, self.weights, steps)

    def combine(self, by_part: Floats, hedged: bool = False) -> Floats:
        """Ensemble (part, origin, step, variable) values. `hedged` does so even in a long run."""
        steps = by_part.shape[2]
        weights = (
            along_leads(self.leads, self.weights, steps) if hedged else self.weights_for(steps)
        )
        return np.einsum("posv,sp->osv", by_part, weights)

    def synchronize(self, record: Floats, origins: Integers) -> tuple[Any, ...]:
        return tuple(part.synchronize(record, origins) for part in self.parts)

    def roll(self, state: tuple[Any, ...], future: Floats) -> Rollout:
        steps = future.shape[1]
        values: Any = 0.0
        stable_steps = np.full(len(future), steps)
        for part, own, weights in zip(self.parts, state, self.weights_for(steps).T, strict=True):
            if weights.any():
                rollout = part.roll(own, future)
                values = values + weights[:, None] * rollout.values
                # Divergence matters only while its part has most of the weight.
                matters = np.append(weights > 0.5, True)[rollout.stable_steps]
                stable_steps = np.minimum(
                    stable_steps, np.where(matters, rollout.stable_steps, steps)
                )
        return Rollout(values, stable_steps)

    def advance(self, state: tuple[Any, ...], samples: Floats) -> tuple[Any, ...]:
        return tuple(p.advance(own, samples) for p, own in zip(self.parts, state, strict=True))

    def check_state(self, state: tuple[Any, ...]) -> None:
        self.parts[self._lead].check_state(state[self._lead])

    def exponents(self, state: tuple[Any, ...], count: int | None, steps: int) -> Exponents | None:
        return self.parts[self._lead].exponents(state[self._lead], count, steps)

    @property
    def _lead(self) -> int:
        """The part with most weight one step ahead."""
        return int(self.weights[0].argmax()) if self.free_beyond is None else 0

    def predict(self, record: Floats, future: Floats) -> Floats:
        pairs = zip(self.parts, self.weights[0], strict=True)
        return np.sum([w * part.predict(record, future) for part, w in pairs if w], axis=0)
