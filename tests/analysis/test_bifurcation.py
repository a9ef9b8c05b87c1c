import io

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import echofold as ef
from echofold.analysis.bifurcation import _gone
from echofold.data.scaling import Scaling

VALUES = [3.7, 3.75, 3.8, 3.87]


def logistic(r, samples=300, x=0.4):
    rows = [x := r * x * (1 - x) for _ in range(samples + 50)]
    return np.array(rows[50:])


def fitted(runs, values):
    return ef.AutoForecaster(effort=0.01, random_state=0).fit(runs, parameters=values)


@pytest.fixture(scope="module")
def model():
    return fitted([logistic(r) for r in VALUES], VALUES)


def test_it_forecasts_at_a_value_that_it_never_saw(model):
    truth = logistic(3.78)
    assert_allclose(model.forecast(20, truth[:100], parameters=3.78), truth[100:120], atol=1e-6)
    run = model.forecast(3000, parameters=3.78)[100:]
    assert_allclose([run.min(), run.max()], [0.196, 0.945], atol=1e-3)
    lower, upper = model.at(3.78).forecast_interval(150, history=truth[:100])
    assert (upper - lower)[0] < 1e-6 * (upper - lower)[-1]
    assert_allclose(model.forecast(5), logistic(3.87, 305)[-5:], atol=1e-8)


def test_an_escape_is_not_put_back(model):
    with pytest.warns(ef.RunawayWarning, match="escape or a collapse"):
        run = model.forecast(300, parameters=4.1)
    assert (run[100:] == run[-1]).all()
    assert not 0 <= run[-1] <= 1
    ends = model.at(4.1).sample(300, paths=5, random_state=0)[:, -1]
    assert ((ends < 0) | (ends > 1)).all()


def test_the_diagram_has_the_maps_known_features(model, tmp_path):
    model.save(tmp_path / "model")
    found = ef.bifurcation(ef.load(tmp_path / "model"), [4.1, 3.2, 3.99, 4.02])
    assert_array_equal(found.escaped, [True, False, False, True])
    assert found.tipping_point == pytest.approx(4, rel=2e-4)
    assert found.tipping_range[0] <= found.tipping_point <= found.tipping_range[1]
    assert_allclose(found.ranges[1, 0], [0.5130, 0.7995], atol=1e-4)
    assert found.exponents[1] == pytest.approx(np.log(4 + 2 * 3.2 - 3.2**2) / 2, abs=0.01)
    assert found.exponents[2] > 0.5
    assert ef.bifurcation(model, [2.8]).collapsed[0]


def test_two_parameters_in_any_units():
    values = np.array([[1.4, 0.3], [1.35, 0.3], [1.4, 0.26], [1.33, 0.27], [1.37, 0.28]])
    runs = [
        ef.simulate("henon", 200, parameters=dict(zip("ab", v, strict=True)), random_state=0)
        for v in values
    ]
    model = fitted([pd.DataFrame(run, columns=["x", "y"]) for run in runs], values * [1e6, 1e-6])
    x, y = runs[-1][-1]
    found = model.forecast(1, parameters=[1.2e6, 0.2e-6])
    assert_allclose(found[["x", "y"]], [[1 - 1.2 * x**2 + y, 0.2 * x]], atol=1e-8)
    path = ef.bifurcation(model, [[1.4e6, 0.3e-6], [1.5e6, 0.3e-6]], steps=1000)
    assert path.tipping_point[0] == pytest.approx(1.4269e6, rel=2e-3)


def test_mistakes_are_named(model):
    runs = [logistic(r) for r in VALUES]
    for call, message in [
        (lambda: fitted(runs, VALUES[:3]), "4 runs and 3 values"),
        (lambda: fitted(runs, [1, 1, 2, 2]), "3 or more different"),
        (lambda: fitted(runs, [1, 2, 3, np.nan]), "finite"),
        (lambda: model.forecast(5, history=runs[0]), "needs its parameters"),
        (lambda: model.forecast(5, parameters=[1, 2]), "a finite number"),
        (lambda: ef.bifurcation(ef.Mean().fit(runs[0]), [1]), "without parameters"),
    ]:
        with pytest.raises(ef.EchofoldError, match=message):
            call()


def test_the_command_tabulates_a_saved_model(model, run, tmp_path):
    model.save(saved := tmp_path / "model")
    status, out, messages = run("bifurcation", "--model", saved, "--values", "3.9:4.2:3")
    assert (status, "The tipping point is" in messages) == (0, True)
    assert pd.read_csv(io.StringIO(out)).escaped.tolist() == [False, True, True]
    assert "FIRST:LAST:COUNT" in run("bifurcation", "--model", saved, "--values", "3:x")[2]


def test_a_run_that_settles_outside_the_data_has_escaped_and_a_wider_one_has_not():
    wave = np.sin(np.arange(300) / 5)[:, None]
    runs = np.array([wave, 1.4 * wave, 0.1 * wave - 1.5])
    assert _gone(runs, Scaling.of([wave])).tolist() == [False, False, True]
