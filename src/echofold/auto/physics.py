"""The user's physics as a family in the search, so that it is used only where it does best."""

from dataclasses import dataclass, replace
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

from echofold.auto.choosing import Chooser
from echofold.auto.families import Family
from echofold.auto.views import View
from echofold.models.physics import CorrectedPhysics
from echofold.predictors.hybrid import Physics, stepped
from echofold.selection.search import Params
from echofold.support.arrays import Floats
from echofold.support.errors import SettingError

if TYPE_CHECKING:
    from optuna import Trial

_MOST_FEATURES = 700


@dataclass(frozen=True)
class Hybrids(Family):
    """Each trial chooses its own kind of correction, so there is nothing to draw."""

    physics: Physics = np.asarray

    trials = 1

    def starts(self) -> list[Params]:
        return [{}]

    def suggest(self, trial: "Trial") -> None:
        pass

    def model(self, params: Params, size: int, seed: int) -> CorrectedPhysics:
        # A correction is small, so it bears more features for each sample than a whole model.
        size = min(2 * size, _MOST_FEATURES)
        return CorrectedPhysics(physics=self.physics, size=size, random_state=seed)


def with_physics(chooser: Chooser, physics: Physics | None) -> Chooser:
    """The physics steps whole samples, so the search must see them as they are."""
    if physics is None:
        return chooser
    records, variables = chooser.data.despiked, chooser.data.variables
    _check(physics, records, variables)
    family: Any = partial(Hybrids, physics=physics)
    families = (*chooser.reservoirs.families, family)
    search = replace(chooser.reservoirs, families=families, surveyed=[family])
    view = View(np.arange(records[0].shape[1]), np.zeros(0, int), variables, 1, np.zeros(variables))
    return replace(chooser, reservoirs=search, view=view)


def _check(physics: Physics, records: list[Floats], variables: int) -> None:
    """Before the search, which would take a fault for a poor model and drop it in silence."""
    if not callable(physics):
        raise SettingError(f"physics must be a function of states, but got {physics!r}.")
    states = np.concatenate([record[-1000:, :variables] for record in records])
    states = states[~np.isnan(states).any(axis=1)]
    if not len(states) or np.isfinite(stepped(physics, states)).all(axis=1).mean() < 0.5:
        raise SettingError(
            "physics gave no finite step from most of the samples. It needs all variables measured "
            "at once, in the order and the units of the series."
        )
