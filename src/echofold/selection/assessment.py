"""How well the chosen model forecasts data that had no part in choosing it, in plain words."""

from dataclasses import dataclass, replace
from datetime import timedelta
from typing import Any, Self

import numpy as np

from echofold.data.cleaning import trailing_gap
from echofold.selection.scores import Backtest
from echofold.support.arrays import Floats

OURS = "echofold"
TESTED_FROM = 0.8

# Squared errors must fall below this share of a baseline's to count as beating it.
_BEATS = 0.9
_SECONDS = {"years": 31_557_600, "months": 2_629_800, "days": 86_400, "hours": 3600, "minutes": 60}


@dataclass(frozen=True, eq=False)
class Assessment:
    """Scores on the last fifth of the training data. Errors are in standard deviations.

    Attributes:
        forecastable: False if not even the first steps beat the mean.
        trusted_steps: Up to this many, most forecasts keep their squared error below 0.4 of the
            variance, or else their mean does, with a standard error to spare.
        at_least: Whether the test data ended before that happened.
        steps: The length of forecast that `errors` covers.
        errors: The RMS error over those steps, of the model ("echofold") and of each baseline.
        errors_by_lead: The same at each lead time.
        chosen: What the model consists of.
        gap: The empty rows at the end of the series, which have used up as many trusted steps.
    """

    forecastable: bool
    trusted_steps: int
    at_least: bool
    steps: int
    errors: dict[str, float]
    errors_by_lead: dict[str, Floats]
    chosen: str
    test_samples: int
    trials: int
    gap: int = 0
    tested_steps: int | None = None  # The trusted steps before any gap.
    step: float | None = None  # Between samples, in seconds if they are `dated`.
    dated: bool = False

    @classmethod
    def of(cls, tests: dict[str, Backtest], steps: int | None, **facts: Any) -> Self:
        """From backtests by name. `steps` is the user's horizon, if any."""
        squares = {name: _mean_square_by_lead(found) for name, found in tests.items()}
        ours = squares[OURS]
        # Long forecasts overlap, so fewer are independent, and fresh data may be less kind.
        independent = facts["test_samples"] / np.arange(1, tests[OURS].truth.shape[1] + 1)
        doubt = np.clip(independent, 4, max(4, len(tests[OURS].origins))) ** -0.5
        trusted = _median_valid_steps(tests[OURS], doubt)
        # Noise trips single forecasts at once, though the signal under it is followed for long.
        trusted = max(
            trusted, int(np.logical_and.accumulate(ours * (1 + doubt[: len(ours)]) <= 0.4).sum())
        )
        forecastable = bool(np.any(ours[:3] <= _BEATS * squares["mean"][:3]))
        steps = min(steps or max(trusted, 10), len(ours))
        return cls(
            forecastable=forecastable,
            trusted_steps=trusted * forecastable,
            at_least=forecastable and trusted >= len(ours),
            steps=steps,
            errors={name: float(np.sqrt(curve[:steps].mean())) for name, curve in squares.items()},
            errors_by_lead={name: np.sqrt(curve) for name, curve in squares.items()},
            **facts,
        )

    @property
    def trusted_time(self) -> timedelta | float | None:
        """The trusted steps as a span of the data's own time axis, if they have one."""
        span = self.step and self.step * self.trusted_steps
        return timedelta(seconds=span) if self.dated and span is not None else span

    def timed(self, timeline: Any) -> Self:
        if timeline is None or getattr(timeline, "numbers_rows", False):
            return self
        if getattr(timeline, "step", None):
            return replace(self, step=timeline.step)
        # Months, weekends and nights make steps uneven.
        stamps = timeline.following(min(max(self.trusted_steps, 24), 500) + 1)
        stamps = stamps.to_timestamp() if hasattr(stamps, "to_timestamp") else stamps
        return replace(
            self, step=(stamps[-1] - stamps[0]).total_seconds() / (len(stamps) - 1), dated=True
        )

    def after(self, values: Floats, continued: bool = False) -> Self:
        """For a forecast that follows these rows, which may have `continued` the earlier ones."""
        tested, gap = self.tested_steps or self.trusted_steps, trailing_gap(values)
        gap += self.gap * (continued and gap == len(values))
        return replace(self, trusted_steps=max(0, tested - gap), gap=gap, tested_steps=tested)

    def __str__(self) -> str:
        rivals = ", ".join(f"{name} {e:.2g}" for name, e in self.errors.items() if name != OURS)
        return "\n".join(
            [
                self.verdict(),
                f"Error over {_count(self.steps)}, in standard deviations: "
                f"{self.errors[OURS]:.2g}. Baselines: {rivals}.",
                f"Chosen: {self.chosen}.",
                f"Measured on the last {self.test_samples:,} samples, held out from its fit.",
            ]
        )

    def verdict(self) -> str:
        if not self.forecastable:
            return "This series cannot be forecast: nothing was found that beats its mean."
        if self.gap:
            left = self._trust() if self.trusted_steps else "0 steps"
            return (
                f"The last {self.gap:,} rows are empty, which leaves {left} to trust. From data, a "
                f"forecast holds for {self.tested_steps:,}."
            )
        if self.errors[OURS] ** 2 > _BEATS * self.errors["persistence"] ** 2:
            return (
                "This series cannot be forecast much better than by repeating its last value, "
                f"which holds for {self._trust()}."
            )
        return f"Trust the forecast for {self._trust()}."

    def _trust(self) -> str:
        time = f" ({_in_words(self.trusted_time)})" if self.trusted_time else ""
        return f"{'at least' if self.at_least else 'about'} {_count(self.trusted_steps)}{time}"


def _in_words(span: timedelta | float) -> str:
    if not isinstance(span, timedelta):
        return f"{span:.3g} on the time axis"
    seconds = span.total_seconds()
    unit = next((name for name, size in _SECONDS.items() if seconds >= 2 * size), "seconds")
    return f"{seconds / _SECONDS.get(unit, 1):.3g} {unit}"


def _count(steps: int) -> str:
    return f"{steps:,} step{'s' * (steps != 1)}"


def _mean_square_by_lead(test: Backtest) -> Floats:
    """Up to the last lead time that a quarter of the forecasts have truth for."""
    counts = (~np.isnan(test.errors)).sum(axis=(0, 2))
    steps = 1 + np.flatnonzero(counts >= counts.max() / 4)[-1] if counts.any() else 1
    return test.nrmse_by_lead()[:steps] ** 2


def _median_valid_steps(test: Backtest, doubt: Floats) -> int:
    """Kaplan and Meier's median, since a forecast may still be valid where its truth ends."""
    known = ~np.isnan(test.errors).all(axis=2)
    lengths = (known * np.arange(1, known.shape[1] + 1)).max(axis=1)
    valid = test.valid_steps()
    leads = np.arange(lengths.max())[:, None]
    at_risk = ((valid >= leads) & (lengths > leads)).sum(axis=1)
    failing = ((valid == leads) & (lengths > leads)).sum(axis=1)
    holding = np.cumprod(1 - failing / np.maximum(at_risk, 1)) > (1 + doubt[: len(leads)]) / 2
    return int(np.logical_and.accumulate(holding).sum())
