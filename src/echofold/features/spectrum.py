"""The spectral radius of a sparse matrix, including those on which eigensolvers stumble."""

from functools import partial

import numpy as np
from scipy import sparse
from scipy.sparse import csgraph, linalg

from echofold.engine.compiling import kernel
from echofold.support.arrays import Floats, Integers
from echofold.support.threads import serial_blas

_SMALL = 48  # Up to here, finding every eigenvalue is quickest.
_AFFORDABLE = 3000  # And up to here it is a tolerable last resort.
_POWER = 24
# A long, narrow loop has so many eigenvalues near its largest that Arnoldi cannot part them.
_LONG, _NARROW = 1500, 200


@serial_blas()
def spectral_radius(matrix: sparse.csr_array) -> float:
    """The largest modulus of an eigenvalue.

    The eigenvalues are those of the strongly connected parts. Splitting there removes the chains
    that make a matrix defective, and exposes rings, whose eigenvalues all have one modulus.
    """
    count, part_of = csgraph.connected_components(matrix, connection="strong")
    if count == 1:
        return _radius_of_connected(matrix)
    sizes = np.bincount(part_of)
    radius = np.abs(matrix.diagonal()[sizes[part_of] == 1]).max(initial=0.0)
    order, ends = np.argsort(part_of, kind="stable"), np.cumsum(sizes)
    grouped = matrix[order][:, order]
    for size, end in zip(sizes[sizes > 1], ends[sizes > 1], strict=True):
        radius = max(radius, _radius_of_connected(grouped[end - size : end, end - size : end]))
    return float(radius)


def _radius_of_connected(matrix: sparse.csr_array) -> float:
    size = matrix.shape[0]
    if matrix.nnz == size:
        return float(np.exp(np.log(np.abs(matrix.data)).mean()))
    if size > _LONG and matrix.data.min() > 0 and _bandwidth(matrix) <= _NARROW:
        return _perron_root(matrix)
    if size > _SMALL:
        try:
            return _radius_by_arnoldi(matrix)
        except linalg.ArpackError:
            if size > _AFFORDABLE:
                return _growth_rate(matrix, rounds=4000)[0]
    return float(np.abs(np.linalg.eigvals(matrix.toarray())).max())


def _bandwidth(matrix: sparse.csr_array) -> int:
    ranks = np.argsort(csgraph.reverse_cuthill_mckee(matrix))
    rows, columns = matrix.nonzero()
    return int(np.abs(ranks[rows] - ranks[columns]).max())


def _perron_root(matrix: sparse.csr_array) -> float:
    """Noda's inverse iteration, whose shift falls to the radius of positive weights from above."""
    vector, identity = np.ones(matrix.shape[0]), sparse.eye_array(matrix.shape[0])
    bound = fall = 1.001 * matrix.sum(axis=1).max()
    while fall > 1e-10 * bound:
        image = linalg.spsolve((bound * (1 + 1e-13) * identity - matrix).tocsc(), vector)
        fall = (vector / image).min() - 1e-13 * bound
        bound, vector = bound - fall, np.maximum(image / image.max(), 1e-200)
    return float(bound)


def _radius_by_arnoldi(matrix: sparse.csr_array) -> float:
    """Arnoldi on a high power, which pulls apart the moduli that crowd a random spectrum's rim."""
    estimate, start = _growth_rate(matrix, rounds=4)
    if estimate == 0:
        raise linalg.ArpackError(-9)
    product = partial(_apply_power, matrix / estimate, power=_POWER)
    power = linalg.LinearOperator(matrix.shape, product, dtype=float)
    arnoldi = {"k": 2, "ncv": 24, "tol": 1e-11, "maxiter": 100, "rng": 0}
    values = linalg.eigs(power, v0=start, return_eigenvectors=False, **arnoldi)
    return float(estimate * np.abs(values).max() ** (1 / _POWER))


def _growth_rate(matrix: sparse.csr_array, rounds: int) -> tuple[float, Floats]:
    """Gelfand's limit, from the later half of a power iteration, and its last vector."""
    bound = np.abs(matrix.data).max()
    scaled = matrix / bound
    # A fixed start keeps the radius a function of the matrix alone.
    vector = np.random.default_rng(0).random(matrix.shape[0])
    growths = np.empty(rounds)
    for i in range(rounds):
        vector = _apply_power(scaled, vector, _POWER)
        growths[i] = np.abs(vector).max()
        if growths[i] == 0:
            return 0.0, vector
        vector /= growths[i]
    return float(bound * np.exp(np.log(growths[rounds // 2 :]).mean() / _POWER)), vector


@kernel
def _iterate(weights: Floats, sources: Integers, rows: Integers, pair: Floats, power: int) -> None:
    for step in range(power):
        old, new = pair[step % 2], pair[1 - step % 2]
        for row in range(len(new)):
            total = 0.0
            for link in range(rows[row], rows[row + 1]):
                total += weights[link] * old[sources[link]]
            new[row] = total


def _apply_power(matrix: sparse.csr_array, vector: Floats, power: int) -> Floats:
    """matrix^power · vector, for a square CSR matrix."""
    pair = np.empty((2, matrix.shape[0]))
    pair[0] = vector.ravel()
    # Unsigned indices spare the loop a test for negative ones.
    sources, rows = matrix.indices.astype(np.uint32), matrix.indptr.astype(np.uint32)
    _iterate(matrix.data, sources, rows, pair, power)
    return pair[power % 2]
