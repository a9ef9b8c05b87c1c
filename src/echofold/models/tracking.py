"""A closed loop that starts from a Kalman filter's estimate of the present."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from echofold.engine.assimilation import Differentiable, Filter, Noise
from echofold.engine.running import State, empty_states
from echofold.predictors.closed_loop import ClosedLoop
from echofold.support.arrays import Floats, Integers


@dataclass(frozen=True, eq=False)
class TrackingLoop(ClosedLoop):
    noise: Noise

    @cached_property
    def _model(self) -> Differentiable:
        return Differentiable(self.network, self.head)

    def states(self, seen: Floats, limits: Floats, origins: Integers) -> State:
        tracker, done = Filter(self._model, self.noise, limits, seen[0]), 1
        found = empty_states(self.network, len(origins))
        for i in np.argsort(origins):
            tracker.take(seen[done : origins[i]])
            found.recent[i], done = tracker.state().recent, origins[i]
        return found

    def one_step(self, seen: Floats, limits: Floats) -> Floats:
        return Filter(self._model, self.noise, limits, seen[0]).take(seen[1:]).predictions
