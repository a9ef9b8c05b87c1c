"""xarray data, NetCDF and Zarr, through the library and the command."""

import io
from datetime import timedelta

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from oracle import coupled_maps, quick_field

import echofold as ef

xr = pytest.importorskip("xarray")


@pytest.fixture(scope="module")
def ocean():
    values = coupled_maps(300, (5, 6))
    values[:, 2, 2] = np.nan
    coordinates = {
        "time": pd.date_range("1990-01-01", periods=300, freq="MS"),
        "lat": ("lat", np.linspace(40, -40, 5), {"units": "degrees_north"}),
        "lon": np.arange(6) * 60.0,
        "basin": ("lon", list("abcdef")),
        "issued": np.datetime64("2020-01-01"),
    }
    return xr.DataArray(values, coordinates, ("time", "lat", "lon"), "sst", {"units": "K"})


@pytest.fixture(scope="module")
def model(ocean):
    reservoir = {"spectral_radius": 0, "leak": 1.0}
    return quick_field(60, reservoir, periodic="lon", overlap=1, penalty=1e-2).fit(ocean[:-3])


def test_a_forecast_keeps_its_coordinates_and_continues_the_time(ocean, model, tmp_path):
    forecast = model.forecast(3)
    xr.testing.assert_identical(forecast * 0, ocean[-3:] * 0)
    assert forecast.attrs == {"units": "K"}
    model.save(tmp_path / "model")
    xr.testing.assert_identical(ef.load(tmp_path / "model").forecast(3), forecast)
    assert_array_equal(model.predict(ocean[:-1]).time, ocean.time[1:])


def test_the_order_of_dimensions_and_cells_does_not_matter(ocean, model):
    turned = (
        ocean[:-3].transpose("lon", "time", "lat").sortby("lat").isel(time=slice(None, None, -1))
    )
    forecast = model.forecast(3, turned)
    assert forecast.dims == turned.dims
    xr.testing.assert_identical(forecast.transpose(*ocean.dims), model.forecast(3))
    with pytest.raises(ef.DataError, match="other lat coordinates"):
        model.forecast(3, ocean.assign_coords(lat=ocean.lat + 5))


def test_a_skipped_time_is_a_gap(ocean, model):
    blanked = ocean.where(ocean.time != ocean.time[-2])
    xr.testing.assert_identical(
        model.forecast(2, ocean.drop_isel(time=-2)), model.forecast(2, blanked)
    )


@pytest.mark.parametrize(
    ("calendar", "step", "late"), [("360_day", "D", 0), ("noleap", "MS", 15), ("noleap", "6h", 0)]
)
def test_a_climate_models_calendar_has_gaps_and_goes_on(ocean, model, calendar, step, late):
    days = xr.date_range("2000", periods=302, freq=step, calendar=calendar, use_cftime=True)
    days = days + timedelta(late)
    dated = ocean.assign_coords(time=days[:300])
    forecast = model.clone().fit(dated.drop_isel(time=[50, 51])).forecast(2)
    assert list(forecast.time.values) == list(days[300:])
    assert_array_equal(
        forecast, model.clone().fit(dated.where(~dated.time.isin(days[50:52]))).forecast(2)
    )
    with pytest.raises(ef.DataError, match="duplicated"):
        model.clone().fit(dated.isel(time=[*range(300), 7]))


def test_renamed_dimensions_are_still_lined_up(ocean, model):
    renamed = ocean[:-3].sortby("lat").rename(time="valid_time", lat="latitude")
    assert_array_equal(model.forecast(3, renamed), model.forecast(3))
    for moved in renamed, ocean.drop_isel(time=9):
        with pytest.raises(ef.DataError, match="counts rows"):
            model.forecast_from(moved, [100], 3)


