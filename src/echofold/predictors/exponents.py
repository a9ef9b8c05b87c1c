"""Lyapunov exponents of a learned closed loop, by the routine that serves the simulators."""

from typing import Any, NamedTuple

import numpy as np

from echofold.data.lyapunov import growth_rates
from echofold.engine.batches import feed_batch
from echofold.engine.running import State
from echofold.predictors.closed_loop import ClosedLoop
from echofold.support.arrays import Floats
from echofold.support.threads import serial_blas

# Large beside the rounding in a readout with huge weights, and small beside its curvature.
_SEPARATION = 1e-6
# The e-folds by which directions may part before they are made orthogonal again.
_PARTING = 4.0
_PIECES = 10


class Exponents(NamedTuple):
    pieces: Floats  # (piece, exponent): for each step, over consecutive pieces of one run.
    steady: bool  # False if the loop kept running away, so that the values mean little.

    @property
    def values(self) -> Floats:
        return self.pieces.mean(axis=0)

    @property
    def spread(self) -> Floats:
        return self.pieces.std(axis=0, ddof=1) / len(self.pieces) ** 0.5


def exponents_of(loop: ClosedLoop, start: State, count: int | None, steps: int) -> Exponents:
    if count is None:
        count = min(int(np.clip(loop.head.variables, 3, 12)), start.units.size + start.recent.size)
    with serial_blas():
        rough = _rates(loop, start, count, interval=1, intervals=200)[0].mean(axis=0)
        reach = max(np.ptp(np.append(rough[rough > -15], 0)), 1e-9)
        interval = int(np.clip(_PARTING / reach, 1, 25))
        rates, sound = _rates(loop, start, count, interval, max(2 * _PIECES, steps // interval))
    steady = sound.mean() > 0.99
    pieces = np.array(
        [p.mean(axis=0) for p in np.array_split(rates[sound] if steady else rates, _PIECES)]
    )
    return Exponents(pieces[:, np.argsort(-pieces.mean(axis=0))], bool(steady))


def _rates(
    loop: ClosedLoop, start: State, count: int, interval: int, intervals: int
) -> tuple[Floats, Any]:
    """Growth for each step in each interval, and whether that interval was free of runaways."""
    units, shape, sound = loop.network.units, start.recent.shape[-2:], []

    def advance(states: Floats) -> Floats:
        batch = State(states[:, :units], states[:, units:].reshape(-1, *shape))
        future = np.full((len(states), interval, shape[1]), np.nan)
        done = feed_batch(loop.network, loop.head, loop.scaling, batch, future, loop.restarts)
        sound.append(done.stable_steps.min() == interval)
        return np.hstack([done.after.units, done.after.recent.reshape(len(states), -1)])

    state = np.append(start.units, start.recent)
    rates = growth_rates(advance, state, count, intervals=intervals, separation=_SEPARATION)
    return rates / interval, np.array(sound[-intervals:])
