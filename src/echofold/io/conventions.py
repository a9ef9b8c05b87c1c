"""What NetCDF's conventions call missing, beyond the attributes that xarray acts on."""

import numpy as np
import xarray as xr
from xarray.backends import BackendArray
from xarray.core import indexing


def with_default_fills(dataset: xr.Dataset) -> xr.Dataset:
    """Name the value that NetCDF leaves where nothing was written, and drop unwritten times."""
    from netCDF4 import default_fillvals

    written = {}
    for name, variable in dataset.variables.items():
        # Bytes have no value to spare, so the conventions give them no default.
        if variable.dtype.kind not in "iuf" or variable.dtype.itemsize == 1:
            continue
        fill = variable.dtype.type(default_fillvals[variable.dtype.str[1:]])
        if name in dataset.data_vars:
            variable.attrs.setdefault("_FillValue", fill)
        elif name in dataset.dims and 0 < (variable.to_numpy() == fill).mean() < 1:
            written[name] = np.flatnonzero(variable.to_numpy() != fill)
    return dataset.isel(written)


def within_valid_range(array: xr.DataArray) -> xr.DataArray:
    """With NaN outside `valid_range`, `valid_min` and `valid_max`. It is still read when needed."""
    said = array.attrs
    given = np.ravel(said.get("valid_range", []))
    limits = given if len(given) == 2 else (said.get("valid_min"), said.get("valid_max"))
    if all(limit is None for limit in limits):
        return array
    low, high = (_unpacked(limit, side, array) for limit, side in zip(limits, (-1, 1), strict=True))
    masked = _Masked(array.variable, min(low, high), max(low, high))
    return array.copy(data=indexing.LazilyIndexedArray(masked))


def _unpacked(limit: object, side: int, array: xr.DataArray) -> float:
    """A limit in the units of the values. One of the stored integer type is packed as they are."""
    stored, value = np.dtype(array.encoding.get("dtype", array.dtype)), np.asarray(limit)
    scale, offset = array.encoding.get("scale_factor", 1), array.encoding.get("add_offset", 0)
    if value.dtype.kind not in "iuf":
        return float(side * np.sign(scale) * np.inf)
    if stored.kind == "f":
        return float(value.astype(stored) * scale + offset)
    if value.dtype.kind == "f":
        return float(value + side * abs(scale) / 2)
    if str(array.encoding.get("_Unsigned")).lower() == "true":
        value = value.astype(f"u{stored.itemsize}")
    # Half a step of room keeps rounding from masking the limit itself.
    return float((float(value) + side / 2) * scale + offset)


class _Masked(BackendArray):
    def __init__(self, variable: xr.Variable, low: float, high: float) -> None:
        self._variable, self._low, self._high = variable, low, high
        self.shape, self.dtype = variable.shape, np.promote_types(variable.dtype, np.float32)

    def __getitem__(self, key: indexing.ExplicitIndexer) -> np.ndarray:
        support = indexing.IndexingSupport.OUTER
        return indexing.explicit_indexing_adapter(key, self.shape, support, self._read)

    def _read(self, key: tuple[int | slice | np.ndarray, ...]) -> np.ndarray:
        values = self._variable[key].to_numpy().astype(self.dtype)
        return np.where((values < self._low) | (values > self._high), np.nan, values)
