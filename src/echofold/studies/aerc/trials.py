"""The five systems, the three readouts, and how one trained model is scored."""

import time
from typing import Any, NamedTuple

import numpy as np

from echofold.data.systems import SYSTEMS, simulate
from echofold.features.topologies import Hyperbolic
from echofold.models.forecaster import Forecaster
from echofold.models.presets import preset
from echofold.readouts.ridge import Ridge
from echofold.selection import metrics
from echofold.support.arrays import Floats

# The paper gives no sampling steps. These give about 15 to 20 samples an oscillation. On finer
# ones, its attention readout does several times worse.
STEPS = {"lorenz": 0.05, "rossler": 0.3, "henon": 1.0, "duffing": 0.3, "mackey-glass": 3.0}
NAMES = tuple(STEPS)
READOUTS = "ridge", "aerc", "gated"

Outcome = dict[str, Any]

RECORD = 200  # Samples from which a system must be identified.
SHOWN_STEPS, SHOWN_UNITS = 300, 100


class Sizes(NamedTuple):
    sizes: tuple[int, ...]
    seeds: int
    train: int
    origins: int
    window: int
    long_run: int
    epochs: int


FULL = Sizes(
    (50, 150, 300), seeds=3, train=6000, origins=20, window=2500, long_run=30_000, epochs=500
)
QUICK = Sizes((20, 40), seeds=1, train=1200, origins=4, window=600, long_run=2000, epochs=10)


class Series(NamedTuple):
    values: Floats
    lyapunov_times: float  # In one step.


def paper_systems(seed: int, scale: Sizes) -> dict[str, Series]:
    samples = scale.train + max(scale.long_run, RECORD * scale.origins + scale.window)
    values = {name: simulate(name, samples, dt=dt, random_state=seed) for name, dt in STEPS.items()}
    return {name: Series(values[name], dt * SYSTEMS[name].exponent) for name, dt in STEPS.items()}


def build(readout: str, units: int | None, hyperbolic: bool, seed: int, scale: Sizes) -> Forecaster:
    """The paper's ridge model is the attention model's reservoir under a linear readout."""
    model: Forecaster = preset({"ridge": "aerc"}.get(readout, readout), seed)
    if readout == "ridge":
        model.set_params(readout=Ridge(squares=False))
    elif readout != "esn":
        model.set_params(readout__verbose=False)
    if readout == "aerc":
        model.set_params(readout__epochs=scale.epochs)
    if hyperbolic:
        model.set_params(reservoir__topology=Hyperbolic())
    return model.set_params(reservoir__units=units) if units else model


def run(readout: str, units: int | None, hyperbolic: bool, seed: int, scale: Sizes) -> Outcome:
    return trial(build(readout, units, hyperbolic, seed, scale), paper_systems(seed, scale), scale)


def trial(model: Forecaster, systems: dict[str, Series], scale: Sizes) -> Outcome:
    """Fit one model to all the systems, or a ridge model to each, and score it on each."""
    training = [series.values[: scale.train] for series in systems.values()]
    began = time.perf_counter()
    if isinstance(model.readout, Ridge):
        models = dict(zip(systems, [model.clone().fit(values) for values in training], strict=True))
    else:
        models = dict.fromkeys(systems, model.fit(training, labels=list(systems)))
    seconds = time.perf_counter() - began
    scores = {name: _score(models[name], name, series, scale) for name, series in systems.items()}
    return {"seconds": seconds, "scores": scores}


def _score(model: Forecaster, name: str, series: Series, scale: Sizes) -> Outcome:
    values, ends = series.values, scale.train + RECORD * np.arange(1, scale.origins + 1)
    records = [values[end - RECORD : end] for end in ends]
    # Each forecast has only its own short record to go on, and no label.
    forecasts = np.array([model.forecast(scale.window, record) for record in records])
    valid = metrics.valid_steps(values[ends[:, None] + np.arange(scale.window)], forecasts)
    later = values[scale.train :][: scale.long_run]
    long_run = model.forecast(len(later), records[0])
    scores = {
        "valid": valid.mean() * series.lyapunov_times,
        "cut off": np.mean(valid == scale.window),
        "histogram": metrics.histogram_similarity(later, long_run),
        "spectrum": metrics.spectrum_similarity(later, long_run),
    }
    if isinstance(model.readout, Ridge):
        return scores
    weights = model.attention_weights(records[0], SHOWN_STEPS)[RECORD - 1 : -1, 0, :SHOWN_UNITS]
    return scores | {
        "identified": np.mean([model.identify(record) == name for record in records]),
        "truth": values[ends[0] :][:SHOWN_STEPS, 0],
        "forecast": forecasts[0, :SHOWN_STEPS, 0],
        "weights": weights.astype(np.float32),
    }
