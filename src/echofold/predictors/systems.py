"""One of several systems that share a set of weights."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from echofold.engine.loops import IGNORED_SCORE
from echofold.engine.running import Runner, State, initial_state
from echofold.predictors.base import Predictor, Rollout
from echofold.predictors.closed_loop import ClosedLoop
from echofold.predictors.exponents import Exponents
from echofold.support.arrays import Floats, Integers

# The most that the class output may count against a system, in log-odds.
_DOUBT = 10.0


def widened(record: Floats, width: int) -> Floats:
    """With constant variables after its own, so that systems of any width share a reservoir."""
    extra = width - record.shape[-1]
    return np.pad(record, [(0, 0)] * (record.ndim - 1) + [(0, extra)]) if extra else record


class Trace(NamedTuple):
    """A run, step by step. Row t is the model just after it has received sample t."""

    mixers: Floats
    scores: Floats  # For each class.
    predictions: Floats
    blocks: Floats  # (mixer, variable, unit): the weights that are mixed.

    def probabilities(self) -> Floats:
        from scipy.special import softmax

        return softmax(self.scores, axis=1)

    def weights(self) -> Floats:
        """(step, variable, unit): what each state was multiplied by, in standard units."""
        return np.tensordot(self.mixers, self.blocks, axes=1)


@dataclass(frozen=True, eq=False)
class SystemPredictor(Predictor):
    """The shared weights, in one system's units and width."""

    loop: ClosedLoop
    variables: int
    classes: int
    prior: float = 0.0  # Added to its own class's score in `loop`.

    @property
    def needs(self) -> int:
        return self.loop.needs

    def _wide(self, values: Floats) -> Floats:
        return widened(values, self.loop.network.channels)

    def synchronize(self, record: Floats, origins: Integers) -> State:
        return self.loop.synchronize(self._wide(record), origins)

    def roll(self, state: State, future: Floats) -> Rollout:
        values, stable_steps = self.loop.roll(state, self._wide(future))
        return Rollout(values[..., : self.variables], stable_steps)

    def predict(self, record: Floats, future: Floats) -> Floats:
        return self.loop.predict(self._wide(record), self._wide(future))[:, : self.variables]

    def advance(self, state: State, samples: Floats) -> State:
        return self.loop.advance(state, self._wide(samples))

    def innovations(self, record: Floats, start: int) -> Floats | None:
        return self.loop.innovations(self._wide(record), start)

    def simulate(
        self, state: State, future: Floats, noise: Any, rng: np.random.Generator
    ) -> Floats:
        return self.loop.simulate(state, self._wide(future), noise, rng)[..., : self.variables]

    def check_state(self, state: State) -> None:
        self.loop.check_state(state)

    def exponents(self, state: State, count: int | None, steps: int) -> Exponents:
        return self.loop.exponents(state, count, steps)

    def trace(self, record: Floats, future: Floats) -> Trace:
        """Open loop over the record, then closed loop for all but the last row of `future`."""
        network, head, scaling = self.loop.network, self.loop.head, self.loop.scaling
        seen, ahead = (scaling.apply(self._wide(rows)) for rows in (record, future))
        features = np.empty((len(seen) - 1 + len(ahead), head.packed.shape[1]))
        limits, start = self.loop.limits(seen), initial_state(network, seen[0])
        past = Runner(network, head, limits, start, seen[1:], features).finish()
        limits = self.loop.limits(past.after.recent)
        rest = features[len(seen) - 1 :]
        later = Runner(network, head, limits, past.after, ahead, rest, self.loop.restarts).finish()
        predictions = scaling.undo(np.vstack([past.predictions, later.predictions]))
        mixers = features[:, head.first_mixer :][:, : head.mixers]
        scores = features[:, : network.constant_feature(False)][:, -self.classes :]
        units = head.first_mixer - (network.groups[-2, 0] if head.softmax else 0)
        blocks = head.weights.reshape(head.mixers, head.variables, -1)[:, : self.variables, :units]
        return Trace(_shares(mixers) if head.softmax else mixers, scores, predictions, blocks)

    def evidence(self, record: Floats, index: int) -> float:
        """The log-odds, for each sample, of this system over a repeat of the last value.

        The class output alone would not do: it has only ever seen records in their right units.
        """
        from scipy.special import log_softmax

        trace = self.trace(record[:-1], record[-1:])
        settled = slice(min(self.needs, len(record) // 2), None)
        scores = trace.scores[settled] - self.prior * np.eye(self.classes)[index]
        guesses = np.array([trace.predictions[:, : record.shape[1]], record[:-1]])
        misses = np.ma.masked_invalid(np.abs(guesses - record[1:])[:, settled])
        floor = 1e-15 * np.nanmax(np.abs(record), axis=0) + 1e-300
        own, plain = np.log(np.ma.median(misses, axis=1).filled(0) + floor).sum(axis=1)
        return float(plain - own + log_softmax(scores, axis=1)[:, index].clip(-_DOUBT).mean())


def _shares(scores: Floats) -> Floats:
    behind = scores - scores.max(axis=1, keepdims=True)
    shares = np.exp(behind) * (behind > IGNORED_SCORE)
    return shares / shares.sum(axis=1, keepdims=True)
