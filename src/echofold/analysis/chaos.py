"""Is a series chaotic, and how far can it be predicted?"""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from echofold.analysis.members import members_of
from echofold.analysis.preparing import prepared
from echofold.analysis.result import Analysis, Evidence
from echofold.analysis.saved import of_saved_model
from echofold.analysis.spectrum import rival_exponents
from echofold.analysis.surrogates import surrogate_test
from echofold.analysis.verdict import verdict_of
from echofold.auto.families import FAMILIES, KalmanFiltered
from echofold.auto.folds import Folds
from echofold.auto.forecaster import AutoForecaster
from echofold.auto.search import ReservoirSearch
from echofold.auto.traits import Traits
from echofold.models.forecaster import Forecaster
from echofold.models.linear import Linear, Mean
from echofold.models.records import training_records
from echofold.selection.assessment import Assessment
from echofold.selection.scores import FAILED, deviations_of
from echofold.selection.search import Params
from echofold.support import checks
from echofold.support.arrays import Floats
from echofold.support.errors import SettingError
from echofold.support.progress import Advance, progress
from echofold.support.threads import serial_blas

_SAMPLES, _FEWEST_SAMPLES = 8000, 200
_SEARCH_EFFORT, _SEARCH_STEPS = 0.1, 128  # Exponents need far less than the longest forecast does.
_FILTER_SIZE = 300
_STAGES = 6


class _SmallFilters(KalmanFiltered):
    """A larger filter takes most of the time, and gives the same exponents."""

    def model(self, params: Params, size: int, seed: int) -> Forecaster:
        return super().model(params, min(size, _FILTER_SIZE), seed)


def analyze(y: Any, dt: float | None = None, count: int | None = None, **settings: Any) -> Analysis:
    """Say whether a series is chaotic, and measure its Lyapunov exponents and dimension.

    The series must beat its surrogates. Five models are then fitted independently, and those that
    reproduce it give exponents along the observed trajectory and along their own.

    Args:
        y: Shaped (time,) or (time, variable), a list of such, or a fitted `AutoForecaster`, which
            stands for its training data.
        dt: The time between samples. By default, the step of a numeric time index, or else 1.
        count: The most exponents to give. By default, one for each variable, and at least three.
        settings: Those of `AutoForecaster`, such as `effort` and `random_state`.

    Returns:
        The verdict, with the exponents that the data support. Print it for a summary.

    Example:
        >>> import echofold as ef
        >>> ef.analyze(ef.simulate("henon", 500, random_state=0), effort=0.02, random_state=0).kind
        'chaotic'
    """
    if dt is not None:
        checks.number("dt", dt, 0, above=True)
    if count is not None:
        checks.whole("count", count, 1, 200)
    if not isinstance(y, AutoForecaster):
        model = AutoForecaster(**settings)
        records = [model._cleaned(r) for r in training_records(y, None, model._as_record)[0]]
        values, schema = [record.values for record in records], records[-1].schema
    elif y._fitted.input_schema:
        raise SettingError("A driven model has no closed loop. Fit one without known inputs.")
    else:
        model, values, schema = y, list(y.fitted_.records), y.fitted_.schema
    dt = dt or (schema.timeline.step if schema.timeline else None) or 1.0
    result = partial(Analysis, dt=dt, _report=partial(_report, model, y))
    if not values:
        return of_saved_model(model, result, count)
    effort = checks.number("effort", model.effort, 0, 100, above=True)
    rng, show = checks.generator(model.random_state), checks.flag("verbose", model.verbose)
    with serial_blas(), progress("Analysing", _STAGES, show) as advance:
        return _analysis(values, result, count, effort, rng, advance)


def _report(model: AutoForecaster, y: Any) -> Assessment:
    return (model if model is y else model.fit(y)).report_


def _analysis(
    values: list[Floats],
    result: Callable[..., Analysis],
    count: int | None,
    effort: float,
    rng: np.random.Generator,
    advance: Advance,
) -> Analysis:
    records, stride = prepared(values, int(_SAMPLES * max(1, effort**0.5)))
    record = max(records, key=len, default=np.zeros((0, 1)))
    if len(record) < _FEWEST_SAMPLES:
        return result("unclear", f"That takes {_FEWEST_SAMPLES} samples in a row that vary.")
    variables, evidence = record.shape[1], Evidence(record, stride)
    traits = Traits.of(records, variables)
    folds = Folds(records, traits, deviations_of(records, variables))
    search = ReservoirSearch(folds, _SEARCH_STEPS, rng, _SEARCH_EFFORT * effort)
    simplest, folds = search.survey().model, search.folds
    advance()
    test = surrogate_test(simplest, folds.sets(1, min(search.steps, 1 + folds.room // 3))[0], rng)
    evidence = replace(evidence, test=test)
    advance()
    if not test.nonlinear:
        return result(*_linear(folds), evidence=evidence)
    found = search.run([_SmallFilters if f is KalmanFiltered else f for f in FAMILIES], advance)
    trials = [t for t in found if t.score > FAILED and isinstance(t.model, Forecaster)]
    members = members_of(trials, folds, max(count or min(variables, 12), 3), rng)
    kind, reason, spectrum = verdict_of(members, test, traits.period)
    advance()
    analysis = result(kind, reason, evidence=replace(evidence, members=tuple(members)))
    if spectrum is None:
        return analysis
    if analysis.chaotic:
        spectrum = spectrum.vetted(partial(rival_exponents, trials, folds, len(spectrum.values)))
    shown, step = slice(min(spectrum.supported, count or 200)), stride * analysis.dt
    return replace(
        analysis,
        exponents=spectrum.values[shown] / step,
        spread=spectrum.spread[shown] / step,
        dimension_range=spectrum.dimensions() if analysis.chaotic else None,
        horizon=stride * int(np.median([m.horizon for m in members if m.faithful])),
    )


def _linear(folds: Folds) -> tuple[str, str]:
    """Whether a series that is no more than linear can be predicted at all."""
    held = folds.sets(1000, 1)[-1]
    rivals = Mean(), Linear(lags=min(24, folds.traits.window))
    mean, linear = (
        held.evaluate(rival.train(held.training(), folds.traits.variables)).first_error
        for rival in rivals
    )
    if linear > 0.95 * mean:
        return "noise", ""
    return "irregular", (
        "What can be predicted here, a linear model predicts about as well as a learned dynamical "
        "system, as for a cycle, a trend or filtered noise."
    )
