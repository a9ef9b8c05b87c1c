"""Long tables, which hold a series for each id."""

import io

import numpy as np
import pandas as pd
import pytest

import echofold as ef
from echofold.io import long_form, to_csv
from echofold.support.errors import DataError

DAYS = pd.date_range("2023-01-01", periods=60, name="date")
WAVE = np.sin(np.arange(60) / 3).round(4)
WIDE = pd.DataFrame({"b": 10 + WAVE, "a": 100 - WAVE, "c": 1000 + 2 * WAVE}, DAYS)
LONG = WIDE.melt(var_name="id", value_name="v", ignore_index=False)


@pytest.mark.parametrize("order", ["id", "date"])
@pytest.mark.parametrize("options", [{}, {"group": "ID"}, {"resample": "1D"}, {"columns": "v"}])
def test_each_id_is_a_series(load, order, options):
    frame = load(LONG.sort_values(order).to_csv(), **options)
    assert (frame.to_dict(), frame.columns.name) == (WIDE.to_dict(), "id")


def test_several_variables_and_ids_return_to_the_long_form(load):
    table = LONG.assign(item=LONG["id"] == "a", store=(LONG["id"] == "c") + 7, w=-LONG["v"])
    text = table[["store", "item", "v", "w"]].replace({True: "=x", False: "y"}).to_csv()
    frame = load(text)
    assert list(frame["w", 8, "y"]) == list(-WIDE["c"])
    assert to_csv(long_form(frame, ["v", "w"], ["store", "item"])) == text.replace("=", "'=")


@pytest.mark.parametrize("time", ["t", "year", "step"])
def test_a_number_that_begins_again_for_each_id_is_the_time(load, time):
    table = WIDE[:8].set_axis(pd.RangeIndex(2000, 2008, name=time))
    assert load(table.melt(ignore_index=False).to_csv()).to_dict() == table.to_dict()


def test_without_a_time_each_series_counts_its_own_steps(load):
    assert load(LONG.to_csv(index=False))["c"].to_dict() == dict(enumerate(WIDE["c"]))


def test_sensors_with_their_own_clocks_are_not_averaged_into_one(load):
    late = pd.to_timedelta(LONG["id"].map({"a": 1, "b": 2, "c": 5}).to_numpy(), "h")
    frame = load(LONG.set_axis(LONG.index + late).to_csv(), resample="1D")
    assert frame.to_dict() == WIDE.to_dict()


@pytest.mark.parametrize("options", [{}, {"resample": "1D"}])
def test_numbers_that_might_be_ids_are_named(load, options):
    text = LONG.assign(id=LONG["id"].map(ord)).rename(columns={"id": "depth"}).to_csv()
    with pytest.raises(DataError, match="group='depth'"):
        load(text, **options)
    assert list(load(text, group="depth", **options)[97]) == list(WIDE["a"])


def test_advice_never_merges_series_or_turns_time_round(load, run, tmp_path):
    with pytest.raises(DataError, match=r"180 rows have only 60 .* time=.* group=\.$"):
        load(LONG[["v"]].to_csv())
    status, _, message = run("backtest", tmp_path / "data.csv", "--model", "linear")
    assert (status, message.endswith("--group.\n"), "resample" in message) == (1, True, False)
    with pytest.raises(DataError, match=r"uneven.* resample=1.0 averages onto an even grid\.$"):
        load("t,x\n5.5,1\n4.5,7\n3.5,2\n2,8\n1,1\n0,5")


@pytest.fixture
def forecast(run, tmp_path):
    def forecast(table, *options):
        table.to_csv(tmp_path / "long.csv")
        status, printed, messages = run("forecast", tmp_path / "long.csv", "--steps", 2, *options)
        assert status == 0, messages
        return pd.read_csv(io.StringIO(printed))

    return forecast


def test_each_id_is_forecast_from_its_own_end_in_the_long_form(forecast):
    table = LONG[(LONG["id"] != "b") | (LONG.index < "2023-02-01")]
    assert forecast(table, "--model", "persistence").to_dict("list") == {
        "date": ["2023-02-01", "2023-02-02", *["2023-03-02", "2023-03-03"] * 2],
        "id": list("bbaacc"),
        "v": np.repeat([WIDE["b"].iloc[30], *WIDE.iloc[-1, 1:]], 2).tolist(),
    }


def test_a_saved_model_of_a_long_table_with_bounds(forecast, run, tmp_path):
    LONG.to_csv(path := tmp_path / "long.csv")
    run("fit", path, "--group", "id", "--model", "linear", "-o", tmp_path / "model")
    ahead = forecast(LONG.sort_values("id"), "--model", tmp_path / "model", "--level", 80)
    assert list(ahead) == ["date", "id", "v", "v_lower", "v_upper"]
    assert ahead.groupby("id")["v"].mean().to_dict() == pytest.approx(dict(WIDE.mean()), abs=3)


def test_known_inputs_for_each_id(forecast, tmp_path):
    table = LONG.assign(u=np.random.default_rng(0).normal(size=180))
    table["v"] += 5 * table["u"]
    table[["id", "u"]].to_csv(plan := tmp_path / "plan.csv")
    past = table[table.index < DAYS[-2]]
    ahead = forecast(past, "--model", "linear", "--inputs", "u", "--future", plan)
    np.testing.assert_allclose(ahead["v"], table.loc[table.index >= DAYS[-2], "v"], atol=2)


def test_a_forecast_in_python_stacks_into_the_long_form(load):
    ahead = ef.Persistence().fit(load(LONG.to_csv())).forecast(1).stack()
    assert (ahead.index.names, list(ahead)) == (["date", "id"], list(WIDE.iloc[-1]))
