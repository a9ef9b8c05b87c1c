"""Averaging samples onto an even grid."""

import math
import re
import warnings
from collections.abc import Mapping

import numpy as np
import pandas as pd

from echofold.data.timeline import MOST_STEPS_PER_SAMPLE
from echofold.io import vocabulary
from echofold.support.advice import option
from echofold.support.arrays import Integers
from echofold.support.errors import DataError

_UNITS = {"MIN": "min", "d": "D", "H": "h", "w": "W", "M": "MS", "Q": "QS", "Y": "YS"}


def bins(times: pd.Index, step: str | float, unit: float | None) -> tuple[Integers, pd.Index]:
    """The place of each of the ascending `times` on a grid with this step, and that grid.

    Args:
        unit: The seconds that a step without a unit counts, for dates that were written as numbers.
    """
    dated = times.dtype.kind in "Mm"
    try:
        if dated and unit and re.fullmatch(r"[\d.]+", str(step)):
            return _by_calendar(times, f"{round(float(step) * unit * 1e6)}us")
        return _by_calendar(times, str(step)) if dated else _by_number(times, float(step))
    except DataError:
        raise
    except (ValueError, Warning) as error:
        expected = "such as 10s, 5min, 1h, 1D or MS" if dated else "above 0, in the time's units"
        raise DataError(
            f"{option('resample')} needs a step {expected}, but got {step!r}."
        ) from error


def means(frame: pd.DataFrame, keys: list[pd.Index], units: Mapping[str, str]) -> pd.DataFrame:
    """The mean of the rows that share their `keys`. Directions are averaged round the compass."""
    result = frame.groupby(keys, sort=False).mean()
    for name, values in frame.items():
        in_degrees = values.min() >= -180 and values.max() <= 360 and values.abs().max() > 7
        if in_degrees and vocabulary.is_direction(name, units.get(name, "")):
            east, north = (f(np.radians(values)).groupby(keys).mean() for f in (np.sin, np.cos))
            angle = np.degrees(np.arctan2(east, north)).round(10)
            result[name] = angle if values.min() < 0 else angle % 360
    return result


def _by_calendar(times: pd.Index, step: str) -> tuple[Integers, pd.Index]:
    parts = re.fullmatch(r"([\d.]*) ?([A-Za-z][-A-Za-z]*)", step.strip())
    if parts is None:
        raise ValueError(step)
    # Retired spellings are refused in every version. pandas 2 takes 5m for five months.
    with warnings.catch_warnings(action="error"):
        offset = pd.tseries.frequencies.to_offset(parts[1] + _UNITS.get(parts[2], parts[2]))
    origin = pd.Timestamp("2001-01-01")
    length = (origin + 2 * offset) - (origin + offset)
    _check_count((times[-1] - times[0]).total_seconds(), length.value / 1e9, times)
    sizes = pd.Series(0, times).resample(offset).size()
    return np.repeat(np.arange(len(sizes)), sizes), sizes.index


def _by_number(times: pd.Index, step: float) -> tuple[Integers, pd.Index]:
    values = times.to_numpy(np.float64)
    _check_count(values[-1] - values[0], step, times)
    # The nudge keeps 0.3 / 0.1, which is a hair under 3, in its own bin.
    places = np.floor(values / step + 1e-6).astype(np.int64)
    grid = np.arange(places[0], places[-1] + 1)
    stamps = grid * int(step) if step % 1 == 0 else grid * step
    rounded = stamps.round(12 - math.floor(math.log10(step)))
    return places - places[0], pd.Index(rounded, name=times.name)


def _check_count(span: float, step: float, times: pd.Index) -> None:
    if not 0 < step < math.inf:
        raise ValueError(step)
    if span / step > MOST_STEPS_PER_SAMPLE * len(times):
        raise DataError(
            f"{option('resample')} would spread {len(times):,} samples over {span / step:,.0f} "
            f"steps, from {times[0]} to {times[-1]}. Choose a longer step, or correct a stray time."
        )
