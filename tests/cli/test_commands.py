import io
import re
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

import echofold as ef


def table(text):
    return pd.read_csv(io.StringIO(text), index_col=0)


@pytest.fixture
def record(run, tmp_path):
    run("simulate", "lorenz", "--samples", 2000, "-o", tmp_path / "lorenz.csv")
    return tmp_path / "lorenz.csv"


def test_the_demo_forecasts_lorenz_and_draws_it(run, tmp_path):
    status, out, _ = run("demo", "-o", tmp_path / "demo.png")
    assert status == 0
    assert float(re.search(r"([\d.]+) Lyapunov times", out)[1]) > 10
    assert (tmp_path / "demo.png").read_bytes().startswith(b"\x89PNG")


def test_forecast_prints_what_the_library_returns(run, record, lorenz):
    status, out, messages = run("forecast", record, "--steps", 50, "--model", "esn", "--seed", 3)
    assert status == 0
    assert "Variables: x, y, z" in messages
    printed = np.loadtxt(io.StringIO(out), delimiter=",", skiprows=1)[:, 1:]
    np.testing.assert_array_equal(printed, ef.preset("esn", 3).fit(lorenz[:2000]).forecast(50))
    np.testing.assert_allclose(table(out).index, 0.02 * np.arange(2000, 2050))


def test_a_saved_model_continues_the_file_that_it_is_given(run, record, tmp_path):
    run("fit", record, "--model", "esn", "-o", tmp_path / "m")
    saved, fresh = (
        run("forecast", record, "--steps", 9, "--model", m) for m in (tmp_path / "m", "esn")
    )
    assert saved[:2] == fresh[:2]


def test_backtest_scores_the_model_beside_the_baselines(run, record):
    scores = table(run("backtest", record, "--model", "esn", "--steps", 100)[1])
    assert list(scores.index) == ["esn", "mean", "persistence", "linear", "nearest", "seasonal"]
    assert scores.nrmse.idxmin() == "esn"
    assert scores.mean_valid_steps.esn == 100


def test_hyper_forecasts_the_laser(run, laser, tmp_path):
    np.savetxt(tmp_path / "laser.txt", laser[1000:-100], "%4d")
    out = run("forecast", tmp_path / "laser.txt", "--steps", 100, "--model", "hyper")[1]
    assert ef.metrics.nrmse(laser[-100:], table(out)["1"]) < 0.5


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("forecast absent.csv --steps 5", "absent.csv"),
        ("forecast lorenz.csv --steps 0", "--steps"),
        ("forecast lorenz.csv --steps many", "--steps"),
        ("forecast lorenz.csv --steps 5 --model hyperr", "hyper,"),
        ("forecast lorenz.csv --steps 5 --model lorenz.csv", "not an echofold model"),
        ("forecast lorenz.csv --steps 5 --columns w", "x"),
        ("forecast lorenz.csv --steps 5 --model esn --level 120", "--level"),
        ("forecast lorenz.csv --steps 5 --quantiles 0.5,95", "--quantiles"),
        ("forecast lorenz.csv --steps 5 --quantiles 1", "--quantiles"),
        ("forecast lorenz.csv --steps 5 --quantiles 5,nan", "--quantiles"),
        ("forecast lorenz.csv --steps 5 --quantiles low,", "--quantiles"),
        ("forecast lorenz.csv --steps 5 --paths 0", "--paths"),
        ("forecast lorenz.csv --steps 5000 --paths 1000000", "× paths"),
        ("forecast lorenz.csv --steps 5 --covariates w", "--covariates"),
        ("forecast lorenz.csv --steps 5 --columns x --covariates x", "--columns"),
        ("forecast lorenz.csv --steps 5 --covariates y --model esn", "--model auto"),
        ("backtest lorenz.csv --covariates y --inputs y", "two roles"),
        ("backtest lorenz.csv --refit -1", "--refit"),
        ("forecast lorenz.csv --steps 5 --report lorenz.csv", "would overwrite"),
        ("forecast lorenz.csv --steps 5 -o ./lorenz.csv", "would overwrite"),
        ("forecast lorenz.csv --steps 5 -o absent/out.csv", "folder that exists"),
        ("fit -o model", "at least one file"),
        ("fit absent.csv -o lorenz.csv", "is not a model"),
        ("forecast lorenz.csv --steps 5 -o out.xlsx", "is CSV"),
        ("simulate lorenz --parameter rho", "NAME=NUMBER"),
    ],
)
def test_mistakes_get_a_message_and_change_nothing(run, record, monkeypatch, arguments, cause):
    monkeypatch.chdir(record.parent)
    before = record.read_bytes()
    status, out, messages = run(*arguments.split())
    assert (status != 0, out) == (True, "")
    assert cause in messages
    assert [path.read_bytes() for path in record.parent.iterdir()] == [before]


