"""A state-space model's step with its derivatives: for training, and for estimating its state.

With z = (state, input, 1) and h = φ(z · inner), (next state, output) = outer · (z, h). A record's
rows hold the outputs, then the inputs.
"""

import math
from typing import NamedTuple

from echofold.engine.activations import CUBE, activate
from echofold.engine.compiling import inlined, kernel
from echofold.engine.packs import LANES, fma, load, spread, store
from echofold.support.arrays import Floats, Integers


class Point(NamedTuple):
    """The weights, and room for one step and its Jacobian."""

    inner: Floats  # (z, unit)
    outer: Floats  # (state + output, z + unit)
    activation: int  # TANH or CUBE.
    features: Floats  # z, then h, then a spare pack.
    sums: Floats  # What each unit receives, in whole packs.
    results: Floats  # (state + output,)
    by_sum: Floats  # (state + output, unit): the derivatives of the results.
    by_state: Floats  # (state + output, state)


class Shots(NamedTuple):
    """Multiple shooting: a record in windows, each simulated from a state of its own."""

    record: Floats
    windows: Integers  # For each row, its window.
    starts: Floats  # (window, state)
    states: Floats  # (row + 1, state), as simulated.
    errors: Floats  # (row, output), and 0 in a gap.


class Tangent(NamedTuple):
    """Forward sensitivities. Columns are outer, inner, the window's start, then the error."""

    now: Floats  # (state, column)
    following: Floats  # (state + output, column)
    rows: Floats  # (row × output, column), for one block of rows.
    by_start: Floats  # (window, state, column): the start's rows of the normal equations.


@inlined
def _step(at: Point, record: Floats, row: int) -> None:
    """From the state in `features`."""
    (width, units), order = at.inner.shape, at.by_state.shape[1]
    outputs = len(at.outer) - order
    for i in range(width - order - 1):
        at.features[order + i] = record[row, outputs + i]
    for unit in range(units):
        total = 0.0
        for i in range(width):
            total += at.features[i] * at.inner[i, unit]
        at.sums[unit] = total
    for unit in range(0, units, LANES):
        store(at.features, width + unit, activate(load(at.sums, unit), at.activation))
    for result in range(len(at.outer)):
        total = 0.0
        for i in range(width + units):
            total += at.outer[result, i] * at.features[i]
        at.results[result] = total


@inlined
def _differentiate(at: Point) -> None:
    width, units = at.inner.shape
    for unit in range(units):
        value = at.features[width + unit]
        slope = 3 * at.sums[unit] ** 2 if at.activation == CUBE else 1 - value * value
        for result in range(len(at.outer)):
            at.by_sum[result, unit] = at.outer[result, width + unit] * slope
    for result in range(len(at.outer)):
        for i in range(at.by_state.shape[1]):
            total = at.outer[result, i]
            for unit in range(units):
                total += at.by_sum[result, unit] * at.inner[i, unit]
            at.by_state[result, i] = total


@inlined
def _shoot(at: Point, shots: Shots, row: int) -> bool:
    """Simulate one row. Returns whether it opens a window."""
    order, window = shots.starts.shape[1], shots.windows[row]
    opens = row == 0 or shots.windows[row - 1] != window
    for i in range(order):
        if opens:
            shots.states[row, i] = shots.starts[window, i]
        at.features[i] = shots.states[row, i]
    _step(at, shots.record, row)
    for i in range(order):
        shots.states[row + 1, i] = at.results[i]
    for i in range(shots.errors.shape[1]):
        measured = shots.record[row, i]
        shots.errors[row, i] = 0.0 if math.isnan(measured) else measured - at.results[order + i]
    return opens


@kernel
def simulate(at: Point, shots: Shots) -> None:
    for row in range(len(shots.record)):
        _shoot(at, shots, row)


@inlined
def _propagate(at: Point, tangent: Tangent) -> None:
    """The chain rule through the state, plus each weight's own effect on this step."""
    (width, units), (order, columns) = at.inner.shape, tangent.now.shape
    for result in range(len(at.outer)):
        for column in range(0, columns, LANES):
            total = spread(0.0)
            for i in range(order):
                total = fma(load(tangent.now, i * columns + column), at.by_state[result, i], total)
            store(tangent.following, result * columns + column, total)
    for result in range(len(at.outer)):
        own = tangent.following[result, result * (width + units) :]
        for i in range(width + units):
            own[i] += at.features[i]
        for i in range(width):
            own, received = tangent.following[result, at.outer.size + i * units :], at.features[i]
            for unit in range(units):
                own[unit] += at.by_sum[result, unit] * received
    for place in range(0, order * columns, LANES):
        store(tangent.now, place, load(tangent.following, place))


