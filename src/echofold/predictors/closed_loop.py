"""The closed-loop model: a network, its readout weights and its units of measure."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from echofold.data.scaling import Scaling
from echofold.engine.assimilation import Differentiable, Filter
from echofold.engine.batches import feed_batch
from echofold.engine.joining import join, join_states
from echofold.engine.network import Head, Network, Noise
from echofold.engine.running import Runner, State, initial_state, stacked, states_at
from echofold.predictors.base import Predictor, Rollout
from echofold.predictors.exponents import Exponents, exponents_of
from echofold.predictors.stochastic import Innovations
from echofold.support.arrays import Floats, Integers
from echofold.support.errors import DataWarning, warn

# Steps. A leak of 0.001 has by then shrunk a difference in the state to rounding.
_LONGEST_MEMORY = 40_000
_RESTARTS, _RESTART_SPACING = 8, 150


@dataclass(frozen=True, eq=False)
class ClosedLoop(Predictor):
    """If the weights come with noise levels, a Kalman filter estimates the state of a record."""

    network: Network
    head: Head
    scaling: Scaling
    washout: int
    restarts: State  # States on the attractor, from which a forecast goes on after divergence.

    @property
    def needs(self) -> int:
        return max(self.washout, self.network.window)

    def synchronize(self, record: Floats, origins: Integers) -> State:
        """Teacher forcing, from only far enough back that all before is forgotten."""
        memory = _LONGEST_MEMORY + 10 * self.needs
        found, eras = dict[int, Any](), origins // memory
        for era in np.unique(eras):
            own = np.flatnonzero(eras == era)
            first = max(0, origins[own].min() - memory)
            seen = self.scaling.apply(record[first : origins[own].max()])
            found[era] = self._states(seen, origins[own] - first)
        back = np.argsort(np.argsort(eras, kind="stable"))
        arrays = (np.concatenate(parts)[back] for parts in zip(*found.values(), strict=True))
        return found[era]._make(arrays) if len(found) > 1 else found[era]

    def advance(self, state: State, samples: Floats) -> Any:
        start, seen = State(state.units[0], state.recent[0]), self.scaling.apply(samples)
        limits = self.limits(start.recent)
        if not self.head.noise:
            return stacked([Runner(self.network, self.head, limits, start, seen).finish().after])
        tracker = self._filter(limits, seen[0]).resume(*(array[0] for array in state[1:]))
        tracker.take(seen)
        return stacked([tracker.belief()])

    def roll(self, state: State, future: Floats) -> Rollout:
        run = feed_batch(self.network, self.head, self.scaling, state, future, self.restarts)
        return Rollout(run.predictions, run.stable_steps)

    def predict(self, record: Floats, future: Floats) -> Floats:
        seen = self.scaling.apply(np.concatenate([record, future]))
        limits = self.scaling.covering(record).limits(seen[:1])[:, : self.head.variables]
        if self.head.noise:
            return self.scaling.undo(self._filter(limits, seen[0]).take(seen[1:]).predictions)
        start = initial_state(self.network, seen[0])
        run = Runner(self.network, self.head, limits, start, seen[1:]).finish()
        return self.scaling.undo(run.predictions)

    def innovations(self, record: Floats, start: int) -> Floats | None:
        if not self.network.units:
            return None
        seen = record[max(0, start - 2 * self.needs) :]
        errors = self.scaling.apply(seen[1:])[:, : self.head.variables]
        errors -= self.scaling.apply(self.predict(seen[:-1], seen[-1:]))
        return errors[start - len(record) :]

    def simulate(
        self, state: Any, future: Floats, noise: Innovations, rng: np.random.Generator
    ) -> Floats:
        """Behind a filter, only the state's own error is fed back. The rest is in the measuring."""
        # Separate streams, each with steps outermost, keep the start of a path the same in any run.
        (count, steps, _), streams = future.shape, rng.spawn(3)
        if levels := self.head.noise:
            normal = (r.standard_normal((steps, count, self.head.variables)) for r in streams)
            shocks, measuring = (
                next(normal) * v**0.5 for v in (levels.process, levels.observation)
            )
            state = _perturbed(state, self.head.variables, noise.scale, streams[2])
        else:
            shocks = noise.pool[streams[0].integers(len(noise.pool), size=(steps, count))]
        parts = self.network, self.head, self.scaling, state, future, self.restarts
        paths = feed_batch(*parts, noise.scale * shocks.swapaxes(0, 1)).predictions
        if levels:
            return self.scaling.undo(self.scaling.apply(paths) + measuring.swapaxes(0, 1))
        return paths

    def without_data(self, state: State) -> Self:
        """With restart states from its own run after `state`, in place of training samples."""
        if not len(self.restarts.units):
            return self
        kept = [State(state.units, state.recent)]
        future = np.full((1, _RESTART_SPACING, self.network.channels), np.nan)
        while len(kept) < _RESTARTS and self.head.variables == self.network.channels:
            run = feed_batch(self.network, self.head, self.scaling, kept[-1], future, kept[0])
            if run.stable_steps[0] < _RESTART_SPACING:
                break
            kept.append(run.after)
        return replace(self, restarts=State(*map(np.concatenate, zip(*kept, strict=True))))

    def check_state(self, state: State) -> None:
        """A reservoir knows nothing of values that it has not seen."""
        newest = self.scaling.undo(state.recent[:, -1])
        low, high = self.scaling.low, self.scaling.high
        outside = (np.maximum(low - newest, newest - high) > (high - low) * 1.001).any(axis=0)
        if self.network.units and (outside := outside & (high > low)).any():
            i = outside.argmax()
            warn(
                f"Variable {i + 1} ends far outside the range {low[i]:g} to {high[i]:g} that the "
                "model was fitted to, so the forecast means little. Check its units, or fit to "
                "this series.",
                DataWarning,
            )

    def exponents(self, state: State, count: int | None, steps: int) -> Exponents:
        start = self.flattened(state)[0]
        usual = min(int(np.clip(self.head.variables, 3, 12)), len(start))
        return exponents_of(self.flow, start, usual if count is None else count, steps)

    def flattened(self, state: State) -> Floats:
        """(origin, dimension): each state as one point of the loop's phase space."""
        return np.hstack([state.units, state.recent.reshape(len(state.recent), -1)])

    def flow(self, points: Floats, steps: int) -> tuple[Floats, bool]:
        """Where flattened states are after some steps, and whether all of them stayed stable."""
        units, channels = self.network.units, self.network.channels
        states = State(points[:, :units], points[:, units:].reshape(len(points), -1, channels))
        future = np.full((len(points), steps, channels), np.nan)
        run = feed_batch(self.network, self.head, self.scaling, states, future, self.restarts)
        return self.flattened(run.after), run.stable_steps.min() == steps

    def filtered(self) -> Self | None:
        return self if self.head.noise else None

    def noise_free(self) -> tuple[Self, Noise]:
        assert self.head.noise
        low, high = self.scaling.apply(np.array([self.scaling.low, self.scaling.high]))
        same = Scaling(0 * low, np.ones_like(low), low, high, margin=1.0)
        bare = replace(self, head=replace(self.head, noise=None), scaling=same, washout=0)
        return bare, self.head.noise

    def surprises(self, record: Floats) -> Floats:
        seen = self.scaling.apply(record)
        found = self._filter(self.limits(seen[:1]), seen[0]).take(seen[1:]).surprises
        return np.pad(found, [(1, 0), (0, 0)])

    def joins(self, other: Predictor) -> bool:
        return isinstance(other, ClosedLoop) and bool(self._kind) and self._kind == other._kind

    def joined(self, others: list[Self]) -> "ClosedLoop":
        """Alone too, it sheds all that its readout kept for updates."""
        if not self._kind:
            return self
        loops = [self, *others]
        network, head = join([loop.network for loop in loops], [loop.head for loop in loops])
        restarts = join_states([loop.restarts for loop in loops])
        return ClosedLoop(network, head, self.scaling, max(o.washout for o in loops), restarts)

    def limits(self, recent: Floats) -> Floats:
        """(2, variable) bounds on what follows some samples, all in standard units."""
        return self.scaling.limits(recent)[:, : self.head.variables]

    @property
    def _kind(self) -> tuple[object, ...] | None:
        """Loops can be joined if they have the same units and find their state the same way."""
        network = self.network
        if network.hidden or self.head.mixers or len(network.curves) or not network.units:
            return None
        return bool(self.head.noise), bool(self.scaling.warp), self.scaling.scale.tolist()

    @cached_property
    def _differentiable(self) -> Differentiable:
        return Differentiable(self.network, self.head)

    def _filter(self, limits: Floats, first: Floats) -> Filter:
        assert self.head.noise
        return Filter(self._differentiable, self.head.noise, limits, first)

    def _states(self, seen: Floats, origins: Integers) -> State:
        if not self.head.noise:
            return states_at(self.network, self.head, self.limits(seen[:1]), seen, origins)
        tracker, done = self._filter(self.limits(seen[:1]), seen[0]), 1
        found = {}
        for origin in np.unique(origins):
            tracker.take(seen[done:origin])
            found[origin], done = tracker.belief(), origin
        return stacked([found[origin] for origin in origins])


def _perturbed(state: Any, variables: int, scale: float, rng: np.random.Generator) -> State:
    """A draw from a filter's belief about each state, whose elements run from the newest row."""
    values, axes = np.linalg.eigh(state.covariance)
    draws = np.einsum("oij,oj->oi", axes, values.clip(0) ** 0.5 * rng.standard_normal(values.shape))
    recent = state.recent.copy()
    recent[..., :variables] += scale * draws.reshape(len(draws), -1, variables)[:, ::-1]
    return State(state.units, recent)
