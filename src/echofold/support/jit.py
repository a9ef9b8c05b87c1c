"""Keeping compiled code on disk where that is possible, and saying why the first call is slow."""

import logging
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from numba.core import event
from numba.core.caching import FunctionCache
from numba.core.ccallback import CFunc


class _ForgivingCache(FunctionCache):
    """A cache only saves time, so no fault in it may stop the work."""

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        try:
            return super().load_overload(sig, target_context)
        except Exception:  # Unpickling a damaged file can raise nearly anything.
            with suppress(OSError):
                self.flush()  # An empty index lets the new code be saved.
            return None

    def save_overload(self, sig: Any, data: Any) -> None:
        with suppress(Exception):  # The disk is full, or the index is damaged and read-only.
            super().save_overload(sig, data)


def with_cache(compiled: Any, function: Callable[..., Any]) -> Any:
    """Give a Numba function that has not been compiled yet a cache on disk."""
    with suppress(RuntimeError):  # No folder is writable, so each process compiles for itself.
        compiled._cache = _ForgivingCache(function)
    return compiled


def cached_if_possible(decorator: Callable[..., Any], function: Callable[..., Any]) -> Any:
    """Apply one of Numba's decorators that compile on first use."""
    return with_cache(decorator()(function), function)


def cached_callback(signature: Any, function: Callable[..., Any], **options: Any) -> CFunc:
    """As `numba.cfunc`, which compiles at once and so leaves no moment to give it a cache."""
    arguments = signature.args, signature.return_type
    callback = with_cache(CFunc(function, arguments, locals={}, options=options), function)
    callback.compile()
    return callback


class _CompileNotice(event.Listener):
    told = False

    def on_start(self, started: Any) -> None:
        if not self.told and started.data["dispatcher"].__module__.startswith("echofold"):
            self.told = True
            logging.getLogger("echofold").info("Compiling for this processor; later runs skip it.")

    def on_end(self, ended: Any) -> None:
        """The result speaks for itself."""


event.register("numba:compile", _CompileNotice())
