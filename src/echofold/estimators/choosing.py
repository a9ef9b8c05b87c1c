"""From training runs to the models that simulate them best, judged on their free-run error."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np

from echofold.auto.families import Family
from echofold.estimators.experiments import Experiment
from echofold.estimators.members import best_members, finalists, reliable
from echofold.estimators.simulation import DeferredErrors, SimulationErrors
from echofold.models.base import Model
from echofold.models.linear import Linear
from echofold.predictors.base import Predictor
from echofold.predictors.trimmed import TrimmedMean
from echofold.selection.scores import FAILED, Scores
from echofold.selection.search import Params, Rung, Search, Trial
from echofold.selection.splits import ValidationSet, spread_over
from echofold.support.errors import DataError, EchofoldError
from echofold.support.progress import Advance
from echofold.support.threads import thread_map

_SIZES, _SHARES = np.array([150, 450, 1200]), np.array([1.0, 0.2, 0.1])  # Features, and trials.
STAGES = len(_SIZES) + 2

_BATCH = 4
_VERY_SHORT = (
    2000  # Samples. Trials are then cheap, and each says less, so there are twice as many.
)
_FINAL_SAMPLES = 300_000
_RUINED = 1.0  # A loss of score by which a fit to all the data has become unstable.


class Choice(NamedTuple):
    predictor: Predictor
    errors: SimulationErrors | DeferredErrors
    best: Model
    members: int


class _Candidate(NamedTuple):
    key: tuple[Any, ...]  # Its family and hyperparameters.
    models: tuple[Model, ...]  # One for each fold.
    fault: EchofoldError | None = None


def best_of(models: Sequence[Model], experiment: Experiment) -> Choice:
    """One of some models, alone. Its errors are measured only once they are asked for."""
    best = models[0]
    if models[1:]:
        candidates = (_Candidate((), (model,) * len(experiment.folds)) for model in models)
        scores = [_validated(own, experiment.folds)[1].score for own in candidates]
        best = models[int(np.argmax(scores))]
    trained = best.train(experiment.records, experiment.outputs)
    return Choice(
        TrimmedMean((trained,), experiment.bounds),
        DeferredErrors(best.clone(), experiment),
        best,
        1,
    )


def _validated(candidate: _Candidate, folds: list[ValidationSet]) -> tuple[_Candidate, Scores]:
    try:
        tuned = [model._tune(fold) for model, fold in zip(candidate.models, folds, strict=True)]
    except EchofoldError as error:  # It is unstable, or the gaps leave it no examples.
        return candidate._replace(fault=error), Scores()
    score = -np.log(np.mean([np.exp(-scores.score) for _, scores in tuned]))
    return candidate._replace(models=tuple(model for model, _ in tuned)), Scores(float(score))


@dataclass(eq=False)
class _Resuming:
    """A family whose trials go on from the best so far with the same hyperparameters."""

    family: Family
    folds: int
    adapt: Callable[[Model], Model]
    best: dict[tuple[Any, ...], tuple[_Candidate, Scores]]

    def __getattr__(self, name: str) -> Any:
        return getattr(self.family, name)

    def model(self, params: Params, size: int, seed: int) -> _Candidate:
        key = (self.family, *sorted(params.items()))
        fresh = (self.adapt(self.family.model(params, size, seed)),) * self.folds
        if key not in self.best:
            return _Candidate(key, fresh)
        return _Candidate(key, tuple(map(self.family.resumed, fresh, self.best[key][0].models)))


@dataclass(eq=False)
class Chooser:
    experiment: Experiment
    effort: float
    rng: np.random.Generator
    advance: Advance
    _best: dict[tuple[Any, ...], tuple[_Candidate, Scores]] = field(default_factory=dict)

    def choose(self, kinds: Sequence[type[Family]], adapt: Callable[[Model], Model]) -> Choice:
        trials, experiment = self._search(kinds, adapt), self.experiment
        if fault := trials[0].model.fault:
            raise fault
        best = {trial.model.key: trial for trial in reversed(trials)}
        distinct = [trial for trial in trials if trial is best[trial.model.key]]
        close, most = finalists(distinct, experiment.traits.samples, self.effort)
        trained = thread_map(lambda trial: experiment.train(trial.model.models), close)
        members = best_members(trained, experiment.folds, most)
        errors = SimulationErrors.of([trained[i] for i in members], experiment)
        self.advance()
        jobs = [job for i in members for job in self._final_jobs(close[i], trained[i])]
        refitted = thread_map(lambda job: self._refitted(*job), jobs)
        kept = reliable(refitted, experiment, errors.rmse)
        self.advance()
        first = jobs[refitted.index(kept[0])][0]
        return Choice(TrimmedMean(kept, experiment.bounds), errors, first, len(kept))

    def _search(
        self, kinds: Sequence[type[Family]], adapt: Callable[[Model], Model]
    ) -> list[Trial]:
        traits, folds = self.experiment.traits, self.experiment.folds
        with suppress(DataError):  # The outputs are too sparse for an autoregression.
            error = Linear()._tune(folds[-1])[1].first_error
            traits = replace(traits, error=max(error, 1e-16))
        suited = (family for kind in kinds if (family := kind(traits)).suits())
        families: list[Any] = [_Resuming(own, len(folds), adapt, self._best) for own in suited]
        search = Search(self._objective, self.rng, _BATCH, advance=self.advance)
        return search.run(families, self._rungs())

    def _rungs(self) -> list[Rung]:
        samples, shares = self.experiment.traits.samples, _SHARES * self.effort**0.6
        sizes = np.minimum(_SIZES * self.effort**0.35, _SIZES * [1, 2, 2]).clip(8, samples // 3)
        shares[0] *= 2 if samples < _VERY_SHORT else 1
        return [Rung(int(size), share) for size, share in zip(sizes, shares, strict=True)]

    def _objective(self, candidates: list[_Candidate]) -> list[tuple[_Candidate, Scores]]:
        found = thread_map(lambda own: _validated(own, self.experiment.folds), candidates)
        for own, scores in found:
            if scores.score > (self._best[own.key][1].score if own.key in self._best else FAILED):
                self._best[own.key] = own, scores
        return found

    def _final_jobs(self, trial: Trial, trained: list[Predictor]) -> list[tuple[Any, ...]]:
        """Where training goes on from each fold's weights, each fold gives a model of its own."""
        models = trial.family.model(trial.params, trial.size, trial.seed).models
        jobs = zip(models, trained, self.experiment.folds, strict=True)
        distinct = {job[0]: job for job in jobs}.values()
        return [(trial.family.final(model), *rest) for model, *rest in distinct]

    def _refitted(self, model: Model, earlier: Predictor, fold: ValidationSet) -> Predictor:
        """On all the data, unless it then does worse on samples that it has seen."""
        records = spread_over(self.experiment.records, int(_FINAL_SAMPLES * max(1, self.effort)))
        with suppress(EchofoldError):
            found = model.train(records, self.experiment.outputs)
            if fold.evaluate(found).score > fold.evaluate(earlier).score - _RUINED:
                return found
        return earlier
