"""Running a predictor from inputs alone, and how far off that is on held-out samples."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from echofold.estimators.experiments import Experiment
from echofold.models.base import Model
from echofold.predictors.base import Predictor, Rollout
from echofold.predictors.trimmed import TrimmedMean
from echofold.selection.splits import ValidationSet, rolling_origins
from echofold.support.arrays import Floats, Integers, require

_LEVELS = np.concatenate([np.linspace(0, 0.95, 39), 1 - np.geomspace(0.04, 1e-4, 12), [1]])
_ORIGINS = 16
_GROWTH = 3  # Each band of lead times is this many times as long as the last.


def simulated(predictor: Predictor, initial: Floats, inputs: Floats) -> Rollout:
    """The (row, output) values for all inputs. Those given in `initial` stay, and may be none."""
    known, outputs = initial.shape
    rows = np.hstack([np.full((len(inputs), outputs), np.nan), inputs])
    rows[:known, :outputs] = initial
    # The first row stands in for its own past.
    record, values, stable = (
        np.vstack([rows[:1], rows[:known]]),
        rows[:, :outputs].copy(),
        len(rows),
    )
    if np.isnan(initial).any():
        following = np.append(np.full(outputs, np.nan), inputs[known - 1])[None]
        expected = predictor.predict(record[:-1], following)
        values[:known] = np.where(np.isnan(initial), expected, initial)
    if known < len(rows):
        state = predictor.synchronize(record, np.array([len(record)]))
        run = predictor.roll(state, rows[None, known:])
        values[known:], stable = run.values[0], known + run.stable_steps[0]
    return Rollout(values, np.array(stable))


@dataclass(frozen=True, eq=False)
class SimulationErrors:
    """Quantiles of the absolute free-run error on held-out samples, for conformal intervals."""

    edges: Integers  # The first lead time of each band.
    quantiles: Floats  # (whether some outputs were known, band, level, output)
    rmse: Floats  # (output,), after some known outputs.

    def __post_init__(self) -> None:
        require(self.edges, int, (None,), 0)
        require(self.quantiles, float, (2, len(self.edges), len(_LEVELS), len(self.rmse)))

    @classmethod
    def of(cls, members: list[list[Predictor]], experiment: Experiment) -> Self:
        """From each member's predictor in each fold, started with known outputs and with none."""
        folds, lead = experiment.folds, experiment.lead
        predictors = [TrimmedMean(own, experiment.bounds) for own in zip(*members, strict=True)]
        steps = max(fold.steps for fold in folds)
        pairs = list(zip(predictors, folds, strict=True))
        cold, warm = (
            np.concatenate([_errors(*pair, known, steps) for pair in pairs]) for known in (0, lead)
        )
        edges = _GROWTH ** np.arange(1 + int(np.log(max(1, steps / 2)) / np.log(_GROWTH))) - 1
        quantiles = np.array([_quantiles(errors, edges) for errors in (cold, warm)])
        return cls(
            edges,
            quantiles,
            np.hypot.reduce(np.nan_to_num(warm), axis=(0, 1)) / _counts(warm) ** 0.5,
        )

    @property
    def result(self) -> Self:
        return self

    def widths(self, rows: int, started: bool, level: float) -> Floats:
        """(row, output): half the width of the interval for each row after any known ones."""
        table = self.quantiles[int(started)]
        by_band = np.apply_along_axis(lambda own: np.interp(level, _LEVELS, own), 1, table)
        return by_band[np.searchsorted(self.edges, np.arange(rows), side="right") - 1]


@dataclass(frozen=True, eq=False)
class DeferredErrors:
    """They take more fits, which a model with given settings should not wait for."""

    model: Model
    experiment: Experiment

    @cached_property
    def result(self) -> SimulationErrors:
        models = [self.model] * len(self.experiment.folds)
        return SimulationErrors.of([self.experiment.train(models)], self.experiment)


def _errors(predictor: Predictor, fold: ValidationSet, known: int, steps: int) -> Floats:
    """(origin, step, output), with NaN in gaps and past the span."""
    outputs = len(fold.deviations)
    runs = rolling_origins(fold.spans, _ORIGINS, steps // 2)
    errors = np.full((len(runs), steps, outputs), np.nan)
    for own, (record, start, stop) in zip(errors, runs, strict=True):
        rows = fold.records[record][start - known : min(stop, start + steps)]
        found = simulated(predictor, rows[:known, :outputs], rows[:, outputs:]).values
        own[: len(rows) - known] = np.abs(found - rows[:, :outputs])[known:]
    return errors


def _counts(errors: Floats) -> Integers:
    return (~np.isnan(errors)).sum(axis=(0, 1)).clip(1)


def _quantiles(errors: Floats, edges: Integers) -> Floats:
    """The short, early bands hold few errors, so none is taken for narrower than the whole."""

    def of(band: Floats) -> Floats:
        known = [own[~np.isnan(own)] for own in band.reshape(-1, band.shape[2]).T]
        return np.transpose([np.quantile(k, _LEVELS) if k.size else 0 * _LEVELS for k in known])

    return np.maximum([of(band) for band in np.split(errors, edges[1:], axis=1)], of(errors))
