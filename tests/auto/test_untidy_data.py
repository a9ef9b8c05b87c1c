import numpy as np
import pytest

import echofold as ef

NOISE = np.random.default_rng(0).standard_normal(900)


def auto(y):
    return ef.AutoForecaster(effort=0.03, random_state=0).fit(y)


def test_a_sensor_that_starts_late_costs_only_those_rows(lorenz):
    late = lorenz[:600].copy()
    late[:300, 1] = np.nan
    assert ef.metrics.nrmse(lorenz[600:650], auto(late).forecast(50)) < 0.01


def test_a_gap_at_the_end_is_not_scored_as_a_perfect_forecast():
    report = auto(np.r_[NOISE[:310], np.full(90, np.nan)]).report_
    assert not report.forecastable
    assert report.errors["mean"] == pytest.approx(1, abs=0.25)


def test_intervals_count_the_steps_lost_in_a_final_gap():
    walk = NOISE.cumsum()
    model = auto(walk[:80])
    lower, upper = model.forecast_interval(1, history=np.r_[walk[:80], np.full(25, np.nan)])
    assert upper - lower > 2 * np.ptp(model.forecast_interval(1))


def test_a_wild_value_is_a_gap_but_a_spike_with_flanks_is_data():
    cycle = np.sin(0.3 * np.arange(650))
    glitched = cycle[:600] + 0.05 * NOISE[:600]
    glitched[[100, 590]] = -9999
    with pytest.warns(ef.DataWarning, match="-9999 at row 100"):
        model = auto(glitched)
    np.testing.assert_allclose(model.forecast(50), cycle[600:], atol=0.1)
    glitched[99:102], glitched[590] = [20, 900, 20], 0
    assert model._read(glitched, "", None)[1].values.max() == 900
