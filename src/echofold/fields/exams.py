"""Held-out stretches of a field, small enough to send to a worker, and a model's skill on them."""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from echofold.data.series import lead_in
from echofold.fields.loop import FieldLoop
from echofold.fields.units import Climatology
from echofold.models.base import Rollout
from echofold.models.holdout import FAILED, skill_of
from echofold.selection.assessment import OURS, Assessment
from echofold.selection.metrics import valid_steps
from echofold.support.arrays import Floats
from echofold.support.devices import CPU

_MOST_ORIGINS = 48
MOST_VALUES = 3_000_000  # In one forecast, unless that leaves it only a few steps.
# A model may forecast well for as long as skill lasts, and then blow up. So the last forecasts run
# on for this many times as long, or up to this many steps.
_ENDURANCE, _LONGEST_RUN, _ENDURING = 8, 500, 2


class Marks(NamedTuple):
    skill: float = FAILED
    first_error: float = 1.0
    valid_steps: float = 0.0


@dataclass(frozen=True, eq=False)
class Exam:
    past: Floats  # (origin, sample, cell)
    truth: Floats  # (origin, step, cell), NaN where a cell is not live.
    climate: Climatology
    device: str = CPU

    @classmethod
    def of(
        cls,
        record: Floats,
        span: range,
        lead: int,
        horizon: int,
        values: float,
        fewest: int,
        climate: Climatology,
    ) -> Self:
        """As many forecasts within `span` as come to about this many values, and at least two."""
        frames = values / record.shape[1]
        steps = int(min(horizon, 1 + len(span) // 2, max(fewest, frames / 2)))
        count = int(np.clip(frames / (steps + lead / 4), 2, _MOST_ORIGINS))
        origins = np.unique(np.linspace(span.start, span.stop - steps, count).round().astype(int))
        truth = np.where(climate.live, lead_in(record, origins + steps, steps), np.nan)
        return cls(lead_in(record, origins, lead), truth, climate)

    @property
    def steps(self) -> int:
        return self.truth.shape[1]

    def forecast(self, loop: FieldLoop) -> Rollout:
        return self._forecast(loop, self.past, self.steps)

    def marks(self, loop: FieldLoop | None) -> Marks:
        return Marks() if loop is None else self.marks_of(loop, self.forecast(loop))

    def marks_of(self, loop: FieldLoop, forecast: Rollout) -> Marks:
        errors = self._errors(forecast.values)
        first = errors[:, 0][~np.isnan(errors[:, 0])]
        scale = np.full(self.truth.shape[2], self.climate.deviation)
        return Marks(
            skill_of(forecast, self.truth, scale) - self._unsteadiness(loop),
            float(np.sqrt(np.mean(first**2))) if first.size else 1.0,
            float(valid_steps(errors, np.zeros_like(errors), variance=errors.shape[2]).mean()),
        )

    def assessment(self, forecast: Rollout, **facts: object) -> Assessment:
        means = self.climate.cells.centre
        newest = np.where(np.isnan(self.past[:, -1:]), means, self.past[:, -1:])
        forecasts = {OURS: forecast.values, "mean": means, "persistence": newest}
        return Assessment.of(
            {name: self._errors(f) for name, f in forecasts.items()}, None, **facts
        )

    def _unsteadiness(self, loop: FieldLoop) -> float:
        """From 0 for a model that lasts, to 1 for one that runs away at once."""
        steps = min(_ENDURANCE * self.steps, _LONGEST_RUN, MOST_VALUES // self.truth.shape[2])
        if self.steps == 1 or steps < 2 * self.steps:
            return 0.0
        free = self._forecast(loop, self.past[-_ENDURING:], steps).stable_steps
        return float(np.mean((free < steps) * (1 - free / (2 * steps))))

    def _forecast(self, loop: FieldLoop, past: Floats, steps: int) -> Rollout:
        return loop.roll(loop.enough(lambda rows: past[:, -rows:]), steps, self.device)

    def _errors(self, forecast: Floats) -> Floats:
        return (forecast - self.truth)[..., self.climate.live] / self.climate.deviation
