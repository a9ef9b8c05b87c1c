"""Whatever a user enters in a comparison, as models by name."""

import warnings
import zipfile
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
from scipy import sparse

from echofold.models.base import Model
from echofold.models.presets import preset
from echofold.studies.supervised import Entrant, is_estimator
from echofold.support.errors import DataError, SettingError
from echofold.support.files import PathLike


def entrants(models: Any) -> dict[str, Any]:
    """From a list, or a mapping by name, of presets' names, models, reservoirs and topologies."""
    if isinstance(models, Mapping):
        named = [(str(name), entry) for name, entry in models.items()]
    elif isinstance(models, list | tuple):
        named = [(_name(entry), entry) for entry in models]
    else:
        raise SettingError(f"models must be a list or a dict, but got a {type(models).__name__}.")
    names = [name for name, _ in named]
    if repeated := [name for name in names if names.count(name) > 1]:
        raise SettingError(f"Two models are called {repeated[0]!r}. Give each a name of its own.")
    if len(named) < 2:
        raise SettingError(f"A comparison needs two or more models, but got {len(named)}.")
    return {name: _model(entry) for name, entry in named}


def _name(entry: Any) -> str:
    return entry if isinstance(entry, str) else getattr(entry, "__name__", type(entry).__name__)


def _model(entry: Any) -> Model | Entrant:
    if isinstance(entry, str):
        return preset(entry)
    if isinstance(entry, type):
        raise SettingError(f"{entry.__name__} is a class. Give an object: {entry.__name__}().")
    if isinstance(entry, Model):
        return entry
    if is_estimator(entry):
        return Entrant(entry)
    if hasattr(entry, "build"):
        return preset("esn", reservoir=entry)
    # Only the wiring then differs from the presets esn, scr, crj and small-world.
    return preset("esn", reservoir__topology=entry, reservoir__units=None)


def read_matrix(path: PathLike) -> Any:
    """A square matrix from .npy, SciPy's sparse .npz, Matrix Market's .mtx, or rows of text."""
    Path(path).open("rb").close()  # A missing file has its own error.
    try:
        with warnings.catch_warnings(action="error", category=UserWarning):
            matrix = _read(Path(path))
        if matrix.ndim != 2 or matrix.shape[0] != matrix.shape[1]:
            raise ValueError(f"its shape is {matrix.shape}")
    except (EOFError, KeyError, TypeError, UserWarning, ValueError, zipfile.BadZipFile) as error:
        raise DataError(
            f"{path} is not a square matrix: {str(error).rstrip('.')}. Give .npy, sparse .npz, "
            ".mtx, or rows of numbers with no header, split by commas or spaces."
        ) from error
    return matrix


def _read(path: Path) -> Any:
    from scipy.io import mmread

    match path.suffix.lower():
        case ".npy":
            with path.open("rb") as file:
                return np.lib.format.read_array(file, allow_pickle=False)
        case ".npz":
            matrix = sparse.load_npz(path)
            if hasattr(matrix, "check_format"):
                matrix.check_format()
            return matrix
        case ".mtx":
            return mmread(path)
    return np.loadtxt(path.read_text("utf-8-sig").replace(",", " ").splitlines(), ndmin=2)
