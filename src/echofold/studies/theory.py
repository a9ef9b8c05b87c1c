"""HypER's bounds on spectra, Jacobians and state divergence, and measurements to hold them to.

`points` are rows in the Poincaré ball, such as `ef.topologies.Hyperbolic().place(units, rng)`.
`slopes` are the paper's m and L: the least and greatest slope that the activation takes.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse

from echofold.data.series import as_record
from echofold.engine.network import Network
from echofold.engine.running import Runner, empty_head, initial_state
from echofold.features.geometry import hyperbolic_distance
from echofold.support import checks
from echofold.support.arrays import Floats
from echofold.support.errors import DataError, SettingError

_MOST_POINTS = 5000  # Everything here is dense.
_ROUNDING = 1e-12


class Bounds(NamedTuple):
    """A range. `proven` is False where a lemma's conditions fail, so the truth may be outside.

    Example:
        >>> import echofold as ef
        >>> ef.theory.Bounds(0.5, 1.5).proven
        True
    """

    lower: float
    upper: float
    proven: bool = True


def kernel(points: ArrayLike, sigma: float) -> Floats:
    """W = exp(−distance / sigma), whole: before the top-κ cut and the scaling.

    Returns:
        (point, point) weights.

    Example:
        >>> import numpy as np, echofold as ef
        >>> points = ef.topologies.Hyperbolic().place(50, np.random.default_rng(0))
        >>> ef.theory.kernel(points, sigma=0.1).shape
        (50, 50)
    """
    return np.exp(-_distances(points) / checks.number("sigma", sigma, 0, above=True))


def spectrum_bounds(points: ArrayLike, sigma: float) -> Bounds:
    """Lemma 1: the kernel's eigenvalues are within (N − 1) exp(−δ / sigma) of 1.

    δ is the distance between the two closest points.

    Returns:
        The least and the most that an eigenvalue can be.

    Example:
        >>> import echofold as ef
        >>> round(ef.theory.spectrum_bounds([[0, 0], [0.5, 0]], sigma=1).upper, 3)
        1.333
    """
    weights = kernel(points, sigma)
    np.fill_diagonal(weights, 0)
    radius = (len(weights) - 1) * float(weights.max())
    return Bounds(1 - radius, 1 + radius)


def jacobian_bounds(weights: Any, leak: float, slopes: tuple[float, float]) -> Bounds:
    """Lemma 2: the range of the singular values of (1 − leak) I + leak diag(φ′) W.

    It is proven only for a symmetric W with no negative eigenvalue. For any other, the lower bound
    uses the least real part of an eigenvalue.

    Returns:
        The least and the most that a singular value can be.

    Example:
        >>> import numpy as np, echofold as ef
        >>> ef.theory.jacobian_bounds(np.eye(3), leak=1, slopes=(1, 1))
        Bounds(lower=1.0, upper=1.0, proven=True)
    """
    matrix = _rows("weights", weights.toarray() if sparse.issparse(weights) else weights)
    if matrix.shape[0] != matrix.shape[1]:
        raise SettingError(f"weights must be a square matrix, but has shape {matrix.shape}.")
    values = np.linalg.eigvals(matrix)
    least, radius = float(values.real.min()), float(np.abs(values).max())
    flaw = max(np.abs(matrix - matrix.T).max(), -least)
    return Bounds(*_gains(least, radius, leak, slopes), proven=bool(flaw <= _ROUNDING * radius))


def beta(
    points: ArrayLike,
    sigma: float,
    leak: float = 0.8,
    spectral_radius: float = 0.99,
    slopes: tuple[float, float] = (1.0, 1.0),
) -> float:
    """Eq. 4: the least factor by which one step stretches a difference between two states.

    Theorem 3 needs it above 1. With slopes up to 1 it is at most 1 − leak + leak × spectral_radius.

    Returns:
        That factor.

    Example:
        >>> import numpy as np, echofold as ef
        >>> points = ef.topologies.Hyperbolic().place(50, np.random.default_rng(0))
        >>> ef.theory.beta(points, sigma=0.1) < 1
        True
    """
    radius = checks.number("spectral_radius", spectral_radius, 0)
    values = np.linalg.eigvalsh(kernel(points, sigma))
    return _gains(radius * float(values[0] / values[-1]), radius, leak, slopes)[0]


def states(reservoir: Any, y: Any, random_state: int | None = None) -> Floats:
    """What a readout would see of a reservoir after each sample of `y`, taken as it is.

    Returns:
        (time, unit).

    Example:
        >>> import numpy as np, echofold as ef
        >>> ef.theory.states(ef.Reservoir(units=20), np.ones(5)).shape
        (5, 20)
    """
    network, samples = _drawn(reservoir, y, random_state)
    return _driven(network, samples)


def state_divergence(
    reservoir: Any, y: Any, steps: int, nudge: float = 1e-6, random_state: int | None = None
) -> Floats:
    """Theorem 3's ‖e‖ for τ = 1 to `steps`, measured.

    One reservoir receives `y` twice. The second time, `nudge` is added to each variable of the one
    sample that is `steps` from the end.

    Returns:
        (step,) distances between the two states.

    Example:
        >>> import numpy as np, echofold as ef
        >>> apart = ef.theory.state_divergence(ef.Reservoir(), np.ones(50), steps=20)
        >>> bool(apart[-1] < apart[0])
        True
    """
    network, samples = _drawn(reservoir, y, random_state)
    steps, nudged = checks.whole("steps", steps, 1, len(samples) - 1), samples.copy()
    nudged[-steps] += checks.number("nudge", nudge)
    return np.linalg.norm((_driven(network, nudged) - _driven(network, samples))[-steps:], axis=1)


def _gains(least: float, radius: float, leak: float, slopes: Any) -> tuple[float, float]:
    leak = checks.number("leak", leak, 0, 1, above=True)
    if np.shape(slopes) != (2,):
        raise SettingError(f"slopes must be two numbers, least and greatest, but got {slopes!r}.")
    low = checks.number("The least slope", slopes[0], 0, above=True)
    high = checks.number("The greatest slope", slopes[1], low)
    skew = (high / low) ** 0.5
    return (1 - leak + leak * low * least) / skew, (1 - leak + leak * high * radius) * skew


def _rows(name: str, values: Any) -> Floats:
    array = np.asarray(values)
    if array.ndim != 2 or array.dtype.kind not in "biuf" or not np.isfinite(array).all():
        raise SettingError(f"{name} must be a two-dimensional array of finite real numbers.")
    checks.whole(f"The number of rows of {name}", len(array), 1, _MOST_POINTS)
    return array.astype(float)


def _distances(points: ArrayLike) -> Floats:
    rows = _rows("points", points)
    if np.linalg.norm(rows, axis=1).max() >= 1:
        raise SettingError("points must lie inside the unit ball. Scale them to a norm below 1.")
    return np.array([hyperbolic_distance(row, rows) for row in rows])


def _drawn(reservoir: Any, y: Any, random_state: int | None) -> tuple[Network, Floats]:
    if isinstance(reservoir, type) or not hasattr(reservoir, "build"):
        raise SettingError(f"reservoir must be one such as ef.Reservoir(), not {reservoir!r}.")
    samples = as_record(y).values
    if np.isnan(samples).any():
        raise DataError("The series has gaps, and no readout here to cross them. Fill them.")
    return reservoir.build(samples.shape[1], 0, checks.generator(random_state)), samples


def _driven(network: Network, samples: Floats) -> Floats:
    head = empty_head(network, squares=False)
    features = np.empty((len(samples), head.packed.shape[1]))
    # A sample is consumed by the step that predicts the next, so the last needs a stand-in.
    following = np.concatenate([samples[1:], samples[-1:]])
    start = initial_state(network, samples[0])
    Runner(network, head, np.zeros((2, 0)), start, following, features).finish()
    return features[:, : network.constant_feature(squares=False)]
