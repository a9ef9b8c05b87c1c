"""Models side by side on the same data, seeds, origins and tuning budget."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np

from echofold.data.series import as_record
from echofold.data.systems import SYSTEMS, simulate
from echofold.models.base import Model
from echofold.models.linear import Mean
from echofold.models.presets import seeded
from echofold.selection.backtest import training_rows
from echofold.studies.entrants import entrants
from echofold.studies.protocols import METRICS, Protocol, Task
from echofold.studies.standings import Comparison
from echofold.studies.statistics import separate_windows
from echofold.studies.supervised import Entrant, task_for
from echofold.studies.tuning import quietly, tune
from echofold.support import checks
from echofold.support.arrays import Floats
from echofold.support.errors import DataError, EchofoldError, SettingError
from echofold.support.progress import progress
from echofold.support.tasks import task_map

_SIMULATED_TRAINING = 8400
_SIMULATED_LYAPUNOV_TIMES = 35  # About what float64 allows any forecast.
_FEWEST_DEFAULT_WINDOWS, _LONGEST_DEFAULT_WINDOW = 10, 2000

# The name of the model that is to blame if it fails, and the work.
Job = tuple[str, Callable[[Task], Any]]
Models = dict[str, Model]


def compare(
    models: Any,
    y: Any,
    steps: int | None = None,
    *,
    seeds: int = 10,
    origins: int = 20,
    train: float | None = None,
    budget: int = 0,
    metric: str | None = None,
    open_loop: bool = False,
    truth: Any = None,
    inputs: Any = None,
    level: float = 0.95,
    random_state: int = 0,
    show_progress: bool = True,
) -> Comparison:
    """Backtest several models alike, and test each difference between them.

    Args:
        models: A list, or a dict by name, of presets' names, models, reservoirs or topologies.
            Or of regressors, classifiers and pipelines, which learn `y` from `inputs`.
        y: A series, or the name of a system to simulate.
        steps: The length of each forecast. By default, as long as keeps the windows apart.
        seeds: How many times each model is drawn and fitted.
        origins: How many forecasts each fit makes.
        train: The share of the series, or the number of samples, to fit to. By default 0.75, or
            8,400 samples of a system.
        budget: Optuna trials for each model, scored within the training data.
        metric: "valid_steps" or "nrmse". By default the first, unless the loop is open.
        open_loop: Score one-step predictions instead of forecasts.
        truth: What to score against if not `y` itself, such as the series without its noise.
        inputs: Known inputs, with a row for each sample.
        level: Of the intervals.
        random_state: The first seed, and the seed of a simulation.

    Returns:
        The scores, shaped (seed, origin) for each model, with their means and paired tests.

    Example:
        >>> import echofold as ef
        >>> result = ef.compare(["esn", "linear"], "lorenz", 300, seeds=2, origins=3, train=2000)
        >>> result.summary.index[0]
        'esn'
    """
    named, first = entrants(models), checks.whole("random_state", random_state, 0)
    draws = range(first, first + checks.whole("seeds", seeds, 2, 100_000))
    checks.whole("origins", origins, 2, 100_000)
    checks.whole("budget", budget, 0)
    checks.number("level", level, 0, 1, above=True, below=True)
    if any(isinstance(model, Entrant) for model in named.values()):
        if steps is not None or truth is not None or open_loop:
            raise SettingError("steps, truth and open_loop are for forecasters. Leave them out.")
        task = task_for(list(named.values()), y, inputs, train, origins, first)
        checks.choice("metric", metric or task.metric, [task.metric])
        found = _results(named, task, budget, draws, show_progress)
        return Comparison(*found, task.origins, len(task.origins), task.metric, task.steps, level)
    default = "nrmse" if checks.flag("open_loop", open_loop) else "valid_steps"
    metric = checks.choice("metric", metric or default, METRICS)
    series, split, steps = _data(y, train, steps, origins, first)
    truth, inputs = _values(truth, "The truth"), _values(inputs, "inputs")
    protocol = Protocol(series, split, steps, origins, metric, open_loop, truth, inputs)

    # The simplest model finds out at once whether the protocol suits the data.
    pilot = protocol.backtest(Mean())
    if (blocks := separate_windows(pilot.origins, steps)) < 2:
        raise DataError(
            f"The test data hold only one window of {steps:,} steps, and a test needs two or more "
            "that do not overlap. Ask for fewer steps, or train on less."
        )
    found = _results(named, protocol, budget, draws, show_progress)
    return Comparison(*found, pilot.origins, blocks, metric, steps, level)


def _results(
    named: dict[str, Model], protocol: Task, budget: int, draws: range, show: bool
) -> tuple[dict[str, Floats], dict[str, dict[str, Any]]]:
    """Each model's scores, and the settings that tuning chose."""
    with quietly():
        settings = _tuned(named, protocol, budget, draws.stop, show) if budget else {}
        chosen = {name: model.clone(**settings.get(name, {})) for name, model in named.items()}
        return _scored(chosen, protocol, draws, show), settings


def _data(y: Any, train: Any, steps: Any, origins: int, seed: int) -> tuple[Floats, int, int]:
    """The series, how much of it is for training, and the length of a forecast."""
    if isinstance(y, str):
        system = SYSTEMS[checks.choice("system", y, SYSTEMS)]
        if not system.exponent:
            raise SettingError(f"{y} follows a random input. Simulate it, and give that as inputs.")
        usual = round(_SIMULATED_LYAPUNOV_TIMES / (system.exponent * system.dt))
        split = _SIMULATED_TRAINING if train is None else train
        split = checks.whole("For a simulated system, train", split)
        steps = checks.whole("steps", usual if steps is None else steps)
        return simulate(y, split + origins * steps, random_state=seed), split, steps
    series = as_record(y).values
    split = training_rows(0.75 if train is None else train, len(series))
    apart = (len(series) - split) // min(origins, _FEWEST_DEFAULT_WINDOWS)
    usual = max(1, min(apart, _LONGEST_DEFAULT_WINDOW))
    return series, split, checks.whole("steps", usual if steps is None else steps)


def _values(data: Any, what: str) -> Floats | None:
    return None if data is None else as_record(data, what).values


def _tuned(models: Models, protocol: Task, budget: int, seed: int, show: bool) -> dict[str, Any]:
    jobs = [(name, partial(tune, m, budget=budget, seed=seed)) for name, m in models.items()]
    return dict(zip(models, _run("Tuning", protocol, jobs, show), strict=True))


def _scored(models: Models, protocol: Task, seeds: range, show: bool) -> dict[str, Floats]:
    # Seed by seed, so that a faulty model fails early. One that draws nothing runs once.
    runs = [
        (name, partial(_score, seeded(model, seed)))
        for seed in seeds
        for name, model in models.items()
        if seed == seeds[0] or "random_state" in model.get_params(deep=False)
    ]
    rows: dict[str, list[Floats]] = {name: [] for name in models}
    for (name, _), row in zip(runs, _run("Scoring", protocol, runs, show), strict=True):
        rows[name].append(row)
    return {name: np.tile(found, (len(seeds) // len(found), 1)) for name, found in rows.items()}


def _score(model: Model, protocol: Task) -> Floats:
    return protocol.measure(model)


def _run(description: str, protocol: Task, jobs: Sequence[Job], show: bool) -> list[Any]:
    with progress(description, len(jobs), show) as advance:
        return task_map(partial(_attempt, protocol), jobs, lambda *_: advance())


def _attempt(protocol: Task, job: Job) -> Any:
    name, work = job
    try:
        return work(protocol)
    except EchofoldError as error:
        raise type(error)(f"Model {name!r}: {error}") from error
