"""Two things about an experiment that its validation error would not show."""

import numpy as np
from scipy.signal import fftconvolve

from echofold.data.cleaning import interpolated, runs_of
from echofold.data.scaling import Scaling
from echofold.support.arrays import Floats

# One period must be enough to choose a model on. Outputs are allowed more noise than inputs.
_SHORTEST_PERIOD, _INPUT_MISMATCH, _OUTPUT_MISMATCH = 500, 0.01, 0.1
_LONGEST_SEARCHED = 500_000
_PLATEAU = 3  # Samples.


def without_repeats(record: Floats, outputs: int) -> Floats:
    """The last period of a periodic experiment, and any other record whole.

    A held-out period is a copy of those trained on, so a model that memorised them would win.
    """
    rows = np.nan_to_num(interpolated(record[-_LONGEST_SEARCHED:]))
    rows, lags = Scaling.of([rows]).apply(rows), np.arange(1, len(rows) // 2 + 1)
    products = fftconvolve(rows, rows[::-1], axes=0)[len(rows) - 1 + lags]
    energy = np.cumsum(rows**2, axis=0)
    overlap = energy[-1 - lags] + energy[-1] - energy[lags - 1]
    allowed = np.where(np.arange(rows.shape[1]) < outputs, _OUTPUT_MISMATCH, _INPUT_MISMATCH)
    mismatch = ((overlap - 2 * products) / (overlap + 1e-6) / allowed).max(axis=1)
    # Every smooth record matches itself at the shortest lags.
    matches = [(start, stop) for start, stop in runs_of(mismatch < 1) if start]
    period = lags[(own := slice(*matches[0]))][mismatch[own].argmin()] if matches else 0
    return record[-period:] if period >= _SHORTEST_PERIOD else record


def saturation(records: list[Floats], outputs: int) -> Floats:
    """(2, output): the levels at which outputs stick, as at the end of a sensor's range.

    An extreme counts if the output stays at exactly that value, twice, while the inputs move.
    """
    scaling, bounds = Scaling.of(records), np.tile([[-np.inf], [np.inf]], outputs)
    for side, extremes in zip(bounds, (scaling.low, scaling.high), strict=True):
        for output, level in enumerate(extremes[:outputs]):
            stays = [r[a:b, outputs:] for r in records for a, b in runs_of(r[:, output] == level)]
            moving = (
                np.ptp(u, axis=0) > 0.2 * scaling.scale[outputs:]
                for u in stays
                if u[_PLATEAU:].size
            )
            if sum(own.any() for own in moving) >= 2:
                side[output] = level
    return bounds