@kernel
def linearise(at: Point, shots: Shots, tangent: Tangent, first: int, stop: int) -> None:
    """Write the Gauss-Newton rows for these rows of the record, going on from those before."""
    (order, columns), outputs = tangent.now.shape, shots.errors.shape[1]
    weights = at.outer.size + at.inner.size
    for row in range(first, stop):
        if _shoot(at, shots, row):
            for i in range(order):
                for column in range(columns):
                    tangent.now[i, column] = column == weights + i
        _differentiate(at)
        _propagate(at, tangent)
        for output in range(outputs):
            line = (row - first) * outputs + output
            counts = 0.0 if math.isnan(shots.record[row, output]) else 1.0
            for column in range(0, columns, LANES):
                slopes = load(tangent.following, (order + output) * columns + column)
                store(tangent.rows, line * columns + column, slopes * counts)
            tangent.rows[line, weights + order] = shots.errors[row, output]
            _add_to_start(tangent, line, shots.windows[row], weights)


@inlined
def _add_to_start(tangent: Tangent, line: int, window: int, weights: int) -> None:
    order, columns = tangent.now.shape
    for i in range(order):
        slope, to = tangent.rows[line, weights + i], (window * order + i) * columns
        if abs(slope) > 1e-12:  # Most rows have long forgotten their start.
            for column in range(0, columns, LANES):
                row, so_far = load(tangent.rows, line * columns + column), tangent.by_start
                store(so_far, to + column, fma(row, slope, load(so_far, to + column)))
        elif abs(slope) < 1e-100:  # Before it decays into the slow, subnormal numbers.
            for state in range(order):
                if abs(tangent.now[state, weights + i]) < 1e-100:
                    tangent.now[state, weights + i] = 0.0


class Estimate(NamedTuple):
    """An extended Kalman filter's belief about the state at the next row."""

    covariance: Floats  # Its mean is in the point's `features`.
    process_noise: Floats  # (state, state)
    observation_noise: Floats  # (output,)
    scratch: Floats  # (state, state)
    predictions: Floats  # (row, output), each from the rows before.


@inlined
def _correct(at: Point, estimate: Estimate, output: int, innovation: float) -> None:
    covariance, pull, order = estimate.covariance, estimate.scratch, len(estimate.covariance)
    variance = estimate.observation_noise[output]
    for i in range(order):
        pull[0, i] = 0.0
        for j in range(order):
            pull[0, i] += covariance[i, j] * at.by_state[order + output, j]
        variance += pull[0, i] * at.by_state[order + output, i]
    for i in range(order):
        at.features[i] += pull[0, i] * innovation / variance
        for j in range(order):
            covariance[i, j] -= pull[0, i] * pull[0, j] / variance


@inlined
def _spread(at: Point, estimate: Estimate) -> None:
    covariance, half, order = estimate.covariance, estimate.scratch, len(estimate.covariance)
    for i in range(order):
        for j in range(order):
            half[i, j] = 0.0
            for k in range(order):
                half[i, j] += at.by_state[i, k] * covariance[k, j]
    for i in range(order):
        for j in range(i + 1):
            total = estimate.process_noise[i, j]
            for k in range(order):
                total += half[i, k] * at.by_state[j, k]
            covariance[i, j] = covariance[j, i] = total


@kernel
def track(at: Point, estimate: Estimate, record: Floats) -> None:
    """Filter a record. Each output that was measured corrects the state in turn."""
    order, outputs = len(estimate.covariance), len(estimate.observation_noise)
    for row in range(len(record)):
        for output in range(outputs + 1):
            _step(at, record, row)
            _differentiate(at)
            for i in range(0 if output else outputs):
                estimate.predictions[row, i] = at.results[order + i]
            if output < outputs and not math.isnan(record[row, output]):
                _correct(at, estimate, output, record[row, output] - at.results[order + output])
        _spread(at, estimate)
        for i in range(order):
            at.features[i] = at.results[i]
