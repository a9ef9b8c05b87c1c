"""Cross-validation in time: each third of the data is forecast by models fitted to the rest."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import pairwise, product

from echofold.auto import defaults
from echofold.auto.traits import Traits
from echofold.models.base import Model
from echofold.predictors.base import Predictor
from echofold.selection.splits import Span, ValidationSet, longest, outside, spans_between
from echofold.support.arrays import Floats
from echofold.support.errors import EchofoldError
from echofold.support.tasks import task_map


@dataclass(frozen=True, eq=False)
class Folds:
    records: Sequence[Floats]
    traits: Traits
    deviations: Floats

    @property
    def spans(self) -> list[list[Span]]:
        edges = pairwise(defaults.FOLD_EDGES)
        return [spans_between(self.records, *pair, self.traits.window) for pair in edges]

    @property
    def room(self) -> int:
        """The longest forecast that every fold can score."""
        return min(map(longest, self.spans))

    def sets(self, origins: int, steps: int) -> list[ValidationSet]:
        sets = (
            ValidationSet.of(self.records, s, origins, steps, self.deviations) for s in self.spans
        )
        return [replace(held, noise=self.traits.noise) for held in sets]

    def brief_sets(self, origins: int, steps: int) -> list[ValidationSet]:
        """With fewer and shorter forecasts where many variables give as much evidence."""
        share = min(1, defaults.SEARCH_VALUES / (origins * steps * self.traits.variables)) ** 0.5
        shorter = max(min(steps, defaults.FEWEST_STEPS), int(steps * share))
        return self.sets(max(4, int(origins * share)), shorter)

    def train(self, models: Sequence[Model]) -> list[list[Predictor]]:
        """Each model's predictor for each fold, or none if the data of any fold defeat it."""
        count, found = len(self.spans), task_map(self._attempt, list(product(models, self.spans)))
        grouped = [found[first : first + count] for first in range(0, len(found), count)]
        return [list(filter(None, own)) if all(own) else [] for own in grouped]

    def _attempt(self, job: tuple[Model, list[Span]]) -> Predictor | None:
        model, held = job
        try:
            return model.train(outside(self.records, held), self.traits.variables).joined([])
        except EchofoldError:
            return None
