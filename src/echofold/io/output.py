"""Writing series and their names so that text from a file stays text."""

from __future__ import annotations

import re
import unicodedata
from collections.abc import Sequence
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import pandas as pd

# Spreadsheets in many countries split a line at semicolons, so a cell can begin there too.
_FORMULA_START = re.compile(r"(^|;)(?=[\s\"]*[=+\-@＝＋－＠])")


def printable(name: object) -> str:
    """`name` with control and invisible characters spelled out, as in a Python string."""
    hidden = ("Cc", "Cf", "Cs", "Zl", "Zp")
    return "".join(
        ascii(letter)[1:-1] if unicodedata.category(letter) in hidden else letter
        for letter in str(name)
    )


def to_csv(frame: pd.DataFrame) -> str:
    """A header, then the time, any ids and each variable at full precision."""
    keys = ["step" if name is None else name for name in frame.index.names]
    table = frame.rename_axis(range(len(keys))).set_axis(range(-frame.shape[1], 0), axis="columns")
    table = table.reset_index()
    for key in range(len(keys)):
        if table[key].dtype.kind == "O" and isinstance(next(iter(table[key]), None), str):
            table[key] = table[key].map(_as_text)
    names = [_as_text(name) for name in (*keys, *frame.columns)]
    return str(table.to_csv(header=names, index=False, lineterminator="\n"))


def long_form(frame: pd.DataFrame, variables: Sequence[str], group: Sequence[str]) -> pd.DataFrame:
    """A frame that has a column for each id, as `read` gives it, with a row for each instead."""
    import pandas as pd

    if frame.columns.nlevels == len(group):
        frame = pd.concat({variables[0]: frame}, axis="columns")
    frame = frame.rename_axis(columns=[None, *group])
    rows = frame.stack(list(range(1, len(group) + 1)), future_stack=True)
    series, _ = rows.index.droplevel(0).factorize()
    return rows.iloc[series.argsort(kind="stable")]


def _as_text(name: object) -> str:
    return _FORMULA_START.sub(r"\1'", printable(name))
