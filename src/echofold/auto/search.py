"""Searching the families of reservoir: what a trial is scored on, and how large models grow."""

import math
import time
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from echofold.auto import defaults
from echofold.auto.families import Family, FourierFeatures, Recurrent
from echofold.auto.folds import Folds
from echofold.data.scaling import Scaling
from echofold.models.base import Model
from echofold.selection.scores import Scores
from echofold.selection.search import Rung, Search, Trial, batch_size, ranked
from echofold.selection.splits import ValidationSet
from echofold.support.errors import EchofoldError
from echofold.support.progress import Advance
from echofold.support.tasks import task_map


@dataclass(eq=False)
class ReservoirSearch:
    folds: Folds
    steps: int
    rng: np.random.Generator
    effort: float
    deadline: float = math.inf

    def survey(self, others: Sequence[type[Family]] = ()) -> Trial:
        """Learn how noisy the data are and how far forecasts hold. Returns its best trial."""
        records, found = self.folds.records, self._first_look(unskew=False)
        if Scaling.of(records).unskewed(records, self.folds.traits.variables).warp:
            found = max(found, self._first_look(unskew=True), key=lambda t: t[0].score + t[1].score)
        plans = [(f, p) for f in (k(found[0].family.traits) for k in others) for p in f.starts()]
        found = ranked([*found, *self._search().evaluate(plans, self._rungs()[0].size)])
        error = max(min(trial.scores.first_error for trial in found), 1e-16)
        self.folds = replace(self.folds, traits=replace(found[0].family.traits, error=error))
        if not self.folds.traits.clean:  # Once all are lost, further steps add only chance.
            lasts = int(3 * found[0].score * self._validation().steps)
            self.steps = min(max(lasts, defaults.FEWEST_STEPS), self.steps)
        return found[0]

    def run(
        self, kinds: Sequence[type[Family]], advance: Advance, worth: float = -math.inf
    ) -> list[Trial]:
        """All trials, best first. Only a family that scores at least `worth` is grown."""
        families = [family for kind in kinds if (family := kind(self.folds.traits)).suits()]
        return replace(self._search(), advance=advance, worth=worth).run(families, self._rungs())

    def score(self, model: Model) -> float:
        return _validated(self._validation(), model)[1].score

    def _first_look(self, unskew: bool) -> list[Trial]:
        traits, began = replace(self.folds.traits, unskew=unskew), time.monotonic()
        families = FourierFeatures(traits), Recurrent(traits)
        plans = [(family, params) for family in families for params in family.starts()]
        search, size = self._search(), self._rungs()[0].size
        found = search.evaluate(plans[:2], size)
        # All the rest would take several times as long, so a time budget may not allow them.
        if time.monotonic() + len(plans) / 2 * (time.monotonic() - began) < self.deadline:
            found += search.evaluate(plans[2:], size)
        return ranked(found)

    def _rungs(self) -> list[Rung]:
        sizes = np.multiply(defaults.SIZES, self.effort**defaults.SIZE_POWER)
        # Many trials must stay cheap on the first rung, and the largest must fit in memory.
        sizes = np.minimum(sizes, np.multiply(defaults.SIZES, [1, 2, 2]))
        sizes = np.minimum(sizes, np.multiply(defaults.SIZE_PER_SAMPLE, self.folds.traits.samples))
        shares = np.multiply(defaults.SHARES, self.effort**defaults.TRIALS_POWER)
        return [Rung(max(4, int(size)), share) for size, share in zip(sizes, shares, strict=True)]

    def _validation(self) -> ValidationSet:
        steps = min(self.steps, 1 + self.folds.room // 3)
        return self.folds.brief_sets(defaults.SEARCH_ORIGINS, steps)[-1]

    def _search(self) -> Search:
        objective = partial(task_map, partial(_validated, self._validation()))
        return Search(objective, self.rng, batch_size(defaults.BATCH, self.effort), self.deadline)


def _validated(validation: ValidationSet, model: Model) -> tuple[Model, Scores]:
    try:
        return model._tune(validation)
    except EchofoldError:  # Its state grew without bound, or the gaps left it no examples.
        return model, Scores()
