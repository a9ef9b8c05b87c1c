"""Several series in one long table, told apart by an id in each row."""

from collections.abc import Sequence
from itertools import combinations

import pandas as pd

from echofold.io.columns import Column, of_kind
from echofold.io.table import listing
from echofold.io.vocabulary import is_id, part_named
from echofold.support import limits
from echofold.support.advice import option
from echofold.support.errors import DataError

_MOST_TRIED = 8
_FEW_SHARED = 0.2
"""Up to this share, repeated times may be slips, or the hour when summer time ends."""


def candidates(free: Sequence[Column]) -> list[Column]:
    """The columns that could be ids, those that are named so first."""
    named = [column for column in free if is_id(column.name) and _is_discrete(column)]
    texts = [column for column in of_kind("not numbers", free) if not part_named(column.name)]
    return list(dict.fromkeys(named + texts))[:_MOST_TRIED]


def _is_discrete(column: Column) -> bool:
    return column.kind == "not numbers" or column.counts_within(-(2**53), 2**53)


def found(free: Sequence[Column], stamps: pd.Series | None, resampling: bool) -> list[Column]:
    """The id columns that explain why times are repeated, or that divide a table without any."""
    likely = candidates(free)
    named = [column for column in likely if is_id(column.name)]
    if stamps is None:
        return [c for c in named if 1 < c.cells.nunique() <= len(c.cells) / 10][:1]
    index = pd.Index(stamps)  # It shows that ordered stamps are unique far quicker than counting.
    is_plain = index.is_monotonic_increasing and index.is_unique
    shared = 0 if is_plain else stamps.dropna().duplicated(keep=False).mean()
    if shared <= _FEW_SHARED:
        # Sensors that each keep their own clock share few times, but must not be averaged into one.
        return [c for c in named if (resampling or shared) and _overlap(c.cells, stamps)][:1]
    for ids in (*combinations(likely, 1), *combinations(likely, 2)):
        if _explain(ids, stamps):
            return list(ids)
    # Whole numbers under another name may as well be a part of the time, such as a half-hour.
    numeric = [c for c in of_kind("numbers", free) if _is_discrete(c) and not part_named(c.name)]
    if column := next((c for c in numeric[:_MOST_TRIED] if _explain([c], stamps)), None):
        raise DataError(
            f"Several rows have the same time, and column {listing([column])} tells them apart. "
            f"If it names separate series, pass {option('group', column.name)}. If it is a part of "
            f"the time, add it to {option('time')}. If neither, pass {option('group', 'none')}."
        )
    return []


def _explain(ids: Sequence[Column], stamps: pd.Series) -> bool:
    """Whether a few ids, and not a remark or a measurement, tell the rows of each time apart."""
    rows = pd.DataFrame(dict(enumerate([stamps, *(c.cells for c in ids)])))[stamps.notna()]
    most = len(rows) if all(is_id(c.name) for c in ids) else 2 * rows[0].value_counts().max()
    few = len(rows.iloc[:, 1:].drop_duplicates()) <= min(most, len(rows) / 2)
    return bool(few and rows.duplicated().sum() <= 0.1 * rows[0].duplicated().sum())


def _overlap(ids: pd.Series, stamps: pd.Series) -> bool:
    spans = stamps.groupby(ids, observed=True).agg(["min", "max"]).dropna().sort_values("min")
    return bool(len(spans) < len(ids) / 2 and (spans["min"] < spans["max"].shift()).any())


def labels(column: Column, filled: pd.Series) -> pd.Series:
    """The ids in a column, which must have one in every row that is `filled` with values."""
    ids = column.cells
    problem = "is no id. Give each row one that is not empty, nor a word for a gap like NA."
    column.refuse(ids.isna() & filled, problem)
    if ids.dtype.kind == "f" and (ids.dropna() % 1 == 0).all():
        return ids.astype("Int64")
    return ids if ids.dtype.kind in "iuf" else ids.astype(str).str.strip().where(ids.notna())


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
