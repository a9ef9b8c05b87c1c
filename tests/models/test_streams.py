"""Gaps, known inputs and updates."""

import numpy as np
import oracle
import pandas as pd
import pytest
from oracle import quick
from scipy import stats

import echofold as ef


@pytest.fixture(scope="module")
def duffing():
    values = ef.simulate("duffing", 4000, forcing=True, random_state=0)
    return values[:, :2], values[:, 2]


def holed(series, runs):
    series = series.copy()
    for start in np.random.default_rng(0).integers(0, len(series), runs):
        series[start : start + 3] = np.nan
    return series


def test_no_example_has_an_invented_target_or_tap(lorenz):
    series = holed(lorenz[:2000], 30)
    model = quick(30, 1e-3, squares=False, direct=True, spectral_radius=0, leak=1, taps=2).fit(
        series
    )
    signal = np.nan_to_num(model.predictor_.scaling.apply(series), nan=1e3)  # Would wreck a fit.
    rows = oracle.features(model.predictor_.network, False, signal)
    used = model._examples([[series]], 3).segments[0].usable
    assert 1600 < used.sum() < 1800
    expected = oracle.ridge(rows[used], signal[1:][used] - signal[:-1][used], 1e-3) + np.eye(
        3, 37, 31
    )
    np.testing.assert_allclose(model.predictor_.head.weights, expected, atol=1e-7, equal_nan=False)


def test_a_gap_in_the_history_is_crossed_on_the_models_own_predictions(lorenz):
    model, history = quick(penalty=1e-4).fit(lorenz), lorenz[:500].copy()
    history[480:485], history[490, 1], history[-2:] = np.nan, np.nan, np.nan
    np.testing.assert_allclose(
        model.forecast(20, history), oracle.forecast(model, history, 20), atol=1e-7
    )


@pytest.mark.parametrize("name", ["esn", "hyper"])
def test_five_percent_of_gaps_keep_nine_tenths_of_the_valid_time(lorenz, name):
    whole, gapped = (
        ef.backtest(ef.preset(name, 0), y, 1500, train=4000, truth=lorenz).valid_steps().mean()
        for y in (lorenz, holed(lorenz, 100))
    )
    assert gapped > 0.9 * whole


def test_known_inputs_drive_the_forecast(duffing):
    y, force = duffing
    model = quick(200, 1e-14, direct=True).fit(y[:3000], force[:3000])
    assert ef.metrics.nrmse(y[3000:3300], model.forecast(300, inputs=force[3000:])) < 0.01
    assert ef.metrics.nrmse(y[3000:3300], model.forecast(300, inputs=force[3026:])) > 0.3
    later = model.forecast(100, y[:3500], force[3500:], history_inputs=force[:3500])
    np.testing.assert_array_equal(model.forecast_from(y, [3500], 100, force)[0], later)
    np.testing.assert_array_equal(model.predict(y[:3500], force)[-1], later[0])


def test_missing_or_misplaced_future_inputs_are_errors(duffing):
    y, force = (pd.DataFrame(part, index=np.arange(4000) / 10) for part in duffing)
    model = quick().fit(y[:300.0], force[:300.0])
    expected = model.forecast(5, inputs=duffing[1][3001:])
    pd.testing.assert_frame_equal(model.forecast(5, inputs=force), expected)
    for inputs, cause in [
        (None, "known inputs"),
        (duffing[1][:4], "4 rows, but 5"),
        ([0, 0, np.nan, 0, 0], "missing at row 2"),
        (force[310.0:], "start at 310"),
        (force[:200.0], "end before"),
    ]:
        with pytest.raises(ef.DataError, match=cause):
            model.forecast(5, inputs=inputs)


@pytest.mark.parametrize("penalty", [1e-2, 1e-9])
def test_updates_of_a_reloaded_model_match_one_fit(lorenz, tmp_path, penalty):
    series = lorenz / 10
    model = quick(penalty=penalty, taps=2).set_params(standardize=False)
    model.fit(series[:2000]).save(tmp_path / "model")
    streamed = ef.load(tmp_path / "model")
    for part in np.split(series[2000:], [1, 50, 2500]):
        streamed.update(part)
    np.testing.assert_allclose(streamed.forecast(50), model.fit(series).forecast(50), atol=1e-6)
    streamed.save(tmp_path / "later")
    assert (tmp_path / "later").stat().st_size < 1.01 * (tmp_path / "model").stat().st_size


