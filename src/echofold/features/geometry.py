"""Points in the Poincaré ball: placing them, measuring between them, finding their neighbours."""

import numpy as np
from numpy.random import Generator

from echofold.support.arrays import Floats, Integers

_CANDIDATES_PER_CHUNK = 2_000_000


def hyperbolic_uniform_radii(shares: Floats, dimension: int, radius: float) -> Floats:
    """Euclidean radii that enclose these shares of the ball's hyperbolic volume."""
    edge = 2 * np.arctanh(radius)
    if dimension == 2:
        # cosh(ρ) − 1 = 2 sinh²(ρ / 2), which keeps its precision near the centre.
        return np.tanh(np.arcsinh(np.sqrt(shares) * np.sinh(edge / 2)))
    # Volume grows as the integral of sinh^(d−1), whose inverse is closed only for d = 2.
    grid = np.linspace(0, edge, 2**14)
    shells = (np.sinh((grid[1:] + grid[:-1]) / 2) / np.sinh(edge)) ** (dimension - 1)
    volume = np.cumulative_sum(shells, include_initial=True)
    return np.tanh(np.interp(shares * volume[-1], volume, grid) / 2)


def euclidean_uniform_radii(shares: Floats, dimension: int, radius: float) -> Floats:
    """Radii that enclose these shares of the ball's Euclidean volume."""
    return radius * shares ** (1 / dimension)


SAMPLINGS = {"hyperbolic": hyperbolic_uniform_radii, "euclidean": euclidean_uniform_radii}


def place(count: int, dimension: int, radius: float, sampling: str, rng: Generator) -> Floats:
    """Random points within Euclidean `radius` of the centre, uniform in direction."""
    radii = SAMPLINGS[sampling](rng.random(count), dimension, radius)
    directions = rng.standard_normal((count, dimension))
    return directions * (radii / np.linalg.norm(directions, axis=1))[:, None]


def _squared_norm(points: Floats) -> Floats:
    return np.einsum("...i,...i", points, points)


def hyperbolic_distance(p: Floats, q: Floats) -> Floats:
    """HypER's Eq. 1, through arcosh(1 + 2s²) = 2 arsinh(s), which is exact for close points."""
    segment = (1 - _squared_norm(p)) * (1 - _squared_norm(q))
    return 2 * np.arcsinh(np.sqrt(_squared_norm(p - q) / segment))


def euclidean_neighbours(points: Floats, count: int) -> tuple[Floats, Integers]:
    """Distances to, and indices of, each point's `count` nearest, itself first."""
    from scipy.spatial import KDTree

    distances, indices = KDTree(points).query(points, count)
    return distances.reshape(-1, count), indices.reshape(-1, count)


def hyperbolic_neighbours(points: Floats, count: int) -> tuple[Floats, Integers]:
    """The same in the hyperbolic metric, exactly, without comparing all pairs.

    A hyperbolic ball is a Euclidean ball about another centre. Any `count` candidates give a ball
    that holds the true neighbours, and a k-d tree lists what else is in it.
    """
    from scipy.spatial import KDTree

    tree = KDTree(points)
    distances = np.empty((len(points), count))
    indices = np.empty((len(points), count), np.int64)
    centres, unsettled, breadth = points.copy(), np.arange(len(points)), count + count // 2 + 2
    while len(unsettled):
        breadth = min(breadth, len(points))
        settled = []
        chunks = 1 + len(unsettled) * breadth * points.shape[1] // _CANDIDATES_PER_CHUNK
        for rows in np.array_split(unsettled, min(chunks, len(unsettled))):
            spans, found = (a.reshape(-1, breadth) for a in tree.query(centres[rows], breadth))
            measured = hyperbolic_distance(points[rows, None], points[found])
            nearest = np.argsort(measured, axis=1)[:, :count]
            distances[rows] = np.take_along_axis(measured, nearest, axis=1)
            indices[rows] = np.take_along_axis(found, nearest, axis=1)
            centre, radius = _as_euclidean_ball(points[rows], distances[rows, -1])
            needed = radius + np.sqrt(_squared_norm(centre - centres[rows]))
            settled.append((needed < spans[:, -1]) | (breadth == len(points)))
            centres[rows] = centre
        unsettled, breadth = unsettled[~np.concatenate(settled)], 2 * breadth
    return distances, indices


def _as_euclidean_ball(centres: Floats, radii: Floats) -> tuple[Floats, Floats]:
    """The Euclidean centres and radii of hyperbolic balls."""
    t, squared = np.tanh(radii / 2), _squared_norm(centres)
    scale = 1 / (1 - t**2 * squared)
    return centres * ((1 - t**2) * scale)[:, None], t * (1 - squared) * scale


METRICS = {"hyperbolic": hyperbolic_neighbours, "euclidean": euclidean_neighbours}
