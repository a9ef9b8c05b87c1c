"""Optuna, imported when it is needed, without its commentary, and asked in repeatable batches."""

import math
import threading
import time
import warnings
from collections.abc import Callable, Sequence
from typing import Any, Protocol, TypeVar

import numpy as np

Recipe = dict[str, Any]


class _HasSkill(Protocol):
    @property
    def skill(self) -> float: ...


Scored = TypeVar("Scored", bound=_HasSkill)


_lock = threading.Lock()


def new_study(**settings: Any) -> Any:
    """A study that maximises, with these settings of its sampler. Using it logs nothing."""
    import optuna

    # Both of these belong to the whole process.
    with (
        _lock,
        warnings.catch_warnings(action="ignore", category=optuna.exceptions.ExperimentalWarning),
    ):
        verbosity = optuna.logging.get_verbosity()
        optuna.logging.set_verbosity(optuna.logging.WARNING)
        try:
            sampler = optuna.samplers.TPESampler(**settings)
            return optuna.create_study(direction="maximize", sampler=sampler)
        finally:
            optuna.logging.set_verbosity(verbosity)


class Study:
    """A search for the settings with most skill.

    Trials are asked for in batches of a fixed size, so they are the same on any number of workers.
    """

    def __init__(
        self, suggest: Callable[[Any], None], startup: int, batch: int, rng: np.random.Generator
    ) -> None:
        self._study = new_study(
            seed=int(rng.integers(2**31)),
            n_startup_trials=startup,
            multivariate=True,
            constant_liar=True,
        )
        self._suggest, self._batch = suggest, batch

    def explore(
        self,
        run: Callable[[list[Recipe]], list[Scored]],
        count: int,
        openings: Sequence[Recipe],
        deadline: float = math.inf,
    ) -> list[Scored]:
        """Run `count` recipes, `openings` first. Settings that those leave out are drawn."""
        for recipe in openings[:count]:
            self._study.enqueue_trial(recipe)
        found: list[Scored] = []
        while len(found) < count and not (found and time.monotonic() > deadline):
            trials = [self._study.ask() for _ in range(min(self._batch, count - len(found)))]
            for trial in trials:
                self._suggest(trial)
            results = run([trial.params for trial in trials])
            for trial, result in zip(trials, results, strict=True):
                self._study.tell(trial, result.skill)
            found += results
        return found


def ranked(results: Sequence[Scored]) -> list[Scored]:
    return sorted(results, key=lambda result: -result.skill)


def batch_size(usual: int, effort: float) -> int:
    """More effort means more trials, and so allows more of them at once."""
    return usual * max(1, round(effort**0.6))
