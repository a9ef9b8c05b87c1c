"""Writing series and their names so that text from a file stays text."""

from __future__ import annotations

import re
import unicodedata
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
    """A header, then the time and each variable at full precision."""
    time = "step" if frame.index.name is None else frame.index.name
    time, *names = (_FORMULA_START.sub(r"\1'", printable(name)) for name in [time, *frame.columns])
    return str(frame.to_csv(header=names, index_label=time, lineterminator="\n"))
