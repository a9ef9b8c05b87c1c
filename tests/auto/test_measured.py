"""The default model on what real series have: seasons, growth, counts, glitches and shifts."""

from datetime import timedelta

import numpy as np
import pandas as pd
import pytest
import safetensors.numpy
from numpy.testing import assert_allclose

import echofold as ef
from echofold.auto.views import View

NOISE = np.random.default_rng(0).standard_normal(4000)
STEPS = np.arange(4000.0)
DAILY = 20 + 5 * np.sin(2 * np.pi * STEPS / 24)


def auto(y, **settings):
    return ef.AutoForecaster(**{"effort": 0.02, "random_state": 0} | settings).fit(y)


def rms(errors):
    return np.sqrt(np.nanmean(np.square(errors)))


def covered(model, y, origins, steps):
    bounds = [model.forecast_quantiles(steps, [0.05, 0.95], y[:origin]) for origin in origins]
    (lower, upper), truth = np.swapaxes(bounds, 0, 1), y[origins[:, None] + np.arange(steps)]
    return (lower <= truth) & (truth <= upper)


@pytest.fixture(scope="module")
def weekly():
    """Hours with a daily and a weekly season, at an effort that brings in every candidate."""
    clean = DAILY + 4 * (STEPS % 168 > 120)
    y = pd.Series(clean + 0.5 * NOISE, pd.date_range("2024", periods=4000, freq="h"))
    return clean, y, auto(y[:1600], effort=0.1, horizon=200)


def test_two_seasons_are_forecast_to_the_noise_with_calibrated_quantiles(weekly):
    clean, y, model = weekly
    assert rms(model.forecast(168) - clean[1600:1768]) < 0.3
    assert covered(model, y.to_numpy(), np.arange(1600, 3900, 59), 48).mean() == pytest.approx(
        0.9, abs=0.04
    )
    assert model.report_.errors["echofold"] < 0.85 * model.report_.errors["seasonal"]
    assert rms(model.predict(y).to_numpy()[1600:-1] - clean[1601:]) < 0.3


def test_the_horizon_is_given_in_the_datas_own_time(weekly):
    report = weekly[2].report_
    assert report.trusted_time == timedelta(hours=report.trusted_steps)
    assert f"({report.trusted_steps / 24:.3g} days)" in str(report)


def test_long_paths_look_like_the_data_and_short_ones_follow_the_quantiles(weekly):
    _, y, model = weekly
    far = model.sample(12_000, paths=1, random_state=0)[0, -4000:]
    assert ef.metrics.histogram_similarity(y, far, bins=20) > 0.9
    assert ef.metrics.spectrum_similarity(y, far) > 0.95
    paths, quantiles = model.sample(24, 2000, random_state=0), model.forecast_quantiles(24)
    assert_allclose(np.quantile(paths, [0.05, 0.5, 0.95], axis=0), quantiles, atol=0.1)


def test_daily_updates_equal_the_whole_history_and_do_not_grow_the_model(weekly, tmp_path):
    _, y, model = weekly
    model.save(tmp_path / "before")
    stream = ef.load(tmp_path / "before")
    for start in range(1600, 2800, 24):
        stream.update(y[start : start + 24])
    assert_allclose(stream.forecast_quantiles(24), model.forecast_quantiles(24, history=y[:2800]))
    assert stream.forecast(1).index[0] == y.index[2800]
    stream.save(tmp_path / "after")
    assert (tmp_path / "after").stat().st_size < (tmp_path / "before").stat().st_size + 200


@pytest.mark.parametrize("chaotic", [False, True])
def test_a_saved_model_keeps_only_the_last_window(chaotic, lorenz, tmp_path):
    y = lorenz[:4000, 0] if chaotic else DAILY + NOISE
    auto(y).save(tmp_path / "model")
    arrays = safetensors.numpy.load_file(tmp_path / "model").values()
    kept = np.concatenate([array.ravel().astype(float) for array in arrays])
    early = y[:2500][(y[:2500] > y.min()) & (y[:2500] < y.max())]
    for values in early, (early - y.mean()) / y.std():
        assert np.isin(values.round(9), kept.round(9)).mean() < 0.01


