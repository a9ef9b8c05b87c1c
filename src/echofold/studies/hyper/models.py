"""The paper's models and ablations, as tables of settings."""

from dataclasses import dataclass, replace
from itertools import product
from typing import Any

import numpy as np
from scipy import sparse

from echofold.engine.network import Network
from echofold.features.mci import TwinRings
from echofold.features.reservoir import Reservoir
from echofold.features.topologies import Hyperbolic, Random, Ring, RingWithJumps, SmallWorld
from echofold.models.base import Model
from echofold.models.forecaster import Forecaster
from echofold.readouts.ridge import Ridge
from echofold.support.settings import Settings

MIX = ("tanh", "sine", "linear")


@dataclass(eq=False)
class Shuffled(Settings):
    """A topology with its units renumbered at random.

    Activations go to runs of units. Random and hyperbolic wiring scatter those runs by themselves,
    but a ring would get one long arc of each kind.
    """

    graph: Any

    def __call__(self, units: int, rng: np.random.Generator) -> sparse.csr_array:
        order = rng.permutation(units)
        return self.graph(units, rng)[order][:, order]


@dataclass(eq=False)
class InputsOnly(Settings):
    """A reservoir that receives the known inputs up to now, and never the series to predict."""

    inner: Any

    def size(self) -> int:
        return int(self.inner.size())

    def build(self, variables: int, inputs: int, rng: np.random.Generator) -> Network:
        network: Network = self.inner.build(inputs, 0, rng)
        taps = network.taps + np.array([0, variables])
        return replace(network, taps=taps, channels=variables + inputs)


_PAPER = Reservoir(spectral_radius=0.99, leak=0.8, input_scale=0.2, bias=0.0)
_FLAT: dict[str, Any] = {"metric": "euclidean", "sampling": "euclidean"}

RESERVOIRS: dict[str, Settings] = {
    "ESN": _PAPER.clone(topology=Random()),
    "SCR": _PAPER.clone(topology=Ring()),
    "CRJ": _PAPER.clone(topology=RingWithJumps()),
    "SW-ESN": _PAPER.clone(topology=SmallWorld()),
    "MCI-ESN": TwinRings(ring_weight=0.9, cross_weight=0.9),
    "DeepESN": _PAPER.clone(layers=3),
    "HypER": _PAPER.clone(activation=MIX, topology=Hyperbolic()),
    "Euclidean": _PAPER.clone(activation=MIX, topology=Hyperbolic(**_FLAT)),
    "ESN mixed": _PAPER.clone(activation=MIX, topology=Random()),
    "SCR mixed": _PAPER.clone(activation=MIX, topology=Shuffled(Ring())),
    "CRJ mixed": _PAPER.clone(activation=MIX, topology=Shuffled(RingWithJumps())),
    "SW-ESN mixed": _PAPER.clone(activation=MIX, topology=Shuffled(SmallWorld())),
    "DeepESN mixed": _PAPER.clone(activation=MIX, layers=3),
}

# These differ in nothing but their wiring.
WIRINGS = ("HypER", "Euclidean", "ESN mixed", "SCR mixed", "CRJ mixed", "SW-ESN mixed")


def _grid(prefix: str, **values: tuple[Any, ...]) -> list[dict[str, Any]]:
    paths = [f"reservoir__{prefix}{name}" for name in values]
    return [dict(zip(paths, point, strict=True)) for point in product(*values.values())]


_DISCS = _grid("topology__", radius=(0.6, 0.8, 0.9, 0.99), self_links=(True, False))
_DEGREES = _grid("topology__", degree=(1, 2, 3, 4, 6, 10, 15, 30))
_JUMPS = {"jump": (2, 5, 10, 20), "jump_weight": (0.5, 1.0)}

# Eight candidates for what the paper leaves open in each model, to choose from on validation data.
OPEN_SETTINGS = {
    "ESN": _DEGREES,
    "CRJ": _grid("topology__", **_JUMPS),
    "MCI-ESN": _grid("", input_scale=(0.005, 0.01, 0.02, 0.05), leak=(0.8, 1.0)),
    "DeepESN": _DEGREES,
    "HypER": _DISCS,
    "Euclidean": _DISCS,
    "ESN mixed": _DEGREES,
    "CRJ mixed": _grid("topology__graph__", **_JUMPS),
    "SW-ESN mixed": _grid("topology__graph__", degree=(2, 4, 6, 10), rewiring=(0.1, 0.3)),
    "DeepESN mixed": _DEGREES,
}

# Changes to HypER, for Tables 4 to 6.
ABLATIONS: dict[str, dict[str, Any]] = {
    "Flat metric and sampling": {f"reservoir__topology__{name}": v for name, v in _FLAT.items()},
    "Flat sampling": {"reservoir__topology__sampling": "euclidean"},
    "HypER, tanh only": {"reservoir__activation": "tanh"},
    "HypER, ReLU for linear": {"reservoir__activation": ("tanh", "sine", "relu")},
    **{f"d = {d}": {"reservoir__topology__dimension": d} for d in (3, 4)},
    **{f"σ = {s}": {"reservoir__topology__sigma": s} for s in (0.05, 0.1, 0.2, 0.3, 0.5)},
    **{f"κ = {k}": {"reservoir__topology__neighbours": k} for k in (10, 20, 40, 60, 80)},
}


def paper_models(units: int) -> dict[str, Model]:
    # The paper has no guard against divergence. This one acts only a whole range outside the data,
    # long after a forecast has stopped being valid.
    protocol = Forecaster(readout=Ridge(penalty=1e-5), margin=1.0, standardize=False)
    return {name: protocol.clone(reservoir=r.clone(units=units)) for name, r in RESERVOIRS.items()}
