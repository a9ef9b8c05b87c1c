"""The arrays that every reservoir and every readout come down to."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from echofold.engine.activations import ACTIVATIONS, PIECES, PRODUCT, TABULATED
from echofold.engine.packs import LANES, aligned_zeros, padded
from echofold.support import limits
from echofold.support.arrays import Floats, Integers, require
from echofold.support.checks import flag, whole


class Tiles(NamedTuple):
    """A network as kernels read it: up to eight neighbouring units to a tile, one to a lane."""

    groups: Integers  # For each: its span of tiles, its span of units, and its activation.
    table: Integers  # For each tile: its first unit, and its span of link rows.
    dense: Floats  # (tile, 1 + taps, lane): bias, then input weights.
    leak: Floats
    link_weights: Floats  # Rows of eight.
    link_sources: Integers  # Where in the memory each link's source is.
    tap_offsets: Integers  # From the current row of the signal.
    curves: Floats
    units: int
    hidden: int
    state_size: int  # Room for a state, and for its last tile to spill over.


@dataclass(frozen=True, eq=False)
class Network:
    """x ← (1 − leak) x + leak φ(links · x + input_weights · taps + bias).

    The links are a CSR matrix with 2 × units columns. The first half reads the previous step. The
    second half reads this step's value of a unit in an earlier group, which is how layers stack.
    A `PRODUCT` unit has at most one link, and multiplies the rest of that sum by its source.
    """

    link_weights: Floats
    link_sources: Integers
    link_rows: Integers
    input_weights: Floats  # (unit, tap)
    taps: Integers  # (tap, 2): lag and channel. Lag −1 looks one step ahead, at a known input.
    bias: Floats
    leak: Floats
    groups: Integers  # (group, 2): how many consecutive units, and their activation.
    channels: int
    hidden: int = 0  # Leading units that the readout does not see.
    curves: Floats = field(default_factory=lambda: np.zeros((0, PIECES, 6)))  # For `look_up`.

    def __post_init__(self) -> None:
        units, links = self.units, len(self.link_weights)
        whole("channels", self.channels, 1, limits.LINKS)
        require(self.bias, float, (units,))
        require(self.leak, float, (units,))
        require(self.input_weights, float, (units, len(self.taps)))
        require(self.link_weights, float, (links,))
        require(self.link_sources, int, (links,), 0, 2 * units - 1)
        require(self.link_rows, int, (units + 1,), 0, links)
        require(np.diff(self.link_rows, prepend=0, append=links)[[0, -1]], int, (2,), 0, 0)
        require(np.diff(self.link_rows), int, (units,), 0)
        require(self.taps, int, (None, 2), -1, [limits.WINDOW, self.channels - 1])
        require(self.taps[:, 1], int, (None,), 0)
        last = TABULATED + len(self.curves) - 1
        require(self.groups, int, (None, 2), [0, PRODUCT], [units, last])
        codes = self.groups[:, 1]
        require(codes[codes < TABULATED], int, (None,), high=len(ACTIVATIONS) - 1)
        require(self.curves, float, (None, PIECES, 6))
        whole("The units in all groups", self.groups[:, 0].sum(), units, units)
        whole("hidden", self.hidden, 0, units)

    @property
    def units(self) -> int:
        return len(self.bias)

    @cached_property
    def window(self) -> int:
        """How many consecutive samples the taps span."""
        return int(self.taps[:, 0].max(initial=0)) + 1

    @property
    def remembers(self) -> bool:
        """Whether the state depends on more than the taps."""
        return bool(len(self.link_weights) or (self.leak < 1).any())

    @property
    def is_polynomial(self) -> bool:
        return bool(self.units and (self.groups[:, 1] == PRODUCT).all())

    def constant_feature(self, squares: bool) -> int:
        """Where the constant is in the features: states, their squares if any, 1, then the taps."""
        return (self.units - self.hidden) * (1 + squares)

    def feature_count(self, squares: bool) -> int:
        return self.constant_feature(squares) + 1 + len(self.taps)

    @cached_property
    def tiles(self) -> Tiles:
        counts, activations = self.groups.T
        lane = (np.arange(self.units) - np.repeat(_spans(counts)[:, 0], counts)) % LANES
        tile, firsts = np.cumsum(lane == 0) - 1, np.flatnonzero(lane == 0)
        state_size = padded(self.units) + LANES

        dense = aligned_zeros(len(firsts), 1 + len(self.taps), LANES)
        dense[tile, :, lane] = np.column_stack([self.bias, self.input_weights])

        # Each tile has as many rows of links as its busiest unit, and zero weights fill the rest.
        degrees = np.diff(self.link_rows)
        rows = _spans(np.maximum.reduceat(degrees, firsts))
        origins = (rows[tile, 0] - self.link_rows[:-1]) * LANES + lane
        slots = np.repeat(origins, degrees) + np.arange(len(self.link_weights)) * LANES
        weights = aligned_zeros(int(rows.max(initial=0)) * LANES)
        sources = np.zeros(len(weights), np.uint32)
        weights[slots] = self.link_weights
        this_step = self.link_sources >= self.units
        sources[slots] = self.link_sources + this_step * (state_size - self.units)

        groups = _table(_spans(-(-counts // LANES)), _spans(counts), activations)
        offsets = (self.taps @ np.array([-self.channels, 1])).astype(np.int64)
        table, leak = _table(firsts, rows), np.pad(self.leak, (0, LANES))
        sizes = self.units, int(self.hidden), state_size
        curves = np.array(self.curves, order="C")
        return Tiles(groups, table, dense, leak, weights, sources, offsets, curves, *sizes)


def csr_parts(links: Any) -> tuple[Floats, Integers, Integers]:
    """The first three fields of a `Network`, from a CSR matrix."""
    return links.data, links.indices, links.indptr


def _table(*columns: Integers) -> Integers:
    """In the one layout that kernels are compiled for."""
    return np.ascontiguousarray(np.column_stack(columns), np.int64)


def _spans(sizes: Integers) -> Integers:
    """Start and stop of each of some consecutive pieces."""
    stops = np.cumsum(sizes, dtype=np.int64)
    return np.column_stack([stops - sizes, stops])


@dataclass(frozen=True, eq=False)
class Noise:
    """Variances for each variable, in standard units."""

    observation: Floats
    process: Floats

    def __post_init__(self) -> None:
        require(self.observation, float, (None,), 1e-300)
        require(self.process, float, self.observation.shape, 0)


@dataclass(frozen=True, eq=False)
class Head:
    """Readout weights: the targets are `weights` times the features.

    With `mixers`, there is one block of weights for each, and the blocks' outputs are summed, each
    times its mixer. The mixers are consecutive features, so they move with the state: attention.

    Example:
        >>> import numpy as np, echofold as ef
        >>> ef.Head(np.zeros((3, 304)), squares=False).variables
        3
    """

    weights: Floats  # (block × variable, feature)
    squares: bool
    first_mixer: int = 0
    mixers: int = 0
    softmax: bool = False  # Whether the mixers are scores, to be turned into shares.
    noise: Noise | None = None  # If they give the noise-free step, what a Kalman filter needs.

    def __post_init__(self) -> None:
        require(self.weights, float, (None, None))
        flag("squares", self.squares)
        ends = np.array([self.first_mixer, self.mixers, self.first_mixer + self.mixers])
        require(ends, int, (3,), 0, self.weights.shape[1])

    @property
    def variables(self) -> int:
        """How many targets it predicts."""
        return len(self.weights) // max(1, self.mixers)

    @cached_property
    def packed(self) -> Floats:
        """The weights as the compiled loop reads them."""
        return pad_rows(self.weights)


def pad_rows(matrix: Floats) -> Floats:
    """A copy whose rows are whole packs."""
    result = aligned_zeros(len(matrix), padded(matrix.shape[1]))
    result[:, : matrix.shape[1]] = matrix
    return result
