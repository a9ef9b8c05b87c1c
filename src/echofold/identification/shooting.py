"""Levenberg-Marquardt on the error of multi-step simulation, by multiple shooting.

Short windows keep the error smooth in the weights while the model is poor, and long ones then
teach it not to drift. Each window's first state is fitted along with the weights.
"""

from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np
from scipy.linalg import cho_solve

from echofold.engine import lapack
from echofold.engine.state_space import NormalEquations, StateSpaceWeights
from echofold.support.arrays import Floats, Integers

FIXED = 1e-30  # The deviation of a weight that is not to move.

_LEAST_ERROR = 1e-24  # Squared, in standard units: rounding.
_DIVERGED = 1e12
_GROWTH = 6  # Of the windows, from one stage to the next.
_TRIES = 20  # Of ever more damping, before a step is given up.
_SETTLED, _PATIENCE = 1e-3, 10  # A gain in log error, over this many steps, that ends training.


class Prior(NamedTuple):
    """A Gaussian over the flattened weights."""

    centre: Floats
    deviations: Floats


class Iterate(NamedTuple):
    weights: StateSpaceWeights
    starts: Floats  # (window, state)
    states: Floats  # (row, state)
    errors: Floats  # (row, output)
    error: float  # Their mean square.
    loss: float
    damping: float = 1e-2  # For the next step, as a share of the summed squared error.


@dataclass(frozen=True, eq=False)
class Shooting:
    record: Floats  # All records end to end, in standard units.
    lengths: list[int]
    prior: Prior
    penalty: float  # How many samples' worth of evidence the prior counts for.
    measured: int
    windows: Integers

    @classmethod
    def of(cls, records: list[Floats], outputs: int, prior: Prior, penalty: float) -> Self:
        record, lengths = np.concatenate(records), list(map(len, records))
        measured = max(1, int((~np.isnan(record[:, :outputs])).sum()))
        whole = np.repeat(np.arange(len(lengths)), lengths)
        return cls(record, lengths, prior, penalty, measured, whole)

    @property
    def openings(self) -> Integers:
        """The first row of each window."""
        return np.flatnonzero(np.diff(self.windows, prepend=-1))

    def cut(self, steps: int) -> Self:
        """With each record in equal windows of at most this many steps."""
        counts = [-(-length // steps) for length in self.lengths]
        places = zip(self.lengths, counts, np.cumsum([0, *counts]), strict=False)
        numbers = [first + np.arange(length) * count // length for length, count, first in places]
        return replace(self, windows=np.concatenate(numbers))

    def start(self, weights: StateSpaceWeights, states: Floats) -> Iterate:
        """From a guess at the state in each row."""
        return self._at(weights, states[self.openings])

    def held(self, weights: StateSpaceWeights) -> Self:
        """With the weights fixed, so that only the starts move."""
        return replace(self, prior=Prior(weights.flat, np.full(len(weights.flat), FIXED)))

    def lengthened(self, best: Iterate, steps: int, longest: int, iterations: int) -> Iterate:
        """Train on windows that grow from `steps` to past `longest`, while they stay on track."""
        stage = self.cut(steps)
        best = stage.start(best.weights, best.states)
        while steps < min(max(self.lengths), longest):
            share = max(2, iterations // 6)
            best, iterations = stage.descend(best, share), iterations - share
            longer = self.cut(steps := steps * _GROWTH)
            found = longer.start(best.weights, best.states)
            if not (found.error < 1 and np.isfinite(found.loss)):
                break
            stage, best = longer, found._replace(damping=best.damping * _GROWTH**2)
        return stage.descend(best, iterations)

    def descend(self, best: Iterate, iterations: int) -> Iterate:
        losses = [best.loss]
        for _ in range(iterations if np.isfinite(best.loss) else 0):
            if not (better := self._improved(best)):
                break
            losses.append((best := better).loss)
            if losses[_PATIENCE:] and losses[-_PATIENCE - 1] - best.loss < _SETTLED:
                break
        return best

    def _improved(self, best: Iterate) -> Iterate | None:
        equations = best.weights.linearise(self.record, self.windows, best.starts)
        for damping in max(best.damping, 1e-3 / self.measured) * 4.0 ** np.arange(_TRIES):
            tried = self._stepped(best, equations, damping * best.error * self.measured)
            if tried and tried.loss < best.loss:
                return tried._replace(damping=damping / 3)
        return None

    def _at(self, weights: StateSpaceWeights, starts: Floats) -> Iterate:
        """The loss is the negative log posterior, at the most likely level of noise."""
        shots = weights.simulate(self.record, self.windows, starts)
        with np.errstate(all="ignore"):
            error = float(np.sum(shots.errors**2)) / self.measured + _LEAST_ERROR
            cost = self.penalty * np.sum(self._offsets(weights) ** 2) + np.sum(starts**2)
        # In a long gap, only the states show that a run has diverged.
        sound = error < _DIVERGED and np.abs(shots.states).max() < _DIVERGED
        loss = np.log(error) + cost / self.measured if sound else np.inf
        return Iterate(weights, starts, shots.states[:-1], shots.errors, error, loss)

    def _offsets(self, weights: StateSpaceWeights) -> Floats:
        return (weights.flat - self.prior.centre) / self.prior.deviations

    def _stepped(self, at: Iterate, equations: NormalEquations, damping: float) -> Iterate | None:
        """The starts are eliminated first, so that many windows cost no more than one."""
        scale, size, pull = self.prior.deviations, len(at.weights.flat), self.penalty * at.error
        gram, by_start = equations
        with np.errstate(all="ignore"):
            own = by_start[..., size:-1] + (at.error + damping / len(at.starts)) * np.eye(
                at.weights.order
            )
            wanted = by_start[..., -1:] - at.error * at.starts[..., None]
            shared = np.dstack([by_start[..., :size] * scale, wanted])
            try:
                solved = np.linalg.solve(own, shared)
            except np.linalg.LinAlgError:
                return None
            explained = shared.reshape(-1, size + 1).T @ solved.reshape(-1, size + 1)
            curvature = gram[:size, :size] * np.outer(scale, scale) - explained[:-1, :-1]
            gradient = gram[:size, -1] * scale - explained[:-1, -1]
            factor = np.asfortranarray(curvature + (pull + damping) * np.eye(size))
            if not lapack.cholesky(factor):
                return None
            gradient -= pull * self._offsets(at.weights)
            step = cho_solve((factor, False), gradient, check_finite=False)
            starts = at.starts + solved[..., -1] - solved[..., :-1] @ step
        if not np.isfinite(starts).all():
            return None
        return self._at(at.weights.with_flat(at.weights.flat + scale * step), starts)
