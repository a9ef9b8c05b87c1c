"""Fields in NetCDF files and Zarr stores, through xarray."""

from __future__ import annotations

import mmap
import warnings
from collections.abc import Collection, Hashable
from contextlib import suppress
from itertools import product
from pathlib import Path
from typing import TYPE_CHECKING, Any

from echofold.io.output import printable
from echofold.support.advice import either, option
from echofold.support.errors import DataError, import_extra
from echofold.support.files import PathLike, replacing

if TYPE_CHECKING:
    import pandas as pd
    import xarray as xr

_ENGINES = {".nc": "netcdf4", ".nc4": "netcdf4", ".netcdf": "netcdf4", ".zarr": "zarr"}


def is_field_file(path: PathLike | None) -> bool:
    return path is not None and Path(path).suffix.lower() in _ENGINES


def read_field(
    path: PathLike, variable: str | None = None, time: str | None = None
) -> xr.DataArray:
    """One variable of a NetCDF file or Zarr store. Its numbers are read when needed.

    Args:
        variable: Its name, if there are several with a time and a grid.
        time: The dimension of time. By default, the one with that name or with dates, or the first.

    Returns:
        An array shaped (time, x) or (time, x, y), in the file's order of dimensions. Fill values,
        unwritten frames and values outside the valid range are NaN.

    Example:
        >>> import pathlib, tempfile
        >>> import numpy as np, xarray as xr
        >>> import echofold as ef
        >>> with tempfile.TemporaryDirectory() as folder:
        ...     path = pathlib.Path(folder, "ring.nc")
        ...     xr.DataArray(np.ones((50, 8)), dims=("time", "x"), name="u").to_netcdf(path)
        ...     with ef.read_field(path) as field:
        ...         print(field.name, field.shape)
        u (50, 8)
    """
    from echofold.data.labels import as_grid, time_dimension

    dataset = _opened(Path(path))
    from echofold.io.conventions import within_valid_range  # Once xarray is known to be there.

    array = within_valid_range(dataset[_variable(dataset, variable)])
    if time is not None and (own := _among(array.dims, time, option("time"))) != time_dimension(
        array
    ):
        marks = {name: "T" if name == own else "" for name in array.dims}
        array = array.assign_coords({n: array[n].assign_attrs(axis=m) for n, m in marks.items()})
    array = as_grid(array)
    array.set_close(dataset.close)
    return array


def _opened(path: Path) -> xr.Dataset:
    engine, xarray = _engine(path), import_extra("xarray", "xarray")
    from echofold.io.conventions import with_default_fills

    try:
        if not path.is_dir():
            _check_whole(path)
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", ".*(consolidated metadata|multiple fill values)")
            stored = xarray.open_dataset(path, engine=engine, cache=False, decode_cf=False)
            dataset = with_default_fills(stored) if engine == "netcdf4" else stored
            dataset = xarray.decode_cf(dataset, decode_coords="all", decode_times=False)
    except (LookupError, OSError, RuntimeError, TypeError, ValueError) as error:
        raise DataError(
            f"Cannot read {printable(path)} ({printable(error)[:300]}). Give a whole NetCDF file "
            "or Zarr store that xarray opens."
        ) from error
    # Such units as "months since" stay numbers, which go on evenly.
    with suppress(OverflowError, ValueError):
        dataset = xarray.decode_cf(dataset, decode_coords="all")
    dataset.set_close(stored.close)
    return dataset


def _check_whole(path: Path) -> None:
    """netCDF4 pads a classic file that was cut short with zeros, but not a block of memory."""
    from netCDF4 import Dataset
    from scipy.io import netcdf_file

    with path.open("rb") as file:
        version = file.read(4)
        if version in (b"CDF\1", b"CDF\2"):
            file.seek(0)
            netcdf_file(file, mmap=True).close()
        elif version == b"CDF\5":  # SciPy does not know this one.
            content = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
            try:
                with Dataset(path, memory=content) as dataset:
                    for variable in filter(lambda v: v.size, dataset.variables.values()):
                        variable[(-1,) * variable.ndim]
            except (OSError, RuntimeError) as error:
                raise ValueError("it is cut short") from error


