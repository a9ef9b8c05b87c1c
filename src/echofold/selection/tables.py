"""The scores of backtests as aligned text."""

import math
from collections.abc import Mapping

_COLUMNS = {
    "crps": ("CRPS", "#.3g"),
    "mase": ("MASE", "#.3g"),
    "cover_90": ("90% cover", ".0%"),
    "nrmse": ("NRMSE", "#.3g"),
    "median_valid_steps": ("valid steps", ",.0f"),
}


def aligned(summaries: Mapping[str, Mapping[str, float]]) -> str:
    """A row for each name's `Backtest.summary`, with a dash for a score that it lacks."""
    rows = [["", *(heading for heading, _ in _COLUMNS.values())]]
    for name, scores in summaries.items():
        rows.append([name, *(_cell(scores[key], style) for key, (_, style) in _COLUMNS.items())])
    first, *widths = (max(map(len, column)) for column in zip(*rows, strict=True))
    return "\n".join(
        "  ".join([name.ljust(first), *map(str.rjust, cells, widths)]) for name, *cells in rows
    )


def _cell(value: float, style: str) -> str:
    return "-" if math.isnan(value) else format(value, style).rstrip(".")
