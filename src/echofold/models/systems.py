"""One set of weights for several systems, and telling from a record which of them it is."""

import warnings
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from echofold.data.series import Name, Record, Schema, as_record
from echofold.engine.loops import IGNORED_SCORE
from echofold.engine.running import Runner, State, initial_state
from echofold.models.base import Rollout
from echofold.models.records import check_length, check_measured
from echofold.predictors.closed_loop import ClosedLoop
from echofold.support.arrays import Floats, Integers
from echofold.support.errors import DataError, DataWarning

# The most and the fewest samples that identification reads.
_EVIDENCE, _FEWEST = 1000, 10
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


@dataclass(frozen=True, eq=False)
class SystemPredictor:
    """The shared weights, in one system's units and width."""

    label: Name
    schema: Schema
    loop: ClosedLoop
    classes: int
    prior: float = 0.0  # Added to its own class's score in `loop`.

    @property
    def needs(self) -> int:
        return self.loop.needs

    def _wide(self, values: Floats) -> Floats:
        return widened(values, self.loop.network.channels)

    def synchronize(self, record: Floats, origins: Integers) -> State:
        return self.loop.synchronize(self._wide(record), origins)

    def roll(self, places: State, future: Floats) -> Rollout:
        values, stable_steps = self.loop.roll(places, self._wide(future))
        return Rollout(values[..., : self.schema.variables], stable_steps)

    def predict(self, record: Floats, future: Floats) -> Floats:
        return self.loop.predict(self._wide(record), self._wide(future))[:, : self.schema.variables]

    def closed_loop(self, places: State) -> tuple[ClosedLoop, State]:
        return self.loop, places

    def trace(self, record: Floats, future: Floats) -> Trace:
        """Open loop over the record, then closed loop for all but the last row of `future`."""
        network, head, scaling = self.loop.network, self.loop.head, self.loop.scaling
        seen, ahead = (scaling.apply(self._wide(rows)) for rows in (record, future))
        features = np.empty((len(seen) - 1 + len(ahead), head.packed.shape[1]))
        limits = scaling.limits(seen)[:, : head.variables]
        past = Runner(
            network, head, limits, initial_state(network, seen[0]), seen[1:], features
        ).finish()
        limits = scaling.limits(past.after.recent)[:, : head.variables]
        rest = features[len(seen) - 1 :]
        later = Runner(network, head, limits, past.after, ahead, rest, self.loop.restarts).finish()
        predictions = scaling.undo(np.vstack([past.predictions, later.predictions]))
        mixers = features[:, head.first_mixer :][:, : head.mixers]
        scores = features[:, : network.constant_feature(False)][:, -self.classes :]
        return Trace(_shares(mixers) if head.softmax else mixers, scores, predictions)

    def weights(self, trace: Trace) -> Floats:
        """(step, variable, unit): what each state was multiplied by, in standard units."""
        head = self.loop.head
        blocks = head.weights.reshape(head.mixers, head.variables, -1)
        states = head.first_mixer - (self.loop.network.groups[-2, 0] if head.softmax else 0)
        return np.tensordot(trace.mixers, blocks[:, : self.schema.variables, :states], axes=1)

    def evidence(self, record: Floats, place: int) -> float:
        """The log-odds, for each sample, of this system over a repeat of the last value.

        The class output alone would not do: it has only ever seen records in their right units.
        """
        from scipy.special import log_softmax

        trace = self.trace(record[:-1], record[-1:])
        settled = slice(min(self.needs, len(record) // 2), None)
        scores = trace.scores[settled] - self.prior * np.eye(self.classes)[place]
        guesses = np.array([trace.predictions[:, : record.shape[1]], record[:-1]])
        misses = np.ma.masked_invalid(np.abs(guesses - record[1:])[:, settled])
        floor = 1e-15 * np.nanmax(np.abs(record), axis=0) + 1e-300
        own, plain = np.log(np.ma.median(misses, axis=1).filled(0) + floor).sum(axis=1)
        return float(plain - own + log_softmax(scores, axis=1)[:, place].clip(-_DOUBT).mean())


def _shares(scores: Floats) -> Floats:
    behind = scores - scores.max(axis=1, keepdims=True)
    shares = np.exp(behind) * (behind > IGNORED_SCORE)
    return shares / shares.sum(axis=1, keepdims=True)


def favouring(loop: ClosedLoop, place: int, classes: int, prior: float) -> ClosedLoop:
    """The loop with a head start for one class's score."""
    bias = loop.network.bias.copy()
    bias[place - classes] += prior
    return replace(loop, network=replace(loop.network, bias=bias))


def recognise(
    systems: Sequence[SystemPredictor], data: Any, what: str, rows: int | None = None
) -> tuple[SystemPredictor, Record]:
    """The system that the first `rows` of the data most likely show, and the data as its record."""
    fitting = {}
    for place, system in enumerate(systems):
        with suppress(DataError):
            fitting[place] = as_record(data, what, like=system.schema)
    if not fitting:
        widths = ", ".join(f"{system.schema.variables} ({system.label!r})" for system in systems)
        raise DataError(
            f"{what} has {as_record(data, what).schema.variables} variables that match no system "
            f"of this model. Give the variables of one of them; they have {widths}."
        )
    if len(systems) == 1:
        return systems[0], fitting[0]
    evidence = {}
    for place, record in fitting.items():
        seen = record._replace(values=record.values[:rows][-_EVIDENCE:])
        check_measured(seen, what)
        check_length(len(seen.values), _FEWEST, what)
        evidence[place] = systems[place].evidence(seen.values, place)
    best = max(evidence, key=lambda place: evidence[place])
    if evidence[best] < 0:
        warnings.warn(
            f"{what} is most like {systems[best].label!r}, but that system predicts it no better "
            "than its last value does. Check its units, or add its system to the training data.",
            DataWarning,
            stacklevel=3,
        )
    return systems[best], fitting[best]
