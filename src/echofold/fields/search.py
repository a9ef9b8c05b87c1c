"""Finding a good field model: many small trials, of which only the promising are grown."""

from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

import numpy as np

from echofold.fields.designing import Size
from echofold.fields.exams import MOST_VALUES, Exam, Marks
from echofold.fields.loop import FieldLoop
from echofold.fields.space import Space
from echofold.fields.training import train_all
from echofold.models.holdout import FAILED
from echofold.selection.assessment import Assessment
from echofold.support.arrays import Floats
from echofold.support.errors import DataError
from echofold.support.optimising import Recipe, Study, batch_size, ranked
from echofold.support.progress import Advance
from echofold.support.tasks import task_map

STAGES = 5
FEWEST_SAMPLES = 30

# At an effort of 1, for each rung: the products in one fit, and the values in its forecasts.
_WORK = 3e9, 4e10, 5e11
_VALUES = 2e5, 1e6
_TRIALS, _BATCH = 48, 8
_FIRST_HORIZON, _LONGEST_HORIZON = 100, 800
_VALIDATED_FROM, _TESTED_FROM = 0.7, 0.85
_WORTH_GROWING = 0.03


class Trial(NamedTuple):
    marks: Marks
    recipe: Recipe
    size: Size
    seed: int
    loop: FieldLoop | None

    @property
    def skill(self) -> float:
        return self.marks.skill


class Found(NamedTuple):
    loop: FieldLoop
    assessment: Assessment | None


def full_size(effort: float) -> Size:
    return Size(_WORK[-1] * effort, _WORK[-1] * effort)


def too_few() -> DataError:
    return DataError(
        "No model could be fitted: too few windows of the field are free of gaps, or the reservoir "
        "never settled. Give more samples, fill the gaps, or mask (make NaN throughout) the cells "
        "that have most."
    )


@dataclass(eq=False)
class FieldSearch:
    """Fits to the first 70% of a record, chooses on the next 15%, and tests on the rest."""

    space: Space
    record: Floats
    effort: float
    device: str
    rng: np.random.Generator
    advance: Advance
    trials: int = 0

    def run(self) -> Found:
        first = self._first_rung(self._survey())
        lasts = first[0].marks.valid_steps
        horizon = _LONGEST_HORIZON if lasts > 0.8 * _FIRST_HORIZON else max(12, round(3 * lasts))
        exam = self._exam(_VALIDATED_FROM, _TESTED_FROM, horizon, _VALUES[1])
        second = self._second_rung(first, exam)
        return self._finished(self._last_rung(second, exam))

    def _survey(self) -> int:
        """Learn how well one step can be predicted. Returns the overlap that this takes."""
        exam = self._exam(_VALIDATED_FROM, _TESTED_FROM, 1, _VALUES[0] / 10)
        probes = self._try(self.space.probes(), self._size(0), exam)
        error = min(probe.marks.first_error for probe in probes)
        # The narrowest window that does nearly as well as any.
        near = next(probe for probe in probes if probe.marks.first_error <= 1.1 * error)
        self.space = replace(self.space, error=float(np.clip(error, 1e-12, 1)))
        self.advance()
        return near.recipe["overlap"]

    def _first_rung(self, overlap: int) -> list[Trial]:
        exam = self._exam(_VALIDATED_FROM, _TESTED_FROM, _FIRST_HORIZON, _VALUES[0])
        openings = self.space.openings(overlap)
        study = Study(self.space.suggest, len(openings), batch_size(_BATCH, self.effort), self.rng)
        count = max(len(openings), round(_TRIALS * self.effort**0.6))
        found = study.explore(partial(self._try, size=self._size(0), exam=exam), count, openings)
        self.advance()
        if (found := ranked(found))[0].skill == FAILED:
            raise too_few()
        return found

    def _second_rung(self, first: list[Trial], exam: Exam) -> list[Trial]:
        """The leaders again over a longer horizon: as they were, and grown."""
        leaders = first[: max(2, round(4 * self.effort**0.4))]
        marks = task_map(exam.marks, [trial.loop for trial in leaders])
        again = [t._replace(marks=m) for t, m in zip(leaders, marks, strict=True)]
        variants = [recipe for trial in leaders for recipe in self.space.grown(trial.recipe)]
        found = ranked(again + self._try(variants, self._size(1), exam))
        self.advance()
        return found

    def _last_rung(self, second: list[Trial], exam: Exam) -> Trial:
        """More units if the last growth paid, and otherwise only more examples."""
        best, size = second[0], self._size(2)
        small = max(trial.skill for trial in second if trial.size == self._size(0))
        if best.skill > small + _WORTH_GROWING:
            recipes = [*self.space.grown(best.recipe), best.recipe]
        else:
            recipes, size = [best.recipe], Size(size.work / 4, best.size.for_units)
        # Each new shape of model is compiled anew for a GPU, which only the largest repay.
        grown = self._try(recipes, size, replace(exam, device=self.device))
        self.advance()
        return ranked([best, *grown])[0]

    def _finished(self, best: Trial) -> Found:
        """Test the choice, and fit it again to the whole record."""
        assert best.loop
        horizon = 2 * _LONGEST_HORIZON if best.marks.valid_steps > 50 else 200
        test = replace(self._exam(_TESTED_FROM, 1, horizon, 2 * _VALUES[1]), device=self.device)
        design = self.space.design(best.recipe, best.size, self._row(_VALIDATED_FROM), best.seed)
        (loop,) = train_all([design], self.record, self.device)
        unseen = test.forecast(best.loop)
        before, after = test.marks_of(best.loop, unseen), test.marks(loop)
        # The settings lie near the edge of stability, and other examples can tip them over it.
        if loop is None or after.skill < before.skill - 0.5 - 0.2 * abs(before.skill):
            loop = best.loop
        samples = len(self.record) - self._row(_TESTED_FROM)
        facts = {"chosen": self.space.describe(best.recipe, design), "test_samples": samples}
        assessment = test.assessment(unseen, trials=self.trials, **facts)
        self.advance()
        return Found(loop, assessment)

    def _try(self, recipes: list[Recipe], size: Size, exam: Exam) -> list[Trial]:
        known = self.record[: self._row(_VALIDATED_FROM)]
        recipes = [self.space.affordable(recipe, size) for recipe in recipes]
        seeds = self.rng.integers(2**31, size=len(recipes)).tolist()
        designs = [
            self.space.design(r, size, len(known), s) for r, s in zip(recipes, seeds, strict=True)
        ]
        loops = train_all(designs, known, exam.device)
        self.trials += len(recipes)
        results = zip(task_map(exam.marks, loops), recipes, seeds, loops, strict=True)
        return [Trial(marks, recipe, size, seed, loop) for marks, recipe, seed, loop in results]

    def _exam(self, first: float, last: float, horizon: int, values: float) -> Exam:
        span, space = range(self._row(first), self._row(last)), self.space
        # However large the grid, the test must be long enough to show where skill ends.
        fewest = max(12, min(150, MOST_VALUES // self.record.shape[1]) * (last == 1))
        values *= min(1, self.effort**0.5)
        lead = min(space.lead, span.stop)
        return Exam.of(self.record, span, lead, horizon, values, fewest, space.climate)

    def _size(self, rung: int) -> Size:
        work = _WORK[rung] * (self.effort if rung else min(self.effort, 4) ** 0.7)
        return Size(work, work)

    def _row(self, share: float) -> int:
        return round(share * len(self.record))
