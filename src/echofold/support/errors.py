"""The errors and warnings that echofold raises on purpose."""

import importlib
import inspect
import warnings
from types import ModuleType


class EchofoldError(ValueError):
    """Something the caller can put right. The message names the cause and the remedy."""


class DataError(EchofoldError):
    """A series or a data file cannot be used as it is."""


class SettingError(EchofoldError):
    """A setting is unknown or out of range."""


class NotFittedError(EchofoldError, AttributeError):
    """A model was used before `fit`."""


class UnavailableError(SettingError, AttributeError):
    """A method that a model does not have with its present settings."""


class ModelFileError(EchofoldError):
    """A file is not a model that this version can read."""


class ClusterError(EchofoldError):
    """A Dask cluster cannot be reached or cannot do the work."""


class RunawayWarning(RuntimeWarning):
    """Divergence: a forecast left the range of the data, and was put back."""


class DataWarning(UserWarning):
    """A series is usable, but probably not what its user thinks it is."""


def warn(message: str, category: type[Warning]) -> None:
    """Warn, and point at the line of the user's program that called echofold."""
    frame, level = inspect.currentframe(), 1
    while frame and frame.f_globals.get("__name__", "").startswith("echofold."):
        frame, level = frame.f_back, level + 1
    warnings.warn(message, category, stacklevel=level)


def import_extra(module: str, extra: str) -> ModuleType:
    """Import an optional dependency, or say how to install it."""
    try:
        return importlib.import_module(module)
    except ImportError as error:
        raise EchofoldError(
            f'This needs {module}. Install it with: pip install ".[{extra}]" in the echofold '
            f"folder, or pip install {module}"
        ) from error