def test_a_closed_pipe_is_no_error():
    command = [sys.executable, "-m", "echofold", "simulate", "henon", "--samples", "50000"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        assert process.stdout.readline() == b"time,x,y\n"
        process.stdout.close()
        assert b"Error" not in process.stderr.read()
    assert process.returncode == 0


def test_the_default_model_gives_bounds_a_verdict_and_a_report(run, record, tmp_path):
    options = "--steps", 20, "--level", 90, "--effort", 0.05, "--report", tmp_path / "page.html"
    status, out, messages = run("forecast", record, "--columns", "X", *options)
    result = table(out)
    assert (status, list(result)) == (0, ["x", "x_lower", "x_upper"])
    assert ((result.x_lower < result.x) & (result.x < result.x_upper)).all()
    assert "Trust the forecast for" in messages
    assert "Forecast of lorenz.csv" in (tmp_path / "page.html").read_text(encoding="utf-8")


def test_sunspots_go_from_the_publishers_file_to_eleven_years(run, real_data):
    file = real_data / "sunspots" / "SN_m_tot_V2.0.csv"
    result = table(run("forecast", file, "--steps", 132, "--effort", 0.05)[1])
    assert list(result.index[[0, -1]]) == ["2025-07-01", "2036-06-01"]
    assert 2028 <= int(result["4"].idxmin()[:4]) <= 2032


def test_known_inputs_take_their_future_from_a_file(run, tmp_path):
    whole = run("simulate", "duffing", "--samples", 2100, "--forcing")[1]
    (tmp_path / "past.csv").write_text("".join(whole.splitlines(keepends=True)[:2001]))
    table(whole)[["force"]][2000 * 0.1 :].to_csv(tmp_path / "next.csv")
    options = "forecast", tmp_path / "past.csv", "--model", "esn", "--inputs", "Force"
    out = run(*options, "--future", tmp_path / "next.csv", "--steps", 100)[1]
    np.testing.assert_allclose(table(out), table(whole)[["x", "v"]].iloc[2000:], atol=0.01)
    assert "--future" in run(*options, "--steps", 100)[2]
    assert (
        "100 rows, but 101" in run(*options, "--future", tmp_path / "next.csv", "--steps", 101)[2]
    )


def test_one_model_learns_labelled_files_and_names_what_it_recognises(run, record, tmp_path):
    run("simulate", "henon", "--samples", 600, "-o", tmp_path / "map.csv")
    run("fit", record, tmp_path / "map.csv", "--labels", "flow,map", "-o", tmp_path / "both")
    _, out, messages = run("forecast", record, "--steps", 3, "--model", tmp_path / "both")
    assert "Recognised system: flow." in messages
    assert list(table(out)) == ["x", "y", "z"]


def test_analyze_reads_the_step_from_the_file(run, record):
    out = run("analyze", record, "--effort", 0.05)[1]
    assert out.startswith("This series is chaotic.")
    assert float(re.search(r"unit of time: ([\d.]+)", out)[1]) == pytest.approx(0.906, rel=0.05)
