"""Choosing a ridge penalty on validation data. One summary of the examples serves every value."""

from collections.abc import Callable
from dataclasses import replace
from functools import cache
from typing import Any, NamedTuple

import numpy as np

from echofold.engine.network import Head
from echofold.engine.running import State
from echofold.predictors.closed_loop import ClosedLoop
from echofold.selection.scores import CLEAN_SCORE, Scores
from echofold.selection.splits import ValidationSet

Solve = Callable[[float], Head]  # The readout weights for a penalty.

_LOWEST_PENALTY = 1e-28
# A loss of this share of the score means that the loop has become unstable.
_COLLAPSE = 0.2
_LONG_RUN = 2000


class Tuned(NamedTuple):
    scores: Scores
    penalty: float
    loop: ClosedLoop
    state: State  # At the origins of the validation set.


def lowest_penalty(validation: ValidationSet) -> float:
    """No useful penalty lies far below the noise, and above that the cheaper solver is safe."""
    return validation.noise**2 * 1e-6 or _LOWEST_PENALTY


def best_penalty(
    score: Callable[[float], float], lowest: float = _LOWEST_PENALTY, each: Callable[..., Any] = map
) -> float:
    """Scan every third power of ten, then the best one's neighbours. Ties go to the larger."""
    tried: dict[int, float] = {}

    def best(powers: range) -> int:
        new = [power for power in powers if power not in tried]
        tried.update(zip(new, each(score, [10.0**power for power in new]), strict=True))
        return max(powers, key=lambda power: tried[power])

    below = int(np.ceil(np.log10(lowest))) - 1
    coarse = best(range(2, below, -3))
    return 10.0 ** best(range(coarse + 1, max(coarse - 2, below), -1))


def tuned_in_closed_loop(
    solve: Solve, cautious: ClosedLoop, validation: ValidationSet, each: Callable[..., Any]
) -> Tuned:
    """One pass to the origins, whose gaps a `cautious` model bridges, serves every penalty."""
    state = validation.synchronize(cautious)

    @cache
    def attempt(penalty: float) -> Tuned:
        loop = replace(cautious, head=solve(penalty))
        return Tuned(validation.evaluate(loop, state), penalty, loop, state)

    lowest = lowest_penalty(validation)
    return attempt(best_penalty(lambda penalty: attempt(penalty).scores.score, lowest, each))


def lasts(tuned: Tuned, validation: ValidationSet) -> bool:
    """From the tiny errors of clean data, an instability takes long to show."""
    if tuned.scores.score < CLEAN_SCORE or validation.inputs.size:
        return True
    few = State(*(array[:: 1 + len(array) // 8] for array in tuned.state))
    future = np.full((len(few.units), _LONG_RUN, validation.truth.shape[2]), np.nan)
    return bool(tuned.loop.roll(few, future).stable_steps.min() == _LONG_RUN)


def steady_penalty(solve: Solve, tuned: Tuned, validation: ValidationSet) -> float:
    """The tuned penalty, raised if need be: it lies near an edge, and more data can move that."""

    @cache
    def score(penalty: float) -> float:
        return validation.evaluate(replace(tuned.loop, head=solve(penalty)), tuned.state).score

    if score(tuned.penalty) > tuned.scores.score - _COLLAPSE * abs(tuned.scores.score):
        return tuned.penalty
    return max((tuned.penalty * 100.0**power for power in range(6)), key=score)
