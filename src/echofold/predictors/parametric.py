"""A closed loop whose readout weights are polynomials in some control parameters."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, ClassVar, Self

import numpy as np

from echofold.engine.network import Head
from echofold.engine.running import State, empty_states
from echofold.predictors.base import Predictor, Rollout
from echofold.predictors.closed_loop import ClosedLoop
from echofold.predictors.exponents import Exponents
from echofold.support.arrays import Floats, Integers, require


@dataclass(frozen=True, eq=False)
class ParameterTerms:
    """Products of the parameters, each measured from the middle of its training values."""

    centre: Floats
    scale: Floats
    powers: Integers  # (term, parameter). The first term is the constant.

    def __post_init__(self) -> None:
        require(self.scale, float, self.centre.shape)
        require(self.powers, int, (None, len(self.centre)), 0, 20)

    def at(self, value: Floats) -> Floats:
        return np.prod(((value - self.centre) / self.scale) ** self.powers, axis=1)


@dataclass(frozen=True, eq=False)
class LoopFamily:
    """One closed loop for each value of the parameters."""

    middle: ClosedLoop  # Its restart states are a batch from each run, where long runs can start.
    terms: ParameterTerms
    weights: Floats  # (term, variable, feature)

    def __post_init__(self) -> None:
        require(self.weights, float, (len(self.terms.powers), *self.middle.head.weights.shape))

    def at(self, value: Floats) -> ClosedLoop:
        """It has no states to restart from, since an escape is a result."""
        head = Head(np.tensordot(self.terms.at(value), self.weights, 1), self.middle.head.squares)
        return replace(self.middle, head=head, restarts=empty_states(self.middle.network))

    def starts(self, run: int, runs: int) -> State:
        return State(*(np.array_split(array, runs)[run] for array in self.middle.restarts))


@dataclass(frozen=True, eq=False)
class ParametricLoop(Predictor):
    """The first family's loop at one value. The others show how sure that is."""

    families: tuple[LoopFamily, ...]
    trained: Floats  # (run, parameter)
    value: Floats
    chosen: bool = False  # Whether the user gave the value. If not, it is the last run's.

    after_divergence: ClassVar[str] = (
        "and stays where it left. At these parameters the model has an escape or a collapse."
    )

    def __post_init__(self) -> None:
        require(self.trained, float, (None, len(self.value)))

    def at(self, value: Floats) -> Self:
        return replace(self, value=value, chosen=True)

    @cached_property
    def loop(self) -> ClosedLoop:
        return self.families[0].at(self.value)

    @property
    def needs(self) -> int:
        return self.loop.needs

    def synchronize(self, record: Floats, origins: Integers) -> State:
        return self.loop.synchronize(record, origins)

    def advance(self, state: State, samples: Floats) -> Any:
        return self.loop.advance(state, samples)

    def roll(self, state: State, future: Floats) -> Rollout:
        values, stable_steps = self.loop.roll(state, future)
        return Rollout(_held(values, stable_steps), stable_steps)

    def predict(self, record: Floats, future: Floats) -> Floats:
        return self.loop.predict(record, future)

    def innovations(self, record: Floats, start: int) -> Floats | None:
        return self.loop.innovations(record, start)

    def simulate(
        self, state: State, future: Floats, noise: Any, rng: np.random.Generator
    ) -> Floats:
        paths, scaling = self.loop.simulate(state, future, noise, rng), self.loop.scaling
        low, high = np.split(scaling.limits(state.recent), 2, axis=1)
        seen, rounding = scaling.apply(paths), 1e-9 * (high - low)
        out: Any = (((seen <= low + rounding) | (seen >= high - rounding)) & (high > low)).any(
            axis=2
        )
        return _held(paths, np.where(out.any(axis=1), out.argmax(axis=1), out.shape[1]))

    def check_state(self, state: State) -> None:
        self.loop.check_state(state)

    def exponents(self, state: State, count: int | None, steps: int) -> Exponents:
        return self.loop.exponents(state, count, steps)


def _held(values: Floats, stable_steps: Integers) -> Floats:
    """Beyond its limits the model knows nothing, and could bring a run back by chance."""
    steps = np.minimum(np.arange(values.shape[1]), stable_steps[:, None])
    return np.take_along_axis(values, steps[..., None], axis=1)