def test_an_undeclared_fill_value_and_masked_frames_are_gaps(ocean, model):
    plain, blanked = model.clone(periodic=True), ocean.to_numpy().copy()
    blanked[50] = np.nan
    expected, filled = plain.fit(blanked).forecast(2), blanked.copy()
    filled[50] = np.where(np.isnan(filled[49]), np.nan, 9.97e36)
    with pytest.warns(ef.DataWarning, match="9.97e"):
        assert_array_equal(plain.fit(filled).forecast(2), expected)
    assert_array_equal(plain.fit(list(np.ma.masked_greater(filled, 9))).forecast(2), expected)


@pytest.mark.filterwarnings("ignore:.*[Zz]arr")
@pytest.mark.parametrize(("source", "target"), [("in.nc", "out.zarr"), ("in.zarr", "out.NC")])
def test_the_command_continues_a_file_with_a_saved_model(
    ocean, model, run, tmp_path, source, target
):
    dataset = ocean[:-3].to_dataset().assign(depth=ocean[0].drop_vars("time"))
    (dataset.to_netcdf if source == "in.nc" else dataset.to_zarr)(tmp_path / source)
    model.save(tmp_path / "model")
    command = "forecast", tmp_path / source, "--steps", 3, "--model", tmp_path / "model"
    assert run(*command, "-o", tmp_path / target)[0] == 0
    written = ef.read_field(tmp_path / target)
    assert_array_equal(written, model.forecast(3))
    assert_array_equal(written.time, ocean.time[-3:])
    assert written.lat.attrs == ocean.lat.attrs
    table = pd.read_csv(io.StringIO(run(*command)[1]), index_col="time")
    assert_allclose(table["lat=20.0 lon=120.0"], written.sel(lat=20, lon=120))


def test_the_command_names_what_is_wrong(ocean, run, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    ocean.to_dataset().assign(salt=ocean).to_netcdf("two.nc")
    (tmp_path / "cut.nc").write_bytes((tmp_path / "two.nc").read_bytes()[:999])
    (tmp_path / "old.zarr").mkdir()
    ocean.drop_vars(["basin", "issued"]).to_netcdf("classic.nc", format="NETCDF3_CLASSIC")
    (tmp_path / "classic.nc").write_bytes((tmp_path / "classic.nc").read_bytes()[:40_000])
    for arguments, message in [
        ("two.nc", "Choose one with --columns from: sst, salt"),
        ("two.nc --columns wind", "the file has: sst, salt"),
        ("two.nc --columns SST --periodic-along depth", "names from ('lat', 'lon')"),
        ("two.nc --model esn", "for series, not fields"),
        ("two.nc --covariates salt", "--covariates needs --model auto on a series"),
        ("two.nc --resample 1h", "--resample is not for this field"),
        ("two.nc -o two.nc", "would overwrite"),
        ("two.nc -o old.zarr", "never replaced"),
        ("cut.nc", "Give a whole NetCDF file"),
        ("classic.nc", "Give a whole NetCDF file"),
        ("old.zarr", "Give a whole NetCDF file"),
    ]:
        status, output, messages = run("forecast", "--steps", 2, *arguments.split())
        assert (status, output) == (1, "")
        assert message in messages


def test_figures_show_truth_forecast_and_error(ocean, model, ring):
    figure = ef.figures.field(ring[:50] + 1, ring)
    drawn = [panel.collections[0].get_array() for panel in figure.axes[:3]]
    assert_allclose(drawn, [ring[:50].T, ring[:50].T + 1, np.ones((19, 50))])
    forecast = model.forecast(3)
    last_error = ef.figures.field(forecast, ocean[-3:]).axes[8].collections[0].get_array()
    assert_allclose(last_error.filled(np.nan), (forecast - ocean[-3:])[-1])


@pytest.mark.filterwarnings("error::echofold.DataWarning")
def test_a_report_does_not_question_the_step_of_the_training_data(ring, tmp_path):
    timed = xr.DataArray(ring, {"time": 0.01 * np.arange(len(ring))}, ("time", "x"))
    model = quick_field(60, {"spectral_radius": 0, "leak": 1.0}).fit(timed)
    ef.write_report(tmp_path / "page.html", model, timed, 5)
    assert "Truth, forecast and error" in (tmp_path / "page.html").read_text(encoding="utf-8")
