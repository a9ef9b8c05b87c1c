"""Training an attention readout or a gate, on one system or on several."""

from collections.abc import Sequence, Sized
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from echofold.data.series import Name, Record, Schema, plain_name, several
from echofold.engine.network import Head
from echofold.engine.running import State
from echofold.models.records import training_records
from echofold.models.ridge_training import Noises, train_ridge
from echofold.models.systems import SystemPredictor, favouring
from echofold.predictors.closed_loop import ClosedLoop
from echofold.readouts.attention import Attention, Gated
from echofold.readouts.examples import Examples
from echofold.support.arrays import Floats
from echofold.support.errors import SettingError
from echofold.support.threads import thread_map

# A record is identified before it is continued, with its prediction errors as evidence that the
# gate never sees. That counts for this much: it settles a doubtful gate, but not a certain one.
_PRIOR = 10.0


class Lesson(NamedTuple):
    """One system's training data."""

    label: Name
    schema: Schema
    records: list[Floats]
    examples: Examples


def by_label(y: Any, labels: Sequence[Name]) -> dict[Name, list[Record]]:
    """Each system's records, in order of their last appearance, so that the last series is last."""
    parts, groups = several(y), dict[Name, list[Any]]()
    if isinstance(labels, str) or not isinstance(labels, Sized) or len(labels) != len(parts):
        raise SettingError(
            f"labels must be a list with one name for each of the {len(parts)} series."
        )
    for label, part in zip(map(plain_name, labels), parts, strict=True):
        groups[label] = [*groups.pop(label, []), part]
    return {label: training_records(group, None)[0] for label, group in groups.items()}


def train_attention(
    readout: Attention | Gated, lessons: list[Lesson], noises: Noises, rng: np.random.Generator
) -> dict[str, Any]:
    """The fitted attributes of a forecaster."""
    examples, prior = [lesson.examples for lesson in lessons], 0.0
    if isinstance(readout, Gated):
        ridge, prior = readout.experts, _PRIOR

        def solve(lesson: Lesson) -> Head:
            return train_ridge(ridge, lesson.examples, lesson.records, noises)["predictor_"].head

        network, head, losses = readout.train(examples, thread_map(solve, lessons), rng)
    else:
        network, head, losses = readout.train(examples, rng)
    systems = []
    for place, (label, schema, records, own) in enumerate(lessons):
        loop = favouring(
            replace(ClosedLoop.of(own, head), network=network), place, len(lessons), prior
        )
        loop = replace(loop, restarts=_places_in(loop, max(records, key=len)))
        systems.append(SystemPredictor(label, schema, loop, len(lessons), prior))
    labels = tuple(lesson.label for lesson in lessons)
    fitted = {"systems_": tuple(systems), "labels_": labels, "losses_": np.array(losses)}
    return fitted | {"predictor_": systems[-1]}


def _places_in(loop: ClosedLoop, record: Floats) -> State:
    """Restart states, found anew because the network has gained its layers."""
    return loop.synchronize(
        record, np.linspace(len(record), loop.needs, 8, endpoint=False).astype(int)
    )
