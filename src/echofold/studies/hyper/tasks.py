"""The paper's series, and what is measured on them in one trial."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from echofold.data.systems import SYSTEMS, simulate
from echofold.io import datasets
from echofold.models.base import Model
from echofold.selection import metrics
from echofold.selection.scores import Backtest
from echofold.studies.hyper.models import InputsOnly
from echofold.studies.protocols import Protocol
from echofold.support.arrays import Floats
from echofold.support.errors import DataError, EchofoldError
from echofold.support.files import PathLike

DT = 0.02
HORIZONS = (200, 400, 600, 800, 1000)
OPEN_HORIZONS, CLOSED_HORIZONS = (200, 500, 1000), (5, 10, 15)

_DISCARD, _TRAIN, _EMBEDDING = 2000, 8400, 3
_MOST_TEST_SAMPLES = 64_000

# The system, its step, the solver and the window. A window is 1,000 steps where that is long enough
# to see a good forecast fail. The paper does not say how odeint solved a delay equation, and at its
# step of 0.02 all of its Mackey-Glass series would span about one Lyapunov time.
FLOWS = {
    "Lorenz": ("lorenz", DT, "odeint", 1000),
    "Rössler": ("rossler", DT, "odeint", 8000),
    "Chen-Ueta": ("chen", DT, "odeint", 1000),
    "Chua": ("chua", DT, "odeint", 2000),
    "Mackey-Glass": ("mackey-glass", 1.0, "accurate", 3000),
}

# With odeint, solver error caps every model at the same score. This leaves room to differ.
ACCURATE_LORENZ = ("lorenz", DT, "accurate", 2000)

# The data set, the samples to train on and in all, and a column to predict if not the first.
MEASURED = {
    "MIT-BIH beats": ("mitbih", 15_000, 25_002, "beat"),
    "MIT-BIH": ("mitbih", 15_000, 25_002, None),
    "Sunspots": ("sunspots", 2000, 3300, None),
    "Santa Fe B": ("santafe-b", 4500, 17_000, None),
}


@dataclass(frozen=True, eq=False)
class Task:
    """A protocol over many origins, of which the first is the paper's only one."""

    protocol: Protocol
    unit: float = 1.0  # Turns its scores into Lyapunov times, where they are valid steps.

    def suited(self, model: Model) -> Model:
        """The model with the paper's delay embedding, if this series has one variable."""
        if self.protocol.series.shape[1] > 1:
            return model
        reservoir = model.get_params()["reservoir"].clone(taps=_EMBEDDING)
        labelling = self.protocol.inputs is not None
        return model.clone(reservoir=InputsOnly(reservoir) if labelling else reservoir)

    def is_cut_off(self, scores: Floats) -> bool:
        """Whether any of its scores is that of a forecast that was valid to the end."""
        end = self.protocol.steps * self.unit
        return not self.protocol.open_loop and float(scores.max()) >= end

    def first(self, steps: int, open_loop: bool = False) -> Protocol:
        """The paper's origin alone."""
        whole, stop = self.protocol, self.protocol.train + max(steps, *HORIZONS)
        inputs = None if whole.inputs is None else whole.inputs[:stop]
        series = whole.series[:stop]
        return Protocol(series, whole.train, steps, 1, open_loop=open_loop, inputs=inputs)


def simulated(flow: tuple[str, float, str, int], origins: int) -> Task:
    """The paper's series, carried on until it holds windows that do not overlap."""
    key, dt, solver, steps = flow
    system, origins = SYSTEMS[key], min(origins, _MOST_TEST_SAMPLES // steps)
    samples = _TRAIN + origins * steps
    series = simulate(key, samples, dt=dt, initial=system.initial, discard=_DISCARD, solver=solver)
    return Task(Protocol(series, _TRAIN, steps, origins, pooled=True), dt * system.exponent)


def noisy(task: Task, share: float) -> Task:
    """The same task seen through Gaussian noise, and scored against the clean series."""
    clean = task.protocol.series
    seen = np.random.default_rng(0).normal(clean, share * clean[:_TRAIN].std(axis=0))
    return replace(task, protocol=replace(task.protocol, series=seen, truth=clean))


def measured(folder: PathLike | None, origins: int) -> tuple[dict[str, Task], list[str]]:
    """The tasks whose data can be had, and what to do about the others."""
    tasks, problems = dict[str, Task](), []
    for key in dict.fromkeys(row[0] for row in MEASURED.values()):
        try:
            frame = datasets.load(key, folder)
            rows = {name: row[1:] for name, row in MEASURED.items() if row[0] == key}
            tasks |= {name: _measured(frame, origins, *row) for name, row in rows.items()}
        except EchofoldError as error:
            problems.append(f"Skipped {key}. {error}")
    return tasks, problems


def _measured(frame: Any, origins: int, train: int, samples: int, target: str | None) -> Task:
    if (rows := len(frame)) < samples:
        raise DataError(f"It has {rows:,} of the {samples:,} rows needed. Get the whole file.")
    signal, steps = frame.iloc[:samples, [0]].to_numpy(float), (samples - train) // origins
    signal = (signal - signal[:train].min()) / np.ptp(signal[:train])
    protocol = Protocol(signal, train, steps, origins, "nrmse", open_loop=True)
    if target is None:
        return Task(protocol)
    # One step late, so that the label to predict is that of the newest sample received.
    labels = frame[[target]].shift(1, fill_value=0)[:samples].to_numpy(float)
    return Task(replace(protocol, series=labels, inputs=signal))


def first_forecast(model: Model, task: Task) -> Backtest:
    return task.first(task.protocol.steps).backtest(model)


def score_flow(model: Model, task: Task) -> dict[str, Any]:
    """The paper's three metrics. Its tables fit the norm of the variables' own NRMSEs."""
    result = first_forecast(model, task)
    truth, forecast, last = result.truth[0], result.forecast[0], HORIZONS[-1]
    valid = metrics.valid_steps(truth, forecast)
    adev = metrics.attractor_deviation(truth[:last], forecast[:last])
    others = {"valid_time": valid * task.unit, "cut_off": valid == len(truth), "adev": adev}
    return _errors(truth, forecast, HORIZONS) | others


def score_measured(model: Model, task: Task) -> dict[str, Any]:
    protocol, scores = task.protocol, dict[str, Any]()
    inputs = None if protocol.inputs is None else protocol.inputs[: protocol.train]
    fitted = model.clone().fit(protocol.series[: protocol.train], inputs)
    loops = {OPEN_HORIZONS: True} | ({CLOSED_HORIZONS: False} if inputs is None else {})
    for horizons, open_loop in loops.items():
        result = task.first(horizons[-1], open_loop).backtest(fitted, fit=False)
        scores |= _errors(result.truth[0], result.forecast[0], horizons)
    return scores


def score_origins(model: Model, task: Task) -> Floats:
    return task.protocol.scores(task.protocol.backtest(model)) * task.unit


def _errors(truth: Floats, forecast: Floats, horizons: tuple[int, ...]) -> dict[str, Any]:
    return {str(h): metrics.nrmse(truth[:h], forecast[:h], per_variable=True) for h in horizons}
