"""Formats that store typed arrays or columns: Parquet, npy, MATLAB and HDF5."""

import io
import math
from collections.abc import Callable, Mapping
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from echofold.io import header, vocabulary
from echofold.io.table import Request, Table, check_size, chosen
from echofold.support.errors import DataError, import_extra


class _Stored(NamedTuple):
    """An array in a file, which is read only if it is chosen."""

    shape: tuple[int, ...]
    read: Callable[[], np.ndarray]
    attributes: Mapping[str, str] = {}

    @property
    def is_vector(self) -> bool:
        return math.prod(self.shape) == max(self.shape)


def read_parquet(file: io.BytesIO, _: Request) -> Table:
    parquet = import_extra("pyarrow.parquet", "parquet").ParquetFile(file)
    check_size(8 * parquet.metadata.num_rows * parquet.metadata.num_columns)
    frame = parquet.read().to_pandas()
    index, width = frame.index, frame.shape[1]
    if index.names == [None] and index.is_unique and not index.equals(pd.RangeIndex(len(frame))):
        # It comes last, so that the columns keep the numbers they have in the file.
        name = "index" if index.dtype.kind in "iu" else "time"
        frame.insert(width, name, index.array, allow_duplicates=True)
    flat = frame.reset_index(drop=not any(index.names), allow_duplicates=True)
    cells = pd.DataFrame({n: _in_numpy(flat.iloc[:, n]) for n in range(flat.shape[1])})
    table = Table.of(cells, list(flat.columns))
    table.columns[-1].is_index = frame.shape[1] > width
    return table


def _in_numpy(column: pd.Series) -> pd.Series:
    """A column in the types that the other formats give."""
    if isinstance(column.dtype, pd.ArrowDtype):
        column = column.array.__arrow_array__().to_pandas()
    if isinstance(column.dtype, pd.PeriodDtype):
        return column.dt.to_timestamp()
    return column.astype(object).infer_objects() if column.dtype == "category" else column


def read_npy(file: io.BytesIO, _: Request) -> Table:
    return _from_array(np.load(file, allow_pickle=False))


def read_matlab(file: io.BytesIO, request: Request) -> Table:
    from scipy.io import loadmat, whosmat

    stored = {
        name: _Stored(shape, partial(lambda n: loadmat(file, variable_names=[n])[n], name))
        for name, shape, kind in whosmat(file)
        if kind.startswith(("double", "single", "int", "uint"))
    }
    return _from_stored(stored, request)


def read_hdf5(file: io.BytesIO, request: Request) -> Table:
    """MATLAB 7.3 files are HDF5 too."""
    h5py = import_extra("h5py", "hdf5")
    stored: dict[str, _Stored] = {}

    def collect(name: str, item: Any) -> None:
        # A data set may point into other files, which the user has not asked to read.
        if not isinstance(item, h5py.Dataset) or item.external or item.is_virtual:
            return
        said = _attributes(store) | _attributes(item.parent) | _attributes(item)
        is_numeric = item.dtype.kind in "iuf" and said.get("MATLAB_class") != "char"
        if (is_numeric or item.dtype.names) and item.size and not name.startswith("#"):
            shape = (*item.shape, len(item.dtype.names or "1"))
            stored[name] = _Stored(shape, lambda: _unpacked(item), said)

    with h5py.File(file) as store:
        store.visititems(collect)
        return _from_stored(stored, request)


def _attributes(item: Any) -> dict[str, str]:
    """Those of an HDF5 object that hold one word or number."""
    single = {key: np.ravel(value)[0] for key, value in item.attrs.items() if np.size(value) == 1}
    return {
        k: v.decode(errors="replace") if isinstance(v, bytes) else str(v) for k, v in single.items()
    }


def _unpacked(item: Any) -> np.ndarray:
    """The numbers in an HDF5 data set, which may be packed and marked as NetCDF's are."""
    values, said = np.asarray(item), item.attrs
    for key in said.keys() & {"_FillValue", "missing_value"}:
        values = np.where(np.isin(values, said[key]), np.nan, values)
    if said.keys() & {"scale_factor", "add_offset"}:
        values = values * said.get("scale_factor", 1.0) + said.get("add_offset", 0.0)
    return values


def _from_stored(stored: dict[str, _Stored], request: Request) -> Table:
    """Vectors of one length as columns, or else one array and the times that go with it."""
    arrays = {name: array for name, array in stored.items() if max(array.shape) > 1}
    names = _belonging_together(arrays, request.sheet)
    check_size(8 * sum(math.prod(arrays[name].shape) for name in names))
    short = [name.rpartition("/")[2] for name in names]
    units = [
        arrays[n].attributes.get("units") or arrays[n].attributes.get("unit", "") for n in names
    ]
    if all(arrays[name].is_vector for name in names):
        cells = pd.DataFrame({name: _native(arrays[name].read()).ravel() for name in names})
        table = Table.of(cells, short if len(set(short)) == len(short) else names, units)
    else:
        table = _from_array(arrays[names[0]].read())
        for name, label in zip(names[1:], short[1:], strict=True):
            times = pd.DataFrame(_native(arrays[name].read()).ravel())
            table.columns += Table.of(times, [label]).columns
    settings = [list(pair) for pair in arrays[names[0]].attributes.items()]
    scalars = [name for name, array in stored.items() if max(array.shape) == 1][:100]
    settings += [[name.rpartition("/")[2], str(stored[name].read().item())] for name in scalars]
    table.sampling = header.sampling([[f"{key}={value}"] for key, value in settings])
    return table


def _belonging_together(arrays: dict[str, _Stored], sheet: str | None) -> list[str]:
    """The arrays to read, with any vector of times last."""
    folder = "" if sheet is None else f"{sheet.strip('/')}/"
    within = [name for name in arrays if name.startswith(folder)]
    lengths = {max(arrays[name].shape) for name in within}
    if len(lengths) == 1 and all(arrays[name].is_vector for name in within):
        return within
    times = [n for n in arrays if arrays[n].is_vector and vocabulary.may_be_time(n.split("/")[-1])]
    others = [name for name in within if name not in times]
    name = others[0] if len(others) == 1 else chosen(list(arrays), sheet, "numeric arrays")
    fitting = [t for t in times if t != name and max(arrays[t].shape) == max(arrays[name].shape)]
    beside = [t for t in fitting if t.rpartition("/")[0] in ("", name.rpartition("/")[0])]
    return [name, *beside[:1]]


def _native(array: np.ndarray) -> np.ndarray:
    """In this machine's byte order, since pandas knows no other."""
    if array.dtype.kind == "c":
        raise DataError("The file holds complex numbers. Save their parts as separate columns.")
    return array.astype(array.dtype.newbyteorder("="), copy=False)


def _from_array(array: np.ndarray) -> Table:
    array = _native(array)
    if array.dtype.names:
        texts = {
            n: np.char.decode(array[n]) for n in array.dtype.names if array[n].dtype.kind == "S"
        }
        return Table.of(pd.DataFrame(array).assign(**texts), array.dtype.names)
    if array.dtype.kind not in "iufb" or array.squeeze().ndim not in (1, 2):
        raise DataError(
            f"The file holds {array.dtype} of shape {array.shape}. "
            "Save real numbers of shape (time,) or (time, variable)."
        )
    array = array.squeeze()
    if array.ndim == 1 or array.shape[0] >= array.shape[1]:
        return Table.of(pd.DataFrame(array))
    table = Table.of(pd.DataFrame(array.T))
    table.notes.append(f"The array has shape {array.shape}, so its longer side was taken as time.")
    return table