def test_the_spread_follows_a_series_that_turns_rough():
    y = DAILY + NOISE * np.where(STEPS < 2000, 0.3, 1.5)
    model = auto(y[:1500])
    assert covered(model, y, np.arange(2600, 3900, 20), 10).mean() > 0.83


def test_a_late_glitch_is_not_believed():
    y = DAILY[:1000] + 0.5 * NOISE[:1000]
    y[990] = 85
    assert rms(auto(y).forecast(48) - DAILY[1000:1048]) < 0.3


@pytest.mark.filterwarnings("error")
def test_rare_storms_stay_in_the_upper_tail():
    y = np.abs(0.1 * NOISE[:600])
    y[[80, 260, 410]] = 35, 50, 42
    model = auto(y)
    usual, extreme = model.forecast_quantiles(1, [0.9, 0.999])[:, 0]
    assert usual < 0.3
    assert extreme > 10


def test_constant_columns_earn_no_trust():
    x = np.convolve(NOISE[:810], 0.8 ** np.arange(11), "valid")
    model = auto(np.column_stack([x, np.full(800, 20.0), np.ones(800), np.zeros(800)]))
    assert model.report_.trusted_steps <= 2
    assert_allclose(
        model.forecast_quantiles(5)[..., 1:], np.broadcast_to([20, 1, 0], (3, 5, 3)), atol=1e-9
    )


@pytest.mark.filterwarnings("error")
def test_growth_goes_on():
    curve = np.exp(0.005 * STEPS[:1000])
    forecast = auto(curve[:800] * (1 + 0.01 * NOISE[:800])).forecast(200)
    assert_allclose(forecast, curve[800:], rtol=0.05)


def test_a_new_level_is_followed():
    y = np.sin(STEPS / 5) + 0.3 * NOISE + 20 * (STEPS >= 1160)
    model = auto(y[:1200])
    assert rms(model.forecast(30) - y[1200:1230]) < 1
    assert covered(model, y, np.arange(1200, 1400, 10), 30).mean() > 0.85


def test_what_is_never_negative_stays_so_unless_a_history_is():
    y = np.maximum(0, 100 * (DAILY - 20) * (1 + 0.3 * NOISE))[:1000]
    model = auto(y)
    for values in (
        model.forecast(100),
        model.forecast_quantiles(100, [0.001]),
        model.sample(3000, 5),
    ):
        assert values.min() >= 0


def test_seasonal_counts_are_covered_at_peaks_and_in_troughs():
    rates = np.exp(2.5 + 1.5 * np.sin(2 * np.pi * STEPS[:2000] / 52))
    y, origins = np.random.default_rng(1).poisson(rates).astype(float), np.arange(600, 1980, 7)
    model = auto(y[:600])
    inside, peak = covered(model, y, origins, 8), rates[origins[:, None] + np.arange(8)] > 12
    assert_allclose([inside[peak].mean(), inside[~peak].mean()], 0.9, atol=0.06)
    assert not (model.sample(20, 5) % 1).any()


def test_hours_that_are_never_measured_do_not_hide_the_daily_curve():
    y = np.where(STEPS % 24 < 11, DAILY + 0.2 * NOISE, np.nan)[:1440]
    assert rms(auto(y).forecast(11) - DAILY[:11]) < 0.3


def test_a_short_series_with_growing_seasons_beats_the_seasonal_naive_forecast():
    curve = (100 + 2.5 * STEPS[:144]) * (1 + 0.2 * np.sin(2 * np.pi * STEPS[:144] / 12))
    draws = curve[:120] * (1 + 0.02 * NOISE[:432].reshape(3, -1)[:, :120])  # One alone is luck.
    ours = [auto(y).forecast(24) - curve[120:] for y in draws]
    naive = [ef.SeasonalNaive().fit(y).forecast(24) - curve[120:] for y in draws]
    assert rms(ours) < 0.4 * rms(naive)


