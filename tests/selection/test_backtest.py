import pickle

import numpy as np
import pytest
from oracle import quick

import echofold as ef
from echofold.data.periods import season_of


def test_it_is_a_loop_over_origins_after_the_training_data(lorenz):
    noisy = lorenz + 0.01 * np.random.default_rng(0).standard_normal(lorenz.shape)
    model = quick(penalty=1e-4)
    result = ef.backtest(model, noisy, 300, origins=3, train=4000, truth=lorenz)
    assert not hasattr(model, "predictor_")
    assert result.origins.tolist() == [4000, 4850, 5700]
    model.fit(noisy[:4000])
    errors = np.array(
        [model.forecast(300, noisy[:o]) - lorenz[o : o + 300] for o in result.origins]
    )
    relative = (errors**2 / lorenz[4000:].var(axis=0)).mean(axis=2)
    assert result.nrmse() == pytest.approx(np.sqrt(relative.mean()))
    np.testing.assert_allclose(result.nrmse_by_lead(), np.sqrt(relative.mean(axis=0)))
    assert result.valid_steps().tolist() == [np.argmax([*(r > 0.4), True]) for r in relative]


def test_open_loop_scores_one_step_ahead(lorenz):
    result = ef.backtest(ef.Persistence(), lorenz, 50, origins=[5000], open_loop=True)
    np.testing.assert_allclose(result.forecast[0], lorenz[4999:5049])
    np.testing.assert_array_equal(result.truth[0], lorenz[5000:5050])


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"steps": 2000}, "fewer steps"),
        ({"steps": 5, "origins": [100]}, "origin"),
        ({"steps": 5, "train": 6000}, "train"),
        ({"steps": 5, "refit": 1, "fit": False}, "refit"),
    ],
)
def test_it_refuses_to_score_on_training_data(lorenz, options, cause):
    with pytest.raises(ef.EchofoldError, match=cause):
        ef.backtest(ef.Mean(), lorenz, **options)


def weekly(samples=400):
    """Two variables in very different units, with a gap in the training and in the test data."""
    rng = np.random.default_rng(0)
    week = np.resize([0, 1, 2, 1, 4, 9, 7], samples)[:, None]
    y = (week + rng.standard_normal((samples, 2))) * [1, 1000]
    y[[50, samples - 48], [0, 1]] = np.nan
    return y


def test_crps_cover_and_mase_follow_their_definitions():
    y, origins, deciles = weekly(), [350, 300, 380], np.arange(1, 10) / 10
    result = ef.backtest(ef.Linear(), y, 5, origins=origins, train=300)
    model, losses, inside, errors = ef.Linear().fit(y[:300]), [], {0.9: [], 0.5: []}, [[], []]
    for place, origin in enumerate(origins):
        found = model.forecast_quantiles(5, [*deciles, 0.05, 0.95, 0.25, 0.75], y[:origin])
        np.testing.assert_allclose(result.quantiles(deciles)[place], found[:9])
        forecast = model.forecast(5, y[:origin])
        for step, variable in np.argwhere(~np.isnan(y[origin : origin + 5])):
            truth, own = y[origin + step, variable], found[:, step, variable]
            for level, value in zip(deciles, own, strict=False):
                loss = max(level * (truth - value), (1 - level) * (value - truth))
                losses.append(loss / np.nanstd(y[300:, variable]))
            inside[0.9].append(own[9] <= truth <= own[10])
            inside[0.5].append(own[11] <= truth <= own[12])
            errors[variable].append(abs(truth - forecast[step, variable]))
    assert result.crps() == pytest.approx(2 * np.mean(losses))
    assert [result.cover(), result.cover(0.5)] == [np.mean(inside[0.9]), np.mean(inside[0.5])]
    season = season_of(y[:300, 0])
    assert season % 7 == 0
    for period, found in (season, result.mase()), (1, result.mase(1)):
        naive = np.nanmean(np.abs(y[period:300] - y[: 300 - period]), axis=0)
        assert found == pytest.approx(np.mean([np.mean(e) for e in errors] / naive))
    assert f"{result.crps():.3f}" in str(result).splitlines()[1]


def test_each_refit_learns_from_all_before_its_first_origin():
    y, origins, rows = weekly(), [380, 310, 320, 360, 340, 330], [360, 300, 300, 360, 330, 330]
    result = ef.backtest(ef.Linear(), y, 5, origins=origins, train=300, refit=2)
    quantiles = result.quantiles()
    for place, (origin, seen) in enumerate(zip(origins, rows, strict=True)):
        model = ef.Linear().fit(y[:seen])
        np.testing.assert_allclose(result.forecast[place], model.forecast(5, y[:origin]))
        expected = model.forecast_quantiles(5, history=y[:origin])
        np.testing.assert_allclose(quantiles[place], expected)
    every = ef.backtest(ef.Mean(), y, 1, origins=[300, 390], train=300, refit=99)
    np.testing.assert_allclose(every.forecast[1, 0], np.nanmean(y[:390], axis=0))


def test_open_loop_quantiles_are_one_step_ahead():
    y = weekly()
    found = ef.backtest(ef.Linear(), y, 4, origins=[300, 302], train=300, open_loop=True)
    expected = ef.Linear().fit(y[:300]).forecast_quantiles(1, history=y[:305])
    np.testing.assert_allclose(found.quantiles()[1, :, 3], expected[:, 0])


def test_quantiles_wait_until_asked_for_and_ignore_later_changes():
    fits, y = [], weekly()

    class Counted(ef.Linear):
        def train(self, records, variables):
            fits.append(len(records[0]))
            return super().train(records, variables)

    result = ef.backtest(Counted(), y, 5)
    assert (result.nrmse() > 0, result.mase() > 0, len(fits)) == (True, True, 1)
    expected = result.crps()
    assert len(fits) == 2
    model = ef.Linear().fit(y[:300])
    later = ef.backtest(model, y, 5, fit=False)
    model.fit(-y)
    y *= 2
    assert pickle.loads(pickle.dumps(later)).crps() == pytest.approx(expected)


def test_covariates_are_not_scored():
    y = weekly(200)[:, ::-1]
    model = ef.AutoForecaster(effort=0.01, covariates=[0], random_state=0).fit(y[:150])
    result = ef.backtest(model, y, 5, fit=False)
    np.testing.assert_array_equal(result.truth[0], y[150:155, 1:])
    assert result.quantiles().shape == (20, 3, 5, 1)
    assert result.mase() < 1.2
    assert 0.7 < model.score(y) < 1


def test_a_score_that_cannot_be_had_says_why():
    result = ef.backtest(ef.Mean(), [1.0, 1, 1, 1, 1, 1, 2, 3], 1)
    with pytest.raises(ef.DataError, match="no scale"):
        result.mase()
    with pytest.raises(ef.DataError, match="too short"):
        result.crps()
    assert str(result).splitlines()[1].count(" - ") == 3
