"""The errors and warnings that echofold raises on purpose."""

import importlib
from types import ModuleType


class EchofoldError(ValueError):
    """Something the caller can put right. The message names the cause and the remedy."""


class DataError(EchofoldError):
    """A series or a data file cannot be used as it is."""


class SettingError(EchofoldError):
    """A setting is unknown or out of range."""


class NotFittedError(EchofoldError, AttributeError):
    """A model was used before `fit`."""


class ModelFileError(EchofoldError):
    """A file is not a model that this version can read."""


class ClusterError(EchofoldError):
    """A Dask cluster cannot be reached or cannot do the work."""


class RunawayWarning(RuntimeWarning):
    """A forecast left the range of the data and was put back on the attractor."""


class DataWarning(UserWarning):
    """A series is usable, but probably not what its user thinks it is."""


def import_extra(module: str, extra: str) -> ModuleType:
    """Import an optional dependency, or say how to install it."""
    try:
        return importlib.import_module(module)
    except ImportError as error:
        raise EchofoldError(
            f'This needs {module}. Install it with: pip install ".[{extra}]" in the echofold '
            f"folder, or pip install {module}"
        ) from error
