"""From training runs to the models that simulate them best, judged on their free-run error."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np

from echofold.auto.families import Family
from echofold.auto.traits import Traits, period_of
from echofold.estimators.experiments import saturation, without_repeats
from echofold.estimators.simulation import SimulationErrors
from echofold.models.base import Model
from echofold.models.linear import Linear
from echofold.predictors.base import Predictor
from echofold.predictors.trimmed import TrimmedMean, trimmed_mean
from echofold.selection.free_runs import FreeRuns
from echofold.selection.scores import FAILED, Scores, deviations_of
from echofold.selection.search import Params, Rung, Search, Trial
from echofold.selection.splits import ValidationSet, longest, spans_between, spread_over
from echofold.support.arrays import Floats
from echofold.support.errors import DataError, EchofoldError
from echofold.support.progress import Advance
from echofold.support.threads import thread_map

STAGES = 5

_FEWEST_SAMPLES = 40
_SIZES, _SHARES = (150, 450, 1200), (1.0, 0.2, 0.1)  # Of each rung: features, and trials.
_SEARCHED_SAMPLES, _FINAL_SAMPLES = 50_000, 300_000
# Up to this many samples one held-out quarter is too little evidence, and each takes its turn.
_SHORT, _FOLDS = 4000, 4
_ORIGINS, _STEPS, _LEAD_IN = 8, 5000, 50
_BATCH = 4
# The finalists trail the best by at most this in log squared error, and have this many samples
# between them to be fitted to.
_CLOSE, _MOST_FINALISTS, _FINALIST_SAMPLES = 1.0, 16, 150_000
# The gain in log error that twice the members are expected to bring on new data, for one fold.
# A record that needs several is so short that the winner of a search owes more to chance.
_LUCK = 0.05
# Models this close in log squared error are told apart by how they behave under a louder input.
_TIED, _MOST_TIED, _LOUDER = 0.2, 8, 1.6
_RUINED = 1.0  # A loss of score by which a fit to all the data has become unstable.


class Candidate(NamedTuple):
    key: tuple[Any, ...]  # Its family and hyperparameters.
    models: tuple[Model, ...]  # One for each fold.
    fault: EchofoldError | None = None


class Choice(NamedTuple):
    predictor: Predictor
    errors: SimulationErrors
    models: list[Model]  # Best first.


@dataclass(eq=False)
class _Resuming:
    """A family whose trials go on from where those with the same hyperparameters stopped."""

    family: Family
    folds: int
    adapt: Callable[[Model], Model]
    trained: dict[tuple[Any, ...], Candidate]

    def __getattr__(self, name: str) -> Any:
        return getattr(self.family, name)

    def model(self, params: Params, size: int, seed: int) -> Candidate:
        key = (self.family, *sorted(params.items()))
        fresh = Candidate(key, (self.adapt(self.family.model(params, size, seed)),) * self.folds)
        if not (earlier := self.trained.get(key)):
            return fresh
        return fresh._replace(models=tuple(map(self.family.resumed, fresh.models, earlier.models)))


@dataclass(eq=False)
class Chooser:
    records: list[Floats]  # (time, channel): the outputs, then the inputs.
    outputs: int
    effort: float
    rng: np.random.Generator
    advance: Advance
    _trained: dict[tuple[Any, ...], Candidate] = field(default_factory=dict)
    _scores: dict[tuple[Any, ...], float] = field(default_factory=dict)

    def __post_init__(self) -> None:
        distinct = [without_repeats(record, self.outputs) for record in self.records]
        records = spread_over(distinct, int(_SEARCHED_SAMPLES * max(1, self.effort**0.5)), 2)
        self.bounds = saturation(self.records, self.outputs)
        record, samples = max(records, key=len), sum(map(len, records))
        if samples < _FEWEST_SAMPLES or len(record) < _FEWEST_SAMPLES // 4:
            raise DataError(
                f"Too few samples: {samples}, and {len(record)} in the longest run, where "
                f"{_FEWEST_SAMPLES} and {_FEWEST_SAMPLES // 4} are needed. Rows are time steps."
            )
        sizes = self.outputs, record.shape[1], samples, len(record)
        self.traits = Traits(*sizes, period_of(record[:, : self.outputs]))
        self.lead = min(_LEAD_IN, len(record) // 8)
        # What is left of a record with repeats shows each condition only once, so all of it counts.
        short = samples**2 <= _SHORT * min(sum(map(len, self.records)), _FOLDS * samples)
        quarters = range(0 if short else _FOLDS - 1, _FOLDS)
        folds = [self._fold(records, quarter) for quarter in quarters]
        self.folds = [fold for fold in folds if not np.isnan(fold.truth).all()]
        if not self.folds:
            raise DataError("The last quarter has no outputs to validate on. Leave those rows out.")

    def search(self, kinds: Sequence[type[Family]], adapt: Callable[[Model], Model]) -> Choice:
        traits = self.traits
        with suppress(DataError):  # The outputs are too sparse for an autoregression.
            traits = replace(
                traits, error=max(Linear()._tune(self.folds[-1])[1].first_error, 1e-16)
            )
        suited = (family for kind in kinds if (family := kind(traits)).suits())
        families: list[Any] = [_Resuming(f, len(self.folds), adapt, self._trained) for f in suited]
        search = Search(self._objective, self.rng, _BATCH, advance=self.advance)
        trials = search.run(families, self._rungs())
        return self._choose(trials, lambda t: t.family.model(t.params, t.size, t.seed).models)

    def among(self, models: Sequence[Model]) -> Choice:
        """The best of some models, alone."""
        tried = self._objective(
            [Candidate((m,) * len(self.folds), (m,) * len(self.folds)) for m in models]
        )
        best, scores = max(tried, key=lambda found: found[1].score)
        return self._choose([Trial(best, scores, None, {}, 0, 0)], lambda _: best.key)

    def _fold(self, records: list[Floats], quarter: int) -> ValidationSet:
        spans = spans_between(records, quarter / _FOLDS, (quarter + 1) / _FOLDS, self.lead)
        steps, deviations = 1 + longest(spans) * 3 // 4, deviations_of(records, self.outputs)
        origins = max(_ORIGINS, min(len(spans), _ORIGINS**2))
        runs = FreeRuns.of(records, spans, origins, min(steps, _STEPS), deviations)
        return replace(runs, lead=self.lead)

    def _rungs(self) -> list[Rung]:
        sizes = np.minimum(np.multiply(_SIZES, self.effort**0.35), np.multiply(_SIZES, [1, 2, 2]))
        sizes, shares = (
            sizes.clip(8, self.traits.samples // 3),
            np.multiply(_SHARES, self.effort**0.6),
        )
        # Trials on a short record are cheap, and each says less.
        shares[0] *= 2 if len(self.folds) > 1 and self.traits.samples < _SHORT / 2 else 1
        return [Rung(int(size), share) for size, share in zip(sizes, shares, strict=True)]

    def _objective(self, candidates: list[Candidate]) -> list[tuple[Candidate, Scores]]:
        found = thread_map(self._validated, candidates)
        for own, scores in found:
            if scores.score > self._scores.get(own.key, FAILED):
                self._trained[own.key], self._scores[own.key] = own, scores.score
        return found

    def _validated(self, candidate: Candidate) -> tuple[Candidate, Scores]:
        try:
            tuned = [m._tune(fold) for m, fold in zip(candidate.models, self.folds, strict=True)]
        except EchofoldError as error:  # It is unstable, or the gaps leave it no examples.
            return candidate._replace(fault=error), Scores()
        score = -np.log(np.mean([np.exp(-scores.score) for _, scores in tuned]))
        return candidate._replace(models=tuple(model for model, _ in tuned)), Scores(float(score))

    def _choose(self, trials: list[Trial], final: Callable[[Trial], Sequence[Model]]) -> Choice:
        if fault := trials[0].model.fault:
            raise fault
        finalists = self._finalists(trials)
        trained = thread_map(self._in_folds, finalists)
        members = self._members(trained)
        in_folds = [
            TrimmedMean(own, self.bounds)
            for own in zip(*(trained[i] for i in members), strict=True)
        ]
        errors = SimulationErrors.of(in_folds, self.folds, self.lead)
        self.advance()
        # Where training goes on from each fold's weights, each fold gives a model of its own.
        jobs = {
            model: (model, earlier, fold)
            for i in members
            for model, earlier, fold in zip(
                final(finalists[i]), trained[i], self.folds, strict=True
            )
        }.values()
        predictor = TrimmedMean(
            tuple(thread_map(lambda job: self._refitted(*job), jobs)), self.bounds
        )
        self.advance()
        return Choice(predictor, errors, [finalists[i].model.models[-1] for i in members])

    def _finalists(self, trials: list[Trial]) -> list[Trial]:
        best = {trial.model.key: trial for trial in reversed(trials)}
        close = [t for t in trials if t is best[t.model.key] and t.score > trials[0].score - _CLOSE]
        tied = sum(trial.score > trials[0].score - _TIED for trial in close)
        return close[: max(self._most_members, min(tied, _MOST_TIED))]

    @property
    def _most_members(self) -> int:
        paid = _FINALIST_SAMPLES * self.effort**0.5 / self.traits.samples
        return int(np.clip(paid, 1, max(2, _MOST_FINALISTS * self.effort**0.5)))

    def _in_folds(self, trial: Trial) -> list[Predictor]:
        pairs = zip(trial.model.models, self.folds, strict=True)
        return [model.train(fold.training(), self.outputs) for model, fold in pairs]

    def _members(self, trained: list[list[Predictor]]) -> list[int]:
        """The few of the finalists whose trimmed mean has the least error."""

        def errors_of(predictors: list[Predictor]) -> Floats:
            tests = (
                f.backtest(f.forecast(p).values)
                for f, p in zip(self.folds, predictors, strict=True)
            )
            return np.concatenate([test.errors[~np.isnan(test.errors)] for test in tests])

        errors = thread_map(errors_of, trained)
        losses = np.log([np.mean(own**2) + 1e-300 for own in errors])
        order, tied = np.argsort(losses).tolist(), int(np.sum(losses < losses.min() + _TIED))
        if tied > 2:
            strays = _disagreement([trained[i][-1] for i in order[:tied]], self.folds[-1])
            order[:tied] = [order[i] for i in np.argsort(strays)]
        del order[self._most_members :]

        def loss(count: int) -> float:
            joint = trimmed_mean([errors[i] for i in order[:count]])
            return float(
                np.log(np.mean(joint**2) + 1e-300) - _LUCK * len(self.folds) * np.log2(count)
            )

        return order[: min(range(1, len(order) + 1), key=loss)]

    def _refitted(self, model: Model, earlier: Predictor, fold: ValidationSet) -> Predictor:
        """On all the data, unless it then does worse on samples that it has seen."""
        records = spread_over(self.records, int(_FINAL_SAMPLES * max(1, self.effort)))
        with suppress(EchofoldError):
            found = model.train(records, self.outputs)
            if fold.evaluate(found).score > fold.evaluate(earlier).score - _RUINED:
                return found
        return earlier


def _disagreement(predictors: list[Predictor], fold: ValidationSet) -> Floats:
    """How far each strays from their median beyond the data, where no truth is known."""
    centre = fold.inputs.mean(axis=(0, 1))
    louder = replace(fold, inputs=centre + _LOUDER * (fold.inputs - centre))
    runs = np.array([louder.forecast(predictor).values for predictor in predictors])
    strays = (runs - np.median(runs, axis=0)) / np.where(fold.deviations, fold.deviations, np.inf)
    return np.mean(strays**2, axis=(1, 2, 3))
