"""Forecast distributions as quantiles on one grid of levels, and predictors that give them."""

from typing import Any

import numpy as np

from echofold.predictors.base import Predictor, Rollout
from echofold.support.arrays import Floats

LEVELS = np.array([0.001, 0.01, 0.05, 0.15, 0.3, 0.5, 0.7, 0.85, 0.95, 0.99, 0.999])
MEDIAN = len(LEVELS) // 2
# Past this lead a distribution has long settled, and only its last cycle is repeated.
_LONGEST_LEAD = 10_000


def normal_scores(levels: Floats) -> Floats:
    from scipy.special import ndtri

    return ndtri(levels)


def interpolation(points: Floats, knots: Floats) -> Floats:
    """(point, knot) weights of linear interpolation, constant past the ends."""
    return np.stack([np.interp(points, knots, row) for row in np.eye(len(knots))], axis=1)


def at_levels(quantiles: Floats, levels: Floats) -> Floats:
    """From (origin, LEVELS, step, variable) to other levels, linearly in normal scores."""
    return _mixed(interpolation(normal_scores(levels), normal_scores(LEVELS)), quantiles)


def mean_of(quantiles: Floats) -> Floats:
    """(origin, step, variable): the mean of the middle 99%, which one freak value cannot move."""
    shares = interpolation(normal_scores(np.linspace(0.01, 0.99, 99)), normal_scores(LEVELS))
    return _mixed(shares.mean(axis=0, keepdims=True), quantiles)[:, 0]


def quantiles_of(paths: Floats) -> Floats:
    """(origin, LEVELS, step, variable), from (origin, path, step, variable) draws.

    A few dozen draws say nothing of the outermost levels, which go on as a normal's would.
    """
    count, wanted = paths.shape[1], normal_scores(LEVELS)
    drawn = normal_scores((np.arange(count) + 0.625) / (count + 0.25))
    weights, beyond = interpolation(wanted, drawn), np.maximum(np.abs(wanted) / drawn[-1], 1)
    weights = weights[MEDIAN] + (weights - weights[MEDIAN]) * beyond[:, None]
    return _mixed(weights, np.sort(paths, axis=1))


def _mixed(weights: Floats, values: Floats) -> Floats:
    """Weighted sums down the second axis, about its middle so that a constant stays exact."""
    middle = values[:, values.shape[1] // 2, None]
    return middle + np.einsum("lk,oksv->olsv", weights, values - middle)


class Probabilistic(Predictor):
    """A predictor of whole distributions. Its forecast is their mean."""

    own_mean = False  # Whether `roll` knows the mean better than the quantiles show it.

    @property
    def cycle(self) -> int:
        """The steps after which its far forecasts repeat."""
        return 1

    def quantiles(self, state: Any, future: Floats) -> Floats:
        steps = future.shape[1]
        found = self._quantiles(state, future[:, :_LONGEST_LEAD])
        if steps <= _LONGEST_LEAD:
            return found
        cycle, later = min(self.cycle, _LONGEST_LEAD), np.arange(steps - _LONGEST_LEAD)
        return found[:, :, np.append(np.arange(_LONGEST_LEAD), later % cycle - cycle)]

    def roll(self, state: Any, future: Floats) -> Rollout:
        return Rollout.stable(mean_of(self.quantiles(state, future)))

    def _quantiles(self, state: Any, future: Floats) -> Floats:
        raise NotImplementedError
