"""Ways to wire a reservoir.

A topology is any callable `(units, rng) -> matrix`, dense or sparse, in which entry (i, j) is the
weight from unit j to unit i. The reservoir scales it to its spectral radius.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse

from echofold.features import geometry
from echofold.support import checks, limits
from echofold.support.arrays import Floats, Integers
from echofold.support.settings import Settings

__all__ = ["Hyperbolic", "Random", "Ring", "RingWithJumps", "SmallWorld"]

# Relative to the strongest link. Weaker ones cannot change a float64 sum, and only cost time.
_NEGLIGIBLE = 1e-20


def _from_rows(weights: Floats, sources: Integers) -> sparse.csr_array:
    units, degree = weights.shape
    rows = np.arange(units + 1) * degree
    return sparse.csr_array((weights.ravel(), sources.ravel(), rows), shape=(units, units))


def _degree(name: str, value: Any, units: int, most: int) -> int:
    """The links that each unit gets: as many as asked for, or as there are."""
    degree = min(checks.whole(name, value), most)
    checks.whole(f"units × {name}", units * degree, 0, limits.LINKS)
    return degree


@dataclass(eq=False, kw_only=True)
class Hyperbolic(Settings):
    """HypER: units are points in the Poincaré ball, linked by exp(−distance / sigma).

    Args:
        sigma: The kernel's width.
        neighbours: κ, the largest weights kept in each row.
        dimension: Of the ball.
        radius: The Euclidean radius within which units lie.
        sampling: Uniform in "hyperbolic" or in "euclidean" volume.
        metric: "hyperbolic", or "euclidean" for the flat ablation.
        self_links: Keep the kernel's diagonal, as one of the κ.

    Example:
        >>> import numpy as np, echofold as ef
        >>> int(ef.topologies.Hyperbolic(neighbours=5)(20, np.random.default_rng(0)).nnz)
        100
    """

    sigma: float = 0.1
    neighbours: int = 40
    dimension: int = 2
    radius: float = 0.9
    sampling: str = "hyperbolic"
    metric: str = "hyperbolic"
    self_links: bool = True

    def place(self, units: int, rng: np.random.Generator) -> Floats:
        """The units' positions. Wiring draws nothing else.

        Returns:
            (unit, dimension), inside the unit ball.

        Example:
            >>> import numpy as np, echofold as ef
            >>> ef.topologies.Hyperbolic().place(20, np.random.default_rng(0)).shape
            (20, 2)
        """
        dimension = checks.whole("dimension", self.dimension, 2, 1000)
        radius = checks.number("radius", self.radius, 0, 1 - 1e-9, above=True)
        sampling = checks.choice("sampling", self.sampling, geometry.SAMPLINGS)
        return geometry.place(units, dimension, radius, sampling, rng)

    def __call__(self, units: int, rng: np.random.Generator) -> sparse.csr_array:
        sigma = checks.number("sigma", self.sigma, 0, above=True)
        nearest = geometry.METRICS[checks.choice("metric", self.metric, geometry.METRICS)]
        skip = 0 if checks.flag("self_links", self.self_links) else 1
        degree = _degree("neighbours", self.neighbours, units, units - skip)
        distances, sources = nearest(self.place(units, rng), degree + skip)
        weights = np.exp(-distances[:, skip:] / sigma)
        weights[weights < _NEGLIGIBLE * weights.max(initial=0)] = 0
        return _from_rows(weights, sources[:, skip:])


@dataclass(eq=False, kw_only=True)
class Random(Settings):
    """Each unit receives links from `degree` others at random, with weights uniform on ±1.

    Example:
        >>> import numpy as np, echofold as ef
        >>> int(ef.topologies.Random(degree=3)(20, np.random.default_rng(0)).nnz)
        60
    """

    degree: int = 6

    def __call__(self, units: int, rng: np.random.Generator) -> sparse.csr_array:
        degree = _degree("degree", self.degree, units, units)
        if degree**2 > units:
            sources = np.array([rng.choice(units, degree, replace=False) for _ in range(units)])
        else:  # Repeats are rare, so drawing such rows again is quickest.
            sources, redraw = np.zeros((units, degree), np.int64), np.arange(units)
            while len(redraw):
                sources[redraw] = np.sort(rng.integers(units, size=(len(redraw), degree)))
                redraw = redraw[(np.diff(sources[redraw]) == 0).any(axis=1)]
        return _from_rows(rng.uniform(-1, 1, (units, degree)), sources)


@dataclass(eq=False, kw_only=True)
class Ring(Settings):
    """The simple cycle reservoir: each unit receives from the one before it.

    Example:
        >>> import numpy as np, echofold as ef
        >>> int(ef.topologies.Ring()(20, np.random.default_rng(0)).nnz)
        20
    """

    def __call__(self, units: int, rng: np.random.Generator) -> sparse.csr_array:
        return _from_rows(np.ones((units, 1)), np.roll(np.arange(units), 1)[:, None])


@dataclass(eq=False, kw_only=True)
class RingWithJumps(Settings):
    """Rodan and Tiňo's CRJ: a ring of weight 1, with two-way links between every `jump`-th unit.

    Example:
        >>> import numpy as np, echofold as ef
        >>> int(ef.topologies.RingWithJumps(jump=5)(20, np.random.default_rng(0)).nnz)
        28
    """

    jump: int = 10
    jump_weight: float = 0.5

    def __call__(self, units: int, rng: np.random.Generator) -> sparse.csr_array:
        jump = checks.whole("jump", self.jump, 2)
        starts = np.arange(units // jump) * jump
        weights = np.full(len(starts), checks.number("jump_weight", self.jump_weight, 0))
        jumps = sparse.csr_array((weights, (starts, (starts + jump) % units)), (units, units))
        return Ring()(units, rng) + jumps.maximum(jumps.T)


@dataclass(eq=False, kw_only=True)
class SmallWorld(Settings):
    """Watts and Strogatz's graph, with weights uniform on ±1 in each direction.

    Each unit is joined to its `degree` nearest on a ring, and then each edge moves its far end to
    a random unit with probability `rewiring`.

    Example:
        >>> import numpy as np, echofold as ef
        >>> int(ef.topologies.SmallWorld(rewiring=0)(20, np.random.default_rng(0)).nnz)
        120
    """

    degree: int = 6
    rewiring: float = 0.1

    def __call__(self, units: int, rng: np.random.Generator) -> sparse.csr_array:
        per_side = max(1, _degree("degree", self.degree, units, units) // 2)
        near = np.repeat(np.arange(units), per_side)
        offsets = np.tile(np.arange(1, per_side + 1), units)
        moved = rng.random(len(near)) < checks.number("rewiring", self.rewiring, 0, 1)
        offsets[moved] = rng.integers(1, max(units, 2), moved.sum())
        far = (near + offsets) % units
        edges = sparse.csr_array((np.ones(len(near)), (near, far)), (units, units))
        matrix = edges + edges.T
        matrix.data = rng.uniform(-1, 1, matrix.nnz)
        return matrix
