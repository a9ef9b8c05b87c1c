"""A small recurrent network in state-space form, all of whose weights are trained."""

from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np

from echofold.data.scaling import Scaling
from echofold.engine.activations import ACTIVATIONS
from echofold.engine.state_space import Belief, StateSpaceWeights
from echofold.identification.integrators import increments, integrated, with_levels
from echofold.identification.shooting import Iterate, Prior, Shooting
from echofold.identification.subspace import balanced, subspace
from echofold.models.base import Model
from echofold.predictors.state_space import StateSpaceLoop
from echofold.selection.free_runs import FreeRuns
from echofold.selection.scores import Scores
from echofold.selection.splits import ValidationSet, spans_between, spread_over
from echofold.support import checks
from echofold.support.arrays import Floats
from echofold.support.errors import DataError

# With only a few long windows, their free starts could balance the model on an unstable mode. Exact
# integrators have none, and need the length to learn not to drift.
_FIRST_WINDOW, _LAST_WINDOW, _LAST_WINDOW_OF_SUMS = 64, 2000, 50_000
_LINEAR_ITERATIONS, _SETTLING_ITERATIONS = 12, 4
_GAINS = {"tanh": 1.0, "cube": 0.3}  # A cube must start small, or it would diverge.
# A driven system goes wherever its input takes it, so outputs may leave their range by far.
_MARGIN = 3.0
# Process noise over observation noise, for the filter. A smaller one must gain this much in score.
_RATIOS, _WORTH_TRUSTING = (1e5, 1e3, 1e1, 1e-1, 1e-3), 0.05
_LEAD_IN, _FILTER_ORIGINS, _FILTER_STEPS = 40, 16, 300


class Progress(NamedTuple):
    """Where an earlier training stopped."""

    loop: StateSpaceLoop
    prior: Prior
    job: tuple[int, ...]  # The sizes of that training, so that it is not simply done again.


