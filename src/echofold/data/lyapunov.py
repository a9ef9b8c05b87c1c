"""Lyapunov exponents of anything that can be stepped forward, with no Jacobians."""

from collections.abc import Callable

import numpy as np
from numpy.typing import ArrayLike

from echofold.support.arrays import Floats
from echofold.support.checks import number, whole
from echofold.support.errors import DataError, SettingError

Advance = Callable[[Floats], Floats]


def growth_rates(
    advance: Advance,
    state: ArrayLike,
    count: int,
    *,
    intervals: int,
    warmup: int = 100,
    separation: float = 1e-7,
) -> Floats:
    """Log stretching of `count` directions in each interval, shaped (intervals, count).

    The mean of a column, over the length of an interval, is a Lyapunov exponent, largest first.
    `advance` maps states (copies, dimension) one interval forward. Row 0 is the reference, and
    the others lie `separation` from it, in the state's own units. The first `warmup` intervals,
    in which the directions settle, are dropped.

    A direction that shrinks by more than about 1e-6 in one interval is lost in rounding, so
    strongly negative exponents need short intervals.
    """
    reference = np.array(state, dtype=np.float64)
    if reference.ndim != 1 or not np.isfinite(reference).all():
        raise DataError(f"state must be one row of finite numbers, but got {state!r}.")
    count = whole("count", count, high=reference.size)
    total = whole("warmup", warmup, low=0) + whole("intervals", intervals, high=10**8)
    separation = number("separation", separation, 0, above=True)

    # Generic, as the axes could lie in an invariant subspace, and the same every time.
    generic = np.linalg.qr(np.random.default_rng(0).standard_normal((count, reference.size)).T).Q
    directions, stretching = generic, np.empty((total, count))
    for interval in range(total):
        copies = _step(advance, np.vstack([reference, reference + separation * directions.T]))
        reference = copies[0]
        directions, triangle = np.linalg.qr((copies[1:] - reference).T / separation)
        stretching[interval] = np.abs(triangle.diagonal())
        if not stretching[interval].all():  # QR gave axes, which may be ones that nothing reads.
            directions = np.linalg.qr(np.where(stretching[interval] > 0, directions, generic)).Q
    # Copies can merge to the last bit; the floor keeps such a rate finite.
    return np.log(np.maximum(stretching[warmup:], np.finfo(np.float64).eps))


def kaplan_yorke(exponents: ArrayLike) -> float:
    """The dimension at which volumes neither grow nor shrink.

    If the exponents given do not sum below zero, this is their number: a lower bound.
    """
    spectrum = np.asarray(exponents, dtype=np.float64)
    if spectrum.ndim != 1 or not spectrum.size or not np.isfinite(spectrum).all():
        raise DataError(f"exponents must be one row of finite numbers, but got {exponents!r}.")
    spectrum = np.sort(spectrum)[::-1]
    expanding = int(np.count_nonzero(spectrum.cumsum() >= 0))
    if expanding == spectrum.size:
        return float(expanding)
    return float(expanding - spectrum[:expanding].sum() / spectrum[expanding])


def _step(advance: Advance, copies: Floats) -> Floats:
    advanced = np.asarray(advance(copies))
    if advanced.shape != copies.shape:
        raise SettingError(
            f"advance must return the shape it is given, {copies.shape}, but gave {advanced.shape}."
        )
    if not np.isfinite(advanced).all():
        raise DataError(
            "The trajectory blew up, so it has no Lyapunov exponents. "
            "Start from a state on the attractor, or change the settings."
        )
    return advanced
