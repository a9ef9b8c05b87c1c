"""The loop over a series. Driving, predicting, bridging gaps and forecasting are all this loop."""

import math
from typing import NamedTuple

from echofold.engine.compiling import inlined, kernel
from echofold.engine.network import Tiles
from echofold.engine.packs import LANES, load, store
from echofold.engine.step import advance, finish_features, multiply, runs_in
from echofold.support.arrays import Floats, Integers

# A block whose score trails by more than this gets no share. Even a millionth of a wrong block's
# output would be far above the error of the right one.
IGNORED_SCORE = -4.0


class Work(NamedTuple):
    """What the loop reads and writes. Arrays are flattened, with the runs innermost."""

    signal: Floats  # (time, channel, run)
    channels: int
    first_row: int  # The row of the signal that step 0 consumes.
    limits: Floats  # (2, variable × run)
    memory: Floats
    taps: Floats
    outputs: Floats
    mixing: tuple[int, int, bool]  # The head's first mixer, their number, and `softmax`.
    predictions: Floats  # (step, variable × run)
    stable_steps: Integers  # For each run, the first step that left the limits.
    restart_units: Floats  # (restart, unit): states to restart from after divergence, or no rows.
    restart_recents: Floats  # (restart, sample, channel)
    features: Floats  # (step, feature) of a single run, or no rows.
    shocks: Floats  # (step, variable × run): noise to add to each prediction, or no rows.


@inlined
def _read_taps(tiles: Tiles, work: Work, step: int) -> None:
    runs, now = runs_in(work.memory), (work.first_row + step) * work.channels
    for tap in range(len(tiles.tap_offsets)):
        for run in range(runs):
            work.taps[tap * runs + run] = work.signal[(now + tiles.tap_offsets[tap]) * runs + run]


@inlined
def _mix(work: Work, features: int) -> None:
    """Sum the blocks of outputs into the first block, each times its mixer."""
    first, count, softmax = work.mixing
    runs, width, values = runs_in(work.memory), work.predictions.shape[1], work.memory.flat
    for i in range(width if count else 0):
        at = (features + first) * runs + i % runs
        top = total = shares = 0.0
        for block in range(count if softmax else 0):
            top = max(top, values[at + block * runs]) if block else values[at]
        for block in range(count):
            share = values[at + block * runs]
            if softmax:
                share = math.exp(share - top) if share - top > IGNORED_SCORE else 0.0
            total += share * work.outputs[block * width + i]
            shares += share
        work.outputs[i] = total / shares if softmax else total


@inlined
def _emit(work: Work, step: int) -> None:
    """Record the prediction, within its limits, and use it where the next sample is missing."""
    runs = runs_in(work.memory)
    following = (work.first_row + step + 1) * work.channels * runs
    for i in range(work.predictions.shape[1]):
        low, high = work.limits[0, i], work.limits[1, i]
        if step < len(work.shocks):
            work.outputs[i] += work.shocks[step, i]
        if not low <= work.outputs[i] <= high:  # Catches NaN too.
            work.outputs[i] = high if work.outputs[i] > high else low
            if low < high:  # Holding a constant variable is no divergence.
                _diverge(work, step, i % runs)
    for i in range(work.predictions.shape[1]):
        work.predictions[step, i] = work.outputs[i]
        if math.isnan(work.signal[following + i]):
            work.signal[following + i] = work.outputs[i]


@inlined
def _diverge(work: Work, step: int, run: int) -> None:
    """Put a run back on the attractor. Merely held at its limits, it would swing between them."""
    runs, (restarts, window, _) = runs_in(work.memory), work.restart_recents.shape
    work.stable_steps[run] = min(work.stable_steps[run], step)
    if not restarts:
        return
    restart = step % restarts
    for unit in range(work.restart_units.shape[1]):
        work.memory.flat[unit * runs + run] = work.restart_units[restart, unit]
    for variable in range(work.predictions.shape[1] // runs):
        for row in range(window):
            at = ((step + 1 + row) * work.channels + variable) * runs + run
            work.signal[at] = work.restart_recents[restart, row, variable]
        work.outputs[variable * runs + run] = work.restart_recents[restart, window - 1, variable]


@inlined
def predict_next(tiles: Tiles, readout: Floats, squares: bool, work: Work, step: int) -> int:
    """Consume one row of the signal and predict the next. Returns where the features start."""
    _read_taps(tiles, work, step)
    advance(tiles, work.memory, work.taps)
    features = finish_features(tiles, work.memory, work.taps, squares)
    multiply(readout, work.memory, features, work.outputs)
    _mix(work, features)
    _emit(work, step)
    return features


@kernel
def run(tiles: Tiles, readout: Floats, squares: bool, work: Work, start: int, stop: int) -> None:
    """Take these steps. `readout` may have no rows."""
    for step in range(start, stop):
        features = predict_next(tiles, readout, squares, work, step)
        if step < len(work.features):
            row = step * work.features.shape[1]
            for at in range(0, readout.shape[1], LANES):
                store(work.features, row + at, load(work.memory, features + at))
