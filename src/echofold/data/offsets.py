"""pandas frequencies as plain values, including those that their short name does not describe."""

from __future__ import annotations

import re
from datetime import time, timedelta
from itertools import accumulate
from typing import TYPE_CHECKING, Any

import numpy as np

if TYPE_CHECKING:
    import pandas as pd

Settings = tuple[tuple[str, Any], ...]
"""The arguments of a pandas offset, such as its working days, holidays and opening hours."""


def described(index: pd.Index) -> tuple[str, Settings | None] | None:
    """The frequency that dates follow without a gap: its short name, or its class and settings."""
    import pandas as pd

    if index.dtype.kind != "M":
        return None
    if index.freq is None:
        rule = pd.DatetimeIndex(index.array.copy(), freq="infer").freqstr
        # A guess of "365D" may really be a calendar year, and "bh" is guessed for any eight hours.
        return None if rule is None or re.fullmatch(r"\d+D|bh", rule) else (str(rule), None)
    if _has_short_name(index.freq):
        return str(index.freqstr), None
    settings = _settings(index.freq)
    return None if settings is None else (type(index.freq).__name__, settings)


def rebuilt(name: str, settings: Settings | None) -> pd.offsets.BaseOffset:
    import pandas as pd

    if settings is None:
        return pd.tseries.frequencies.to_offset(name)
    kind = getattr(pd.offsets, name)
    if not issubclass(kind, pd.offsets.BaseOffset):  # The name may come from a damaged file.
        raise ValueError(f"{name} is not a frequency")
    return kind(**{k: pd.Timedelta(v) if k == "offset" else v for k, v in settings})


def repeated(start: pd.Timestamp, offset: pd.offsets.BaseOffset, count: int) -> pd.DatetimeIndex:
    """`count` dates from `start`, each one `offset` after the last."""
    import pandas as pd

    if type(offset) is pd.DateOffset:  # date_range may miscount one that mixes months and days.
        return pd.DatetimeIndex(list(accumulate([offset] * (count - 1), initial=start)))
    return pd.date_range(start, periods=count, freq=offset, unit=start.unit)


def _has_short_name(offset: pd.offsets.BaseOffset) -> bool:
    try:
        return "calendar" not in offset.kwds and bool(rebuilt(offset.freqstr, None) == offset)
    except ValueError:
        return False


def _settings(offset: pd.offsets.BaseOffset) -> Settings | None:
    import pandas as pd

    given = {"n": offset.n, "normalize": offset.normalize, **offset.kwds}
    if (calendar := given.pop("calendar", None)) is not None:
        given["weekmask"] = "".join("01"[int(works)] for works in calendar.weekmask)
        given["holidays"] = tuple(calendar.holidays)
    plain = {key: _plain(value) for key, value in given.items() if value is not None}
    is_pandas_own = getattr(pd.offsets, type(offset).__name__, None) is type(offset)
    return tuple(plain.items()) if is_pandas_own and None not in plain.values() else None


def _plain(value: object) -> str | int | float | tuple[Any, ...] | None:
    if isinstance(value, tuple):
        return tuple(map(_plain, value))
    if isinstance(value, time):
        return value.strftime("%H:%M")
    if isinstance(value, timedelta | np.datetime64):
        return str(value)
    return value if isinstance(value, str | int | float) else None
