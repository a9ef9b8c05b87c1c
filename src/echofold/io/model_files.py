"""The model file: arrays in safetensors, and a JSON tree in its header that says what they form."""

import dataclasses
import json
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import safetensors
import safetensors.numpy
from scipy import sparse

from echofold.support.errors import ModelFileError
from echofold.support.files import PathLike, write_atomically
from echofold.support.settings import Settings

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


class ModelFile(NamedTuple):
    version: int
    tree: Any
    arrays: Arrays

    def decode(self, build: Callable[..., Any], key: str = "part", node: Any = ...) -> Any:
        """The tree, or a node of it. `build(name, **fields)` makes each part that `key` names."""
        match node := self.tree if node is ... else node:
            case list():
                return tuple(self.decode(build, key, item) for item in node)
            case {"array": name}:
                return self.arrays[name]
            case {"items": items, "dtype": dtype}:
                return np.array(items, dtype)
            case {"dict": items}:
                return {name: self.decode(build, key, item) for name, item in items.items()}
            case {"sparse": parts}:
                *rows, shape = self.decode(build, key, parts)
                matrix = sparse.csr_array(tuple(rows), shape=shape)
                matrix.check_format()
                return matrix
            case {"unsaved": name}:
                return Unsaved(name)
            case {"fields": fields}:
                return build(node[key], **self.decode(build, key, fields))
        return node


def write(path: PathLike, value: Any, name_of: Callable[[type], str | None], version: int) -> None:
    encoder = _Encoder(name_of)
    tree = json.dumps(encoder.encode(value))
    checksum = _checksum(tree, encoder.arrays)
    metadata = {"format": "echofold", "version": str(version), "model": tree, "checksum": checksum}
    write_atomically(path, safetensors.numpy.save(encoder.arrays, metadata))


@contextmanager
def opened(path: PathLike, newest: int) -> Iterator[ModelFile]:
    """Whatever goes wrong in the block is put down to damage."""
    version, tree, arrays = _read(path, newest)
    with blamed_on(path):
        yield ModelFile(version, json.loads(tree), arrays)


@contextmanager
def blamed_on(path: PathLike) -> Iterator[None]:
    faults = ArithmeticError, AttributeError, LookupError, RecursionError, TypeError, ValueError
    try:
        yield
    except faults as error:
        raise _damaged(path, f"its parts do not fit together: {error}") from error


def is_model_file(path: PathLike) -> bool:
    try:
        with safetensors.safe_open(path, framework="numpy") as file:
            return (file.metadata() or {}).get("format") == "echofold"
    except safetensors.SafetensorError:
        return False


def _read(path: PathLike, newest: int) -> tuple[int, str, Arrays]:
    Path(path).open("rb").close()  # Python's errors name the file, and safetensors' do not.
    try:
        with safetensors.safe_open(path, framework="numpy") as file:
            metadata = file.metadata() or {}
            _check_format(path, metadata, newest)
            arrays = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118
    except (safetensors.SafetensorError, TypeError) as error:
        raise ModelFileError(
            f"{path} is not an echofold model, or is cut short ({error}). Give a whole file that "
            "model.save or `echofold fit` wrote."
        ) from error
    tree = metadata.get("model", "")
    if metadata.get("checksum") != _checksum(tree, arrays):
        raise _damaged(path, "its checksum is wrong")
    return int(metadata["version"]), tree, arrays


def _check_format(path: PathLike, metadata: dict[str, str], newest: int) -> None:
    if metadata.get("format") != "echofold":
        raise ModelFileError(
            f"{path} is a safetensors file, but not an echofold model. Give one that model.save "
            "or `echofold fit` wrote."
        )
    version = metadata.get("version", "")
    if not version.isdecimal():
        raise _damaged(path, "it has no format version")
    if int(version) > newest:
        raise ModelFileError(
            f"{path} was saved by a newer echofold, in format {version}, and this one reads up to "
            f"format {newest}. Upgrade echofold."
        )


def _damaged(path: PathLike, why: str) -> ModelFileError:
    return ModelFileError(f"{path} is damaged: {why}. Restore it from a copy, or fit again.")


def _checksum(tree: str, arrays: Arrays) -> str:
    total = zlib.crc32(tree.encode())
    for name in sorted(arrays):
        total = zlib.crc32(arrays[name].data, total)
    return f"{total:08x}"


class _Encoder:
    def __init__(self, name_of: Callable[[type], str | None]) -> None:
        self._name_of = name_of
        self.arrays: Arrays = {}
        # Holding each array keeps its id unique.
        self._kept: dict[int, tuple[str, np.ndarray]] = {}

    def encode(self, value: Any, setting: bool = False) -> Any:
        if isinstance(value, np.generic):
            value = value.item()
        if value is None or isinstance(value, str | int | float):
            return value
        if isinstance(value, np.ndarray):
            return self._array(value)
        if sparse.issparse(value):
            rows = sparse.csr_array(value)
            return {"sparse": self.encode([rows.data, rows.indices, rows.indptr, rows.shape])}
        if name := self._name_of(type(value)):
            return self._part(name, value, setting)
        if isinstance(value, list | tuple):
            return [self.encode(item, setting) for item in value]
        if isinstance(value, dict):
            return {"dict": {key: self.encode(item, setting) for key, item in value.items()}}
        name = value.name if isinstance(value, Unsaved) else getattr(value, "__name__", None)
        if setting or isinstance(value, Settings | Unsaved):  # Forecasts do not depend on it.
            return {"unsaved": name or type(value).__name__}
        raise ModelFileError(
            f"This model forecasts with your own {type(value).__name__}, and a model file holds no "
            "code. Use pickle."
        )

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

    def _part(self, name: str, value: Any, setting: bool) -> dict[str, Any]:
        if isinstance(value, tuple):
            fields = value._asdict()  # type: ignore[attr-defined]
        else:
            saved = (f.name for f in dataclasses.fields(value) if f.metadata.get("saved", True))
            fields = {field: getattr(value, field) for field in saved}
        return {"part": name, "fields": self.encode(fields, setting or isinstance(value, Settings))}
