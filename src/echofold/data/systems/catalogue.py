"""The table of systems and their standard settings."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import Self

from echofold.data.systems import equations
from echofold.data.systems.dynamics import Dynamics, Flow, Map
from echofold.data.systems.kuramoto import KuramotoSivashinsky
from echofold.data.systems.mackey_glass import MackeyGlass
from echofold.data.systems.narma import Narma
from echofold.support.arrays import Floats


@dataclass(frozen=True)
class System:
    """A system with its defaults."""

    dynamics: Dynamics
    parameters: Mapping[str, float]
    dt: float
    initial: tuple[float, ...]
    exponent: float
    """The largest Lyapunov exponent at the default parameters, per unit of time, or else 0."""
    transient: float
    """Time enough to reach the attractor, and for nearby starts to part."""
    variables: tuple[str, ...] = ("x", "y", "z")
    forcing: Callable[[Floats, Mapping[str, float]], Floats] | None = None
    """The external force, from the solver's rows and the parameters."""
    is_field: bool = False
    """Whether the variables are the cells of a ring, which may have any number of them."""

    def with_cells(self, cells: int) -> Self:
        names = tuple(f"u{cell + 1}" for cell in range(cells))
        return replace(self, variables=names, initial=self.initial[:1] * cells, is_field=True)


SYSTEMS: Mapping[str, System] = {
    "lorenz": System(
        Flow(equations.lorenz, resolution=0.056),
        parameters={"sigma": 10.0, "rho": 28.0, "beta": 8 / 3},
        dt=0.02,
        initial=(1.0, 1.0, 1.0),
        exponent=0.9056,
        transient=50.0,
    ),
    "rossler": System(
        Flow(equations.rossler, resolution=0.029),
        parameters={"a": 0.2, "b": 0.2, "c": 5.7},
        dt=0.1,
        initial=(0.0, 1.0, 0.0),
        exponent=0.0714,
        transient=500.0,
    ),
    "chen": System(
        Flow(equations.chen, resolution=0.035),
        parameters={"a": 35.0, "b": 3.0, "c": 28.0},
        dt=0.02,
        initial=(0.1, 0.1, 0.1),
        exponent=2.02,
        transient=20.0,
    ),
    "chua": System(
        Flow(equations.chua, resolution=0.056),
        parameters={"alpha": 15.6, "beta": 28.0, "m0": -1.143, "m1": -0.714},
        dt=0.02,
        initial=(0.7, 0.0, 0.0),
        exponent=0.43,
        transient=50.0,
    ),
    "mackey-glass": System(
        MackeyGlass(),
        variables=("x",),
        parameters={"beta": 0.2, "gamma": 0.1, "tau": 17.0, "n": 10.0},
        dt=1.0,
        initial=(1.2,),
        exponent=0.0051,
        transient=3000.0,
    ),
    "henon": System(
        Map(equations.henon),
        variables=("x", "y"),
        parameters={"a": 1.4, "b": 0.3},
        dt=1.0,
        initial=(0.0, 0.0),
        exponent=0.4192,
        transient=100.0,
    ),
    "duffing": System(
        Flow(equations.duffing, resolution=0.015, clock=(1.0, 0.0)),
        variables=("x", "v"),
        parameters={"delta": 0.3, "alpha": -1.0, "beta": 1.0, "gamma": 0.5, "omega": 1.2},
        dt=0.1,
        initial=(1.0, 0.0),
        exponent=0.104,
        transient=200.0,
        forcing=lambda rows, parameters: parameters["gamma"] * rows[:, 2],
    ),
    "narma": System(
        Narma(),
        variables=("y",),
        parameters={"order": 10.0, "a": 0.3, "b": 0.05, "c": 1.5, "d": 0.1},
        dt=1.0,
        initial=(0.3,),
        exponent=0.0,
        transient=200.0,
        forcing=lambda rows, _: rows[:, 1],
    ),
    "lorenz96": System(
        Flow(equations.lorenz96, resolution=0.025),
        parameters={"forcing": 10.0},
        dt=0.01,
        initial=(1.0,),
        exponent=2.27,
        transient=20.0,
    ).with_cells(40),
    "kuramoto-sivashinsky": System(
        KuramotoSivashinsky(),
        parameters={"length": 200.0},
        dt=0.25,
        initial=(0.0,),
        exponent=0.094,
        transient=300.0,
    ).with_cells(512),
}
