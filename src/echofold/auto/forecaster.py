"""The model with nothing to tune."""

import copy
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self, cast

import numpy as np
from numpy.typing import ArrayLike

from echofold.auto import defaults
from echofold.auto import parameters as across
from echofold.auto.choosing import STAGES, Chooser
from echofold.auto.families import FAMILIES, Family
from echofold.auto.physics import with_physics
from echofold.auto.plan import Data
from echofold.auto.reservoirs import Reservoirs
from echofold.auto.state_spaces import StateSpaces
from echofold.data.cleaning import newest_segments, without_fill_values, without_spikes
from echofold.data.series import Record, Schema
from echofold.models.base import Model
from echofold.models.fitted import Fitted
from echofold.models.forecaster import Forecaster
from echofold.models.records import training_records
from echofold.predictors.base import Predictor
from echofold.predictors.hybrid import Physics
from echofold.selection.assessment import Assessment
from echofold.support import arrays, checks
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
        physics: An imperfect model of yours: a function from (n, variable) states to those one
            sample later. It is searched alone and with a learned correction, beside the reservoirs.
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
    physics: Physics | None = None
    verbose: bool = True
    random_state: int | None = None

    @property
    def report_(self) -> Assessment:
        """How far to trust it, its errors beside the baselines, and what it chose."""
        return cast(Assessment, self._fitted.report)

    def fit(
        self,
        y: arrays.Data | list[arrays.Data],
        inputs: arrays.Data | list[arrays.Data] | None = None,
        parameters: ArrayLike | None = None,
    ) -> Self:
        """Learn from a series shaped (time,) or (time, variable), or from a list of them.

        Args:
            inputs: Exogenous signals that will be known in advance, with a row for each sample.
            parameters: For each run in a list, its value of a control parameter, or a vector of
                several. The model then forecasts at any value, and has a `ef.bifurcation`.

        Returns:
            This model. A fit that fails leaves it as it was.

        Example:
            >>> import echofold as ef
            >>> a = [1.25, 1.35, 1.4]
            >>> runs = [ef.simulate("henon", 300, parameters={"a": v}, random_state=0) for v in a]
            >>> model = ef.AutoForecaster(effort=0.01, random_state=0).fit(runs, parameters=a)
            >>> model.forecast(1, history=[[1.0, 0.0]] * 50, parameters=1.3).round(3).tolist()
            [[-0.3, 0.3]]
        """
        if parameters is None:
            return super().fit(y, inputs)
        self._check()
        if inputs is not None or self.physics or self.families or self.candidates:
            raise SettingError(
                "parameters do not go with known inputs, physics, families or candidates. Leave "
                "those out."
            )
        records = [self._cleaned(r) for r in training_records(y, None, self._as_record)[0]]
        targets, rng = self._targets(records[-1].schema), checks.generator(self.random_state)
        with serial_blas(), progress("Choosing a model", across.STAGES, self.verbose) as advance:
            work = self.effort, self.time_budget, rng, advance
            self.fitted_ = replace(
                across.fitted_across(records, parameters, *work), targets=targets
            )
        return self

    def forecast(
        self,
        steps: int,
        history: arrays.Data | None = None,
        inputs: arrays.Data | None = None,
        history_inputs: arrays.Data | None = None,
        parameters: ArrayLike | None = None,
    ) -> arrays.Data:
        """Continue `history`, or else the (last) training series, in closed loop.

        Args:
            inputs: If it was fitted with known inputs, their next `steps` rows.
            history_inputs: Their rows during `history`.
            parameters: If it was fitted with parameters, their value during the forecast.

        Returns:
            (step, variable), or (step,) for a 1-D series. A pandas index is continued.

        Example:
            >>> import numpy as np, echofold as ef
            >>> ef.AutoForecaster(random_state=0).fit(np.arange(50.0)).forecast(2).round(1)
            array([50., 51.])
        """
        model = self if parameters is None else self.at(parameters)
        return Model.forecast(model, steps, history, inputs, history_inputs)

    def at(self, parameters: ArrayLike) -> Self:
        """Fix the parameters of a model that was fitted with them, for any of its methods.

        Returns:
            A fitted copy, which shares its weights with this one.

        Example:
            >>> import echofold as ef
            >>> a = [1.25, 1.35, 1.4]
            >>> runs = [ef.simulate("henon", 300, parameters={"a": v}, random_state=0) for v in a]
            >>> model = ef.AutoForecaster(effort=0.01, random_state=0).fit(runs, parameters=a)
            >>> model.at(1.3).forecast_quantiles(5).shape
            (3, 5, 2)
        """
        twin = copy.copy(self)
        twin.fitted_ = across.at_parameters(self._fitted, parameters)
        return twin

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
                "The search chose no reservoir: the series had too few complete samples, or your "
                "own physics or family did better."
            )
        return chosen.clone()

    def _recognise(self, y: Any, what: str, evidence: int | None) -> tuple[Fitted, Record]:
        across.check_value_is_known(self._fitted, what)
        return super()._recognise(y, what, evidence)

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
            chooser = Chooser(data, counted, self.horizon, self.candidates, search)
            choice = with_physics(chooser, self.physics).choose()
            ensemble = choice.plan.fit(data, choice.reservoirs.effort)
        tried = *choice.reservoirs.models, *choice.reservoirs.tried
        last = records[-1]._replace(values=data.despiked[-1])
        return Fitted.of(
            ensemble,
            last,
            distribution=choice.distribution.unbounded() if self.physics else choice.distribution,
            report=choice.report.timed(schema.timeline).after(last.values[:, : schema.variables]),
            chosen=next((model for model in tried if isinstance(model, Forecaster)), None),
            targets=targets,
            floored=True,
            records=_kept(data.despiked),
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


def _kept(records: list[Floats]) -> tuple[Floats, ...]:
    newest = newest_segments(records, defaults.KEPT_VALUES // records[0].shape[1])
    return tuple(record.copy() for record in newest)
