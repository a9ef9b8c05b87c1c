"""A series as the analysis needs it: in standard units, and not oversampled."""

from collections.abc import Sequence

import numpy as np

from echofold.data.cleaning import interpolated, newest_segments
from echofold.data.scaling import Scaling
from echofold.predictors.adapters import block_means
from echofold.selection.scores import deviations_of
from echofold.support.arrays import Floats

_MOST_STRIDE = 200
_FEWEST_KEPT = 1000
_STEP = 0.25  # In deviations: how far a sine wave of 25 samples a turn moves in one.


def prepared(records: Sequence[Floats], samples: int) -> tuple[list[Floats], int]:
    """The newest `samples` of the variables that move, and how many were averaged into each.

    Averaging over a short window leaves the exponents as they are, and removes noise.
    """
    moving = deviations_of(records, records[0].shape[1]) > 0
    if not moving.any():
        return [], 1
    recent = [r[:, moving] for r in newest_segments(list(records), _MOST_STRIDE * samples)]
    if not recent:
        return [], 1
    scaling = Scaling.of(recent)
    stride = _stride(scaling.apply(interpolated(max(recent, key=len))))
    averaged = [block_means(scaling.apply(r), stride) for r in recent if len(r) >= stride]
    return newest_segments(averaged, samples), stride


def _stride(record: Floats) -> int:
    """The longest lag over which no variable moves far, beyond what its noise makes it seem to."""
    most, newest = min(_MOST_STRIDE, len(record) // _FEWEST_KEPT), record[-50_000:]

    def moved(lag: int) -> Floats:
        return np.mean((newest[lag:] - newest[:-lag]) ** 2, axis=0)

    allowed = np.minimum(moved(1) + _STEP**2, 0.5)
    return next(
        (lag - 1 for lag in range(2, most + 1) if (moved(lag) > allowed).any()), max(1, most)
    )
