"""An equal search for every model, on training data only."""

import math
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from numbers import Real
from typing import Any

from echofold.models.base import Model
from echofold.models.presets import seeded
from echofold.studies.contest import Contest
from echofold.support.errors import DataWarning, EchofoldError, RunawayWarning
from echofold.support.optimising import new_study

# Searched on a log scale wherever a model has the setting. Whole ends make a whole setting.
RANGES: dict[str, tuple[float, float]] = {
    "spectral_radius": (0.1, 0.99),
    "ring_weight": (0.1, 0.99),
    "leak": (0.1, 1.0),
    "input_scale": (0.005, 3.0),
    "bias": (0.1, 3.0),
    "penalty": (1e-14, 1.0),
    "lags": (1, 100),
    "window": (2, 200),
}


def tunable(model: Model) -> dict[str, Any]:
    """The settings to search, with their values now. One that is None or 0 is left that way."""
    return {
        path: value
        for path, value in model.get_params().items()
        if _name(path) in RANGES and isinstance(value, Real) and value
    }


def tune(model: Model, contest: Contest, budget: int, seed: int) -> dict[str, Any]:
    """The best settings in `budget` trials, of which the first is the model as it is.

    With one `seed`, models that have the same settings start from the same random candidates.
    """
    if not (given := tunable(model)):
        return {}
    model, validation = seeded(model, seed), contest.validation()
    study = new_study(n_startup_trials=1 + budget // 3, seed=seed % 2**32)
    study.enqueue_trial(given)
    for _ in range(budget):
        trial = study.ask()
        candidate = model.clone(**{path: _suggest(trial, path, given[path]) for path in given})
        try:
            study.tell(trial, validation.merit(candidate))
        except EchofoldError:
            # A candidate may be unstable, but a fault in the model as given is the user's to see.
            if trial.number == 0:
                raise
            study.tell(trial, -math.inf)
    return dict(study.best_params)


def _name(path: str) -> str:
    return path.rpartition("__")[2]


def _suggest(trial: Any, path: str, given: float) -> float:
    low, high = RANGES[_name(path)]
    suggest = trial.suggest_int if isinstance(low, int) else trial.suggest_float
    return suggest(path, min(low, given), max(high, given), log=True)


@contextmanager
def quietly() -> Iterator[None]:
    """Without warnings about poor models. Enter it once, outside any threads."""
    with warnings.catch_warnings():
        for category in RunawayWarning, DataWarning:
            warnings.simplefilter("ignore", category)
        yield
