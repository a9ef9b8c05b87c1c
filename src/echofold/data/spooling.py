"""Arrays that may be larger than memory: taking them as float64 rows, and going through them."""

import errno
import math
import tempfile
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np

from echofold.support.arrays import Floats, Mask

# The most values that are copied in memory, that are read at once, and that fit a cache.
_COPIED_VALUES, _BLOCK_VALUES, _CACHED_VALUES = 2**24, 2**21, 2**18


def float_rows(data: Any) -> Floats:
    """float64 arrays and memory maps as they are, and masked values as NaN.

    Other large arrays, such as Dask's, Zarr's or HDF5's, are read piece by piece into a temporary
    file that has no name, and so goes when the last view of it does.
    """
    if not hasattr(data, "shape") or math.prod(data.shape) <= _COPIED_VALUES or _is_at_hand(data):
        return _converted(data)
    return spooled(map(_converted, _blocks(data)), tuple(data.shape))


def spooled(blocks: Iterable[Floats], shape: tuple[int, ...]) -> Floats:
    """Blocks of rows end to end. If they are many, the result lives on disk."""
    if math.prod(shape) <= _COPIED_VALUES:
        return np.concatenate(list(blocks))
    try:
        with tempfile.TemporaryFile() as file:
            for block in blocks:
                file.write(np.ascontiguousarray(block).data)
            file.flush()
            return np.asarray(np.memmap(file, float, "r+", shape=shape))
    except OSError as error:
        if error.errno != errno.ENOSPC:
            raise
        remedy = f"the data need {8e-9 * math.prod(shape):.2g} GB. Set TMPDIR to a larger disk"
        raise OSError(error.errno, f"{error.strerror}: {remedy}", tempfile.gettempdir()) from error


def row_blocks(record: Floats) -> Iterator[slice]:
    """Spans of rows that cover a (time, channel) record, each small enough to stay in cache."""
    rows = 1 + _CACHED_VALUES // record.shape[1]
    return (slice(start, start + rows) for start in range(0, len(record), rows))


def incomplete_rows(record: Floats) -> Mask:
    found, ones = np.empty(len(record), bool), np.ones(record.shape[1], bool)
    for rows in row_blocks(record):
        found[rows] = np.isnan(record[rows]) @ ones  # Far quicker than `any` on short rows.
    return found


def _is_at_hand(data: Any) -> bool:
    """Whether converting it takes no copy, or one of the size of what is in memory already."""
    if isinstance(data, np.memmap):  # A field is flattened, which copies a cropped one.
        return data.dtype == float and (data.ndim < 3 or data[0].flags.c_contiguous)
    return isinstance(data, np.ndarray)


def _blocks(data: Any) -> Iterator[Any]:
    rows = max(1, _BLOCK_VALUES // math.prod(data.shape[1:]))
    if chunks := getattr(data, "chunks", None):
        # Whole chunks, so that none is decoded twice, unless they are too long to hold.
        chunk = int(np.max(chunks[0]))
        rows = min(max(1, rows // chunk) * chunk, 32 * rows)
    return (data[start : start + rows] for start in range(0, data.shape[0], rows))


def _converted(data: Any) -> Floats:
    has_masks = isinstance(data, list | tuple) and any(map(np.ma.isMaskedArray, data))
    values = np.ma.asanyarray(data) if has_masks else np.asanyarray(data)
    if values.dtype.kind in "cmM":
        raise TypeError("it holds complex numbers or times")
    if isinstance(values, np.ma.MaskedArray):
        return np.ma.filled(values.astype(float), np.nan)
    return np.asarray(values, dtype=float)
