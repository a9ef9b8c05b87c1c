"""Is a series chaotic, and how far can it be predicted?"""

from dataclasses import dataclass
from typing import Any, cast

import numpy as np

from echofold.auto.forecaster import AutoForecaster
from echofold.data.lyapunov import kaplan_yorke
from echofold.predictors.ensemble import Ensemble
from echofold.predictors.exponents import Exponents
from echofold.selection.assessment import Assessment
from echofold.support import checks
from echofold.support.arrays import Floats

_STEPS = 60_000

# To count as positive, an exponent must be this many standard errors above 0, and must stretch
# errors this many e-folds in the steps for which forecasts held.
_CERTAINTY, _STRETCH = 4.0, 0.3

_VERDICTS = {
    "noise": "This is noise: no model did better than its mean.",
    "irregular": "No chaos was found. What can be predicted here, simple models predict about as "
    "well as a learned dynamical system, as for a cycle, a trend or filtered noise.",
    "regular": "This is regular motion, not chaos: the learned dynamics do not stretch errors.",
    "unclear": "The dynamics are nonlinear, but the learned model is not steady enough to measure.",
    "chaotic": "This series is chaotic.",
}


@dataclass(frozen=True, eq=False)
class Analysis:
    """What the learned closed loop shows. It has no exponents unless it models the dynamics.

    Attributes:
        kind: "chaotic", "regular", "irregular", "noise" or "unclear".
        exponents: For each unit of time, largest first.
        spread: Their standard errors along the run. The model's own error is not in it.
        dimension: Kaplan and Yorke's, for a chaotic series.
    """

    kind: str
    exponents: Floats
    spread: Floats
    dimension: float | None
    dimension_spread: float | None
    dt: float
    report: Assessment

    @property
    def chaotic(self) -> bool:
        return self.kind == "chaotic"

    def __str__(self) -> str:
        lines = [_VERDICTS[self.kind]]
        if len(self.exponents):
            pairs = (f"{e:.4g} ± {s:.2g}" for e, s in zip(self.exponents, self.spread, strict=True))
            unit = "step" if self.dt == 1 else "unit of time"
            lines.append(f"Lyapunov exponents, per {unit}: {', '.join(pairs)}.")
        if self.chaotic:
            bound = "at least " * bool(self.exponents.sum() >= 0)
            dimension = f"{bound}{self.dimension:.3f} ± {self.dimension_spread:.2g}"
            lines.append(f"Kaplan-Yorke dimension: {dimension}.")
            lines.append(f"Lyapunov time: {1 / (self.exponents[0] * self.dt):,.1f} steps.")
        return "\n".join(lines + [self.report.verdict()] * (self.kind != "noise"))


def analyze(y: Any, dt: float | None = None, count: int | None = None, **settings: Any) -> Analysis:
    """Measure a fitted `AutoForecaster`, or one with these settings fitted to a series.

    Args:
        dt: The time between samples. By default, the step of a numeric time index, or else 1.
        count: How many exponents. By default, one for each variable, and at least three.

    Returns:
        The verdict, with the exponents and the Kaplan-Yorke dimension. Print it for a summary.

    Example:
        >>> import echofold as ef
        >>> ef.analyze(ef.simulate("henon", 500, random_state=0), effort=0.02, random_state=0).kind
        'chaotic'
    """
    if dt is not None:
        checks.number("dt", dt, 0, above=True)
    if count is not None:
        checks.whole("count", count, 1, 200)
    model = y if isinstance(y, AutoForecaster) else AutoForecaster(**settings).fit(y)
    report, fitted, timeline = model.report_, model.fitted_, model.fitted_.schema.timeline
    dt = dt or (timeline.step if timeline else None) or 1.0
    kind = "irregular" if report.forecastable else "noise"
    if report.forecastable and cast(Ensemble, fitted.predictor).free_beyond is not None:
        kind = "unclear"
        if (found := fitted.exponents(count, _STEPS)) and found.steady:
            return _measured(found, dt, report)
    return Analysis(kind, np.zeros(0), np.zeros(0), None, None, dt, report)


def _measured(found: Exponents, dt: float, report: Assessment) -> Analysis:
    real = found.values > -15  # Lower ones are directions that the model does not have.
    values, spread = found.values[real], found.spread[real]
    if values[0] < max(_CERTAINTY * spread[0], _STRETCH / max(report.trusted_steps, 1)):
        return Analysis("regular", values / dt, spread / dt, None, None, dt, report)
    sizes = [kaplan_yorke(piece[real]) for piece in found.pieces]
    error = float(np.std(sizes, ddof=1) / len(sizes) ** 0.5)
    return Analysis("chaotic", values / dt, spread / dt, kaplan_yorke(values), error, dt, report)
