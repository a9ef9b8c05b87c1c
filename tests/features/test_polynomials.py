from itertools import combinations_with_replacement

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import echofold as ef
from echofold.engine.running import features_of


@pytest.mark.parametrize(("variables", "degree"), [(1, 5), (3, 3), (9, 2)])
def test_the_features_are_all_products(variables, degree):
    rows = np.random.default_rng(0).standard_normal((5, variables))
    network = ef.Polynomial(degree=degree, taps=1, input_scale=1).build(variables, 0, None)
    expected = [
        rows[:, product].prod(axis=1)
        for own in range(1, degree + 1)
        for product in combinations_with_replacement(range(variables), own)
    ]
    assert_allclose(features_of(network, rows)[:, : network.units].T, expected, rtol=1e-14)


def test_coefficients_are_those_of_the_equation_in_the_datas_units():
    force, x = 5 + np.random.default_rng(0).random(400), [30.0, 31.0]
    for t in range(2, 400):
        x.append(20 + 0.5 * x[-1] - 0.004 * x[-1] * x[-2] + 0.1 * force[t] ** 2)
    model = ef.preset("ngrc").fit(pd.Series(x, name="x"), inputs=pd.Series(force, name="f"))
    found = model.coefficients()["x"]
    expected = {"1": 20, "x": 0.5, "x x[t-1]": -0.004, "f[t+1]^2": 0.1}
    assert_allclose(found, pd.Series(expected).reindex(found.index, fill_value=0), atol=1e-4)


def test_a_forecast_is_the_same_in_a_batch_and_updates_match_one_fit(lorenz):
    model = ef.preset("ngrc", reservoir__taps=1, reservoir__degree=4, readout__penalty=1e-20)
    batch = model.fit(lorenz[:1000]).forecast_from(lorenz, np.arange(1000, 1009), 20)
    assert_array_equal(batch[0], model.forecast(20))
    whole = model.clone().fit(lorenz[:1500]).forecast(5)
    assert_allclose(model.update(lorenz[1000:1500]).forecast(5), whole, atol=1e-9)


def test_what_cannot_be_done_is_refused(lorenz):
    with pytest.raises(ef.SettingError, match="Lower degree or taps"):
        ef.preset("ngrc", reservoir__degree=6).fit(np.tile(lorenz[:200], 10))
    with pytest.raises(ef.SettingError, match="Only polynomials"):
        ef.preset("esn", 0, reservoir__units=10).fit(lorenz[:200]).coefficients()
