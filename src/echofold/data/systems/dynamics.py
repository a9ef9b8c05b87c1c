"""The ways in which a system moves on: one small protocol, with flows and maps."""

import math
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Protocol

import numpy as np

from echofold.data.lyapunov import Advance
from echofold.data.systems.kernels import Equation, compiled, integrate, iterate
from echofold.support.arrays import Floats
from echofold.support.errors import SettingError

_MOST_STEPS = 10**9
# Short enough that no direction shrinks out of sight between two orthonormalisations.
_STEPS_PER_INTERVAL = 100


class Dynamics(Protocol):
    """What `simulate` and `lyapunov_spectrum` need from a system."""

    def run(self, start: Floats, parameters: Floats, dt: float, count: int, solver: str) -> Floats:
        """Rows `dt` apart, from `start`. A run that blows up ends in values that are not finite."""

    def stepper(self, start: Floats, parameters: Floats) -> tuple[Advance, Floats, float]:
        """For `growth_rates`: a step, the whole state to apply it to, and the time it spans."""


@dataclass(frozen=True)
class Flow:
    """Ordinary differential equations."""

    rates: Equation
    resolution: float
    """The step times the largest parameter, small enough that rounding outweighs truncation."""
    clock: tuple[float, ...] = ()
    """The start of further variables that drive the others, and that nothing disturbs."""

    def run(self, start: Floats, parameters: Floats, dt: float, count: int, solver: str) -> Floats:
        check_work(count * dt / self._step(parameters))
        state = np.append(start, self.clock)
        if solver == "odeint":
            times = dt * np.arange(count, dtype=float)
            return lsoda(partial(self._derivative, parameters), state, times)
        return self._integrate(state, parameters, dt, count)

    def stepper(self, start: Floats, parameters: Floats) -> tuple[Advance, Floats, float]:
        clock, span = np.array(self.clock), _STEPS_PER_INTERVAL * self._step(parameters)

        def advance(states: Floats) -> Floats:
            nonlocal clock
            driven = [np.concatenate([state, clock]) for state in states]
            ends = np.array([self._integrate(s, parameters, span, 2)[1] for s in driven])
            clock = ends[0, len(start) :]
            return ends[:, : len(start)]

        return advance, start, span

    def _step(self, parameters: Floats) -> float:
        # The largest parameter is a fair guide to the fastest rate of the flow.
        return self.resolution / min(max(1.0, *np.abs(parameters)), 1000.0)

    def _integrate(self, state: Floats, parameters: Floats, dt: float, samples: int) -> Floats:
        substeps = math.ceil(dt / self._step(parameters))
        out = np.tile(state, (samples, 1))
        integrate(compiled(self.rates), parameters, dt / substeps, substeps, out)
        return out

    def _derivative(self, parameters: Floats, state: Floats, _time: float) -> Floats:
        out = np.empty_like(state)
        self.rates(state, parameters, out)
        return out


@dataclass(frozen=True)
class Map:
    """A rule that gives the next state. Time counts iterations."""

    image: Equation

    def run(self, start: Floats, parameters: Floats, dt: float, count: int, solver: str) -> Floats:
        if solver == "odeint":
            raise SettingError("A map is iterated, not integrated. Leave solver out.")
        if not dt.is_integer():
            raise SettingError(f"For a map, dt counts iterations and must be whole, but got {dt}.")
        check_work(count * dt)
        out = np.tile(start, (count, 1))
        iterate(compiled(self.image), parameters, int(dt), out)
        return out

    def stepper(self, start: Floats, parameters: Floats) -> tuple[Advance, Floats, float]:
        def advance(states: Floats) -> Floats:
            return np.array([self.run(s, parameters, 1.0, 2, "accurate")[1] for s in states])

        return advance, start, 1.0


def lsoda(derivative: Callable[[Floats, float], Floats], start: Floats, times: Floats) -> Floats:
    """SciPy's `odeint` at its default tolerance. A failed run comes back as NaN."""
    from scipy.integrate import ODEintWarning, odeint

    with warnings.catch_warnings(action="error", category=ODEintWarning):
        try:
            # The default of 500 steps between samples would rule out a long dt.
            return odeint(derivative, start, times, mxstep=100_000)
        except ODEintWarning:
            return np.full((len(times), len(start)), np.nan)


def check_work(steps: float, most: int = _MOST_STEPS) -> None:
    if steps > most:
        raise SettingError(
            f"This run needs {steps:.2g} solver steps, and the limit is {most:.2g}. "
            "Lower dt, samples or discard."
        )
