"""Successive halving: many trials while models are small, and only the promising are grown.

Within a family, Optuna proposes the hyperparameters. It is asked in batches of a fixed size, so
the trials are the same on any number of workers.
"""

import math
import threading
import time
import warnings
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple, Protocol

import numpy as np

from echofold.selection.scores import Scores
from echofold.support.progress import Advance

Params = dict[str, Any]

# Trains and validates some models. It returns each, with any settings that it filled in.
Objective = Callable[[list[Any]], Sequence[tuple[Any, Scores]]]

_WORTH_GROWING = 0.03  # A gain in score. A smaller one is chance.
_LEADERS = 4  # Of one rung, whose variants open the next.
_TRAILING_SHARE = 0.4  # Of its trials, for a family that is behind but may catch up.

_lock = threading.Lock()


class SearchSpace(Protocol):
    """What the search asks of a family of models. `ef.Family` documents each member."""

    @property
    def trials(self) -> int: ...
    def starts(self) -> list[Params]: ...
    def suggest(self, trial: Any) -> None: ...
    def grow(self, params: Params) -> list[Params]: ...
    def model(self, params: Params, size: Any, seed: int) -> Any: ...


class Rung(NamedTuple):
    size: Any
    share: float  # Of each family's `trials`.


class Trial(NamedTuple):
    model: Any
    scores: Scores
    family: Any
    params: Params
    size: Any
    seed: int

    @property
    def score(self) -> float:
        return self.scores.score


def ranked(trials: Sequence[Trial]) -> list[Trial]:
    return sorted(trials, key=lambda trial: -trial.score)


@dataclass(eq=False)
class _Study:
    """One family's Optuna study, and its trials on each rung that it has reached, best first."""

    family: SearchSpace
    optuna: Any
    rungs: list[list[Trial]] = field(default_factory=list)

    @property
    def best(self) -> float:
        return max(rung[0].score for rung in self.rungs)

    @property
    def gain(self) -> float:
        """What the latest growth in size brought."""
        return self.rungs[-1][0].score - self.rungs[-2][0].score if self.rungs[1:] else math.inf


@dataclass(eq=False)
class Search:
    objective: Objective
    rng: np.random.Generator
    batch: int = 1
    deadline: float = math.inf
    advance: Advance = lambda: None
    worth: float = -math.inf  # The score below which a family is not grown.
    random_trials: int = 0  # Before Optuna relies on the results so far, if more than the starts.

    def run(self, families: Sequence[SearchSpace], rungs: Sequence[Rung]) -> list[Trial]:
        """All trials, best first. A family is dropped once it trails or stops gaining."""
        studies = [_Study(family, self._new_study(family)) for family in families]
        for level, rung in enumerate(rungs):
            if level == 0 or (rung.size > rungs[level - 1].size and not self._is_late()):
                for study, share in _survivors(studies, level):
                    count = max(2, round(study.family.trials * rung.share * share))
                    if level == 0 or study.best >= self.worth:
                        study.rungs.append(ranked(self._explore(study, rung.size, count)))
            self.advance()
        return ranked([trial for study in studies for rung in study.rungs for trial in rung])

    def evaluate(self, plans: Sequence[tuple[SearchSpace, Params]], size: Any) -> list[Trial]:
        """One trial of each family and its hyperparameters, in order."""
        facts = [(family, params, size, int(self.rng.integers(2**31))) for family, params in plans]
        results = self.objective([family.model(p, size, seed) for family, p, _, seed in facts])
        pairs = zip(results, facts, strict=True)
        return [Trial(model, scores, *fact) for (model, scores), fact in pairs]

    def _explore(self, study: _Study, size: Any, count: int) -> list[Trial]:
        family, found = study.family, list[Trial]()
        leaders = study.rungs[-1][:_LEADERS] if study.rungs else []
        grown = [params for trial in leaders for params in family.grow(trial.params)]
        for params in (grown[: self.batch] or family.starts())[:count]:
            study.optuna.enqueue_trial(params)
        while len(found) < count and not (found and self._is_late()):
            asked = [study.optuna.ask() for _ in range(min(self.batch, count - len(found)))]
            for trial in asked:
                family.suggest(trial)
            found += self.evaluate([(family, trial.params) for trial in asked], size)
            for trial, result in zip(asked, found[-len(asked) :], strict=True):
                study.optuna.tell(trial, result.score)
        return found

    def _is_late(self) -> bool:
        return time.monotonic() > self.deadline

    def _new_study(self, family: SearchSpace) -> Any:
        """One that logs nothing. Both of the settings for that belong to the whole process."""
        import optuna

        seed, random = int(self.rng.integers(2**31)), max(len(family.starts()), self.random_trials)
        experimental = optuna.exceptions.ExperimentalWarning
        with _lock, warnings.catch_warnings(action="ignore", category=experimental):
            verbosity = optuna.logging.get_verbosity()
            optuna.logging.set_verbosity(optuna.logging.WARNING)
            try:
                sampler = optuna.samplers.TPESampler(
                    seed=seed, n_startup_trials=random, multivariate=True, constant_liar=True
                )
                return optuna.create_study(direction="maximize", sampler=sampler)
            finally:
                optuna.logging.set_verbosity(verbosity)


def _survivors(studies: list[_Study], level: int) -> list[tuple[_Study, float]]:
    """The families that go on to a rung, each with the share of its trials that it gets."""
    if level == 0:
        return [(study, 1.0) for study in studies]
    best = max(study.best for study in studies)
    return [
        (study, 1.0 if study.best == best else _TRAILING_SHARE)
        for study in studies
        if len(study.rungs) == level and study.gain > _WORTH_GROWING
        # Size helps some families far more than others, so each gets a try on the second rung.
        if study.best + study.gain / 2 > best
    ]


def batch_size(usual: int, effort: float) -> int:
    """More effort means more trials, and so allows more of them at once."""
    return usual * max(1, round(effort**0.6))
