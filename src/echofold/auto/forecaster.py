"""The model with nothing to tune."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, ClassVar, cast

import numpy as np

from echofold.auto.blend import Ensemble
from echofold.auto.choosing import STAGES, Chooser
from echofold.auto.cleaning import trailing_gap, without_wild_values
from echofold.auto.intervals import Intervals
from echofold.data.series import Record
from echofold.models.base import Model
from echofold.models.forecaster import Forecaster
from echofold.selection.assessment import Assessment
from echofold.support import checks
from echofold.support.arrays import Floats
from echofold.support.errors import DataError
from echofold.support.progress import progress
from echofold.support.threads import serial_blas


@dataclass(eq=False, kw_only=True)
class AutoForecaster(Model):
    """Searches for reservoirs, joins the best, and blends them with simple models where that helps.

    Args:
        horizon: The length of forecast that matters. Forecasts up to it (1000 by default) aim at
            the least error, and so settle towards the mean once skill has run out. Longer ones of
            a dynamical system stay on its attractor instead.
        effort: The amount of work, relative to the default.
        time_budget: Seconds to aim for, in place of `effort`. The result then depends on the
            machine's speed.
        verbose: Show progress on standard error.
        random_state: The seed. One seed gives one model on any number of cores.

    Attributes:
        report_: How far to trust it, its skill beside the baselines, and what it chose.
    """

    horizon: int | None = None
    effort: float = 1.0
    time_budget: float | None = None
    verbose: bool = True
    random_state: int | None = None

    if TYPE_CHECKING:  # Left by `fit`.
        report_: ClassVar[Assessment]
        reservoirs_: ClassVar[tuple[Forecaster, ...]]
        intervals_: ClassVar[Intervals]
        unrest_: ClassVar[Floats]
        gap_: ClassVar[int]

    @property
    def blend(self) -> Ensemble:
        """The fitted parts, and their weights at each lead time."""
        self._check_fitted()
        return cast(Ensemble, self.predictor_)

    def train(self, records: list[Floats], variables: int) -> dict[str, Any]:
        horizon = None if self.horizon is None else checks.whole("horizon", self.horizon, 1, 10**6)
        effort = checks.number("effort", self.effort, 0, 100, above=True)
        if self.time_budget is not None:
            checks.number("time_budget", self.time_budget, 0, above=True)
        rng, show = checks.generator(self.random_state), checks.flag("verbose", self.verbose)
        with serial_blas(), progress("Choosing a model", STAGES, show) as advance:
            choice = Chooser(variables, horizon, effort, self.time_budget, rng, advance).choose(
                records
            )
            blend = choice.plan.fit(records, variables, effort)
        unrest, gap = _present(choice.intervals, records[-1])
        return {
            "predictor_": blend,
            "reservoirs_": tuple(choice.committee),
            "intervals_": choice.intervals,
            "report_": choice.assessment,
            "unrest_": unrest,
            "gap_": gap,
        }

    def _cleaned(self, record: Record) -> Record:
        return record._replace(values=without_wild_values(record.values, record.schema.variables))

    def forecast_interval(
        self,
        steps: int,
        level: float = 0.9,
        history: Any = None,
        inputs: Any = None,
        history_inputs: Any = None,
    ) -> tuple[Any, Any]:
        """Lower and upper bounds that hold each value with probability `level`.

        They surround what `forecast` returns for the same arguments.
        """
        level = checks.number("level", level, 0, 1, above=True, below=True)
        forecast, schema = self._forecast(steps, history, inputs, history_inputs)
        unrest, gap = self.unrest_, self.gap_
        if history is not None:
            values = self._cleaned(self.recognise(history)[1]).values
            unrest, gap = _present(self.intervals_, values)
        lower, upper = self.intervals_.around(
            forecast, level, self.blend.runs_free(steps), unrest, gap
        )
        return schema.wrap(lower), schema.wrap(upper)

    def to_forecaster(self) -> Forecaster:
        """The settings of the best reservoir, as an ordinary model that is yet to be fitted."""
        self._check_fitted()
        if not self.reservoirs_:
            raise DataError(
                "The series had too few complete samples to try reservoirs on. Give more."
            )
        return self.reservoirs_[0].clone()


def _present(intervals: Intervals, record: Floats) -> tuple[Floats, int]:
    """How restless a record is at its end, and for how many rows it has been missing."""
    return intervals.unrest.synchronize(record, np.array([len(record)])), trailing_gap(record)