def _engine(path: Path) -> str:
    engine = _ENGINES.get(path.suffix.lower(), "netcdf4")
    import_extra("netCDF4" if engine == "netcdf4" else engine, "xarray")
    return engine


def _variable(dataset: xr.Dataset, wanted: str | None) -> Hashable:
    argument = either("variable=", "--columns")
    if wanted is not None:
        return _among(dataset.data_vars, wanted, argument)
    ranks = {name: a.ndim for name, a in dataset.data_vars.items() if a.dtype.kind in "fiu"}
    if max(ranks.values(), default=0) < 2:
        raise DataError("The file holds nothing with a time and a grid. Save a series as CSV.")
    # A mask or a depth beside a field has no time, and so fewer dimensions.
    if len(fields := [name for name, rank in ranks.items() if rank == max(ranks.values())]) > 1:
        raise DataError(
            f"The file has several fields. Choose one with {argument} from: {_listed(fields)}."
        )
    return fields[0]


def _among(names: Collection[Hashable], wanted: str, argument: str) -> Hashable:
    matches = [name for name in names if str(name).casefold() == wanted.strip().casefold()]
    if wanted not in names and len(matches) != 1:
        raise DataError(f"{argument} names {wanted!r}, but the file has: {_listed(names)}.")
    return wanted if wanted in names else matches[0]


def _listed(names: Collection[Hashable]) -> str:
    return ", ".join(map(printable, names))


def as_array(field: Any) -> xr.DataArray:
    """A DataArray, or a DataFrame with a column for each cell, as a DataArray with a name."""
    xarray = import_extra("xarray", "xarray")
    if not isinstance(field, xarray.DataArray):
        times = field.index.tz_convert(None) if getattr(field.index, "tz", None) else field.index
        places = {"time": times.rename("time"), "x": field.columns.map(str).astype(object)}
        field = xarray.DataArray(field.to_numpy(), places, ("time", "x"))
    return field.rename(field.name or "u")


def write_field(path: Path, field: Any) -> None:
    """A Dataset, or whatever `as_array` takes, whole or not at all."""
    engine, xarray = _engine(path), import_extra("xarray", "xarray")
    dataset: Any = field if isinstance(field, xarray.Dataset) else as_array(field).to_dataset()
    dataset = dataset.copy()
    for variable in dataset.variables.values():  # NetCDF has no booleans.
        variable.attrs = {
            k: int(v) if isinstance(v, bool) else v for k, v in variable.attrs.items()
        }
    with replacing(path) as draft:
        try:
            if engine == "zarr":
                _write_store(dataset, draft)
            else:
                dataset.to_netcdf(draft, engine=engine)
        except (RuntimeError, TypeError, ValueError) as error:
            remedy = "Check that the disk has room, or write CSV"
            raise OSError(0, f"{printable(error).rstrip('.')}. {remedy}") from error


def _write_store(dataset: xr.Dataset, folder: Path) -> None:
    """By way of memory: after a failure, Zarr's own writes would go on behind the cleaning up."""
    from zarr.storage import MemoryStore

    parts: dict[str, Any] = {}
    dataset.to_zarr(MemoryStore(parts), consolidated=False)
    for name, content in parts.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content.to_bytes())


def as_table(field: xr.DataArray) -> pd.DataFrame:
    """A DataArray as a DataFrame with a column for each cell."""
    import pandas as pd

    from echofold.data.labels import time_dimension

    field = field.transpose(time := time_dimension(field), ...)
    axes = ([f"{name}={place!s}" for place in field[name].to_numpy()] for name in field.dims[1:])
    names = list(map(" ".join, product(*axes)))
    return pd.DataFrame(field.to_numpy().reshape(len(field), -1), field.get_index(time), names)
