"""The fits of a backtest, which forecast from its origins and give quantiles when asked."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from echofold.support.arrays import Floats, Integers

# Quantiles are worked out for this many forecast values, or one-step origins, at a time.
_BLOCK_VALUES, _BLOCK_ORIGINS = 1_000_000, 1000


@dataclass(frozen=True, eq=False)
class Rolling:
    fits: Sequence[tuple[Any, Integers]]  # Each fitted model, and the places of its origins.
    series: Floats  # As a plain array of the shape that the data had.
    inputs: Floats | None
    origins: Integers
    steps: int
    open_loop: bool

    def forecast(self) -> Floats:
        """(origin, step, variable)."""
        parts = [self._forecast(model, self.origins[places]) for model, places in self.fits]
        if len(parts) == 1:
            return parts[0]
        return np.concatenate(parts)[np.concatenate([own for _, own in self.fits]).argsort()]

    def quantiles(self, levels: Floats) -> Iterator[tuple[Integers, Floats]]:
        """Some origins' places and their (origin, level, step, variable), in bounded memory."""
        size = 1 + _BLOCK_VALUES // (self.steps * self.series[0].size)
        for model, places in self.fits:
            for block in np.split(places, range(size, len(places), size)):
                find = self._one_step if self.open_loop else self._ahead
                yield block, find(model, self.origins[block], self.steps, levels)

    def _forecast(self, model: Any, origins: Integers) -> Floats:
        driving = [self.inputs] * (self.inputs is not None)
        if self.open_loop:
            rows = origins[:, None] + np.arange(self.steps) - 1
            forecast = model.predict(self.series, *driving)[rows]
        else:
            forecast = model.forecast_from(self.series, origins, self.steps, *driving)
        return forecast.reshape(len(origins), self.steps, -1)

    def _ahead(self, model: Any, origins: Integers, steps: int, levels: Floats) -> Floats:
        start, future = model._starts(self.series, origins, steps, self.inputs, calibrated=True)
        found = start.unflatten(start.quantiles(future, levels))
        return found.reshape(len(origins), len(levels), steps, -1)

    def _one_step(self, model: Any, origins: Integers, steps: int, levels: Floats) -> Floats:
        windows = origins[:, None] + np.arange(steps)
        rows = np.unique(windows)
        blocks = np.array_split(rows, 1 + len(rows) // _BLOCK_ORIGINS)
        found = np.concatenate([self._ahead(model, own, 1, levels)[:, :, 0] for own in blocks])
        return found[rows.searchsorted(windows)].swapaxes(1, 2)
