"""One series and one protocol, on which any model can be scored."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from echofold.models.base import Model
from echofold.selection.backtest import backtest
from echofold.selection.scores import Backtest
from echofold.studies.statistics import separate_windows
from echofold.support.arrays import Floats

# For each metric, 1 if more is better and −1 if less is.
METRICS = {"valid_steps": 1, "nrmse": -1}

_VALIDATION_SHARE, _VALIDATION_ORIGINS = 0.25, 16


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
        result = backtest(
            model, self.series, self.steps, origins=self.origins, train=self.train,
            truth=self.truth, inputs=self.inputs, open_loop=self.open_loop, fit=fit,
        )  # fmt: skip
        return result.pooled() if self.pooled else result

    def scores(self, result: Backtest) -> Floats:
        """The metric at each origin."""
        if self.metric == "valid_steps":
            return result.valid_steps().astype(float)
        windows = zip(result.truth[:, None], result.forecast[:, None], strict=True)
        return np.array([replace(result, truth=t, forecast=f).nrmse() for t, f in windows])

    def blocks(self, result: Backtest) -> int:
        """How many of the origins count as independent."""
        return separate_windows(result.origins, self.steps)

    def merit(self, model: Model) -> float:
        """One number to maximise. Where valid steps tie, as when all are cut off, error decides."""
        result = self.backtest(model)
        if self.metric == "nrmse":
            return -result.nrmse()
        return float(self.scores(result).sum() + 1 / (1 + result.nrmse()))

    def validation(self) -> Self:
        """The same protocol within the training data. It has no test sample, and no clean truth."""
        held = int(_VALIDATION_SHARE * self.train)
        return replace(
            self,
            series=self.series[: self.train],
            train=self.train - held,
            steps=max(1, min(self.steps, held // 2)),
            origins=_VALIDATION_ORIGINS,
            truth=None,
            inputs=None if self.inputs is None else self.inputs[: self.train],
        )
