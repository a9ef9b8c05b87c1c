"""What no model should be misled by: fill values, spikes, and long segments with no data."""

from collections.abc import Callable

import numpy as np

from echofold.data import markers
from echofold.data.series import Schema
from echofold.data.spooling import incomplete_rows, row_blocks, spooled
from echofold.support.arrays import Floats, Integers, Mask
from echofold.support.errors import DataWarning, warn

# A wild value lies this many times the usual range outside it.
_WILD = 20
_SAMPLED_VALUES = 100_000


def without_fill_values(record: Floats, schema: Schema) -> Floats:
    """With NaN for a marker such as −9999 that no one declared, and a warning."""
    cleaned, first = _without(
        record, schema, lambda values, rows, _: markers.are_usual(values[rows])
    )
    if first:
        where = f"row {first[0]} of {'cell' if schema.one_quantity else 'variable'} {first[1] + 1}"
        warn(
            f"The value {record[first]:g} at {where} is far outside all others, so it and any like "
            "it are taken for gaps. If it marks one, make it NaN.",
            DataWarning,
        )
    return cleaned


def without_spikes(record: Floats, schema: Schema) -> Floats:
    """With NaN for isolated spikes. Glitches or not, they say nothing of the dynamics."""
    return _without(record, schema, _is_isolated)[0]


def _without(
    record: Floats, schema: Schema, is_wild: Callable[[Floats, slice, Floats], Mask]
) -> tuple[Floats, tuple[int, int] | None]:
    """Less the values that lie far out and pass a test, and the place of the first of them."""
    values = record[:, : schema.variables]
    usual = _usual_range(values, schema.one_quantity)

    def wild(rows: slice) -> Mask:
        far = _outside(values[rows], usual, _WILD)
        return far & is_wild(values, rows, usual) if far.any() else far

    if (first := next((rows for rows in row_blocks(values) if wild(rows).any()), None)) is None:
        return record, None
    inputs, (row, column) = (
        [(0, 0), (0, record.shape[1] - schema.variables)],
        np.argwhere(wild(first))[0],
    )
    blocks = (np.where(np.pad(wild(r), inputs), np.nan, record[r]) for r in row_blocks(values))
    return spooled(blocks, record.shape), (first.start + row, column)


def _usual_range(values: Floats, one_quantity: bool) -> Floats:
    """Of the middle 98% of the distinct values, so that a marker counts once however often used.

    The cells of a field share one.
    """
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


def _outside(values: Floats, usual: Floats, ranges: float) -> Mask:
    return np.maximum(usual[0] - values, values - usual[1]) > ranges * (usual[1] - usual[0])


def _is_isolated(values: Floats, rows: slice, usual: Floats) -> Mask:
    """A real peak has flanks, and a real level lasts."""
    first, stop, _ = rows.indices(len(values))
    ends = [(first == 0, stop == len(values)), (0, 0)]
    around = np.pad(_outside(values[max(0, first - 1) : stop + 1], usual, 0.5), np.array(ends, int))
    return ~(around[:-2] | around[2:])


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


def trailing_gap(values: Floats) -> int:
    """The rows since the last in which anything was measured."""
    for count in 1, len(values):
        if (measured := np.flatnonzero(~np.isnan(values[-count:]).all(axis=1))).size:
            return count - 1 - int(measured[-1])
    return len(values)
