"""Forecasting the series of a long table, each from its own last sample."""

from __future__ import annotations

from collections import defaultdict
from typing import TYPE_CHECKING

from echofold import io
from echofold.cli.terminal import say

if TYPE_CHECKING:
    import pandas as pd

    Batch = tuple[pd.DataFrame, pd.DataFrame | None, pd.DataFrame | None]


def batches(
    series: pd.DataFrame, past: pd.DataFrame | None, future: pd.DataFrame | None
) -> list[Batch]:
    """The ids that can share a model, with their known inputs. The most numerous come last.

    A model learns from the times that all its variables have, and goes on from the last of them.
    So ids go together if they end together, and none is under half as long as another.
    """
    depth = len(series.attrs["group"])
    filled = series.notna().T.groupby(_ids(series, depth), sort=False).any().T
    rows = filled.to_numpy()
    starts, stops = rows.argmax(axis=0), len(rows) - rows[::-1].argmax(axis=0)
    alike = defaultdict(list)
    for n, (start, stop) in enumerate(zip(starts, stops, strict=True)):
        longest = stop - starts[stops == stop].min()
        alike[stop, int(longest // (stop - start)).bit_length()].append(n)
    if len(alike) > 1:
        say(f"The series cover different times, so {len(alike):,} models are fitted.")
    found: list[Batch] = []
    for (stop, _), members in sorted(alike.items(), key=lambda item: len(item[1])):
        ids, span = filled.columns[members], slice(starts[members].min(), stop)
        own = series.loc[:, _ids(series, depth).isin(ids)].iloc[span]
        if past is None or future is None:
            found.append((own, None, None))
        else:
            known = past.columns[_ids(past, depth).isin(ids)]
            found.append((own, past[known].iloc[span], future.reindex(columns=known)))
    return found


def in_long_form(results: list[list[pd.DataFrame]], series: pd.DataFrame) -> list[pd.DataFrame]:
    """Each batch's tables as one long table of each kind, with the ids in the file's order."""
    import pandas as pd

    variables, group = series.attrs["variables"], series.attrs["group"]
    order, tables = _ids(series, len(group)).unique(), []
    for parts in zip(*results, strict=True):
        rows = pd.concat(io.long_form(part, variables, group).dropna(how="all") for part in parts)
        ids = rows.index.droplevel(list(range(parts[0].index.nlevels)))  # The time, and any path.
        places = order.get_indexer(ids.to_flat_index())
        tables.append(rows.iloc[places.argsort(kind="stable")])
    return tables


def _ids(frame: pd.DataFrame, depth: int) -> pd.Index:
    columns = frame.columns
    return (columns.droplevel(0) if columns.nlevels > depth else columns).to_flat_index()
