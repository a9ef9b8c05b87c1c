"""A readout for noisy measurements, trained and run behind a Kalman filter.

Ridge regression on noisy samples learns the dynamics and the removal of noise in one set of
weights, and pays for both in variance. Here the weights describe the noise-free step alone, and
Gauss-Newton steps maximise the likelihood of the filter's innovations.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from echofold.engine.activations import SINE
from echofold.engine.assimilation import Differentiable, Filter, FilterOutput
from echofold.engine.filtering import SURPRISE
from echofold.engine.network import Head, Network, Noise
from echofold.readouts.base import Readout
from echofold.readouts.examples import Examples
from echofold.readouts.regression import Regression
from echofold.readouts.summary import Gram
from echofold.support import checks
from echofold.support.arrays import Floats, Mask
from echofold.support.errors import SettingError
from echofold.support.threads import serial_blas

MOST_STATE, MOST_WEIGHTS = 256, 6000

_BLOCK_ROWS = 512

# Process noise over observation noise. It starts where training is nearly plain regression, and
# falls as the model earns trust. Below the floor, the filter can lose the signal for good.
_FIRST_RATIO, _LEAST_RATIO, _MOST_RATIO = 0.3, 1e-6, 1e3
_SETTLED = 1e-3  # A gain in log-likelihood for each sample, below which training stops.


Blocks = Iterator[tuple[FilterOutput, Mask]]


class _Iterate(NamedTuple):
    loss: float
    head: Head
    variances: Floats
    ratio: float

    @property
    def noise(self) -> Noise:
        return Noise(self.variances, self.ratio * self.variances)


@dataclass(eq=False, kw_only=True)
class Kalman(Readout):
    """Learns the noise-free dynamics from noisy samples, and filters a history before forecasting.

    It needs a reservoir with `activation="sine", spectral_radius=0, leak=1`, whose taps are then
    its whole memory. It finds its own penalty and noise levels.

    Args:
        iterations: The most Gauss-Newton steps to take.

    Example:
        >>> import echofold as ef
        >>> sines = ef.Reservoir(units=40, activation="sine", spectral_radius=0, leak=1)
        >>> y = ef.simulate("lorenz", 1000, noise=0.05, random_state=0)
        >>> ef.Forecaster(sines, ef.Kalman(), random_state=0).fit(y).forecast(10).shape
        (10, 3)
    """

    iterations: int = 8

    def check(self, units: int) -> None:
        checks.whole("iterations", self.iterations)
        checks.whole("With a Kalman readout, units", units, 1, MOST_WEIGHTS)

    def train(self, examples: Examples) -> Head:
        _check_network(examples.network, examples.variables)
        if not examples.autoregressive:
            raise SettingError("A Kalman readout learns only the next sample. Use ef.Ridge().")
        with serial_blas():
            best = self._maximum_likelihood(examples)
        return Head(best.head.weights, squares=False, noise=best.noise)

    def cost(self, units: int, variables: int) -> float:
        # All variables' weights are solved together, and the filter adds a little for each.
        return self.iterations * units * variables * (units * variables**2 + 2000) / 2

    def describe(self) -> str:
        return "a Kalman filter"

    def _maximum_likelihood(self, examples: Examples) -> _Iterate:
        best = _by_regression(examples)
        head = _improved(examples, best)
        for remaining in reversed(range(self.iterations)):
            ratios = np.clip(best.ratio * np.array([0.1, 1, 5]), _LEAST_RATIO, _MOST_RATIO)
            total = best.variances * (1 + best.ratio)
            tried = [_calibrated(examples, head, total / (1 + r), r) for r in np.unique(ratios)]
            latest = min(tried, key=lambda estimate: estimate.loss)
            if latest.loss >= best.loss:  # The step went too far.
                head = Head((head.weights + best.head.weights) / 2, squares=False)
                continue
            best, gain = latest, best.loss - latest.loss
            if gain < _SETTLED or not remaining:
                break
            head = _improved(examples, best)
        return best


def _check_network(network: Network, variables: int) -> None:
    if network.remembers or (network.groups[:, 1] != SINE).any():
        raise SettingError(
            'A Kalman readout needs a reservoir with activation="sine", spectral_radius=0, leak=1 '
            "and one layer. Give it memory with taps."
        )
    state = network.window * variables
    checks.whole("With a Kalman readout, tapped span × variables", state, 1, MOST_STATE)
    weights = network.feature_count(False) * variables
    checks.whole("With a Kalman readout, (units + taps) × variables", weights, 1, MOST_WEIGHTS)


def _by_regression(examples: Examples) -> _Iterate:
    """A start: plain ridge regression, with its residuals taken for noise."""
    ridge, penalty = Regression(examples.network), 0.01
    head = ridge.solve(ridge.summarise(examples, penalty), penalty)
    residuals = (rows[:, -examples.variables :] for rows in ridge.rows(examples, head))
    variances = sum((block**2).sum(axis=0) for block in residuals) / examples.count
    return _calibrated(examples, head, _floored(variances / 2), _FIRST_RATIO)


def _floored(variances: Any) -> Floats:
    """A constant variable would otherwise have no noise, and infinite weight."""
    return np.maximum(variances, max(1e-6 * variances.max(), 1e-16))


def _filtered(examples: Examples, head: Head, noise: Noise, train: bool = False) -> Blocks:
    """Each block of the training data through the filter, and which of its samples count."""
    model = Differentiable(examples.network, head)
    examples.states.clear()
    for record, scaling, usable, start, *_ in examples.segments:
        samples = record[len(record) - len(usable) :]
        limits = scaling.limits(start.recent)[:, : examples.variables]
        tracker = Filter(model, noise, limits, start.recent[-1], train)
        for first in range(0, len(samples), _BLOCK_ROWS):
            rows = slice(first, first + _BLOCK_ROWS)
            yield tracker.take(scaling.apply(samples[rows])), usable[rows]
            examples.states.append(tracker.state())


def _calibrated(examples: Examples, head: Head, variances: Floats, ratio: float) -> _Iterate:
    """Rescale the noise to match the innovations, and give the negative log-likelihood there."""
    typical, rest = np.zeros(examples.variables), 0.0
    for block, usable in _filtered(examples, head, Noise(variances, ratio * variances)):
        surprises = block.surprises[usable]
        typical += np.minimum(surprises, SURPRISE).sum(axis=0)
        # Outliers cost their logarithm, as the filter's own treatment of them implies.
        rest += SURPRISE * np.log(np.maximum(surprises / SURPRISE, 1)).sum()
        rest += np.log(block.variances[usable]).sum()
    rescaled = _floored(variances * typical / examples.count)
    loss = rest / examples.count + np.log(rescaled / variances).sum()
    if not np.isfinite(loss):
        return _Iterate(np.inf, head, variances, ratio)
    return _Iterate(float(loss), head, rescaled, float(ratio))


def _improved(examples: Examples, estimate: _Iterate) -> Head:
    """One Gauss-Newton step, under a prior that the next sample is near the newest."""
    variables, features = estimate.head.weights.shape
    gram = Gram.empty(variables * features, 1)
    for block, usable in _filtered(examples, estimate.head, estimate.noise, train=True):
        gram.absorb(block.rows if usable.all() else block.rows[np.repeat(usable, variables)])
    if not np.isfinite(gram.triangle).all():
        return estimate.head
    prior = np.eye(variables, features, examples.network.units + 1)
    curvatures, axes = np.linalg.eigh(gram.triangle[:-1, :-1], UPLO="U")
    curvatures = curvatures.clip(0)
    offset = (estimate.head.weights - prior).ravel()
    pulls = gram.triangle[:-1, -1] @ axes + curvatures * (offset @ axes)
    step = axes @ (pulls / (curvatures + _most_evident_penalty(curvatures, pulls)))
    return Head(prior + step.reshape(prior.shape), squares=False)


def _most_evident_penalty(curvatures: Floats, pulls: Floats) -> float:
    """MacKay's fixed point: the number of well-determined weights over their squared length."""
    penalty, floor = 1.0, 1e-15 * curvatures.max() + 1e-300
    for _ in range(20):
        length = ((pulls / (curvatures + penalty)) ** 2).sum()
        penalty = max(floor, (curvatures / (curvatures + penalty)).sum() / (length + 1e-30))
    return penalty
