"""Local volatility: how much a series has lately moved. It has calm spells and rough ones."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from echofold.support.arrays import Floats, Integers

_LAG = 30
_WINDOWS = 100, 2000  # The present spell, and the season.


@dataclass(frozen=True, eq=False)
class LocalVolatility:
    usual: (
        Floats  # Each variable's mean change over the lag. Where it is 0, volatility is always 1.
    )
    lag: int

    @classmethod
    def of(cls, samples: Floats) -> Self:
        lag = int(np.clip(len(samples) // 20, 1, _LAG))
        return cls(np.nan_to_num(_mean_change(samples, lag)), lag)

    def synchronize(self, record: Floats, origins: Integers) -> Floats:
        """(origin, variable): the recent mean change over the usual one, kept away from 0."""
        if not self.usual.any():
            return np.ones((len(origins), 1))
        variables = record[:, : len(self.usual)]
        recent = [
            [
                _mean_change(variables[max(0, end - window - self.lag) : end], self.lag)
                for end in origins
            ]
            for window in _WINDOWS
        ]
        ratios = np.mean(recent, axis=0) / np.where(self.usual > 0, self.usual, np.nan)
        return 0.1 + 0.9 * np.nan_to_num(ratios, nan=1.0)


def _mean_change(samples: Floats, lag: int) -> Floats:
    """NaN where there is no pair of samples to compare."""
    changes = np.abs(samples[lag:] - samples[:-lag])
    pairs = (~np.isnan(changes)).sum(axis=0)
    return np.nansum(changes, axis=0) / np.where(pairs > 0, pairs, np.nan)
