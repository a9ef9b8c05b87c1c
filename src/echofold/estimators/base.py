"""What the estimators share: their fitted state, and saving it."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from echofold.models import storage
from echofold.support.errors import NotFittedError
from echofold.support.files import PathLike
from echofold.support.settings import Settings

if TYPE_CHECKING:
    from sklearn.utils import Tags


@dataclass(eq=False)
class Estimator(Settings):
    def save(self, path: PathLike) -> None:
        """Write it to one safetensors file, whole or not at all, for `ef.load`.

        Example:
            >>> import numpy as np, echofold as ef
            >>> ef.ReservoirTransformer().fit(np.arange(9.0)).save("states.safetensors")
        """
        storage.save(self, self._saved, path)

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "fitted_")

    def __sklearn_tags__(self) -> "Tags":
        from sklearn.utils import InputTags, Tags, TargetTags

        return Tags(None, TargetTags(required=True), input_tags=InputTags(one_d_array=True))

    @property
    def _saved(self) -> Any:
        return self._learned

    @property
    def _learned(self) -> Any:
        if not self.__sklearn_is_fitted__():
            raise NotFittedError(f"This {type(self).__name__} is not fitted yet. Call fit first.")
        return vars(self)["fitted_"]
