"""A lattice and its units of measure, closed into a predictor of (time, cell) records."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np

from echofold.data.series import lead_in
from echofold.engine import sweeping
from echofold.engine.lattice import Lattice
from echofold.engine.network import Network
from echofold.fields.units import FieldUnits
from echofold.models.base import Rollout
from echofold.support.arrays import Floats, Integers
from echofold.support.devices import CPU, running_on

WASHOUT = 40


def settling(network: Network) -> int:
    """The steps that a network takes before its predictions count."""
    return max(WASHOUT, math.ceil(WASHOUT / 2 / network.leak.min())) if network.remembers else 0


@dataclass(frozen=True, eq=False)
class FieldLoop:
    """It keeps no state: each forecast hears the last few samples anew."""

    lattice: Lattice
    units: FieldUnits

    @property
    def needs(self) -> int:
        return self.lattice.network.window + settling(self.lattice.network)

    def synchronize(self, record: Floats, origins: Integers) -> Floats:
        """(origin, sample, cell): the rows before each origin."""
        return self.enough(partial(lead_in, record, origins))

    def enough(self, newest: Callable[[int], Floats]) -> Floats:
        """Of the newest rows, as many as it needs, or more if it must bridge gaps in those."""
        rows = newest(self.needs)
        return newest(self.needs + WASHOUT) if np.isnan(rows[..., self.units.live]).any() else rows

    def roll(self, places: Floats, steps: int, device: str = CPU) -> Rollout:
        future = np.broadcast_to(np.nan, (len(places), steps, places.shape[2]))
        predicted = self._feed(np.concatenate([places, future], axis=1), device)[:, -steps:]
        values, (low, high) = self.units.undo(predicted), self.lattice.limits
        held = ((predicted <= low) | (predicted >= high))[..., :-1] & self.units.live
        if held.any():  # Once a cell has run away, its mean is the best guess.
            np.copyto(values, self.units.means, where=np.logical_or.accumulate(held, axis=1))
        return Rollout(values, np.logical_and.accumulate(~held.any(axis=2), axis=1).sum(axis=1))

    def predict(self, record: Floats, device: str = CPU) -> Floats:
        """One step ahead of each sample."""
        rows = np.arange(1 - self.lattice.network.window, len(record) + 1)
        return self.units.undo(self._feed(record[None, rows.clip(0, len(record) - 1)], device)[0])

    def _feed(self, rows: Floats, device: str) -> Floats:
        signals = self.units.apply(rows)
        np.nan_to_num(signals[:, : self.lattice.network.window], copy=False)
        if device == CPU:
            return sweeping.feed_lattice(self.lattice, signals)
        from echofold.engine import accelerated

        with running_on(device):
            return accelerated.feed_lattice(self.lattice, signals)
