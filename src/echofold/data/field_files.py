"""Fields in NetCDF files and Zarr stores, through xarray."""

import warnings
from pathlib import Path
from typing import Any

from echofold.data.files.output import printable
from echofold.support.errors import DataError, import_extra
from echofold.support.files import PathLike, replacing

_ENGINES = {".nc": "netcdf4", ".nc4": "netcdf4", ".netcdf": "netcdf4", ".zarr": "zarr"}


def is_field_file(path: PathLike | None) -> bool:
    return path is not None and Path(path).suffix.lower() in _ENGINES


def read_field(path: PathLike, variable: str | None = None, time: str | None = None) -> Any:
    """One variable of a NetCDF file or Zarr store, time first. Its numbers are read when needed.

    Args:
        variable: Its name, if there are several with a time and a grid.
        time: The dimension of time. By default, the one with that name or with dates, or the first.
    """
    from echofold.data.fields import time_dimension

    dataset = _opened(Path(path))
    array = dataset[_variable(dataset, variable)]
    time = time_dimension(array) if time is None else _among(array.dims, time, "--time")
    single = [name for name, size in array.sizes.items() if size == 1 and name != time]
    array = array.squeeze(single).transpose(time, ...)
    if time_dimension(array) != time:
        marks = {name: "T" if name == time else "" for name in array.dims}
        array = array.assign_coords({n: array[n].assign_attrs(axis=m) for n, m in marks.items()})
    return array


def _opened(path: Path) -> Any:
    engine, xarray = _engine(path), import_extra("xarray", "xarray")
    if not path.exists():
        raise DataError(f"Cannot read {printable(path)}: No such file or directory.")
    try:
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", ".*consolidated metadata")
            return xarray.open_dataset(path, engine=engine, cache=False)
    except (LookupError, OSError, TypeError, ValueError) as error:
        raise DataError(
            f"Cannot read {printable(path)} ({printable(error)[:300]}). Give a whole NetCDF file "
            "or Zarr store that xarray opens."
        ) from error


def _engine(path: Path) -> str:
    engine = _ENGINES.get(path.suffix.lower(), "netcdf4")
    import_extra("netCDF4" if engine == "netcdf4" else engine, "xarray")
    return engine


def _variable(dataset: Any, wanted: str | None) -> str:
    if wanted is not None:
        return _among(dataset.data_vars, wanted, "--columns")
    bounds = {coordinate.attrs.get("bounds") for coordinate in dataset.coords.values()}
    ranks = {
        name: array.squeeze().ndim
        for name, array in dataset.data_vars.items()
        if array.dtype.kind in "fiu" and name not in bounds
    }
    # A mask or a depth beside a field has no time, and so fewer dimensions.
    fields = [name for name, rank in ranks.items() if rank == max(2, *ranks.values())]
    if len(fields) != 1:
        raise DataError(
            f"The file has {len(fields)} fields. Choose one with --columns from: "
            f"{_listed(dataset.data_vars)}. A series with no grid should be saved as CSV."
        )
    return fields[0]


def _among(names: Any, wanted: str, option: str) -> str:
    matches = [name for name in names if str(name).casefold() == wanted.strip().casefold()]
    if wanted not in names and len(matches) != 1:
        raise DataError(f"{option} names {wanted!r}, but the file has: {_listed(names)}.")
    return wanted if wanted in names else matches[0]


def _listed(names: Any) -> str:
    return ", ".join(map(printable, names))


def write_field(path: Path, field: Any) -> None:
    """A DataArray, or a DataFrame with a column for each cell, whole or not at all."""
    engine, xarray = _engine(path), import_extra("xarray", "xarray")
    if not isinstance(field, xarray.DataArray):
        field = xarray.DataArray(
            field.to_numpy(), {"time": field.index.rename("time")}, ("time", "x")
        )
    dataset = field.to_dataset(name=field.name or "u")
    with replacing(path) as draft:
        if engine == "zarr":
            dataset.to_zarr(draft, consolidated=False)
            return
        try:
            dataset.to_netcdf(draft, engine=engine)
        except RuntimeError as error:  # How netCDF4 reports a full disk.
            raise OSError(0, f"{error}. Is the disk full?") from error


def as_table(field: Any) -> Any:
    """A DataArray with time first, as a DataFrame with a column for each cell."""
    import pandas as pd

    time, *space = field.dims
    places = pd.MultiIndex.from_product([field.get_index(name) for name in space])
    names = [" ".join(f"{n}={v}" for n, v in zip(space, place, strict=True)) for place in places]
    return pd.DataFrame(field.to_numpy().reshape(len(field), -1), field.get_index(time), names)
