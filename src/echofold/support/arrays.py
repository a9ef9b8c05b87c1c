"""Names for the array types in signatures, and a check on arrays that kernels will trust."""

from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray

Floats = NDArray[np.float64]
Singles = NDArray[np.float32]
Integers = NDArray[np.integer[Any]]
Mask = NDArray[np.bool_]
Shape = tuple[int | None, ...]

# A series or a field, as users give it and get it back. Only editors need pandas and xarray for it.
if TYPE_CHECKING:
    import pandas as pd
    import xarray as xr

    Data: TypeAlias = NDArray[Any] | pd.Series | pd.DataFrame | xr.DataArray
else:
    Data = np.ndarray


def require(
    array: np.ndarray, kind: type, shape: Shape, low: ArrayLike = -np.inf, high: ArrayLike = np.inf
) -> None:
    """Insist on finite values of one kind, shape and range. None in `shape` is any length."""
    sound = (
        (array.dtype == np.float64 if kind is float else array.dtype in (np.int32, np.int64))
        and array.ndim == len(shape)
        and all(wanted in (None, size) for wanted, size in zip(shape, array.shape, strict=True))
        and bool(np.all(np.isfinite(array) & (array >= low) & (array <= high)))
    )
    if not sound:
        raise ValueError(
            f"Expected finite {kind.__name__} values of shape {shape} from {low!r} to {high!r}, "
            f"but got {array.dtype} values of shape {array.shape} that are not."
        )
