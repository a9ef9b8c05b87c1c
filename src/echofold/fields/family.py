"""The hyperparameters to try for a field, and from those a design as large as the work allows."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from echofold.engine.lattice import Tiling
from echofold.fields.grid import Grid, PatchLayout
from echofold.fields.local import local_units
from echofold.fields.loop import WASHOUT, settling
from echofold.fields.training import Design
from echofold.fields.units import Climatology
from echofold.selection.search import Params
from echofold.support import checks, limits

# Ways to share readouts. All but the first measure each cell from its own mean, and "pooled" has
# one readout even for patches at an edge or a coast.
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

_MOST_TAPS, _LEAST_LEAK = 6, 0.25
_CLEAN = 1e-3  # A one-step error, in standard units.
# On a larger grid, the samples that settle a reservoir's memory would themselves fill the RAM.
_MOST_CELLS_WITH_MEMORY = 100_000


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


@dataclass(frozen=True, eq=False)
class PatchFamily:
    grid: Grid
    climate: Climatology
    given: Given
    samples: int  # That a trial learns from.
    error: float = 1.0  # The best one-step error of the first trials. It scales noise and penalty.
    overlap: int = 2  # What the survey found.
    leaders: Sequence[Params] = ()  # Of an earlier search, to start from.

    trials = 48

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

    @property
    def _may_remember(self) -> bool:
        return self.grid.live.size <= _MOST_CELLS_WITH_MEMORY

    @cached_property
    def lead(self) -> int:
        """The samples before a forecast that any of these models needs, and some to bridge gaps."""
        slowest = self.plain(taps=_MOST_TAPS, memory=self._may_remember, leak=_LEAST_LEAK)
        network = self.model(slowest, size=1, seed=0).network
        return network.window + settling(network) + WASHOUT * self._may_remember

    def plain(self, **changes: Any) -> Params:
        """Fair settings for most fields."""
        patch = np.clip(round((self.grid.live.size / 256) ** (1 / self.grid.live.ndim)), 1, 4)
        sizes = {"patch": min(int(patch), self._widest), "overlap": min(2, self._widest)}
        units = {"focus": 0.2, "input_scale": 0.3, "taps": 1, "memory": False}
        training = {"noise": 1e-2, "penalty": 1e-6}
        return {"sharing": self._sharings[0], **sizes, **units, **training, **changes}

    def probes(self) -> list[Params]:
        """For the survey, which finds how far a cell's future reaches and how well it is known."""
        overlaps = sorted({min(overlap, self._widest) for overlap in (1, 2, 4, 8, 16)})
        overlaps = overlaps if self.given.overlap is None else overlaps[:1]
        return [self.plain(overlap=overlap, noise=0, penalty=1e-16) for overlap in overlaps]

    def starts(self) -> list[Params]:
        if self.leaders:
            return list(self.leaders)
        clean, overlap = self.error < _CLEAN, self.overlap
        noise, penalty, most = (3.0, 1e-12, 1e-2) if clean else (0.1, 1e-2, 0.1)
        first = self.plain(overlap=overlap, noise=noise, penalty=penalty)
        wide = min(max(2 * first["patch"], overlap), self._widest)
        # For a field that is mostly chance.
        linear = {"sharing": self._sharings[-2:][0], "taps": 3, "input_scale": 0.03}
        return [
            first,
            first | {"taps": 3, "noise": noise / 4, "input_scale": 0.1 if clean else 0.6},
            first | {"input_scale": 1.2, "focus": 0.4, "penalty": penalty * 100},
            first | {"memory": self._may_remember, "leak": 0.6, "input_scale": 0.6},
            first | {"overlap": max(1, overlap // 2), "taps": 2, "focus": 0.3, "noise": noise * 3},
            *(first | {"sharing": sharing, "patch": wide} for sharing in self._sharings),
            first | linear | {"penalty": most},
        ]

    def suggest(self, trial: Any) -> None:
        given = self.given
        trial.suggest_categorical("sharing", self._sharings)
        for name in "patch", "overlap":
            if getattr(given, name) is None:
                trial.suggest_int(name, 1, self._widest, log=True)
        for name, ends in self._ranges.items():
            trial.suggest_float(name, *ends, log=True)
        if given.reservoir is None:
            trial.suggest_int("taps", 1, _MOST_TAPS)
            if trial.suggest_categorical("memory", (False, True)[: 1 + self._may_remember]):
                trial.suggest_float("leak", _LEAST_LEAK, 1, log=True)

    def grow(self, params: Params) -> list[Params]:
        """Variants for a larger size, which on clean data can look farther with less noise."""
        if self.error >= _CLEAN:
            return [params, self._within_ranges(_scaled(params, input_scale=1.4, penalty=3))]
        wider = params | {"overlap": min(round(params.get("overlap", 1) * 1.3), self._widest)}
        quieter = _scaled(params, noise=0.5, penalty=0.1), _scaled(wider, noise=0.15, penalty=0.01)
        return [*map(self._within_ranges, quieter), params]

    @property
    def _ranges(self) -> dict[str, tuple[float, float]]:
        """Of the open settings. Noise and penalty are relative to the survey's error."""
        given, clean = self.given, self.error < _CLEAN
        ranges: dict[str, tuple[float, float]] = {}
        if given.reservoir is None:
            ranges |= {"focus": (0.08, 1.0), "input_scale": (0.03, 4.0)}
        if given.noise is None:
            ranges["noise"] = 1e-2, 100 if clean else 3
        if given.penalty is None:
            ranges["penalty"] = (1e-18, 1e-2) if clean else (1e-9, 100)
        return ranges

    def _within_ranges(self, params: Params) -> Params:
        return params | {n: float(np.clip(params[n], *ends)) for n, ends in self._ranges.items()}

    def _affordable(self, params: Params, work: float) -> Params:
        """The same, with shared readouts if separate ones would far overrun the work."""
        if params["sharing"] != SEPARATE or self.given.shared is not None:
            return params
        offsets, core = self.grid.offsets(self.layout(params))
        taps = len(offsets) * params.get("taps", 1)
        # What training would cost with no units at all.
        least = self.grid.live.sum() / core * _FEWEST_EXAMPLES_PER_FEATURE * taps**3
        return params if least < 4 * work else params | {"sharing": self._sharings[-2]}

    def layout(self, params: Params) -> PatchLayout:
        given, sharing = self.given, params["sharing"]
        overlap = params["overlap"] if given.overlap is None else given.overlap
        patch = given.patch or params["patch"]
        layout = PatchLayout(patch, overlap, sharing != SEPARATE, sharing == POOLED)
        while not given.patch and self._too_fine(layout):
            layout = layout._replace(patch=layout.patch + 1)
        return layout

    def model(self, params: Params, size: float, seed: int, least_work: float = 0) -> Design:
        """One that takes `size` products to fit. Any further `least_work` goes on more examples."""
        work = max(size, least_work)
        params = self._affordable(params, work)
        given, layout, rng = self.given, self.layout(params), np.random.default_rng(seed)
        checks.whole("The cells in all windows", self._windowed(layout), 1, limits.VALUES // 4)
        (offsets, core), tiling = self.grid.offsets(layout), self.grid.tiling(layout)
        if given.reservoir is None:
            units = _units(tiling, params["taps"], size, self.samples)
            width = max(0.6, params["focus"] * layout.overlap)
            network = local_units(params, units, width, offsets, core, rng)
        else:
            network = given.reservoir.build(len(offsets), 0, rng)
        features = checks.whole("Units and taps", network.feature_count(False), 1, limits.FEATURES)
        affordable = min(work / (len(tiling.members) * features**2), _MOST_EXAMPLES)
        examples = given.examples or max(_FEWEST_EXAMPLES_PER_FEATURE * features, int(affordable))
        rows = min(examples, self.samples * len(tiling.members[0]))
        scaling = self.climate.units(anomalies=params["sharing"] != SHARED)
        if (penalty := given.penalty) is None:
            penalty = params["penalty"] * rows * self.error**2
        noise = min(params["noise"] * self.error, 0.5) if given.noise is None else given.noise
        seed = int(rng.integers(2**63))
        return Design(network, tiling, scaling, penalty, noise, examples, seed, work)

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
        most_windowed = max(_MOST_WINDOWED, 3 * self.grid.live.size)
        return readouts > _MOST_SEPARATE or self._windowed(layout) > most_windowed

    def _windowed(self, layout: PatchLayout) -> int:
        offsets, core = self.grid.offsets(layout)
        return len(offsets) * -(-self.grid.live.size // core)


def _units(tiling: Tiling, taps: int, work: float, samples: int) -> int:
    """As many as the work, the examples of the rarest readout and a forecast's step all allow."""
    (patches, window), core = tiling.windows.shape, tiling.cores.shape[1]
    step = min(_STEP_SHARE * work, _MOST_STEP_PRODUCTS) * max(1, tiling.cells / _LARGE_GRID) ** 0.5
    by_work = (work / (len(tiling.members) * _EXAMPLES_PER_FEATURE)) ** (1 / 3)
    by_examples = samples * min(map(len, tiling.members)) / 3
    by_step = step / (patches * (window * taps + core + _PRODUCTS_IN_A_SINE))
    return int(np.clip(min(by_work, by_examples, by_step), _FEWEST_UNITS, _MOST_UNITS))


def _scaled(params: Params, **factors: float) -> Params:
    return params | {name: params[name] * by for name, by in factors.items() if name in params}
