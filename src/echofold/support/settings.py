"""scikit-learn's parameter protocol for dataclasses, without its seconds of import time."""

import copy
import dataclasses
from collections.abc import Callable
from typing import Any, Self, TypeVar

from echofold.support.errors import SettingError, UnavailableError

Method = TypeVar("Method", bound=Callable[..., Any])


@dataclasses.dataclass(eq=False)
class Settings:
    """Fields are settings. They are only stored here, and checked when they are used."""

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """List the settings. With `deep`, those of the parts too, as `part__name`.

        Returns:
            Their values by name.

        Example:
            >>> import echofold as ef
            >>> ef.preset("esn").get_params()["reservoir__units"]
            300
        """
        found = {field.name: getattr(self, field.name) for field in dataclasses.fields(self)}
        for name, part in list(found.items()):
            if deep and hasattr(part, "get_params") and not isinstance(part, type):
                found |= {f"{name}__{key}": value for key, value in part.get_params().items()}
        return found

    def set_params(self, **changes: Any) -> Self:
        """Change settings in place. `reservoir__units=500` reaches into a part.

        Returns:
            This object.

        Example:
            >>> import echofold as ef
            >>> ef.Linear().set_params(lags=5)
            Linear(lags=5, coupled=True)
        """
        for path in sorted(changes, key=lambda path: path.count("__")):
            known = self.get_params()
            if path not in known:
                raise SettingError(
                    f"{type(self).__name__} has no setting {path!r}. It has: {', '.join(known)}."
                )
            owner, _, name = path.rpartition("__")
            if owner:
                known[owner].set_params(**{name: changes[path]})
            else:
                setattr(self, name, changes[path])
        return self

    def clone(self, **changes: Any) -> Self:
        """Copy the settings, with `changes` made.

        Returns:
            An unfitted copy that shares no part with this one.

        Example:
            >>> import echofold as ef
            >>> ef.Linear(lags=5).clone(coupled=False)
            Linear(lags=5, coupled=False)
        """
        twin = copy.copy(self)
        for name, value in vars(self).items():
            if name.endswith("_"):
                delattr(twin, name)
            elif isinstance(value, Settings):
                setattr(twin, name, value.clone())
            elif hasattr(value, "get_params"):  # A readout from scikit-learn.
                setattr(twin, name, copy.deepcopy(value))
        return twin.set_params(**changes)

    def __dir__(self) -> list[str]:
        optional = (n for n, v in vars(type(self)).items() if isinstance(v, _Optional))
        return list({*super().__dir__()} - {name for name in optional if not hasattr(self, name)})


@dataclasses.dataclass(frozen=True)
class _Optional:
    method: Any
    condition: Callable[[Any], bool]
    needs: str

    def __get__(self, owner: Any, kind: type) -> Any:
        if owner is not None and not self.condition(owner):
            raise UnavailableError(f"{self.method.__name__} needs {self.needs}.")
        return self.method.__get__(owner, kind)


def available_if(condition: Callable[[Any], bool], needs: str) -> Callable[[Method], Method]:
    """For a method that an object has only with certain settings, as in scikit-learn."""
    return lambda method: _Optional(method, condition, needs)  # type: ignore[return-value]
