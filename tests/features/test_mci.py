import numpy as np
import pytest

import echofold as ef
from echofold.studies.theory import states

RINGS = ef.TwinRings(units=11, ring_weight=0.7, cross_weight=0.4, leak=0.6, input_scale=0.03)


def test_the_mixture_follows_the_published_equations(lorenz):
    rng = np.random.default_rng(3)
    v1, v2 = (0.03 * rng.choice([-1.0, 1.0], (11, 3)) for _ in range(2))
    x1, x2, expected = np.zeros(11), np.zeros(11), []
    for u in lorenz[:60]:
        from_x2, from_x1 = np.zeros((2, 11))
        from_x2[[0, -1]], from_x1[[0, -1]] = x2[[-1, 0]], x1[[-1, 0]]
        x1, x2 = (
            0.4 * x1 + 0.6 * np.cos(0.7 * np.roll(x1, 1) + 0.4 * from_x2 + (v1 - v2) @ u),
            0.4 * x2 + 0.6 * np.sin(0.7 * np.roll(x2, 1) + 0.4 * from_x1 + (v1 + v2) @ u),
        )
        expected.append(0.1 * x1 + 0.9 * x2)
    np.testing.assert_allclose(states(RINGS, lorenz[:60], random_state=3), expected, atol=1e-13)


@pytest.mark.parametrize("change", [{"units": 1}, {"mix": 2}, {"leak": 0}, {"ring_weight": "a"}])
def test_bad_settings_are_named(lorenz, change):
    with pytest.raises(ef.SettingError, match=next(iter(change))):
        ef.Forecaster(RINGS.clone(**change)).fit(lorenz)
