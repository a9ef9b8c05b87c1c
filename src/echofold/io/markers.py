"""Codes such as -999 or 9999, which loggers and agencies write where they have no value."""

import re

import numpy as np

from echofold.support.arrays import Floats

_USUAL = re.compile(r"-?(99+(\.9+)?|9\.9+|[67]999)|-(888+|777+)(\.[78]+)?|-3276[78]|32767|65535")
_HUGE = 1e20
"""From here up lie the fill values of NetCDF, GRIB and oscilloscopes."""


def is_usual(value: float) -> bool:
    # Seven digits are all that a marker keeps in single precision.
    spellings = f"{value:.7g}", f"{value:.12g}"
    return _HUGE * 0.999 <= abs(value) < np.inf or any(map(_USUAL.fullmatch, spellings))


def found_in(values: Floats) -> list[float]:
    """The usual markers that lie apart from a column's measurements, at either end."""
    ends = np.fmin.reduce(values), np.fmax.reduce(values)  # These pass over gaps without a copy.
    if not any(map(is_usual, ends)):
        return []
    levels, counts = np.unique(values[np.isfinite(values)], return_counts=True)
    low = next((n for n, level in enumerate(levels) if not is_usual(level)), len(levels))
    if low == len(levels):  # A dead sensor, unless these are a few prices or percentages.
        plain = [level for level in levels if level <= -99 or level >= 999]
        return [float(level) for level in (plain or (levels if len(levels) == 1 else ()))]
    high = next(n for n in range(len(levels), 0, -1) if not is_usual(levels[n - 1]))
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
    if abs(marker) >= _HUGE * 0.999:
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
