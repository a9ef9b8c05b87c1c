"""From hyperparameters to a design that is as large as the work allowed."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from echofold.engine.lattice import Tiling
from echofold.fields.grid import Grid, PatchLayout
from echofold.fields.local import LocalUnits
from echofold.fields.training import Design
from echofold.fields.units import Climatology
from echofold.selection.search import Params
from echofold.support import checks, limits

# Ways to share readouts. All but the first measure each cell from its own mean, and "pooled" has
# one readout even for patches at a wall or a coast.
SHARED, ANOMALIES, POOLED, SEPARATE = "shared", "anomalies", "pooled", "separate"

_EXAMPLES_PER_FEATURE, _FEWEST_EXAMPLES_PER_FEATURE = 14, 6
_MOST_EXAMPLES, _FEWEST_UNITS, _MOST_UNITS = 400_000, 16, 12_000
# Unless the user sets the patch, it grows to keep within this many readouts, and this many cells
# in all windows together.
_MOST_SEPARATE, _MOST_WINDOWED = 256, 5_000_000
# The products in one step of a forecast may be this share of those in training, up to a limit.
# A large grid gets more, so that its units do not dwindle in proportion.
_STEP_SHARE, _MOST_STEP_PRODUCTS, _LARGE_GRID = 0.05, 1e9, 256**2
_PRODUCTS_IN_A_SINE = 30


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
class Designer:
    grid: Grid
    climate: Climatology
    given: Given
    error: float = 1.0  # The best one-step error of the first trials. It scales noise and penalty.

    def layout(self, params: Params) -> PatchLayout:
        given, sharing = self.given, params["sharing"]
        overlap = params["overlap"] if given.overlap is None else given.overlap
        patch = given.patch or params["patch"]
        layout = PatchLayout(patch, overlap, sharing != SEPARATE, sharing == POOLED)
        while not given.patch and self._too_fine(layout):
            layout = layout._replace(patch=layout.patch + 1)
        return layout

    def least_work(self, params: Params) -> float:
        """What training would cost with a readout for each patch and no units at all."""
        offsets, core = self.grid.offsets(self.layout(params))
        taps = len(offsets) * params.get("taps", 1)
        return self.grid.live.sum() / core * _FEWEST_EXAMPLES_PER_FEATURE * taps**3

    def design(self, params: Params, size: Size, samples: int, seed: int) -> Design:
        """A model that takes this much work to fit to `samples` time steps."""
        given, layout, rng = self.given, self.layout(params), np.random.default_rng(seed)
        checks.whole("The cells in all windows", self._windowed(layout), 1, limits.VALUES // 4)
        (offsets, core), tiling = self.grid.offsets(layout), self.grid.tiling(layout)
        if given.reservoir is None:
            network = LocalUnits(
                units=_units(tiling, params["taps"], size.for_units, samples),
                width=max(0.6, params["focus"] * layout.overlap),
                input_scale=params["input_scale"],
                taps=params["taps"],
                leak=params["leak"] if params["memory"] else None,
            ).build(offsets, core, rng)
        else:
            network = given.reservoir.build(len(offsets), 0, rng)
        features = checks.whole("Units and taps", network.feature_count(False), 1, limits.FEATURES)
        affordable = min(size.work / (len(tiling.members) * features**2), _MOST_EXAMPLES)
        examples = given.examples or max(_FEWEST_EXAMPLES_PER_FEATURE * features, int(affordable))
        rows = min(examples, samples * len(tiling.members[0]))
        return Design(
            network,
            tiling,
            self.climate.units(anomalies=params["sharing"] != SHARED),
            params["penalty"] * rows * self.error**2 if given.penalty is None else given.penalty,
            min(params["noise"] * self.error, 0.5) if given.noise is None else given.noise,
            examples,
            int(rng.integers(2**63)),
            size.work,
        )

    def describe(self, params: Params, design: Design) -> str:
        layout, network = self.layout(params), design.network
        patches, readouts = len(design.tiling.kinds), len(design.tiling.members)
        return (
            f"{patches:,} patch{'es' * (patches > 1)} of "
            f"{' × '.join(map(str, self.grid.core(layout)))} with an overlap of {layout.overlap}, "
            f"each with {network.units:,} {'linked ' * network.remembers}units and "
            f"{network.window} tap{'s' * (network.window > 1)}; "
            f"{readouts:,} readout{'s' * (readouts > 1)}"
        )

    def _too_fine(self, layout: PatchLayout) -> bool:
        readouts = 1 if layout.shared else self.grid.live.sum() / self.grid.core(layout).prod()
        return readouts > _MOST_SEPARATE or self._windowed(layout) > max(
            _MOST_WINDOWED, 3 * self.grid.live.size
        )

    def _windowed(self, layout: PatchLayout) -> int:
        offsets, core = self.grid.offsets(layout)
        return len(offsets) * -(-self.grid.live.size // core)


def _units(tiling: Tiling, taps: int, work: float, samples: int) -> int:
    """As many as the work, the examples of the rarest readout and a forecast's step all allow."""
    (patches, window), core = tiling.windows.shape, tiling.cores.shape[1]
    step = min(_STEP_SHARE * work, _MOST_STEP_PRODUCTS) * max(1, tiling.cells / _LARGE_GRID) ** 0.5
    units = min(
        (work / (len(tiling.members) * _EXAMPLES_PER_FEATURE)) ** (1 / 3),
        samples * min(map(len, tiling.members)) / 3,
        step / (patches * (window * taps + core + _PRODUCTS_IN_A_SINE)),
    )
    return int(np.clip(units, _FEWEST_UNITS, _MOST_UNITS))
