"""Running the Kalman filter: differentiate the network, lay out the arrays, call the loop."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from echofold.engine import filtering
from echofold.engine.joining import side_by_side
from echofold.engine.network import Head, Network, Noise
from echofold.engine.packs import aligned_zeros, padded
from echofold.engine.running import State, initial_state, lay_out
from echofold.support.arrays import Floats, require
from echofold.support.threads import stop_if_abandoned


class FilterOutput(NamedTuple):
    """Arrays of (step, variable), and Gauss-Newton rows if they were asked for."""

    predictions: Floats
    surprises: Floats
    variances: Floats
    rows: Floats


class FilterState(NamedTuple):
    """A `State` that a filter estimated, with the covariance that lets the filter go on."""

    units: Floats
    recent: Floats
    covariance: Floats


@dataclass(frozen=True, eq=False)
class Differentiable:
    """A network of sine units without links or leak, and a readout without squares."""

    network: Network
    head: Head

    @cached_property
    def doubled(self) -> Network:
        """A quarter turn makes each sine its own derivative, so the one step yields both."""
        turned = replace(self.network, bias=self.network.bias + np.pi / 2)
        return side_by_side([self.network, turned], self.network.taps)

    @cached_property
    def extended(self) -> Head:
        """The prediction, and then the Jacobian row by row. Both are linear in those features."""
        network, units, variables = self.network, self.network.units, self.head.variables
        on_units, rest = np.hsplit(self.head.weights, [units])
        size = network.window * variables
        jacobian = np.zeros((variables, size, self.doubled.feature_count(False)))
        for tap, (lag, channel) in enumerate(network.taps):
            if channel < variables:
                column = jacobian[:, lag * variables + channel]
                column[:, units : 2 * units] = on_units * network.input_weights[:, tap]
                column[:, 2 * units] = rest[:, 1 + tap]
        prediction = np.hstack([on_units, np.zeros_like(on_units), rest])
        return Head(np.vstack([prediction, *jacobian]), squares=False)


class Filter:
    """Follows one record from its first sample, a block of samples at a time."""

    def __init__(
        self, step: Differentiable, noise: Noise, limits: Floats, first: Floats, train: bool = False
    ) -> None:
        network, variables = step.network, step.head.variables
        require(noise.observation, float, (variables,))
        require(limits, float, (2, variables))
        self._model, self._noise, self._limits = step, noise, limits
        self._recent = initial_state(network, first).recent
        size = network.window * variables
        self._covariance = aligned_zeros(size, padded(size))
        np.fill_diagonal(self._covariance, 1.0)
        every = np.arange(step.doubled.feature_count(False) if train else 0)
        self._features = every[(every < network.units) | (every >= 2 * network.units)]
        self._sensitivity = aligned_zeros(size, padded(variables * len(self._features) + 1))

    def state(self) -> State:
        """The best estimate of the newest samples. Such a network has no other state."""
        return State(np.zeros(self._model.network.units), self._recent)

    def belief(self) -> FilterState:
        return FilterState(*self.state(), self._covariance[:, : len(self._covariance)].copy())

    def resume(self, recent: Floats, covariance: Floats | None = None) -> Self:
        """From where `belief` left off."""
        self._recent = recent
        if covariance is not None:
            self._covariance[:, : len(self._covariance)] = covariance
        return self

    def take(self, samples: Floats) -> FilterOutput:
        stop_if_abandoned()
        doubled, variables = self._model.doubled, self._model.head.variables
        unknown = samples.copy()
        unknown[:, :variables] = np.nan
        start = State(np.zeros(doubled.units), self._recent)
        work = lay_out(doubled, self._model.extended, self._limits, start, unknown)
        observed = samples[:, :variables].copy()
        noises = self._noise.observation, self._noise.process
        scratch = aligned_zeros(variables, self._covariance.shape[1])
        recorded = np.empty((2, len(samples), variables))
        belief = filtering.Belief(observed, *noises, self._covariance, scratch, *recorded)
        width, count = self._sensitivity.shape[1], len(self._features)
        rows = aligned_zeros(len(samples) * variables if count else 0, width)
        gradients = aligned_zeros(variables, width)
        tracked = filtering.Sensitivity(self._features, self._sensitivity, gradients, rows)
        filtering.run(doubled.tiles, self._model.extended.packed, work, belief, tracked)
        self._recent = work.signal[-self._recent.size :].reshape(self._recent.shape).copy()
        rows = rows[:, : variables * count + 1]
        return FilterOutput(work.predictions, belief.surprises, belief.variances, rows)
