"""Outputs that are integrals, such as the position of a free mass.

Their level has no effect on their dynamics. A model that is free to learn one always does a little,
and then drifts.
"""

import numpy as np

from echofold.data.cleaning import interpolated
from echofold.engine.state_space import StateSpaceWeights
from echofold.identification.shooting import FIXED, Prior
from echofold.support.arrays import Floats


def increments(records: list[Floats], outputs: int) -> tuple[list[Floats], Floats]:
    """The records with each output's next change in its place, and the unit of those changes."""
    changed = [record.copy() for record in records]
    for own, record in zip(changed, records, strict=True):
        own[:, :outputs] = np.diff(record[:, :outputs], axis=0, append=np.nan)
    changes = np.ma.masked_invalid(np.concatenate(changed)[:, :outputs])
    units = np.ma.sqrt((changes**2).mean(axis=0)).filled(1) + 1e-12
    for own in changed:
        own[:, :outputs] /= units
    return changed, units


def integrated(
    weights: StateSpaceWeights, prior: Prior, units: Floats
) -> tuple[StateSpaceWeights, Prior]:
    """A model of the increments, with further states that sum them and are its outputs."""
    order, outputs = weights.order, weights.outputs
    places, rows = [order] * outputs, np.append(np.ones(order), units)[:, None]

    def widened(own: StateSpaceWeights) -> StateSpaceWeights:
        outer = np.pad(np.insert(rows * own.outer, places, 0, axis=1), [(0, outputs), (0, 0)])
        inner = np.insert(own.inner, places, 0, axis=0)
        return StateSpaceWeights(inner, outer, order + outputs, own.activation)

    result, deviations = widened(weights), widened(weights.with_flat(prior.deviations)).flat
    result.outer[order:, order : order + outputs] = np.tile(np.eye(outputs), (2, 1))
    return result, Prior(result.flat, np.maximum(deviations, FIXED))


def with_levels(states: Floats, records: list[Floats], outputs: int) -> Floats:
    levels = np.concatenate([interpolated(record[:, :outputs]) for record in records])
    return np.hstack([states, np.nan_to_num(levels)])
