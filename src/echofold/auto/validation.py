"""Every candidate's forecasts of the newest samples, which none of them was fitted to."""

from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Self

import numpy as np

from echofold.auto import defaults
from echofold.auto.plan import Data, Part, trained
from echofold.auto.stacking import Evidence
from echofold.data.spooling import row_blocks
from echofold.models.calibration import Calibrator
from echofold.models.conformal import Conformal
from echofold.predictors.base import Predictor
from echofold.predictors.quantiles import LEVELS, Probabilistic, mean_of
from echofold.selection.scores import Backtest, deviations_of
from echofold.selection.splits import Span, ValidationSet
from echofold.support.arrays import Floats, Integers, Mask
from echofold.support.errors import DataError, EchofoldError
from echofold.support.threads import thread_map


@dataclass(frozen=True, eq=False)
class Split:
    """The last fifth of each record's measured rows, and all that comes before."""

    early: Data
    whole: list[Floats]
    rows: dict[int, Integers]  # By record: the measured ones that are held out.

    @classmethod
    def of(cls, data: Data, most: int) -> Self:
        measured = [_measured_rows(own[:, : data.variables], 5 * most) for own in data.despiked]
        if (count := max(map(len, measured))) < defaults.FEWEST_SAMPLES:
            raise DataError(
                f"Too few samples: the series has {count}, and choosing a model takes at least "
                f"{defaults.FEWEST_SAMPLES}. Give more, one row a time step."
            )
        share = min(1 / 5, most / sum(map(len, measured)))
        held = [int(share * len(own)) for own in measured]
        rows = {i: own[-held[i] :] for i, own in enumerate(measured) if held[i] > 1}
        rows = rows or {int(np.argmax([len(own) for own in measured])): max(measured, key=len)[-4:]}
        stops = {i: own[0] for i, own in rows.items()}
        early = ([record[: stops.get(i)] for i, record in enumerate(own)] for own in data[:2])
        return cls(Data(next(early), next(early), data.variables), data.despiked, rows)

    @property
    def room(self) -> int:
        return max(int(own[-1] + 1 - own[0]) for own in self.rows.values())

    def validation(self, origins: int, steps: int, counted: Mask) -> ValidationSet:
        """Forecasts start just after a measured row, since any model does badly from a gap."""
        spans = [Span(i, int(own[0]), int(own[-1]) + 1) for i, own in self.rows.items()]
        starts = [Span(i, int(r), b) for i, a, b in spans for r in [a, *self.rows[i][:-1] + 1]]
        picks = np.unique(np.linspace(0, len(starts) - 1, origins).round().astype(int))
        held = [self.whole[i][a:b] for i, a, b in spans]
        deviations = deviations_of(held, len(counted)) * counted
        return ValidationSet.at(self.whole, spans, [starts[i] for i in picks], steps, deviations)


def _measured_rows(values: Floats, most: int) -> Integers:
    some = np.concatenate([~np.isnan(values[rows]).all(axis=1) for rows in row_blocks(values)])
    first = 0 if some[-2 * most :].sum() < most else max(0, len(some) - 2 * most)
    return first + np.flatnonzero(some[first:])


@dataclass(frozen=True, eq=False)
class Entry:
    part: Part
    predictor: Predictor
    forecast: Floats  # (origin, step, variable)
    quantiles: Floats  # (origin, level, scored lead, variable)
    conformal: Conformal | None  # Where the quantiles came from, if not from the predictor.


@dataclass(eq=False)
class Comparison:
    held: ValidationSet
    dense: ValidationSet  # With more origins, for the errors of point forecasts.
    early: Data
    calibrator: Calibrator
    effort: float
    entries: dict[str, Entry] = field(default_factory=dict)

    @property
    def leads(self) -> Integers:
        spread = np.geomspace(1, self.held.steps, defaults.SCORED_LEADS)
        return np.unique(spread.round().astype(int))

    def enter(self, parts: list[Part]) -> None:
        """Train and test them. One that the data defeat stays out, unless it is the user's."""
        for entry in thread_map(self._attempt, parts):
            self.entries |= {entry.part.name: entry} if entry else {}

    def tested(self, part: Part, predictor: Predictor) -> Entry:
        if isinstance(predictor, Probabilistic):
            state, future = self.held.synchronize(predictor), self.held.future()
            found = predictor.quantiles(state, future)
            mean = predictor.roll(state, future).values if predictor.own_mean else mean_of(found)
            return Entry(part, predictor, mean, found[:, :, self.leads - 1], None)
        errors = self.calibrator.errors([self.dense.forecast(predictor).values], [self.dense])
        conformal, forecast = Conformal(errors), self.held.forecast(predictor).values
        found = conformal.around(forecast, self.calibrator.present(self.held), LEVELS)
        return Entry(part, predictor, forecast, found[:, :, self.leads - 1], conformal)

    def backtest(self, forecast: Floats) -> Backtest:
        """With each record in its own deviations, so that large series count no more."""
        test = self.held.backtest(forecast / self._units)
        return replace(test, truth=test.truth / self._units, deviations=np.sign(test.deviations))

    def evidence(self, entries: list[Entry], variables: Integers) -> Evidence:
        units, leads = self._units[..., variables], self.leads
        quantiles = np.array([own.quantiles[..., variables] for own in entries]) / units[:, None]
        truth = self.held.truth[:, leads - 1][..., variables] / units
        samples = sum(span.stop - span.start for span in self.held.spans)
        return Evidence(leads, quantiles, truth, samples)

    @cached_property
    def _units(self) -> Floats:
        held, variables = self.held, self.early.variables
        own = {i: deviations_of([held.records[i][a:b]], variables) for i, a, b in held.spans}
        units = np.array([[own[i]] for i, rows in held.origins.items() for _ in rows])
        return np.where(units > 0, units, np.where(held.deviations > 0, held.deviations, 1))

    def _attempt(self, part: Part) -> Entry | None:
        forgiven = () if part.name.startswith("candidate") else (EchofoldError,)
        with suppress(*forgiven):
            return self.tested(part, trained([part], self.early, self.effort)[0])
        return None
