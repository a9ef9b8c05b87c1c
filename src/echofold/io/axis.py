"""Building the time axis from the columns that give it."""

import math
import re
import warnings
from collections.abc import Sequence
from itertools import takewhile

import numpy as np
import pandas as pd

from echofold.data.timeline import MOST_STEPS_PER_SAMPLE
from echofold.io import dates, numbers
from echofold.io.roles import CALENDAR, Roles, calendar_part
from echofold.io.table import listing
from echofold.support.errors import DataError

_UNITS = {"MIN": "min", "d": "D", "H": "h", "w": "W", "M": "MS", "Q": "QS", "Y": "YS"}


def stamps_from(roles: Roles, names: Sequence[str], day_first: bool | None) -> pd.Series:
    """The time of each row, which is NaN or NaT where the row has none."""
    parts = list(takewhile(lambda name: roles.kinds[name] == "numbers", names))
    if len(parts) > 1:
        stamps, finer = _from_calendar(roles, parts), names[len(parts) :]
    else:
        stamps, finer = _from_column(roles, names[0], day_first).rename(names[0]), names[1:]
    label = stamps.name
    for name in finer:
        if stamps.dtype.kind == "M" and roles.kinds[name] == "clock times":
            stamps = stamps + dates.read_clock(roles.table, name)
        elif stamps.dtype.kind == "M" and (part := calendar_part(name)) in ("hour", "minute"):
            stamps = stamps + pd.to_timedelta(_numbers(roles, name), unit=part)
        else:
            raise DataError(
                f"--time cannot join {listing(names)}. Give one column, a date and a time of "
                "day, or a year, month, day and so on in that order."
            )
    return stamps.rename(label)


def _from_column(roles: Roles, name: str, day_first: bool | None) -> pd.Series:
    table, kind = roles.table, roles.kinds[name]
    if kind == "dates":
        return dates.read_dates(table, name, day_first)
    if kind == "clock times":
        return dates.past_midnight(dates.read_clock(table, name))
    if kind != "numbers":
        raise DataError(
            f"Column {listing([name])} holds no times that can be read. Write dates like "
            f"2024-01-31, or pass another --time or --time none. {table.overview()}"
        )
    values = _numbers(roles, name)
    if (stamps := dates.from_digits(values)) is not None:
        return stamps
    if table.cells[name].dtype.kind in "iu":
        return table.cells[name]
    whole = numbers.are_whole(values) and values.abs().max() < 2**53
    return values.astype("Int64") if whole else values


def _numbers(roles: Roles, name: str) -> pd.Series:
    return numbers.strictly(roles.table, name, roles.values(name))


def _from_calendar(roles: Roles, names: Sequence[str]) -> pd.Series:
    places = zip(names, CALENDAR, strict=False)
    parts = {calendar_part(name) or part: _numbers(roles, name) for name, part in places}
    if "year" not in parts or "other" in parts:
        raise DataError(f"--time cannot join {listing(names)}. Give a year, month, day and so on.")
    complete = pd.DataFrame(parts).dropna()
    stamps = dates.from_parts(dict(complete.items()))
    if stamps.isna().any():
        problem = f"does not make a date with {listing(names[:-1])}. Correct it, or see --time."
        raise roles.table.fault(names[-1], stamps.isna(), problem)
    return stamps.reindex(roles.table.cells.index).rename("date")


def resampled(frame: pd.DataFrame, step: str | float) -> pd.DataFrame:
    """The mean within each `step`. A step without samples is a gap: nothing is made up."""
    frame = frame.sort_index()
    try:
        if frame.index.dtype.kind in "Mm":
            return _by_calendar(frame, str(step))
        return _by_number(frame, float(step))
    except DataError:
        raise
    except (ValueError, Warning) as error:
        dated = frame.index.dtype.kind in "Mm"
        expected = "such as 10s, 5min, 1h, 1D or MS" if dated else "above 0, in the time's units"
        raise DataError(f"--resample needs a step {expected}, but got {step!r}.") from error


def _by_calendar(frame: pd.DataFrame, step: str) -> pd.DataFrame:
    parts = re.fullmatch(r"([\d.]*) ?([A-Za-z][-A-Za-z]*)", step.strip())
    if parts is None:
        raise ValueError(step)
    # Retired spellings are refused in every version. pandas 2 takes 5m for five months.
    with warnings.catch_warnings(action="error"):
        offset = pd.tseries.frequencies.to_offset(parts[1] + _UNITS.get(parts[2], parts[2]))
    origin = pd.Timestamp("2001-01-01")
    length = (origin + 2 * offset) - (origin + offset)
    _check_count((frame.index[-1] - frame.index[0]).total_seconds(), length.value / 1e9, frame)
    return frame.resample(offset).mean()


def _by_number(frame: pd.DataFrame, step: float) -> pd.DataFrame:
    times = frame.index.to_numpy(np.float64)
    _check_count(times[-1] - times[0], step, frame)
    # The nudge keeps 0.3 / 0.1, which is a hair under 3, in its own bin.
    bins = np.floor(times / step + 1e-6).astype(np.int64)
    grid = np.arange(bins[0], bins[-1] + 1)
    stamps = grid * int(step) if step % 1 == 0 else grid * step
    index = pd.Index(stamps.round(12 - math.floor(math.log10(step))), name=frame.index.name)
    return frame.groupby(bins).mean().reindex(grid).set_axis(index)


def _check_count(span: float, step: float, frame: pd.DataFrame) -> None:
    if not 0 < step < math.inf:
        raise ValueError(step)
    if span / step > MOST_STEPS_PER_SAMPLE * len(frame):
        raise DataError(
            f"--resample would spread {len(frame):,} samples over {span / step:,.0f} steps, from "
            f"{frame.index[0]} to {frame.index[-1]}. Choose a longer step, or correct a stray time."
        )
