"""A grid, and its division into patches."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from echofold.engine.lattice import Tiling
from echofold.support.arrays import Integers, Mask

# Patches share a readout if their windows lack the same cells. Along a ragged coast nearly all
# differ, so past this many kinds the rarest share one.
_MOST_KINDS = 32


class PatchLayout(NamedTuple):
    """Sizes in cells, the same along each axis that has room for them."""

    patch: int
    overlap: int  # How far a window reaches beyond its patch.
    shared: bool
    pooled: bool = False  # Whether patches share one readout whatever their windows lack.


@dataclass(frozen=True, eq=False)
class Grid:
    live: Mask  # In the shape of the grid: the cells that are measured and that change.
    periodic: tuple[bool, ...]

    def offsets(self, layout: PatchLayout) -> tuple[Integers, int]:
        """(cell, axis) offsets of a window from its patch's corner, and how many are the patch."""
        spans = [self._span(axis, layout) for axis in range(self.live.ndim)]
        cells = _product(spans)
        inside = ((cells >= 0) & (cells < self.core(layout))).all(axis=1)
        return np.concatenate([cells[inside], cells[~inside]]), int(inside.sum())

    def core(self, layout: PatchLayout) -> Integers:
        return np.minimum(self.live.shape, layout.patch)

    def tiling(self, layout: PatchLayout) -> Tiling:
        """Patches with no live cell are left out. The last along an axis may hang over its end."""
        (offsets, core), shape, none = self.offsets(layout), self.live.shape, self.live.size
        corners = _product([np.arange(0, size, layout.patch) for size in shape])
        numbers = np.where(self.live, np.arange(none, dtype=np.int32).reshape(shape), none)
        cells = [corners[:, None, axis] + offsets[:, axis] for axis in range(len(shape))]
        beyond = np.array([(p < 0) | (p >= size) for p, size in zip(cells, shape, strict=True)])
        windows = numbers[tuple(p % size for p, size in zip(cells, shape, strict=True))]
        windows[beyond[~np.array(self.periodic)].any(axis=0)] = none
        cores = np.where(beyond[..., :core].any(axis=0), none, windows[:, :core])
        needed = (cores < none).any(axis=1)
        kinds = _alike(windows[needed] < none) if layout.shared else np.arange(needed.sum())
        return Tiling(none, windows[needed], cores[needed], kinds * (not layout.pooled))

    def _span(self, axis: int, layout: PatchLayout) -> Integers:
        """Along one axis. A window never wraps onto itself, nor reaches farther than any cell."""
        size, core = self.live.shape[axis], self.core(layout)[axis]
        if not self.periodic[axis]:
            margin = min(layout.overlap, (size - 1) // core * core)
            return np.arange(-margin, core + margin)
        extra = min(2 * layout.overlap, size - core)
        return np.arange(core + extra) - extra // 2


def _product(ranges: list[Integers]) -> Integers:
    return np.stack(np.meshgrid(*ranges, indexing="ij"), axis=-1).reshape(-1, len(ranges))


def _alike(patterns: Mask) -> Integers:
    """A number for each pattern, from 0 for the commonest."""
    packed = np.packbits(patterns, axis=1)
    rows = np.ascontiguousarray(packed).view(f"V{packed.shape[1]}").ravel()
    _, which, counts = np.unique(rows, return_inverse=True, return_counts=True)
    return np.argsort(np.argsort(-counts, kind="stable"))[which].clip(max=_MOST_KINDS - 1)
