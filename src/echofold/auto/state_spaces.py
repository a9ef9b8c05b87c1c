"""The family of state-space models, for a series that known inputs drive."""

from typing import TYPE_CHECKING, Any

from echofold.auto.families import Family
from echofold.models.base import Model
from echofold.models.state_space import StateSpace
from echofold.selection.search import Params

if TYPE_CHECKING:
    from optuna import Trial

_MOST_VARIABLES, _MOST_INPUTS = 8, 24
# Order, units, activation and penalty.
_STARTS: tuple[tuple[Any, ...], ...] = (
    (2, 4, "tanh", 10), (4, 8, "tanh", 0.1), (3, 4, "cube", 1), (6, 8, "tanh", 0.1),
    (3, 8, "tanh", 30), (8, 8, "tanh", 0.1), (6, 4, "cube", 0.1), (2, 8, "tanh", 100),
    (12, 6, "tanh", 0.1),
)  # fmt: skip
_SUMMING_STARTS: tuple[tuple[Any, ...], ...] = (
    (1, 4, "tanh", 10), (1, 8, "tanh", 100), (1, 6, "tanh", 1000), (2, 6, "tanh", 100),
)  # fmt: skip
_SAMPLES_PER_SIZE, _ITERATIONS_PER_ROOT_SIZE = 40, 4
# Outputs × weights², past which a model trains on fewer samples and for fewer steps.
_USUAL_COST = 60_000
_SAMPLES_PER_WEIGHT = 3
_SLOW = 600  # Steps in a turn, from which an output may well be an integral.
_FINAL_GROWTH, _FINAL_SAMPLES, _FINAL_ITERATIONS = 5, 60_000, 100


class StateSpaces(Family):
    """Trained on their free-run error, which one-step regression does not control."""

    trials = 24

    def suits(self) -> bool:
        inputs = self.traits.channels - self.traits.variables
        return 0 < inputs <= _MOST_INPUTS and self.traits.variables <= _MOST_VARIABLES

    def starts(self) -> list[Params]:
        names, more = ("order", "units", "activation", "penalty"), self.traits.variables - 1
        starts = [dict(zip(names, start, strict=True)) for start in _STARTS]
        starts = [s | {"order": min(s["order"] + more, self._most_states)} for s in starts]
        if not self._is_slow:
            return starts
        sums = [dict(zip(names, start, strict=True)) for start in _SUMMING_STARTS]
        sums = [s | {"order": min(s["order"] + more, self._most_states)} for s in sums]
        return [s | {"integrates": s in sums} for s in sums + starts]

    def suggest(self, trial: "Trial") -> None:
        trial.suggest_int("order", 1, self._most_states, log=True)
        trial.suggest_int("units", 2, 16, log=True)
        trial.suggest_categorical("activation", ("tanh", "cube"))
        trial.suggest_float("penalty", 1e-2, 1e3, log=True)
        trial.suggest_float("gain", 0.6, 2.5, log=True)
        trial.suggest_float("shrinkage", 1e-8, 1e-2, log=True)
        trial.suggest_int("lags", 6, 32, log=True)
        if self._is_slow:
            trial.suggest_categorical("integrates", (False, True))

    def model(self, params: Params, size: int, seed: int) -> StateSpace:
        traits, model = self.traits, StateSpace(**params, random_state=seed)
        weights = model.weight_count(traits.variables, traits.channels)
        share = min(1, _USUAL_COST / (traits.variables * weights**2)) ** 0.5
        return model.set_params(
            lags=max(2, min(model.lags + model.order, traits.longest // 16)),
            samples=max(int(_SAMPLES_PER_SIZE * size * share), _SAMPLES_PER_WEIGHT * weights),
            iterations=max(8, int(_ITERATIONS_PER_ROOT_SIZE * size**0.5 * share)),
        )

    def resumed(self, model: Model, earlier: Model) -> Model:
        own, before = model.get_params(), earlier.get_params()
        return model.clone(
            start=before["start"], samples=max(own["samples"], 2 * before["samples"])
        )

    def final(self, model: Model) -> Model:
        """Only from many long windows does it learn not to drift."""
        own = model.get_params()
        samples = max(own["samples"], min(_FINAL_GROWTH * own["samples"], _FINAL_SAMPLES))
        steps = max(own["iterations"], min(2 * own["iterations"], _FINAL_ITERATIONS))
        return model.clone(samples=samples, iterations=steps)

    @property
    def _is_slow(self) -> bool:
        return self.traits.period >= _SLOW

    @property
    def _most_states(self) -> int:
        return min(13 + self.traits.variables, 2 + self.traits.samples // 100)
