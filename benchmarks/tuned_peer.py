"""ReservoirPy with 500 units, tuned by Optuna on closed-loop valid time."""

import time
import warnings

import numpy as np
import optuna
from reservoirpy import mat_gen
from reservoirpy.nodes import Reservoir, Ridge

import echofold as ef

UNITS, WASHOUT, ORIGINS = 500, 100, 16


def reservoir_of(settings, seed, units=UNITS):
    return Reservoir(
        units,
        lr=settings["leak"],
        sr=settings["radius"],
        input_scaling=settings["input_scale"],
        input_connectivity=1.0,
        rc_connectivity=6 / units,
        Win=mat_gen.uniform,
        bias=mat_gen.uniform(low=-settings["bias"], high=settings["bias"]),
        seed=seed,
    )


def fitted(settings, series, train, seed):
    """The nodes, trained on the first `train` samples, and the state after every sample."""
    reservoir = reservoir_of(settings, seed)
    states = reservoir.run(series)
    readout = Ridge(settings["ridge"]).fit(states[: train - 1], series[1:train], warmup=WASHOUT)
    return reservoir, readout, states


def closed_loop(reservoir, readout, states, steps):
    """ReservoirPy's update on its own weights, for all origins at once to give it more trials."""
    x, rows, bias = states.T, [], np.reshape(reservoir.bias, (-1, 1))
    for _ in range(steps):
        rows.append(x.T @ readout.Wout + readout.bias)
        x = x + reservoir.lr * (np.tanh(reservoir.W @ x + reservoir.Win @ rows[-1].T + bias) - x)
    return np.stack(rows, axis=1)


def tuned_forecasts(task, seed, processor_seconds):
    centre, scale = task.observed[: task.train].mean(0), task.observed[: task.train].std(0)
    series, split = (task.observed - centre) / scale, task.train * 3 // 4
    known, steps = series[: task.train], min(task.steps, (task.train - split) * 2 // 3)
    origins = np.linspace(split, task.train - steps, ORIGINS).astype(int)
    truth = known[origins[:, None] + np.arange(steps)] * scale

    def objective(trial):
        settings = {
            "leak": trial.suggest_float("leak", 0.05, 1, log=True),
            "radius": trial.suggest_float("radius", 0.02, 1.5, log=True),
            "input_scale": trial.suggest_float("input_scale", 0.01, 3, log=True),
            "bias": trial.suggest_float("bias", 0.05, 3, log=True),
            "ridge": trial.suggest_float("ridge", 1e-14, 10, log=True),
        }
        reservoir, readout, states = fitted(settings, known, split, seed)
        # Most trials fail early, and the rest of their window would only use up time.
        for length in steps // 4, steps:
            forecast = closed_loop(reservoir, readout, states[origins - 1], length) * scale
            valid = ef.metrics.valid_steps(truth[:, :length], forecast, variance=scale**2)
            if valid.max() < length:
                break
        # Where all are valid to the end, the smaller error is the better.
        return valid.mean() - 1e-3 * np.log(np.mean((forecast - truth[:, :length]) ** 2))

    optuna.logging.set_verbosity(optuna.logging.ERROR)
    sampler = optuna.samplers.TPESampler(seed=seed)
    study, start = optuna.create_study(direction="maximize", sampler=sampler), time.process_time()
    with warnings.catch_warnings(action="ignore"):
        while time.process_time() - start < processor_seconds:
            study.optimize(objective, n_trials=1, catch=np.linalg.LinAlgError)
        reservoir, readout, states = fitted(study.best_params, series, task.train, seed)
        forecasts = closed_loop(reservoir, readout, states[task.origins - 1], task.steps)
    return forecasts * scale + centre, len(study.trials)
