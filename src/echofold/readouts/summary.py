"""All that ridge regression needs to remember of any number of rows [features | targets].

Both kinds keep one upper triangle, take rows block by block, and merge with another of their kind.
"""

from dataclasses import dataclass
from typing import ClassVar, Self

import numpy as np
from scipy.linalg import cho_solve, solve_triangular

from echofold.engine import lapack
from echofold.support.arrays import Floats, require
from echofold.support.checks import whole


@dataclass(eq=False)
class Summary:
    triangle: Floats
    features: int

    power: ClassVar[float]  # The triangle grows as this power of the rows' weight.

    def __post_init__(self) -> None:
        require(self.triangle, float, (len(self.triangle),) * 2)
        whole("features", self.features, 1, len(self.triangle))
        self.triangle = np.require(self.triangle, requirements=["F", "W"])

    @classmethod
    def empty(cls, features: int, targets: int) -> Self:
        return cls(np.zeros((features + targets,) * 2, order="F"), features)

    def discounted(self, weight: float) -> Self:
        """A copy in which the rows so far count `weight` times."""
        return type(self)(self.triangle * weight**self.power, self.features)

    def absorb(self, rows: Floats) -> None:
        raise NotImplementedError

    def merge(self, other: Self) -> None:
        raise NotImplementedError

    def damping(self, penalty: float) -> float:
        """The penalty, or the least that this summary can be solved with."""
        raise NotImplementedError

    def solve(self, penalty: float) -> Floats:
        """The (target, feature) weights that minimise squared error + penalty × squared weights."""
        raise NotImplementedError

    def squared_error(self, weights: Floats) -> float:
        """That of some weights, summed over the rows."""
        raise NotImplementedError


class Factor(Summary):
    """R of the rows' QR factorisation. Never squares them, so tiny penalties keep their meaning."""

    power = 0.5

    def absorb(self, rows: Floats) -> None:
        lapack.fold_rows(self.triangle, rows)

    def merge(self, other: Self) -> None:
        lapack.fold_rows(self.triangle, other.triangle, triangular=True)

    def damping(self, penalty: float) -> float:
        return max(penalty, 1e-300)

    def solve(self, penalty: float) -> Floats:
        n, factor = self.features, self.triangle.copy(order="F")
        damping = np.zeros_like(factor)
        # The penalty is n more rows. Folding them in is several times cheaper than an SVD.
        np.fill_diagonal(damping[:n], self.damping(penalty) ** 0.5)
        lapack.fold_rows(factor, damping, triangular=True)
        return solve_triangular(factor[:n, :n], factor[:n, n:], check_finite=False).T

    def squared_error(self, weights: Floats) -> float:
        on_features, targets = np.hsplit(self.triangle, [self.features])
        return float(np.sum((on_features @ weights.T - targets) ** 2))


class Gram(Summary):
    """rowsᵀ · rows. A third of the work, but its rounding error drowns a small penalty."""

    power = 1.0

    def absorb(self, rows: Floats) -> None:
        lapack.add_gram(self.triangle, rows)

    def merge(self, other: Self) -> None:
        self.triangle += other.triangle

    def damping(self, penalty: float) -> float:
        # Only a stream that has far outgrown its first fit brings rounding up to the penalty.
        return max(penalty, 4 * _EPSILON * self.triangle.diagonal()[: self.features].sum())

    def solve(self, penalty: float) -> Floats:
        n = self.features
        factor = self.triangle[:n, :n].copy(order="F")
        factor[np.diag_indices(n)] += self.damping(penalty)
        if not lapack.cholesky(factor):
            raise np.linalg.LinAlgError("The Gram matrix is not positive definite.")
        return cho_solve((factor, False), self.triangle[:n, n:], check_finite=False).T

    def squared_error(self, weights: Floats) -> float:
        signed = np.vstack([weights.T, -np.eye(len(weights))])
        return float(np.sum(signed * ((self.triangle + np.triu(self.triangle, 1).T) @ signed)))


_EPSILON = np.finfo(float).eps


def summary_for(penalty: float, energy: float) -> type[Summary]:
    """The cheaper kind that is accurate, given the sum of all squared features."""
    return Gram if penalty > 100 * _EPSILON * energy else Factor
