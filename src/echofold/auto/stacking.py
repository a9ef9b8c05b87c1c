"""Stacking: weights for an ensemble, from each part's errors on data that it was not fitted to."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Self

import numpy as np
from scipy.optimize import nnls

from echofold.auto import defaults
from echofold.predictors.leads import bands, middles
from echofold.support.arrays import Floats, Integers


@dataclass(frozen=True, eq=False)
class Products:
    """Mean products of the parts' errors in each band, which give the error of any blend."""

    edges: Integers
    means: Floats  # (band, part, part)
    samples: int  # In the data that the errors were made on. With few, a gain is often luck.

    @classmethod
    def of(cls, errors: Floats, samples: int) -> Self:
        """From errors shaped (part, origin, step, variable)."""
        edges, means = bands(errors.shape[2], defaults.BAND_GROWTH), []
        for start, stop in pairwise(edges):
            band = errors[:, :, start:stop].reshape(len(errors), -1)
            band = band[:, ~np.isnan(band[0])]
            means.append(band @ band.T / max(1, band.shape[1]))
        return cls(edges, np.array(means), samples)

    def weights(self, parts: Sequence[int]) -> Floats:
        """For each band, the convex weights on these parts with the least squared error."""
        found = np.zeros(self.means.shape[:2])
        for row, means in zip(found, self.means, strict=True):
            row[list(parts)] = _least_on_simplex(means[np.ix_(parts, parts)])
        return found

    def squared_errors(self, weights: Floats) -> Floats:
        return np.einsum("bi,bij,bj->b", weights, self.means, weights)

    def cautious(self, weights: Floats, anchor: int) -> Floats:
        """Moved towards one plain part where they barely beat it, as small gains seldom last."""
        plain, blended = self.means[:, anchor, anchor], self.squared_errors(weights)
        # The gain that is believed halfway. Long forecasts overlap, so fewer are independent.
        luck = blended * (0.05 + np.sqrt(middles(self.edges) / self.samples))
        doubt = luck / (np.maximum(plain - blended, 0) + luck + 1e-300)
        doubt[doubt < defaults.SMALLEST_GAIN] = 0
        return weights + doubt[:, None] * (np.eye(weights.shape[1])[anchor] - weights)

    def loss(self, parts: Sequence[int]) -> float:
        # Errors below the floor are rounding, and no reason to prefer one part to another.
        return float(np.log(self.squared_errors(self.weights(parts)) + 1e-20).mean())

    def worthwhile_parts(self, start: Sequence[int] = ()) -> list[int]:
        """Add parts while they pay. Of two that pay about the same, the earlier is taken."""
        chosen, loss = list(start), self.loss(start) if start else np.inf
        worthwhile = max(defaults.SMALLEST_GAIN, 1 / self.samples**0.5)
        while others := [part for part in range(self.means.shape[1]) if part not in chosen]:
            losses = np.array([self.loss([*chosen, part]) for part in others])
            if losses.min() > loss - worthwhile:
                break
            pick = int(np.argmax(losses <= losses.min() + worthwhile / 2))
            chosen, loss = [*chosen, others[pick]], losses[pick]
        return chosen


def _least_on_simplex(products: Floats) -> Floats:
    """Non-negative least squares towards a sum of 1 gives the direction; the rest is scale."""
    sizes = np.sqrt(np.diag(products)) + 1e-150
    values, axes = np.linalg.eigh(products / np.outer(sizes, sizes))
    root = np.sqrt(values.clip(1e-6))[:, None] * axes.T
    shares = sizes.min() / sizes
    weights = nnls(np.vstack([root, shares]), np.eye(len(root) + 1)[-1])[0] * shares
    return weights / weights.sum()
