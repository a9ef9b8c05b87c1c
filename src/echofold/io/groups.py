"""Several series in one long table, told apart by an id in each row."""

from collections.abc import Sequence
from itertools import combinations

import pandas as pd

from echofold.io import vocabulary
from echofold.io.columns import Columns
from echofold.io.table import Table, listing
from echofold.support import limits
from echofold.support.advice import option
from echofold.support.errors import DataError

_MOST_TRIED = 8
_FEW_SHARED = 0.2
"""Up to this share, repeated times may be slips, or the hour when summer time ends."""


def candidates(columns: Columns, free: Sequence[str]) -> list[str]:
    """The columns that could be ids, those that are named so first."""
    named = [n for n in free if vocabulary.is_id(n) and _is_discrete(columns, n)]
    texts = [n for n in columns.of_kind("not numbers", free) if not vocabulary.part_named(n)]
    return list(dict.fromkeys(named + texts))[:_MOST_TRIED]


def _is_discrete(columns: Columns, name: str) -> bool:
    return columns.kinds[name] == "not numbers" or columns.counts_within(name, -(2**53), 2**53)


def found(
    columns: Columns, free: Sequence[str], stamps: pd.Series | None, resampling: bool
) -> list[str]:
    """The id columns that explain why times are repeated, or that divide a table without any."""
    cells, likely = columns.table.cells, candidates(columns, free)
    named = [name for name in likely if vocabulary.is_id(name)]
    if stamps is None:
        return [name for name in named if 1 < cells[name].nunique() <= len(cells) / 10][:1]
    shared = _shared(stamps)
    if shared <= _FEW_SHARED:
        # Sensors that each keep their own clock share few times, but must not be averaged into one.
        suspects = named if resampling or shared else ()
        return [name for name in suspects if _overlap(cells[name], stamps)][:1]
    for ids in (*combinations(likely, 1), *combinations(likely, 2)):
        if _explain(cells[list(ids)], stamps):
            return list(ids)
    # Whole numbers under another name may as well be a part of the time, such as a half-hour.
    numeric = [n for n in columns.of_kind("numbers", free) if _is_discrete(columns, n)]
    for name in [n for n in numeric if not vocabulary.part_named(n)][:_MOST_TRIED]:
        if _explain(cells[[name]], stamps):
            raise DataError(
                f"Several rows have the same time, and column {listing([name])} tells them apart. "
                f"If it names separate series, pass {option('group', name)}. If it is a part of "
                f"the time, add it to {option('time')}. If neither, pass {option('group', 'none')}."
            )
    return []


def _shared(stamps: pd.Series) -> float:
    """The share of the rows whose time another row has too."""
    index = pd.Index(stamps)
    if index.is_monotonic_increasing and index.is_unique:  # Far quicker than counting.
        return 0
    return float(stamps.dropna().duplicated(keep=False).mean())


def _explain(ids: pd.DataFrame, stamps: pd.Series) -> bool:
    """Whether a few ids, and not a remark or a measurement, tell the rows of each time apart."""
    rows = pd.concat([stamps, ids], axis="columns", ignore_index=True)[stamps.notna()]
    count, named = len(ids.drop_duplicates()), all(map(vocabulary.is_id, ids.columns))
    few = count <= (
        len(rows) / 2 if named else min(len(rows) / 2, 2 * rows[0].value_counts().max())
    )
    return bool(few and rows.duplicated().sum() <= 0.1 * rows[0].duplicated().sum())


def _overlap(ids: pd.Series, stamps: pd.Series) -> bool:
    spans = stamps.groupby(ids, observed=True).agg(["min", "max"]).dropna().sort_values("min")
    return bool(len(spans) < len(ids) / 2 and (spans["min"] < spans["max"].shift()).any())


def labels(table: Table, names: Sequence[str], filled: pd.Series) -> list[pd.Series]:
    """The id columns, each of which must have an id in every row that is `filled` with values."""
    found = []
    for name in names:
        ids = table.cells[name]
        if (lacking := ids.isna() & filled).any():
            problem = "is no id. Give each row one that is not empty, nor a word for a gap like NA."
            raise table.fault(name, lacking, problem)
        if ids.dtype.kind == "f" and (ids.dropna() % 1 == 0).all():
            ids = ids.astype("Int64")
        found.append(ids if ids.dtype.kind in "iuf" else ids.astype(str).str.strip())
    return found


def side_by_side(frame: pd.DataFrame) -> pd.DataFrame:
    """Rows under a time and ids as a column for each variable and id, in the file's order."""
    ids = frame.index.droplevel(0).unique()
    times = len(frame.index.unique(0))
    count = len(ids) * frame.shape[1]
    if count > limits.VARIABLES or 8 * count * times > 2**30:
        raise DataError(
            f"The table has {count:,} series over {times:,} times. The limit is "
            f"{limits.VARIABLES:,} series, and 1 GiB. Keep the rows of fewer ids."
        )
    keys = ids if ids.nlevels > 1 else [(key,) for key in ids]
    order = [(name, *key) for name in frame.columns for key in keys]
    wide = frame.unstack(list(range(1, frame.index.nlevels)))[order]
    return wide.dropna(axis="columns", how="all")
