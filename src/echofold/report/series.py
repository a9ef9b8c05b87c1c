"""What the page shows of a series: its forecast, past forecasts and sample paths."""

import warnings
from contextlib import suppress
from typing import Any

import numpy as np

from echofold.data.cleaning import trailing_gap
from echofold.data.series import Record
from echofold.models.base import Model
from echofold.models.distribution import Distribution
from echofold.models.fitted import Fitted
from echofold.models.presets import BASELINES, preset
from echofold.models.standing import assessed_after, standing_after
from echofold.report import figures
from echofold.selection.assessment import OURS, TESTED_FROM, Assessment
from echofold.selection.backtest import backtest
from echofold.support.arrays import Floats
from echofold.support.errors import DataError, EchofoldError, RunawayWarning

_INNER_BANDS = 0.5, 0.8
_RUN_STEPS, _RUN_VALUES, _MOST_PATHS = 6000, 600_000, 10
_PAST_STEPS, _FEWEST_PAST, _MOST_PAST = 60, 4, 12


def on_series(
    model: Model, data: Any, steps: int, level: float, inputs: Any, history_inputs: Any
) -> dict[str, Any]:
    fitted, record = model._read(data, "The series", history_inputs)
    fitted, values = fitted.calibrated(), record.values[:, : record.schema.variables]
    start, levels, gap = standing_after(fitted, record), _levels(level), trailing_gap(values)
    future, series = start.upcoming(steps, inputs), start.wrap(values, record.stamps)
    forecast, fan = start.wrap(start.roll(future)[0]), _fans(start, future, levels)[0]
    with warnings.catch_warnings(action="ignore", category=RunawayWarning):
        copy, report = (None, start.report) if start.report else _tested(model, record, steps)
        first = int(TESTED_FROM * len(values)) if copy else (len(values) - gap) // 2
        past = _past_forecasts(copy or fitted, record, first, steps, levels)
        runs, has_paths = _runs(fitted, start, record, future)
    trusted = report.trusted_steps if report else None
    drawn = {"forecast": figures.forecast(series, forecast, trusted=trusted, quantiles=fan)}
    drawn |= {"past": figures.past_forecasts(series, past)} if past else {}
    for figure in figures.attractor, figures.spectrum, figures.histogram:
        drawn[figure.__name__] = figure(series, runs)
    return {
        "figures": drawn,
        "samples": len(values),
        "gap": gap,
        "hidden": max(0, runs[0].shape[1] - figures.MOST_VARIABLES),
        "report": report,
        "has_fan": bool(fan),
        "seen": past and ("copy" if copy else _seen(fitted, record, past[0].origin)),
        "run_steps": len(runs[0]),
        "has_paths": has_paths,
    }


def _levels(widest: float) -> Floats:
    bands = np.array([*(band for band in _INNER_BANDS if band < widest), widest])
    return np.sort(np.r_[1 - bands, 1 + bands]) / 2


def _shown(start: Fitted, values: Floats) -> Floats:
    """(..., step, variable) values without any covariates."""
    return start.unflatten(values).reshape(*values.shape[:-1], -1)


def _fans(start: Fitted, future: Floats, levels: Floats) -> list[dict[float, Floats]]:
    """For each origin. They are empty if the model could not be calibrated."""
    if not start.distribution:
        return [{}] * len(future)
    found = _shown(start, start.quantiles(future, levels))
    return [dict(zip(levels.tolist(), own, strict=True)) for own in found]


def _known(record: Record) -> Floats | None:
    known = record.values[:, record.schema.variables :]
    return known if known.size else None


def _tested(model: Model, record: Record, steps: int) -> tuple[Fitted | None, Assessment | None]:
    """For a model with fixed settings: a copy fitted to the start, and its scores on the rest."""
    if len(model.fitted_.systems) > 1:  # One series would make another model of it.
        return None, None
    values, inputs = record.values[:, : record.schema.variables], _known(record)
    split, tests = int(TESTED_FROM * len(values)), {}
    length = min(max(steps, 100), (len(values) - split + 1) // 2)
    for name, entrant in ({OURS: model} | {n: preset(n) for n in BASELINES}).items():
        with suppress(EchofoldError):
            tests[name] = backtest(entrant, values, length, origins=60, train=split, inputs=inputs)
    if not (tests.keys() >= {OURS, "mean", "persistence"} and (rolling := tests[OURS].rolling)):
        return None, None
    facts = {"chosen": model._describe(), "test_samples": len(values) - split, "trials": 0}
    report = assessed_after(Assessment.of(tests, None, **facts), record)
    return rolling.fits[0][0].fitted_.calibrated(), report


def _past_forecasts(
    fitted: Fitted, record: Record, first: int, steps: int, levels: Floats
) -> list[figures.PastForecast]:
    """End to end, up to the newest sample, and from no earlier than the row `first`."""
    end = len(record.values) - trailing_gap(record.values[:, : record.schema.variables])
    room = end - max(first, fitted.predictor.needs)
    if (steps := min(steps, room // 2)) < 1:
        return []
    count = min(room // steps, np.clip(_PAST_STEPS // steps, _FEWEST_PAST, _MOST_PAST))
    origins = end - steps * np.arange(count, 0, -1)
    start, future = fitted.at(record, origins), fitted.future(steps, _known(record), origins)
    try:
        found = _shown(start, start.roll(future)), _fans(start, future, levels)
    except DataError:  # An origin lies too deep in a gap.
        return []
    return [figures.PastForecast(*own) for own in zip(origins.tolist(), *found, strict=True)]


def _seen(fitted: Fitted, record: Record, origin: int) -> str:
    """Whether the model had learned from the rows after `origin`: "yes", "later" or "perhaps"."""
    trained, values = fitted.schema.timeline, record.values[:, : record.schema.variables]
    if isinstance(fitted.distribution, Distribution):
        newest = fitted.distribution.present.recent[0, -len(values) :]
        if newest.size and np.array_equal(newest, values[-len(newest) :], equal_nan=True):
            return "yes"
    if trained and not trained.numbers_rows and record.stamps is not None:
        rows = record.stamps[origin:].to_series()
        with suppress(DataError):  # The times are of another kind.
            return "later" if len(trained.after(rows)) == len(rows) else "perhaps"
    return "perhaps"


def _runs(
    fitted: Fitted, start: Fitted, record: Record, future: Floats
) -> tuple[list[Floats], bool]:
    """Sample paths about as long as the data, and whether they are such and not a forecast."""
    samples = len(record.values)
    steps = min(samples, _RUN_STEPS, max(100, _RUN_VALUES // fitted.channels))
    if (known := _known(record)) is None:
        future = start.upcoming(steps, None)
    else:  # Far more inputs are known for the past than for the future.
        origin = np.array([max(samples - steps, samples // 4, fitted.predictor.needs)])
        if (steps := int(samples - origin[0])) > future.shape[1]:
            start, future = fitted.at(record, origin), fitted.future(steps, known, origin)
    paths = int(np.clip(_RUN_STEPS // future.shape[1], 1, _MOST_PATHS))
    with suppress(DataError):
        return list(_shown(start, start.sample(future, paths, np.random.default_rng(0)))), True
    if known is None:  # Past the default horizon, so that a dynamical system runs on its own.
        future = start.upcoming(max(steps, 1001), None)
    return list(_shown(start, start.roll(future))), False
