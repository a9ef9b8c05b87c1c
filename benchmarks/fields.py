"""Accuracy, time and memory on fields: python benchmarks/fields.py [--seeds N]

Each fit gets a fresh process and a trajectory of its own, and no setting but `periodic`.
"""

import argparse
import warnings

import numpy as np
from measuring import in_own_process, peak_gigabytes, seconds, table

import echofold as ef
from echofold.data.systems import SYSTEMS

TRAIN, ORIGINS, THRESHOLD = 100_000, 20, 0.25
WINDOW = 1000  # About 23 Lyapunov times of either system.
TARGETS = {"lorenz96": 8, "kuramoto-sivashinsky": 7}


def scored(system, seed):
    warnings.simplefilter("ignore")
    field = ef.simulate(system, TRAIN + ORIGINS * WINDOW, random_state=seed)
    model = ef.FieldForecaster(periodic=True, random_state=seed, verbose=False)
    time, memory = seconds(lambda: model.fit(field[:TRAIN]))[0], peak_gigabytes()
    origins = TRAIN + WINDOW * np.arange(ORIGINS)
    truth = field[TRAIN:].reshape(ORIGINS, WINDOW, -1)
    steps = ef.metrics.valid_steps(truth, model.forecast_from(field, origins, WINDOW), THRESHOLD)
    return steps.mean() * SYSTEMS[system].dt * SYSTEMS[system].exponent, time, memory


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=5)
    seeds = range(parser.parse_args().seeds)
    row = table("System", "Valid time", "Each seed", "Target", "Longest fit, s", "Most memory, GB")
    for system, target in TARGETS.items():
        valid, times, memory = np.transpose([in_own_process(scored, system, s) for s in seeds])
        each = ", ".join(f"{value:.1f}" for value in valid)
        row(system, f"**{valid.mean():.1f}**", each, target, round(times.max()), memory.max())


if __name__ == "__main__":
    main()
