"""How these models' loops are compiled: without the GIL, and cached on disk."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numba

from echofold.support.jit import cached_if_possible


def compiled(**options: Any) -> Callable[[Callable[..., Any]], Any]:
    return partial(
        cached_if_possible, partial(numba.njit, nogil=True, error_model="numpy", **options)
    )
