import numpy as np
import pytest
from oracle import quick

import echofold as ef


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
    ],
)
def test_it_refuses_to_score_on_training_data(lorenz, options, cause):
    with pytest.raises(ef.EchofoldError, match=cause):
        ef.backtest(ef.Mean(), lorenz, **options)
