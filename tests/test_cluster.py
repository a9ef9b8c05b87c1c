"""A real Dask cluster, with worker processes on loopback, gives what the local cores give."""

import os
import signal
import subprocess
import sys
import threading
import time
from functools import partial

import pytest
from numpy.testing import assert_array_equal
from oracle import quick

import echofold as ef
from echofold.studies.trials import Journal
from echofold.support.tasks import task_map

distributed = pytest.importorskip("distributed")


@pytest.fixture(scope="module")
def client():
    options = {"n_workers": 2, "threads_per_worker": 1, "host": "127.0.0.1"}
    with (
        distributed.LocalCluster(dashboard_address=None, **options) as cluster,
        distributed.Client(cluster, set_as_default=False) as client,
    ):
        yield client


def tasks_run(client):
    return sum(client.run(lambda dask_worker: dask_worker.state.executed_count).values())


def both_ways(client, job):
    before = tasks_run(client)
    with ef.cluster(client):
        remote = job()
    assert tasks_run(client) > before + 3
    return remote, job()


def test_work_leaves_the_process_only_within_the_block(client):
    with ef.cluster(client):
        assert os.getpid() not in task_map(lambda _: os.getpid(), range(4))
    assert task_map(lambda _: os.getpid(), range(2)) == [os.getpid()] * 2


def test_a_search(client, lorenz):
    model = ef.AutoForecaster(effort=0.01, random_state=0)
    assert_array_equal(*both_ways(client, lambda: model.fit(lorenz[:1500]).forecast(300)))


def test_a_comparison_through_the_command(client, run):
    command = (
        "compare",
        "henon",
        "--models",
        "esn,linear",
        "--seeds",
        3,
        "--train",
        800,
        "--budget",
        2,
    )
    before = tasks_run(client)
    # In a process of its own, which has no client to fall back on.
    words = *map(str, command), "--scheduler", client.scheduler.address
    remote = subprocess.check_output([sys.executable, "-m", "echofold", *words], text=True)
    assert tasks_run(client) > before + 3
    assert remote == run(*command)[1]


def test_the_trials_of_a_reproduction(client, tmp_path):
    trials = {seed: partial(ef.simulate, "henon", 5, random_state=seed) for seed in range(6)}
    folders = (tmp_path / name for name in "ab")
    remote, local = both_ways(client, lambda: Journal(next(folders)).run("Trials", trials))
    assert remote == local


def test_a_fault_on_a_worker_comes_back_as_it_is(client, lorenz):
    with ef.cluster(client), pytest.raises(ef.SettingError, match="'bad': leak must be"):
        ef.compare({"good": quick(), "bad": quick(leak=2)}, lorenz, seeds=2)


def test_field_training_survives_a_killed_worker(client, ring):
    model = ef.FieldForecaster(periodic=True, effort=0.005, random_state=0)
    pids, before, killed = set(client.run(os.getpid).values()), tasks_run(client), []

    def kill_one_midway():
        while tasks_run(client) < before + 8:
            time.sleep(0.005)
        os.kill(min(pids), signal.SIGKILL)
        killed.append(time.monotonic())

    threading.Thread(target=kill_one_midway, daemon=True).start()
    with ef.cluster(client):
        remote = model.fit(ring).forecast(100)
    assert killed, "the fit ended before the worker did"
    assert_array_equal(remote, model.fit(ring).forecast(100))


def test_a_closed_client_and_an_unsendable_model_are_named(client):
    lock = threading.Lock()
    with ef.cluster(client), pytest.raises(ef.ClusterError, match="cannot be sent"):
        task_map(lambda _: lock.locked(), [1])
    with distributed.Client(client.scheduler.address, set_as_default=False) as own, ef.cluster(own):
        own.close()
        with pytest.raises(ef.ClusterError, match="dropped the work"):
            task_map(abs, [1])


def test_a_bad_cluster_is_refused(run):
    with pytest.raises(ef.SettingError, match=r"Expected a distributed\.Client"), ef.cluster(4):
        pass
    status, _, messages = run("compare", "henon", "--scheduler", "nonsense://")
    assert status == 1
    assert "No Dask scheduler answers" in messages
