"""A reservoir whose readout is someone else's regressor, and so is called at each step."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from echofold.data.scaling import Scaling
from echofold.engine.batches import feed_batch
from echofold.engine.network import Network
from echofold.engine.packs import padded
from echofold.engine.running import Runner, State, empty_head, initial_state, stacked
from echofold.predictors.base import Predictor, Rollout
from echofold.support.arrays import Floats, Integers
from echofold.support.threads import stop_if_abandoned

_BLOCK_ROWS = 4096


@dataclass(frozen=True, eq=False)
class ExternalLoop(Predictor):
    """`regressor.predict` maps (row, unit) states to the variables, in standard units."""

    network: Network
    regressor: Any
    scaling: Scaling
    washout: int
    variables: int

    @property
    def needs(self) -> int:
        return max(self.washout, self.network.window)

    def synchronize(self, record: Floats, origins: Integers) -> State:
        seen = self.scaling.apply(record[: origins.max()])
        found, state, done = {}, initial_state(self.network, seen[0]), 1
        for origin in np.unique(origins):
            state = found[origin] = self._follow(state, seen[done:origin], wanted=False)[1]
            done = origin
        return stacked([found[origin] for origin in origins])

    def advance(self, state: State, samples: Floats) -> State:
        start = State(state.units[0], state.recent[0])
        return stacked([self._follow(start, self.scaling.apply(samples), wanted=False)[1]])

    def predict(self, record: Floats, future: Floats) -> Floats:
        seen = self.scaling.apply(np.vstack([record, future]))
        found = self._follow(initial_state(self.network, seen[0]), seen[1:], wanted=True)[0]
        return self.scaling.undo(found)

    def roll(self, state: State, future: Floats) -> Rollout:
        seen, limits = self.scaling.apply(future), self.scaling.limits(state.recent)
        if not self._feeds_back:
            starts = map(State, state.units, state.recent)
            runs = [self._follow(*run, wanted=True)[0] for run in zip(starts, seen, strict=True)]
            return Rollout.stable(self.scaling.undo(np.array(runs)))
        low, high = limits[..., : self.variables].transpose(1, 0, 2)
        values = np.empty((*future.shape[:2], self.variables))
        head, nowhere = empty_head(self.network, False), State(state.units[:0], state.recent[:0])
        for step in range(future.shape[1]):
            stop_if_abandoned()
            row = future[:, step : step + 1]
            state = feed_batch(self.network, head, self.scaling, state, row, nowhere).after
            values[:, step] = self._read(state.units[:, self.network.hidden :]).clip(low, high)
            state.recent[:, -1, : self.variables] = values[:, step]
        held = ((values == low[:, None]) | (values == high[:, None])) & (low < high)[:, None]
        stable_steps = np.logical_and.accumulate(~held.any(axis=2), axis=1).sum(axis=1)
        return Rollout(self.scaling.undo(values), stable_steps)

    @property
    def _feeds_back(self) -> bool:
        return bool((self.network.taps[:, 1] < self.variables).any())

    def _follow(self, state: State, seen: Floats, wanted: bool) -> tuple[Floats, State]:
        """Predictions of the rows if they are `wanted`. Each gap is crossed on its prediction."""
        network, found = self.network, [np.zeros((0, self.variables))]
        head, width = empty_head(network, False), padded(network.feature_count(False))
        gaps = np.flatnonzero(np.isnan(seen).any(axis=1) & self._feeds_back) + 1
        cuts = np.union1d(gaps, np.arange(_BLOCK_ROWS, len(seen), _BLOCK_ROWS))
        for rows in filter(len, np.split(seen, cuts)):
            features = np.empty((len(rows), width))
            state = Runner(network, head, np.zeros((2, 0)), state, rows, features).finish().after
            states = features[:, : network.constant_feature(False)]
            found.append(self._read(states if wanted else states[-1:]))
            newest = state.recent[-1, : self.variables]
            newest[:] = np.where(np.isnan(newest), found[-1][-1], newest)
        return np.concatenate(found), state

    def _read(self, states: Floats) -> Floats:
        return np.asarray(self.regressor.predict(states), float).reshape(len(states), -1)
