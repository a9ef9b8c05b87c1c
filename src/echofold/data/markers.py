"""Codes such as -999 or 9999, which loggers and agencies write where they have no value."""

import numpy as np
from numpy.typing import ArrayLike

from echofold.support.arrays import Floats, Mask

_HUGE = 0.999e15
"""From here up lie the fill values of NetCDF, GRIB, reanalyses and oscilloscopes."""


def _repeated(digit: str, least: int) -> list[float]:
    """Such as 999, 999.9 and 999.99, in at most the seven digits that single precision keeps."""
    sizes = ((whole, rest) for whole in range(least, 8) for rest in range(8 - whole))
    return [float(f"{digit * whole}.{digit * rest}") for whole, rest in sizes]


_NINES = [*_repeated("9", 1)[1:], 6999, 7999]
_BELOW_ZERO = [*_NINES, *_repeated("8", 3), *_repeated("7", 3), 32_767, 32_768]
_SHORT = np.array([*_NINES, 32_767, 65_535, *np.negative(_BELOW_ZERO)], np.float32)
_LONG = [10**whole - last for whole in range(5, 12) for last in (1, 0.1, 0.01, 0.001)]


def are_usual(values: ArrayLike) -> Mask:
    """Which are all nines or the like, the end of an integer type, or huge."""
    sizes, short = np.abs(values), np.clip(values, -_HUGE, _HUGE).astype(np.float32)
    return np.isin(short, _SHORT) | np.isin(sizes, _LONG) | ((sizes >= _HUGE) & (sizes < np.inf))


def found_in(values: Floats) -> list[float]:
    """The usual markers that lie apart from a column's measurements, at either end."""
    ends = np.fmin.reduce(values), np.fmax.reduce(values)  # These pass over gaps without a copy.
    if not are_usual(ends).any():
        return []
    levels, counts = np.unique(values[np.isfinite(values)], return_counts=True)
    ordinary = np.flatnonzero(~are_usual(levels))
    if not len(ordinary):  # A dead sensor, unless these are prices, percentages or vast quantities.
        plain = levels[(levels <= -99) | (levels >= 999) | (len(levels) == 1)]
        return plain.tolist() if len(plain) <= 3 else []
    low, high = ordinary[0], ordinary[-1] + 1
    # Working outwards, a value that is a measurement after all widens the range for the next.
    while low and not _is_apart(levels[low - 1], counts[low - 1], levels[low:high]):
        low -= 1
    while high < len(levels) and not _is_apart(levels[high], counts[high], levels[low:high]):
        high += 1
    return [*levels[:low].tolist(), *levels[high:].tolist()]


def _is_apart(marker: float, count: int, others: Floats) -> bool:
    """Whether a `marker` beyond one end of the `others` is too far out to be one of them."""
    nearest = others[0] if marker < others[0] else others[-1]
    share = nearest / marker
    if abs(marker) >= _HUGE:
        return bool(abs(share) < 1e-9)
    outwards = (marker < others[0]) == (marker < 0)
    if marker <= -99 and outwards and share < 0.5:
        return True
    if (len(others) <= 2 and marker < 9999) or _are_prices(others):
        return False
    if count > 2 and len(others) > 10 and abs(marker - nearest) > 5 * np.ptp(others):
        return True
    # One real peak may happen to be 99, but hardly the same peak twice with nothing near it.
    return bool(outwards and share < (0.5 if count > 1 else 0.4))


def _are_prices(levels: Floats) -> bool:
    return 2 * sum(f"{level:g}".endswith("9") for level in levels[:100]) > len(levels[:100])


def doubtful_in(values: Floats) -> float | None:
    """-1 or -9, if it is frequent where nothing else is negative. It could still be a value."""
    lowest = np.fmin.reduce(values)
    if lowest not in (-1, -9):
        return None
    rest = np.unique(values[values > lowest])
    often = (values == lowest).sum() > max(2, 3 * (values == 0).sum())
    return float(lowest) if often and len(rest) > 2 and rest[0] >= 0 else None
