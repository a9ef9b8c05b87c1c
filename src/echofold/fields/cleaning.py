"""A fill value that no one declared, which would swamp the scale of a field."""

import warnings

import numpy as np

from echofold.data.spooling import row_blocks, spooled
from echofold.fields.units import Climatology
from echofold.support.arrays import Floats
from echofold.support.errors import DataWarning

_WILD = 20  # Times the range of all other values.
_SAMPLED_ROWS = 20


def cleaned(record: Floats) -> tuple[Floats, Climatology]:
    """With NaN for the least or the greatest value if it lies far from all others."""
    climate = Climatology.of(record)
    live, sample = climate.live, record[:: 1 + len(record) // _SAMPLED_ROWS]
    ends = [climate.cells.low[live].min(), climate.cells.high[live].max()]
    # The sample rules most out, and spares a pass over the record.
    wild = _far(_far(ends, sample, live, ends), record, live, ends)
    if not wild:
        return record, climate
    warnings.warn(
        f"The value {wild[0]:g} is far outside all others, so it is taken for a gap. If it marks "
        "one, make it NaN or declare it as the _FillValue.",
        DataWarning,
        stacklevel=3,
    )
    blocks = (np.where(np.isin(record[r], wild), np.nan, record[r]) for r in row_blocks(record))
    record = spooled(blocks, record.shape)
    return record, Climatology.of(record)


def _far(values: list[float], rows: Floats, live: np.ndarray, ends: list[float]) -> list[float]:
    """Those of the values that lie far from everything between the ends."""
    low, high = np.inf, -np.inf
    for span in row_blocks(rows) if values else ():
        block = rows[span][:, live]
        inner = block[(block > ends[0]) & (block < ends[1])]
        low, high = inner.min(initial=low), inner.max(initial=high)
    return [v for v in values if high > low and max(low - v, v - high) > _WILD * (high - low)]
