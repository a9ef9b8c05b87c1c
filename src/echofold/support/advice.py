"""Naming an option as its reader would type it: an argument in Python, a flag in the command."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

_IN_COMMAND = ContextVar("in_command", default=False)


@contextmanager
def naming_flags() -> Iterator[None]:
    """Within this, advice is for the command line."""
    token = _IN_COMMAND.set(True)
    try:
        yield
    finally:
        _IN_COMMAND.reset(token)


def either(python: str, command: str) -> str:
    """The wording that suits the caller."""
    return command if _IN_COMMAND.get() else python


def option(name: str, value: str | float | None = None) -> str:
    """Such as `time='none'` in Python and `--time none` in the command."""
    flag = "--" + name.replace("_", "-")
    if value is None:
        return either(f"{name}=", flag)
    from shlex import quote

    typed = f"'{value}'" if value in (",", ".") else quote(str(value))
    return either(f"{name}={value!r}", f"{flag} {typed}")
