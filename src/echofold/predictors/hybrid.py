"""A user's own one-step model, with a learned correction added to each of its steps."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from echofold.data.cleaning import interpolated
from echofold.data.scaling import Scaling
from echofold.data.series import lead_in
from echofold.engine.network import Network
from echofold.engine.running import features_of
from echofold.predictors.base import Predictor, Rollout
from echofold.predictors.exponents import Exponents, exponents_of
from echofold.support.arrays import Floats, Integers, require
from echofold.support.errors import SettingError
from echofold.support.threads import stop_if_abandoned

Physics = Callable[[Floats], Any]

_LONGEST_GAP = 1000  # That the model itself bridges. By then it has lost the series anyway.


def stepped(physics: Physics, states: Floats) -> Floats:
    """The user's function gets a copy, which it may change. Overflow counts as divergence."""
    with np.errstate(all="ignore"):
        result = np.asarray(physics(np.array(states, order="C")))
    result = result[:, None] if result.shape == (len(states),) else result
    if result.shape != states.shape or result.dtype.kind not in "fiu":
        raise SettingError(
            f"physics was given states shaped {states.shape}, one to a row, and must return those "
            f"one sample later in the same shape, but gave {result.dtype} shaped {result.shape}."
        )
    return result.astype(float)


@dataclass(frozen=True, eq=False)
class CorrectionFeatures:
    """Functions of the state and any known inputs, the physics' own steps, and its latest errors.

    The steps hold the terms of the equations, so a wrong coefficient is a linear correction. The
    errors carry what the state does not: the noise in it, and any hidden variable.
    """

    network: Network
    scaling: Scaling
    memory: int  # How many past errors.
    # (3, variable): a first correction, from each variable's constant, value and step in standard
    # units. With it come two more steps, which give the terms of second order in the time step.
    rough: Floats | None = None

    def of(
        self, physics: Physics, now: Floats, following: Floats, guess: Floats, errors: Floats
    ) -> Floats:
        """From (row, channel) samples, the physics' `guess`, and (row, memory, variable) errors.

        After the network's units and a constant come blocks with a column for each variable.
        """
        variables = guess.shape[1]
        seen, scale = self.scaling.apply(now), self.scaling.scale[:variables]
        situation = np.hstack([seen, self.scaling.apply(following)[:, variables:]])
        functions = features_of(self.network, situation)[:, : self.network.units + 1]
        steps = [guess - now[:, :variables]]
        if self.rough is not None:
            constant, on_value, on_step = self.rough
            shift = scale * (constant + on_value * seen[:, :variables]) + on_step * steps[0]
            starts = np.array([guess, now[:, :variables] + shift])
            starts = np.where(np.isfinite(starts), starts, now[:, :variables])
            further, shifted = np.split(stepped(physics, np.concatenate(starts)), 2)
            steps += [further - guess - steps[0], shifted - guess - shift]
        blocks = np.hstack([np.stack(steps, axis=1), errors]) / scale
        return np.hstack([functions, blocks.reshape(len(now), -1)])


