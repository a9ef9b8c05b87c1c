"""Joining the finalists into one closed loop, and finding how many of them help."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from echofold.auto.folds import Folds
from echofold.auto.trials import Bench, Candidate
from echofold.engine.assimilation import Noise
from echofold.engine.joining import join, join_states
from echofold.models.forecaster import Forecaster
from echofold.models.holdout import CLEAN_SKILL, FAILED, Holdout, spans_between
from echofold.models.tracking import TrackingLoop
from echofold.predictors.closed_loop import ClosedLoop
from echofold.support.arrays import Floats
from echofold.support.threads import thread_map

# The finalists' summed squared sizes, which is what fitting them costs, at an effort of 1.
_WORK = 4.2 * 1400**2
_MOST_FINALISTS = 9
# Skill on one stretch of data is this uncertain.
_CLOSE = 0.35


def joined(loops: Sequence[ClosedLoop]) -> ClosedLoop:
    """One loop that feeds back the mean of their predictions. All were fitted to the same data."""
    if len(loops) == 1:
        return loops[0]
    network, head = join([loop.network for loop in loops], [loop.head for loop in loops])
    restarts = join_states([loop.restarts for loop in loops])
    washout = max(loop.washout for loop in loops)
    whole = replace(loops[0], network=network, head=head, restarts=restarts, washout=washout)
    noises = [(t.noise.observation, t.noise.process) for t in loops if isinstance(t, TrackingLoop)]
    if isinstance(whole, TrackingLoop):
        return replace(whole, noise=Noise(*np.mean(noises, axis=0)))
    return whole


def finalists(ranked: list[Candidate], effort: float) -> list[Forecaster]:
    """The best, as many as the effort pays for, with places for each family that came close."""
    close = [c for c in ranked if c.skill > ranked[0].skill - _CLOSE]
    families = dict.fromkeys(type(c.entry.family) for c in close)
    placed = [c for f in families for c in [c for c in close if type(c.entry.family) is f][:2]]
    ranked = placed + [c for c in ranked if not any(c is other for other in placed)]
    chosen, work = list[Forecaster](), 0.0
    for skill, _, model, entry in ranked[: max(2, round(_MOST_FINALISTS * effort**0.4))]:
        work += (
            entry.size**2 * entry.family.cost * (1 + model.get_params().get("readout__refine", 0))
        )
        if skill > FAILED and (work <= _WORK * effort or len(chosen) < 2):
            chosen.append(model)
    return chosen


def elect(
    models: list[Forecaster], folds: Folds, bench: Bench
) -> tuple[list[Forecaster], list[ClosedLoop]]:
    """Test the finalists again on every fold. Returns the best committee, and its loop in each."""
    fitted = folds.train(models)
    usable = [i for i, loops in enumerate(fitted) if loops]
    if not usable:
        return [], []

    def loops_of(members: list[int]) -> list[ClosedLoop]:
        return [joined(loops) for loops in zip(*(fitted[i] for i in members), strict=True)]

    def skill(members: list[int]) -> float:
        return folds.skill(loops_of(members), bench.horizon, bench.traits.floor)

    alone = dict(zip(usable, thread_map(skill, [[i] for i in usable]), strict=True))
    order = sorted(usable, key=lambda i: -alone[i])
    # Filtered and plain loops start from different places, so they cannot sit together.
    benches = [
        [i for i in order if type(fitted[i][0]) is kind] for kind in (ClosedLoop, TrackingLoop)
    ]
    options = [b[:n] for b in benches for n in sorted({1, 2, 4, len(b)}) if 0 < n <= len(b)]
    skills = thread_map(lambda option: skill(option) if option[1:] else alone[option[0]], options)
    # A single model's score is the noisier, and it has had more chances to be lucky.
    best = options[int(np.argmax(np.add(skills, [0.05 * np.log2(len(o)) for o in options])))]
    return [models[i] for i in best], loops_of(best)


def seated(ranked: list[Candidate], folds: Folds) -> tuple[list[Forecaster], list[ClosedLoop]]:
    """The best few as a committee with no further test, and its loop in each fold."""
    models = [candidate.model for candidate in ranked[:4] if candidate.skill > FAILED]
    fitted = folds.train(models) if models else []
    return models, [joined(loops) for loops in zip(*fitted, strict=False)]


def steady_ones(loops: list[ClosedLoop], records: list[Floats], variables: int) -> list[ClosedLoop]:
    """Without any that this fit has tipped into instability, though it passed on other data."""
    if len(loops) == 1:
        return loops
    record = max(records, key=len)[-2000:]
    spans = spans_between([record], 0, 1, max(loop.needs for loop in loops))
    holdout = Holdout.of([record], variables, spans, 16, min(150, 1 + len(record) // 4))
    skills = thread_map(lambda loop: holdout.skill(holdout.forecast(loop), loop.deviations), loops)
    # Only on clean data does skill on the training samples say anything of a model.
    least = max(skills) * 0.6 if max(skills) > CLEAN_SKILL else -np.inf
    return [loop for loop, skill in zip(loops, skills, strict=True) if skill >= least]
