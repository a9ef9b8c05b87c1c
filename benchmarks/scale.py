"""How cost grows with length, units, grid and workers: python benchmarks/scale.py DATA_FOLDER"""

import pickle
import subprocess
import sys
import tempfile
import time
import warnings
from pathlib import Path
from unittest.mock import patch

import distributed
import numpy as np
import zarr
from measuring import allocated_megabytes, seconds, table, warm

import echofold as ef
from echofold.support.tasks import task_map
from echofold.support.threads import core_count

MANY_WORKERS, NETWORK_BYTES_A_SECOND = 100, 1.25e9  # 10 Gbit/s


def long_records(folder, data):
    row = table("Record", "Model", "Seconds", "Allocated, MB")
    lorenz = ef.simulate("lorenz", 10_000_000, noise=0.01, random_state=0)
    np.save(folder / "long.npy", lorenz)
    chunked = zarr.create_array(folder / "long.zarr", data=lorenz.astype("f4"), chunks=(10**5, 3))
    mapped = np.load(folder / "long.npy", mmap_mode="r")
    fixed = ef.preset("esn", 0, readout__penalty=1e-3)
    fixed.fit(lorenz[:1000])
    for name, record, label, model in [
        ("100,000 × 3, mapped", mapped[: 10**5], "`esn`, penalty given", fixed),
        ("1,000,000 × 3, mapped", mapped[: 10**6], "`esn`, penalty given", fixed),
        ("10,000,000 × 3, mapped", mapped, "`esn`, penalty given", fixed),
        ("10,000,000 × 3, Zarr", chunked, "`esn`, penalty given", fixed),
        ("10,000,000 × 3, mapped", mapped, "`AutoForecaster`", ef.AutoForecaster(random_state=0)),
    ]:
        start = time.perf_counter()
        size = allocated_megabytes(lambda model=model, record=record: model.fit(record))
        row(name, label, time.perf_counter() - start, size)
    for model in "hyper", "auto":
        command = "forecast", data / "mitdb" / "100.hea", "--steps", "360", "--model", model
        start = time.perf_counter()
        subprocess.run(
            [sys.executable, "-m", "echofold", *command], check=True, capture_output=True
        )
        row(
            "MIT-BIH 100, 650,000 × 2",
            f"`echofold forecast --model {model}`",
            time.perf_counter() - start,
        )


def travelling_waves(samples, side):
    """Cheap to make at any size. Only the cost of a model with fixed settings is measured on it."""
    t, x, y = np.ogrid[:samples, :side, :side]
    return np.sin(0.3 * t + 2 * np.pi * x / 16) * np.cos(0.17 * t + 2 * np.pi * y / 8)


def field_growth():
    row = table("Grid", "Samples", "Units", "Readouts", "Fit, s", "Forecast, ms a step")
    for side, samples, units, shared in [
        *((side, 1000, 500, True) for side in (32, 128, 256)),
        (32, 10_000, 500, True),
        *((32, 1000, units, True) for units in (1000, 2000)),
        (32, 1000, 500, False),
        (64, 1000, 500, False),
        (32, 10_000, 500, False),
    ]:
        field = travelling_waves(samples, side)
        model = ef.FieldForecaster(
            periodic=True, shared=shared, patch=4, overlap=2, penalty=1e-3, noise=1e-3,
            reservoir=ef.Reservoir(units=units, spectral_radius=0, leak=1), examples=30_000,
            random_state=0,
        )  # fmt: skip
        fit, step = warm(lambda m=model, f=field: m.fit(f)), warm(lambda m=model: m.forecast(100))
        readouts = "shared" if shared else (side // 4) ** 2
        row(f"{side} × {side}", f"{samples:,}", f"{units:,}", readouts, fit, 10 * step)


def task_costs(client, job):
    """The job's seconds, each task's start and end, and the bytes that were sent and returned."""
    moved, submit, result = [0, 0], client.submit, distributed.Future.result

    def sending(*arguments, **options):
        moved[0] += len(pickle.dumps(arguments))
        return submit(*arguments, **options)

    def returning(future):
        moved[1] += len(pickle.dumps(value := result(future)))
        return value

    with (
        patch.object(client, "submit", sending),
        patch.object(distributed.Future, "result", returning),
        distributed.get_task_stream(client) as stream,
        ef.cluster(client),
    ):
        time = seconds(job)[0]
    spans = [
        (span["start"], span["stop"])
        for task in stream.data
        for span in task["startstops"]
        if span["action"] == "compute" and "work" in task["key"]
    ]
    return time, np.array(sorted(spans)), *moved


def estimate(time, spans, moved, overhead):
    """Seconds on many one-core workers, from a run on few.

    Tasks that overlapped could all have run together, and each such wave takes as long as its
    longest task or its share of the workers. Time between waves, the scheduler's time for each
    task and the client's network do not shrink.
    """
    starts, stops = spans.T
    waves = np.split(
        spans, 1 + np.flatnonzero(starts[1:] > np.maximum.accumulate(stops)[:-1] + overhead)
    )
    busy = sum(wave[:, 1].max() - wave[0, 0] for wave in waves)
    lengths = [wave[:, 1] - wave[:, 0] for wave in waves]
    spread = sum(max(own.max(), own.sum() / MANY_WORKERS) for own in lengths)
    return time - busy + spread + len(spans) * overhead + moved / NETWORK_BYTES_A_SECOND


def cluster_costs():
    lorenz = ef.simulate("lorenz", 10_000, random_state=0)
    ring = ef.simulate("lorenz96", 100_000, random_state=0)
    jobs = {
        "`AutoForecaster`, 10,000 × 3": lambda: ef.AutoForecaster(random_state=0).fit(lorenz),
        "`compare`, 2 models × 100 seeds": lambda: ef.compare(
            ["hyper", "esn"], "lorenz", seeds=100
        ),
        "`FieldForecaster`, Lorenz-96": lambda: ef.FieldForecaster(
            periodic=True, random_state=0
        ).fit(ring),
    }
    options = {"n_workers": core_count(), "threads_per_worker": 1, "dashboard_address": None}
    with distributed.Client(**options) as client:
        with ef.cluster(client):
            ef.AutoForecaster(effort=0.01).fit(lorenz[:1000])  # The workers load their code.
            overhead = warm(lambda: task_map(abs, range(500))) / 500
        print(f"\nAn empty task costs {1e3 * overhead:.2g} ms.")
        row = table(
            "Job", "Local, s", "Cluster, s", "Tasks", "Mean task, s", "Sent, MB", "Returned, MB",
            f"Estimate for {MANY_WORKERS} workers, s",
        )  # fmt: skip
        for name, job in jobs.items():
            time, spans, sent, returned = task_costs(client, job)
            many = estimate(time, spans, sent + returned, overhead)
            sizes = (f"{size / 1e6:,.1f}" for size in (sent, returned))
            row(name, seconds(job)[0], time, len(spans), np.diff(spans).mean(), *sizes, many)


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    with tempfile.TemporaryDirectory() as scratch:
        long_records(Path(scratch), Path(sys.argv[1]))
    field_growth()
    cluster_costs()
