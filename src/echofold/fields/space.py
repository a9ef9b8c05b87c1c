"""The recipes that the search may try for a field, and those that it starts from."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from echofold.fields.designing import ANOMALIES, POOLED, SEPARATE, SHARED, Designer, Size
from echofold.fields.loop import WASHOUT, settling
from echofold.support.optimising import Recipe

_MOST_TAPS, _LEAST_LEAK = 6, 0.25
_CLEAN = 1e-3  # A one-step error, in standard units.
# On a larger grid, the samples that settle a reservoir's memory would themselves fill the RAM.
_MOST_CELLS_WITH_MEMORY = 100_000


@dataclass(frozen=True, eq=False)
class Space(Designer):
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
        network = self.design(slowest, Size(1, 1), 1, 0).network
        return network.window + settling(network) + WASHOUT * self._may_remember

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
        # For a field that is mostly chance.
        nearly_linear = {"sharing": self._sharings[-2:][0], "taps": 3, "input_scale": 0.03}
        nearly_linear["penalty"] = most
        return [
            first,
            first | {"taps": 3, "noise": noise / 4, "input_scale": 0.1 if clean else 0.6},
            first | {"input_scale": 1.2, "focus": 0.4, "penalty": penalty * 100},
            first | {"memory": self._may_remember, "leak": 0.6, "input_scale": 0.6},
            first | {"overlap": max(1, overlap // 2), "taps": 2, "focus": 0.3, "noise": noise * 3},
            *(first | {"sharing": sharing, "patch": wide} for sharing in self._sharings),
            first | nearly_linear,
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
            if trial.suggest_categorical("memory", (False, True)[: 1 + self._may_remember]):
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
        fits = self.least_work(recipe) < 4 * size.work
        return recipe if fits else recipe | {"sharing": self._sharings[-2]}


def _scaled(recipe: Recipe, **factors: float) -> Recipe:
    return {
        name: value * factors[name] if name in factors else value for name, value in recipe.items()
    }
