"""The LAPACK routines that training spends its time in, called so that they release the GIL.

SciPy's Python wrappers of the same routines hold it, which would let only one model train at once.
"""

import ctypes
from functools import cache
from typing import Any

import numpy as np
from numba.extending import get_cython_function_address

from echofold.support.arrays import Floats

_PANEL = 32


@cache
def _routine(library: str, name: str) -> Any:
    address = get_cython_function_address(f"scipy.linalg.cython_{library}", name)
    return ctypes.CFUNCTYPE(None)(address)


def _by_reference(value: Any) -> Any:
    if isinstance(value, np.ndarray):
        return ctypes.c_void_p(value.ctypes.data)
    if isinstance(value, bytes):
        return value
    return ctypes.byref(ctypes.c_int(value) if isinstance(value, int) else ctypes.c_double(value))


def _lapack(name: str, *arguments: Any) -> int:
    status = ctypes.c_int()
    _routine("lapack", name)(*map(_by_reference, arguments), ctypes.byref(status))
    return status.value


def _fitting(triangle: Floats, rows: Floats) -> tuple[int, ...]:
    """The shape of `rows`. LAPACK trusts it with the address of `triangle`."""
    if triangle.shape != (rows.shape[1],) * 2 or not triangle.flags.f_contiguous:
        raise ValueError("The arrays of this model do not fit together.")
    return rows.shape


def add_gram(gram: Floats, rows: Floats) -> None:
    """Add rowsᵀ · rows to the upper triangle of the Fortran-ordered `gram`.

    `rows` may be the leading columns of a wider C-ordered array.
    """
    count, width = _fitting(gram, rows)
    if rows.strides[1] != 8 or rows.strides[0] < 8 * width:
        rows = rows.copy(order="C")
    stride = max(width, rows.strides[0] // 8)
    arguments = b"U", b"N", width, count, 1.0, rows, stride, 1.0, gram, width
    _routine("blas", "dsyrk")(*map(_by_reference, arguments))


def cholesky(gram: Floats) -> bool:
    """Factor a Fortran-ordered upper triangle in place, if it is definite."""
    return _lapack("dpotrf", b"U", len(gram), gram, len(gram)) == 0


def fold_rows(factor: Floats, rows: Floats, triangular: bool = False) -> None:
    """Replace the Fortran-ordered `factor` by the R of the QR of itself stacked on `rows`."""
    count, width = _fitting(factor, rows)
    panel = min(_PANEL, width)
    blocks, work = np.empty((2, panel * width))
    reflectors = np.array(rows, order="F")
    sizes = count, width, count * triangular, panel
    _lapack("dtpqrt", *sizes, factor, width, reflectors, max(count, 1), blocks, panel, work)
