"""The search's reservoir: sine units, each of which receives a small neighbourhood at one lag.

The terms of a field's equations are local too, so far fewer such units are needed than of ones
that receive the whole window.
"""

from dataclasses import dataclass, replace

import numpy as np

from echofold.engine.network import Network
from echofold.features.reservoir import Reservoir
from echofold.features.topologies import Random
from echofold.support.arrays import Floats, Integers

_SCATTER = 1.3  # How far the centres of neighbourhoods stray from the patch, in widths.


@dataclass(frozen=True)
class LocalUnits:
    units: int
    width: float  # Of a neighbourhood, in cells.
    input_scale: float
    taps: int
    leak: float | None  # None leaves the units without links or memory.

    def build(self, offsets: Integers, core: int, rng: np.random.Generator) -> Network:
        """For a window with cells at these offsets, of which the first `core` are the patch."""
        network = Reservoir(
            units=self.units,
            topology=Random(degree=3),
            spectral_radius=0.5 if self.leak else 0.0,
            leak=self.leak or 1.0,
            activation="sine",
            input_scale=self.input_scale,
            bias=np.pi,
            taps=self.taps,
        ).build(len(offsets), 0, rng)
        homes = offsets[rng.integers(core, size=self.units)]
        centres = homes + rng.normal(0, _SCATTER * self.width, homes.shape)
        lags, channels = network.taps.T
        at_own_lag = lags == np.arange(self.units)[:, None] % self.taps
        received = _bells(offsets, centres, self.width)[:, channels] * at_own_lag
        return replace(network, input_weights=network.input_weights * received)


def _bells(places: Integers, centres: Floats, width: float) -> Floats:
    """For each centre, Gaussian weights of unit length over the places."""
    centres = centres.clip(places.min(axis=0), places.max(axis=0))
    bells = np.exp(-((places - centres[:, None]) ** 2).sum(axis=2) / (2 * width**2))
    return bells / np.linalg.norm(bells, axis=1, keepdims=True)
