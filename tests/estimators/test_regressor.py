import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.signal import lfilter

import echofold as ef
from echofold.estimators.experiments import saturation, without_repeats
from echofold.estimators.simulation import simulated
from echofold.models.state_space import StateSpace


def oscillator(samples, seed, noise=0.002):
    """A damped spring that hardens, as (input, output)."""
    rng = np.random.default_rng(seed)
    u, y = rng.standard_normal(samples), np.zeros(samples)
    for t in range(2, samples):
        y[t] = 1.5 * y[t - 1] - 0.75 * y[t - 2] - 0.1 * y[t - 1] ** 3 + 0.2 * u[t - 1]
    return u, y + noise * rng.standard_normal(samples)


def small(**settings):
    return ef.Regressor(ef.Reservoir(units=30), random_state=0, **settings)


@pytest.fixture(scope="module")
def fitted():
    return ef.Regressor(feedback=True, effort=0.1, random_state=0).fit(*oscillator(4500, 0))


def test_a_free_run_reaches_the_noise_and_its_intervals_cover(fitted):
    u, y = oscillator(3000, 1)
    found = fitted.predict(u[100:], initial=y[100:120])
    assert_array_equal(found[:20], y[100:120])
    assert np.std(found - y[100:]) < 0.0025
    lower, upper = fitted.predict_interval(u[100:], 0.9, y[100:120])
    assert 0.85 < np.mean((lower <= y[100:]) & (y[100:] <= upper)) < 0.95
    assert fitted.report_.rmse[0] == pytest.approx(0.002, rel=0.25)


def test_without_known_outputs_it_settles_and_its_intervals_start_wide(fitted):
    u, y = (values[100:] for values in oscillator(600, 2))
    assert np.std((fitted.predict(u) - y)[100:]) < 0.0025
    lower, upper = fitted.predict_interval(u)
    assert (upper - lower)[0] > 20 * (upper - lower)[-1]


def test_gaps_in_the_known_outputs_are_filled(fitted):
    u, y = oscillator(100, 3)
    initial = np.where(np.arange(40) == 30, np.nan, y[:40])
    assert_allclose(fitted.predict(u, initial), y, atol=0.02)


def test_it_saves(fitted, tmp_path):
    u, y = oscillator(100, 4)
    fitted.save(tmp_path / "model")
    again = ef.load(tmp_path / "model")
    assert_array_equal(
        again.predict_interval(u, 0.8, y[:9]), fitted.predict_interval(u, 0.8, y[:9])
    )
    assert str(again.report_) == str(fitted.report_)


def test_a_soft_sensor_learns_from_runs_with_few_measured_outputs():
    u = np.random.default_rng(0).standard_normal((3, 900, 2))
    y = lfilter([1], [1, -0.6], u[..., 0] * 2 + u[..., 1])
    sparse = np.where(np.arange(900) % 5, np.nan, y)
    model = ef.Regressor(feedback=False, effort=0.02, random_state=0)
    assert model.fit(list(u[:2]), list(sparse[:2])).score(u[2], y[2]) > 0.99


def test_units_do_not_matter_and_pandas_comes_back():
    u, y = oscillator(400, 0)
    index = pd.date_range("2024-01-01", periods=400, freq="h")
    volts, metres = pd.Series(1e6 * u + 5, index), pd.DataFrame({"x": 1e-6 * y}, index)
    model = small(readout=ef.Ridge(penalty=1e-3))
    found = model.fit(volts, metres).predict(volts, metres[:10])
    assert (list(found), found.index.equals(index)) == (["x"], True)
    assert_allclose(1e6 * found.x, model.fit(u, y).predict(u, y[:10]), atol=1e-7)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda u, y: (u[:-1], y), "199 rows and the output 200"),
        (lambda u, y: (np.where(u > 2, np.nan, u), y), "Inputs must be complete"),
        (lambda u, y: (u[:20], y[:20]), "Too few samples"),
        (lambda u, y: ([u, u], y), "2 runs of inputs but 1"),
        (lambda u, y: (u, y * np.nan), "all NaN"),
        (lambda u, y: (pd.Series(u), pd.Series(y, range(1, 201))), "another index"),
    ],
)
def test_bad_data_are_refused(change, message):
    with pytest.raises(ef.DataError, match=message):
        small().fit(*change(*oscillator(200, 0)))


def test_only_one_period_of_a_repeated_experiment_is_validated_on():
    record = np.column_stack(oscillator(700, 0)[::-1])
    assert len(without_repeats(np.tile(record, (3, 1)), 1)) == 700
    walk = np.cumsum(np.column_stack(oscillator(3000, 0)), axis=0)
    assert len(without_repeats(walk, 1)) == 3000


def test_a_sensor_that_saturates_is_told_from_a_system_at_rest():
    u = np.sin(np.arange(300) / 9)
    assert saturation([np.c_[u.clip(max=0.7), u]], 1).tolist() == [[-np.inf], [0.7]]
    assert np.isinf(saturation([np.c_[u, u].clip(0)], 1)).all()


def test_the_command(run, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name, seed in ("old", 0), ("new", 1):
        u, y = oscillator(500, seed)
        pd.DataFrame({"u": u, "y": y}).to_csv(f"{name}.csv", index=False)
    pd.DataFrame({"u": u}).to_csv("inputs.csv", index=False)
    fit = "old.csv --inputs u --apply new.csv --effort 0.02 --save m --figure f.png"
    status, table, _ = run("regress", *fit.split(), "--initial", 10, "--level", 90)
    assert (status, table.split()[0]) == (0, "step,y,y_lower,y_upper")
    assert run("regress", "new.csv", "--model", "m", "--initial", 10, "--level", 90)[1] == table
    assert run("regress", "inputs.csv", "--model", "m", "-o", "out.csv")[0] == 0
    assert ef.metrics.nrmse(y, pd.read_csv("out.csv").y) < 0.2
    assert "does not forecast" in run("forecast", "new.csv", "--model", "m", "--steps", 3)[2]
    assert "--inputs" in run("regress", "old.csv")[2]


def test_an_integral_is_simulated_far_from_the_levels_seen_in_training():
    u = np.random.default_rng(0).standard_normal(1200)
    record = np.c_[np.cumsum(lfilter([0, 0.1], [1, -0.9], u)), u]
    loop = StateSpace(order=1, units=2, integrates=True, random_state=0).train([record[:800]], 1)
    moved = record[800:, :1] + np.ptp(record[:, 0])
    assert_allclose(simulated(loop, moved[:20], record[800:, 1:]).values, moved, atol=1e-2)
