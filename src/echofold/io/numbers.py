"""Numbers and gaps as people spell them."""

import math
import re
import unicodedata
from collections.abc import Sequence
from itertools import zip_longest

import numpy as np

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
    points = (_needs(".", cell) for cell in cells if "." in cell or cell.count(",") > 1)
    if commas or any(points):
        return "," if commas and commas > sum(points) else "."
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
