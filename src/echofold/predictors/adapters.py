"""A closed loop that sees only a record's block means, or its densely logged variables."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from echofold.data.cleaning import interpolated
from echofold.data.series import lead_in
from echofold.predictors.base import Predictor, Rollout, concatenated
from echofold.predictors.exponents import Exponents
from echofold.support.arrays import Floats, Integers

# Steps beyond those that a loop needs, in which a filter or a slow leak may forget its start.
_SETTLING = 60 * 2 ** np.arange(7)

# Takes the loop from a state through a future, both in the loop's own terms.
Run = Callable[[Any, Floats], Rollout]


def block_means(record: Floats, stride: int) -> Floats:
    """Of the rows, in blocks that end with the last. Time is the last axis but one."""
    rows = record[..., record.shape[-2] % stride :, :]
    blocks = rows.reshape(*rows.shape[:-2], -1, stride, rows.shape[-1])
    counts = (~np.isnan(blocks)).sum(axis=-2)
    return np.nansum(blocks, axis=-2) / np.where(counts > 0, counts, np.nan)


def between_blocks(means: Floats, stride: int, steps: int) -> Floats:
    """(origin, step, variable) samples after the third block, by cubics through four means."""
    before, x = np.divmod((np.arange(steps) + (stride + 1) / 2) / stride, 1)
    weights = (
        -(x + 1) * x * (x - 1) / 6,
        (x + 2) * x * (x - 1) / 2,
        -(x + 2) * (x + 1) * (x - 1) / 2,
    )
    lagrange = [*weights, 1 - np.sum(weights, axis=0)]
    return np.sum(
        [w[:, None] * means[:, before.astype(int) + i] for i, w in enumerate(lagrange)], 0
    )


def settling_steps(loop: Predictor, record: Floats) -> int:
    """The shortest past from which it predicts as from a long one. Large weights make that long."""
    lengths, compared = loop.needs + _SETTLING, 8
    pasts = (record[-length - compared :] for length in lengths)
    found = np.array([loop.predict(past, past[-1:])[-compared:] for past in pasts])
    close = np.abs(found - found[-1]) <= 1e-3 * np.ptp(found[-1], axis=0)
    return int(lengths[close.all(axis=(1, 2)).argmax()])


@dataclass(frozen=True, eq=False)
class Adapter(Predictor):
    """Its state is the last window of the record, from which the loop is synchronised anew."""

    loop: Predictor
    settling: int  # The steps of that window, as `settling_steps` finds them.

    def synchronize(self, record: Floats, origins: Integers) -> Floats:
        return lead_in(record, origins, self._window)

    def roll(self, state: Floats, future: Floats) -> Rollout:
        return self._run(state, future, self.loop.roll)

    def simulate(
        self, state: Floats, future: Floats, noise: Any, rng: np.random.Generator
    ) -> Floats:
        def run(own: Any, ahead: Floats) -> Rollout:
            return Rollout.stable(self.loop.simulate(own, ahead, noise, rng))

        return self._run(state, future, run).values

    def innovations(self, record: Floats, start: int) -> Floats | None:
        seen = self._seen(record)
        return self.loop.innovations(seen, start * len(seen) // len(record))

    def exponents(self, state: Floats, count: int | None, steps: int) -> Exponents | None:
        return self.loop.exponents(_at_ends(self.loop, self._seen(state)), count, steps)

    @property
    def _window(self) -> int:
        return self.settling

    def _seen(self, rows: Floats) -> Floats:
        raise NotImplementedError

    def _run(self, state: Floats, future: Floats, run: Run) -> Rollout:
        raise NotImplementedError


@dataclass(frozen=True, eq=False)
class Decimated(Adapter):
    """For an oversampled record. It works at a longer step, and answers at the record's own."""

    stride: int
    detail: Floats  # Each variable's deviation from the curve through its block means.

    @property
    def needs(self) -> int:
        return self.stride * max(3, self.loop.needs)

    def simulate(
        self, state: Floats, future: Floats, noise: Any, rng: np.random.Generator
    ) -> Floats:
        paths = super().simulate(state, future, noise, rng)
        return paths + self.detail * rng.standard_normal(paths.swapaxes(0, 1).shape).swapaxes(0, 1)

    def predict(self, record: Floats, future: Floats) -> Floats:
        """One pass for each place within a block."""
        found, stride = np.empty((len(record), len(self.detail))), self.stride
        rows = np.pad(np.vstack([record, future]), [(3 * stride, stride), (0, 0)], "edge")
        for first in range(min(stride, len(record))):
            count = len(found[first::stride])
            means = block_means(rows[first + 1 :][: (count + 3) * stride], stride)
            following = self.loop.predict(means[:-1], means[-1:])[2:]
            pasts = lead_in(means[:, : len(self.detail)], 3 + np.arange(count), 3)
            found[first::stride] = self._fine(pasts, following[:, None], 1)[:, 0]
        return found

    def exponents(self, state: Floats, count: int | None, steps: int) -> Exponents | None:
        found = super().exponents(state, count, steps)
        return found and found._replace(pieces=found.pieces / self.stride)

    @property
    def _window(self) -> int:
        return self.stride * super()._window

    def _seen(self, rows: Floats) -> Floats:
        return block_means(rows, self.stride)

    def _run(self, state: Floats, future: Floats, run: Run) -> Rollout:
        steps, seen = future.shape[1], self._seen(state)
        whole = np.pad(future, [(0, 0), (0, -steps % self.stride + self.stride), (0, 0)], "edge")
        means, stable = run(_at_ends(self.loop, seen), self._seen(whole))
        values = self._fine(seen[:, -3:, : means.shape[2]], means, steps)
        return Rollout(values, np.minimum(stable * self.stride, steps))

    def _fine(self, pasts: Floats, means: Floats, steps: int) -> Floats:
        pasts = np.where(np.isnan(pasts), means[:, :1], pasts)
        return between_blocks(np.hstack([pasts, means]), self.stride, steps)


