"""A lattice and its units of measure, closed into a predictor of (time, cell) records."""

import math
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from echofold.data.series import lead_in
from echofold.engine import sweeping
from echofold.engine.lattice import Lattice
from echofold.engine.network import Network
from echofold.fields.units import FieldUnits
from echofold.predictors.base import Predictor, Rollout
from echofold.support.arrays import Floats, Integers
from echofold.support.devices import CPU, device_setting, running_on
from echofold.support.errors import DataError, DataWarning, warn

WASHOUT = 40
_MOST_INNOVATIONS = 24


def settling(network: Network) -> int:
    """The steps that a network takes before its predictions count."""
    return max(WASHOUT, math.ceil(WASHOUT / 2 / network.leak.min())) if network.remembers else 0


@dataclass(frozen=True, eq=False)
class FieldLoop(Predictor):
    """Its state is the last few samples, which drive the networks anew for each forecast."""

    lattice: Lattice
    units: FieldUnits
    device: str = device_setting()

    @property
    def needs(self) -> int:
        return self.lattice.network.window + settling(self.lattice.network)

    def on(self, device: str) -> Self:
        return replace(self, device=device)

    def synchronize(self, record: Floats, origins: Integers) -> Floats:
        """(origin, sample, cell): as many rows as it needs, or more if it must bridge gaps."""
        rows = lead_in(record, origins, self.needs)
        has_gaps = np.isnan(rows[..., self.units.live]).any()
        return lead_in(record, origins, self.needs + WASHOUT) if has_gaps else rows

    def roll(self, state: Floats, future: Floats) -> Rollout:
        predicted = self._feed(np.concatenate([state, future], axis=1))[:, -future.shape[1] :]
        values, (low, high) = self.units.undo(predicted), self.lattice.limits
        held = ((predicted <= low) | (predicted >= high))[..., :-1] & self.units.live
        if held.any():  # Once a cell has diverged, its mean is the best guess.
            np.copyto(values, self.units.means, where=np.logical_or.accumulate(held, axis=1))
        return Rollout(values, np.logical_and.accumulate(~held.any(axis=2), axis=1).sum(axis=1))

    def predict(self, record: Floats, future: Floats) -> Floats:
        rows = np.arange(1 - self.lattice.network.window, len(record) + 1)
        return self.units.undo(self._feed(record[None, rows.clip(0, len(record) - 1)])[0])

    def innovations(self, record: Floats, start: int) -> Floats:
        """Those just before `start`, since a field's validation set keeps nothing after it."""
        seen = record[:start][-self.needs - _MOST_INNOVATIONS :]
        errors = (seen[1:] - self.predict(seen[:-1], seen[-1:]))[self.needs - 1 :]
        return np.where(self.units.live, errors, 0)

    def simulate(
        self, state: Floats, future: Floats, noise: Any, rng: np.random.Generator
    ) -> Floats:
        """Only the start is perturbed, as in a weather ensemble. Chaos does the rest."""
        draws = rng.standard_normal((len(state), len(noise.pool))) / len(noise.pool) ** 0.5
        return self.roll(state + noise.scale * (draws @ noise.pool)[:, None], future).values

    def check_state(self, state: Floats) -> None:
        """A model knows nothing of values that it has not seen, nor of a field that it cannot."""
        if np.isnan(state[..., self.units.live]).all(axis=(1, 2)).any():
            raise DataError(
                f"The last {state.shape[1]} samples before a forecast are all missing. Give a "
                "history that ends in data."
            )
        newest, (low, high) = self.units.apply(state[:, -1]), self.units.limits
        if ((newest < low) | (newest > high)).any():
            warn(
                "The history ends far outside the range that the model was fitted to, so the "
                "forecast means little. Check its units, or fit to this field.",
                DataWarning,
            )

    def _feed(self, rows: Floats) -> Floats:
        signals = self.units.apply(rows)
        np.nan_to_num(signals[:, : self.lattice.network.window], copy=False)
        if self.device == CPU:
            return sweeping.feed_lattice(self.lattice, signals)
        from echofold.engine import accelerated

        with running_on(self.device):
            return accelerated.feed_lattice(self.lattice, signals)
