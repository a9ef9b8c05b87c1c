"""One trial: fit a recipe to the first two thirds of the data, and score it on the rest."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

from echofold.auto.space import CLEAN, EXACT, Family, Traits
from echofold.models.forecaster import Forecaster
from echofold.models.holdout import FAILED, Holdout, outside, spans_between
from echofold.models.ridge_training import LOWEST_PENALTY, tune_penalty
from echofold.predictors.closed_loop import ClosedLoop
from echofold.readouts.ridge import Ridge
from echofold.support.arrays import Floats
from echofold.support.errors import EchofoldError
from echofold.support.optimising import Recipe

HELD_FROM = 2 / 3


class Entry(NamedTuple):
    family: Family
    recipe: Recipe
    size: int
    seed: int


class Candidate(NamedTuple):
    skill: float
    first_error: float
    model: Forecaster  # Unfitted, with its penalty filled in.
    entry: Entry


@dataclass(frozen=True, eq=False)
class Bench:
    records: list[Floats]
    traits: Traits
    horizon: int
    origins: int = 40

    @cached_property
    def holdout(self) -> Holdout:
        spans = spans_between(self.records, HELD_FROM, 1, self.traits.reach)
        steps = min(self.horizon, 1 + max(span.stop - span.start for span in spans) // 3)
        holdout = Holdout.of(self.records, self.traits.variables, spans, self.origins, steps)
        return replace(holdout, floor=self.traits.floor)

    def try_out(self, entry: Entry) -> Candidate:
        model = entry.family.model(entry.recipe, entry.size, entry.seed)
        try:
            if isinstance(model.readout, Ridge):
                return Candidate(*self._tune(model, model.readout), model, entry)
            training = outside(self.records, self.holdout.spans)
            loop = model.train(training, self.traits.variables)["predictor_"]
            return Candidate(self._skill(loop), 1.0, model, entry)
        except EchofoldError:  # Its state grew without bound, or the gaps left it no examples.
            return Candidate(FAILED, 1.0, model, entry)

    def _tune(self, model: Forecaster, ridge: Ridge) -> tuple[float, float]:
        """Fill in the readout's settings. Returns the skill and the one-step error."""
        examples, error = model.examples(self.records, self.traits.variables), self.traits.error
        # No useful penalty lies far below the noise, and above that the cheaper solver is safe.
        lowest = error**2 * 1e-6 if CLEAN < error < 1 else LOWEST_PENALTY
        for _ in range(1 + examples.need_filler):
            tuned = tune_penalty(ridge, examples, self.holdout, lowest)
            examples = replace(examples, filler=tuned.loop.head)
        ridge.set_params(penalty=tuned.penalty, refine=tuned.first_error < EXACT)
        if not ridge.refine:
            return tuned.skill, tuned.first_error
        training = examples.only(self.holdout.kept())
        head = ridge.refined(tuned.loop.head, training, tuned.penalty)
        return self._skill(replace(tuned.loop, head=head)), tuned.first_error

    def _skill(self, loop: ClosedLoop) -> float:
        return self.holdout.skill(self.holdout.forecast(loop), loop.deviations)