def test_series_of_different_sizes_each_get_a_band_of_their_own():
    season, noise = 1 + 0.3 * np.sin(2 * np.pi * STEPS[:300] / 12), NOISE[:1800].reshape(6, -1)
    series = list(np.geomspace(10, 3000, 6)[:, None] * season * (1 + 0.05 * noise))
    model = auto(series)
    for y in series:
        lower, median, upper = model.forecast_quantiles(12, history=y)
        assert np.mean((upper - lower) / median) == pytest.approx(0.165, abs=0.04)


def test_a_variable_logged_less_often_costs_the_others_nothing(lorenz):
    noisy = lorenz + 0.05 * np.random.default_rng(0).standard_normal(lorenz.shape)
    mixed = noisy.copy()
    mixed[1::2, 2] = np.nan
    origins = np.arange(2001, 5900, 101)
    truth = lorenz[origins[:, None] + np.arange(30)]
    both, without = (auto(y[:2000]).forecast_from(y, origins, 30) for y in (mixed, noisy[:, :2]))
    assert rms(both[..., :2] - truth[..., :2]) < 1.05 * rms(without - truth[..., :2])
    assert rms(both[..., 2] - truth[..., 2]) < 0.2 * lorenz[:, 2].std()


def test_an_oversampled_record_is_learned_at_a_longer_step_and_answered_at_its_own():
    clean = ef.simulate("lorenz", 60_000, dt=0.002, random_state=0)[:, 0]
    y = clean + 0.08 * np.random.default_rng(0).standard_normal(60_000)
    model, origins = auto(y[:40_000]), np.arange(40_003, 55_000, 997)
    assert "on means of" in model.report_.chosen
    forecasts, truth = (
        model.forecast_from(y, origins, 4000),
        clean[origins[:, None] + np.arange(4000)],
    )
    assert (
        ef.metrics.valid_steps(truth[..., None], forecasts[..., None]).mean() * 0.002 * 0.906 > 2.5
    )
    assert rms(forecasts[:, :20] - truth[:, :20]) < 0.08
    assert rms(model.predict(y[40_000:44_000])[2000:-1] - clean[42_001:44_000]) < 0.08


def test_empty_last_rows_use_up_the_trusted_steps(lorenz):
    y = lorenz[:1400] + 0.3 * NOISE[:1400, None]
    y[1000:] = np.nan
    report = auto(y).report_
    assert (report.trusted_steps, report.gap) == (0, 400)
    assert "400 rows are empty" in report.verdict()


def test_a_covariate_is_used_and_not_returned():
    frame = pd.DataFrame({"flow": np.roll(NOISE, 5) + 0.1 * NOISE[::-1], "rain": NOISE})[:1500]
    model = auto(frame[:1400], covariates=["rain"])
    forecast = model.forecast(5)
    assert (list(forecast), model.sample(5, 2).shape) == (["flow"], (2, 5, 1))
    assert rms(forecast.flow - frame.flow[1400:1405]) < 0.25
    assert model.report_.trusted_steps == 5
    with pytest.raises(ef.SettingError, match="covariates must be some"):
        auto(frame, covariates=["snow"])


def test_a_users_candidate_is_stacked_if_it_earns_it():
    y = np.tile(NOISE[:211], 6) + 0.01 * NOISE[1000:2266]
    model = auto(np.r_[y[:900], y[930:]], candidates=[ef.NearestWindow(window=8)])
    assert "nearest past windows" in model.report_.chosen


def test_a_slow_reservoir_is_given_the_past_that_it_needs_to_settle(lorenz):
    slow = ef.Forecaster(ef.Reservoir(units=60, leak=0.03), ef.Ridge(penalty=1e-8), random_state=0)
    loop, fine = slow.fit(lorenz[:3000]).predictor_, np.repeat(lorenz[:3000], 2, axis=0)
    view = View(np.arange(3), np.arange(0), 3, stride=2, detail=np.zeros(3))
    adapted = view.wrap(loop, [fine])
    state = adapted.synchronize(fine, np.array([len(fine)]))
    forecast = adapted.roll(state, np.full((1, 8, 3), np.nan)).values[0]
    assert_allclose(forecast.reshape(4, 2, 3).mean(axis=1), slow.forecast(4), atol=0.1)
