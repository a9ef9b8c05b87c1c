"""Ensemble selection: joining the finalists into one closed loop, with as many as help."""

from collections.abc import Sequence

import numpy as np

from echofold.auto import defaults
from echofold.auto.folds import Folds
from echofold.models.base import Model
from echofold.predictors.base import Predictor
from echofold.selection.scores import CLEAN_SCORE, FAILED, deviations_of
from echofold.selection.search import Trial
from echofold.selection.splits import ValidationSet, spans_between
from echofold.support.arrays import Floats
from echofold.support.threads import thread_map


def finalists(ranked: list[Trial], variables: int, effort: float) -> list[Model]:
    """The best, as many as the effort pays for, with two for each family that came close."""
    close = [trial for trial in ranked if trial.score > ranked[0].score - defaults.CLOSE_SCORE]
    families = dict.fromkeys(trial.family for trial in close)
    first = [t.model for family in families for t in [t for t in close if t.family == family][:2]]
    models = list(dict.fromkeys(first + [trial.model for trial in ranked if trial.score > FAILED]))
    work = np.cumsum([model._cost(variables) for model in models])
    affordable = (work <= defaults.FINALIST_PRODUCTS * effort).sum()
    return models[: max(2, min(affordable, round(defaults.FINALISTS * effort**0.4)))]


def best_joined(
    models: list[Model], folds: Folds, steps: int
) -> tuple[list[Model], list[Predictor]]:
    """Test the finalists on every fold. Returns the best few, and their joined loop in each."""
    sets, fitted = folds.brief_sets(defaults.FOLD_ORIGINS, steps), folds.train(models)

    def loops_of(members: Sequence[int]) -> list[Predictor]:
        by_fold = zip(*(fitted[i] for i in members), strict=True)
        return [first.joined(rest) for first, *rest in by_fold]

    def score(members: Sequence[int]) -> float:
        pairs = zip(sets, loops_of(members), strict=True)
        return float(np.mean([held.evaluate(loop).score for held, loop in pairs]))

    singles: list[tuple[int, ...]] = [(i,) for i, loops in enumerate(fitted) if loops]
    scores = dict(zip(singles, thread_map(score, singles), strict=True))
    order = [i for (i,) in sorted(singles, key=lambda single: -scores[single])]
    groups = {tuple(j for j in order if fitted[i][0].joins(fitted[j][0])) for i in order}
    options = sorted({group[:count] for group in groups for count in (2, 4, None) if group[1:]})
    scores |= zip(options, thread_map(score, options), strict=True)
    best = max(scores, key=lambda own: scores[own] + defaults.LUCK * np.log2(len(own)), default=())
    return [models[i] for i in best], loops_of(best)


def steadily_joined(members: list[Predictor], records: list[Floats], variables: int) -> Predictor:
    """Without any that this fit has tipped into instability, though it passed on other data."""
    if members[1:]:
        own = [max(records, key=len)[-2000:]]
        spans = spans_between(own, 0, 1, max(member.needs for member in members))
        sizes = defaults.ORIGINS[0], min(defaults.SEARCH_STEPS, 1 + len(own[0]) // 4)
        seen = ValidationSet.of(own, spans, *sizes, deviations_of(own, variables))
        scores = [found.score for found in thread_map(seen.evaluate, members)]
        # Only on clean data does a score on the training samples say anything of a model.
        least = max(scores) * defaults.UNSTABLE_SHARE if max(scores) > CLEAN_SCORE else -np.inf
        members = [member for member, score in zip(members, scores, strict=True) if score >= least]
    return members[0].joined(members[1:])
