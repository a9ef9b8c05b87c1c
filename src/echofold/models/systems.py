"""Fitting one set of weights to several systems, and telling from a record which of them it is."""

from collections.abc import Sequence, Sized
from contextlib import suppress
from dataclasses import replace
from typing import Any, cast

import numpy as np

from echofold.data.series import Name, Record, as_record, plain_name, several
from echofold.engine.network import Head
from echofold.engine.running import empty_states
from echofold.models.calibration import Deferred
from echofold.models.fitted import Fitted
from echofold.models.records import check_length, check_measured
from echofold.predictors.closed_loop import ClosedLoop
from echofold.predictors.systems import SystemPredictor
from echofold.readouts.attention import AttentionHead
from echofold.readouts.examples import Examples
from echofold.support.errors import DataError, DataWarning, SettingError, warn

# The most and the fewest samples that identification reads.
_EVIDENCE, _FEWEST = 1000, 10


def by_label(y: Any, labels: Sequence[Name]) -> dict[Name, list[Any]]:
    """Each system's series, in order of their last appearance, so that the last series is last."""
    parts, groups = several(y), dict[Name, list[Any]]()
    if isinstance(labels, str) or not isinstance(labels, Sized) or len(labels) != len(parts):
        count = len(parts)
        raise SettingError(f"labels must be a list with one name for each of the {count} series.")
    for label, part in zip(map(plain_name, labels), parts, strict=True):
        groups[label] = [*groups.pop(label, []), part]
    return groups


def predictors_of(examples: Examples, head: Head, widths: list[int]) -> list[SystemPredictor]:
    """The shared weights in the units and width of each system, with a head start for its score."""
    head, found = cast(AttentionHead, head), []
    weights = Head(head.weights, head.squares, head.first_mixer, head.mixers, head.softmax)
    for index, own in enumerate(examples.by_system()):
        bias, scaling = head.network.bias.copy(), own.segments[0].scaling
        bias[index - len(widths)] += head.prior
        network, record = replace(head.network, bias=bias), max(own.records, key=len)
        loop = ClosedLoop(network, weights, scaling, own.washout, empty_states(network))
        origins = np.linspace(len(record), loop.needs, 8, endpoint=False).astype(int)
        loop = replace(loop, restarts=loop.synchronize(record, origins))
        found.append(SystemPredictor(loop, widths[index], len(widths), head.prior))
    return found


def fitted(groups: dict[Name, list[Record]], examples: Examples, head: Head) -> Fitted:
    """The last system's fit, with all of them in it."""
    widths, each = [records[0].schema.variables for records in groups.values()], []
    predictors = predictors_of(examples, head, widths)
    for (label, records), own in zip(groups.items(), predictors, strict=True):
        # Training again would double a long fit, and validation has kept the last samples apart.
        later = Deferred.of(own, [record.values for record in records], own.variables)
        each.append(Fitted.of(own, records[-1], label=label, distribution=later))
    return replace(each[-1], systems=tuple(each), losses=cast(AttentionHead, head).losses)


def recognise(
    systems: Sequence[Fitted], data: Any, what: str, rows: int | None
) -> tuple[Fitted, Record]:
    """The system that the first `rows` of the data most likely show, and the data as its record."""
    fitting, evidence = {}, {}
    for index, system in enumerate(systems):
        with suppress(DataError):
            fitting[index] = as_record(data, what, like=system.schema, quiet=True)
    if not fitting:
        widths = ", ".join(f"{system.schema.variables} ({system.label!r})" for system in systems)
        raise DataError(
            f"{what} has {as_record(data, what).schema.variables} variables that match no system "
            f"of this model. Give the variables of one of them; they have {widths}."
        )
    for index, record in fitting.items():
        seen = record._replace(values=record.values[:rows][-_EVIDENCE:])
        check_measured(seen, what)
        check_length(len(seen.values), _FEWEST, what)
        predictor = cast(SystemPredictor, systems[index].predictor)
        evidence[index] = predictor.evidence(seen.values, index)
    best = max(evidence, key=lambda index: evidence[index])
    if evidence[best] < 0:
        warn(
            f"{what} is most like {systems[best].label!r}, but that system predicts it no better "
            "than its last value does. Check its units, or add its system to the training data.",
            DataWarning,
        )
    return systems[best], as_record(data, what, like=systems[best].schema)
