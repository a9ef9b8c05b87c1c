import io
import sys

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import echofold as ef

DAYS = pd.date_range("2024-01-01", periods=210, name="date")
NOISE = np.random.default_rng(0).standard_normal((3, 210))
SHOP = pd.DataFrame(
    {"sales": 50 + 20 * (DAYS.day_of_week > 4) + NOISE[0], "rain": NOISE[1], "wind": NOISE[2]}, DAYS
).round(3)


@pytest.fixture
def printed(run, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    SHOP.to_csv("shop.csv")

    def command(line):
        status, out, command.messages = run(*line.split())
        assert status == 0, command.messages
        return pd.read_csv(io.StringIO(out)) if out else None

    return command


@pytest.mark.parametrize("levels", ["0.05,0.975", "5,97.5", "0.05,97.5%,5%"])
def test_quantiles_are_the_librarys(printed, levels):
    found = printed(f"forecast shop.csv --steps 4 --columns 2 --model linear --quantiles {levels}")
    assert list(found) == ["date", "sales", "sales_q0.05", "sales_q0.975"]
    expected = ef.Linear().fit(SHOP.sales).forecast_quantiles(4, [0.05, 0.975])
    assert_allclose(found.iloc[:, 2:].T, expected)


def test_paths_are_seeded_and_a_saved_model_draws_them_from_the_file(printed):
    model = ef.Linear().fit(SHOP[:150])
    model.save("model")
    found = printed("forecast shop.csv --steps 3 --model model --paths 2 --seed 4 --level 80")
    assert list(found.path) == [1, 1, 1, 2, 2, 2]
    assert list(found.date) == ["2024-07-29", "2024-07-30", "2024-07-31"] * 2
    assert_allclose(found[list(SHOP)], np.vstack(model.sample(3, 2, SHOP, random_state=4)))
    assert_allclose(found.rain_upper, np.tile(model.forecast_interval(3, 0.8, SHOP)[1].rain, 2))


def test_paths_follow_known_inputs(printed):
    driven = SHOP.assign(sales=30 * SHOP.rain + SHOP.wind)
    driven[:200].to_csv("past.csv")
    driven.to_csv("plan.csv")
    options = "--inputs rain --future plan.csv --columns sales --paths 3 --quantiles 0.5"
    found = printed(f"forecast past.csv --steps 10 --model linear {options}")
    assert_allclose(found[["sales", "sales_q0.5"]].T, np.tile(driven.sales[200:], (2, 3)), atol=7)


def test_a_long_table_has_paths_for_each_id_and_its_covariates(printed):
    pd.concat([SHOP[:60].assign(id="b"), (10 * SHOP[:50]).assign(id="a")]).to_csv("long.csv")
    options = "--columns sales --covariates rain --effort 0.01 --paths 2 --quantiles 0.5"
    found = printed(f"forecast long.csv --steps 2 {options}")
    assert list(found) == ["date", "path", "id", "sales", "sales_q0.5"]
    assert (list(found.id), list(found.path)) == (list("bbbbaaaa"), [1, 1, 2, 2] * 2)
    assert found.sales[:4].max() < 100 < found.sales[4:].min()


def test_covariates_join_the_columns_and_a_gap_is_mentioned_once(printed, run):
    printed("fit shop.csv --columns sales --covariates RAIN --effort 0.01 -o model")
    assert ef.load("model").fitted_.schema.names == ("sales", "rain")
    SHOP.mask(np.broadcast_to(np.arange(210)[:, None] > 206, SHOP.shape)).to_csv("gap.csv")
    assert list(printed("forecast gap.csv --steps 2 --model model")) == ["date", "sales"]
    assert printed.messages.count("The last 3 rows are empty") == 1
    assert "gap," not in printed.messages
    scores = printed("backtest shop.csv --model model").set_index("model")
    alone = printed("backtest shop.csv --columns sales --model mean").set_index("model")
    assert scores.loc["seasonal"].equals(alone.loc["seasonal"])
    assert scores.crps["model"] < scores.crps["mean"] / 3
    assert "are rain" in run("backtest", "shop.csv", "--model", "model", "--covariates", "wind")[2]


def test_programs_get_csv_and_people_a_table(printed, run, monkeypatch):
    line = "backtest shop.csv --columns sales --model linear --refit 2"
    scores = printed(line).set_index("model")
    assert ",".join(scores) == "mean_valid_steps,median_valid_steps,nrmse,crps,mase,cover_90"
    assert "14 steps each" in printed.messages
    result = ef.backtest(ef.SeasonalNaive(), SHOP.sales, 14, refit=2)
    expected = [result.crps(), result.mase(), result.cover()]
    assert_allclose(scores.loc["seasonal", "crps":], expected, rtol=1e-3)
    monkeypatch.setattr(sys.stdout, "isatty", lambda: True)
    _, table, messages = run(*line.split(), "-o", "scores.csv")
    assert table in printed.messages
    assert ("90% cover" in table, "90% cover" in messages) == (True, False)
    assert len(set(map(len, table.splitlines()))) == 1
    assert pd.read_csv("scores.csv", index_col=0).equals(scores)


def test_the_default_length_is_short_only_for_a_true_season(printed, lorenz):
    for values, steps in (SHOP.sales + np.arange(210), 14), (lorenz[:2000, 0], 250):
        np.savetxt("plain.txt", values)
        printed("backtest plain.txt --model mean")
        assert f" {steps} steps each" in printed.messages


def test_a_baseline_that_the_data_defeat_is_left_out(printed):
    SHOP.assign(sales=SHOP.sales.mask(np.arange(210) % 2 == 1)).to_csv("holes.csv")
    scores = printed("backtest holes.csv --model mean")
    assert "linear" not in list(scores.model)
    assert "The baseline linear is left out." in printed.messages


@pytest.mark.filterwarnings("ignore:.*[Zz]arr", "ignore:All-NaN")
def test_a_field_has_bounds_quantiles_paths_and_baselines(printed, ring):
    xr = pytest.importorskip("xarray")
    values = np.where(np.arange(8) == 3, np.nan, ring[:300, :8])
    field = xr.DataArray(values, {"time": np.arange(300.0)}, ("time", "x"), name="u").T
    field.to_netcdf("u.nc")
    model = ef.FieldForecaster(effort=0.001, random_state=0).fit(field[:, :200])
    model.save("model")
    line = "forecast u.nc --model model --steps 3 --level 80 --quantiles 0.3 --paths 2"
    paths = model.sample(3, 2, field, random_state=0)
    for name in "out.nc", "out.zarr":
        printed(f"{line} -o {name}")
        with xr.open_dataset(name, **{"consolidated": False} if "zarr" in name else {}) as out:
            assert_allclose(out.u_lower, model.forecast_interval(3, 0.8, field)[0])
            assert_allclose(out.u_paths.transpose("path", "time", "x"), paths)
            expected = model.forecast_quantiles(3, [0.3], field)[0]
            assert_allclose(out.u_quantiles.sel(quantile=0.3).T, expected)
    table = printed(line)
    assert_allclose(table["x=5"], paths[..., 5].ravel())
    assert_allclose(table["x=5_q0.3"][:3], expected[:, 5])
    scores = printed("backtest u.nc --model model --steps 5 --origins 1").set_index("model")
    assert list(scores.index) == ["model", "mean", "persistence", "seasonal"]
    errors = np.nanmean((values[225:230] - values[224]) ** 2) / np.nanmean(values[225:].var(0))
    assert scores.nrmse["persistence"] == pytest.approx(errors**0.5, rel=1e-3)
    assert scores.notna().all(axis=None)
