"""What a forecast distribution takes from the newest samples: above all, their local volatility."""

from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np

from echofold.support.arrays import Floats, Integers

_WINDOWS = 100, 500  # The present spell, and the season.


class Present(NamedTuple):
    """With a row for each origin."""

    scale: Floats  # Each variable's local volatility.
    gap: Integers  # The steps since each variable was last measured.
    recent: Floats  # (origin, sample, variable), with NaN before a record starts.


@dataclass(frozen=True, eq=False)
class LocalVolatility:
    usual: Floats  # Each variable's mean change. Where it is 0, its volatility is 1.
    windows: tuple[int, ...]
    # The change is a difference of this order, over this lag. A second one leaves out the seasons.
    order: int = 2
    lag: int = 1

    @classmethod
    def of(cls, samples: Floats) -> Self:
        rough = cls(np.zeros(1), tuple(min(window, 1 + len(samples) // 6) for window in _WINDOWS))
        return replace(rough, usual=np.nan_to_num(rough._mean_change(samples, len(samples))))

    @classmethod
    def steady(cls) -> Self:
        return cls(np.zeros(1), (0,), order=1)

    @property
    def needs(self) -> int:
        return self.order * self.lag + max(self.windows)

    def at_end(self, recent: Floats) -> Floats:
        """(origin, variable): the recent mean change over the usual one, kept away from 0."""
        if not self.usual.any():
            return np.ones((len(recent), 1))
        changes = [self._mean_change(recent, window) for window in self.windows]
        ratios = np.mean(changes, axis=0) / np.where(self.usual > 0, self.usual, np.nan)
        return 0.1 + 0.9 * np.nan_to_num(ratios, nan=1.0)

    def _mean_change(self, samples: Floats, window: int) -> Floats:
        """Along the last axis but one. NaN where there are no samples to compare."""
        changes = samples[..., -window - self.order * self.lag :, :]
        for _ in range(self.order):
            changes = changes[..., self.lag :, :] - changes[..., : -self.lag, :]
        pairs = (~np.isnan(changes)).sum(axis=-2)
        return np.nansum(np.abs(changes), axis=-2) / np.where(pairs > 0, pairs, np.nan)
