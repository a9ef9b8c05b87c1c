"""Fitting one model to runs at several values of some control parameters.

A model is judged by how it forecasts at a value that it never saw, and at those that it did.
"""

import time
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache, partial
from typing import Any, NamedTuple

import numpy as np

from echofold.auto import defaults
from echofold.auto.candidates import baselines
from echofold.auto.families import Family, FourierFeatures, Polynomials, Recurrent
from echofold.auto.folds import Folds
from echofold.auto.search import ReservoirSearch
from echofold.auto.traits import Traits
from echofold.data.series import Record
from echofold.models.calibration import Calibrator, innovations_of
from echofold.models.conformal import Conformal
from echofold.models.distribution import Distribution
from echofold.models.fitted import Fitted
from echofold.models.forecaster import Forecaster
from echofold.predictors.base import concatenated, taken
from echofold.predictors.parametric import LoopFamily, ParametricLoop
from echofold.readouts.parametric import Runs, parameter_terms
from echofold.readouts.penalty import best_penalty, lowest_penalty
from echofold.selection.assessment import OURS, Assessment
from echofold.selection.scores import FAILED, Backtest, Scores, deviations_of
from echofold.selection.search import Rung, Search, Trial
from echofold.selection.splits import Span, ValidationSet
from echofold.support.arrays import Floats
from echofold.support.errors import DataError, EchofoldError, SettingError
from echofold.support.progress import Advance
from echofold.support.tasks import task_map

STAGES = 5
_FEWEST_VALUES, _FEWEST_SAMPLES = 3, 150
_ORDERS = 1, 2, 4
_LUCK = 0.1  # The gain in score for which a higher order is taken.
_RUNGS = Rung(60, 0.3), Rung(170, 0.12), Rung(380, 0.06)
_MOST_WEIGHTS = 2500  # For each variable.
_SEARCHED, _FITTED = 12_000, 200_000  # Samples, shared among the runs.
_STEPS, _ORIGINS, _MOST_TESTED = 128, 16, 6
_STARTS = 8  # For each run.
_MARGIN = 0.5  # A run that leaves the range of the data by this share of it has escaped.


class Tuned(NamedTuple):
    model: Forecaster
    order: int = 1
    penalty: float = 1.0

    def family(self, runs: Runs) -> LoopFamily:
        return runs.joint(self.order).solve(self.penalty)


def parameter_values(name: str, given: Any, width: int | None = None) -> Floats:
    """(value, parameter), from a list of numbers or of vectors."""
    try:
        values = np.array(given, float)
    except (TypeError, ValueError):
        values = np.zeros(0)
    values = values[:, None] if values.ndim == 1 else values
    fits = values.ndim == 2 and values.size and values.shape[1] == (width or values.shape[1])
    if not (fits and np.isfinite(values).all()):
        each = {None: "numbers, or of equal vectors", 1: "numbers"}.get(
            width, f"vectors of {width}"
        )
        raise SettingError(f"{name} must be a list of finite {each}, but got {given!r}.")
    return values


def at_parameters(fitted: Fitted, given: Any) -> Fitted:
    loop = parametric_loop(fitted)
    try:
        value = parameter_values("", np.reshape(given, (1, -1)), len(loop.value))[0]
    except ValueError:
        each = "a finite number" if len(loop.value) == 1 else f"{len(loop.value)} finite numbers"
        raise SettingError(f"parameters must be {each}, as in fit, but got {given!r}.") from None
    return replace(fitted, predictor=loop.at(value))


def parametric_loop(fitted: Fitted) -> ParametricLoop:
    if not isinstance(fitted.predictor, ParametricLoop):
        raise SettingError(
            "This model was fitted without parameters. Fit an AutoForecaster to several runs, with "
            "parameters=[...] giving the value of each."
        )
    return fitted.predictor


def check_value_is_known(fitted: Fitted, what: str) -> None:
    """Another series may be of any run, or of none."""
    if isinstance(fitted.predictor, ParametricLoop) and not fitted.predictor.chosen:
        raise SettingError(
            f"{what} needs its parameters. Give parameters= to forecast, or use model.at(value)."
        )


