"""The search's reservoir: sine units, each of which receives a small neighbourhood at one lag.

The terms of a field's equations are local too, so far fewer such units are needed than of ones
that receive the whole window.
"""

from dataclasses import replace

import numpy as np

from echofold.engine.network import Network
from echofold.features.reservoir import sine_units
from echofold.features.topologies import Random
from echofold.selection.search import Params
from echofold.support.arrays import Floats, Integers

_SCATTER = 1.3  # How far the centres of neighbourhoods stray from the patch, in widths.


def local_units(
    params: Params, units: int, width: float, offsets: Integers, core: int, rng: np.random.Generator
) -> Network:
    """For a window with cells at these offsets, of which the first `core` are the patch.

    `width` is that of a neighbourhood, in cells.
    """
    reservoir = sine_units(units=units, input_scale=params["input_scale"], taps=params["taps"])
    if params["memory"]:
        reservoir.set_params(topology=Random(degree=3), spectral_radius=0.5, leak=params["leak"])
    network = reservoir.build(len(offsets), 0, rng)
    homes = offsets[rng.integers(core, size=units)]
    centres = homes + rng.normal(0, _SCATTER * width, homes.shape)
    lags, channels = network.taps.T
    at_own_lag = lags == np.arange(units)[:, None] % params["taps"]
    received = _bells(offsets, centres, width)[:, channels] * at_own_lag
    return replace(network, input_weights=network.input_weights * received)


def _bells(cells: Integers, centres: Floats, width: float) -> Floats:
    """For each centre, Gaussian weights of unit length over the cells."""
    centres = centres.clip(cells.min(axis=0), cells.max(axis=0))
    bells = np.exp(-((cells - centres[:, None]) ** 2).sum(axis=2) / (2 * width**2))
    return bells / np.linalg.norm(bells, axis=1, keepdims=True)
