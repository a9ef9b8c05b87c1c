"""Time echofold beside its peers: python benchmarks/speed.py [--units 100 300 ...]

Each library and size gets a fresh process, so that first calls are really first. A peer without a
batched call runs a loop. The "split" rows also try that loop over one process for each core.
"""

import argparse
import multiprocessing
import warnings
from concurrent.futures import ProcessPoolExecutor

import numpy as np
from contenders import CONTENDERS, WASHOUT
from measuring import first_and_warm, in_own_process, seconds
from threadpoolctl import threadpool_limits

import echofold as ef
from echofold.support.threads import core_count

TRAIN, STEPS, BATCH = 8400, 1000, 64
LARGEST_SEED_BATCH = 500  # Beyond this, 64 fits take each peer many minutes.
ORIGINS = WASHOUT * np.arange(1, BATCH + 1)


def batch_jobs(library, model, units, train, test, share=slice(None)):
    jobs = {"64 origins": lambda: library.origins(model, test, ORIGINS[share], STEPS)}
    if units <= LARGEST_SEED_BATCH:
        jobs["64 seeds"] = lambda: library.seeds(units, train, range(BATCH)[share], STEPS)
    return jobs


def time_library(name, units, train, test):
    warnings.simplefilter("ignore")
    library, times = CONTENDERS[name](), {}
    times["fit"], model = first_and_warm(lambda: library.fit(units, train, 0))
    times["forecast"], forecast = first_and_warm(lambda: library.forecast(model, STEPS))
    times["predict"], _ = first_and_warm(lambda: library.predict(model, test))
    assert np.abs(forecast[:10] - test[:10]).max() < 0.1, f"{name} did not learn the series"
    for job, call in batch_jobs(library, model, units, train, test).items():
        times[job], _ = first_and_warm(call)
    return times


def time_share(name, units, train, test, share, together):
    """One core's part of the batches, started at the same moment as the other parts."""
    warnings.simplefilter("ignore")
    library, times = CONTENDERS[name](), {}
    with threadpool_limits(1):
        model = library.fit(units, train, 0)
        jobs = batch_jobs(library, model, units, train, test, share)
        if library.batched_origins:
            del jobs["64 origins"]
        for job, call in jobs.items():
            together.wait()
            times[job] = seconds(call)[0]
    return times


def measure(name, units, train, test):
    context, cores = multiprocessing.get_context("spawn"), core_count()
    times = in_own_process(time_library, name, units, train, test)
    kind, split = CONTENDERS[name], {}
    if not kind.batched_origins or (not kind.batched_seeds and units <= LARGEST_SEED_BATCH):
        with context.Manager() as manager, ProcessPoolExecutor(cores, context) as pool:
            together = manager.Barrier(cores)
            parts = [
                pool.submit(time_share, name, units, train, test, slice(i, None, cores), together)
                for i in range(cores)
            ]
            shares = [part.result() for part in parts]
        split = {job: max(share[job] for share in shares) for job in shares[0]}
    for job in [job for job in times if job.startswith("64")]:
        first, warm = times[job]
        times[f"{job}, split"] = first, min(warm, split.get(job, warm))
    return times


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--units", type=int, nargs="+", default=[100, 300, 500, 2000, 5000])
    series = ef.simulate("lorenz", TRAIN + ORIGINS[-1], dt=0.02, random_state=0)
    series = (series - series[:TRAIN].mean(0)) / series[:TRAIN].std(0)
    print("Milliseconds, warm (first call).\n")
    print(f"| Units | Work | {' | '.join(CONTENDERS)} | Speed-up |")
    print("|---" * (len(CONTENDERS) + 3) + "|")
    for units in parser.parse_args().units:
        ours, *peers = (measure(name, units, series[:TRAIN], series[TRAIN:]) for name in CONTENDERS)
        for job in ours:
            cells = [f"{1e3 * t[job][1]:,.2f} ({1e3 * t[job][0]:,.0f})" for t in (ours, *peers)]
            gain = min(peer[job][1] for peer in peers) / ours[job][1]
            print(f"| {units:,} | {job} | {' | '.join(cells)} | **{gain:.1f}** |", flush=True)


if __name__ == "__main__":
    main()
