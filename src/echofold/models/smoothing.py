"""Smoothing a record with a predictor: removing its noise and filling its gaps, from both sides.

Both methods rest on the innovations, whose weighted squares are the negative log-likelihood of a
path, and on their Jacobian.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse

from echofold.data.cleaning import interpolated
from echofold.data.scaling import Scaling
from echofold.models.linearising import expected, innovations, jacobian, memory_of
from echofold.models.records import check_length
from echofold.predictors.base import Filtered, Predictor
from echofold.support.arrays import Floats, Mask
from echofold.support.errors import SettingError
from echofold.support.threads import serial_blas, thread_map

MOST_VARIABLES = 64

_MOST_MEMORY, _MOST_NUDGES = 128, 400  # Each nudge is a pass over the record.
_BLOCK_SLOPES, _OVERLAP = 4_000_000, 400  # A long record is smoothed in blocks that overlap.
# Process noise over observation noise, at each stage. Trusting the dynamics only by degrees keeps
# the path near the samples while its corrections are too large to be linear.
_LOOSENESS = 1e-1, 1e-2, 1e-3, 1e-4, 0
_STEPS, _SETTLED, _HALVINGS = 8, 0.05, 8  # Of Gauss-Newton. A gain is in chi-squared.


def smoothed(predictor: Predictor, record: Floats, variables: int) -> Floats:
    if variables > MOST_VARIABLES:
        raise SettingError(
            f"Smoothing handles up to {MOST_VARIABLES} variables, and this model has "
            f"{variables:,}. Fit models to groups of them."
        )
    check_length(len(record), predictor.needs + 2, "The series")
    rows = max(4 * _OVERLAP, _BLOCK_SLOPES // (variables * _MOST_NUDGES))
    filtered = predictor.filtered()

    def block(first: int) -> Floats:
        before = min(first, _OVERLAP + predictor.needs)
        own = np.array(record[first - before : first + rows + _OVERLAP])
        bridged = _bridged(predictor, own, variables)
        if filtered:
            return _kalman_smoothed(filtered, own, bridged, variables)[before:][:rows]
        return _denoised(predictor, own, bridged, variables)[before:][:rows]

    with serial_blas():
        return np.concatenate(thread_map(block, range(0, len(record), rows)))


def _bridged(predictor: Predictor, record: Floats, variables: int) -> Floats:
    """A first guess: predictions across each gap, and straight lines before the model settles."""
    path = interpolated(record)
    if (gaps := np.isnan(record[:, :variables])).any():
        settled = gaps.any(axis=1).argmin() + predictor.needs
        gaps[:settled] &= np.isnan(path[:settled, :variables])
        guess = expected(predictor, record, variables)
        path[:, :variables][gaps] = np.vstack([guess[1:2], guess[1:]])[gaps]
    return path


@dataclass(frozen=True, eq=False)
class _Path:
    """The least-squares problem of a path: its innovations, and its distance from the samples."""

    predictor: Predictor
    deviations: Floats
    memory: int
    whitening: Any  # Sparse, on the flattened innovations.

    def errors(self, path: Floats) -> Floats:
        found = innovations(self.predictor, path, len(self.deviations)) / self.deviations
        return self.whitening @ np.nan_to_num(found).ravel()

    def slopes(self, path: Floats) -> Any:
        return self.whitening @ jacobian(self.predictor, path, self.deviations, self.memory)

    def likeliest(self, path: Floats, free: Mask, samples: Floats, precisions: Floats) -> Floats:
        """Gauss-Newton on the `free` values. `precisions` are those of the samples."""
        from scipy.sparse.linalg import spsolve

        variables, pulls = len(self.deviations), precisions[free]

        def state(path: Floats) -> tuple[Floats, Floats, float]:
            errors = self.errors(path)
            offsets = ((path[:, :variables] - samples) / self.deviations)[free]
            return errors, offsets, float(errors @ errors + pulls @ offsets**2)

        errors, offsets, loss = state(path)
        for _ in range(_STEPS):
            slopes = self.slopes(path)[:, free.ravel()]
            curvature = (slopes.T @ slopes + sparse.diags_array(pulls)).tocsc()
            step = np.zeros(free.shape)
            step[free] = spsolve(curvature, slopes.T @ errors + pulls * offsets, "NATURAL")
            for size in 0.5 ** np.arange(_HALVINGS):
                tried = path.copy()
                tried[:, :variables] -= size * step * self.deviations
                if (found := state(tried))[2] < loss:
                    break
            else:
                break
            gain, path, (errors, offsets, loss) = loss - found[2], tried, found
            if gain < _SETTLED * len(pulls) ** 0.5:
                break
        return path


def _whitening(root: Floats, rows: int, unsettled: int) -> Any:
    return sparse.kron(sparse.diags_array(1.0 * (np.arange(rows) >= unsettled)), root, "csr")


def _kalman_smoothed(filtered: Filtered, record: Floats, guess: Floats, variables: int) -> Floats:
    """The likeliest noise-free path, which the iterated extended Kalman smoother also finds."""
    (step, noise), path = filtered.noise_free(), filtered.scaling.apply(guess)
    samples, gaps = path[:, :variables].copy(), np.isnan(record[:, :variables])
    # In a gap, the first guess counts as a sample that is as uncertain as the data are wide.
    precisions = np.where(gaps, 1.0, 1 / noise.observation)
    stages = (np.maximum(noise.process, share * noise.observation) for share in _LOOSENESS)
    for process in dict.fromkeys(map(tuple, stages)):
        root = np.diag(np.maximum(process, 1e-8 * noise.observation) ** -0.5)
        problem = _Path(
            step, np.ones(variables), step.needs, _whitening(root, len(path), step.needs)
        )
        path = problem.likeliest(path, np.ones_like(gaps), samples, precisions)
    return filtered.scaling.undo(path[:, :variables])


def _denoised(predictor: Predictor, record: Floats, path: Floats, variables: int) -> Floats:
    """Tweedie's formula: the clean signal is the samples plus noise × the slope of log density.

    Any one-step predictor of the noisy series gives that density. For a linear one, the result is
    that of the Kalman smoother.
    """
    deviations, gaps = Scaling.of([path]).scale[:variables], np.isnan(record[:, :variables])
    memory = memory_of(predictor, path, deviations, min(_MOST_MEMORY, _MOST_NUDGES // variables))
    unsettled = min(predictor.needs, memory)
    errors = (innovations(predictor, record, variables) / deviations)[unsettled:]
    whitening = _whitening(_inverse_root(errors), len(path), unsettled)
    problem = _Path(predictor, deviations, memory, whitening)
    if gaps.any():
        path = problem.likeliest(path, gaps, path[:, :variables], np.ones(gaps.shape))
    slopes = problem.slopes(path)
    gradient = (slopes.T @ problem.errors(path)).reshape(gaps.shape)
    curvature = (slopes**2).sum(axis=0).reshape(gaps.shape) + 1e-300
    # The noise is no larger than the error of predicting a sample from all the others.
    noise = np.minimum(_spectral_floor(path[:, :variables] / deviations, gaps), 1 / curvature)
    return path[:, :variables] - np.where(gaps, 0, noise * gradient * deviations)


def _inverse_root(errors: Floats) -> Floats:
    """Of their covariance, without the largest, which follow gaps and glitches."""
    known = np.ma.masked_invalid(errors)
    usual = np.ma.median(np.abs(known), axis=0).filled(1)
    kept = known.filled(0).clip(-10 * usual, 10 * usual)
    variances, axes = np.linalg.eigh(kept.T @ kept / max(1, known.count() / len(usual)))
    return (axes / np.sqrt(variances.clip(1e-8 * variances.max() + 1e-16))).T


def _spectral_floor(values: Floats, gaps: Mask) -> Floats:
    """For each variable, the variance of the strongest white noise that its spectrum allows."""
    centred = values - values.mean(axis=0)
    window = np.hanning(len(values) + 2)[1:-1, None]
    power = np.abs(np.fft.rfft(centred * window, axis=0)) ** 2 / (window**2).sum()
    bands = np.array_split(power, int(np.clip(len(power) // 200, 2, 12)))
    # Filled gaps hold no noise, and so lower the floor.
    return np.min([band.mean(axis=0) for band in bands], axis=0) / (~gaps).mean(axis=0).clip(1e-3)
