import json
import os

import numpy as np
import pytest
import safetensors.numpy
from oracle import quick
from scipy import sparse

import echofold as ef
from echofold.io import model_files


@pytest.fixture
def saved(lorenz, tmp_path):
    quick(20).fit(lorenz).save(tmp_path / "model.safetensors")
    return tmp_path / "model.safetensors"


def parts_of(path):
    with safetensors.safe_open(path, "numpy") as file:
        return safetensors.numpy.load_file(path), file.metadata()


@pytest.mark.parametrize("keep", [0, 5, 200, -1])
def test_a_truncated_file_is_refused(saved, keep):
    saved.write_bytes(saved.read_bytes()[:keep])
    with pytest.raises(ef.ModelFileError, match="cut short"):
        ef.load(saved)


def test_a_flipped_bit_is_noticed(saved):
    content = bytearray(saved.read_bytes())
    content[-1000] ^= 1
    saved.write_bytes(content)
    with pytest.raises(ef.ModelFileError, match="checksum"):
        ef.load(saved)


def test_foreign_and_newer_files_are_refused(saved):
    arrays, metadata = parts_of(saved)
    for header, cause in (None, "not an echofold model"), (metadata | {"version": "99"}, "Upgrade"):
        safetensors.numpy.save_file(arrays, saved, header)
        with pytest.raises(ef.ModelFileError, match=cause):
            ef.load(saved)


def test_indices_out_of_range_never_reach_the_engine(saved):
    arrays, metadata = parts_of(saved)
    loop = json.loads(metadata["model"])[1]["fields"]["dict"]["predictor"]["fields"]["dict"]
    for field in "link_sources", "link_rows", "taps", "groups":
        name = loop["network"]["fields"]["dict"][field]["array"]
        broken = arrays | {name: arrays[name] + 1000}
        checksum = model_files._checksum(metadata["model"], broken)
        safetensors.numpy.save_file(broken, saved, metadata | {"checksum": checksum})
        with pytest.raises(ef.ModelFileError, match="do not fit"):
            ef.load(saved)


def test_a_failed_save_keeps_the_old_file(saved, lorenz, monkeypatch):
    before = saved.read_bytes()

    def full_disk(_):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(os, "fsync", full_disk)
    with pytest.raises(OSError, match=r"model\.safetensors"):
        quick(30).fit(lorenz).save(saved)
    assert saved.read_bytes() == before
    assert list(saved.parent.iterdir()) == [saved]


@pytest.mark.parametrize("convert", [np.array, sparse.coo_matrix, np.ndarray.tolist])
def test_a_users_matrix_is_saved_with_the_settings(saved, lorenz, convert):
    model = quick(20, topology=convert(np.eye(20)[::-1])).fit(lorenz)
    model.save(saved)
    np.testing.assert_array_equal(ef.load(saved).fit(lorenz).forecast(9), model.forecast(9))


def test_a_users_function_is_saved_as_its_weights_alone(saved, lorenz):
    def dense(units, rng):
        return rng.standard_normal((units, units))

    model = quick(20, topology=dense).fit(lorenz)
    model.save(saved)
    np.testing.assert_array_equal(ef.load(saved).forecast(9), model.forecast(9))
    with pytest.raises(ef.ModelFileError, match="dense"):
        ef.load(saved).fit(lorenz)
