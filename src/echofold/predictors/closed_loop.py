"""A network, its readout and its units of measure, closed into a predictor."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from echofold.data.scaling import Scaling
from echofold.engine.batches import feed_batch
from echofold.engine.network import Head, Network
from echofold.engine.running import Runner, State, empty_states, initial_state, stacked, states_at
from echofold.models.base import Rollout
from echofold.readouts.examples import Examples
from echofold.support.arrays import Floats, Integers

# Steps. A leak of 0.001 has by then shrunk a difference in the state to rounding.
_LONGEST_MEMORY = 40_000


@dataclass(frozen=True, eq=False)
class ClosedLoop:
    network: Network
    head: Head
    scaling: Scaling
    washout: int
    restarts: State  # Places in the training data, from which a runaway forecast restarts.

    @classmethod
    def of(cls, examples: Examples, head: Head, **more: Any) -> Self:
        """The loop that a head trained on these examples closes."""
        scaling, restarts = examples.segments[0].scaling, stacked(examples.states)
        return cls(examples.network, head, scaling, examples.washout, restarts, **more)

    @property
    def needs(self) -> int:
        return max(self.washout, self.network.window)

    @property
    def deviations(self) -> Floats:
        """Of the variables in the training data, which is what errors are measured in."""
        return self.scaling.scale[: self.head.variables]

    def synchronize(self, record: Floats, origins: Integers) -> State:
        """A long record is received only from far enough back that all before is forgotten."""
        memory = _LONGEST_MEMORY + 10 * self.needs
        found, eras = empty_states(self.network, len(origins)), origins // memory
        for era in np.unique(eras):
            own = origins[eras == era]
            first = max(0, own.min() - memory)
            seen = self.scaling.apply(record[first : own.max()])
            limits = self.scaling.limits(seen[:1])[:, : self.head.variables]
            found.units[eras == era], found.recent[eras == era] = self.states(
                seen, limits, own - first
            )
        return found

    def roll(self, places: State, future: Floats) -> Rollout:
        done = feed_batch(self.network, self.head, self.scaling, places, future, self.restarts)
        return Rollout(done.predictions, done.stable_steps)

    def predict(self, record: Floats, future: Floats) -> Floats:
        seen = self.scaling.apply(np.concatenate([record, future]))
        limits = self.scaling.covering(record).limits(seen[:1])[:, : self.head.variables]
        return self.scaling.undo(self.one_step(seen, limits))

    def closed_loop(self, places: State) -> tuple[Self, State]:
        return self, places

    def states(self, seen: Floats, limits: Floats, origins: Integers) -> State:
        """`synchronize`, in standard units."""
        return states_at(self.network, self.head, limits, seen, origins)

    def one_step(self, seen: Floats, limits: Floats) -> Floats:
        """Predictions of all samples but the first, in standard units."""
        start = initial_state(self.network, seen[0])
        return Runner(self.network, self.head, limits, start, seen[1:]).finish().predictions
