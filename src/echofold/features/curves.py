"""A user's activation function as a table of cubic pieces, which the compiled loop can run."""

from collections.abc import Callable
from typing import Any

import numpy as np

from echofold.engine.activations import PIECES
from echofold.support.arrays import Floats
from echofold.support.errors import EchofoldError, SettingError

# Chebyshev's nodes on a piece. None is at an end, so a kink or a jump there costs nothing.
_NODES = (1 - np.cos(np.pi * (np.arange(4) + 0.5) / 4)) / 2
_LARGEST = 1e100


def tabulated(function: Callable[[Floats], Any]) -> Floats:
    """(piece, 6): where it starts, the inverse of its width, and its cubic, lowest power first."""
    squashed = np.linspace(-1, 1, PIECES + 1).clip(-1 + 1 / PIECES, 1 - 1 / PIECES)
    edges = squashed / (1 - np.abs(squashed))
    points = (edges[:-1, None] + np.diff(edges)[:, None] * _NODES).ravel()
    values = _evaluated(function, points).reshape(PIECES, len(_NODES))
    cubics = np.linalg.solve(np.vander(_NODES, increasing=True), values.T).T
    return np.column_stack([edges[:-1], 1 / np.diff(edges), cubics])


def _evaluated(function: Callable[[Floats], Any], points: Floats) -> Floats:
    try:
        with np.errstate(all="ignore"):
            values, some = (np.asarray(function(x.copy()), float) for x in (points, points[::7]))
    except EchofoldError:
        raise
    except (ArithmeticError, TypeError, ValueError) as error:
        raise SettingError(
            f"The activation failed on an array ({error}). Write it with NumPy, as np.tanh is."
        ) from error
    if values.shape != points.shape or not np.allclose(values[::7], some, 1e-5, equal_nan=True):
        raise SettingError(
            "The activation must map each element of an array by itself to a number."
        )
    # Formulas such as exp(x) / (1 + exp(x)) overflow far out, where no state goes.
    finite = np.isfinite(values)
    if not finite[np.abs(points) < 30].all():
        raise SettingError("The activation gives NaN or infinity. Define it for every real number.")
    return np.interp(points, points[finite], values[finite].clip(-_LARGEST, _LARGEST))
