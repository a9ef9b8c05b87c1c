"""Ensemble selection: which of the best trials go into the trimmed mean."""

from dataclasses import replace

import numpy as np

from echofold.estimators.experiments import Experiment
from echofold.estimators.simulation import simulated
from echofold.predictors.base import Predictor
from echofold.predictors.trimmed import trimmed_mean
from echofold.selection.search import Trial
from echofold.selection.splits import ValidationSet
from echofold.support.arrays import Floats
from echofold.support.threads import thread_map

# Finalists trail the best by at most this in log squared error. The members have this many samples
# between them to be fitted to.
_CLOSE, _MOST_MEMBERS, _MEMBER_SAMPLES = 1.0, 16, 150_000
# The gain in log error that twice the members are expected to bring on new data, for each fold.
# A record that needs several is so short that the winner of a search owes more to chance.
_LUCK = 0.05
# Models this close in log squared error are told apart by how they behave under a louder input.
_TIED, _MOST_TIED, _LOUDER = 0.2, 8, 2.0
# A member drifts if its squared error over a whole training run, of up to this many samples, is
# this many times the held-out error.
_LONGEST_RUN, _DRIFT, _FEWEST_KEPT = 50_000, 2.0, 3


def finalists(ranked: list[Trial], samples: int, effort: float) -> tuple[list[Trial], int]:
    """The trials to choose among, and how many of them the effort pays for."""
    paid = _MEMBER_SAMPLES * effort**0.5 / samples
    most = int(np.clip(paid, 1, max(2, _MOST_MEMBERS * effort**0.5)))
    close = [trial for trial in ranked if trial.score > ranked[0].score - _CLOSE]
    tied = sum(trial.score > ranked[0].score - _TIED for trial in close)
    return close[: max(most, min(tied, _MOST_TIED))], most


def best_members(
    trained: list[list[Predictor]], folds: list[ValidationSet], most: int
) -> list[int]:
    """The few whose trimmed mean has the least error, from a predictor of each for each fold."""
    errors = thread_map(lambda own: _errors(own, folds), trained)
    losses = np.array([_log_loss(own) for own in errors])
    order, tied = np.argsort(losses).tolist(), int(np.sum(losses < losses.min() + _TIED))
    if tied > 2:
        strays = _disagreement([trained[i][-1] for i in order[:tied]], folds[-1])
        order[:tied] = [order[i] for i in np.argsort(strays)]

    def loss(count: int) -> float:
        joint = trimmed_mean([errors[i] for i in order[:count]])
        return _log_loss(joint) - _LUCK * len(folds) * float(np.log2(count))

    return order[: min(range(1, min(most, len(order)) + 1), key=loss)]


def reliable(
    members: list[Predictor], experiment: Experiment, rmse: Floats
) -> tuple[Predictor, ...]:
    """Without those that diverge under a louder input, or drift in runs longer than validated."""
    fold, record = experiment.folds[-1], max(experiment.records, key=len)[:_LONGEST_RUN]
    truth, inputs = np.hsplit(record, [experiment.outputs])
    units = np.where(fold.deviations, fold.deviations, np.inf)

    def error(member: Predictor) -> float:
        found = simulated(member, truth[: experiment.lead], inputs).values
        errors = (found.clip(*experiment.bounds) - truth) / units
        return float(np.nansum(errors**2) / max(1, np.isfinite(errors).sum()))

    errors, allowed = np.array(thread_map(error, members)), _DRIFT * np.mean((rmse / units) ** 2)
    steady = [members[i] for i in np.argsort(errors)[: max(_FEWEST_KEPT, sum(errors <= allowed))]]
    lasting = [m for m in steady if _louder(fold).forecast(m).stable_steps.min() == fold.steps]
    # Where most leave their range, that is what the system does.
    return tuple(lasting if 3 * len(lasting) >= len(steady) else steady)


def _louder(fold: ValidationSet) -> ValidationSet:
    centre = fold.inputs.mean(axis=(0, 1))
    return replace(fold, inputs=centre + _LOUDER * (fold.inputs - centre))


def _errors(predictors: list[Predictor], folds: list[ValidationSet]) -> Floats:
    pairs = zip(folds, predictors, strict=True)
    tests = (fold.backtest(fold.forecast(own).values) for fold, own in pairs)
    return np.concatenate([test.errors[~np.isnan(test.errors)] for test in tests])


def _log_loss(errors: Floats) -> float:
    return float(np.log(np.mean(errors**2) + 1e-300))


def _disagreement(predictors: list[Predictor], fold: ValidationSet) -> Floats:
    """How far each strays from their median beyond the data, where no truth is known."""
    runs = np.array([_louder(fold).forecast(predictor).values for predictor in predictors])
    strays = (runs - np.median(runs, axis=0)) / np.where(fold.deviations, fold.deviations, np.inf)
    return np.mean(strays**2, axis=(1, 2, 3))
