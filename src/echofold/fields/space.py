"""The field models that the search may try, and how large each can be for the work allowed."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from echofold.engine.network import Network
from echofold.fields.grid import Grid, Layout
from echofold.fields.loop import WASHOUT, settling
from echofold.fields.training import Design
from echofold.fields.units import Climate
from echofold.reservoirs.reservoir import Reservoir
from echofold.reservoirs.topologies import Random
from echofold.support import checks, limits
from echofold.support.arrays import Floats, Integers
from echofold.support.optimising import Recipe

# Ways to share readouts. All but the first measure each cell from its own mean, and "pooled" has
# one readout even for patches at a wall or a coast.
SHARED, ANOMALIES, POOLED, SEPARATE = "shared", "anomalies", "pooled", "separate"

_MOST_TAPS, _LEAST_LEAK = 6, 0.25
_EXAMPLES_PER_FEATURE, _FEWEST_EXAMPLES_PER_FEATURE = 14, 6
_MOST_EXAMPLES, _MOST_FEATURES = 400_000, 12_000
_MOST_SEPARATE = 256  # Readouts, unless the user sets the patch.
_CLEAN = 1e-3  # A one-step error, in standard units.
# The products in one step of a forecast may be this share of those in training, up to a limit.
_STEP_SHARE, _MOST_STEP_PRODUCTS = 0.05, 1e9


class Given(NamedTuple):
    """What the user has settled. None is left to the search."""

    shared: bool | None
    patch: int | None
    overlap: int | None
    reservoir: Any
    penalty: float | None
    noise: float | None
    examples: int | None

    @property
    def complete(self) -> bool:
        return all(setting is not None for setting in self[:-1])


class Size(NamedTuple):
    """Products to spend on training, and how many of them may set the number of units."""

    work: float
    for_units: float


@dataclass(frozen=True, eq=False)
class Space:
    grid: Grid
    climate: Climate
    given: Given
    error: float = 1.0  # The best one-step error of the first trials. It scales noise and penalty.

    @property
    def _sharings(self) -> tuple[str, ...]:
        has_edges = not (all(self.grid.periodic) and self.grid.live.all())
        together = (SHARED, ANOMALIES, *[POOLED] * has_edges)
        return {None: (*together, SEPARATE), True: together, False: (SEPARATE,)}[self.given.shared]

    @property
    def _widest(self) -> int:
        """Of patches and overlaps. In two dimensions, a window grows with the square of either."""
        flat = np.sort(self.grid.live.shape)[:-1].max(initial=1) <= 4
        return min(32 if flat else 8, max(self.grid.live.shape))

    @cached_property
    def lead(self) -> int:
        """The most samples that any of these models hears before a forecast."""
        slowest = self.plain(taps=_MOST_TAPS, memory=True, leak=_LEAST_LEAK)
        network = self.design(slowest, Size(1, 1), 1, 0).network
        return network.reach + settling(network) + WASHOUT

    def plain(self, **changes: Any) -> Recipe:
        """A fair recipe for most fields."""
        patch = np.clip(round((self.grid.live.size / 256) ** (1 / self.grid.live.ndim)), 1, 4)
        return {
            "sharing": self._sharings[0],
            "patch": min(int(patch), self._widest),
            "overlap": min(2, self._widest),
            "focus": 0.2,
            "input_scale": 0.3,
            "taps": 1,
            "memory": False,
            "noise": 1e-2,
            "penalty": 1e-6,
        } | changes

    def probes(self) -> list[Recipe]:
        """For the survey, which finds how far a cell's future reaches and how well it is known."""
        overlaps = sorted({min(overlap, self._widest) for overlap in (1, 2, 4, 8, 16)})
        overlaps = overlaps if self.given.overlap is None else overlaps[:1]
        return [self.plain(overlap=overlap, noise=0, penalty=1e-16) for overlap in overlaps]

    def openings(self, overlap: int) -> list[Recipe]:
        clean = self.error < _CLEAN
        noise, penalty, most = (3.0, 1e-12, 1e-2) if clean else (0.1, 1e-2, 0.1)
        first = self.plain(overlap=overlap, noise=noise, penalty=penalty)
        wide = min(max(2 * first["patch"], overlap), self._widest)
        return [
            first,
            first | {"taps": 3, "noise": noise / 4, "input_scale": 0.1 if clean else 0.6},
            first | {"input_scale": 1.2, "focus": 0.4, "penalty": penalty * 100},
            first | {"memory": True, "leak": 0.6, "input_scale": 0.6},
            first | {"overlap": max(1, overlap // 2), "taps": 2, "focus": 0.3, "noise": noise * 3},
            *(first | {"sharing": sharing, "patch": wide} for sharing in self._sharings),
            # Nearly linear and well damped, for a field that is mostly chance.
            first
            | {"sharing": self._sharings[-2:][0], "taps": 3, "input_scale": 0.03, "penalty": most},
        ]

    def suggest(self, trial: Any) -> None:
        given, clean = self.given, self.error < _CLEAN
        trial.suggest_categorical("sharing", self._sharings)
        for name in "patch", "overlap":
            if getattr(given, name) is None:
                trial.suggest_int(name, 1, self._widest, log=True)
        if given.noise is None:
            trial.suggest_float("noise", 1e-2, 100 if clean else 3, log=True)
        if given.penalty is None:
            trial.suggest_float("penalty", *((1e-18, 1e-2) if clean else (1e-9, 100)), log=True)
        if given.reservoir is None:
            trial.suggest_float("focus", 0.08, 1, log=True)
            trial.suggest_float("input_scale", 0.03, 4, log=True)
            trial.suggest_int("taps", 1, _MOST_TAPS)
            if trial.suggest_categorical("memory", (False, True)):
                trial.suggest_float("leak", _LEAST_LEAK, 1, log=True)

    def grown(self, recipe: Recipe) -> list[Recipe]:
        """Variants for a larger size, which on clean data can reach farther with less noise."""
        if self.error >= _CLEAN:
            return [recipe, _scaled(recipe, input_scale=1.4, penalty=3)]
        wider = recipe | {"overlap": min(round(recipe.get("overlap", 1) * 1.3), self._widest)}
        return [_scaled(recipe, noise=0.5, penalty=0.1), _scaled(wider, noise=0.15, penalty=0.01)]

    def affordable(self, recipe: Recipe, size: Size) -> Recipe:
        """The recipe, with shared readouts if separate ones would far overrun the work."""
        if recipe["sharing"] != SEPARATE or self.given.shared is not None:
            return recipe
        offsets, core = self.grid.offsets(self.layout(recipe))
        taps = len(offsets) * recipe.get("taps", 1)
        least = self.grid.live.sum() / core * _FEWEST_EXAMPLES_PER_FEATURE * taps**3
        return recipe if least < 4 * size.work else recipe | {"sharing": self._sharings[-2]}

    def layout(self, recipe: Recipe) -> Layout:
        shared, patch, overlap = recipe["sharing"] != SEPARATE, self.given.patch, self.given.overlap
        if patch is None:
            least = (self.grid.live.sum() / _MOST_SEPARATE) ** (1 / self.grid.live.ndim)
            patch = recipe["patch"] if shared else max(recipe["patch"], int(np.ceil(least)))
        return Layout(
            patch,
            recipe["overlap"] if overlap is None else overlap,
            shared,
            recipe["sharing"] == POOLED,
        )

    def design(self, recipe: Recipe, size: Size, samples: int, seed: int) -> Design:
        """The recipe as a model that takes this much work to fit to `samples` time steps."""
        given, layout, rng = self.given, self.layout(recipe), np.random.default_rng(seed)
        offsets, core = self.grid.offsets(layout)
        values = len(offsets) * -(-self.grid.live.size // core)
        checks.whole("The cells in all windows together", values, 1, limits.VALUES // 4)
        tiling = self.grid.tiling(layout)
        readouts = len(tiling.members)
        if given.reservoir is None:
            step = min(_STEP_SHARE * size.for_units, _MOST_STEP_PRODUCTS)
            units = min(
                (size.for_units / (readouts * _EXAMPLES_PER_FEATURE)) ** (1 / 3),
                samples * min(map(len, tiling.members)) / 3,
                step / (len(tiling.kinds) * (len(offsets) * recipe["taps"] + core + 30)),
                _MOST_FEATURES,
            )
            network = _local_network(recipe, max(16, int(units)), offsets, core, layout, rng)
        else:
            network = given.reservoir.build(len(offsets), 0, rng)
        features = checks.whole("Units and taps", network.feature_count(False), 1, limits.FEATURES)
        affordable = min(size.work / (readouts * features**2), _MOST_EXAMPLES)
        examples = given.examples or max(_FEWEST_EXAMPLES_PER_FEATURE * features, int(affordable))
        rows = min(examples, samples * len(tiling.members[0]))
        return Design(
            network,
            tiling,
            self.climate.units(anomalies=recipe["sharing"] != SHARED),
            recipe["penalty"] * rows * self.error**2 if given.penalty is None else given.penalty,
            min(recipe["noise"] * self.error, 0.5) if given.noise is None else given.noise,
            examples,
            int(rng.integers(2**63)),
        )


def _scaled(recipe: Recipe, **factors: float) -> Recipe:
    return {
        name: value * factors[name] if name in factors else value for name, value in recipe.items()
    }


def _local_network(
    recipe: Recipe,
    units: int,
    offsets: Integers,
    core: int,
    layout: Layout,
    rng: np.random.Generator,
) -> Network:
    """Sine units, each of which hears a small neighbourhood at one lag.

    The terms of a field's equations are local too, so far fewer such units are needed than of ones
    that hear the whole window.
    """
    reservoir = Reservoir(
        units=units,
        topology=Random(degree=3),
        spectral_radius=0.5 * recipe["memory"],
        leak=recipe["leak"] if recipe["memory"] else 1.0,
        activation="sine",
        input_scale=recipe["input_scale"],
        bias=np.pi,
        taps=recipe["taps"],
    )
    network = reservoir.build(len(offsets), 0, rng)
    width = max(0.6, recipe["focus"] * layout.overlap)
    centres = offsets[rng.integers(core, size=units)] + rng.normal(
        0, 1.3 * width, (units, offsets.shape[1])
    )
    lags, channels = network.taps.T
    heard = _bells(offsets, centres, width)[:, channels] * (
        lags == np.arange(units)[:, None] % recipe["taps"]
    )
    return replace(network, input_weights=network.input_weights * heard)


def _bells(places: Integers, centres: Floats, width: float) -> Floats:
    """For each centre, Gaussian weights of unit length over the places."""
    centres = centres.clip(places.min(axis=0), places.max(axis=0))
    bells = np.exp(-((places - centres[:, None]) ** 2).sum(axis=2) / (2 * width**2))
    return bells / np.linalg.norm(bells, axis=1, keepdims=True)
