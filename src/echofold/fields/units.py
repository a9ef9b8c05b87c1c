"""Standard units for a field. All cells have one scale, so that patches can share a readout."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from echofold.data.scaling import Scaling, extremes
from echofold.selection.scores import pooled
from echofold.support.arrays import Floats, Integers, Mask, require
from echofold.support.errors import DataError

_MARGIN = 0.5  # The share of its range by which a forecast may leave the data's.


@dataclass(frozen=True, eq=False)
class FieldUnits:
    centre: Floats  # For each cell. One that is not live keeps this value, or NaN if it is masked.
    means: Floats
    live: Mask
    scale: float
    limits: Floats  # The least and the most that a forecast may be, in these units.

    def __post_init__(self) -> None:
        for values in self.centre, self.means:
            require(values[self.live], float, (None,))

    def apply(self, rows: Floats) -> Floats:
        """(..., cell) values as a lattice reads them: with one more cell, and 0 where not live."""
        signal = np.zeros((*rows.shape[:-1], rows.shape[-1] + 1))
        np.subtract(rows, self.centre, out=signal[..., :-1], where=self.live)
        signal /= self.scale
        return signal

    def undo(self, signal: Floats) -> Floats:
        rows = signal[..., :-1] * (self.scale * self.live)
        rows += self.centre
        return rows

    def gather(self, record: Floats, times: Integers, cells: Integers) -> Floats:
        """Some values of a record. `cells` are as in a `Tiling`, and broadcast against `times`."""
        present = cells < len(self.centre)
        cells = np.where(present, cells, self.live.argmax())
        return np.where(present, (record[times, cells] - self.centre[cells]) / self.scale, 0.0)


@dataclass(frozen=True, eq=False)
class Climatology:
    """Each cell's mean, deviation and range over a record."""

    measured: Mask
    cells: Scaling

    @classmethod
    def of(cls, record: Floats) -> Self:
        low, high = extremes([record])
        if not (high > low).any():
            raise DataError("Every cell of the field is constant or missing. Give one that moves.")
        return cls(~np.isnan(low), Scaling.between([record], *np.nan_to_num([low, high])))

    @property
    def live(self) -> Mask:
        return self.cells.high > self.cells.low

    @cached_property
    def deviations(self) -> Floats:
        """For each live cell, that of a typical one about its own mean."""
        return pooled(self.cells.scale * self.live)

    def units(self, anomalies: bool) -> FieldUnits:
        """About each cell's own mean, or else about one for all, which keeps like cells alike."""
        means, live = np.where(self.measured, self.cells.centre, np.nan), self.live
        centre = means if anomalies else np.where(live, means[live].mean(), means)
        scale = float(pooled(np.hypot(self.cells.scale, means - centre)[live])[0])
        low, high = (self.cells.low - centre)[live].min(), (self.cells.high - centre)[live].max()
        margin = _MARGIN * (high - low)
        limits = np.array([low - margin, high + margin]) / scale
        return FieldUnits(centre, means, live, scale, limits)
