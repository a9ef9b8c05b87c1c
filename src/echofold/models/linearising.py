"""A predictor's one-step errors on a record, and how they change with each sample."""

from typing import Any

import numpy as np
from scipy import sparse

from echofold.predictors.base import Predictor
from echofold.support.arrays import Floats

_NUDGE = 1e-6  # In deviations.
_JUMP = 1e5  # A slope beyond this is a jump, as from one nearest neighbour to another.
_FORGOTTEN = 1e-4  # The share of a sample's squared effect that may lie beyond the memory.
_PROBES = 8


def expected(predictor: Predictor, record: Floats, variables: int) -> Floats:
    """(time, variable): each sample as predicted from those before. The first has none, and NaN."""
    last = record[-1:].copy()
    last[:, :variables] = np.nan
    found = predictor.predict(record[:-1], last)
    return np.pad(found, [(1, 0), (0, 0)], constant_values=np.nan)


def innovations(predictor: Predictor, record: Floats, variables: int) -> Floats:
    return record[:, :variables] - expected(predictor, record, variables)


def memory_of(predictor: Predictor, record: Floats, deviations: Floats, most: int) -> int:
    """How many later predictions a sample affects, measured at a few places, up to `most`."""
    variables, span = len(deviations), min(most, len(record) - 1)
    rows = record[-(_PROBES + 2) * (span + 1) :]
    places = np.arange(len(rows) - span - 1, -1, -span - 1)[:_PROBES]
    nudged = rows.copy()
    nudged[places, :variables] += _NUDGE * deviations
    moved, base = (expected(predictor, own, variables) for own in (nudged, rows))
    effects = (((moved - base) / deviations)[places[:, None] + 1 + np.arange(span)] ** 2).sum(
        (0, 2)
    )
    beyond = np.cumsum(effects[::-1])[::-1]
    return max(1, int((beyond > _FORGOTTEN * beyond[0]).sum()))


def jacobian(predictor: Predictor, record: Floats, deviations: Floats, memory: int) -> Any:
    """The sparse derivative of the flattened innovations by the samples, both in deviations.

    Samples further apart than the memory do not interfere, so one pass nudges a comb of them.
    """
    variables, times = len(deviations), np.arange(len(record))
    base = expected(predictor, record, variables)
    slopes = np.zeros((len(record), variables, memory, variables))
    for phase, variable in np.ndindex(memory, variables):
        nudged = record.copy()
        nudged[phase::memory, variable] += _NUDGE * deviations[variable]
        change = (expected(predictor, nudged, variables) - base) / (_NUDGE * deviations)
        slopes[times, :, (times - 1 - phase) % memory, variable] = change
    sources = (times[:, None] - 1 - np.arange(memory))[:, None, :, None] * variables
    columns = np.broadcast_to(sources + np.arange(variables), slopes.shape)
    slopes[(columns < 0) | ~(np.abs(slopes) < _JUMP)] = 0
    size, width = len(record) * variables, memory * variables
    arrays = slopes.ravel(), columns.clip(0).ravel(), np.arange(size + 1) * width
    return sparse.eye_array(size, format="csr") - sparse.csr_array(arrays, shape=(size, size))
