"""Independently fitted models of a series, each checked against it before it is believed."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import chain, cycle, islice, zip_longest
from typing import cast

import numpy as np

from echofold.analysis.tangents import along_data, in_free_runs
from echofold.auto.folds import Folds
from echofold.models.forecaster import Forecaster
from echofold.predictors.closed_loop import ClosedLoop
from echofold.selection.search import Trial
from echofold.selection.splits import ValidationSet, longest, spans_between
from echofold.support.arrays import Floats
from echofold.support.errors import EchofoldError
from echofold.support.tasks import task_map

MEMBERS = 5
_CLOSE = 0.8  # Of the best score. A model with less has missed part of the dynamics.
_ORIGINS, _STEPS = 48, 1000
_RUNS, _RUN_STEPS = 16, (300, 3000)
# In deviations. A fixed point is 0.8 from the data, and two halves of a record 0.05 to 0.2 apart.
_FAITHFUL = 0.25
# A rare event that the data show only a few times can throw out a model that is otherwise right.
# So a run counts until it diverges, if most get this far, which is well past a forecast's end.
_LASTING, _MARGIN = 0.4, 0.5


@dataclass(frozen=True, eq=False)
class Member:
    """A model that was fitted without one part of the data. Rates are for each step."""

    errors: Floats  # By lead time, the median error on that part, in deviations.
    horizon: float  # The median valid steps there, or as many as could be scored.
    runs: Floats  # (run, step, variable): free runs, once clear of the data. NaN after divergence.
    misfit: float  # Between those and the data. Infinite if most of them diverged.
    along: Floats  # (interval, exponent), along the data.
    free: Floats  # The largest exponent of each of some longer runs. None unless it is faithful.

    @property
    def faithful(self) -> bool:
        return self.misfit < _FAITHFUL

    @property
    def growth(self) -> float:
        """The e-folds by which its forecasts' errors grew."""
        return float(np.log(np.median(self.errors[len(self.errors) // 2 :]) / self.errors[0]))


def members_of(
    trials: Sequence[Trial], folds: Folds, count: int, rng: np.random.Generator
) -> list[Member]:
    """The best of each family that came close, each with its own weights and its own data.

    As many again are fitted if fewer than half of them reproduce the data.
    """
    close = [t for t in trials if t.score >= min(_CLOSE * trials[0].score, trials[0].score)]
    by_family = [
        [t for t in close if t.family == f] for f in dict.fromkeys(t.family for t in close)
    ]
    mixed = cycle(filter(None, chain.from_iterable(zip_longest(*by_family))))
    members: list[Member] = []
    for _ in range(2):
        jobs = [
            (_reseeded(trial.model, rng), folds, place, count)
            for place, trial in enumerate(islice(mixed, MEMBERS))
        ]
        members += filter(None, task_map(_measured, jobs))
        if 2 * sum(member.faithful for member in members) > MEMBERS:
            break
    return members


def _reseeded(model: Forecaster, rng: np.random.Generator) -> Forecaster:
    return model.clone(random_state=int(rng.integers(2**31)), margin=max(model.margin, _MARGIN))


def _measured(job: tuple[Forecaster, Folds, int, int]) -> Member | None:
    model, folds, place, count = job
    records, traits = folds.records, folds.traits
    spans = spans_between(records, place / MEMBERS, (place + 1) / MEMBERS, traits.window)
    steps = min(_STEPS, 1 + 2 * longest(spans) // 3)
    held = ValidationSet.of(records, spans, _ORIGINS, steps, folds.deviations)
    try:
        loop = cast(ClosedLoop, model.train(held.training(), traits.variables))
        return _member(loop, held, traits.period, count)
    except EchofoldError:  # The gaps leave too little to learn from or to follow.
        return None


def _member(loop: ClosedLoop, held: ValidationSet, period: int, count: int) -> Member | None:
    test, record = held.backtest(held.forecast(loop).values), max(held.records, key=len)
    sizes = np.ma.masked_invalid(np.sqrt((test.errors**2).mean(axis=2)))
    errors = np.ma.median(sizes, axis=0).compressed().clip(1e-16)
    horizon = max(1.0, float(np.median(test.valid_steps())))
    state = loop.synchronize(record, np.linspace(loop.needs, len(record), _RUNS).astype(int))
    starts, steps = loop.flattened(state), int(np.clip(6 * max(horizon, period), *_RUN_STEPS))
    values, stable_steps = loop.roll(state, np.full((_RUNS, steps, record.shape[1]), np.nan))
    stayed = np.arange(steps)[:, None] < stable_steps[:, None, None]
    runs = np.where(stayed, values, np.nan)[:, steps // 4 :]
    lasts = np.median(stable_steps) >= steps * _LASTING
    distance = misfit(record, runs, max(1, min(period // 6, steps // 20))) if lasts else np.inf
    along = along_data(loop, held.records, min(count, starts.shape[1]))
    if not (len(errors) and len(along) >= 10):
        return None
    free = in_free_runs(loop, starts[::4] if distance < _FAITHFUL else starts[:0], along)
    return Member(errors, horizon, runs, distance, along, free)


def misfit(record: Floats, runs: Floats, lag: int) -> float:
    """The sliced Wasserstein distance between delay vectors of the data and of some runs.

    So it sees the shape of an attractor and the speed of motion on it, as well as the histogram.
    """
    lag = min(lag, len(record) // 8)
    axes = np.random.default_rng(0).standard_normal((3 * record.shape[1], 24))
    axes /= np.linalg.norm(axes, axis=0)

    def quantiles(paths: Floats) -> Floats:
        shifted = [paths[:, k * lag :][:, : paths.shape[1] - 2 * lag] for k in range(3)]
        vectors = np.dstack(shifted).reshape(-1, len(axes))
        complete = vectors[~np.isnan(vectors).any(axis=1)]
        return np.quantile(complete @ axes, np.linspace(0.01, 0.99, 50), axis=0)

    return float(np.abs(quantiles(record[None]) - quantiles(runs)).mean())
