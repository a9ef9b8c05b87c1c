"""One network copied over the patches of a grid. Each copy reads a window and predicts its core."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from echofold.engine.network import Network, pad_rows
from echofold.engine.packs import LANES
from echofold.support import limits
from echofold.support.arrays import Floats, Integers, require
from echofold.support.checks import whole


@dataclass(frozen=True, eq=False)
class Tiling:
    """Cells are numbered from 0. The number `cells` is none: it reads as 0 and is not written."""

    cells: int
    windows: Integers  # (patch, channel), with the core first.
    cores: Integers  # (patch, output): the cells that a patch is to predict.
    kinds: Integers  # Which readout each patch uses.

    def __post_init__(self) -> None:
        whole("cells", self.cells, 1, limits.CELLS)
        require(self.kinds, int, (None,), 0, self.cells)
        require(self.windows, int, (len(self.kinds), None), 0, self.cells)
        require(self.cores, int, (len(self.kinds), None), 0, self.cells)

    @cached_property
    def members(self) -> list[Integers]:
        """The patches of each kind."""
        order = np.argsort(self.kinds, kind="stable")
        return np.split(order, np.bincount(self.kinds).cumsum()[:-1])


class Bundles(NamedTuple):
    """Patches as the kernel reads them: one at a time, or eight of a kind side by side."""

    sources: Integers  # (bundle, tap × run), from the current row of the signal.
    targets: Integers  # (bundle, output × run)
    kinds: Integers
    readouts: Floats  # (kind, output, feature), in whole packs.
    runs: int


@dataclass(frozen=True, eq=False)
class Lattice:
    network: Network
    tiling: Tiling
    weights: Floats  # (kind, output, feature)
    limits: Floats  # The least and the most that a prediction may be.

    def __post_init__(self) -> None:
        """The kernel trusts these shapes with raw addresses."""
        network, tiling = self.network, self.tiling
        shape = int(tiling.kinds.max()) + 1, tiling.cores.shape[1], network.feature_count(False)
        require(self.weights, float, shape)
        require(self.limits, float, (2,))
        require(tiling.windows, int, (None, network.channels))
        require(network.taps, int, (None, 2), 0)

    def bundles(self) -> Bundles:
        """Made anew for each run, as on a large grid they outweigh the model many times."""
        tiling, (lags, channels) = self.tiling, self.network.taps.T.astype(np.int64)
        # The last patch of a kind fills any spare lanes.
        lanes = [np.pad(own, (0, -len(own) % LANES), "edge") for own in tiling.members if len(own)]
        patches = np.concatenate(lanes).reshape(-1, LANES)
        if patches.size > 2 * len(tiling.kinds):
            patches = np.arange(len(tiling.kinds))[:, None]

        def interleaved(table: Integers) -> Integers:
            lined_up = table[patches].swapaxes(1, 2).reshape(len(patches), -1)
            return np.ascontiguousarray(lined_up, np.int64)

        sources = interleaved(tiling.windows[:, channels] - lags * (tiling.cells + 1))
        kinds = tiling.kinds[patches[:, 0]].astype(np.int64)
        count, outputs, features = self.weights.shape
        readouts = pad_rows(self.weights.reshape(-1, features)).reshape(count, outputs, -1)
        return Bundles(sources, interleaved(tiling.cores), kinds, readouts, runs=patches.shape[1])
