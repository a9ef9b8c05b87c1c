"""Standard units, in which a model never sees the scale or offset of the data."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from echofold.data.spooling import row_blocks, spooled
from echofold.support.arrays import Floats, Integers, require
from echofold.support.errors import DataError

_LONG_ROW = 64

# The skewness from which a variable counts as spiky, and the share of its range left straight.
_SKEWED, _KNEE = 0.75, 0.07


def _channel_blocks(records: Sequence[Floats]) -> Iterator[Floats]:
    """(channel, time) pieces, which NumPy reduces quickly and which keep memory bounded."""
    for record in records:
        for rows in row_blocks(record):
            block = record[rows].T
            yield block.copy() if len(block) < _LONG_ROW else block


def extremes(records: Sequence[Floats]) -> tuple[Floats, Floats]:
    """The least and the greatest value of each channel, or NaN where it has none."""
    low = high = np.full(records[0].shape[1], np.nan)
    for block in _channel_blocks(records):
        low, high = np.fmin(low, np.fmin.reduce(block, 1)), np.fmax(high, np.fmax.reduce(block, 1))
    if (np.maximum(-low, high) > 1e300).any():
        raise DataError("The series holds values beyond 1e300. Rescale it, or mark them NaN.")
    return low, high


def _against(values: Floats, per_channel: Floats) -> Floats:
    """Lined up with `values`. In a batch it spans the steps too: NumPy is slow on short rows."""
    row = per_channel[: values.shape[-1]]
    return np.tile(row, (values.shape[1], 1)) if values.ndim == 3 and len(values) > 1 else row


def _moments(records: Sequence[Floats], middle: Floats, span: Floats) -> tuple[Floats, ...]:
    """Mean, deviation and skewness, on a unit range where powers cannot overflow or cancel."""
    sums = np.zeros((4, len(middle)))
    for block in _channel_blocks(records):
        unit = (block - middle[:, None]) / span[:, None]
        known = ~np.isnan(unit)
        unit = unit if known.all() else np.where(known, unit, 0)
        square = unit * unit
        sums += known.sum(1), unit.sum(1), square.sum(1), np.einsum("ij,ij->i", square, unit)
    mean, square, cube = sums[1:] / sums[0].clip(1)
    deviation = np.sqrt(square - mean**2) + (square == 0)
    skewness = (cube - 3 * mean * square + 2 * mean**3) / deviation**3
    return middle + mean * span, deviation * span, skewness


@dataclass(frozen=True, eq=False)
class Warp:
    """gain × arsinh((z − edge) / knee) + offset on some channels, in standard units.

    It is nearly a logarithm of the distance from the edge that the samples crowd against.
    """

    channels: Integers
    edge: Floats
    knee: Floats
    gain: Floats
    offset: Floats

    def apply(self, values: Floats) -> None:
        bent = np.arcsinh((values[..., self.channels] - self.edge) / self.knee)
        values[..., self.channels] = self.gain * bent + self.offset

    def undo(self, values: Floats) -> Floats:
        straight = values.copy()
        bent = (values[..., self.channels] - self.offset) / self.gain
        straight[..., self.channels] = np.sinh(bent) * self.knee + self.edge
        return straight


@dataclass(frozen=True, eq=False)
class Scaling:
    """For each channel, its mean and deviation, and the range that it has been seen to cover."""

    centre: Floats
    scale: Floats
    low: Floats
    high: Floats
    margin: float  # The share of that range by which a forecast may leave it.
    warp: Warp | None = None

    def __post_init__(self) -> None:
        for array in self.centre, self.scale, self.low, self.high:
            require(array, float, (len(self.centre),))

    @classmethod
    def of(cls, records: Sequence[Floats], standardize: bool = True, margin: float = 0.0) -> Self:
        low, high = extremes(records)
        if np.isnan(low).any():
            raise DataError(f"Variable {np.isnan(low).argmax() + 1} is all NaN. Leave it out.")
        if not standardize:
            return cls(np.zeros_like(low), np.ones_like(low), low, high, margin)
        return replace(cls.between(records, low, high), margin=margin)

    @classmethod
    def between(cls, records: Sequence[Floats], low: Floats, high: Floats) -> Self:
        """Standard units with no margin, where the extremes are known already."""
        span = np.where(high > low, high - low, 1)
        mean, deviation, _ = _moments(records, (low + high) / 2, span)
        return cls(mean, deviation, low, high, 0.0)

    def unskewed(self, records: Sequence[Floats], variables: int) -> Self:
        """With the long tail of each spiky variable drawn in, if there is one."""
        skewness = _moments(records, self.centre, self.scale)[2][:variables]
        channels = np.flatnonzero(np.abs(skewness) > _SKEWED)
        if not len(channels):
            return self
        low, high = self.apply(np.array([self.low, self.high]))[:, channels]
        ones, edge = np.ones(len(channels)), np.where(skewness[channels] > 0, low, high)
        rough = Warp(channels, edge, _KNEE * (high - low), ones, 0 * ones)
        bend = replace(self, warp=rough).apply
        blocks = (bend(r[rows])[:, channels] for r in records for rows in row_blocks(r))
        bent = Scaling.of([spooled(blocks, (sum(map(len, records)), len(channels)))])
        warp = replace(rough, gain=1 / bent.scale, offset=-bent.centre / bent.scale)
        return replace(self, warp=warp)

    def covering(self, record: Floats) -> Self:
        """The same units, with a range that includes this record."""
        low, high = extremes([record])
        return replace(self, low=np.fmin(low, self.low), high=np.fmax(high, self.high))

    def apply(self, values: Floats) -> Floats:
        result = values - _against(values, self.centre)
        result /= _against(values, self.scale)
        if self.warp:
            self.warp.apply(result)
        return result

    def undo(self, values: Floats) -> Floats:
        """Back to the user's units, for the leading channels that `values` has."""
        result = (self.warp.undo(values) if self.warp else values) * _against(values, self.scale)
        result += _against(values, self.centre)
        return result

    def limits(self, recent: Floats) -> Floats:
        """(..., 2, channel) bounds for what follows `recent` samples, both in standard units."""
        recent = self.warp.undo(recent) if self.warp else recent
        low = np.fmin((self.low - self.centre) / self.scale, np.fmin.reduce(recent, axis=-2))
        high = np.fmax((self.high - self.centre) / self.scale, np.fmax.reduce(recent, axis=-2))
        margin = self.margin * (high - low)
        bounds = np.stack([low - margin, high + margin], axis=-2)
        if self.warp:
            self.warp.apply(bounds)
        return bounds
