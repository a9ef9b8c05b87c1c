"""Whole processes that are interrupted, starved or shut in."""

import os
import signal
import subprocess
import sys
import time

import numpy as np
import pytest

COMMAND = [sys.executable, "-m", "echofold"]


@pytest.fixture
def folder(lorenz, tmp_path):
    np.savetxt(tmp_path / "in.txt", lorenz)
    (tmp_path / "out.csv").write_text("earlier")
    return tmp_path


def assert_nothing_changed(folder):
    assert sorted(path.name for path in folder.iterdir()) == ["in.txt", "out.csv"]
    assert (folder / "out.csv").read_text() == "earlier"


def after(prelude):
    """The command, in a process that first runs some code."""
    return [sys.executable, "-c", f"import resource, signal; {prelude}; import echofold.__main__"]


def finished(arguments, folder, command=COMMAND, **options):
    words = [*command, *arguments.split()]
    return subprocess.run(words, cwd=folder, capture_output=True, text=True, **options)


@pytest.mark.parametrize("interruption", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_an_interrupted_search_leaves_the_old_output(folder, interruption):
    # A shell makes its background jobs ignore Ctrl-C.
    command = after("signal.signal(signal.SIGINT, signal.default_int_handler)")
    command += ["forecast", "in.txt", "--steps", "9", "--effort", "50", "-o", "out.csv"]
    with subprocess.Popen(command, cwd=folder, stderr=subprocess.PIPE) as process:
        process.stderr.readline()
        time.sleep(1)
        process.send_signal(interruption)
        assert b"Traceback" not in process.stderr.read()
    assert process.returncode in (128 + interruption, -signal.SIGKILL)
    assert_nothing_changed(folder)


@pytest.mark.parametrize("name", ["out.csv", "out.nc", "out.zarr"])
def test_a_disk_that_fills_leaves_no_part_of_a_file(folder, run, name):
    if name != "out.csv":
        pytest.importorskip("xarray")
    run("simulate", "lorenz96", "--samples", 1)  # Compiled code must be on disk already.
    done = finished(
        f"simulate lorenz96 -o {name}",
        folder,
        after("resource.setrlimit(resource.RLIMIT_FSIZE, (50_000, 50_000))"),
    )
    assert done.returncode == 1
    assert f"Error: {name}: " in done.stderr
    assert_nothing_changed(folder)


def test_the_work_goes_on_when_no_one_reads_the_messages(folder):
    command = [*COMMAND, "forecast", "in.txt", "--steps", "2", "--model", "mean", "-o", "out.csv"]
    with subprocess.Popen(command, cwd=folder, stderr=subprocess.PIPE) as process:
        process.stderr.close()
    assert (process.returncode, len((folder / "out.csv").read_text().splitlines())) == (0, 3)


def test_redirected_input_is_not_overwritten(folder):
    with (folder / "out.csv").open() as file:
        done = finished("forecast - --steps 5 -o out.csv", folder, stdin=file)
    assert "would overwrite" in done.stderr
    assert_nothing_changed(folder)


def test_no_part_of_a_record_is_overwritten(run, tmp_path):
    for suffix in "hea", "dat":
        (tmp_path / f"ecg.{suffix}").write_text("data")
    assert "would overwrite" in run("fit", tmp_path / "ecg.hea", "-o", tmp_path / "ecg.dat")[2]


def test_it_runs_where_compiled_code_cannot_be_kept(folder):
    # Numba is then left with no place that it may write to, as in a read-only install.
    nowhere = {"NUMBA_CACHE_LOCATOR_CLASSES": "UserProvidedCacheLocator", "NUMBA_CACHE_DIR": ""}
    done = finished("simulate henon --samples 3", folder, env=os.environ | nowhere)
    assert (done.returncode, len(done.stdout.splitlines())) == (0, 4)
    assert "Compiling" in done.stderr


TOO_LARGE = """
import resource, sys
import numpy as np
import echofold as ef
from echofold.cli.app import main

y = ef.simulate("lorenz", 400, random_state=0)
series, field = ef.preset("linear").fit(y), ef.FieldForecaster(effort=0.001).fit(y)
with open("huge.csv", "wb") as file:
    file.truncate(2**31)
resource.setrlimit(resource.RLIMIT_CPU, (int(sum(resource.getrusage(0)[:2])) + 10,) * 2)
used = int(open("/proc/self/statm").read().split()[0]) * resource.getpagesize()
resource.setrlimit(resource.RLIMIT_AS, (used + 2**29,) * 2)
for call in [
    lambda: ef.preset("esn", reservoir__units=10**5).fit(y),
    lambda: ef.preset("hyper", reservoir__units=10**9).fit(y),
    lambda: ef.preset("aerc", reservoir__units=10**6).fit(y),
    lambda: ef.preset("esn", reservoir__taps=10**7).fit(y),
    lambda: ef.preset("esn").fit(np.broadcast_to(1.0, (1000, 10**6))),
    lambda: ef.FieldForecaster().fit(np.broadcast_to(1.0, (100, 10**4, 10**4))),
    lambda: ef.FieldForecaster(reservoir=ef.Reservoir(units=10**6)).fit(y),
    lambda: series.forecast(10**10),
    lambda: series.forecast_from(y, np.full(10**6, 300), 10**4),
    lambda: series.lyapunov_spectrum(steps=10**12),
    lambda: field.forecast(10**10),
    lambda: ef.simulate("lorenz", 10**10),
    lambda: ef.simulate("lorenz96", 10**6, cells=10**6),
    lambda: ef.compare(["esn", "linear"], "lorenz", seeds=10**9),
    lambda: ef.read("huge.csv"),
]:
    try:
        call()
    except ef.EchofoldError as error:
        print(error)
    else:
        sys.exit("A call past the limits was accepted.")
"""


@pytest.mark.skipif(sys.platform != "linux", reason="it reads the size of the process from /proc")
def test_sizes_past_the_limits_are_refused_within_a_cap_on_memory_and_time(tmp_path):
    done = subprocess.run(
        [sys.executable, "-c", TOO_LARGE], cwd=tmp_path, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stdout + done.stderr
    assert len(done.stdout.splitlines()) == 15
