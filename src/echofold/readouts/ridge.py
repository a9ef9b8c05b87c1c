"""The ridge readout."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Self

import numpy as np

from echofold.engine.network import Head
from echofold.readouts import penalty as penalties
from echofold.readouts.base import Readout
from echofold.readouts.examples import Examples
from echofold.readouts.regression import Regression
from echofold.readouts.summary import Summary
from echofold.selection.scores import Scores
from echofold.selection.splits import ValidationSet, longest, spans_between
from echofold.support import checks, limits
from echofold.support.threads import thread_map

_VALIDATED_FROM, _ORIGINS, _STEPS = 0.8, 32, 150
# Fits after the first, each crossing the gaps on the predictions of the one before.
_GAP_REFITS = 2
# A one-step error, in standard units, below which the solver's own rounding matters.
_EXACT = 1e-12
# For a loop that diverges: the training noises to try, in one-step errors, and the cost of each
# divergence in runs that are long enough to show a rare one.
_STEADYING_NOISES, _DIVERGENCE_COST, _STRICT_STEPS = (0, 1, 3, 8), 3.0, 1000


@dataclass(frozen=True, eq=False, kw_only=True)
class RidgeHead(Head):
    """Readout weights, with all that is needed to fold in more examples."""

    summary: Summary
    penalty: float
    training_noise: float

    def updated(self, examples: Examples, forgetting: float) -> Self:
        """After one more segment. Each of its samples multiplies the weight of all earlier ones."""
        direct = bool(self.weights[:, -len(examples.network.taps) :].any())
        regression = Regression(examples.network, self.squares, direct)
        (segment,) = examples.segments
        summary = self.summary.discounted(forgetting ** len(segment.usable))
        ages, done = len(segment.usable) - 1 - np.flatnonzero(segment.usable), 0
        with regression.threads():
            for rows in regression.rows(replace(examples, noise=self.training_noise, filler=self)):
                summary.absorb(rows * forgetting ** (ages[done : done + len(rows), None] / 2))
                done += len(rows)
            weights = regression.solve(summary, self.penalty).weights
        return replace(self, weights=weights, summary=summary)


@dataclass(eq=False, kw_only=True)
class Ridge(Readout):
    """A linear map from the states and a constant to the next sample: Tikhonov regression.

    Args:
        penalty: The weight of the squared coefficients beside the summed squared error. None
            takes the one that forecasts the last fifth of the data best when trained on the rest.
        squares: Read the squared states too.
        direct: Read the taps too, and predict the change from the newest sample.
        refine: Fit the residuals in a second pass, and add that. It removes the solver's own
            rounding, which matters only on data that are exact to about 13 digits.

    Example:
        >>> import echofold as ef
        >>> model = ef.Forecaster(readout=ef.Ridge(penalty=1e-5), random_state=0)
        >>> model.fit(ef.simulate("lorenz", 2000, random_state=0)).forecast(10).shape
        (10, 3)
    """

    penalty: float | None = None
    squares: bool = True
    direct: bool = False
    refine: bool = False

    def check(self, units: int) -> None:
        if self.penalty is not None:
            checks.number("penalty", self.penalty, 0)
        checks.flag("direct", self.direct)
        checks.flag("refine", self.refine)
        most = limits.FEATURES // (1 + checks.flag("squares", self.squares))
        checks.whole(f"With squares={self.squares}, units", units, 0, most)

    def train(self, examples: Examples) -> RidgeHead:
        regression = self._regression(examples)
        with regression.threads():
            for _ in range(1 + _GAP_REFITS * examples.need_filler):
                if self.penalty is not None:
                    penalty = float(self.penalty)
                    summary = regression.summarise(examples, penalty)
                elif examples.autoregressive:
                    examples, summary, penalty = _chosen_in_closed_loop(regression, examples)
                else:
                    summary, penalty = _chosen_in_open_loop(regression, examples)
                head = regression.solve(summary, penalty, examples.autoregressive)
                examples = replace(examples, filler=head, noise_factors=None)
            if self.refine:
                head = regression.refined(head, examples, penalty)
        facts = {"summary": summary, "penalty": penalty, "training_noise": examples.noise}
        return RidgeHead(head.weights, head.squares, **facts)  # type: ignore[arg-type]

    def tune(self, examples: Examples, validation: ValidationSet) -> tuple[Self, Scores]:
        if self.penalty is not None:
            return super().tune(examples, validation)
        regression = self._regression(examples)
        for _ in range(1 + examples.need_filler):
            tuned, _summary = _validated(regression, examples, validation)
            examples = replace(examples, filler=tuned.loop.head)
        if tuned.scores.first_error >= _EXACT:
            return self.clone(penalty=tuned.penalty), tuned.scores
        head = regression.refined(tuned.loop.head, examples.only(validation.kept()), tuned.penalty)
        scores = validation.evaluate(replace(tuned.loop, head=head))
        return self.clone(penalty=tuned.penalty, refine=True), scores

    def cost(self, units: int, variables: int) -> float:
        return (units * (1 + self.squares)) ** 2 * (1 + self.refine)

    def describe(self) -> str:
        return "a ridge readout"

    def _regression(self, examples: Examples) -> Regression:
        return Regression(examples.network, self.squares, self.direct, examples.device)


def _last_fifth(examples: Examples) -> ValidationSet:
    records, skip = examples.records, examples.washout + examples.network.window
    spans = spans_between(records, _VALIDATED_FROM, 1, skip)
    steps, scaling = min(_STEPS, 1 + longest(spans) // 3), examples.segments[0].scaling
    return ValidationSet.of(records, spans, _ORIGINS, steps, scaling.scale[: examples.variables])


def _validated(
    regression: Regression, examples: Examples, validation: ValidationSet
) -> tuple[penalties.Tuned, Summary]:
    lowest = penalties.lowest_penalty(validation)
    summary = regression.summarise(examples.only(validation.kept()), lowest)
    solve = partial(regression.solve, summary)
    cautious = examples.close(examples.filler or solve(1e-3))
    each = map if regression.is_wide else thread_map
    return penalties.tuned_in_closed_loop(solve, cautious, validation, each), summary


def _chosen_in_closed_loop(
    regression: Regression, examples: Examples
) -> tuple[Examples, Summary, float]:
    """Choose the penalty, and any open training noise, and then fold the last fifth in too."""
    validation = _last_fifth(examples)
    tried = [(examples, *_validated(regression, examples, validation))]
    quiet, factors = tried[0][1].scores, examples.noise_factors
    if quiet.diverges and factors is not None:
        validation = validation.strict(_STRICT_STEPS, _DIVERGENCE_COST)
        tried, factors = [], (*factors, *_STEADYING_NOISES)
    # Noise the size of its own errors shows a model the states that it will stray into.
    for factor in sorted(set(factors or ())):
        noisy = replace(examples, noise=quiet.first_error * factor)
        tried.append((noisy, *_validated(regression, noisy, validation)))
    tried.sort(key=lambda found: -found[1].scores.score)
    lasting = (found for found in tried if len(tried) == 1 or penalties.lasts(found[1], validation))
    examples, best, summary = next(lasting, tried[0])
    summary = regression.summarise(examples.only(validation.held()), best.penalty, summary)
    solve = partial(regression.solve, summary)
    return examples, summary, penalties.steady_penalty(solve, best, validation)


def _chosen_in_open_loop(regression: Regression, examples: Examples) -> tuple[Summary, float]:
    """Targets that are never fed back are judged by their squared error alone."""
    validation = _last_fifth(examples)
    lowest = penalties.lowest_penalty(validation)
    summary = regression.summarise(examples.only(validation.kept()), lowest)
    held = summary.empty(summary.features, examples.outputs)  # Only like kinds can merge.
    regression.summarise(examples.only(validation.held()), lowest, into=held)
    penalty = penalties.best_penalty(lambda p: -held.squared_error(regression.solution(summary, p)))
    summary.merge(held)
    return summary, penalty