@dataclass(frozen=True, eq=False)
class HybridLoop(Predictor):
    features: CorrectionFeatures
    weights: Floats  # (variable, feature), to the correction in the user's units.
    probe: Floats  # A state and the physics' step from it, by which a function is recognised.
    physics: Physics = field(default=np.asarray, metadata={"saved": False})

    def __post_init__(self) -> None:
        require(self.weights, float, (None, None))
        require(self.probe, float, (2, len(self.weights)))

    @property
    def needs(self) -> int:
        return self.features.memory + 1

    def recognises(self, physics: Physics) -> bool:
        error = stepped(physics, self.probe[:1])[0] - self.probe[1]
        return bool(np.all(np.abs(error) <= 1e-6 * self._scale))

    def synchronize(self, record: Floats, origins: Integers) -> Floats:
        """The newest samples, with its own predictions in any gaps."""
        states = lead_in(record, origins, self.needs)
        if len(broken := origins[np.isnan(states).any(axis=(1, 2))]):
            first = max(0, broken.min() - _LONGEST_GAP)
            filled = self._filled(record[first : broken.max()])
            states[np.isin(origins, broken)] = lead_in(filled, broken - first, self.needs)
        return states

    def roll(self, state: Floats, future: Floats) -> Rollout:
        return self._run(state, future)

    def innovations(self, record: Floats, start: int) -> Floats:
        seen = record[max(0, start - self.needs) :]
        errors = seen[1:, : len(self.weights)] - self.predict(seen[:-1], self._unknown(seen[-1:]))
        return errors[start - len(record) :] / self._scale

    def simulate(
        self, state: Floats, future: Floats, noise: Any, rng: np.random.Generator
    ) -> Floats:
        draws = noise.pool[rng.integers(len(noise.pool), size=future.shape[1::-1])]
        return self._run(state, future, noise.scale * self._scale * draws).values

    def exponents(self, state: Floats, count: int | None, steps: int) -> Exponents:
        def flow(points: Floats, steps: int) -> tuple[Floats, bool]:
            states = points.reshape(-1, *state.shape[1:]) * self._scale
            run = self._run(states, np.full((len(points), steps, state.shape[2]), np.nan))
            after = np.hstack([states, run.values])[:, -self.needs :] / self._scale
            return after.reshape(points.shape), run.stable_steps.min() == steps

        usual = min(int(np.clip(len(self.weights), 3, 12)), state.size)
        return exponents_of(flow, (state / self._scale).ravel(), count or usual, steps)

    @property
    def _scale(self) -> Floats:
        return self.features.scaling.scale[: len(self.weights)]

    def _unknown(self, rows: Floats) -> Floats:
        return np.where(np.arange(rows.shape[-1]) < len(self.weights), np.nan, rows)

    def _filled(self, record: Floats) -> Floats:
        rows = np.vstack([record[:1].repeat(self.needs, axis=0), record])
        start = interpolated(record)[0]
        rows[: self.needs + 1] = np.where(np.isnan(start), self.features.scaling.centre, start)
        for row in np.flatnonzero(np.isnan(rows).any(axis=1)):
            gaps = np.flatnonzero(np.isnan(rows[row]))
            run = self._run(rows[None, row - self.needs : row], rows[None, None, row])
            rows[row, gaps] = run.values[0, 0, gaps]
        return rows[self.needs :]

    def _errors(self, state: Floats) -> Floats:
        """(origin, memory, variable): what the physics missed between the samples of a state."""
        samples = state[..., : len(self.weights)]
        past = samples[:, :-1].reshape(-1, samples.shape[2])
        guesses = stepped(self.physics, past) if len(past) else past
        return samples[:, 1:] - guesses.reshape(samples[:, 1:].shape)

    def _run(self, state: Floats, future: Floats, shocks: Floats | None = None) -> Rollout:
        """A run that diverges starts again from its own first state."""
        (count, steps, _), variables = future.shape, len(self.weights)
        scaling = self.features.scaling
        limits = scaling.undo(scaling.limits(scaling.apply(state)))
        low, high = limits[..., :variables].swapaxes(0, 1)
        now = state[:, -1]
        errors = first_errors = self._errors(state)
        values, stable_steps = np.empty((count, steps, variables)), np.full(count, steps)
        for step in range(steps):
            stop_if_abandoned()
            guess, following = stepped(self.physics, now[:, :variables]), future[:, step].copy()
            with np.errstate(all="ignore"):
                rows = self.features.of(self.physics, now, following, guess, errors)
                error = rows @ self.weights.T + (0 if shocks is None else shocks[step])
                new = np.where(high > low, guess + error, low)  # A constant stays as it is.
            errors = np.hstack([errors, error[:, None]])[:, 1:]
            if (lost := ~((low <= new) & (new <= high)).all(axis=1)).any():
                new[lost], errors[lost] = state[lost, -1, :variables], first_errors[lost]
                stable_steps[lost] = np.minimum(stable_steps[lost], step)
            values[:, step] = following[:, :variables] = new
            now = following
        return Rollout(values, stable_steps)
