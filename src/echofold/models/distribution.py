"""A model's forecast distribution: calibrated quantiles, and sample paths."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from echofold.data.cleaning import trailing_gap
from echofold.models.conformal import MOST_SEPARATE, Conformal
from echofold.models.volatility import LocalVolatility, Present
from echofold.predictors.base import Predictor
from echofold.predictors.copula import Copula
from echofold.predictors.ensemble import steps_needed
from echofold.predictors.leads import along_leads
from echofold.predictors.quantiles import LEVELS, MEDIAN, at_levels
from echofold.predictors.stochastic import Innovations, simulated
from echofold.support.arrays import Floats, Integers, Mask, require
from echofold.support.errors import DataError


@dataclass(frozen=True, eq=False)
class Stack:
    """The weighted mean of the quantiles of an `Ensemble`'s parts: Vincent's average."""

    members: tuple[Conformal | None, ...]  # For each part. None if it has quantiles of its own.
    leads: Floats
    weights: Floats  # (lead, part, variable)
    widths: Floats  # (lead, variable): the conformal factor on each distance from the median.

    def __post_init__(self) -> None:
        require(self.weights, float, (len(self.leads), len(self.members), None))

    def quantiles(
        self, ensemble: Any, state: Any, present: Present, future: Floats, levels: Floats
    ) -> Floats:
        steps, total = future.shape[1], np.zeros(1)
        table = along_leads(self.leads, self.weights, steps).swapaxes(0, 1)
        parts = zip(self.members, ensemble.parts, state, table, strict=True)
        for member, part, own, weights in parts:
            if not (needed := steps_needed(weights)):
                continue
            if member:
                found = member.quantiles(part, own, present, future[:, :needed], LEVELS)
            else:
                found = part.quantiles(own, future[:, :needed])
            total = total + weights * np.pad(found, [(0, 0), (0, 0), (0, steps - needed), (0, 0)])
        return at_levels(self.widened(total), levels)

    def widened(self, quantiles: Floats) -> Floats:
        median = quantiles[:, MEDIAN, None]
        return median + (quantiles - median) * along_leads(self.leads, self.widths, median.shape[2])


@dataclass(frozen=True, eq=False)
class Distribution:
    margins: Conformal | Stack
    volatility: LocalVolatility  # Conformal errors are measured in proportion to it.
    bounds: Floats  # (2, variable): values that the series presses against.
    present: Present  # Where the forecast starts.
    floor: Floats | None = None  # 0 for each variable that is never negative, and else −∞.
    counts: Mask | None = None  # The variables that are whole numbers.
    copula: Copula | None = None
    horizon: int = 1000  # Up to which paths follow the quantiles.
    noise: Innovations | None = None  # If given, paths are runs of the closed loop itself.

    def at(self, record: Floats, origins: Integers) -> Self:
        """For forecasts from these rows of a record."""
        needs = max(self.volatility.needs, self.copula.needs if self.copula else 0)
        values = record[:, : self.bounds.shape[1]]
        return replace(self, present=present_at(values, origins, self.volatility, needs))

    def advanced(self, samples: Floats) -> Self:
        record = np.vstack([self.present.recent[0], samples[:, : self.bounds.shape[1]]])
        later = self.at(record, np.array([len(record)]))
        unbroken = later.present.gap >= len(samples)
        gap = np.where(unbroken, self.present.gap + len(samples), later.present.gap)
        return replace(later, present=later.present._replace(gap=gap))

    def unbounded(self) -> Self:
        """For a model that may rightly go where its data never went."""
        return replace(self, floor=None, bounds=np.full_like(self.bounds, np.inf) * [[-1], [1]])

    def floored(self, values: Floats) -> Floats:
        """Values with a row for each origin. A history that goes below the floor lifts it."""
        if self.floor is None:
            return values
        lowest = np.fmin.reduce(self.present.recent, axis=1, initial=np.inf)
        floor = np.where(lowest < self.floor, -np.inf, self.floor)
        return np.maximum(values, np.expand_dims(floor, tuple(range(1, values.ndim - 1))))

    def quantiles(self, predictor: Predictor, state: Any, future: Floats, levels: Floats) -> Floats:
        """(origin, level, step, variable)."""
        wanted = np.append(levels, 0.5)
        found = self.margins.quantiles(predictor, state, self.present, future, wanted)
        median, (low, high) = found[:, -1:], self.bounds
        # A forecast that is itself beyond a bound shows that the bound no longer holds.
        low, high = np.where(median > low, low, -np.inf), np.where(median < high, high, np.inf)
        ordered = np.sort(found[:, :-1].clip(low, high), axis=1)
        return self.floored(ordered[:, levels.argsort().argsort()])

    def sample(
        self, predictor: Predictor, state: Any, future: Floats, paths: int, rng: np.random.Generator
    ) -> Floats:
        """(path, step, variable), from one origin."""
        steps = future.shape[1]
        if self.noise:
            found = simulated(predictor, self.noise, state, future, paths, rng)
        elif self.copula:
            near = steps if self.copula.margins is None else min(steps, self.horizon * 3 // 2)
            quantiles = self.quantiles(predictor, state, future[:, :near], LEVELS)[0]
            found = self.copula.sample(self.present.recent[0], quantiles, steps, paths, rng)
        else:
            raise DataError(
                "This model was saved by echofold 0.1, which drew no paths. Fit it again."
            )
        return self.floored(np.where(self.counts, found.round(), found)[None])[0]  # type: ignore[arg-type]


def present_at(
    values: Floats, origins: Integers, volatility: LocalVolatility, rows: int
) -> Present:
    """From the `rows` before each origin. Many variables share the shortest of their gaps."""
    rows_before = origins[:, None] + np.arange(-rows, 0)
    recent = np.where(rows_before[..., None] < 0, np.nan, values[rows_before.clip(0)])
    gaps = [_gaps(values[max(0, end - 1 - 1_000_000 // values.shape[1]) : end]) for end in origins]
    return Present(volatility.at_end(recent), np.array(gaps), recent)


def _gaps(values: Floats) -> Integers:
    known = ~np.isnan(values[-1:] if np.isfinite(values[-1]).all() else values)
    gaps = known[::-1].argmax(axis=0)
    return gaps if len(gaps) <= MOST_SEPARATE else np.array([trailing_gap(values)])
