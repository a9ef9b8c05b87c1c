"""Inputs, as the estimators read them: complete, and with a row for each row that was given."""

from typing import Any

import numpy as np

from echofold.data.series import Record, Schema, as_record, is_rearranged
from echofold.data.spooling import incomplete_rows
from echofold.support.errors import DataError


def complete(data: Any, what: str, like: Schema | None = None) -> Record:
    record = as_record(data, what, like)
    if is_rearranged(data, len(record.values)):
        raise DataError(
            f"{what} skips or reorders time steps. Sort it, and reindex it onto an even grid."
        )
    if np.isnan(record.values.min()):
        row = incomplete_rows(record.values).argmax()
        raise DataError(f"{what} is missing at row {row}. Inputs must be complete: fill it in.")
    return record
