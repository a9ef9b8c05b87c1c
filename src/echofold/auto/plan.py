"""Which models to use, and how much of each at each lead time."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from echofold.auto.blend import Ensemble
from echofold.auto.cleaning import newest_stretches
from echofold.auto.committee import joined, steady_ones
from echofold.models.base import Model
from echofold.models.forecaster import Forecaster
from echofold.readouts.kalman import Kalman
from echofold.support.arrays import Floats
from echofold.support.threads import thread_map

_SIMPLE = {
    "Mean": "the mean",
    "Persistence": "the last value",
    "Linear": "a {0.lags}-lag linear model",
    "NearestWindow": "the nearest past windows of {0.window} samples",
}


# What one part's final fit may cost at an effort of 1: a minute or two.
_MOST_PRODUCTS, _FEWEST_SAMPLES = 2e12, 30_000


def _products(model: Model, variables: int) -> float:
    """Roughly, what a sample adds to the cost of a fit."""
    if not isinstance(model, Forecaster):
        return 0
    units, readout = model.reservoir.size(), model.readout
    if isinstance(readout, Kalman):
        return readout.iterations * units * variables * (units * variables**2 + 2000)
    return (units * (1 + getattr(readout, "squares", 0))) ** 2


class Part(NamedTuple):
    name: str
    models: tuple[Model, ...]  # Unfitted. Several are joined into one loop.

    def affordable(self, records: list[Floats], variables: int, effort: float) -> list[Floats]:
        """The records, or their newest samples where all would take many minutes and add little."""
        each = sum(_products(model, variables) for model in self.models)
        samples = max(_FEWEST_SAMPLES, int(effort * _MOST_PRODUCTS / max(each, 1)))
        return records if sum(map(len, records)) <= samples else newest_stretches(records, samples)

    def __str__(self) -> str:
        best: Any = self.models[0]
        if not isinstance(best, Forecaster):
            return _SIMPLE[type(best).__name__].format(best)
        settings = [model.get_params() for model in self.models]
        kind, taps = (
            type(settings[0]["reservoir__topology"]).__name__,
            settings[0]["reservoir__taps"],
        )
        details = [
            f"{kind.lower() if settings[0]['reservoir__spectral_radius'] else 'no'} links",
            f"{taps} tap{'s' * (taps > 1)}",
            *["a Kalman filter"] * isinstance(best.readout, Kalman),
        ]
        units = sum(model["reservoir__units"] for model in settings)
        count = f"{len(settings)} joined {self.name}" if settings[1:] else f"a {self.name[:-1]}"
        whose = "the best has " * (len(settings) > 1)
        return f"{count} of {units:,} units ({whose}{', '.join(details)})"


@dataclass(frozen=True, eq=False)
class Plan:
    parts: tuple[Part, ...]
    leads: Floats
    weights: Floats  # (lead, part)
    free_beyond: int | None
    bounded: bool  # False for a trend or a wandering level.

    def fit(self, records: list[Floats], variables: int, effort: float = 1.0) -> Ensemble:
        def train(job: tuple[Model, list[Floats]]) -> Any:
            return job[0].train(job[1], variables)["predictor_"]

        shares = [part.affordable(records, variables, effort) for part in self.parts]
        jobs = [(m, own) for part, own in zip(self.parts, shares, strict=True) for m in part.models]
        fitted = iter(thread_map(train, jobs))
        members = [[next(fitted) for _ in part.models] for part in self.parts]
        parts = tuple(joined(steady_ones(loops, records, variables)) for loops in members)
        return Ensemble(parts, self.leads, self.weights, self.free_beyond)

    def __str__(self) -> str:
        if self.free_beyond is not None:
            return str(self.parts[0]) + "; simple models take over as skill runs out" * (
                len(self.parts) > 1
            )
        if len(self.parts) == 1:
            return str(self.parts[0])
        shares = self.weights.mean(axis=0)
        return "a blend of " + "; ".join(
            f"{self.parts[i]}, {shares[i]:.0%}" for i in np.argsort(-shares)
        )
