"""From training data to a plan, its intervals and its assessment."""

import time
from contextlib import suppress
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from echofold.auto.cleaning import newest_stretches
from echofold.auto.committee import elect, finalists, seated
from echofold.auto.contest import RESERVOIRS, SHORT_RANGE, Contest, baselines
from echofold.auto.folds import Folds, errors_of, origins_and_steps
from echofold.auto.intervals import Intervals
from echofold.auto.plan import Plan
from echofold.auto.search import RUNGS, Search
from echofold.auto.space import CLEAN, Traits, period_of
from echofold.auto.trials import Bench
from echofold.data.scaling import Scaling
from echofold.models.forecaster import Forecaster
from echofold.models.holdout import Holdout, outside, spans_between
from echofold.predictors.closed_loop import ClosedLoop
from echofold.selection.assessment import OURS, TESTED_FROM, Assessment
from echofold.support.arrays import Floats
from echofold.support.errors import DataError
from echofold.support.progress import Advance

DEFAULT_HORIZON = 1000
FEWEST_SAMPLES = 20
STAGES = RUNGS + 5

_SEARCHED_SAMPLES = 12_000
_SEARCH_HORIZON = 256
_FEWEST_FOR_RESERVOIRS = 90

# How many times as long as the survey the rest takes, at an effort of 1.
_SURVEYS_IN_A_FIT = 45


class Choice(NamedTuple):
    plan: Plan
    committee: list[Forecaster]  # Best first, whether or not the plan uses it.
    intervals: Intervals
    assessment: Assessment


@dataclass(eq=False)
class Chooser:
    variables: int
    horizon: int | None
    effort: float
    time_budget: float | None
    rng: np.random.Generator
    advance: Advance

    def choose(self, records: list[Floats]) -> Choice:
        records = newest_stretches(records, int(_SEARCHED_SAMPLES * max(1, self.effort**0.5)))
        traits, horizon = self._traits(records), self.horizon or DEFAULT_HORIZON
        tested = spans_between(records, TESTED_FROM, 1, traits.reach)
        known, scale = outside(records, tested), Scaling.of(records).scale[: self.variables]
        folds = Folds(known, self.variables, traits.reach, scale)

        search = Search(Bench(known, traits, min(horizon, _SEARCH_HORIZON)), self.rng, self.effort)
        committee, loops = self._find_committee(search, folds)
        contest = Contest(folds, search.bench.traits, horizon)
        contest.enter(RESERVOIRS, committee, loops)
        plan = contest.plan()
        if committee and plan.free_beyond is None and search.bench.traits.error > CLEAN:
            contest.enter(SHORT_RANGE, *seated(search.short_range(), folds))
            plan = contest.plan()
        self.advance()

        room = max(span.stop - span.start for span in tested)
        sizes = origins_and_steps(search.bench.traits, horizon, room, share=1.5)
        test = Holdout.of(records, self.variables, tested, *sizes)
        judged = self._judge(plan, contest, test, folds, traits, len(search.found))
        self.advance()
        return Choice(plan, committee, *judged)

    def _judge(
        self, plan: Plan, contest: Contest, test: Holdout, folds: Folds, traits: Traits, trials: int
    ) -> tuple[Intervals, Assessment]:
        """Try the plan on the test samples, which nothing has seen so far."""
        known = list(folds.records)
        blend = plan.fit(known, self.variables)
        by_part = np.array([errors_of([part], [test], folds.scale) for part in blend.parts])
        errors = {OURS: blend.combine(by_part)}
        for name, model in baselines(traits).items():
            with suppress(DataError):  # The gaps leave this baseline nothing to learn from.
                rival = model.train(known, self.variables)["predictor_"]
                errors[name] = errors_of([rival], [test], folds.scale)
        samples = sum(span.stop - span.start for span in test.spans)
        assessment = Assessment.of(
            errors, self.horizon, chosen=str(plan), test_samples=samples, trials=trials
        )
        in_folds = np.array([contest.errors[part.name] for part in plan.parts])
        batches = [in_folds * folds.scale, by_part * folds.scale]
        seen = np.concatenate(test.records)[:, : self.variables]
        intervals = Intervals.of(blend, batches, [*contest.holdouts, test], seen, plan.bounded)
        return intervals, assessment

    def _traits(self, records: list[Floats]) -> Traits:
        longest = max(records, key=len, default=np.zeros((0, 1)))
        measured = int((~np.isnan(longest).any(axis=1)).sum())
        if measured < FEWEST_SAMPLES:
            raise DataError(
                f"Too few samples: the series has {measured} complete ones between long gaps, and "
                f"choosing a model takes at least {FEWEST_SAMPLES}. Give more, one row a time step."
            )
        period = period_of(longest[:, : self.variables])
        return Traits(
            self.variables, longest.shape[1], sum(map(len, records)), len(longest), period
        )

    def _find_committee(
        self, search: Search, folds: Folds
    ) -> tuple[list[Forecaster], list[ClosedLoop]]:
        if search.bench.traits.samples < _FEWEST_FOR_RESERVOIRS:
            return [], []
        began = time.monotonic()
        search.survey()
        if self.time_budget is not None:
            self._pace(search, began)
        self.advance()
        ranked = search.climb(self.advance)
        elected = elect(finalists(ranked, search.effort * search.spare), folds, search.bench)
        self.advance()
        return elected

    def _pace(self, search: Search, began: float) -> None:
        """Set the effort from the machine's speed, on a survey with nothing left to compile."""
        assert self.time_budget is not None
        again = time.monotonic()
        search.survey()
        now = time.monotonic()
        left = max(self.time_budget - (now - began), 0)
        share = left / (_SURVEYS_IN_A_FIT * (now - again))
        # Some of the work does not shrink with the effort, so a tight budget must cut it harder.
        search.effort = float(np.clip(min(share, share**2.5), 0.005, 100))
        search.deadline = now + 0.4 * left
