"""One series and one protocol, on which any model can be scored."""

import typing
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from echofold.models.base import Model
from echofold.selection.backtest import backtest
from echofold.selection.scores import Backtest
from echofold.support.arrays import Floats

# For each metric, 1 if more is better and −1 if less is.
METRICS = {"valid_steps": 1, "nrmse": -1}
DIRECTIONS = METRICS | {"accuracy": 1}

_BACKTEST_OPTIONS = "origins", "train", "truth", "inputs", "open_loop"
_VALIDATION_SHARE, _VALIDATION_ORIGINS = 0.25, 16


class Task(typing.Protocol):
    """What tuning and comparing ask of data and a way to score models on them."""

    def measure(self, model: Any, /) -> Floats: ...
    def merit(self, model: Any, /) -> float: ...
    def validation(self) -> Self: ...


@dataclass(frozen=True, eq=False)
class Protocol:
    """The arguments of `ef.backtest`, and the metric to take from its result."""

    series: Floats
    train: int
    steps: int
    origins: int
    metric: str = "valid_steps"
    open_loop: bool = False
    truth: Floats | None = None
    inputs: Floats | None = None
    pooled: bool = False  # Whether to measure all variables in one unit, as the papers do.

    def backtest(self, model: Model, fit: bool = True) -> Backtest:
        given = {name: getattr(self, name) for name in _BACKTEST_OPTIONS}
        result = backtest(model, self.series, self.steps, fit=fit, **given)
        return result.pooled() if self.pooled else result

    def scores(self, result: Backtest) -> Floats:
        """The metric at each origin."""
        if self.metric == "valid_steps":
            return result.valid_steps().astype(float)
        windows = zip(result.truth[:, None], result.forecast[:, None], strict=True)
        return np.array([replace(result, truth=t, forecast=f).nrmse() for t, f in windows])

    def measure(self, model: Model) -> Floats:
        return self.scores(self.backtest(model))

    def merit(self, model: Model) -> float:
        """One number to maximise. Where valid steps tie, as when all are cut off, error decides."""
        result = self.backtest(model)
        if self.metric == "nrmse":
            return -result.nrmse()
        return float(self.scores(result).sum() + 1 / (1 + result.nrmse()))

    def validation(self) -> Self:
        """The same protocol within the training data. It has no test sample, and no clean truth."""
        held = int(_VALIDATION_SHARE * self.train)
        inputs = None if self.inputs is None else self.inputs[: self.train]
        seen = replace(self, series=self.series[: self.train], truth=None, inputs=inputs)
        steps = max(1, min(self.steps, held // 2))
        return replace(seen, train=self.train - held, steps=steps, origins=_VALIDATION_ORIGINS)
