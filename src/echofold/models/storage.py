"""The model file: arrays in safetensors, and a JSON tree in its header that says what they form."""

import dataclasses
import importlib
import json
import zlib
from pathlib import Path
from typing import Any

import numpy as np
import safetensors
import safetensors.numpy
from scipy import sparse

from echofold.support.errors import ModelFileError
from echofold.support.files import PathLike, write_atomically

FORMAT_VERSION = 1

# All that a file can ask for. The names and their fields are the format; the modules may move.
_CLASSES = {
    "auto.blend": "Ensemble",
    "auto.forecaster": "AutoForecaster",
    "auto.intervals": "ErrorQuantiles Intervals",
    "auto.unrest": "LocalVolatility",
    "data.calendars": "ModelCalendar",
    "data.fields": "GridSchema",
    "data.labels": "Labels",
    "data.scaling": "Scaling Warp",
    "data.series": "Schema",
    "data.timeline": "Timeline",
    "engine.assimilation": "Noise",
    "engine.lattice": "Lattice Tiling",
    "engine.network": "Head Network",
    "engine.running": "State",
    "selection.assessment": "Assessment",
    "fields.forecaster": "FieldForecaster",
    "fields.loop": "FieldLoop",
    "fields.units": "FieldUnits",
    "models.forecaster": "Forecaster",
    "models.linear": "Linear Mean Persistence",
    "predictors.closed_loop": "ClosedLoop",
    "models.nearest": "Analogues NearestWindow Windows",
    "models.systems": "SystemPredictor",
    "models.tracking": "TrackingLoop",
    "readouts.attention": "Attention Gated",
    "readouts.kalman": "Kalman",
    "readouts.ridge": "Ridge",
    "readouts.summary": "Factor Gram",
    "features.mci": "TwinRings",
    "features.reservoir": "Reservoir",
    "features.topologies": "Hyperbolic Random Ring RingWithJumps SmallWorld",
}
_HOMES = {name: f"echofold.{home}" for home, names in _CLASSES.items() for name in names.split()}

_RENAMED = {"Form": "Schema", "FieldForm": "GridSchema", "form": "schema"}
_RENAMED |= {"form_": "schema_", "input_form_": "input_schema_"}
_RENAMED |= {"Cursor": "State", "state": "units", "refuges": "restarts", "Loop": "ClosedLoop"}
_RENAMED |= {"Library": "Analogues", "Blend": "Ensemble", "Unrest": "LocalVolatility"}
_RENAMED |= {"ErrorSizes": "ErrorQuantiles", "System": "SystemPredictor"}

Arrays = dict[str, np.ndarray]


@dataclasses.dataclass(frozen=True)
class Unsaved:
    """Stands in for a user's own function or class, since a model file never holds code."""

    name: str

    def __call__(self, *_: Any) -> None:
        raise ModelFileError(
            f"The saved model forecasts as before, but to fit it anew, set its {self.name} again "
            "with set_params: a model file holds no code."
        )

    size = build = check = __call__


def save(model: Any, path: PathLike) -> None:
    encoder = _Encoder()
    tree = json.dumps(encoder.encode(model))
    metadata = {
        "format": "echofold",
        "version": str(FORMAT_VERSION),
        "model": tree,
        "checksum": _checksum(tree, encoder.arrays),
    }
    write_atomically(path, safetensors.numpy.save(encoder.arrays, metadata))


def load(path: PathLike) -> Any:
    """Read a model that `save` wrote. No code in the file is ever run."""
    tree, arrays = _read(path)
    for old, new in _RENAMED.items():
        tree = tree.replace(f'"{old}"', f'"{new}"')
    try:
        model = _decode(json.loads(tree), arrays)
        model.rehearse()
        return model
    except (
        ArithmeticError,
        AttributeError,
        LookupError,
        RecursionError,
        TypeError,
        ValueError,
    ) as error:
        raise _damaged(path, f"its parts do not fit together: {error}") from error


def is_model_file(path: PathLike) -> bool:
    try:
        with safetensors.safe_open(path, framework="numpy") as file:
            return (file.metadata() or {}).get("format") == "echofold"
    except safetensors.SafetensorError:
        return False


def _read(path: PathLike) -> tuple[str, Arrays]:
    Path(path).open("rb").close()  # Python's errors name the file, and safetensors' do not.
    try:
        with safetensors.safe_open(path, framework="numpy") as file:
            metadata = file.metadata() or {}
            _check_format(path, metadata)
            arrays = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118
    except (safetensors.SafetensorError, TypeError) as error:
        raise ModelFileError(
            f"{path} is not an echofold model, or is cut short ({error}). Give a whole file that "
            "model.save or `echofold fit` wrote."
        ) from error
    tree = metadata.get("model", "")
    if metadata.get("checksum") != _checksum(tree, arrays):
        raise _damaged(path, "its checksum is wrong")
    return tree, arrays


