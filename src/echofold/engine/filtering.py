"""An extended Kalman filter around a network that has no memory beyond its taps.

The filter's state is the newest `window` rows of the signal, which it corrects in place. Element
lag × variables + v of that state is variable v, lag rows ago.
"""

import math
from typing import NamedTuple

from echofold.engine.compiling import inlined, kernel
from echofold.engine.loops import Work, predict_next
from echofold.engine.network import Tiles
from echofold.engine.packs import LANES, fma, load, store
from echofold.support.arrays import Floats, Integers

# A squared innovation of more than this many variances shows the filter to be too sure of itself.
SURPRISE = 16.0


class Belief(NamedTuple):
    """The filter's uncertainty, and what it records of each step."""

    observed: Floats  # (step, variable): the sample that each step predicts.
    observation_noise: Floats  # Variances, for each variable.
    process_noise: Floats
    covariance: Floats
    scratch: Floats  # (variable, state)
    surprises: Floats  # (step, variable): squared innovation over its variance. NaN in a gap.
    variances: Floats


class Sensitivity(NamedTuple):
    """How the filter's state depends on the readout's weights, for training. May have no rows."""

    features: Integers  # The features that those weights multiply.
    matrix: Floats  # (state, weight)
    scratch: Floats  # (variable, weight)
    rows: Floats  # (step × variable, weight + 1): innovation's gradient and value, whitened.


@inlined
def _add_row(target: Floats, row: int, factor: float, source: Floats, source_row: int) -> None:
    """target[row] += factor × source[source_row], for rows that are whole packs."""
    to, origin = row * target.shape[1], source_row * source.shape[1]
    for at in range(0, source.shape[1], LANES):
        store(target, to + at, fma(load(source, origin + at), factor, load(target, to + at)))


@inlined
def _copy_row(target: Floats, row: int, factor: float, source: Floats, source_row: int) -> None:
    to, origin = row * target.shape[1], source_row * source.shape[1]
    for at in range(0, source.shape[1], LANES):
        store(target, to + at, load(source, origin + at) * factor)


@inlined
def _apply_jacobian(outputs: Floats, matrix: Floats, scratch: Floats) -> None:
    """Multiply from the left: the top rows by the readout's derivatives, and the rest move down."""
    variables, size = len(scratch), len(matrix)
    for row in range(variables):
        derivatives = variables + row * size
        _copy_row(scratch, row, outputs[derivatives], matrix, 0)
        for column in range(1, size):
            _add_row(scratch, row, outputs[derivatives + column], matrix, column)
    for row in range(size - 1, variables - 1, -1):
        _copy_row(matrix, row, 1.0, matrix, row - variables)
    for row in range(variables):
        _copy_row(matrix, row, 1.0, scratch, row)


@inlined
def _spread(work: Work, belief: Belief) -> None:
    """covariance ← J · covariance · Jᵀ + process noise, but never wider than the data."""
    covariance, size = belief.covariance, len(belief.covariance)
    _apply_jacobian(work.outputs, covariance, belief.scratch)
    for i in range(size):
        for j in range(i):
            covariance[i, j], covariance[j, i] = covariance[j, i], covariance[i, j]
    _apply_jacobian(work.outputs, covariance, belief.scratch)
    widest = 1.0
    for i in range(len(belief.process_noise)):
        covariance[i, i] += belief.process_noise[i]
        widest = max(widest, covariance[i, i])
    for i in range(size):
        for j in range(i + 1):  # Rounding would slowly break the symmetry.
            covariance[i, j] = covariance[j, i] = covariance[i, j] / widest


@inlined
def _correct(work: Work, belief: Belief, tracked: Sensitivity, step: int, variable: int) -> None:
    """Take in one variable of the sample that this step has predicted."""
    covariance, variables = belief.covariance, len(belief.scratch)
    newest = (work.first_row + step + 1) * work.channels
    innovation = belief.observed[step, variable] - work.signal[newest + variable]
    variance = max(covariance[variable, variable], 0.0) + belief.observation_noise[variable]
    belief.surprises[step, variable] = innovation**2 / variance
    belief.variances[step, variable] = variance
    if math.isnan(innovation):
        return
    doubt = max(1.0, innovation**2 / variance / SURPRISE)
    variance = max(covariance[variable, variable], 0.0) * doubt + belief.observation_noise[variable]
    _copy_row(belief.scratch, 0, doubt, covariance, variable)
    if len(tracked.rows):
        row, weight = step * variables + variable, 1 / math.sqrt(variance * doubt)
        _copy_row(tracked.scratch, 0, 1.0, tracked.matrix, variable)
        _copy_row(tracked.rows, row, weight, tracked.scratch, 0)
        tracked.rows[row, variables * len(tracked.features)] = weight * innovation
    for i in range(len(covariance)):
        gain = belief.scratch[0, i] / variance
        work.signal[newest - i // variables * work.channels + i % variables] += gain * innovation
        _copy_row(covariance, i, doubt, covariance, i)
        _add_row(covariance, i, -gain, belief.scratch, 0)
        if len(tracked.rows):
            _add_row(tracked.matrix, i, -gain, tracked.scratch, 0)


@kernel
def run(tiles: Tiles, readout: Floats, work: Work, belief: Belief, tracked: Sensitivity) -> None:
    """Predict and correct at each step. `readout` gives the prediction, then its derivatives."""
    variables, count = len(belief.scratch), len(tracked.features)
    for step in range(len(work.predictions)):
        features = predict_next(tiles, readout, False, work, step)
        _spread(work, belief)
        if len(tracked.rows):
            _apply_jacobian(work.outputs, tracked.matrix, tracked.scratch)
            for variable in range(variables):
                for i in range(count):
                    value = work.memory[features + tracked.features[i]]
                    tracked.matrix[variable, variable * count + i] += value
        for variable in range(variables):
            _correct(work, belief, tracked, step, variable)
