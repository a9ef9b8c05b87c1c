"""Anomaly scores from one-step errors, and the threshold for a false-alarm rate."""

from typing import Any

import numpy as np

from echofold.data.cleaning import runs_of
from echofold.data.series import Record, Schema
from echofold.data.spooling import incomplete_rows
from echofold.models.fitted import Fitted
from echofold.models.linearising import innovations
from echofold.models.records import check_length
from echofold.support import checks
from echofold.support.arrays import Floats
from echofold.support.errors import DataError

_TAIL_SHARE, _FEWEST_IN_TAIL = 0.02, 30
_FEWEST_SCORES = 100


def scores(fitted: Fitted, record: Floats, window: int) -> np.ma.MaskedArray:
    """(time,), masked where nothing can be said. A Kalman filter knows its own usual error."""
    predictor, variables = fitted.predictor, fitted.schema.variables
    checks.whole("window", window)
    check_length(len(record), predictor.needs + 1, "The series")
    gaps = np.isnan(record[:, :variables])
    if filtered := predictor.filtered():
        squares = filtered.surprises(record)
    else:
        # A variable that never moved has no usual error, and any change in it is far off.
        least = 1e-13 * np.abs(np.nan_to_num(record[0, :variables])) + 1e-300
        usual = np.maximum(fitted.one_step_deviation(record[0, variables:]), least)
        errors = innovations(predictor, record, variables) / usual
        squares = errors.clip(-1e100, 1e100) ** 2
        # After a gap the prediction is one of several steps, for about as long as the gap lasted.
        for start, stop in runs_of(incomplete_rows(record)):
            squares[stop : stop + min(predictor.needs, stop - start)] = np.nan
    squares[: gaps.all(axis=1).argmin() + predictor.needs] = np.nan
    each = np.ma.masked_invalid(squares).mean(axis=1)
    means = np.convolve(each.filled(0), np.ones(min(window, len(each))))[: len(each)] / window
    return np.ma.masked_array(means, np.ma.getmaskarray(each))


def like(data: Any, record: Record, values: Floats) -> Any:
    """(time,) scores, on the index of the record if it has one."""
    if record.stamps is None:
        return values
    if hasattr(data, "dims"):
        return type(data)(values, [record.stamps], name="anomaly_score")
    schema = Schema(1, True, ("anomaly_score",), record.schema.timeline)
    return schema.wrap(values[:, None], record.stamps)


def threshold(normal: Floats, rate: float) -> float:
    """Peaks over threshold, fitted by probability-weighted moments (Hosking and Wallis)."""
    if len(normal) < _FEWEST_SCORES:
        raise DataError(
            f"The normal record has {len(normal)} samples once the model has settled, and a "
            f"threshold needs {_FEWEST_SCORES}. Give a longer one."
        )
    if rate * len(normal) >= _FEWEST_IN_TAIL:
        return float(np.quantile(normal, 1 - rate, method="higher"))
    count = max(_FEWEST_IN_TAIL, int(_TAIL_SHARE * len(normal)))
    base, *tail = np.sort(normal)[-count - 1 :]
    excess = np.array(tail) - base
    mean, weighted = excess.mean(), np.mean(excess * np.linspace(1, 0, count))
    if not mean > 2 * weighted:  # The highest scores are all alike.
        return float(tail[-1])
    # Squared errors have no upper bound, so the tail is taken for exponential or heavier.
    shape = max(2 - mean / (mean - 2 * weighted), 1e-9)
    rarer = np.log(count / len(normal) / rate)
    return float(base + mean * (1 - shape) * np.expm1(shape * rarer) / shape)
