"""What `analyze` found, and how it is put in words."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from echofold.analysis.members import Member
from echofold.analysis.spectrum import COVERAGE
from echofold.analysis.surrogates import SurrogateTest
from echofold.selection.assessment import Assessment
from echofold.support.arrays import Floats

_VERDICTS = {
    "noise": "This is noise: no model did better than its mean.",
    "irregular": "No chaos was found.",
    "regular": "This is regular motion, not chaos.",
    "unclear": "It is unclear whether this series is chaotic.",
    "chaotic": "This series is chaotic.",
}


@dataclass(frozen=True, eq=False)
class Evidence:
    """What a verdict rests on. Steps are of `stride` samples, and values in standard units."""

    record: Floats
    stride: int
    test: SurrogateTest | None = None
    members: tuple[Member, ...] = ()

    def lines(self) -> list[str]:
        lines = []
        if self.members:
            faithful = sum(member.faithful for member in self.members)
            lines.append(f"Models that reproduce the data: {faithful} of {len(self.members)}.")
        if self.test and len(surrogates := self.test.surrogates):
            lines.append(
                f"A linear model has {np.exp(self.test.gain / 2):,.1f} times a reservoir's error; "
                f"on {len(surrogates)} surrogates, at most {np.exp(surrogates.max() / 2):.1f}."
            )
        if self.stride > 1:
            lines.append(f"The series is finely sampled, so it was averaged in {self.stride}s.")
        return lines


@dataclass(frozen=True, eq=False)
class Analysis:
    """A verdict with its figures. It holds only the exponents that the data support.

    Attributes:
        kind: "chaotic", "regular", "irregular", "noise" or "unclear".
        reason: Why, in a sentence.
        exponents: Lyapunov exponents for each unit of time, largest first.
        spread: Their standard errors, from the length of the record and the scatter of the models.
        dimension_range: For a chaotic series, where Kaplan and Yorke's dimension lies. Its top is
            infinite if the exponents give only a lower bound.
        horizon: The samples for which half of the held-out forecasts stayed valid.
    """

    kind: str
    reason: str
    dt: float
    _report: Callable[[], Assessment] = field(repr=False)
    exponents: Floats = field(default_factory=lambda: np.zeros(0))
    spread: Floats = field(default_factory=lambda: np.zeros(0))
    dimension_range: tuple[float, float] | None = None
    horizon: int | None = None
    evidence: Evidence | None = field(default=None, repr=False)

    @property
    def chaotic(self) -> bool:
        return self.kind == "chaotic"

    @property
    def ranges(self) -> Floats:
        """(exponent, 2): the ends of a range of about 95% for each.

        In chaos, models differ in the largest by a factor, so its range is even on a log scale.
        """
        margins = COVERAGE * self.spread[:, None] * [-1, 1]
        ends = self.exponents[:, None] + margins
        if self.chaotic:
            ends[0] = self.exponents[0] * np.exp(margins[0] / self.exponents[0])
        return ends

    @property
    def dimension(self) -> float | None:
        """The middle of `dimension_range`, or its bottom if it has no top."""
        ends = self.dimension_range
        return None if ends is None else ends[0] + (self.dimension_spread or 0)

    @property
    def dimension_spread(self) -> float | None:
        """Half of the width of `dimension_range`, or 0 if it has no top."""
        ends = self.dimension_range
        return None if ends is None else float(np.nan_to_num((ends[1] - ends[0]) / 2, posinf=0))

    @cached_property
    def report(self) -> Assessment:
        """The `report_` of an `AutoForecaster`, which is fitted when this is first read."""
        return self._report()

    @property
    def unit(self) -> str:
        return "step" if self.dt == 1 else "unit of time"

    def __str__(self) -> str:
        lines = [f"{_VERDICTS[self.kind]} {self.reason}".strip()]
        if len(self.exponents):
            pairs = ", ".join(map(_with_error, self.exponents, self.spread))
            lines.append(f"Lyapunov exponents, per {self.unit}: {pairs}.")
        if self.dimension_range:
            low, high = self.ranges[0]
            lines.append(f"The largest lies between {low:.3g} and {high:.3g} (95%).")
            lines.append(f"Kaplan-Yorke dimension: {_between(*self.dimension_range)}.")
            lines.append(f"Lyapunov time: {1 / (self.exponents[0] * self.dt):,.1f} steps.")
            if self.horizon:
                lines.append(f"Half of the test forecasts held for {self.horizon:,} steps or more.")
        return "\n".join(lines + (self.evidence.lines() if self.evidence else []))


def _with_error(value: float, error: float) -> str:
    """To the second digit of the error."""
    digits = int(np.clip(1 - np.floor(np.log10(max(error, 1e-12))), 0, 12))
    return f"{value:.{digits}f} ± {error:.{digits}f}"


def _between(low: float, high: float) -> str:
    """Rounded outwards."""
    digits = 2 if high - low > 0.05 else 3
    low, high = np.floor(low * 10**digits) / 10**digits, np.ceil(high * 10**digits) / 10**digits
    return f"{low:.{digits}f} to {high:.{digits}f}" if high < np.inf else f"at least {low:.2f}"
