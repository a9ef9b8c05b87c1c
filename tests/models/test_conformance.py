"""What every model does: the presets, the searches, a field, and users' own subclasses."""

import pickle
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from oracle import quick, quick_field
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import GridSearchCV, TimeSeriesSplit, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.validation import check_is_fitted

import echofold as ef
from echofold.models.presets import PRESETS

# A briefly trained attention readout diverges, which these promises must survive.
pytestmark = pytest.mark.filterwarnings("ignore::echofold.RunawayWarning")


@dataclass
class Average(ef.Predictor):
    needs: int

    def roll(self, state, future):
        means = np.nanmean(state, axis=1, keepdims=True)
        return ef.Rollout.stable(means.repeat(future.shape[1], axis=1))


@dataclass
class MovingAverage(ef.Model):
    window: int = 3

    def train(self, records, variables):
        return Average(self.window)


class Borrowed(ef.Model):
    def __init__(self):
        self.lags = 4

    def train(self, records, variables):
        return ef.Linear(self.lags).train(records, variables)


class Renamed(ef.NearestWindow):
    pass


SINES = ef.Reservoir(units=30, activation="sine", spectral_radius=0, leak=1)
MODELS = {name: ef.preset(name, 0) for name in PRESETS} | {
    "aerc": ef.preset("aerc", 0, readout__epochs=30, reservoir__units=30),
    "gated": ef.preset("gated", 0, reservoir__units=100),
    "kalman": ef.Forecaster(SINES, ef.Kalman(), random_state=0),
    "auto": ef.AutoForecaster(effort=0.005, horizon=300, random_state=0),
    "field": quick_field(patch=1, overlap=1),
    "own predictor": MovingAverage(),
    "own training": Borrowed(),
    "own name": Renamed(),
}


@pytest.fixture(scope="module")
def y(lorenz):
    return lorenz[:2400] + 0.02 * np.random.default_rng(0).standard_normal((2400, 3))


@pytest.fixture(scope="module", params=MODELS)
def model(request, y):
    return MODELS[request.param].clone().fit(y[:1500])


def test_using_it_never_changes_it(model, y):
    first = model.forecast(50)
    model.forecast(10, history=y[1800:])
    model.predict(y[:300])
    with ThreadPoolExecutor(4) as pool:
        for again in pool.map(model.forecast, [50] * 8):
            assert_array_equal(again, first)


def test_every_way_to_forecast_agrees(model, y):
    expected = model.forecast(20)
    assert expected.shape == (20, 3)
    assert_array_equal(model.forecast(20, history=y[:1500]), expected)
    assert_array_equal(model.forecast(60)[:20], expected)
    assert_allclose(model.forecast_from(y, [2000, 1500], 20)[1], expected, rtol=1e-9)
    # One step ahead, the mean of a distribution is known exactly, and a forecast draws samples.
    slack = 0.02 * isinstance(model, ef.AutoForecaster)
    assert_allclose(model.predict(y[:1600])[1499], expected[0], rtol=1e-6, atol=slack)
    result = ef.backtest(model, y, 20, origins=[1500], train=1500, fit=False)
    assert_allclose(result.forecast[0], expected, rtol=1e-9)


def test_a_history_in_pandas_is_continued_in_pandas(model, y):
    days = pd.date_range("2001", periods=1505)
    forecast = model.forecast(5, pd.DataFrame(y[:1500], days[:1500], list("xyz")))
    assert (list(forecast), list(forecast.index)) == (list("xyz"), list(days[1500:]))


def test_its_intervals_nest_and_cover(model, y):
    origins = np.arange(1500, 2380, 11)
    lower, upper = np.swapaxes([model.forecast_interval(20, 0.9, y[:o]) for o in origins], 0, 1)
    truth = y[origins[:, None] + np.arange(20)]
    assert 0.75 < np.mean((lower <= truth) & (truth <= upper)) < 0.99
    inner = model.forecast_interval(20, 0.5, y[:1500])
    assert np.all(np.diff([lower[0], *inner, upper[0]], axis=0) >= 0)


def test_its_quantiles_rise_and_its_paths_fall_between_them(model):
    quantiles = model.forecast_quantiles(20, [0.95, 0.05, 0.5])
    assert quantiles.shape == (3, 20, 3)
    assert np.all(np.diff(quantiles[[1, 2, 0]], axis=0) >= 0)
    paths = model.sample(20, paths=200, random_state=0)
    assert paths.shape == (200, 20, 3)
    assert_array_equal(paths, model.sample(20, paths=200, random_state=0))
    assert not np.array_equal(paths, model.sample(20, paths=200, random_state=1))
    assert np.mean((quantiles[1] <= paths) & (paths <= quantiles[0])) > 0.7
    assert np.all(paths.std(axis=0) > 0.05 * (quantiles[0] - quantiles[1]))


def test_an_update_moves_it_to_the_end_of_the_new_samples(model, y):
    updated = pickle.loads(pickle.dumps(model)).update(y[1500:1503]).update(y[1503:1700])
    assert_allclose(updated.forecast(3), updated.forecast(3, history=y[:1700]), atol=1e-3)


def test_it_reloads_to_the_same_forecast_or_refuses_to_save_code(model, y, tmp_path):
    if isinstance(model, MovingAverage):
        with pytest.raises(ef.ModelFileError, match="your own Average"):
            model.save(tmp_path / "model")
        assert not list(tmp_path.iterdir())
        return
    model.save(tmp_path / "model")
    loaded = ef.load(tmp_path / "model")
    assert isinstance(model, type(loaded))
    assert repr(loaded) == repr(model) or type(model).__module__ == __name__
    for history in None, y[1500:]:
        for call in "forecast", "forecast_quantiles":
            assert_array_equal(*(getattr(m, call)(30, history=history) for m in (loaded, model)))


def test_scikit_learn_can_clone_check_pipe_and_score_it(model, y):
    check_is_fitted(model)
    twin = clone(model)
    with pytest.raises(NotFittedError):
        check_is_fitted(twin)
    with pytest.raises(ef.NotFittedError):
        twin.forecast(1)
    pipeline = make_pipeline(StandardScaler(with_mean=False, with_std=False), twin).fit(y[:1500])
    assert_array_equal(twin.forecast(20), model.forecast(20))
    needs, predicted = model.predictor_.needs, pipeline.predict(y[1500:])
    errors = (predicted[needs - 1 : -1] - y[1500 + needs :]) / y[1500 + needs :].std(axis=0)
    assert pipeline.score(y[1500:]) == pytest.approx(1 - np.mean(errors**2), abs=1e-5)


def test_it_shows_only_the_methods_that_it_has(model):
    attends = isinstance(getattr(model, "readout", None), ef.Attention | ef.Gated)
    for name in "identify", "class_probabilities", "attention_weights":
        assert hasattr(model, name) == (name in dir(model)) == attends


def test_scikit_learn_can_search_the_settings(y):
    folds = TimeSeriesSplit(3)
    assert cross_val_score(quick(penalty=1e-3), y, cv=folds).min() > 0.99
    search = GridSearchCV(quick(penalty=1e-3), {"reservoir__units": [1, 60]}, cv=folds).fit(y)
    assert search.best_params_ == {"reservoir__units": 60}
    assert search.best_estimator_.forecast(2).shape == (2, 3)