def _check_format(path: PathLike, metadata: dict[str, str]) -> None:
    if metadata.get("format") != "echofold":
        raise ModelFileError(
            f"{path} is a safetensors file, but not an echofold model. Give one that model.save "
            "or `echofold fit` wrote."
        )
    version = metadata.get("version", "")
    if not version.isdecimal():
        raise _damaged(path, "it has no format version")
    if int(version) > FORMAT_VERSION:
        raise ModelFileError(
            f"{path} was saved by a newer echofold, in format {version}, and this one reads up to "
            f"format {FORMAT_VERSION}. Upgrade echofold."
        )


def _damaged(path: PathLike, why: str) -> ModelFileError:
    return ModelFileError(f"{path} is damaged: {why}. Restore it from a copy, or fit again.")


def _checksum(tree: str, arrays: Arrays) -> str:
    total = zlib.crc32(tree.encode())
    for name in sorted(arrays):
        total = zlib.crc32(arrays[name].data, total)
    return f"{total:08x}"


class _Encoder:
    def __init__(self) -> None:
        self.arrays: Arrays = {}
        # Holding each array keeps its id unique.
        self._kept: dict[int, tuple[str, np.ndarray]] = {}

    def encode(self, value: Any) -> Any:
        if isinstance(value, np.generic):
            value = value.item()
        if value is None or isinstance(value, str | int | float):
            return value
        if isinstance(value, np.ndarray):
            return self._array(value)
        if sparse.issparse(value):
            rows = sparse.csr_array(value)
            return {"sparse": self.encode([rows.data, rows.indices, rows.indptr, rows.shape])}
        if _HOMES.get(type(value).__name__) == type(value).__module__:
            return self._instance(value)
        if isinstance(value, list | tuple):
            return [self.encode(item) for item in value]
        if isinstance(value, dict):
            return {"dict": {key: self.encode(item) for key, item in value.items()}}
        name = value.name if isinstance(value, Unsaved) else getattr(value, "__name__", None)
        return {"unsaved": name or type(value).__name__}

    def _array(self, array: np.ndarray) -> dict[str, Any]:
        """safetensors holds only numbers, of one axis or more. Coordinates can be anything."""
        if array.ndim and array.dtype.kind in "biuf":
            return {"array": self._keep(array)}
        if array.dtype.kind in "mM":
            return {"items": array.astype(np.int64).tolist(), "dtype": array.dtype.str}
        plain = array if array.dtype.kind in "biuf" else array.astype(object).astype(str)
        return {"items": plain.tolist(), "dtype": plain.dtype.str}

    def _keep(self, array: np.ndarray) -> str:
        """Its name in the file. An array that several parts share is stored once."""
        name, _ = self._kept.setdefault(id(array), (str(len(self.arrays)), array))
        self.arrays.setdefault(name, np.ascontiguousarray(array, array.dtype.newbyteorder("=")))
        return name

    def _instance(self, value: Any) -> dict[str, Any]:
        if isinstance(value, tuple):
            fields, fitted = value._asdict(), {}  # type: ignore[attr-defined]
        else:
            names = [f.name for f in dataclasses.fields(value) if f.metadata.get("saved", True)]
            fields = {name: getattr(value, name) for name in names}
            fitted = {name: item for name, item in vars(value).items() if is_fitted(name)}
        return {
            "class": type(value).__name__,
            "fields": self.encode(fields),
            "fitted": self.encode(fitted),
        }


def is_fitted(name: str) -> bool:
    return name.endswith("_") and not name.startswith("_")


def _decode(node: Any, arrays: Arrays) -> Any:
    match node:
        case list():
            return tuple(_decode(item, arrays) for item in node)
        case {"array": name}:
            return arrays[name]
        case {"items": items, "dtype": dtype}:
            return np.array(items, dtype)
        case {"dict": items}:
            return {key: _decode(item, arrays) for key, item in items.items()}
        case {"sparse": parts}:
            *rows, shape = _decode(parts, arrays)
            matrix = sparse.csr_array(tuple(rows), shape=shape)
            matrix.check_format()
            return matrix
        case {"unsaved": name}:
            return Unsaved(name)
        case {"class": name, "fields": fields, "fitted": fitted}:
            value = getattr(importlib.import_module(_HOMES[name]), name)(**_decode(fields, arrays))
            for key, item in _decode(fitted, arrays).items():
                if is_fitted(key):
                    setattr(value, key, item)
            return value
    return node
