"""What a search should not be misled by: wild values, and long stretches with no data."""

import warnings
from collections.abc import Iterator

import numpy as np

from echofold.data.spooling import incomplete_rows, row_blocks, spooled
from echofold.readouts.examples import runs_of
from echofold.support.arrays import Floats, Integers, Mask
from echofold.support.errors import DataWarning

# A wild value lies this many times the range of the middle 98% outside it, for this few samples,
# with ordinary values on both sides. A real spike has flanks.
_WILD, _BRIEF = 50, 5
_QUANTILE_SAMPLES = 100_000


def without_wild_values(record: Floats, variables: int) -> Floats:
    """With NaN for glitches and for markers such as −9999, one of which would swamp every score."""
    wild = [(v, span) for v in range(variables) for span in _wild_spans(record[:, v : v + 1])]
    if not wild:
        return record
    variable, first = wild[0]
    _announce(record[first.start, variable], first.start, variable)
    cleaned = spooled((record[rows] for rows in row_blocks(record)), record.shape)
    for variable, span in wild:
        cleaned[span, variable] = np.nan
    return cleaned


def _wild_spans(column: Floats) -> Iterator[slice]:
    sample = column[:: 1 + len(column) // _QUANTILE_SAMPLES]
    if np.isnan(sample).all():
        return
    low, high = np.nanquantile(sample, [0.01, 0.99], method="nearest")

    def outside(rows: slice, ranges: float) -> Mask:
        return np.maximum(low - column[rows, 0], column[rows, 0] - high) > ranges * (high - low)

    far = np.concatenate([outside(rows, _WILD) for rows in row_blocks(column)])
    for start, stop in runs_of(far) if high > low else ():
        flanks = np.r_[outside(slice(start - 1, start), 0.5), outside(slice(stop, stop + 1), 0.5)]
        if stop - start <= _BRIEF and not flanks.any():
            yield slice(start, stop)


def _announce(value: float, row: int, variable: int) -> None:
    warnings.warn(
        f"The value {value:g} at row {row} of variable {variable + 1} is far outside all others, "
        "so it and any like it are taken for gaps. If it marks one, make it NaN or pass --missing.",
        DataWarning,
        stacklevel=2,
    )


def newest_stretches(records: list[Floats], samples: int) -> list[Floats]:
    """About the last `samples` rows, cut at long gaps so that any share of them holds data."""
    kept: list[Floats] = []
    for record in reversed(records):
        if samples > 0 and len(rows := _newest_complete(record, samples)):
            breaks = 1 + np.flatnonzero(np.diff(rows) > max(10, len(rows) // 25))
            pieces = [np.asarray(record[p[0] : p[-1] + 1]) for p in np.split(rows, breaks)]
            kept, samples = (
                [piece for piece in pieces if len(piece) > 1] + kept,
                samples - len(rows),
            )
    return kept


def _newest_complete(record: Floats, count: int) -> Integers:
    complete, first = ~incomplete_rows(record), len(record)
    while first > 0 and (lacking := count - int(complete[first:].sum())) > 0:
        first = max(0, first - max(lacking, len(record) - first))
    return (first + np.flatnonzero(complete[first:]))[-count:]


def trailing_gap(record: Floats) -> int:
    """The rows since the last complete one."""
    return int(incomplete_rows(record)[::-1].argmin())
