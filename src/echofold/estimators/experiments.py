"""The training runs of a driven system, and how models are validated on them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from echofold.auto.traits import Traits
from echofold.data.cleaning import interpolated, runs_of
from echofold.data.scaling import Scaling
from echofold.models.base import Model
from echofold.predictors.base import Predictor
from echofold.selection.free_runs import FreeRuns
from echofold.selection.scores import deviations_of
from echofold.selection.splits import ValidationSet, longest, spans_between, spread_over
from echofold.support.arrays import Floats
from echofold.support.errors import DataError

_FEWEST_SAMPLES, _SEARCHED_SAMPLES = 40, 50_000
# Up to this many samples one held-out quarter is too little evidence, and each takes its turn.
_SHORT, _FOLDS = 4000, 4
_ORIGINS, _STEPS, _LEAD_IN = 8, 5000, 50
# One period must be enough to choose a model on. Outputs are allowed more noise than inputs.
_SHORTEST_PERIOD, _INPUT_MISMATCH, _OUTPUT_MISMATCH = 500, 0.01, 0.1
_LONGEST_SEARCHED = 500_000
_PLATEAU = 3  # Samples.


@dataclass(frozen=True, eq=False)
class Experiment:
    records: list[Floats]  # (time, channel): the outputs, then the inputs.
    outputs: int
    effort: float

    def __post_init__(self) -> None:
        lengths = list(map(len, self.records))
        if sum(lengths) < _FEWEST_SAMPLES or max(lengths) < _FEWEST_SAMPLES // 4:
            raise DataError(
                f"Too few samples: {sum(lengths)}, and {max(lengths)} in the longest run, where "
                f"{_FEWEST_SAMPLES} and {_FEWEST_SAMPLES // 4} are needed. Rows are time steps."
            )

    @cached_property
    def bounds(self) -> Floats:
        return saturation(self.records, self.outputs)

    @cached_property
    def traits(self) -> Traits:
        return Traits.of(self._searched, self.outputs)

    @property
    def lead(self) -> int:
        """The known outputs from which a validation run starts."""
        return min(_LEAD_IN, self.traits.longest // 8)

    @cached_property
    def folds(self) -> list[ValidationSet]:
        # What is left of a record with repeats shows each condition only once, so all of it counts.
        samples = self.traits.samples
        repeats = min(sum(map(len, self.records)) / samples, _FOLDS)
        quarters = range(0 if samples <= _SHORT * repeats else _FOLDS - 1, _FOLDS)
        if folds := [f for f in map(self._fold, quarters) if not np.isnan(f.truth).all()]:
            return folds
        raise DataError("The last quarter has no outputs to validate on. Leave those rows out.")

    def train(self, models: Sequence[Model]) -> list[Predictor]:
        """A model for each fold, outside it."""
        pairs = zip(models, self.folds, strict=True)
        return [model.train(fold.training(), self.outputs) for model, fold in pairs]

    @cached_property
    def _searched(self) -> list[Floats]:
        distinct = [without_repeats(record, self.outputs) for record in self.records]
        return spread_over(distinct, int(_SEARCHED_SAMPLES * max(1, self.effort**0.5)), 2)

    def _fold(self, quarter: int) -> ValidationSet:
        records = self._searched
        spans = spans_between(records, quarter / _FOLDS, (quarter + 1) / _FOLDS, self.lead)
        steps = min(1 + longest(spans) * 3 // 4, _STEPS)
        origins = max(_ORIGINS, min(len(spans), _ORIGINS**2))
        runs = FreeRuns.of(records, spans, origins, steps, deviations_of(records, self.outputs))
        return replace(runs, lead=self.lead)


def without_repeats(record: Floats, outputs: int) -> Floats:
    """The last period of a periodic experiment, and any other record whole.

    A held-out period is a copy of those trained on, so a model that memorised them would win.
    """
    if len(record) < 2 * _SHORTEST_PERIOD:
        return record
    rows = np.nan_to_num(interpolated(record[-_LONGEST_SEARCHED:]))
    rows, lags = Scaling.of([rows]).apply(rows), np.arange(1, len(rows) // 2 + 1)
    power = np.abs(np.fft.rfft(rows, 2 * len(rows), axis=0)) ** 2
    products = np.fft.irfft(power, axis=0)[lags]
    energy = np.cumsum(rows**2, axis=0)
    overlap = energy[-1 - lags] + energy[-1] - energy[lags - 1]
    allowed = np.where(np.arange(rows.shape[1]) < outputs, _OUTPUT_MISMATCH, _INPUT_MISMATCH)
    mismatch = ((overlap - 2 * products) / (overlap + 1e-6) / allowed).max(axis=1)
    # Every smooth record matches itself at the shortest lags.
    matches = [(start, stop) for start, stop in runs_of(mismatch < 1) if start]
    period = lags[(own := slice(*matches[0]))][mismatch[own].argmin()] if matches else 0
    return record[-period:] if period >= _SHORTEST_PERIOD else record


def saturation(records: list[Floats], outputs: int) -> Floats:
    """(2, output): the levels at which outputs stick, as at the end of a sensor's range.

    An extreme counts if the output stays at exactly that value, twice, while the inputs move.
    """
    scaling, bounds = Scaling.of(records), np.tile([[-np.inf], [np.inf]], outputs)
    for side, extremes in zip(bounds, (scaling.low, scaling.high), strict=True):
        for output, level in enumerate(extremes[:outputs]):
            stays = [r[a:b, outputs:] for r in records for a, b in runs_of(r[:, output] == level)]
            moving = (
                np.ptp(u, axis=0) > 0.2 * scaling.scale[outputs:]
                for u in stays
                if u[_PLATEAU:].size
            )
            if sum(own.any() for own in moving) >= 2:
                side[output] = level
    return bounds
