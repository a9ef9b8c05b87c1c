"""What no model should be misled by: wild values, and long segments with no data."""

from collections.abc import Iterator

import numpy as np

from echofold.data import markers
from echofold.data.series import Schema
from echofold.data.spooling import incomplete_rows, row_blocks, spooled
from echofold.support.arrays import Floats, Integers, Mask
from echofold.support.errors import DataWarning, warn

# A wild value lies this many times the usual range outside it.
_WILD = 20
_SAMPLED_VALUES = 100_000


def without_wild_values(record: Floats, schema: Schema) -> Floats:
    """With NaN for glitches and fill values, one of which would swamp every scale and score.

    The cells of a field share one usual range.
    """
    variables, one_quantity = schema.variables, schema.one_quantity
    low, high = _usual_range(record[:, :variables], one_quantity)
    found = (mask for mask in _wild_blocks(record[:, :variables], low, high) if mask[1].any())
    if (first := next(found, None)) is None:
        return record
    row, column = np.argwhere(first[1])[0] + [first[0].start, 0]
    where = f"row {row} of {'cell' if one_quantity else 'variable'} {column + 1}"
    warn(
        f"The value {record[row, column]:g} at {where} is far outside all others, so it and any "
        "like it are taken for gaps. If it marks one, make it NaN.",
        DataWarning,
    )
    inputs = [(0, 0), (0, record.shape[1] - variables)]
    blocks = _wild_blocks(record[:, :variables], low, high)
    return spooled(
        (np.where(np.pad(w, inputs), np.nan, record[r]) for r, w in blocks), record.shape
    )


def _usual_range(values: Floats, one_quantity: bool) -> Floats:
    """Of the middle 98% of the distinct values, so that a marker counts once however often used."""
    sample = values[:: 1 + min(values.size // _SAMPLED_VALUES, len(values) // 20)]
    columns = (
        np.unique(c[~np.isnan(c)]) for c in (sample.reshape(1, -1) if one_quantity else sample.T)
    )
    # Too few distinct values, as of a switch or a count, have no usual range.
    ends = [
        np.quantile(c, [0.01, 0.99], method="nearest") if len(c) > 50 else [np.nan] * 2
        for c in columns
    ]
    return np.array(ends).T


def _wild_blocks(values: Floats, low: Floats, high: Floats) -> Iterator[tuple[slice, Mask]]:
    """A real spike has flanks, and a real level lasts. Only a fill value does that far out."""
    for rows in row_blocks(values):
        block = values[rows]
        wild = np.maximum(low - block, block - high) > _WILD * (high - low)
        if wild.any():
            places = np.arange(len(values))[rows]
            around = (
                np.where((n >= 0) & (n < len(values)), values.take(n, 0, mode="clip").T, np.nan).T
                for n in (places - 1, places + 1)
            )
            flanked = np.any([np.maximum(low - a, a - high) > (high - low) / 2 for a in around], 0)
            wild &= ~flanked | markers.are_usual(block)
        yield rows, wild


def runs_of(mask: Mask) -> Integers:
    """Start and stop of each run of True."""
    return np.flatnonzero(np.diff(mask, prepend=False, append=False)).reshape(-1, 2)


def interpolated(samples: Floats) -> Floats:
    """Straight lines across the gaps."""
    filled, steps = samples.copy(), np.arange(len(samples))
    for channel in filled.T:
        gaps = np.isnan(channel)
        if not gaps.all():
            channel[gaps] = np.interp(steps[gaps], steps[~gaps], channel[~gaps])
    return filled


def newest_segments(records: list[Floats], samples: int) -> list[Floats]:
    """About the last `samples` rows, cut at long gaps so that any share of them holds data."""
    kept: list[Floats] = []
    for record in reversed(records):
        if samples > 0 and len(rows := _newest_complete(record, samples)):
            breaks = 1 + np.flatnonzero(np.diff(rows) > max(10, len(rows) // 25))
            pieces = [np.asarray(record[p[0] : p[-1] + 1]) for p in np.split(rows, breaks)]
            kept = [piece for piece in pieces if len(piece) > 1] + kept
            samples -= len(rows)
    return kept


def _newest_complete(record: Floats, count: int) -> Integers:
    complete, first = ~incomplete_rows(record), len(record)
    while first > 0 and (lacking := count - int(complete[first:].sum())) > 0:
        first = max(0, first - max(lacking, len(record) - first))
    return (first + np.flatnonzero(complete[first:]))[-count:]


def trailing_gap(record: Floats) -> int:
    """The rows since the last one in which all that the record ever shows was measured."""
    newest = np.isnan(record[-(1 + _SAMPLED_VALUES // record.shape[1]) :])
    return int(np.argmin((newest @ ~newest.all(axis=0))[::-1]))
