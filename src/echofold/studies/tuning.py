"""An equal search for every model, on training data only."""

import math
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from numbers import Real
from typing import Any

import numpy as np

from echofold.models.base import Model
from echofold.models.presets import seeded
from echofold.selection.scores import Scores
from echofold.selection.search import Params, Rung, Search
from echofold.studies.protocols import Task
from echofold.support.errors import DataWarning, EchofoldError, RunawayWarning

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


@dataclass(frozen=True, eq=False)
class _Variants:
    """A model with other values of its settings. One that is None or 0 is left that way."""

    given: Model
    trials: int

    def starts(self) -> list[Params]:
        settings = self.given.get_params().items()
        return [{path: v for path, v in settings if _ends(path) and isinstance(v, Real) and v}]

    def suggest(self, trial: Any) -> None:
        for path, given in self.starts()[0].items():
            low, high = _ends(path)
            suggest = trial.suggest_int if isinstance(low, int) else trial.suggest_float
            suggest(path, min(low, given), max(high, given), log=True)

    def grow(self, params: Params) -> list[Params]:
        return [params]

    def model(self, params: Params, size: int, seed: int) -> Model:
        return self.given.clone(**params)


def tune(model: Model, protocol: Task, budget: int, seed: int) -> Params:
    """The best settings in `budget` trials, of which the first is the model as it is.

    With one `seed`, models that have the same settings start from the same random candidates.
    """
    family, validation, merits = _Variants(seeded(model, seed), budget), protocol.validation(), []
    if not family.starts()[0] or budget == 1:
        return family.starts()[0]

    def objective(models: list[Model]) -> list[tuple[Model, Scores]]:
        try:
            merits.append(validation.merit(models[0]))
        except EchofoldError:
            # A candidate may be unstable, but a fault in the model as given is the user's to see.
            if not merits:
                raise
            merits.append(-math.inf)
        return [(models[0], Scores(merits[-1]))]

    search = Search(objective, np.random.default_rng(seed), random_trials=1 + budget // 3)
    return search.run([family], [Rung(size=0, share=1)])[0].params


def _ends(path: str) -> Any:
    return RANGES.get(path.rpartition("__")[2])


@contextmanager
def quietly() -> Iterator[None]:
    """Without warnings about poor models. Enter it once, outside any threads."""
    with warnings.catch_warnings():
        for category in RunawayWarning, DataWarning:
            warnings.simplefilter("ignore", category)
        yield
