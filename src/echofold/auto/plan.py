"""Which models to use, and how much of each at each lead time."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from echofold.auto import defaults
from echofold.auto.joining import steadily_joined
from echofold.auto.views import View
from echofold.data.cleaning import newest_segments
from echofold.models.base import Model
from echofold.predictors.base import Predictor
from echofold.predictors.ensemble import Ensemble
from echofold.predictors.stochastic import Innovations, StochasticLoop
from echofold.support.arrays import Floats
from echofold.support.threads import thread_map


class Data(NamedTuple):
    """Records as they were measured, and with gaps for their isolated spikes."""

    measured: list[Floats]
    despiked: list[Floats]
    variables: int


class Part(NamedTuple):
    name: str
    models: tuple[Model, ...]  # Unfitted. Several are joined into one loop.
    prior: float = 0.0  # Its weight before any evidence.
    robust: bool = False  # Whether it learns from spikes too, and so allows for them.
    view: View | None = None
    noise: Innovations | None = None  # With no models: the first part, run with this noise.

    def records(self, data: Data, effort: float) -> list[Floats]:
        """All, or their newest samples where all would take many minutes and add little."""
        records = data.measured if self.robust else data.despiked
        records = self.view.records(records) if self.view else records
        each = sum(model._cost(self.variables(data)) for model in self.models)
        samples = max(defaults.FINAL_SAMPLES, int(effort * defaults.FINAL_PRODUCTS / max(each, 1)))
        return records if sum(map(len, records)) <= samples else newest_segments(records, samples)

    def variables(self, data: Data) -> int:
        return self.view.variables if self.view else data.variables

    def assembled(self, members: list[Predictor], records: list[Floats], data: Data) -> Predictor:
        """Its trained models as one predictor, which holds none of their training samples."""
        loop = steadily_joined(members, records, self.variables(data))
        loop = loop.without_data(loop.synchronize(records[-1], np.array([len(records[-1])])))
        return self.view.wrap(loop, data.despiked) if self.view else loop

    def __str__(self) -> str:
        if not self.models:
            return "the reservoirs, fed their own errors"
        count, stride = len(self.models), self.view.stride if self.view else 1
        several = f"{count} joined models, of which the best is " if count > 1 else ""
        slower = f", on means of {stride} samples" if stride > 1 else ""
        return several + self.models[0]._describe() + slower


def trained(parts: list[Part], data: Data, effort: float) -> list[Predictor]:
    shares = [part.records(data, effort) for part in parts]
    jobs = [
        (m, own, p.variables(data)) for p, own in zip(parts, shares, strict=True) for m in p.models
    ]
    fitted, found = iter(thread_map(lambda job: job[0].train(*job[1:]), jobs)), list[Predictor]()
    for part, own in zip(parts, shares, strict=True):
        members = [next(fitted) for _ in part.models]
        if part.noise:
            found.append(StochasticLoop(found[0], part.noise))
        else:
            found.append(part.assembled(members, own, data))
    return found


@dataclass(frozen=True, eq=False)
class Plan:
    parts: list[Part]
    leads: Floats
    weights: Floats  # (lead, part, variable), of the point forecast.
    free_beyond: int | None

    def fit(self, data: Data, effort: float) -> Ensemble:
        parts = tuple(trained(self.parts, data, effort))
        return Ensemble(parts, self.leads, self.weights, self.free_beyond)

    def __str__(self) -> str:
        shares = self.weights.mean(axis=(0, 2))
        if shares.max() == 1:
            return str(self.parts[shares.argmax()])
        if self.weights[0, 0].min() == 1 and self.free_beyond:
            return f"{self.parts[0]}; the expected value takes over as its error grows"
        used = [i for i, share in enumerate(shares) if share >= 0.005 or self.parts[i].view]
        return "a blend of " + "; ".join(f"{self.parts[i]}, {shares[i]:.0%}" for i in used)
