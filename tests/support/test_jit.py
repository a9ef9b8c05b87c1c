"""A fault in the cache of compiled code costs time, and nothing else."""

import numba
import pytest
from numba.core.caching import IndexDataCacheFile

from echofold.support.jit import cached_callback, cached_if_possible


def double(x):
    return 2 * x


def as_loop():
    return cached_if_possible(numba.njit, double)


def as_callback():
    return cached_callback(numba.float64(numba.float64), double).ctypes


@pytest.fixture(autouse=True)
def _own_cache(tmp_path, monkeypatch):
    monkeypatch.setattr(numba.config, "CACHE_DIR", str(tmp_path))


@pytest.mark.parametrize("compiled", [as_loop, as_callback])
@pytest.mark.parametrize("suffix", ["nbi", "nbc"])
def test_a_damaged_cache_is_mended(tmp_path, compiled, suffix):
    compiled()(1.0)
    (file,) = tmp_path.rglob(f"*.{suffix}")
    file.write_bytes(b"")
    assert compiled()(2.0) == 4
    assert file.stat().st_size > 0


def test_a_failed_write_keeps_the_result(monkeypatch):
    def fail(*_):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(IndexDataCacheFile, "save", fail)
    assert as_loop()(2.0) == 4
