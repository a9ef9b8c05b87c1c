"""Tables of trials, run side by side and kept on disk so that none is ever run twice."""

import dataclasses
import hashlib
import json
import zlib
from collections.abc import Hashable, Mapping
from functools import partial
from importlib.metadata import version
from operator import call
from pathlib import Path
from typing import Any, TypeVar

import numpy as np

from echofold.support.files import write_atomically
from echofold.support.progress import progress
from echofold.support.tasks import task_map

Name = TypeVar("Name", bound=Hashable)

# A function with all its arguments. It returns what JSON can hold, or NumPy arrays, read as lists.
Trial = partial[Any]


class Journal:
    """A folder with one file for each finished trial.

    A file is named by the trial's function, its arguments and echofold's version. So a changed
    setting or data set never meets an old result, and tables that share a trial run it once.
    """

    def __init__(self, folder: Path, show_progress: bool = True) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        self._folder, self._show, self._version = folder, show_progress, version("echofold")

    def run(self, description: str, trials: Mapping[Name, Trial]) -> dict[Name, Any]:
        """The result of each trial by its name."""
        paths = {name: self._path(trial) for name, trial in trials.items()}
        results = {path: _kept(path) for path in paths.values()}
        waiting = list({p: name for name, p in paths.items() if results[p] is None}.items())

        def keep(index: int, result: Any) -> None:
            path, name = waiting[index]
            text = json.dumps({"trial": str(name), "result": result}, default=lambda a: a.tolist())
            write_atomically(path, text.encode())
            results[path] = json.loads(text)
            advance()

        with progress(description, len(waiting), self._show and bool(waiting)) as advance:
            task_map(call, [trials[name] for _, name in waiting], keep)
        return {name: results[path]["result"] for name, path in paths.items()}

    def run_lists(self, description: str, lists: Mapping[Name, list[Trial]]) -> dict[Name, Any]:
        """The same where each name has several trials, such as one for each seed."""
        trials = {(name, i): trial for name, own in lists.items() for i, trial in enumerate(own)}
        done = self.run(description, trials)
        return {name: [done[name, i] for i in range(len(own))] for name, own in lists.items()}

    def _path(self, trial: Trial) -> Path:
        identity = json.dumps([self._version, trial], default=_identity, sort_keys=True)
        return self._folder / f"{hashlib.sha256(identity.encode()).hexdigest()[:24]}.json"


def _kept(path: Path) -> Any:
    """A finished trial's entry, or None if there is none that can be read."""
    try:
        entry = json.loads(path.read_bytes())
    except (FileNotFoundError, ValueError):
        return None
    return entry if isinstance(entry, dict) and "result" in entry else None


def _identity(value: Any) -> Any:
    if isinstance(value, np.ndarray | np.generic):
        return [value.shape, value.dtype.str, zlib.crc32(np.ascontiguousarray(value).data)]
    if isinstance(value, partial):
        return [value.func, value.args, value.keywords]
    if dataclasses.is_dataclass(value):
        fields = {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
        return [type(value).__name__, fields]
    return [value.__module__, value.__qualname__]
