"""States, classes, parts of one's own, and working with scikit-learn."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import linear_model
from sklearn.model_selection import GridSearchCV, TimeSeriesSplit
from sklearn.neighbors import KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, StandardScaler
from sklearn.svm import SVR

import echofold as ef
from echofold.estimators.pooling import _left_out_ridge

SMALL = ef.Reservoir(units=30, spectral_radius=0.9, leak=1)


@pytest.fixture(scope="module")
def narma():
    y, u = ef.simulate("narma", 1200, forcing=True, random_state=0).T
    return u[:, None], y


def waves(count, seed):
    """Two frequencies, in noisy sequences of any length and phase."""
    rng, labels = np.random.default_rng(seed), np.arange(count) % 2
    phases = (rng.uniform(0, 7) + np.arange(rng.integers(20, 50)) * (0.4 + k / 2) for k in labels)
    return [np.sin(p) + 0.2 * rng.standard_normal(len(p)) for p in phases], np.array(["a", "b"])[
        labels
    ]


@pytest.mark.parametrize(
    "function",
    [np.tanh, np.sin, np.abs, np.square, lambda x: x.clip(-1, 1), lambda x: 1 / (1 + np.exp(-x))],
)
def test_states_follow_the_equation_with_ones_own_parts(function, tmp_path):
    rng = np.random.default_rng(0)
    links, weights, u = (0.15 * rng.standard_normal(s) for s in [(11, 11), (11, 2), (60, 2)])
    own = {"topology": links / 9, "input_matrix": 20 * weights, "activation": function}
    reservoir = ef.Reservoir(spectral_radius=None, leak=0.7, bias=0, **own)
    x, expected = np.zeros(11), []
    for row in u:
        expected.append(x := 0.3 * x + 0.7 * function(links @ x / 9 + 20 * weights @ row))
    ef.ReservoirTransformer(reservoir, standardize=False).fit(u).save(tmp_path / "states")
    assert_allclose(ef.load(tmp_path / "states").transform(u), expected, rtol=1e-9, atol=1e-9)


def test_ones_own_activation_forecasts_in_a_batch_as_the_built_in_one(lorenz):
    models = (
        ef.Forecaster(SMALL.clone(activation=own), ef.Ridge(penalty=1e-3), random_state=0)
        for own in (["tanh", "sine"], [np.tanh, np.sin])
    )
    found = [m.fit(lorenz[:900]).forecast_from(lorenz, [300, 400, 500], 10) for m in models]
    assert_allclose(*found, atol=1e-6)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"activation": lambda x: x / x.sum()}, "each element"),
        ({"activation": np.log}, "NaN or infinity"),
        ({"activation": lambda x: max(x, 0)}, "Write it with NumPy"),
        ({"input_matrix": np.ones((30, 2))}, r"\(30, 1\) is needed"),
        ({"input_matrix": "ones"}, "finite numbers"),
    ],
)
def test_bad_parts_are_refused(settings, message):
    with pytest.raises(ef.SettingError, match=message):
        ef.ReservoirTransformer(SMALL.clone(**settings)).fit([1.0, 2.0])


def test_states_keep_the_index_and_lists_stay_lists():
    u = pd.Series([1.0, 3.0, 2.0], pd.date_range("2020-01-01", periods=3))
    transformer = ef.ReservoirTransformer(SMALL, random_state=0).fit(u)
    assert transformer.transform(u).index.equals(u.index)
    assert_array_equal(
        transformer.transform([u.to_numpy(), u.to_numpy()[:2]])[1], transformer.transform(u)[:2]
    )


def test_a_delay_line_has_the_memory_capacity_of_its_length():
    u = np.random.default_rng(0).standard_normal(3000)
    states = np.column_stack([np.roll(u, delay) for delay in range(6)])
    assert_allclose(
        ef.metrics.memory_capacity(u, states, 8, by_delay=True), [1] * 5 + [0] * 3, atol=0.01
    )


def test_narma_follows_its_equation_and_stays_bounded():
    y, u = ef.simulate("narma", 100_000, forcing=True, random_state=0).T
    sums = np.convolve(y, np.ones(10))[9:-10]
    assert_allclose(y[10:], y[9:-1] * (0.3 + 0.05 * sums) + 1.5 * u[10:] * u[1:-9] + 0.1)
    assert y.max() < 1.5


def test_a_linear_readout_of_scikit_learn_runs_compiled_and_saves(lorenz, tmp_path):
    readout = make_pipeline(StandardScaler(), linear_model.Ridge(1e-6))
    model = ef.Forecaster(SMALL, readout, random_state=0).fit(lorenz[:1000])
    model.save(tmp_path / "model")
    assert_array_equal(ef.load(tmp_path / "model").forecast(5), model.forecast(5))
    states = ef.ReservoirTransformer(SMALL, random_state=0).fit_transform(lorenz[:1000])
    expected = readout.fit(states[100:-1], lorenz[101:1000]).predict(states)
    assert_allclose(model.predict(lorenz[:1000])[100:], expected[100:], atol=1e-5)


def test_any_other_readout_of_scikit_learn_closes_the_loop(lorenz):
    model = ef.Forecaster(SMALL, SVR(C=10, epsilon=0.01), random_state=0).fit(lorenz[:500])
    forecast = model.forecast(5)
    assert ef.metrics.nrmse(lorenz[500:505], forecast) < 0.5
    bridged = model.predict(np.vstack([lorenz[:500], np.full((4, 3), np.nan)]))
    assert_allclose(bridged[-5:], forecast, atol=1e-8)
    assert_allclose(model.update(forecast[:2]).forecast(3), forecast[2:], atol=1e-8)


def test_a_readouts_settings_are_reached_without_changing_the_original(narma):
    model = ef.Regressor(SMALL, KNeighborsRegressor(), feedback=False, random_state=0)
    assert model.clone(readout__n_neighbors=1).fit(*narma).score(*narma) > 0.95
    assert model.readout.n_neighbors == 5


@pytest.mark.parametrize("shape", [(12, 30), (12, 4)])
def test_leave_one_out_scores_are_those_of_refitting(shape, monkeypatch):
    monkeypatch.setattr("echofold.estimators.pooling._PENALTIES", np.array([0.3]))
    features, codes = np.random.default_rng(0).standard_normal(shape), np.eye(3)[np.arange(12) % 3]
    ridge = linear_model.Ridge(0.3 * 12 * features.var(axis=0).sum() / min(11, shape[1]))
    assert_allclose(
        _left_out_ridge(features, codes)[1][0],
        ridge.fit(features[1:], codes[1:]).predict(features[:1])[0],
    )


def test_the_classifier_labels_new_sequences_with_or_without_padding(tmp_path):
    ef.Classifier(effort=0.05, random_state=0).fit(*waves(40, 0)).save(tmp_path / "model")
    model, (sequences, labels) = ef.load(tmp_path / "model"), waves(40, 1)
    assert model.score(sequences, labels) >= 0.95
    padded = np.array([np.pad(s, (0, 50 - len(s)), constant_values=np.nan) for s in sequences])
    assert_allclose(model.predict_proba(padded), model.predict_proba(sequences))
    assert_allclose(model.predict_proba(sequences).sum(axis=1), 1)


def test_random_labels_get_no_confident_probabilities():
    sequences, labels = waves(80, 0)
    model = ef.Classifier(SMALL, random_state=0).fit(sequences, np.sort(labels))
    assert model.predict_proba(waves(20, 1)[0]).max() < 0.8


def test_all_three_work_in_a_pipeline_in_a_grid_search(narma):
    states = ef.ReservoirTransformer(SMALL, random_state=0), linear_model.Ridge(1e-6)
    regressor = StandardScaler(), ef.Regressor(SMALL, feedback=False, random_state=0)
    classifier = FunctionTransformer(list), ef.Classifier(SMALL, random_state=0)
    for steps, name, data, folds in [
        (states, "reservoirtransformer", narma, TimeSeriesSplit(2)),
        (regressor, "regressor", narma, TimeSeriesSplit(2)),
        (classifier, "classifier", waves(30, 0), 2),
    ]:
        grid = {f"{name}__reservoir__units": [1, 30]}
        search = GridSearchCV(make_pipeline(*steps), grid, cv=folds, error_score="raise")
        assert list(search.fit(*data).best_params_.values()) == [30]


def test_all_three_work_in_compare(narma):
    u, y = narma
    pipeline = make_pipeline(ef.ReservoirTransformer(SMALL), linear_model.Ridge(1e-6))
    models = {"ours": ef.Regressor(SMALL, feedback=False), "states": pipeline}
    models["static"] = linear_model.LinearRegression()
    result = ef.compare(models, y, inputs=u, seeds=2, origins=4, budget=2)
    assert result.summary.index[-1] == "static"
    assert np.ptp(result.scores["states"], axis=0).all()
    sequences, labels = waves(40, 0)
    models = {units: ef.Classifier(SMALL.clone(units=units)) for units in (1, 30)}
    result = ef.compare(models, labels, inputs=sequences, seeds=2, train=0.5)
    assert (result.summary.index[0], result.metric) == ("30", "accuracy")
    with pytest.raises(ef.SettingError, match="different jobs"):
        ef.compare(["esn", ef.Regressor()], y, inputs=u)
