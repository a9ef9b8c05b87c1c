"""A trained state-space model: a Kalman filter finds its state, and the engine runs it on."""

from dataclasses import dataclass

import numpy as np

from echofold.data.scaling import Scaling
from echofold.engine.batches import feed_batch
from echofold.engine.running import State, stacked
from echofold.engine.state_space import Belief, StateSpaceWeights
from echofold.predictors.base import Predictor, Rollout
from echofold.support.arrays import Floats, Integers, require

_BLOCK_ROWS = 1024


@dataclass(frozen=True, eq=False)
class StateSpaceLoop(Predictor):
    weights: StateSpaceWeights
    scaling: Scaling
    usual: Belief  # The states in training: all that is known before any output is seen.
    process_noise: Floats
    observation_noise: Floats

    def __post_init__(self) -> None:
        require(self.usual.mean, float, (self.weights.order,))

    @property
    def needs(self) -> int:
        return 1

    def synchronize(self, record: Floats, origins: Integers) -> Belief:
        found, belief, done = {}, self.usual, 0
        for origin in np.unique(origins):
            belief = found[origin] = self._track(record[done:origin], belief)[1]
            done = origin
        return stacked([found[origin] for origin in origins])

    def advance(self, state: Belief, samples: Floats) -> Belief:
        return stacked([self._track(samples, Belief(state.mean[0], state.covariance[0]))[1]])

    def roll(self, state: Belief, future: Floats) -> Rollout:
        start, restarts = self._as_units(state.mean), self._as_units(self.usual.mean[None])
        weights = self.weights
        run = feed_batch(weights.network, weights.head, self.scaling, start, future, restarts)
        return Rollout(run.predictions, run.stable_steps)

    def predict(self, record: Floats, future: Floats) -> Floats:
        found = self._track(np.vstack([record, future]), self.usual)[0][1:]
        limits = self.scaling.covering(record).limits(np.zeros_like(future))
        return self.scaling.undo(np.nan_to_num(found).clip(*limits[:, : found.shape[1]]))

    def _track(self, samples: Floats, belief: Belief) -> tuple[Floats, Belief]:
        """A filter that has diverged starts afresh with the next block."""
        found = [np.zeros((0, self.weights.outputs))]
        for first in range(0, len(samples), _BLOCK_ROWS):
            seen = self.scaling.apply(samples[first : first + _BLOCK_ROWS])
            noises = self.process_noise, self.observation_noise
            predictions, belief = self.weights.track(seen, belief, *noises)
            if not np.abs(np.append(*belief)).max() < 1e12:
                belief = self.usual
            found.append(predictions)
        return np.concatenate(found), belief

    def _as_units(self, states: Floats) -> State:
        """The network's last layer holds the state at the next sample."""
        network = self.weights.network
        units = np.pad(states, [(0, 0), (network.units - self.weights.order, 0)])
        return State(units, np.zeros((len(states), network.window, network.channels)))
