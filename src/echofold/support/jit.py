"""Keeping compiled code on disk where that is possible, and saying why the first call is slow."""

import logging
from collections.abc import Callable
from typing import Any

from numba.core import event


def cached_if_possible(decorator: Callable[..., Any], function: Callable[..., Any]) -> Any:
    """Apply one of Numba's decorators."""
    try:
        return decorator(cache=True)(function)
    except RuntimeError:  # No folder is writable, so each process compiles for itself.
        return decorator(cache=False)(function)


class _CompileNotice(event.Listener):
    told = False

    def on_start(self, started: Any) -> None:
        if not self.told and started.data["dispatcher"].__module__.startswith("echofold"):
            self.told = True
            logging.getLogger("echofold").info("Compiling for this processor; later runs skip it.")

    def on_end(self, ended: Any) -> None:
        """The result speaks for itself."""


event.register("numba:compile", _CompileNotice())
