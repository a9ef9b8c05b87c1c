"""How the reservoirs see a record: at its useful time step, and without rarely logged variables."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from echofold.auto import defaults
from echofold.auto.traits import period_of
from echofold.data.cleaning import interpolated
from echofold.data.scaling import Scaling
from echofold.data.spooling import incomplete_rows
from echofold.features.reservoir import Reservoir
from echofold.predictors.adapters import (
    Decimated,
    SoftSensors,
    between_blocks,
    block_means,
    settling_steps,
)
from echofold.predictors.base import Predictor
from echofold.readouts.examples import Examples, segment_of
from echofold.readouts.ridge import Ridge
from echofold.support.arrays import Floats, Integers


@dataclass(frozen=True, eq=False)
class View:
    dense: Integers  # The channels that a reservoir receives.
    sparse: Integers  # The other variables.
    variables: int  # Among the dense channels.
    stride: int
    detail: Floats

    @classmethod
    def of(cls, records: list[Floats], variables: int) -> Self:
        newest = max(records, key=len)[-defaults.VIEWED_VALUES // records[0].shape[1] :]
        sparse = np.flatnonzero(_logged_shares(newest[:, :variables]) < defaults.DENSE_SHARE)
        dense, variables = np.delete(np.arange(newest.shape[1]), sparse), variables - len(sparse)
        return cls(dense, sparse, variables, *_stride(newest[:, dense[:variables]]))

    def records(self, records: list[Floats]) -> list[Floats]:
        if len(self.sparse):
            records = [record[:, self.dense] for record in records]
        if self.stride == 1:
            return records
        return [
            block_means(record, self.stride) for record in records if len(record) >= self.stride
        ]

    def wrap(self, loop: Predictor, records: list[Floats]) -> Predictor:
        """A loop that was fitted to this view of some records, as a predictor of them all."""
        if self.stride == 1 and not len(self.sparse):
            return loop
        steps = settling_steps(loop, max(self.records(records), key=len))
        if self.stride > 1:
            loop = Decimated(loop, steps, self.stride, self.detail)
        if not len(self.sparse):
            return loop
        newest = [record[-defaults.FINAL_SAMPLES :] for record in records]
        sensors = tuple(
            _sensor([r[:, [v, *self.dense]] for r in newest], self.stride) for v in self.sparse
        )
        return SoftSensors(loop, steps * self.stride, self.dense, self.sparse, sensors)


def _logged_shares(values: Floats) -> Floats:
    """Of the rows since each variable's first, against the variable with most of them."""
    known = ~np.isnan(values)
    remaining, firsts = np.cumsum(known[::-1], axis=0)[::-1], known.argmax(axis=0)
    return known.sum(axis=0) / remaining[firsts].max(axis=1).clip(1)


def _stride(values: Floats) -> tuple[int, Floats]:
    """The longest blocks whose means keep all but white noise, and the size of what they leave."""
    filled = np.nan_to_num(interpolated(values))
    size = np.ptp(filled, axis=0) + 1e-300
    unit = (filled - filled[0]) / size
    stride = min(
        period_of(values) // defaults.STEPS_IN_A_TURN, len(values) // defaults.FEWEST_BLOCKS
    )
    while stride > 1:
        means = block_means(unit, stride)
        steps = (len(means) - 4) * stride
        left = unit[-steps - stride : -stride] - between_blocks(means[None], stride, steps)[0]
        white = np.diff(left, axis=0).var(axis=0) / 2
        if np.all(left.var(axis=0) - white <= defaults.LOST_VARIANCE * unit.var(axis=0)):
            return stride, left.std(axis=0) * size
        stride = stride * 2 // 3
    return 1, np.zeros(values.shape[1])


def _sensor(records: list[Floats], stride: int) -> Predictor:
    """Fourier features of the other channels' last few samples, read out as the first channel."""
    inputs, taps = records[0].shape[1] - 1, defaults.SENSOR_TAPS
    network = Reservoir(
        units=defaults.SIZES[0],
        spectral_radius=0.0,
        leak=1.0,
        activation=("sine", "sine", "linear"),
        input_scale=(taps * inputs) ** -0.5,
        bias=np.pi,
        taps=taps,
        tap_spacing=stride,
    ).build(inputs, 0, np.random.default_rng(0))
    network = replace(network, taps=network.taps + np.array([-1, 1]), channels=1 + inputs)
    scaling = Scaling.of(records, margin=defaults.CLEAN_MARGIN)
    segments = [
        segment_of(record, scaling, network, 0)._replace(usable=~incomplete_rows(record)[1:])
        for record in records
    ]
    for segment in segments:
        segment.usable[: network.window] = False
    examples = Examples(network, segments, variables=1)
    loop = examples.close(Ridge(squares=False).train(examples)).joined([])
    return loop.without_data(loop.synchronize(records[-1], np.array([len(records[-1])])))
