"""Lyapunov exponents of a learned closed loop, by the routine that serves the simulators."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from echofold.data.lyapunov import growth_rates
from echofold.support.arrays import Floats, Mask
from echofold.support.threads import serial_blas

# Large beside the rounding in a readout with huge weights, and small beside its curvature.
SEPARATION = 1e-6
# The e-folds by which directions may part before they are made orthogonal again.
_PARTING = 4.0
_PIECES = 10

# Takes (copy, dimension) states some steps on, and says whether all of them stayed stable.
Flow = Callable[[Floats, int], tuple[Floats, bool]]


class Exponents(NamedTuple):
    pieces: Floats  # (piece, exponent): for each step, over consecutive pieces of one run.
    steady: bool  # False if the loop kept diverging, so that the values mean little.

    @property
    def values(self) -> Floats:
        return self.pieces.mean(axis=0)

    @property
    def spread(self) -> Floats:
        return self.pieces.std(axis=0, ddof=1) / len(self.pieces) ** 0.5


def exponents_of(flow: Flow, start: Floats, count: int, steps: int) -> Exponents:
    with serial_blas():
        rough = _rates(flow, start, count, steps=1, times=200)[0].mean(axis=0)
        width = max(np.ptp(np.append(rough[rough > -15], 0)), 1e-9)
        interval = int(np.clip(_PARTING / width, 1, 25))
        rates, sound = _rates(flow, start, count, interval, max(2 * _PIECES, steps // interval))
    steady = sound.mean() > 0.99
    kept = rates[sound] if steady else rates
    pieces = np.array([piece.mean(axis=0) for piece in np.array_split(kept, _PIECES)])
    return Exponents(pieces[:, np.argsort(-pieces.mean(axis=0))], bool(steady))


def _rates(flow: Flow, start: Floats, count: int, steps: int, times: int) -> tuple[Floats, Mask]:
    """Growth for each step in `times` intervals of `steps`, and whether each was stable."""
    sound = []

    def advance(states: Floats) -> Floats:
        states, stable = flow(states, steps)
        sound.append(stable)
        return states

    rates = growth_rates(advance, start, count, intervals=times, separation=SEPARATION)
    return rates / steps, np.array(sound[-times:])
