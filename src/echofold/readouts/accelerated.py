"""The products and factorisations of `summary`, in JAX and float64, for a GPU.

Triangles live on the host between calls, so summaries merge, travel and save as they always do.
"""

from collections.abc import Iterable, Iterator
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax.scipy.linalg import cho_solve, solve_triangular

from echofold.readouts.summary import Gram, Summary
from echofold.support.arrays import Floats

# A QR step refactors the whole triangle, so it should take at least as many new rows.
_FEWEST_ROWS = 4096


@partial(jax.jit, static_argnames="gram")
def _absorbed(triangle: Any, rows: Any, gram: bool) -> Any:
    if gram:
        return triangle + jnp.triu(rows.T @ rows)
    return jnp.linalg.qr(jnp.concatenate([triangle, rows]), mode="r")


def absorb(summary: Summary, blocks: Iterable[Any]) -> None:
    """Fold in blocks of rows, which may be on the device already."""
    triangle = jnp.asarray(summary.triangle)
    for rows in blocks:
        # Waiting for the block before keeps the device at most one behind, and memory bounded.
        triangle = _absorbed(triangle.block_until_ready(), rows, isinstance(summary, Gram))
    summary.triangle = np.array(triangle, order="F")


def evened(blocks: Iterable[Floats], width: int) -> Iterator[Floats]:
    """The same rows in tall blocks of one shape, which is compiled once. Zeros fill the last."""
    height = max(_FEWEST_ROWS, 2 * width)
    tall, filled = np.zeros((height, width)), 0
    for rows in blocks:
        while len(rows):
            taken, rows = rows[: height - filled], rows[height - filled :]
            tall[filled : filled + len(taken)] = taken
            filled += len(taken)
            if filled == height:
                yield tall
                tall, filled = np.zeros((height, width)), 0
    if filled:
        yield tall


@partial(jax.jit, static_argnames=("n", "gram"))
def _solved(triangle: Any, damping: Any, n: int, gram: bool) -> Any:
    if gram:
        upper = triangle[:n, :n]
        factor = jnp.linalg.cholesky(upper + jnp.triu(upper, 1).T + damping * jnp.eye(n))
        return cho_solve((factor, True), triangle[:n, n:])
    factor = _absorbed(triangle, damping**0.5 * jnp.eye(n, len(triangle)), gram=False)
    return solve_triangular(factor[:n, :n], factor[:n, n:])


def solve(summary: Summary, penalty: float) -> Floats:
    """As `summary.solve`."""
    damping, gram = summary.damping(penalty), isinstance(summary, Gram)
    weights = np.array(_solved(summary.triangle, damping, summary.features, gram)).T
    if not np.isfinite(weights).all():  # Where LAPACK reports a failure, JAX returns NaN.
        raise np.linalg.LinAlgError("The Gram matrix is not positive definite.")
    return weights
