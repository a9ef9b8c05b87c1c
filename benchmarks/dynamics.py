"""Verdicts, exponents, tipping points and known physics: python benchmarks/dynamics.py DATA_FOLDER

Name some of the jobs after the folder to run only those.
"""

import argparse
import time
import warnings
from collections import Counter
from itertools import accumulate, product
from pathlib import Path

import equations
import numpy as np
import processes
import tasks
from measuring import table

import echofold as ef

CHAOTIC = "laser", "shinriki_circuit", "rossler_circuit", "electrochemical"
# Unforced systems of dysts that a fixed step can integrate.
SYSTEMS = (
    "Aizawa", "Arneodo", "BurkeShaw", "CellCycle", "Chen",
    "ChenLee", "Chua", "Coullet", "Dadras", "Finance",
)  # fmt: skip


def timed(job, *arguments, **settings):
    start = time.process_time()
    return job(*arguments, **settings), time.process_time() - start


def verdicts(folder, seeds):
    row = table("Series", "Right", "Unclear", "Wrong", "Processor-seconds")
    records = {name: np.load(folder / "laboratory" / f"{name}.npz")["y"] for name in CHAOTIC}
    for name in [*records, *processes.PROCESSES]:
        counts, times = Counter(), []
        for seed in range(seeds):
            rng = np.random.default_rng(seed)
            y = records[name] if name in records else processes.PROCESSES[name](rng)
            found, seconds = timed(ef.analyze, y, random_state=seed, verbose=False)
            counts[
                "unclear" if found.kind == "unclear" else found.chaotic == (name in records)
            ] += 1
            times.append(seconds)
        row(name, counts[True], counts["unclear"], counts[False], np.median(times))


