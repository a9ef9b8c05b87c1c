"""Markers become gaps, and real extremes stay data."""

import numpy as np
import pandas as pd
import pytest

from echofold import read_field
from echofold.support.errors import DataError

SPREAD = np.random.default_rng(0).uniform(size=200)


def column(values):
    return pd.DataFrame({"x": values}).rename_axis("t").to_csv()


def between(low, high):
    return list((low + (high - low) * SPREAD).round(2))


@pytest.mark.parametrize(
    ("values", "markers"),
    [
        (between(1, 2), [99.0] * 900),
        (between(1, 2), [99.0]),
        (between(350, 900), [9999] * 4),
        (between(0, 360), [999] * 2),
        (between(1000, 1030), [9999.0, 99.0, 99.0, 99.0]),
        (between(0, 0.5), [9.999] * 3),
        (between(-2, 2), [-9.99]),
        (between(9, 11), [-999, -9999, 999.9]),
        (between(9, 11), [-6999, 9.96921e36, -1e30]),
        ([0.0] * 50, [-9999]),
    ],
)
def test_markers_are_gaps(load, values, markers):
    frame = load(column(values + markers))
    assert (list(frame["x"].dropna()), len(frame)) == (values, len(values + markers))


@pytest.mark.parametrize(
    "values",
    [
        [*between(30, 98), 99, 99, 99],
        [*between(0, 10), 35, 44, 99],
        [*between(960, 998), 999.9],
        [*between(1000, 1030), 999, 999, 999],
        [*between(-80, 0), -99],
        [*between(0, 1), 5000],
        [1.99, 2.49, 3.99, 9.99, 9.99, 1.99],
        [0, 99, 99, 0, 99, 0],
        [2.0**70 * n for n in (3, 1, 7, 2, 5)],
    ],
)
def test_real_extremes_stay(load, values):
    assert list(load(column(values))["x"]) == values


@pytest.mark.parametrize("marker", ["-999", "99.00", "MM"])
def test_a_dead_sensor_is_an_empty_column(load, marker):
    text = "t,temp,flow\n" + "\n".join(f"{n},{x},{marker}" for n, x in enumerate(SPREAD))
    assert list(load(text)) == ["temp"]
    assert "Left out: flow (empty)." in load(text).attrs["notes"]
    with pytest.raises(DataError, match="flow has no values"):
        load(text, columns="flow")


def test_a_marker_that_the_header_declares(load):
    text = "The value for missing data: -999\n" + column([*between(-2000, 0), -999])
    assert list(load(text)["x"].isna()) == [False] * 200 + [True]


def test_directions_are_averaged_round_the_compass(load):
    frame = load("t,wind_dir_deg,speed\n0,350,350\n1,20,20\n2,80,80\n3,100,100", resample=2)
    assert frame.to_dict("list") == {"wind_dir_deg": [5, 90], "speed": [185, 90]}


def packed(path, kind="NETCDF4", frames=10, **attributes):
    """Ten frames of 0 to 29, packed so that they mean 280 to 294.5."""
    with pytest.importorskip("netCDF4").Dataset(path, "w", format=kind) as dataset:
        dataset.createDimension("time", 10)
        dataset.createDimension("x", 3)
        field = dataset.createVariable("u", "i2", ("time", "x"))
        field[:frames] = np.arange(3 * frames).reshape(frames, 3)
        field.setncatts({"scale_factor": 0.5, "add_offset": 280.0, **attributes})
    return path


@pytest.mark.parametrize(
    ("options", "kept"),
    [
        ({"frames": 8}, range(24)),
        ({"valid_range": np.int16([2, 20])}, range(2, 21)),
        ({"valid_min": np.int16(4), "missing_value": np.int16(29)}, range(4, 29)),
        ({"valid_range": np.float32([281, 290])}, range(2, 21)),
        ({"kind": "NETCDF3_64BIT_DATA"}, range(30)),
    ],
)
def test_all_that_netcdf_calls_missing(tmp_path, options, kept):
    field = read_field(packed(tmp_path / "a.nc", **options))
    expected = np.array([280 + n / 2 if n in kept else np.nan for n in range(30)]).reshape(10, 3)
    np.testing.assert_array_equal(field[[7, 0]], expected[[7, 0]])
    np.testing.assert_array_equal(field, expected)


@pytest.mark.parametrize("kind", ["NETCDF3_CLASSIC", "NETCDF3_64BIT_DATA", "NETCDF4"])
def test_a_netcdf_file_that_is_cut_short_is_refused(tmp_path, kind):
    path = packed(tmp_path / "a.nc", kind)
    path.write_bytes(path.read_bytes()[:-6])
    with pytest.raises(DataError, match="Give a whole NetCDF file"):
        read_field(path)


def test_a_sensor_that_is_slower_than_its_logger_gets_safe_advice(load):
    text = column(np.where(np.arange(200) % 6, 99, between(1, 2)))
    assert "resample=6.0 keeps them all" in load(text).attrs["notes"][-1]
    assert list(load(text, resample=6)["x"]) == between(1, 2)[::6]
