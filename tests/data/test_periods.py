import numpy as np
import pytest

from echofold.data.periods import season_of


@pytest.mark.parametrize("period", [7, 12, 24])
@pytest.mark.parametrize("seed", range(3))
def test_the_season_is_the_period_and_not_a_multiple(period, seed):
    rng = np.random.default_rng(seed)
    assert season_of(np.tile(rng.normal(0, 2, period), 60) + rng.normal(size=60 * period)) == period


def test_a_smooth_aperiodic_series_has_no_short_season(lorenz):
    assert season_of(lorenz[:, 0]) == 1
