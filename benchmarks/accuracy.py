"""AutoForecaster() beside the tuned peer: python benchmarks/accuracy.py DATA_FOLDER

Each result is kept under results/accuracy, so an interrupted run goes on where it stopped. Delete
that folder after changing the product.
"""

import argparse
import json
import time
import warnings
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path

import numpy as np
import tasks
from threadpoolctl import threadpool_limits

import echofold as ef
from echofold.support.files import write_atomically

RESULTS = Path(__file__).parents[1] / "results" / "accuracy"
SEEDS = range(5)
PEER_SECONDS = 45  # Of one processor. More than our median fit uses on all cores together.


def kept(contender, name, measure):
    path = RESULTS / contender / f"{name}.json"
    if not path.exists():
        path.parent.mkdir(parents=True, exist_ok=True)
        write_atomically(path, json.dumps(measure()).encode())
    return json.loads(path.read_text())


def fit(task, seed):
    wall, processor = time.perf_counter(), time.process_time()
    model = ef.AutoForecaster(random_state=seed, verbose=False).fit(task.observed[: task.train])
    return model, {"wall": time.perf_counter() - wall, "cpu": time.process_time() - processor}


def ours(make_task, seed):
    task = make_task()
    model, times = fit(task, seed)
    forecasts = model.forecast_from(task.observed, task.origins, task.steps)
    trusted = model.report_.trusted_steps * task.unit
    long_run = ef.metrics.histogram_similarity(task.truth, model.forecast(len(task.truth)))
    return times | {"valid": task.valid_time(forecasts), "trusted": trusted, "long run": long_run}


def peer(make_task, seed):
    from tuned_peer import tuned_forecasts

    task = make_task()
    with threadpool_limits(1):
        forecasts, trials = tuned_forecasts(task, seed, PEER_SECONDS)
    return {"valid": task.valid_time(forecasts), "trials": trials}


def our_result(duel):
    name, make_task, seed = duel
    return kept("echofold", name, partial(ours, make_task, seed))


def peer_result(duel):
    name, make_task, seed = duel
    return kept("peer", name, partial(peer, make_task, seed))


def lorenz_task(row, seed):
    return tasks.LORENZ[row](seed)


def dysts_task(row, system):
    return tasks.DYSTS[row](system, 0)


def duels(folder, every):
    """For each row of the table, its runs: a name, how to make the task, and a seed."""
    rows = {
        f"Lorenz, {row}": [(seed, partial(lorenz_task, row, seed), seed) for seed in SEEDS]
        for row in tasks.LORENZ
    }
    rows["Laser"] = [(seed, partial(tasks.laser, folder), seed) for seed in SEEDS]
    systems = tasks.dysts_names()[1 % every :: every]
    for row in tasks.DYSTS:
        rows[f"dysts, {row}"] = [(name, partial(dysts_task, row, name), 0) for name in systems]
    return {row: [(f"{row}, {run[0]}", *run[1:]) for run in runs] for row, runs in rows.items()}


def print_duels(rows):
    print(
        "\n| Data | Runs | echofold | Peer | Ratio | Worst | Trusted | Long run | Fit, s | CPU, s |"
    )
    print("|---" * 10 + "|")
    for row, runs in rows.items():
        results = [our_result(run) for run in runs]
        mine = {key: np.array([result[key] for result in results]) for key in results[0]}
        theirs = np.array([peer_result(run)["valid"] for run in runs])
        ratios = mine["valid"] / np.maximum(theirs, 1e-9)
        cells = [mine["valid"].mean(), theirs.mean(), np.median(ratios), ratios.min()]
        cells += [mine["trusted"].mean(), np.median(mine["long run"])]
        cells += [np.median(mine["wall"]), np.median(mine["cpu"])]
        print(f"| {row} | {len(runs)} | {' | '.join(f'{c:.3g}' for c in cells)} |")


def cover(task):
    model, truth = fit(task, seed=0)[0], task.windows()
    bounds = [model.forecast_interval(task.steps, 0.9, task.observed[:o]) for o in task.origins]
    lower, upper = np.swapaxes(bounds, 0, 1)
    return np.mean((lower <= truth) & (truth <= upper))


def print_cover(folder):
    print("\n| Santa Fe B | 90% interval covers |\n|---|---|")
    for name, task in tasks.sleep(folder):
        print(f"| {name} | {kept('echofold', name, partial(cover, task)):.0%} |", flush=True)


def open_loop(task):
    scores = []
    for seed in SEEDS[:3]:
        predictions = fit(task, seed)[0].predict(task.observed)[task.train - 1 :][: task.steps]
        scores.append(ef.metrics.nrmse(task.windows()[0], predictions))
    return scores


def print_open_loop(folder):
    print("\n| Open loop, 1,000 steps | NRMSE | Deviation over seeds |\n|---|---|---|")
    for name, task in tasks.open_loop(folder):
        scores = kept("echofold", f"open loop, {name}", partial(open_loop, task))
        print(f"| {name} | {np.mean(scores):.4f} | {np.std(scores):.4f} |", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder of real data sets")
    parser.add_argument("--every", type=int, default=3, help="take every n-th dysts system")
    parser.add_argument("--only", choices=["echofold", "peer"], help="run one side of the duels")
    options = parser.parse_args()
    warnings.simplefilter("ignore", ef.RunawayWarning)
    rows = duels(options.data, options.every)
    runs = [run for row in rows.values() for run in row]
    if options.only != "peer":
        print_cover(options.data)
        print_open_loop(options.data)
        list(map(our_result, runs))
    if options.only != "echofold":
        with ProcessPoolExecutor() as pool:
            list(pool.map(peer_result, runs))
    if not options.only:
        print_duels(rows)


if __name__ == "__main__":
    main()
