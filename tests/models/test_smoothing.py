"""Smoothing, and anomaly scores."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.linalg import toeplitz
from scipy.signal import lfilter

import echofold as ef
from echofold.features.reservoir import sine_units
from echofold.models import smoothing


def noisy(clean, share, seed=0):
    return clean + share * clean.std(0) * np.random.default_rng(seed).standard_normal(clean.shape)


def filtering(y):
    return ef.Forecaster(sine_units(units=50, input_scale=0.3), ef.Kalman(), random_state=0).fit(y)


def test_a_linear_model_smooths_as_the_exact_conditional_mean_does():
    rng = np.random.default_rng(0)
    y = lfilter([1], [1, -0.98], 0.2 * rng.standard_normal(20_300)) + rng.standard_normal(20_300)
    model, record = ef.Linear(lags=20).fit(y[:20_000]), y[20_000:].copy()
    record[100:110] = np.nan
    prior, seen = toeplitz(0.98 ** np.arange(300)) * 0.04 / (1 - 0.98**2), ~np.isnan(record)
    exact = prior[:, seen] @ np.linalg.solve(prior[seen][:, seen] + np.eye(290), record[seen])
    assert np.std((model.smooth(record) - exact)[30:]) < 0.25 * np.std((y[20_000:] - exact)[30:])


def test_a_kalman_readout_removes_most_noise_and_crosses_gaps(lorenz, monkeypatch):
    y = noisy(lorenz, 0.1)
    model, record = filtering(y[:4000]), y[4000:].copy()
    record[500:530], record[900:1000, 1] = np.nan, np.nan
    found = model.smooth(record)
    errors = (found - lorenz[4000:]) / lorenz.std(0) / 0.1
    assert errors.std() < 0.2
    assert np.abs(errors[500:530]).max() < 1
    monkeypatch.setattr(smoothing, "_BLOCK_SLOPES", 1)
    assert np.std((model.smooth(record) - found) / lorenz.std(0)) < 0.002


@pytest.mark.parametrize("name", ["esn", "linear", "nearest"])
def test_any_model_reduces_the_noise_in_any_units(lorenz, name):
    y = pd.DataFrame(noisy(lorenz[:2600], 0.1) * [1e-6, 1, 1e6], columns=list("xyz"))
    found = ef.preset(name, 0).fit(y[:2000]).smooth(y[2000:])
    assert found.index.equals(y.index[2000:])
    assert np.std((found.to_numpy() / [1e-6, 1, 1e6] - lorenz[2000:2600]) / lorenz.std(0)) < 0.09


def test_a_change_of_parameter_raises_an_alarm_and_normal_samples_rarely_do(lorenz):
    y = noisy(lorenz, 0.01)
    model = filtering(y[:3000])
    threshold = model.anomaly_threshold(y[3000:5000], 1e-4)
    moved = ef.simulate("lorenz", 101, parameters={"rho": 30}, initial=lorenz[-1], discard=0)
    scores = model.anomaly_score(noisy(np.vstack([lorenz[5000:], moved[1:]]), 0.01, seed=1))
    assert scores[100:1000].mean() == pytest.approx(1, abs=0.2)
    assert (scores[:1000] > threshold).sum() <= 1
    assert scores[1000:].max() > threshold


@pytest.mark.parametrize(("rate", "window"), [(1e-2, 1), (1e-3, 1), (1e-3, 5)])
def test_the_threshold_gives_its_false_alarm_rate_with_heavy_tails(rate, window):
    y = np.random.default_rng(0).standard_t(5, 210_000)
    model = ef.Mean().fit(y[:2000])
    threshold = model.anomaly_threshold(y[2000:10_000], rate, window=window)
    assert (
        rate / 2.5
        < np.mean(model.anomaly_score(y[10_000:], window=window) > threshold)
        < rate * 2.5
    )


def test_scores_ignore_the_future_and_are_zero_in_gaps(lorenz):
    y = noisy(lorenz[:1500], 0.05)
    model = ef.Linear().fit(y[:1000, 0], inputs=y[:1000, 1])
    y[1200:1210, 0] = np.nan
    scores = model.anomaly_score(y[1000:, 0], y[1000:, 1])
    assert_allclose(model.anomaly_score(y[1000:1300, 0], y[1000:1300, 1]), scores[:300])
    assert not scores[200:220].any()
    assert scores[220:].all()


def test_the_commands(run, lorenz, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    y = pd.DataFrame(noisy(lorenz[:1500], 0.05), columns=list("xyz"))
    y.loc[1300, "x"], y.loc[400, "y"] = y.x[1300] + 9, np.nan
    y.to_csv("y.csv", index=False)
    assert run("smooth", "y.csv", "--model", "linear", "-o", "s.csv", "--figure", "s.png")[0] == 0
    assert abs(pd.read_csv("s.csv").y[400] - lorenz[400, 1]) < 1
    assert run("anomalies", "y.csv", "--model", "esn", "-o", "a.csv", "--figure", "a.png")[0] == 0
    found = pd.read_csv("a.csv")
    assert (found.anomaly_score.idxmax(), found.alarm[1300], found.alarm.sum() < 9) == (
        1300,
        1,
        True,
    )
    assert {path.name for path in tmp_path.glob("*.png")} == {"a.png", "s.png"}