@dataclass(frozen=True, eq=False)
class SoftSensors(Adapter):
    """The loop forecasts the densely logged variables, and each other one is inferred."""

    dense: Integers  # The loop's channels: those variables, and then any known inputs.
    sparse: Integers
    sensors: tuple[Predictor, ...]  # Each of one sparse variable, with `dense` as known inputs.

    @property
    def needs(self) -> int:
        return max(part.needs for part in (self.loop, *self.sensors))

    def predict(self, record: Floats, future: Floats) -> Floats:
        own = self.loop.predict(self._seen(record), self._seen(future))
        pasts = lead_in(record, np.arange(1, len(record) + 1), max(s.needs for s in self.sensors))
        return self._completed(pasts, np.vstack([record[1:], future])[:, None], own[:, None])[:, 0]

    def _seen(self, rows: Floats) -> Floats:
        return rows[..., self.dense]

    def _run(self, state: Floats, future: Floats, run: Run) -> Rollout:
        own, stable = run(_at_ends(self.loop, self._seen(state)), self._seen(future))
        return Rollout(self._completed(state, future, own), stable)

    def _completed(self, pasts: Floats, future: Floats, own: Floats) -> Floats:
        rows = np.array(future)
        rows[..., self.sparse], rows[..., self.dense[: own.shape[2]]] = np.nan, own
        for variable, sensor in zip(self.sparse, self.sensors, strict=True):
            channels = [variable, *self.dense]
            # A sensor has no memory beyond its taps, so the windows can lie end to end.
            record = pasts[:, -sensor.needs :, channels].reshape(-1, len(channels))
            ends = sensor.needs * np.arange(1, len(pasts) + 1)
            state = sensor.synchronize(np.nan_to_num(interpolated(record)), ends)
            rows[..., variable] = sensor.roll(state, rows[..., channels]).values[..., 0]
        return rows[..., : own.shape[2] + len(self.sparse)]


def _at_ends(loop: Predictor, windows: Floats) -> Any:
    return concatenated([loop.synchronize(own, np.array([len(own)])) for own in windows])
