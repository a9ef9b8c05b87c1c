"""The hyperparameters that the search may try for a field, and those that it starts from."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from echofold.fields.designing import ANOMALIES, POOLED, SEPARATE, SHARED, Designer, Size
from echofold.fields.loop import WASHOUT, settling
from echofold.fields.training import Design
from echofold.selection.search import Params

_MOST_TAPS, _LEAST_LEAK = 6, 0.25
_CLEAN = 1e-3  # A one-step error, in standard units.
# On a larger grid, the samples that settle a reservoir's memory would themselves fill the RAM.
_MOST_CELLS_WITH_MEMORY = 100_000


@dataclass(frozen=True, eq=False)
class PatchFamily(Designer):
    samples: int = 1  # That a trial learns from.
    overlap: int = 2  # What the survey found.
    leaders: Sequence[Params] = ()  # Of an earlier search, to start from.

    trials = 48

    def model(self, params: Params, size: Size, seed: int) -> Design:
        return self.design(self._affordable(params, size), size, self.samples, seed)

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

    def plain(self, **changes: Any) -> Params:
        """Fair settings for most fields."""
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
        """Variants for a larger size, which on clean data can reach farther with less noise."""
        if self.error >= _CLEAN:
            return [params, self._within_ranges(_scaled(params, input_scale=1.4, penalty=3))]
        wider = params | {"overlap": min(round(params.get("overlap", 1) * 1.3), self._widest)}
        quieter = _scaled(params, noise=0.5, penalty=0.1), _scaled(wider, noise=0.15, penalty=0.01)
        return [*map(self._within_ranges, quieter), params]

    @property
    def _ranges(self) -> dict[str, tuple[float, float]]:
        """Of the open settings. Noise and penalty are relative to the survey's error."""
        given, clean = self.given, self.error < _CLEAN
        ranges = (
            {"focus": (0.08, 1.0), "input_scale": (0.03, 4.0)} if given.reservoir is None else {}
        )
        if given.noise is None:
            ranges["noise"] = 1e-2, 100 if clean else 3
        if given.penalty is None:
            ranges["penalty"] = (1e-18, 1e-2) if clean else (1e-9, 100)
        return ranges

    def _within_ranges(self, params: Params) -> Params:
        return params | {n: float(np.clip(params[n], *ends)) for n, ends in self._ranges.items()}

    def _affordable(self, params: Params, size: Size) -> Params:
        """The same, with shared readouts if separate ones would far overrun the work."""
        if params["sharing"] != SEPARATE or self.given.shared is not None:
            return params
        fits = self.least_work(params) < 4 * size.work
        return params if fits else params | {"sharing": self._sharings[-2]}


def _scaled(params: Params, **factors: float) -> Params:
    return {
        name: value * factors[name] if name in factors else value for name, value in params.items()
    }