def true_exponent(name):
    """For each sample, from 200 runs of the equations. The figures in dysts are rougher."""
    from dysts import flows

    system, series = getattr(flows, name)(), tasks.dysts(name).truth
    step, scale = system.period / 320, 1e-7 * series.std(axis=0)

    def rates(states):  # One system of these takes its variables along the first axis.
        return np.transpose(system.rhs(states.T if name == "CellCycle" else states, 0.0))

    states = series[:: len(series) // 200][:200]
    apart, logs = np.random.default_rng(0).standard_normal(states.shape), []
    for _ in range(200):
        pairs = np.vstack([states, states + scale * apart / np.linalg.norm(apart, axis=1)[:, None]])
        for _ in range(80):
            pairs = equations.runge_kutta(rates, pairs, step)
        states, apart = pairs[:200], (pairs[200:] - pairs[:200]) / scale
        logs.append(np.log(np.linalg.norm(apart, axis=1)))
    return np.mean(logs[40:]) / 10


def exponents():
    """An analysis that gives no exponent counts as wholly wrong."""
    import nolds

    row, rows = table("System", "Truth", "Ours", "Range", "nolds", "Processor-seconds"), []
    for name in SYSTEMS:
        y, truth = (
            tasks.DYSTS["first variable"](name, 0).noisy(0.01, 0).observed[:6000, 0],
            true_exponent(name),
        )
        found, seconds = timed(ef.analyze, y, random_state=0, verbose=False)
        ours, (low, high) = (
            (found.exponents[0], found.ranges[0]) if found.chaotic else (0.0, (0, 0))
        )
        with warnings.catch_warnings(action="ignore"):
            peers = (
                nolds.lyap_r(y, min_tsep=40, fit="poly"),
                nolds.lyap_e(y).max(),
                nolds.lyap_r(y, emb_dim=5, lag=5, min_tsep=40, trajectory_len=80, fit="poly"),
            )
        row(
            name,
            truth,
            ours if found.chaotic else found.kind,
            f"{low:.3g} to {high:.3g}",
            ", ".join(f"{p:.3g}" for p in peers),
            seconds,
        )
        rows.append([low <= truth <= high, *np.abs(np.array([ours, *peers]) / truth - 1)])
    held, errors = np.sum(rows, axis=0)[0], np.median(rows, axis=0)[1:]
    print(f"\nMedian error {errors[0]:.1%}; nolds at its best setting {errors[1:].min():.1%}.")
    print(f"The range holds the truth in {held:.0f} of {len(rows)}.")


def fit(y, seed, **settings):
    parameters = settings.pop("parameters", None)
    model = ef.AutoForecaster(random_state=seed, verbose=False, **settings)
    return timed(model.fit, y, parameters=parameters)


def tipping(seeds):
    row = table("System", "Noise", "Tipping point", "Error", "Rivals", "Fit, s", "Diagram, s")
    systems = [
        (equations.logistic, [3.7, 3.75, 3.8], 2000, 4.0, np.linspace(3.6, 4.2, 13)),
        (equations.food_chain, [0.97, 0.98, 0.99], 8000, 0.99976, np.linspace(0.96, 1.02, 13)),
    ]
    for (make, values, samples, truth, grid), noise, seed in product(
        systems, (0, 0.01), range(seeds)
    ):
        rng = np.random.default_rng(seed)
        runs = [processes.noisy(make(value, samples, rng), noise, rng) for value in values]
        model, fitting = fit(runs, seed, parameters=values)
        found, seconds = timed(ef.bifurcation, model, grid)
        point = np.nan if found.tipping_point is None else found.tipping_point
        error, rivals = f"{point / truth - 1:.3%}", found.tipping_range
        row(make.__name__, noise, f"{point:.5f}", error, rivals, fitting, seconds)


def between(seeds):
    """Lorenz at rho = 29, from runs on either side, in steps."""
    row, values = (
        table("Solver", "Noise", "Across", "Trained there", "Ratio", "Fit, s"),
        [26, 28, 30, 32],
    )
    cases = ("accurate", 0), ("odeint", 0), ("accurate", 0.01)
    for (solver, noise), seed in product(cases, range(seeds)):

        def run(rho, samples, seed=seed, solver=solver):
            settings = {"parameters": {"rho": rho}, "solver": solver, "random_state": seed + rho}
            return ef.simulate("lorenz", samples, **settings)

        rng, truth = np.random.default_rng(seed), run(29, 10_000)
        task = tasks.Task(truth, truth, 4000, 4000 + 150 * np.arange(20), 2600).noisy(noise, seed)
        runs = [processes.noisy(run(rho, 4000), noise, rng) for rho in values]
        (across, seconds), (there, _) = (
            fit(runs, seed, parameters=values),
            fit(task.observed[:4000], seed),
        )
        ours, theirs = (valid_time(model, task) for model in (across.at(29), there))
        row(solver, noise, ours, theirs, ours / theirs, seconds)


def valid_time(model, task):
    return task.valid_time(model.forecast_from(task.observed, task.origins, task.steps))


def physics(seeds):
    """In steps of 0.01. Data alone is the better of the default model and the ngrc preset."""
    row = table("Sites", "Wrong", "Noise", "Both", "Physics", "Data", "Ratio", "Fit, s")
    cases = [
        (8, "forcing", 10.5, 0),
        (10, "advection", 0.9, 0),
        (12, "damping", 1.1, 0),
        (10, "forcing", 11, 0.01),
    ]
    for (sites, name, value, noise), seed in product(cases, range(seeds)):
        truth = ef.simulate("lorenz96", 5500, cells=sites, random_state=seed)
        task = tasks.Task(truth, truth, 500, 500 + 150 * np.arange(20), 2000).noisy(noise, seed)
        step, known = equations.lorenz96_step(**{name: value}), task.observed[:500]
        hybrid, seconds = fit(known, seed, physics=step)
        states = accumulate(
            range(task.steps), lambda x, _, f=step: f(x), initial=task.observed[task.origins - 1]
        )
        both, alone = valid_time(hybrid, task), task.valid_time(np.stack(list(states)[1:], axis=1))
        data = max(valid_time(m, task) for m in (fit(known, seed)[0], ef.preset("ngrc").fit(known)))
        row(sites, f"{name} {value}", noise, both, alone, data, both / max(alone, data), seconds)


def main():
    jobs = {
        "verdicts": lambda: verdicts(options.data, options.seeds or 10),
        "exponents": exponents,
        "tipping": lambda: tipping(options.seeds or 2),
        "between": lambda: between(options.seeds or 1),
        "physics": lambda: physics(options.seeds or 1),
    }
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder of real data sets")
    parser.add_argument("jobs", nargs="*", help=", ".join(jobs))
    parser.add_argument("--seeds", type=int, help="for each case")
    options = parser.parse_args()
    warnings.simplefilter("ignore", ef.RunawayWarning)
    for name in options.jobs or jobs:
        jobs[name]()


if __name__ == "__main__":
    main()
