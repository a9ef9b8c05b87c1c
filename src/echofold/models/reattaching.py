"""Giving a loaded model its physics again, since a model file holds no code."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from echofold.support.errors import SettingError
from echofold.support.files import PathLike

_LOOP = "hybrid-loop"


@dataclass(eq=False)
class WithPhysics:
    """Builds the parts of a file, and puts the function into each that was saved without it."""

    build: Callable[..., Any]
    physics: Any
    takers: list[tuple[str, Any]] = field(default_factory=list)

    def __call__(self, name: str, /, **fields: Any) -> Any:
        if name != _LOOP and fields.get("physics") is None:
            return self.build(name, **fields)
        self.takers.append((name, self.build(name, **fields | {"physics": self.physics})))
        return self.takers[-1][1]

    def check(self, path: PathLike) -> None:
        if self.takers and not callable(self.physics):
            raise SettingError(
                f"{path} was fitted with physics, and a model file holds no code. Give the same "
                "function again, in Python: ef.load(path, physics=step)."
            )
        if self.physics is not None and not self.takers:
            raise SettingError(f"{path} was fitted without physics. Leave it out.")
        if not all(part.recognises(self.physics) for name, part in self.takers if name == _LOOP):
            raise SettingError(
                f"This physics does not give the steps that {path} learned to correct. Give the "
                "function that it was fitted with, or fit again."
            )
