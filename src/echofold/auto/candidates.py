"""The models that meet the reservoirs on the validation set."""

from collections.abc import Sequence

import numpy as np

from echofold.auto import defaults
from echofold.auto.plan import Part
from echofold.auto.traits import Traits
from echofold.models.base import Model
from echofold.models.linear import Linear, Mean, Persistence, SeasonalNaive
from echofold.models.nearest import NearestWindow
from echofold.selection.scores import deviations_of
from echofold.statistical.climatology import Unconditional
from echofold.statistical.mixture import MixtureDensity
from echofold.statistical.quantile_network import QuantileNetwork
from echofold.statistical.structural import Structural
from echofold.support.arrays import Floats

SEARCHED, UNCONDITIONAL, STRUCTURAL = "reservoirs", "unconditional", "structural"


def most_lags(traits: Traits) -> int:
    return min(traits.window, max(1, defaults.MOST_LINEAR_WEIGHTS // traits.channels))


def baselines(traits: Traits) -> dict[str, Model]:
    """The models that every result is held against."""
    span = min(defaults.LINEAR_LAGS, most_lags(traits))
    simplest = {"mean": Mean(), "persistence": Persistence(), "seasonal": SeasonalNaive()}
    return simplest | {"linear": Linear(lags=span), "nearest": NearestWindow(window=span)}


def quick_parts(traits: Traits, effort: float, own: Sequence[Model]) -> list[Part]:
    """Those that cost little, and the user's. Copying is left out, as it would keep the data."""
    structural = traits.variables <= max(
        defaults.FEW_VARIABLES, defaults.STRUCTURAL_VARIABLES * effort
    )
    simple = baselines(traits) | {"long linear": Linear(lags=most_lags(traits))}
    prior = 0.0 if structural else defaults.PRIORS["other"]
    return [
        Part(UNCONDITIONAL, (Unconditional(),), prior, robust=True),
        *[Part(STRUCTURAL, (Structural(),), defaults.PRIORS[STRUCTURAL], robust=True)] * structural,
        *(
            Part(name, (simple[name],), prior)
            for name in ("persistence", "seasonal", "linear", "long linear")
        ),
        *(
            Part(f"candidate {i}", (model,), defaults.PRIORS["other"])
            for i, model in enumerate(own)
        ),
    ]


def network_parts(
    records: list[Floats], traits: Traits, effort: float, dynamical: bool
) -> list[Part]:
    """Those that take seconds to train."""
    if effort < defaults.LEAST_EFFORT_FOR_NETWORKS or traits.variables > defaults.FEW_VARIABLES:
        return []
    networks: dict[str, Model] = {}
    if not dynamical and traits.longest >= defaults.FEWEST_FOR_NETWORKS:
        networks["quantile network"] = QuantileNetwork(effort=effort)
    if traits.samples >= defaults.FEWEST_FOR_MIXTURES:
        drifts = not _is_steady(records, traits.variables)
        for name, (lags, blur) in defaults.MIXTURES.items():
            networks[name] = MixtureDensity(lags=lags, blur=blur, effort=effort, local=drifts)
        if not drifts and not dynamical:
            networks["local mixture"] = MixtureDensity(effort=effort, local=True)
    return [Part(name, (m,), defaults.PRIORS[name], robust=True) for name, m in networks.items()]


def _is_steady(records: list[Floats], variables: int) -> bool:
    """Whether it is free of drift. A loop that reads the level can pass validation, and fail."""
    values = np.concatenate([record[-defaults.FINAL_SAMPLES :, :variables] for record in records])
    thirds = np.array_split(values, 3)[::2]
    first, last = (np.ma.masked_invalid(third).mean(axis=0).filled(np.nan) for third in thirds)
    deviations = deviations_of([values], variables)
    return bool(np.all((np.abs(first - last) <= defaults.STEADY * deviations)[deviations > 0]))
