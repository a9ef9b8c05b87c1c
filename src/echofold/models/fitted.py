"""All that `fit` leaves behind."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from echofold.data.series import Name, Record, Schema
from echofold.models.intervals import Deferred, Intervals
from echofold.predictors.base import Predictor
from echofold.predictors.exponents import Exponents
from echofold.selection.assessment import Assessment
from echofold.support import checks
from echofold.support.arrays import Floats, require
from echofold.support.errors import SettingError
from echofold.support.settings import Settings


@dataclass(frozen=True, eq=False)
class Fitted:
    predictor: Predictor
    state: Any  # After the last training series, and any updates.
    samples: int  # In that series.
    schema: Schema
    input_schema: Schema | None = None
    intervals: Intervals | Deferred | None = None
    report: Assessment | None = None
    chosen: Settings | None = None  # The best reservoir that a search found, unfitted.
    # Where one set of weights serves several systems: this one's label, and the fit for each.
    label: Name = None
    systems: tuple["Fitted", ...] = ()
    losses: Floats | None = None

    @classmethod
    def of(cls, predictor: Predictor, last: Record, state: Any = None, **more: Any) -> Self:
        """At the end of a record, whose state is found unless it is known already."""
        if state is None:
            state = predictor.synchronize(last.values, np.array([len(last.values)]))
        return cls(predictor, state, len(last.values), last.schema, **more)

    @property
    def channels(self) -> int:
        return self.schema.variables + (self.input_schema.variables if self.input_schema else 0)

    def calibrated(self) -> Self:
        """With any deferred intervals worked out, and so with no training data left in it."""
        intervals = (
            self.intervals.result if isinstance(self.intervals, Deferred) else self.intervals
        )
        return replace(
            self, intervals=intervals, systems=tuple(s.calibrated() for s in self.systems)
        )

    def exponents(self, count: int | None, steps: int) -> Exponents | None:
        if self.input_schema:
            raise SettingError("A driven model has no closed loop. Fit one without known inputs.")
        return self.predictor.exponents(self.state, count, checks.whole("steps", steps, 1, 10**8))

    def validate(self) -> None:
        """Take one step, so that parts which do not fit together fail on loading and not in use."""
        future = np.zeros((1, 1, self.channels))
        future[..., : self.schema.variables] = np.nan
        values = self.predictor.roll(self.state, future).values
        require(np.nan_to_num(values), float, (1, 1, self.schema.variables))
        self.schema.unflatten(values)
