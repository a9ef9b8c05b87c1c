"""A variance-stabilising transform, and the windows of a record that the models read."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from echofold.support.arrays import Floats, Integers, require


def windows(record: Floats, origins: Integers, length: int) -> Floats:
    """(origin, length, channel): what precedes each origin, with NaN before the record starts."""
    rows = np.asarray(origins)[:, None] + np.arange(-length, 0)
    return np.where(rows[..., None] >= 0, record[np.maximum(rows, 0)], np.nan)


def end_to_end(records: list[Floats]) -> Floats:
    """With a gap between each record and the next."""
    blank = np.full((1, *records[0].shape[1:]), np.nan)
    return np.concatenate([part for record in records for part in (blank, record)][1:])


@dataclass(frozen=True, eq=False)
class BoxCox:
    """A power of each variable that evens out its spread. Quantiles map back through it exactly."""

    unit: Floats  # The size of each variable, in which no power can overflow.
    power: Floats
    shift: Floats
    glitch: Floats  # An isolated jump larger than this says nothing about what follows.
    leap: Floats  # So does a larger one that nothing follows yet: no lasting jump came near it.

    def __post_init__(self) -> None:
        for array in self.unit, self.power, self.shift:
            require(array, float, (len(self.glitch),), 0)

    @classmethod
    def of(cls, records: list[Floats], variables: int) -> Self:
        y = end_to_end(records)[:, :variables]
        unit = np.fmax.reduce(np.abs(y), initial=1e-300)
        power, shift = np.array([_power_and_shift(column) for column in (y / unit).T]).T
        never = np.full(variables, np.inf)
        rough = cls(unit, power, shift, never, never)
        jumps = np.array([_usual_jump(column) for column in rough.forward(y).T])
        glitch = np.where(jumps > 0, 6 * jumps, np.inf)
        rough = replace(rough, glitch=glitch, leap=glitch)
        lasting = np.fmax.reduce(np.abs(np.diff(rough.cleaned(y), axis=0)), initial=0)
        return replace(rough, leap=np.maximum(glitch, 2 * lasting))

    def forward(self, y: Floats) -> Floats:
        """Transform the leading channels, and leave known inputs as they are."""
        z = np.array(y)
        z[..., : len(self.unit)] /= self.unit
        for v, (power, shift) in enumerate(zip(self.power, self.shift, strict=True)):
            if power != 1:
                positive = np.maximum(z[..., v] + shift, shift / 2)
                z[..., v] = positive**power if power else np.log(positive)
        return z

    def inverse(self, z: Floats) -> Floats:
        y = z.copy()
        for v, (power, shift) in enumerate(zip(self.power, self.shift, strict=True)):
            if power != 1:
                x = z[..., v]
                y[..., v] = np.maximum(x, 0) ** (1 / power) if power else np.exp(np.minimum(x, 50))
                y[..., v] -= shift
        return y * self.unit

    def cleaned(self, y: Floats) -> Floats:
        """`forward`, with glitches as gaps. Time is the last axis but one."""
        z = self.forward(y)
        targets = z[..., : len(self.power)]
        jumps = np.diff(targets, axis=-2)
        rise, fall = jumps[..., :-1, :], -jumps[..., 1:, :]
        spike = np.maximum(np.minimum(rise, fall), -np.maximum(rise, fall))
        targets[..., 1:-1, :][spike > self.glitch] = np.nan
        unconfirmed = np.abs(np.diff(targets, axis=-2)) > self.leap
        unconfirmed[..., :-1, :] &= np.isnan(targets[..., 2:, :])
        targets[..., 1:, :][unconfirmed] = np.nan
        return z


def _usual_jump(z: Floats) -> float:
    jumps = np.abs(np.diff(z[np.isfinite(z)]))
    return float(np.quantile(jumps, 0.97)) if len(jumps) else 0.0


def _power_and_shift(y: Floats) -> tuple[float, float]:
    """A logarithm if the spread of blocks grows like their level, else a root where one exists."""
    y = y[np.isfinite(y)]
    if not len(y) or y.min() < 0 or y.max() == y.min():
        return 1.0, 0.0
    size = max(12, len(y) // 200)
    blocks = y[len(y) % size :].reshape(-1, size)
    level, spread = np.median(blocks, axis=1), np.median(np.abs(np.diff(blocks)), axis=1)
    # A logarithm would blow up the noise of values near zero.
    if y.min() == 0 or np.any(blocks < 0.02 * level[:, None]):
        return 0.5, 0.01 * y.mean()
    level, spread = np.log(level[spread > 0]), np.log(spread[spread > 0])
    if len(level) >= 3:
        (levels, both), (_, spreads) = np.cov(level, spread)
        if both > max(0.75 * levels, 0.4 * np.sqrt(levels * spreads)):
            return 0.0, 1e-3 * y.min()
    return 0.5, 0.01 * y.mean()
