"""Numbers and gaps as people spell them."""

import math
import re
import unicodedata
from collections.abc import Sequence
from itertools import islice, zip_longest

import numpy as np
import pandas as pd

from echofold.io.table import Table
from echofold.support.advice import option
from echofold.support.arrays import Floats
from echofold.support.errors import DataError

SPREADSHEET_ERRORS = ("#N/A", "#NV", "#DIV/0!", "#VALUE!", "#REF!", "#NUM!", "#NAME?", "#NULL!")
_GAP_WORDS = ("NaN", "-NaN", "NA", "N/A", "n.a.", "<NA>", "NaT", "null", "None", "missing")
GAPS = frozenset(
    spelling
    for word in ("", "-", "--", "–", "—", ".", "?", *_GAP_WORDS, *SPREADSHEET_ERRORS)
    for spelling in (word, word.lower(), word.upper(), word.title())
) | {"MM", "---", *("*" * count for count in range(1, 16))}  # Fortran fills a field with stars.
_NO_NUMBER = re.compile(r"\d[-/:]\d|\.\d+,\S*\.|,-")
_SIGNS = re.compile(r"^([-+(]?)[$€£¥] ?| ?[$€£¥%]$")

# For each decimal mark: digits, plain or grouped in thousands, then a fraction and an exponent.
_SPELLING = {
    mark: re.compile(
        rf"[+-]?(?=[{mark}]?\d)(\d*|[1-9]\d{{0,2}}([{group} '’]\d{{3}})+)([{mark}]\d*)?"
        r"([eEdD][+-]?\d+)?"
    )
    for mark, group in (".,", ",.")
}
_TO_PYTHON = {
    ".": str.maketrans("dD", "ee", ", '’"),
    ",": str.maketrans("dD,", "ee.", ". '’"),
}


def parse(cell: str, decimal: str) -> float | None:
    """The number in a cell: NaN for a gap, and None for anything else."""
    text = unicodedata.normalize("NFKC", cell).strip().replace("−", "-")
    if text in GAPS:
        return math.nan
    text = _SIGNS.sub(r"\1", text)
    if text.endswith("-") or (text.startswith("(") and text.endswith(")")):
        text = "-" + text[:-1].removeprefix("(")
    if _SPELLING[decimal].fullmatch(text):
        return float(text.translate(_TO_PYTHON[decimal]))
    return math.inf if text.lower().lstrip("+-") in ("inf", "infinity") else None


def is_number(cell: str) -> bool:
    """Whether a cell holds a number under either decimal mark."""
    if cell.strip() in GAPS:
        return False
    if _SPELLING["."].fullmatch(cell):
        return True
    # Dates and whole lines are most of what is asked about, and are ruled out at a glance.
    return not _NO_NUMBER.search(cell) and any(parse(cell, mark) is not None for mark in ",.")


def decimal_mark(rows: Sequence[Sequence[str]]) -> str:
    """The mark that most cells need, or an error if 1,234 could be meant either way."""
    cells = {cell for row in rows for cell in row}
    # Only a comma, or points between thousands, can call for a decimal comma.
    commas = sum(_needs(",", cell) for cell in cells if "," in cell or cell.count(".") > 1)
    points = (cell for cell in cells if ("." in cell or cell.count(",") > 1) and _needs(".", cell))
    if next(islice(points, max(commas - 1, 0), None), None):  # As many as commas are enough.
        return "."
    if commas:
        return ","
    for column in zip_longest(*rows, fillvalue=""):
        marked = [cell for cell in column if re.search("[.,]", cell) and is_number(cell)]
        # 1.234 is usually a fraction, but hardly so in a column that also holds 987.
        if marked and ("," in marked[0] or any(re.fullmatch(r"-?\d{3}", c) for c in column)):
            raise DataError(
                f"The mark in {marked[0]!r} could be for decimals or thousands. "
                f"Name the decimal mark: {option('decimal', ',')} or {option('decimal', '.')}"
            )
    return "."


def _needs(mark: str, cell: str) -> bool:
    return parse(cell, mark) is not None and parse(cell, "," if mark == "." else ".") is None


def are_whole(values: Floats) -> bool:
    """Whether no value has a fraction. Gaps do not count."""
    # Most columns show a fraction at once.
    return not any((np.floor(part) < part).any() for part in (values[:100], values))


def holds_numbers(cells: pd.Series) -> bool:
    """Whether a column is meant as numbers, even if a few of its cells are not."""
    if cells.dtype.kind in "iufcbMm":
        return cells.dtype.kind in "iuf"
    texts = sample(cells)
    return 2 * sum(map(is_number, texts)) >= len(texts) > 0


def sample(cells: pd.Series) -> list[str]:
    """Up to about 200 filled cells from all along a column."""
    spread = cells.iloc[:: len(cells) // 2000 + 1].dropna()
    filled = spread if len(spread) > 20 else cells.dropna()
    texts = (str(cell).strip() for cell in filled.iloc[:: len(filled) // 200 + 1])
    return [text for text in texts if text not in GAPS]


def loosely(table: Table, name: str) -> pd.Series:
    """A column as numbers, with NaN for whatever is not one."""
    cells = table.cells[name]
    if cells.dtype.kind in "iufb":
        return cells.astype(np.float64)
    if cells.dtype.kind in "Mm":
        return pd.Series(np.nan, cells.index)
    places, spellings = cells.factorize()
    values = np.array([*(parse(str(cell), table.decimal) for cell in spellings), None], np.float64)
    return pd.Series(values[places], cells.index, name=name)


def strictly(table: Table, name: str, values: pd.Series, missing: Sequence[str] = ()) -> pd.Series:
    """The `values` that `loosely` gave, with `missing` as gaps, or an error about a bad cell."""
    cells = table.cells[name]
    if cells.dtype.kind not in "iufb":
        unread = cells[values.isna() & cells.notna()].astype(str).str.strip()
        if (wrong := ~unread.isin(GAPS.union(missing))).any():
            advice = f"Correct it, name it as a gap with {option('missing')}, or choose other "
            advice += f"{option('columns')}."
            raise table.fault(name, wrong, f"is not a number. {advice}")
    # In single precision, -999.9 equals only the same marker in single precision.
    stored = np.float32 if cells.dtype == np.float32 else np.float64
    for marker in missing:
        if (number := parse(marker, table.decimal) or parse(marker, ".")) is not None:
            marked = np.isinf(values) if math.isinf(number) else values == float(stored(number))
            values = values.mask(marked)
    if np.isinf(values.to_numpy()).any():
        advice = f"Correct it, or make it a gap with {option('missing', 'inf')}."
        raise table.fault(name, np.isinf(values), f"is not finite. {advice}")
    return values
