"""Models by name. A preset is only a model with its settings filled in."""

from collections.abc import Callable
from typing import Any, Literal, get_args, overload

from echofold.features import topologies
from echofold.features.mci import TwinRings
from echofold.features.polynomials import Polynomial
from echofold.features.reservoir import Reservoir
from echofold.models.base import Model
from echofold.models.forecaster import Forecaster
from echofold.models.linear import Linear, Mean, Persistence, SeasonalNaive
from echofold.models.nearest import NearestWindow
from echofold.readouts.attention import Attention, Gated
from echofold.readouts.ridge import Ridge
from echofold.support import checks


def _hyper(geometry: str = "hyperbolic") -> Forecaster:
    # The paper's settings. Its raw data gave larger inputs, and an offset that acted as a bias.
    wiring = topologies.Hyperbolic(metric=geometry, sampling=geometry)
    reservoir = Reservoir(units=300, topology=wiring, spectral_radius=0.99, input_scale=0.7)
    return Forecaster(reservoir.set_params(activation=("tanh", "sine", "linear")))


def _aerc() -> Forecaster:
    reservoir = Reservoir(units=150, spectral_radius=0.95, leak=1.0, input_scale=0.4, bias=0.5)
    return Forecaster(reservoir, Attention())


def _gated() -> Forecaster:
    # Sine units reach the smallest errors on smooth systems, and tanh units cope with spikes.
    reservoir = Reservoir(units=800, spectral_radius=0.4, leak=0.7, input_scale=0.2, bias=2.0)
    return Forecaster(reservoir.set_params(activation=("sine", "tanh")), Gated(), margin=0.5)


PRESETS: dict[str, Callable[[], Model]] = {
    "hyper": _hyper,
    "euclidean": lambda: _hyper("euclidean"),
    "esn": lambda: Forecaster(Reservoir(units=300)),
    "scr": lambda: Forecaster(Reservoir(units=300, topology=topologies.Ring())),
    "crj": lambda: Forecaster(Reservoir(units=300, topology=topologies.RingWithJumps())),
    "small-world": lambda: Forecaster(Reservoir(units=300, topology=topologies.SmallWorld())),
    "mci": lambda: Forecaster(TwinRings(units=300)),
    "deep": lambda: Forecaster(Reservoir(units=300, layers=3, input_scale=0.1)),
    "ngrc": lambda: Forecaster(Polynomial(), Ridge(squares=False, direct=True), washout=0),
    "aerc": _aerc,
    "gated": _gated,
    "linear": Linear,
    "nearest": NearestWindow,
    "persistence": Persistence,
    "seasonal": SeasonalNaive,
    "mean": Mean,
}


_Baseline = Literal["mean", "persistence", "seasonal", "linear", "nearest"]
BASELINES: tuple[str, ...] = get_args(_Baseline)


@overload
def preset(name: _Baseline, random_state: int | None = None, **settings: Any) -> Model: ...
@overload
def preset(name: str, random_state: int | None = None, **settings: Any) -> Forecaster: ...
def preset(name: str, random_state: int | None = None, **settings: Any) -> Model:
    """Make a model of a named kind. `settings` change it, as in `reservoir__units=500`.

    Args:
        name: hyper, euclidean, esn, scr, crj, small-world, mci, deep, ngrc, aerc or gated; or one
            of the baselines linear, nearest, persistence, seasonal and mean.

    Returns:
        An unfitted `Forecaster`, or the baseline.

    Example:
        >>> import echofold as ef
        >>> ef.preset("hyper", random_state=0, reservoir__units=500).reservoir.units
        500
    """
    key = name.lower() if isinstance(name, str) else name
    model = PRESETS[checks.choice("preset", key, PRESETS)]()
    return seeded(model, random_state).set_params(**settings)


def seeded(model: Model, random_state: int | None) -> Model:
    """An unfitted copy with this seed, if it is a kind of model that draws anything."""
    is_random = "random_state" in model.get_params(deep=False)
    return model.clone(random_state=random_state) if is_random else model.clone()
