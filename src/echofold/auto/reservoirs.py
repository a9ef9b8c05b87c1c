"""The reservoirs' turn: survey, search, and join the finalists."""

import time
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from echofold.auto import defaults
from echofold.auto.candidates import most_lags
from echofold.auto.families import Family
from echofold.auto.folds import Folds
from echofold.auto.joining import best_joined, finalists
from echofold.auto.search import ReservoirSearch
from echofold.auto.traits import Traits
from echofold.data.cleaning import newest_segments
from echofold.models.base import Model
from echofold.models.linear import Linear
from echofold.predictors.base import Predictor
from echofold.selection.scores import FAILED, deviations_of
from echofold.support.arrays import Floats
from echofold.support.progress import Advance


class Found(NamedTuple):
    effort: float  # As given, or as a time budget allows.
    models: Sequence[Model] = ()  # To be joined, best first.
    trials: int = 0
    folds: Folds | None = None
    loops: Sequence[Predictor] = ()  # The models joined in each fold, if they earned that test.
    tried: Sequence[Model] = ()  # Those of all trials, best first.

    @property
    def clean(self) -> bool:
        return self.folds is not None and self.folds.traits.clean


@dataclass(eq=False)
class Reservoirs:
    families: Sequence[type[Family]]
    effort: float
    time_budget: float | None
    rng: np.random.Generator
    advance: Advance
    surveyed: Sequence[type[Family]] = ()  # Families that may be far better than the first trials.

    def find(self, records: list[Floats], variables: int, horizon: int) -> Found:
        records = newest_segments(
            records, int(defaults.SEARCHED_SAMPLES * max(1, self.effort**0.5))
        )
        fewest = (
            defaults.FEWEST_SAMPLES * 4 // 5 if self.surveyed else defaults.FEWEST_FOR_RESERVOIRS
        )
        if max(map(len, records), default=0) < fewest:
            return Found(self.effort)
        folds = Folds(records, Traits.of(records, variables), deviations_of(records, variables))
        search = ReservoirSearch(folds, min(horizon, defaults.SEARCH_STEPS), self.rng, self.effort)
        self._survey(search)
        # Size does not help where small reservoirs gain nothing on a linear model.
        linear = search.score(Linear(lags=min(defaults.LINEAR_LAGS, most_lags(folds.traits))))
        worth = FAILED if search.folds.traits.clean else linear + defaults.WORTH_GROWING
        trials = search.run(self.families, self.advance, worth)
        models = finalists(trials, variables, search.effort)
        tried = [trial.model for trial in trials]
        if trials[0].score < worth:
            return Found(search.effort, models[:1], len(trials), search.folds, tried=tried)
        models, loops = best_joined(models, search.folds, search.steps)
        return Found(search.effort, models, len(trials), search.folds, loops, tried)

    def _survey(self, search: ReservoirSearch) -> None:
        began = time.monotonic()
        search.deadline = began + (self.time_budget or np.inf) / 2
        search.survey(self.surveyed)
        if self.time_budget is not None:
            # The machine's speed shows best in a second survey, which has nothing to compile.
            each = time.monotonic() - began
            if each < self.time_budget / 4:
                search.survey(self.surveyed)
                each = time.monotonic() - began - each
            now = time.monotonic()
            left = max(self.time_budget - (now - began), 0)
            share = left / (defaults.SURVEYS_IN_A_FIT * each)
            # Some of the work does not shrink with the effort, so a tight budget must cut harder.
            search.effort = float(np.clip(min(share, share**2.5), 0.005, 100))
            search.deadline = now + 0.3 * left
        self.advance()
