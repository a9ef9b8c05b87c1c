"""The result of a comparison: raw scores, and the tables that follow from them."""

from dataclasses import dataclass
from itertools import combinations
from typing import Any

import numpy as np
import pandas as pd

from echofold.studies.documents import rounded, span, table
from echofold.studies.protocols import DIRECTIONS
from echofold.studies.statistics import estimate, holm
from echofold.support.arrays import Floats, Integers


@dataclass(frozen=True, eq=False, repr=False)
class Comparison:
    """What `ef.compare` measured. Printing it gives Markdown tables.

    Example:
        >>> import echofold as ef
        >>> result = ef.compare(["mean", "linear"], "lorenz", 20, seeds=2, origins=3, train=500)
        >>> result.scores["linear"].shape, len(result.pairs)
        ((2, 3), 1)
    """

    scores: dict[str, Floats]  # For each model, (seed, origin).
    settings: dict[str, dict[str, Any]]  # What tuning chose, as `set_params` takes it.
    origins: Integers
    blocks: int  # How many of the origins count as independent.
    metric: str
    steps: int
    level: float

    @property
    def summary(self) -> pd.DataFrame:
        """Means and intervals, best first. `cut_off` is the share of forecasts valid throughout."""
        rows = {}
        for name, scores in self.scores.items():
            found = estimate(scores, self.blocks)
            cut_off = np.mean(scores == self.steps) if self.metric == "valid_steps" else 0.0
            rows[name] = found.mean, *found.interval(self.level), cut_off
        frame = pd.DataFrame.from_dict(rows, "index", columns=["mean", "low", "high", "cut_off"])
        return frame.sort_values("mean", ascending=DIRECTIONS[self.metric] < 0, kind="stable")

    @property
    def pairs(self) -> pd.DataFrame:
        """Each difference, with the better model first, and its p before and after Holm's."""
        rows = []
        for first, second in combinations(self.summary.index, 2):
            found = estimate(self.scores[first] - self.scores[second], self.blocks)
            rows.append((first, second, found.mean, *found.interval(self.level), found.p_value()))
        frame = pd.DataFrame(rows, columns=["first", "second", "difference", "low", "high", "p"])
        return frame.assign(p_holm=holm(frame["p"].tolist()))

    def __repr__(self) -> str:
        seeds, origins = next(iter(self.scores.values())).shape
        protocol = f"{seeds} seeds; {origins} origins of {self.steps:,} steps."
        if self.blocks < origins:
            protocol += f" Their windows overlap, so they count as {self.blocks}."
        interval = f"{100 * self.level:g}% interval"
        means = [
            [row.Index, rounded(row.mean, 4), span((row.low, row.high)), f"{row.cut_off:.0%}"]
            for row in self.summary.itertuples()
        ]
        pairs = [
            [r.first, r.second, rounded(r.difference), span((r.low, r.high)), f"{r.p_holm:.2g}"]
            for r in self.pairs.itertuples()
        ]
        shown = 4 if self.metric == "valid_steps" else 3
        header = ["Model", f"Mean {self.metric}", interval, "Valid to the end"][:shown]
        parts = [protocol, table(header, [row[:shown] for row in means])]
        parts.append(table(["Model", "Minus", "Difference", interval, "p (Holm)"], pairs))
        if tuned := [(name, _listed(chosen)) for name, chosen in self.settings.items() if chosen]:
            parts.append(table(["Model", "Tuned settings"], tuned))
        return "\n\n".join(parts)


def _listed(settings: dict[str, Any]) -> str:
    return ", ".join(f"{path}={value:.3g}" for path, value in settings.items())