def fitted_across(
    records: list[Record],
    parameters: Any,
    effort: float,
    time_budget: float | None,
    rng: np.random.Generator,
    advance: Advance,
) -> Fitted:
    deadline = time.monotonic() + 0.4 * (time_budget or np.inf)
    values = parameter_values("parameters", parameters)
    whole = [record.values[-_FITTED // len(records) :] for record in records]
    _check(whole, values)
    newest = [record[-max(1000, _SEARCHED // len(whole)) :] for record in whole]
    early = _Trainer.of([record[: len(record) * 4 // 5] for record in newest], values)
    trials = early.search(effort, deadline, rng, advance)
    best: Tuned = trials[0].model
    runs = _summaries(best.model, whole, values)
    others = [t.model.family(_summaries(t.model.model, whole, values)) for t in trials[1:2]]
    others += [best.family(runs.without(value)) for value in early.ends]
    families = tuple(_with_starts(family, whole, values) for family in [best.family(runs), *others])
    advance()
    report, distribution = _tested(best, _Trainer.of(newest, values), len(trials))
    advance()
    loop = ParametricLoop(families, values, values[-1])
    report = report.timed(records[-1].schema.timeline)
    return Fitted.of(loop, records[-1], distribution=distribution, report=report, chosen=best.model)


def _check(records: list[Floats], values: Floats) -> None:
    if len(values) != len(records):
        raise SettingError(
            f"There are {len(records)} runs and {len(values)} values of the parameters. Give a "
            "list of runs, and one value or vector for each."
        )
    if len(np.unique(values, axis=0)) < _FEWEST_VALUES:
        raise DataError(
            f"Give runs at {_FEWEST_VALUES} or more different values of the parameters, so that "
            "one can be left out to test the model."
        )
    if (shortest := min(map(len, records))) < _FEWEST_SAMPLES:
        raise DataError(f"Too few samples: a run has {shortest}, and each needs {_FEWEST_SAMPLES}.")


def _summaries(model: Forecaster, records: list[Floats], values: Floats) -> Runs:
    examples = model.clone(margin=_MARGIN)._examples([records], records[0].shape[1])
    return Runs.of(examples, values, getattr(model.readout, "direct", True))


def _with_starts(family: LoopFamily, records: list[Floats], values: Floats) -> LoopFamily:
    """From the model's own continuation of each run, so that it keeps no more of the data."""
    starts = []
    for record, value in zip(records, values, strict=True):
        loop = family.at(value)
        end = loop.synchronize(record, np.array([len(record)]))
        found = replace(loop, restarts=end).without_data(end).restarts
        starts.append(taken(found, np.arange(_STARTS) % len(found.units)))
    return replace(family, middle=replace(family.middle, restarts=concatenated(starts)))


@dataclass(frozen=True, eq=False)
class _Trainer:
    """Trains on the first four fifths of each run, and forecasts the rest."""

    records: list[Floats]
    values: Floats
    traits: Traits

    @classmethod
    def of(cls, records: list[Floats], values: Floats) -> "_Trainer":
        shortest = min(map(len, records)) * 4 // 5
        traits = replace(Traits.of(records, records[0].shape[1]), longest=shortest)
        return cls(records, values, traits)

    @property
    def training(self) -> list[Floats]:
        return [record[: len(record) * 4 // 5] for record in self.records]

    @property
    def ends(self) -> Floats:
        """Two values far apart, which can be reached from the others only by extrapolating."""
        units = self.values / (np.ptp(self.values, axis=0) + 1e-300)
        first = np.linalg.norm(units - units.mean(axis=0), axis=1).argmax()
        return self.values[[first, np.linalg.norm(units - units[first], axis=1).argmax()]]

    def held(self, value: Floats, origins: int, steps: int) -> ValidationSet:
        own = [self.records[i] for i in np.flatnonzero((self.values == value).all(axis=1))]
        spans = [Span(i, len(record) * 4 // 5, len(record)) for i, record in enumerate(own)]
        steps = min(steps, min(map(len, self.records)) // 8)
        deviations = deviations_of(self.records, self.traits.variables)
        held = ValidationSet.of(own, spans, origins, steps, deviations)
        return replace(held, noise=self.traits.noise)

    def surveyed(self, effort: float, rng: np.random.Generator) -> tuple[Traits, int]:
        """How noisy the data are, and how many steps to score. Those show within one run."""
        run = max(self.records, key=lambda record: deviations_of([record], 1)[0])
        deviations = deviations_of(self.records, self.traits.variables)
        folds = Folds([run], replace(self.traits, samples=len(run)), deviations)
        search = ReservoirSearch(folds, _STEPS, rng, min(effort, 0.1))
        search.survey()
        return replace(self.traits, error=search.folds.traits.error), search.steps

    def search(
        self, effort: float, deadline: float, rng: np.random.Generator, advance: Advance
    ) -> list[Trial]:
        traits, steps = self.surveyed(effort, rng)
        families: list[Family] = [FourierFeatures(traits), Recurrent(traits)]
        # Polynomials extrapolate best, so here they are worth trying on noisy data too.
        families += [Polynomials(traits)] * Polynomials(replace(traits, error=0)).suits()
        objective = partial(task_map, partial(replace(self, traits=traits).tuned, steps))
        most = min(traits.samples // 10, _MOST_WEIGHTS // (1 + self.values.shape[1]))
        larger, more = effort**defaults.SIZE_POWER, effort**defaults.TRIALS_POWER
        rungs = [Rung(min(most, int(size * larger)) + 8, share * more) for size, share in _RUNGS]
        found = Search(objective, rng, defaults.BATCH, deadline, advance).run(families, rungs)
        if not (found := [trial for trial in found if trial.score > FAILED]):
            raise DataError("The gaps in the runs leave too few samples to learn from. Give more.")
        return found

    def tuned(self, steps: int, model: Forecaster) -> tuple[Tuned, Scores]:
        try:
            runs = _summaries(model, self.training, self.values)
        except EchofoldError:
            return Tuned(model), Scores()
        sets = [self.held(value, _ORIGINS, steps) for value in self.ends]
        counts = {len(parameter_terms(self.values, order).powers): order for order in _ORDERS[::-1]}
        most = _MOST_WEIGHTS // runs.regression.width
        orders = [order for terms, order in sorted(counts.items()) if order == 1 or terms <= most]
        found = [self._at_order(Tuned(model, order), runs, sets) for order in orders]
        return max(found, key=lambda own: own[1].score - _LUCK * own[0].order)

    def _at_order(
        self, tuned: Tuned, runs: Runs, sets: Sequence[ValidationSet]
    ) -> tuple[Tuned, Scores]:
        """Each end is forecast with all runs, and with its own left out."""
        whole = runs.joint(tuned.order)
        parts = [runs.without(end).joint(tuned.order) for end in self.ends]
        cautious = whole.solve(1e-3)
        states = [
            held.synchronize(cautious.at(end)) for held, end in zip(sets, self.ends, strict=True)
        ]

        @cache
        def scores(penalty: float) -> Scores:
            seen = whole.solve(penalty)
            found = [
                held.evaluate(family.at(end), state)
                for held, state, end, part in zip(sets, states, self.ends, parts, strict=True)
                for family in (seen, part.solve(penalty))
            ]
            return found[0]._replace(score=float(np.mean([own.score for own in found])))

        penalty = best_penalty(lambda p: scores(p).score, lowest_penalty(sets[0]))
        return tuned._replace(penalty=penalty), scores(penalty)


def _tested(best: Tuned, trainer: _Trainer, trials: int) -> tuple[Assessment, Distribution]:
    """On the end of each run, which the search never saw, with that run's value left out."""
    distinct, variables = np.unique(trainer.values, axis=0), trainer.traits.variables
    places = np.linspace(0, len(distinct) - 1, _MOST_TESTED).round().astype(int)
    tested = distinct[np.unique(places)]
    runs = _summaries(best.model, trainer.training, trainer.values)
    loops = [ParametricLoop((best.family(runs.without(v)),), trainer.values, v) for v in tested]
    sets = [trainer.held(value, 2 * _ORIGINS, defaults.HORIZON) for value in tested]
    forecasts = {OURS: [held.forecast(loop).values for held, loop in zip(sets, loops, strict=True)]}
    for name in "mean", "persistence", "linear":
        simple = baselines(trainer.traits)[name].train(trainer.training, variables)
        forecasts[name] = [held.forecast(simple).values for held in sets]
    tests = {name: _pooled(sets, own) for name, own in forecasts.items()}
    order = int(parameter_terms(trainer.values, best.order).powers.sum(axis=1).max())
    chosen = (
        f"{best.model._describe()} whose weights are of degree {order} in the parameters. "
        "Each run was tested with its value left out"
    )
    samples = sum(span.stop - span.start for held in sets for span in held.spans)
    report = Assessment.of(tests, None, chosen=chosen, test_samples=samples, trials=trials)
    calibrator, middle = Calibrator.of(trainer.records, variables, adaptive=False), len(sets) // 2
    margins = Conformal(calibrator.errors(forecasts[OURS], sets))
    noise = innovations_of(loops[middle], sets[middle], forecasts[OURS][middle])
    return report, calibrator.distribution(margins, trainer.records[-1], noise=noise).unbounded()


def _pooled(sets: Sequence[ValidationSet], forecasts: Sequence[Floats]) -> Backtest:
    tests = [held.backtest(own) for held, own in zip(sets, forecasts, strict=True)]
    arrays = zip(*((test.origins, test.truth, test.forecast) for test in tests), strict=True)
    origins, truth, forecast = map(np.concatenate, arrays)
    return Backtest(origins, truth, forecast, sets[0].deviations)
