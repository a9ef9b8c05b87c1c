"""Running a lattice on the CPU: at each step, sweep over its patches."""

import math
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from echofold.engine.compiling import inlined, kernel
from echofold.engine.lattice import Bundles, Lattice
from echofold.engine.network import Network, Tiles
from echofold.engine.packs import LANES, aligned_zeros, load, padded, store
from echofold.engine.running import WORK_PER_CALL
from echofold.engine.step import advance, finish_features, multiply, runs_in
from echofold.support.arrays import Floats
from echofold.support.threads import core_count, stop_if_abandoned, thread_map, thread_pool

# The fewest products in a step that repay waking threads for it.
_WORTH_THREADS = 3_000_000


Span = tuple[int, int]


class _Shared(NamedTuple):
    signal: Floats  # (time, cell + 1), flattened.
    first_row: int
    predictions: Floats  # (step, cell + 1)
    states: Floats  # (bundle, unit × run), with no columns if the network remembers nothing.
    limits: Floats


class _Scratch(NamedTuple):
    """One thread's own, with the bundles that it sweeps."""

    memory: Floats
    taps: Floats
    outputs: Floats
    bundles: Span


@inlined
def _emit(bundles: Bundles, bundle: int, shared: _Shared, own: _Scratch, step: int) -> None:
    """Record the predictions, within their limits, and use them where samples are missing."""
    width, (low, high) = shared.predictions.shape[1], shared.limits
    following = (shared.first_row + step + 1) * width
    for i in range(bundles.targets.shape[1]):
        cell, value = bundles.targets[bundle, i], own.outputs[i]
        if not low <= value <= high:  # Catches NaN too.
            value = high if value > high else low
        shared.predictions[step, cell] = value
        if math.isnan(shared.signal[following + cell]):
            shared.signal[following + cell] = value


@kernel
def _sweep(tiles: Tiles, bundles: Bundles, shared: _Shared, own: _Scratch, steps: Span) -> None:
    kept = shared.states.shape[1]
    for step in range(steps[0], steps[1]):
        now = (shared.first_row + step) * shared.predictions.shape[1]
        for bundle in range(own.bundles[0], own.bundles[1]):
            for tap in range(len(tiles.tap_offsets) * runs_in(own.memory)):
                own.taps[tap] = shared.signal[now + bundles.sources[bundle, tap]]
            for at in range(0, kept, LANES):
                store(own.memory, at, load(shared.states, bundle * kept + at))
            advance(tiles, own.memory, own.taps)
            features = finish_features(tiles, own.memory, own.taps, False)
            multiply(bundles.readouts[bundles.kinds[bundle]], own.memory, features, own.outputs)
            for at in range(0, kept, LANES):
                store(shared.states, bundle * kept + at, load(own.memory, at))
            _emit(bundles, bundle, shared, own, step)


def feed_lattice(lattice: Lattice, signals: Floats) -> Floats:
    """Predict each row of some (run, time, cell + 1) signals, after the first `window`.

    Predictions take the place of NaN in `signals`, whose last column must be 0.
    """
    count, rows, width = signals.shape
    if width != lattice.tiling.cells + 1 or not signals.flags.c_contiguous:
        raise ValueError("The arrays of this model do not fit together.")
    predictions = np.zeros((count, rows - lattice.network.window, width))
    bundles = lattice.bundles()
    thread_map(lambda i: _feed_one(lattice, bundles, signals[i], predictions[i]), range(count))
    return predictions


def _feed_one(lattice: Lattice, bundles: Bundles, signal: Floats, predictions: Floats) -> None:
    network, steps = lattice.network, len(predictions)
    tiles, count = network.tiles, len(bundles.kinds)
    states = aligned_zeros(count, padded(network.units * bundles.runs) * network.remembers)
    shared = _Shared(signal.reshape(-1), network.window - 1, predictions, states, lattice.limits)
    each = bundles.readouts[0].size + tiles.link_weights.size + tiles.dense.size
    products = count * bundles.runs * each
    parts = min(core_count(), count, 2 * products // _WORTH_THREADS)
    with thread_pool(parts) as pool:
        edges = np.linspace(0, count, 1 + (parts if pool else 1)).astype(int).tolist()
        mine, *theirs = (_scratch(network, bundles, span) for span in pairwise(edges))
        # Patches read their neighbours, so threads must meet after every step.
        stride = 1 if pool else 1 + WORK_PER_CALL // products
        for start in range(0, steps, stride):
            stop_if_abandoned()
            span = start, min(start + stride, steps)
            others = [pool.submit(_sweep, tiles, bundles, shared, s, span) for s in theirs if pool]
            _sweep(tiles, bundles, shared, mine, span)
            for future in others:
                future.result()


def _scratch(network: Network, bundles: Bundles, span: Span) -> _Scratch:
    runs, (_, outputs, features) = bundles.runs, bundles.readouts.shape
    memory = aligned_zeros(2 * network.tiles.state_size + features + LANES, *[runs] * (runs > 1))
    taps = aligned_zeros((len(network.taps) + LANES) * runs)
    return _Scratch(memory, taps, aligned_zeros((outputs + LANES) * runs), span)
