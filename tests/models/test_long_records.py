"""Records on disk give the same model as in memory, and are never copied whole."""

import tracemalloc

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from oracle import quick, quick_field

import echofold as ef
from echofold.data import spooling


@pytest.fixture
def small_memory(monkeypatch):
    """So that a record of a few megabytes counts as large."""
    for name in "_COPIED_VALUES", "_BLOCK_VALUES", "_CACHED_VALUES":
        monkeypatch.setattr(spooling, name, 2**13)


def on_disk(kind, values, folder):
    if kind == "memmap":
        np.save(folder / "values.npy", values)
        return np.load(folder / "values.npy", mmap_mode="r")
    zarr = pytest.importorskip("zarr")
    store = zarr.create_array(folder / "values", data=values, chunks=(5000, *values.shape[1:]))
    return store if kind == "zarr" else pytest.importorskip("dask.array").from_zarr(store)


@pytest.mark.parametrize(
    ("kind", "dtype"), [("memmap", "f8"), ("memmap", "f4"), ("zarr", "f8"), ("dask", "f4")]
)
def test_a_record_on_disk_is_fitted_in_a_fraction_of_its_size(kind, dtype, tmp_path, small_memory):
    values = np.tile(ef.simulate("henon", 400_000, noise=0.01, random_state=0), 4).astype(dtype)
    values[1000:1003] = np.nan
    model = quick(8, penalty=1e-3).set_params(unskew=True)
    expected, record = model.clone().fit(values).forecast(5), on_disk(kind, values, tmp_path)
    tracemalloc.start()
    forecast = model.fit(record).forecast(5, history=record)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert_array_equal(forecast, expected)
    assert peak < 8 * values.size / 2.5


def test_a_chunked_field_gives_the_same_model(ring, tmp_path, small_memory):
    chunked = on_disk("dask", ring, tmp_path)
    assert_array_equal(*(quick_field().fit(field).forecast(5) for field in (chunked, ring)))


def test_far_origins_start_from_the_state_that_the_whole_record_leaves():
    series = ef.simulate("lorenz", 130_000, random_state=0)
    model = quick(20, leak=0.01, penalty=1e-3).fit(series[:5000])
    origins = np.array([129_000, 200, 85_000, 79_999])
    first_steps = model.forecast_from(series, origins, 1)[:, 0]
    assert_allclose(first_steps, model.predict(series)[origins - 1], atol=1e-9)
