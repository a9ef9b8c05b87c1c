"""How well the chosen model forecasts data that had no part in choosing it, in plain words."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from echofold.selection.scores import Backtest
from echofold.support.arrays import Floats

OURS = "echofold"
TESTED_FROM = 0.8

# Squared errors must fall below this share of a baseline's to count as beating it.
_BEATS = 0.9


@dataclass(frozen=True, eq=False)
class Assessment:
    """Scores on the last fifth of the training data. Errors are in standard deviations.

    Attributes:
        forecastable: False if not even the first steps beat the mean.
        trusted_steps: After this many, half of the forecasts have had a squared error above 0.4 of
            the variance, and so has their mean.
        at_least: Whether the test data ended before that happened.
        steps: The length of forecast that `errors` covers.
        errors: The RMS error over those steps, of the model ("echofold") and of each baseline.
        errors_by_lead: The same at each lead time.
        chosen: What the model consists of.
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

    @classmethod
    def of(cls, tests: dict[str, Backtest], steps: int | None, **facts: Any) -> Self:
        """From backtests by name. `steps` is the user's horizon, if any."""
        squares = {name: _mean_square_by_lead(found) for name, found in tests.items()}
        ours, trusted = squares[OURS], _median_valid_steps(tests[OURS])
        # Noise trips single forecasts at once, though the signal under it is followed for long.
        trusted = max(trusted, int(np.logical_and.accumulate(ours <= 0.4).sum()))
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

    def __str__(self) -> str:
        rivals = ", ".join(f"{name} {e:.2g}" for name, e in self.errors.items() if name != OURS)
        return "\n".join(
            [
                self.verdict(),
                f"Error over {_count(self.steps)}, in standard deviations: "
                f"{self.errors[OURS]:.2g}. Baselines: {rivals}.",
                f"Chosen: {self.chosen}.",
                f"Measured on the last {self.test_samples:,} samples, which did not choose it.",
            ]
        )

    def verdict(self) -> str:
        if not self.forecastable:
            return "This series cannot be forecast: nothing was found that beats its mean."
        if self.errors[OURS] ** 2 > _BEATS * self.errors["persistence"] ** 2:
            return (
                "This series cannot be forecast much better than by repeating its last value, "
                f"which holds for {self._trust()}."
            )
        return f"Trust the forecast for {self._trust()}."

    def _trust(self) -> str:
        return f"{'at least' if self.at_least else 'about'} {_count(self.trusted_steps)}"


def _count(steps: int) -> str:
    return f"{steps:,} step{'s' * (steps != 1)}"


def _mean_square_by_lead(test: Backtest) -> Floats:
    """Up to the last lead time that a quarter of the forecasts have truth for."""
    counts = (~np.isnan(test.errors)).sum(axis=(0, 2))
    steps = 1 + np.flatnonzero(counts >= counts.max() / 4)[-1] if counts.any() else 1
    return test.nrmse_by_lead()[:steps] ** 2


def _median_valid_steps(test: Backtest) -> int:
    """Kaplan and Meier's median, since a forecast may still be valid where its truth ends."""
    known = ~np.isnan(test.errors).all(axis=2)
    lengths = (known * np.arange(1, known.shape[1] + 1)).max(axis=1)
    valid = test.valid_steps()
    leads = np.arange(lengths.max())[:, None]
    at_risk = ((valid >= leads) & (lengths > leads)).sum(axis=1)
    failing = ((valid == leads) & (lengths > leads)).sum(axis=1)
    return int(np.count_nonzero(np.cumprod(1 - failing / np.maximum(at_risk, 1)) > 0.5))
