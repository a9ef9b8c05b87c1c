"""A linear state-space model by subspace identification, as the start of a nonlinear one."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from echofold.data.cleaning import interpolated
from echofold.support.arrays import Floats
from echofold.support.errors import DataError

_MOST_ROWS = 6000


def subspace(records: list[Floats], outputs: int, order: int, lags: int, ridge: float) -> Floats:
    """The state is what the past says of the future outputs, beyond the future inputs (N4SID).

    Returns [[A, B, offset], [C, D, offset]], for states of about unit variance.
    """
    spans = _spans(records, 2 * lags + 1)
    count = len(spans)
    past, later = (spans[:, shift : lags + shift].reshape(count, -1) for shift in (0, 1))
    future, ones = spans[:, lags:-1], np.ones((count, 1))
    known = np.hstack([past, future[..., outputs:].reshape(count, -1), ones])
    on_past = _regression(known, future[..., :outputs].reshape(count, -1), ridge)[: past.shape[1]]
    centre = past.mean(axis=0)
    _, sizes, axes = np.linalg.svd((past - centre) @ on_past, full_matrices=False)
    basis = on_past @ axes[:order].T * count**0.5 / (sizes[:order] + 1e-9 * sizes[0] + 1e-12)
    state, following = ((rows - centre) @ basis for rows in (past, later))
    z = np.hstack([state, future[:, 0, outputs:], ones])
    matrix = _regression(z, np.hstack([following, future[:, 0, :outputs]]), 1e-10).T
    matrix[:order, :order] = _without_growth(matrix[:order, :order])
    return matrix


def balanced(matrix: Floats, states: Floats, inputs: Floats) -> tuple[Floats, Floats, Floats]:
    """The same model for white states, turned so that the slow ones part from the fast.

    Returns its matrix, the given states in its terms, and how much each changes in a step.
    """
    count, order = states.shape
    centre = states.mean(axis=0)
    variances, axes = np.linalg.eigh((states - centre).T @ (states - centre) / count)
    root = axes * np.sqrt(variances.clip(1e-10 * variances.max() + 1e-20))
    changes = np.hstack([states, inputs, np.ones((count, 1))]) @ matrix[:order].T - states
    changes = np.linalg.solve(root, changes.T)
    squares, turn = np.linalg.eigh(changes @ changes.T / count)
    back, result = np.linalg.inv(root @ turn), matrix.copy()
    result[:, -1] += matrix[:, :order] @ centre
    result[:order, -1] -= centre
    result[:, :order] = matrix[:, :order] @ root @ turn
    result[:order] = back @ result[:order]
    return result, (states - centre) @ back.T, np.sqrt(squares.clip(1e-12))


def _spans(records: list[Floats], length: int) -> Floats:
    """(span, sample, channel), evenly spread over the records."""
    stride = 1 + sum(map(len, records)) // _MOST_ROWS
    filled = (np.nan_to_num(interpolated(record)) for record in records if len(record) >= length)
    spans = [sliding_window_view(rows, length, axis=0)[::stride] for rows in filled]
    if sum(map(len, spans)) < length:
        raise DataError(
            f"Too few samples: this state-space model needs {2 * length} in a row. Give more, or "
            "lower its order."
        )
    return np.concatenate(spans).transpose(0, 2, 1)


def _regression(features: Floats, targets: Floats, ridge: float) -> Floats:
    gram = features.T @ features
    gram[np.diag_indices(len(gram))] += ridge * len(features)
    return np.linalg.solve(gram, features.T @ targets).astype(float)


def _without_growth(transition: Floats) -> Floats:
    roots, modes = np.linalg.eig(transition)
    if np.abs(roots).max() <= 1:
        return transition
    return ((modes * (roots / np.abs(roots).clip(1))) @ np.linalg.pinv(modes)).real
