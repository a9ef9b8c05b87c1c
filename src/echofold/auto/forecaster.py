"""The model with nothing to tune."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from typing import cast

import numpy as np

from echofold.auto.choosing import STAGES, Chooser
from echofold.auto.families import FAMILIES, Family
from echofold.auto.plan import Data
from echofold.auto.reservoirs import Reservoirs
from echofold.auto.state_spaces import StateSpaces
from echofold.data.cleaning import without_fill_values, without_spikes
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
    """Searches for reservoirs, and stacks the best with statistical models on held-out CRPS.

    Args:
        horizon: The length of forecast that matters. Forecasts up to it (1000 by default) aim at
            the least error, and so settle towards the mean once the dynamics are lost. Longer ones
            of a dynamical system stay on its attractor instead.
        effort: The amount of work, relative to the default.
        time_budget: Seconds to aim for, in place of `effort`. The result then depends on the
            machine's speed.
        families: Subclasses of `ef.Family` to search beside the built-in ones.
        candidates: Unfitted models of your own, to be stacked with the built-in ones on CRPS.
        covariates: Variables that are known only up to now, and not wanted in the forecast: their
            names in a DataFrame, or their places in an array.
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
    candidates: Sequence[Model] = ()
    covariates: Sequence[Hashable] = ()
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
        values = without_fill_values(record.values, record.schema)
        return record._replace(values=without_spikes(values, record.schema))

    def _learn(self, records: list[Record]) -> Fitted:
        self._check()
        schema, targets = records[-1].schema, self._targets(records[-1].schema)
        measured = [without_fill_values(record.values, schema) for record in records]
        data = Data(measured, [without_spikes(own, schema) for own in measured], schema.variables)
        counted = np.isin(range(schema.variables), targets or range(schema.variables))
        with serial_blas(), progress("Choosing a model", STAGES, self.verbose) as advance:
            settings = self.effort, self.time_budget, checks.generator(self.random_state), advance
            search = Reservoirs((*FAMILIES, StateSpaces, *self.families), *settings)
            choice = Chooser(data, counted, self.horizon, self.candidates, search).choose()
            ensemble = choice.plan.fit(data, choice.reservoirs.effort)
        tried = *choice.reservoirs.models, *choice.reservoirs.tried
        last = records[-1]._replace(values=data.despiked[-1])
        return Fitted.of(
            ensemble,
            last,
            distribution=choice.distribution,
            report=choice.report.timed(schema.timeline).after(last.values[:, : schema.variables]),
            chosen=next((model for model in tried if isinstance(model, Forecaster)), None),
            targets=targets,
            floored=True,
        )

    def _check(self) -> None:
        if self.horizon is not None:
            checks.whole("horizon", self.horizon, 1, 10**6)
        if self.time_budget is not None:
            checks.number("time_budget", self.time_budget, 0, above=True)
        checks.number("effort", self.effort, 0, 100, above=True)
        checks.flag("verbose", self.verbose)
        for name, kind, wanted in [
            ("families", "subclasses of ef.Family", type),
            ("candidates", "models", Model),
            ("covariates", "columns' names or places", Hashable),
        ]:
            items = getattr(self, name)
            if not isinstance(items, list | tuple) or not all(isinstance(i, wanted) for i in items):
                raise SettingError(f"{name} must be a list of {kind}, but got {items!r}.")

    def _targets(self, schema: Schema) -> tuple[int, ...] | None:
        """The places of the variables that are not covariates, unless that is all of them."""
        names = schema.names or tuple(range(schema.variables))
        targets = tuple(i for i, name in enumerate(names) if name not in self.covariates)
        if not targets or any(name not in names for name in self.covariates):
            raise SettingError(
                f"covariates must be some, and not all, of the variables {list(names)}, but got "
                f"{list(self.covariates)}."
            )
        return targets if self.covariates else None
