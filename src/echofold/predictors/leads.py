"""Tables over lead time, in bands that widen as errors at nearby leads grow more alike."""

import numpy as np

from echofold.support.arrays import Floats, Integers


def bands(steps: int, growth: float) -> Integers:
    """Their edges, from 0 to `steps`."""
    count = 2 + int(np.log(steps) / np.log(growth))
    return np.unique(np.append(0, np.geomspace(1, steps, count).round().astype(int)))


def middles(edges: Integers) -> Floats:
    return (edges[:-1] + 1 + edges[1:]) / 2


def along_leads(leads: Floats, table: Floats, steps: int) -> Floats:
    """A row for each step from 1, between the table's rows at `leads`, and level beyond them."""
    row = np.interp(np.arange(1, steps + 1), leads, np.arange(len(leads)))
    before = row.astype(int)
    share = (row - before).reshape(-1, *[1] * (table.ndim - 1))
    return table[before] + share * (table[np.minimum(before + 1, len(table) - 1)] - table[before])