@pytest.mark.parametrize("penalty", [1e-2, 1e-9])
def test_forgetting_weighs_each_sample_by_its_age(lorenz, penalty):
    model = quick(20, penalty).fit(lorenz[:1000]).update(lorenz[1000:2500], forgetting=0.998)
    signal = model.predictor_.scaling.apply(lorenz[:2500])
    rows = oracle.features(model.predictor_.network, True, signal)[100:, :41]
    weights = 0.998 ** (np.minimum(np.arange(len(rows))[::-1], 1500)[:, None] / 2)
    expected = oracle.ridge(rows * weights, signal[101:] * weights, penalty)
    np.testing.assert_allclose(
        rows @ model.predictor_.head.weights[:, :41].T, rows @ expected.T, atol=1e-7
    )


def test_updates_follow_the_time_axis(lorenz):
    frame = pd.DataFrame(
        lorenz, pd.date_range("1700", periods=6000, freq="MS", unit="s"), list("xyz")
    )
    model = quick().fit(frame[:3000]).update(frame[3000:3100]).update(frame[3103:3300])
    assert model.update(lorenz[3300:3400]).forecast(3).index.equals(frame.index[3400:3403])
    np.testing.assert_allclose(model.forecast(3), lorenz[3400:3403], atol=0.01)
    with pytest.raises(ef.DataError, match="seen already"):
        model.update(frame[3399:3500])


def test_unskewing_is_undone(lorenz):
    spiky = np.exp(lorenz[:, :2] / 8)
    model = quick(150, direct=True).set_params(unskew=True).fit(spiky[:5000])
    scaling = model.predictor_.scaling
    assert np.all(stats.skew(scaling.apply(spiky)) < stats.skew(spiky) / 2)
    np.testing.assert_allclose(scaling.undo(scaling.apply(spiky)), spiky)
    np.testing.assert_allclose(model.forecast(2), spiky[5000:5002], rtol=0.01)


def test_one_sample_at_a_time_equals_a_block(lorenz):
    frame = pd.DataFrame(lorenz, columns=list("xyz"))
    singly = quick(penalty=1e-3).fit(frame[:900]).update(lorenz[900]).update(frame.iloc[901])
    together = quick(penalty=1e-3).fit(frame[:900]).update(frame[900:902])
    pd.testing.assert_frame_equal(singly.forecast(5), together.forecast(5))


def test_rows_numbered_from_the_start_again_are_not_taken_for_new_ones(duffing):
    y, force = map(pd.DataFrame, duffing)
    with pytest.raises(ef.DataError, match=r"rows\[800:\]"):
        quick().fit(y[:800], force[:800]).forecast(2, inputs=force)
    with pytest.raises(ef.DataError, match=r"rows\[800:\]"):
        quick().fit(y[:800]).update(y[:900])


def test_a_backtest_matches_inputs_by_name_and_index():
    inputs = pd.DataFrame(np.random.default_rng(0).standard_normal((400, 2)), columns=["u", "v"])
    model = ef.Linear(1).fit(2 * inputs.u[:200], inputs[:200])
    assert ef.backtest(model, 2 * inputs.u, 5, inputs=inputs[["v", "u"]], fit=False).nrmse() < 1e-6
    with pytest.raises(ef.DataError, match="another index"):
        ef.backtest(model, 2 * inputs.u[100:], 5, inputs=inputs)


@pytest.mark.filterwarnings("ignore::echofold.RunawayWarning")
def test_a_history_unlike_the_training_data_is_pointed_out(lorenz):
    hourly = pd.DataFrame(lorenz[:800], pd.date_range("2020", periods=800, freq="h"))
    model = quick().fit(hourly)
    with pytest.warns(ef.DataWarning, match="far outside"):
        model.forecast(3, hourly + 1000)
    with pytest.warns(ef.DataWarning, match="05:00:00 apart"):
        model.forecast(3, hourly[::5])


def test_a_short_last_series_is_no_place_to_forecast_from(lorenz):
    with pytest.raises(ef.DataError, match="last training series has 2 samples"):
        quick().fit([lorenz[:800], lorenz[1000:1002]]).forecast(1)
