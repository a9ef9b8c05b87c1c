"""Timing, memory and Markdown tables, for all the benchmarks."""

import multiprocessing
import resource
import sys
import time
import tracemalloc
from concurrent.futures import ProcessPoolExecutor


def seconds(job):
    start = time.perf_counter()
    result = job()
    return time.perf_counter() - start, result


def first_and_warm(job, patience=1.0):
    """The first call, the best of the calls that follow, and the first result."""
    first, result = seconds(job)
    times = [seconds(job)[0]]
    while sum(times) < patience and len(times) < 50:
        times.append(seconds(job)[0])
    return (first, min(times)), result


def warm(job):
    return first_and_warm(job, patience=0.5)[0][1]


def allocated_megabytes(job):
    """The most that the job held at once. Pages of a mapped file are not allocations."""
    tracemalloc.start()
    job()
    size = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return round(size / 1e6)


def peak_gigabytes():
    """Of this whole process so far."""
    unit = 1 if sys.platform == "darwin" else 1024
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * unit / 1e9


def in_own_process(function, *arguments):
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(function, *arguments).result()


def table(*heads):
    """Print the head of a table, and return a function that prints a row."""

    def row(*cells):
        cells = [f"{cell:.3g}" if isinstance(cell, float) else str(cell) for cell in cells]
        print("|", " | ".join(cells + [""] * (len(heads) - len(cells))), "|", flush=True)

    print()
    row(*heads)
    print("|---" * len(heads) + "|")
    return row
