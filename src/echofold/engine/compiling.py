"""How the engine is compiled: without the GIL or reference counts, and cached on disk."""

import zlib
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numba

from echofold.support.jit import cached_if_possible

# Kernels allocate nothing, so reference counting would only put atomic operations in their loops.
_OPTIONS: dict[str, Any] = {"_nrt": False, "error_model": "numpy", "no_cfunc_wrapper": True}
_INLINE_OPTIONS: dict[str, Any] = _OPTIONS | {"forceinline": True, "no_cpython_wrapper": True}

# Numba's cache watches only a kernel's own file, and would miss a change to what that inlines.
_SOURCES = zlib.crc32(b"".join(p.read_bytes() for p in sorted(Path(__file__).parent.glob("*.py"))))


def kernel(function: Callable[..., Any]) -> Any:
    """Compile a loop that Python calls."""
    function.__qualname__ += f"_{_SOURCES:08x}"
    return cached_if_possible(partial(numba.njit, nogil=True, **_OPTIONS), function)


def inlined(function: Callable[..., Any]) -> Any:
    """Compile a piece of a kernel."""
    return numba.njit(function, **_INLINE_OPTIONS)
