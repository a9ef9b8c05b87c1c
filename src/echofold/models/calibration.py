"""Fitting a forecast distribution to what a predictor did on held-out data."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from echofold.data.cleaning import interpolated
from echofold.data.scaling import extremes
from echofold.models.conformal import MOST_SEPARATE, Conformal, ErrorQuantiles
from echofold.models.distribution import Distribution, Stack, present_at
from echofold.models.volatility import LocalVolatility, Present
from echofold.predictors.base import Predictor, Rollout, concatenated, taken
from echofold.predictors.copula import Copula
from echofold.predictors.stochastic import Innovations, simulated
from echofold.selection import metrics
from echofold.selection.scores import deviations_of, log_error
from echofold.selection.splits import ValidationSet, longest, spans_between
from echofold.support.arrays import Floats
from echofold.support.errors import EchofoldError

# What a model keeps in memory to calibrate on, and forecasts for that.
_KEPT_SAMPLES, _KEPT_VALUES, _FORECAST_VALUES = 12_000, 4_000_000, 400_000
_POOL, _MATCHED_ORIGINS, _MATCHED_STEPS = 512, 32, 600
# A loop whose one-step error is below this many deviations has learned the dynamics.
_DYNAMICAL = 0.15
# The correlation with the record's histogram and spectrum that a long run must reach.
_LIFELIKE, _LONG_RUN = 0.96, 8000


@dataclass(frozen=True, eq=False)
class Calibrator:
    """What all the distributions of one series share."""

    samples: Floats  # (time, variable): its newest ones, with its records end to end.
    volatility: LocalVolatility
    one_level: bool  # False for series of different sizes.

    @classmethod
    def of(cls, records: Sequence[Floats], variables: int, adaptive: bool) -> Self:
        """A dynamical system's errors depend on where it is, and not on how fast it has moved."""
        rows = max(30, min(4 * _KEPT_SAMPLES, _KEPT_VALUES // variables) // len(records))
        pieces = [record[-rows:, :variables] for record in records]
        samples = np.concatenate(pieces)
        within = np.mean([deviations_of([piece], variables) for piece in pieces], axis=0)
        one_level = bool(np.all(deviations_of([samples], variables) <= 1.3 * within))
        if (adaptive or not one_level) and variables <= MOST_SEPARATE:
            return cls(samples, LocalVolatility.of(samples), one_level)
        return cls(samples, LocalVolatility.steady(), one_level)

    def present(self, held: ValidationSet) -> Present:
        variables, rows = self.samples.shape[1], self.volatility.needs
        parts = ((held.records[i][:, :variables], own) for i, own in held.origins.items())
        return concatenated([present_at(*part, self.volatility, rows) for part in parts])

    def errors(self, forecasts: Sequence[Floats], sets: Sequence[ValidationSet]) -> ErrorQuantiles:
        """From one (origin, step, variable) forecast for each set."""
        steps, batches = max(held.steps for held in sets), []
        for forecast, held in zip(forecasts, sets, strict=True):
            errors = (held.truth - forecast) / self.present(held).scale[:, None]
            missing = (0, 0), (0, steps - held.steps), (0, 0)
            batches.append(np.pad(errors, missing, constant_values=np.nan))
        unrelated = self.samples - np.random.default_rng(0).permutation(self.samples)
        samples = sum(span.stop - span.start for held in sets for span in held.spans)
        return ErrorQuantiles.of(np.vstack(batches), unrelated if self.bounded else None, samples)

    @cached_property
    def bounded(self) -> bool:
        """False for a trend or a wandering level, whose ends differ by more than it varies."""
        ends = np.array_split(self.samples, 3)[::2]
        first, last = (np.nansum(e, axis=0) / (~np.isnan(e)).sum(axis=0).clip(1) for e in ends)
        spread = deviations_of([self.samples], len(first)) + 1e-9 * np.abs(last)
        drifts = np.abs(first - last) > spread
        return bool(drifts.mean() < 0.5) and self.one_level

    def distribution(self, margins: Conformal | Stack, last: Floats, **more: Any) -> Distribution:
        """For forecasts after the record `last`."""
        ends = np.array(extremes([self.samples]))
        near = (np.abs(self.samples - ends[:, None]) <= 0.01 * (ends[1] - ends[0])).sum(axis=1)
        pressed = self.bounded & (near >= max(20, len(self.samples) / 100))
        found = Distribution(
            margins,
            self.volatility,
            np.where(pressed, ends, [[-np.inf], [np.inf]]),
            present=Present(*np.zeros((3, 0))),
            floor=np.where(ends[0] >= 0, 0, -np.inf),
            counts=np.nansum(np.abs(self.samples - self.samples.round()), axis=0) == 0,
            copula=None if more.get("noise") else Copula.of(self.samples, self.one_level),
            **more,
        )
        return found.at(last, np.array([len(last)]))

    def is_lifelike(self, loop: Predictor, noise: Innovations, held: ValidationSet) -> bool:
        """Whether long noisy runs have the record's histogram and spectrum."""
        if held.inputs.size or self.samples.shape[1] > MOST_SEPARATE:  # No long run can be made.
            return True
        steps, moving = min(_LONG_RUN, len(self.samples)), held.deviations > 0
        future = np.broadcast_to(np.nan, (1, steps, len(moving)))
        runs = simulated(loop, noise, taken(held.synchronize(loop), [0]), future, 8, 0)[..., moving]
        seen = np.nan_to_num(interpolated(self.samples[-steps:, moving]))
        pooled = np.tile(seen, (len(runs), 1)), np.concatenate(runs)
        measures = metrics.histogram_similarity, metrics.spectrum_similarity
        return all(measure(*pooled) >= _LIFELIKE for measure in measures)


def innovations_of(loop: Predictor, held: ValidationSet, forecast: Floats) -> Innovations | None:
    """Its one-step errors, scaled so that noisy runs leave its `forecast` as fast as the truth."""
    i, origins = max(held.origins.items(), key=lambda item: len(item[1]))
    stop = min(origins[-1] + held.steps, origins[0] + _KEPT_VALUES // held.records[i].shape[1])
    errors = loop.innovations(held.records[i][:stop], int(origins[0]))
    if errors is None or len(errors := errors[~np.isnan(errors).any(axis=1)]) < 8:
        return None
    noise = Innovations((errors - errors.mean(axis=0))[:: 1 + len(errors) // _POOL])
    rows = np.s_[:: 1 + len(forecast) // _MATCHED_ORIGINS], np.s_[:_MATCHED_STEPS]
    state, own = taken(held.synchronize(loop), rows[0]), replace(held, truth=held.truth[rows])
    unknown, wanted = 0 * own.truth, log_error(own.backtest(forecast[rows]).errors, 1e-34)
    for _ in range(3):
        runs = loop.simulate(state, held.future()[rows], noise, np.random.default_rng(0))
        found = log_error(replace(own, truth=runs + unknown).backtest(forecast[rows]).errors, 1e-34)
        scale = noise.scale * np.exp((wanted - found) / 2)
        noise = replace(noise, scale=float(np.clip(scale, 0.1, 100)))
    return noise


def calibrated(
    predictor: Predictor, held: ValidationSet, forecast: Floats, records: list[Floats]
) -> Distribution:
    """For a predictor that made this `forecast` of a validation set within the records."""
    dynamical = held.scores(Rollout.stable(forecast)).first_error < _DYNAMICAL
    noise = innovations_of(predictor, held, forecast) if dynamical else None
    shared = Calibrator.of(records, len(held.deviations), adaptive=noise is None)
    noise = noise if noise and shared.is_lifelike(predictor, noise, held) else None
    margins = Conformal(shared.errors([forecast], [held]))
    return shared.distribution(margins, records[-1], noise=noise)


@dataclass(frozen=True, eq=False)
class Deferred:
    """Calibration that waits until it is wanted, since it takes a second fit."""

    source: Predictor | Callable[[list[Floats], int], Predictor]
    records: list[Floats]
    variables: int

    @classmethod
    def of(cls, source: Any, records: list[Floats], variables: int) -> Self:
        rows = 1 + min(_KEPT_SAMPLES, _KEPT_VALUES // records[0].shape[1]) // len(records[-20:])
        return cls(source, [np.array(record[-rows:]) for record in records[-20:]], variables)

    def advanced(self, samples: Floats) -> Self:
        records = [*self.records[:-1], np.vstack([self.records[-1], samples])]
        return self.of(self.source, records, self.variables)

    @cached_property
    def result(self) -> Distribution | None:
        """From the last quarter of the records, or None if they are too short."""
        records, variables = self.records, self.variables
        spans = spans_between(records, 0.75, 1, 0)
        steps = min(1000, longest(spans) // 2, max(2, _FORECAST_VALUES // (8 * variables)))
        if steps < 2:
            return None
        origins = int(np.clip(_FORECAST_VALUES / (steps * variables), 8, 600))
        held = ValidationSet.of(records, spans, origins, steps, deviations_of(records, variables))
        try:
            own = self.source(held.training(), variables) if callable(self.source) else self.source
        except EchofoldError:
            return None
        return calibrated(own, held, held.forecast(own).values, records)
