"""Training a ridge readout, and settling its penalty where that is left open."""

from collections.abc import Callable
from dataclasses import replace
from functools import cache, partial
from typing import Any, NamedTuple

import numpy as np

from echofold.engine.running import State, stacked
from echofold.models.holdout import CLEAN_SKILL, Holdout, spans_between
from echofold.predictors.closed_loop import ClosedLoop
from echofold.readouts.examples import Examples
from echofold.readouts.ridge import Ridge
from echofold.readouts.summary import Summary
from echofold.support.arrays import Floats
from echofold.support.threads import thread_map

LOWEST_PENALTY = 1e-28

_TUNING_ORIGINS, _TUNING_HORIZON = 32, 150

# Fits after the first, each crossing the gaps on the predictions of the one before.
_GAP_REFITS = 2

# A loss of this share of the skill means that the loop has become unstable.
_COLLAPSE = 0.2
_LONG_RUN = 2000


class Tuned(NamedTuple):
    """A penalty, and how the model trained with it did on a holdout."""

    skill: float
    penalty: float
    summary: Summary
    loop: ClosedLoop
    runs_away: bool
    first_error: float  # One step ahead, in standard units.


# Levels of training noise worth trying, given how a model did without any.
Noises = Callable[[Tuned], list[float]]


def no_noise(_: Tuned) -> list[float]:
    return []


def noise_if_unsteady(quiet: Tuned) -> list[float]:
    """Noise the size of its own errors shows a model the states that it will stray into."""
    return [quiet.first_error] * quiet.runs_away


def three_noises(quiet: Tuned) -> list[float]:
    """More steadies a loop that sees only part of a system. Less allows a smaller error."""
    return [quiet.first_error * share for share in (30, 1, 0.01)]


def train_ridge(
    ridge: Ridge, examples: Examples, records: list[Floats], noises: Noises = no_noise
) -> dict[str, Any]:
    """The fitted attributes of a forecaster. `noises` are tried where the penalty is open."""
    with ridge.threads(examples.network):
        for _ in range(1 + _GAP_REFITS * examples.need_filler):
            if ridge.penalty is None:
                tried = no_noise if examples.filler else noises
                examples, summary, penalty = _tune(ridge, examples, records, tried)
            else:
                summary, penalty = ridge.summarise(examples, ridge.penalty), float(ridge.penalty)
            head = examples.filler = ridge.solve(
                summary, examples.network, penalty, examples.device
            )
        if ridge.refine:
            head = ridge.refined(head, examples, penalty)
    fitted = {"summary_": summary, "penalty_": penalty, "noise_": examples.noise}
    if not (examples.has_gaps or examples.noise):  # Training has just received the record as it is.
        fitted["end_"] = stacked([examples.states[-1]])
    return fitted | {"predictor_": ClosedLoop.of(examples, head)}


def _tune(
    ridge: Ridge, examples: Examples, records: list[Floats], noises: Noises
) -> tuple[Examples, Summary, float]:
    """Choose on the last fifth of the data, and then fold that into the summary too."""
    spans = spans_between(records, 0.8, 1, examples.washout + examples.network.window)
    horizon = min(_TUNING_HORIZON, 1 + max(span.stop - span.start for span in spans) // 3)
    holdout = Holdout.of(records, examples.variables, spans, _TUNING_ORIGINS, horizon)
    best = tune_penalty(ridge, examples, holdout, LOWEST_PENALTY)
    tried = [(examples, best)]
    for noisy in (replace(examples, noise=noise) for noise in noises(best)):
        tried.append((noisy, tune_penalty(ridge, noisy, holdout, LOWEST_PENALTY)))
    tried.sort(key=lambda pair: -pair[1].skill)
    lasting = (pair for pair in tried if len(tried) == 1 or _lasts(pair[1], holdout))
    examples, best = next(lasting, tried[0])
    summary = ridge.summarise(examples.only(holdout.held()), best.penalty, best.summary)
    return examples, summary, _still_steady(ridge, summary, best, holdout, examples.device)


def _lasts(tuned: Tuned, holdout: Holdout) -> bool:
    """From the tiny errors of clean data, an instability takes longer than the holdout to show."""
    variables = holdout.truth.shape[2]
    if tuned.skill < CLEAN_SKILL or holdout.future.shape[2] > variables:
        return True
    few = State(*(array[:: 1 + len(array) // 8] for array in holdout.synchronize(tuned.loop)))
    run = tuned.loop.roll(few, np.full((len(few.units), _LONG_RUN, variables), np.nan))
    return bool(run.stable_steps.min() == _LONG_RUN)


def _still_steady(
    ridge: Ridge, summary: Summary, tuned: Tuned, holdout: Holdout, device: str
) -> float:
    """The tuned penalty, raised if need be: it lies near an edge, and more data can move that."""
    places, scale = holdout.synchronize(tuned.loop), tuned.loop.deviations

    @cache
    def skill(penalty: float) -> float:
        loop = replace(tuned.loop, head=ridge.solve(summary, tuned.loop.network, penalty, device))
        return holdout.skill(loop.roll(places, holdout.future), scale)

    if skill(tuned.penalty) > tuned.skill - _COLLAPSE * abs(tuned.skill):
        return tuned.penalty
    return max((tuned.penalty * 100.0**power for power in range(6)), key=skill)


def tune_penalty(ridge: Ridge, examples: Examples, holdout: Holdout, lowest: float) -> Tuned:
    """Train outside the holdout, with the penalty from `lowest` up that forecasts it best.

    One summary and one pass to the origins serve every penalty.
    """
    summary = ridge.summarise(examples.only(holdout.kept()), lowest)
    solve = partial(ridge.solve, summary, examples.network, device=examples.device)
    cautious = ClosedLoop.of(examples, examples.filler or solve(1e-3))
    places, scale = holdout.synchronize(cautious), cautious.deviations

    def attempt(penalty: float) -> Tuned:
        loop = replace(cautious, head=solve(penalty))
        forecast = loop.roll(places, holdout.future)
        first_errors = np.nan_to_num((forecast.values - holdout.truth)[:, 0] / scale)
        return Tuned(
            holdout.skill(forecast, scale),
            penalty,
            summary,
            loop,
            runs_away=bool(forecast.stable_steps.min() < forecast.values.shape[1]),
            first_error=float(np.sqrt(np.mean(first_errors**2))),
        )

    return _best_of(attempt, lowest, map if ridge.is_wide(examples.network) else thread_map)


def _best_of(attempt: Callable[[float], Tuned], lowest: float, each: Callable[..., Any]) -> Tuned:
    """Scan every third power of ten, then the best one's neighbours. Ties go to the larger."""
    tried: dict[int, Tuned] = {}

    def best(powers: range) -> int:
        new = [power for power in powers if power not in tried]
        tried.update(zip(new, each(attempt, [10.0**power for power in new]), strict=True))
        return max(powers, key=lambda power: tried[power].skill)

    below = int(np.ceil(np.log10(lowest))) - 1
    coarse = best(range(2, below, -3))
    return tried[best(range(coarse + 1, max(coarse - 2, below), -1))]