@dataclass(eq=False, kw_only=True)
class StateSpace(Model):
    """x ← A x + B u + W φ(V x + U u + b), with an output of the same form.

    It starts as the best linear model, and is trained on the error of its free run.

    Args:
        order: The number of states.
        units: The number of nonlinear units.
        activation: "tanh", or "cube" for polynomials of the third degree.
        penalty: The weight of a prior that the model is linear, in samples.
        gain: The size of what the units receive at first.
        integrates: The outputs are sums of what the model gives, and have no effect on it.
        lags: The samples from which subspace identification reads the first states.
        shrinkage: Its ridge penalty, for each sample.
        iterations: The most Levenberg-Marquardt steps.
        samples: The most to train on, in pieces spread over the records.
        start: An earlier training to go on from.
    """

    order: int = 4
    units: int = 8
    activation: str = "tanh"
    penalty: float = 1.0
    gain: float = 1.0
    integrates: bool = False
    lags: int = 20
    shrinkage: float = 1e-5
    iterations: int = 60
    samples: int = 20_000
    random_state: int | None = None
    start: Progress | None = field(default=None, repr=False, metadata={"saved": False})

    def train(self, records: list[Floats], variables: int) -> StateSpaceLoop:
        return self._trained(records, variables).loop

    def weight_count(self, variables: int, channels: int) -> int:
        width = self.order + channels - variables + 1
        return (self.order + variables) * (width + self.units) + width * self.units

    def _tune(self, validation: ValidationSet) -> tuple[Model, Scores]:
        found = self._trained(validation.training(), len(validation.deviations))
        return self.clone(start=found), validation.evaluate(found.loop)

    def _cost(self, variables: int) -> float:
        return self.iterations * variables * self.weight_count(variables, variables + 1) ** 2

    def _describe(self) -> str:
        return (
            f"a state-space model of order {self.order} with {self.units} {self.activation} units"
        )

    def _trained(self, records: list[Floats], variables: int) -> Progress:
        job = self.iterations, self.samples, *map(len, records)
        if self.start and self.start.job == job:
            return self.start
        scaling = self.start.loop.scaling if self.start else Scaling.of(records, margin=_MARGIN)
        for record in records:
            scaling = scaling.covering(record)
        pieces = spread_over(records, self.samples)
        seen = [scaling.apply(piece) for piece in pieces]
        problem, first = self._resumed(pieces, seen) if self.start else self._begun(seen, variables)
        last = _LAST_WINDOW_OF_SUMS if self.integrates else _LAST_WINDOW
        best = problem.lengthened(first, _FIRST_WINDOW, last, self.iterations)
        if not np.isfinite(best.loss):
            raise DataError("This state-space model is unstable on these data. Lower its order.")
        return Progress(_with_filter(best, scaling, pieces), problem.prior, job)

    def _begun(self, seen: list[Floats], variables: int) -> tuple[Shooting, Iterate]:
        if self.integrates:
            changes, units = increments(seen, variables)
            weights, prior, states = self._linear(changes, variables)
            weights, prior = integrated(weights, prior, units)
            states = with_levels(states, seen, variables)
        else:
            weights, prior, states = self._linear(seen, variables)
        problem = Shooting.of(seen, variables, prior, self.penalty)
        return problem, problem.cut(_FIRST_WINDOW).start(weights, states)

    def _linear(
        self, seen: list[Floats], variables: int
    ) -> tuple[StateSpaceWeights, Prior, Floats]:
        """The linear model that simulates best, with units that have no effect yet."""
        order, code = self.order, ACTIVATIONS.index(self.activation)
        matrix = subspace(seen, variables, order, max(self.lags, order), self.shrinkage)
        width = matrix.shape[1]
        linear = StateSpaceWeights(np.zeros((width, 0)), matrix, order, code)
        rough = Shooting.of(seen, variables, Prior(linear.flat, np.ones(matrix.size)), 1e-2)
        rough = rough.cut(_FIRST_WINDOW)
        found = rough.start(linear, np.zeros((len(rough.record), order)))
        found = rough.descend(found, _LINEAR_ITERATIONS)
        if not np.isfinite(found.loss):
            raise DataError("No stable linear model of this order fits the data. Lower the order.")
        inputs = rough.record[:, variables:]
        matrix, states, paces = balanced(found.weights.outer, found.states, inputs)
        inner = checks.generator(self.random_state).standard_normal((width, self.units))
        inner *= _GAINS[self.activation] / (width - 1) ** 0.5 * self.gain
        weights = StateSpaceWeights(inner, np.pad(matrix, [(0, 0), (0, self.units)]), order, code)
        # A slow state is changed by small weights, so each row's prior follows its state's pace.
        by_row = np.repeat(np.append(paces, np.ones(variables)), width + self.units)
        return weights, Prior(weights.flat, np.append(by_row, np.ones(inner.size))), states

    def _resumed(self, pieces: list[Floats], seen: list[Floats]) -> tuple[Shooting, Iterate]:
        """The earlier weights, with the states that they call for in these samples."""
        assert self.start
        loop, prior, _ = self.start
        problem = Shooting.of(seen, loop.weights.outputs, prior, self.penalty)
        held = problem.cut(_FIRST_WINDOW).held(loop.weights)
        states = np.zeros((len(held.record), loop.weights.order))
        states[held.openings] = loop.synchronize(np.concatenate(pieces), held.openings).mean
        return problem, held.descend(held.start(loop.weights, states), _SETTLING_ITERATIONS)


def _with_filter(best: Iterate, scaling: Scaling, records: list[Floats]) -> StateSpaceLoop:
    """With the noise levels at which a few known outputs start the best simulations."""
    outputs, steps = best.weights.outputs, np.diff(best.states, axis=0)
    usual = Belief(best.states.mean(axis=0), np.atleast_2d(np.cov(best.states.T)))
    # Only the part of the errors that is new at each step is noise of the measurement.
    noise = np.mean(np.diff(best.errors, axis=0) ** 2, axis=0) / 2 + 1e-4 * best.error + 1e-16
    process = np.diag(np.median(steps**2, axis=0) + 1e-12) * noise.mean()
    loops = [StateSpaceLoop(best.weights, scaling, usual, process * r, noise) for r in _RATIOS]
    lead = min(_LEAD_IN, max(map(len, records)) // 4)
    spans, scale = spans_between(records, 0, 1, lead), scaling.scale[:outputs]
    seen = replace(FreeRuns.of(records, spans, _FILTER_ORIGINS, _FILTER_STEPS, scale), lead=lead)
    scores = np.array([seen.evaluate(loop).score for loop in loops])
    return loops[int(np.argmax(scores >= scores.max() - _WORTH_TRUSTING))]
