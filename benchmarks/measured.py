"""AutoForecaster() beside Chronos-2 on measured series: python benchmarks/measured.py FOLDER ...

Each folder gives a table, with a row for each .npz file in it: `y` (time, variable), and `steps`
to forecast. Results are kept as those of accuracy.py are. The first run downloads Chronos-2.
"""

import argparse
import warnings
from functools import cache, partial
from pathlib import Path

import numpy as np
import tasks
from accuracy import fit, kept
from measuring import table
from scipy.stats import gmean

import echofold as ef

DECILES = np.arange(1, 10) / 10
CONTEXTS = 2048, 8192


def crps(task, quantiles):
    """Twice the mean pinball loss of (origin, decile, step, variable), in deviations."""
    misses = (task.windows()[:, None] - quantiles) / task.truth.std(axis=0)
    return 2 * np.mean(misses * (DECILES[:, None, None] - (misses < 0)))


def rmse(task, model):
    misses = model.forecast_from(task.observed, task.origins, task.steps) - task.windows()
    return np.sqrt(np.mean((misses / task.truth.std(axis=0)) ** 2))


def ours(task):
    model, times = fit(task, seed=0)
    pasts, levels = (task.observed[:origin] for origin in task.origins), [0.05, *DECILES, 0.95]
    found = np.array([model.forecast_quantiles(task.steps, levels, past) for past in pasts])
    rivals = ef.Linear(), ef.NearestWindow(), ef.SeasonalNaive()
    best = min(rmse(task, rival.fit(task.observed[: task.train])) for rival in rivals)
    paths = model.sample(len(task.truth), paths=4, random_state=0)
    pair = np.tile(task.truth, (4, 1)), np.concatenate(paths)
    return {
        "crps": crps(task, found[:, 1:-1]),
        "cover": np.mean((found[:, 0] <= task.windows()) & (task.windows() <= found[:, -1])),
        "rmse": rmse(task, model) / best,
        "histogram": ef.metrics.histogram_similarity(*pair),
        "spectrum": ef.metrics.spectrum_similarity(*pair),
        "cpu": times["cpu"],
    }


@cache
def chronos():
    from chronos import BaseChronosPipeline

    return BaseChronosPipeline.from_pretrained("amazon/chronos-2")


def peer(task):
    """Zero-shot, at whichever context turns out better."""
    several, scores = task.truth.shape[1] > 1, []
    for context in {min(size // (1 + several), len(task.truth)) for size in CONTEXTS}:
        pasts = [task.observed[:origin][-context:].T.astype(np.float32) for origin in task.origins]
        found, _ = chronos().predict_quantiles(pasts, task.steps, list(DECILES), batch_size=6)
        scores.append(crps(task, np.transpose([own.numpy() for own in found], (0, 3, 2, 1))))
    return min(scores)


def series_in(folder):
    for path in sorted(folder.glob("*.npz")):
        with np.load(path) as file:
            yield f"{folder.name}, {path.stem}", tasks.last_quarter(file["y"], int(file["steps"]))


def print_table(folder):
    heads = "CRPS", "Chronos-2", "Ratio", "Cover", "RMSE ratio", "Histogram", "Spectrum", "CPU, s"
    row, ratios = table("Series", *heads), []
    for name, task in series_in(folder):
        own, *rest = kept("echofold", name, partial(ours, task)).values()
        theirs = kept("chronos", name, partial(peer, task))
        ratios.append(own / theirs)
        row(name, own, theirs, ratios[-1], *rest)
    row("Geometric mean", "", "", float(gmean(ratios)))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folders", type=Path, nargs="+")
    parser.add_argument("--only", choices=["echofold", "chronos"], help="run one side")
    options = parser.parse_args()
    warnings.simplefilter("ignore", ef.RunawayWarning)
    for folder in options.folders:
        if not options.only:
            print_table(folder)
            continue
        for name, task in series_in(folder):
            kept(options.only, name, partial(peer if options.only == "chronos" else ours, task))


if __name__ == "__main__":
    main()
