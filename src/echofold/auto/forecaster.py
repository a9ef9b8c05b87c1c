"""The model with nothing to tune."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import cast

from echofold.auto.choosing import STAGES, Chooser
from echofold.auto.families import FAMILIES, Family
from echofold.data.cleaning import without_wild_values
from echofold.data.series import Record, Schema
from echofold.models.base import Model
from echofold.models.fitted import Fitted
from echofold.models.forecaster import Forecaster
from echofold.predictors.base import Predictor
from echofold.selection.assessment import Assessment
from echofold.support import checks
from echofold.support.arrays import Floats
from echofold.support.errors import DataError, SettingError
from echofold.support.progress import progress
from echofold.support.threads import serial_blas


@dataclass(eq=False, kw_only=True)
class AutoForecaster(Model):
    """Searches for reservoirs, joins the best, and stacks them with simple models where that helps.

    Args:
        horizon: The length of forecast that matters. Forecasts up to it (1000 by default) aim at
            the least error, and so settle towards the mean once the dynamics are lost. Longer ones
            of a dynamical system stay on its attractor instead.
        effort: The amount of work, relative to the default.
        time_budget: Seconds to aim for, in place of `effort`. The result then depends on the
            machine's speed.
        families: Subclasses of `ef.Family` to search beside the built-in ones.
        verbose: Show progress on standard error.
        random_state: The seed. One seed gives one model on any number of cores.

    Example:
        >>> import echofold as ef
        >>> y = ef.simulate("henon", 500, random_state=0)
        >>> model = ef.AutoForecaster(effort=0.02, random_state=0).fit(y)
        >>> model.forecast(10).shape, model.report_.trusted_steps > 10
        ((10, 2), True)
    """

    horizon: int | None = None
    effort: float = 1.0
    time_budget: float | None = None
    families: Sequence[type[Family]] = ()
    verbose: bool = True
    random_state: int | None = None

    @property
    def report_(self) -> Assessment:
        """How far to trust it, its errors beside the baselines, and what it chose."""
        return cast(Assessment, self._fitted.report)

    def train(self, records: list[Floats], variables: int) -> Predictor:
        return self._learn([Record(r, Schema(variables, flat=False)) for r in records]).predictor

    def to_forecaster(self) -> Forecaster:
        """Give up the settings of the best reservoir that the search found.

        Returns:
            An ordinary model that is yet to be fitted.

        Example:
            >>> import echofold as ef
            >>> y = ef.simulate("henon", 300, random_state=0)
            >>> best = ef.AutoForecaster(effort=0.01, random_state=0).fit(y).to_forecaster()
            >>> best.fit(y).forecast(5).shape
            (5, 2)
        """
        if not isinstance(chosen := self._fitted.chosen, Forecaster):
            raise DataError(
                "The series had too few complete samples to find a reservoir. Give more."
            )
        return chosen.clone()

    def _cleaned(self, record: Record) -> Record:
        return record._replace(values=without_wild_values(record.values, record.schema))

    def _learn(self, records: list[Record]) -> Fitted:
        horizon = None if self.horizon is None else checks.whole("horizon", self.horizon, 1, 10**6)
        effort = checks.number("effort", self.effort, 0, 100, above=True)
        if self.time_budget is not None:
            checks.number("time_budget", self.time_budget, 0, above=True)
        if not isinstance(self.families, list | tuple) or not all(map(callable, self.families)):
            raise SettingError(f"families must be a list of classes, but got {self.families!r}.")
        rng, show = checks.generator(self.random_state), checks.flag("verbose", self.verbose)
        records = [self._cleaned(record) for record in records]
        values, variables = [record.values for record in records], records[-1].schema.variables
        with serial_blas(), progress("Choosing a model", STAGES, show) as advance:
            settings = (*FAMILIES, *self.families), horizon, effort, self.time_budget
            plan, best, intervals, report = Chooser(variables, *settings, rng, advance).choose(
                values
            )
            ensemble = plan.fit(values, variables, effort)
        found = {"intervals": intervals.after(values[-1]), "chosen": next(iter(best), None)}
        return Fitted.of(ensemble, records[-1], report=report, **found)
