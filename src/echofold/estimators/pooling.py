"""A sequence of any length as one row of features, and a ridge readout from those to its class."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from scipy.special import log_softmax

from echofold.engine.network import Network
from echofold.features.driven import input_driven, responses
from echofold.support import checks
from echofold.support.arrays import Floats, Integers, require

# In units of the features' mean curvature, and of the scores of a one-hot code.
_PENALTIES, _SHARPNESSES = 10.0 ** np.arange(-8, 2.5, 0.5), np.geomspace(0.5, 100, 32)
_BLOCK_VALUES = 200_000  # Of states at once, which then stay in the cache.


class Pooling(NamedTuple):
    """The mean state over each of some equal parts of a sequence, and the last state."""

    reservoir: Any
    parts: int
    squares: bool
    seed: int | None

    def train(self, sequences: Sequence[Floats], classes: Integers) -> tuple["Pooled", Floats]:
        """With the (sequence, class) scores that each sequence gets when it is left out."""
        network = input_driven(self.reservoir, sequences[0].shape[1], checks.generator(self.seed))
        features = pooled(network, sequences, self.parts, self.squares)
        weights, held_out = _left_out_ridge(features, np.eye(classes.max() + 1)[classes])
        return Pooled(network, self.parts, self.squares, weights), held_out


@dataclass(frozen=True, eq=False)
class Pooled:
    network: Network
    parts: int
    squares: bool
    weights: Floats  # (feature + 1, class)

    def __post_init__(self) -> None:
        count = self.network.feature_count(self.squares) * (checks.whole("parts", self.parts) + 1)
        require(self.weights, float, (count + 1, None))

    def scores(self, sequences: Sequence[Floats]) -> Floats:
        features = pooled(self.network, sequences, self.parts, self.squares)
        return features @ self.weights[:-1] + self.weights[-1]


def pooled(network: Network, sequences: Sequence[Floats], parts: int, squares: bool) -> Floats:
    rows = np.empty((len(sequences), parts + 1, network.feature_count(squares)))
    shares = {length: _shares(length, parts) for length in set(map(len, sequences))}
    together = max(1, _BLOCK_VALUES // (max(shares) * rows.shape[2]))
    for first in range(0, len(sequences), together):
        found = responses(network, sequences[first : first + together], squares)
        for row, features in zip(rows[first:], found, strict=False):
            np.matmul(shares[len(features)], features, out=row)
    return rows.reshape(len(rows), -1)


def _shares(length: int, parts: int) -> Floats:
    """(part + 1, time): how much each sample counts. One that straddles two parts is divided."""
    edges = np.arange(parts + 1)[:, None] * length / parts
    means = np.diff((edges - np.arange(length)).clip(0, 1), axis=0) * parts / length
    return np.vstack([means, np.eye(1, length, length - 1) / parts])


def _left_out_ridge(features: Floats, codes: Floats) -> tuple[Floats, Floats]:
    """One eigendecomposition gives the exact leave-one-out scores at every penalty."""
    centre, prior = features.mean(axis=0), codes.mean(axis=0)
    centred = features - centre
    if len(centred) <= centred.shape[1]:
        curvatures, axes = np.linalg.eigh(centred @ centred.T)
    else:
        curvatures, axes = np.linalg.eigh(centred.T @ centred)
        axes = centred @ axes / np.sqrt(curvatures.clip(1e-300))
    real = curvatures > 1e-12 * curvatures.max() + 1e-200
    curvatures, axes = curvatures[real], axes[:, real]
    along, squares = axes.T @ (codes - prior), axes**2

    def left_out(penalty: float) -> Floats:
        kept = curvatures / (curvatures + penalty)
        residuals = codes - prior - axes @ (kept[:, None] * along)
        return codes - residuals / (1 - 1 / len(codes) - squares @ kept).clip(1e-14)[:, None]

    penalties = _PENALTIES * (curvatures.mean() if real.any() else 1)
    penalty = min(penalties, key=lambda p: float(np.sum((left_out(p) - codes) ** 2)))
    weights = centred.T @ (axes @ (along / (curvatures + penalty)[:, None]))
    return np.vstack([weights, prior - centre @ weights]), left_out(penalty)


def calibrated(scores: Floats, classes: Integers) -> tuple[float, float]:
    """The least log loss of a softmax of held-out scores, and the factor on them that has it.

    As in Platt's scaling the labels are smoothed, so that few examples cannot give certainty.
    """
    count, kinds = scores.shape
    codes = (count * np.eye(kinds)[classes] + 1 / kinds) / (count + 1)
    logs = log_softmax(_SHARPNESSES[:, None, None] * scores, axis=2)
    losses = -(logs * codes).sum(axis=(1, 2)) / count
    return float(losses.min()), float(_SHARPNESSES[losses.argmin()])
