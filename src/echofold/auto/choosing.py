"""From training data to a plan, its intervals and its assessment."""

import time
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from echofold.auto import defaults
from echofold.auto.candidates import Candidates, baselines
from echofold.auto.families import Family
from echofold.auto.folds import Folds
from echofold.auto.joining import best_joined, finalists
from echofold.auto.plan import Plan
from echofold.auto.search import ReservoirSearch
from echofold.auto.traits import Traits, period_of
from echofold.data.cleaning import newest_segments
from echofold.models.base import Model
from echofold.models.intervals import Intervals
from echofold.selection.assessment import OURS, TESTED_FROM, Assessment
from echofold.selection.scores import deviations_of
from echofold.selection.splits import ValidationSet, longest, outside, spans_between
from echofold.support.arrays import Floats
from echofold.support.errors import DataError
from echofold.support.progress import Advance

STAGES = len(defaults.SIZES) + 5


class Choice(NamedTuple):
    plan: Plan
    reservoirs: list[Model]  # Best first, whether or not the plan uses them.
    intervals: Intervals
    assessment: Assessment


@dataclass(eq=False)
class Chooser:
    variables: int
    families: Sequence[type[Family]]
    horizon: int | None
    effort: float
    time_budget: float | None
    rng: np.random.Generator
    advance: Advance

    def choose(self, records: list[Floats]) -> Choice:
        records = newest_segments(
            records, int(defaults.SEARCHED_SAMPLES * max(1, self.effort**0.5))
        )
        traits, horizon = self._traits(records), self.horizon or defaults.HORIZON
        tested = spans_between(records, TESTED_FROM, 1, traits.window)
        known = outside(records, tested)
        folds = Folds(known, traits, deviations_of(known, self.variables))
        search = ReservoirSearch(folds, min(horizon, defaults.SEARCH_STEPS), self.rng, self.effort)
        trials = self._search(search) if traits.samples >= defaults.FEWEST_FOR_RESERVOIRS else []
        models = finalists(trials, self.variables, search.effort) if trials else []
        reservoirs, loops = best_joined(models, search.folds, search.steps)
        self.advance()
        candidates = Candidates(search.folds, horizon, reservoirs, loops)
        plan = candidates.plan()
        self.advance()
        seen = [records[span.record][span.start : span.stop] for span in tested]
        sizes = search.folds.sizes(horizon, longest(tested))
        test = ValidationSet.of(records, tested, *sizes, deviations_of(seen, self.variables))
        judged = self._judge(plan, candidates, test, search.folds.traits, len(trials))
        self.advance()
        return Choice(plan, reservoirs, *judged)

    def _judge(
        self, plan: Plan, candidates: Candidates, test: ValidationSet, traits: Traits, trials: int
    ) -> tuple[Intervals, Assessment]:
        """Try the plan on the test samples, which nothing has seen so far."""
        ensemble = plan.fit(known := test.training(), self.variables)
        by_part = np.array([test.forecast(part).values for part in ensemble.parts])
        tests = {OURS: test.backtest(ensemble.combine(by_part))}
        for name, model in baselines(traits).items():
            with suppress(DataError):  # The gaps leave this baseline nothing to learn from.
                tests[name] = test.backtest(
                    test.forecast(model.train(known, self.variables)).values
                )
        samples = sum(span.stop - span.start for span in test.spans)
        report = Assessment.of(
            tests, self.horizon, chosen=str(plan), test_samples=samples, trials=trials
        )
        in_folds = np.array([candidates.tests[part.name].forecast for part in plan.parts])
        errors = [in_folds - candidates.tests["mean"].truth, by_part - test.truth]
        blended = [ensemble.combine(batch, hedged=True) for batch in errors]
        free = (plan.free_beyond, [batch[0] for batch in errors]) if plan.free_beyond else None
        return Intervals.of(blended, [*candidates.sets, test], plan.bounded, free), report

    def _traits(self, records: list[Floats]) -> Traits:
        record = max(records, key=len, default=np.zeros((0, 1)))
        if (measured := int((~np.isnan(record).any(axis=1)).sum())) < defaults.FEWEST_SAMPLES:
            raise DataError(
                f"Too few samples: the series has {measured} complete ones between long gaps, and "
                f"choosing a model takes at least {defaults.FEWEST_SAMPLES}. Give more, one row a "
                "time step."
            )
        sizes = record.shape[1], sum(map(len, records)), len(record)
        return Traits(self.variables, *sizes, period_of(record[:, : self.variables]))

    def _search(self, search: ReservoirSearch) -> list:
        began = time.monotonic()
        search.survey()
        if self.time_budget is not None:
            # The machine's speed shows in a second survey, which has nothing left to compile.
            again = time.monotonic()
            search.survey()
            now = time.monotonic()
            left = max(self.time_budget - (now - began), 0)
            share = left / (defaults.SURVEYS_IN_A_FIT * (now - again))
            # Some of the work does not shrink with the effort, so a tight budget must cut harder.
            search.effort = float(np.clip(min(share, share**2.5), 0.005, 100))
            search.deadline = now + 0.4 * left
        self.advance()
        return search.run(self.families, self.advance)
