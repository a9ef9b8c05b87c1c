"""What can be said of a model with no series to be checked on, such as one loaded from a file."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from echofold.analysis.result import Analysis
from echofold.analysis.spectrum import COVERAGE
from echofold.analysis.verdict import STRETCH
from echofold.auto.forecaster import AutoForecaster
from echofold.data.lyapunov import kaplan_yorke

_STEPS = 60_000
_LONG = 500  # Steps. Forecasts of chaos can outlast a shorter test.
_CAVEAT = "The model's own error is not in these figures: analyze the series for that."


def of_saved_model(
    model: AutoForecaster, result: Callable[..., Analysis], count: int | None
) -> Analysis:
    """A loop that does not stretch errors may have missed the dynamics, so it proves little."""
    report, fitted = model.report_, model.fitted_
    if not report.forecastable:
        return result("noise", "")
    if getattr(fitted.predictor, "free_beyond", 0) is None:
        return result(
            "irregular", "Simple models predict it as well as a learned dynamical system."
        )
    # Exponents beyond the number of variables may be those of the model's memory.
    found = fitted.exponents(min(count or 12, fitted.schema.variables), _STEPS)
    least = STRETCH / 2 / max(report.trusted_steps, 1)
    if found and found.steady and found.values[0] > max(2 * COVERAGE * found.spread[0], least):
        margin, chaotic = COVERAGE * found.spread, result("chaotic", _CAVEAT)
        low, high = found.values - margin, found.values + margin
        return replace(
            chaotic,
            exponents=found.values / chaotic.dt,
            spread=found.spread / chaotic.dt,
            dimension_range=(kaplan_yorke(low), kaplan_yorke(high) if high.sum() < 0 else np.inf),
        )
    if found and found.steady and report.at_least and report.trusted_steps >= _LONG:
        return result("regular", "Its forecasts were never lost, and do not stretch errors.")
    return result("unclear", "The model shows no chaos, but may be wrong. Analyze the series.")
