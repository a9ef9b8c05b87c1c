"""A history is matched to the model's variables and sampling step, or the user is told."""

import numpy as np
import pandas as pd
import pytest

import echofold as ef

TIMES = np.arange(300)
FRAME = pd.DataFrame({"x": np.sin(TIMES / 3), "y": 5 + np.cos(TIMES / 5), "z": np.sin(TIMES / 7)})


@pytest.fixture(scope="module")
def model():
    return ef.Linear().fit(FRAME)


def test_columns_are_matched_in_any_order_and_case(model):
    history = FRAME[["y", "x", "z"]].rename(columns=str.upper)
    np.testing.assert_allclose(model.forecast(5, history)[["X", "Y", "Z"]], model.forecast(5))


@pytest.mark.parametrize("names", ["abc", "xyw", "xXz"])
def test_other_names_are_refused(model, names):
    with pytest.raises(ef.DataError, match=r"lacks the columns .* It has"):
        model.forecast(5, FRAME.set_axis(list(names), axis="columns"))


def test_numbered_columns_go_by_position_but_not_in_silence(model):
    with pytest.warns(ef.DataWarning, match=r"\[0, 1, 2\], which are taken as \['x', 'y', 'z'\]"):
        ahead = model.forecast(5, pd.DataFrame(FRAME.to_numpy()))
    np.testing.assert_allclose(ahead, model.forecast(5))


def test_inputs_are_matched_too():
    driven = ef.Linear().fit(FRAME["x"][:290], inputs=FRAME[["y", "z"]][:290])
    future = FRAME[290:].rename(columns=str.upper)
    expected = driven.forecast(10, inputs=FRAME[["y", "z"]][290:])
    assert driven.forecast(10, inputs=future[["Z", "Y"]]).equals(expected)
    with pytest.raises(ef.DataError, match="lacks the columns"):
        driven.forecast(10, inputs=future[["Y", "Z"]].add_prefix("u"))


@pytest.mark.filterwarnings("error")
def test_several_series_of_one_variable_may_each_have_a_name():
    assert ef.Linear().fit([FRAME["x"], FRAME["z"]]).forecast(1).name == "z"


CALLS = {
    "forecast": lambda model, y: model.forecast(1, y),
    "predict": lambda model, y: model.predict(y),
    "forecast_from": lambda model, y: model.forecast_from(y, [len(y)], 1),
}


@pytest.mark.parametrize("call", CALLS.values(), ids=CALLS)
@pytest.mark.parametrize(
    "index",
    [
        pd.Index(TIMES * 10, name="t"),
        pd.RangeIndex(300),
        pd.Index(TIMES / 8),
        pd.date_range("2020", periods=300, freq="h"),
    ],
    ids=["integers", "rows", "floats", "dates"],
)
def test_another_sampling_step_is_pointed_out(call, index):
    series = FRAME["x"].set_axis(index)
    with pytest.warns(ef.DataWarning, match="apart, but the model was fitted to samples"):
        call(ef.Linear().fit(series), series[::2])


@pytest.mark.filterwarnings("error")
def test_weekends_and_row_numbers_are_no_other_step():
    series = FRAME["x"].set_axis(pd.bdate_range("2024-01-01", periods=300))
    assert len(ef.Linear().fit(series).forecast(1, series[:-1])) == 1
    assert len(ef.Linear().fit(FRAME.set_axis(TIMES * 10)).forecast(1, FRAME)) == 1


@pytest.mark.parametrize("samples", [600, 1300])
def test_an_array_on_its_side_is_refused(samples):
    with pytest.raises(ef.DataError, match=r"3 rows of .* transpose"):
        ef.preset("linear").fit(np.sin(np.arange(3 * samples)).reshape(3, samples))
