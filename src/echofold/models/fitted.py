"""All that `fit` leaves behind, and the steps from there to a forecast."""

from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np

from echofold.data.series import Name, Record, Schema, known_inputs, upcoming, with_inputs
from echofold.models.calibration import Deferred
from echofold.models.distribution import Distribution
from echofold.predictors.base import Predictor
from echofold.predictors.exponents import Exponents
from echofold.selection.assessment import Assessment
from echofold.support import checks, limits
from echofold.support.advice import either
from echofold.support.arrays import Floats, Integers, require
from echofold.support.errors import DataError, RunawayWarning, SettingError, warn
from echofold.support.settings import Settings


@dataclass(frozen=True, eq=False)
class Fitted:
    predictor: Predictor
    state: Any  # After the last training series, and any updates.
    samples: int  # In that series.
    schema: Schema
    input_schema: Schema | None = None
    distribution: Distribution | Deferred | None = None
    report: Assessment | None = None
    chosen: Settings | None = None  # The best reservoir that a search found, unfitted.
    targets: tuple[int, ...] | None = None  # The variables to return, if some are only covariates.
    floored: bool = False  # Whether the forecast too keeps to the floor of the distribution.
    # Where one set of weights serves several systems: this one's label, and the fit for each.
    label: Name = None
    systems: tuple["Fitted", ...] = ()
    losses: Floats | None = None
    records: tuple[Floats, ...] = field(default=(), metadata={"saved": False})  # For `analyze`.

    @classmethod
    def of(cls, predictor: Predictor, last: Record, state: Any = None, **more: Any) -> Self:
        """At the end of a record, whose state is found unless it is known already."""
        if state is None:
            state = predictor.synchronize(last.values, np.array([len(last.values)]))
        return cls(predictor, state, len(last.values), last.schema, **more)

    @property
    def channels(self) -> int:
        return self.schema.variables + (self.input_schema.variables if self.input_schema else 0)

    def at(self, record: Record, origins: Integers) -> Self:
        """Standing at these rows of a record."""
        state, found = self.predictor.synchronize(record.values, origins), self.distribution
        found = found.at(record.values, origins) if isinstance(found, Distribution) else None
        return replace(self, state=state, schema=record.schema, distribution=found)

    def advanced(self, new: Record) -> Self:
        found = self.distribution and self.distribution.advanced(new.values)
        state, samples = (
            self.predictor.advance(self.state, new.values),
            self.samples + len(new.values),
        )
        later = replace(self, state=state, schema=new.schema, samples=samples, distribution=found)
        return replace(
            later,
            report=self.report
            and self.report.after(new.values[:, : new.schema.variables], continued=True),
        )

    def calibrated(self) -> Self:
        """With any deferred distribution worked out, and so with no training data left in it."""
        if not isinstance(self.distribution, Deferred):
            return self
        systems = tuple(system.calibrated() for system in self.systems)
        return replace(self, distribution=self.distribution.result, systems=systems)

    def roll(self, future: Floats) -> Floats:
        """(origin, step, variable)."""
        self.predictor.check_state(self.state)
        values, stable_steps = self.predictor.roll(self.state, future)
        if stable_steps.min() < values.shape[1]:
            warn(
                f"At step {stable_steps.min() + 1} the forecast ran away from the range of the "
                f"data, {self.predictor.after_divergence}",
                RunawayWarning,
            )
        return self._calibration.floored(values) if self.floored else values

    def quantiles(self, future: Floats, levels: Floats) -> Floats:
        """(origin, level, step, variable)."""
        checks.whole(
            "Steps × variables × quantiles", future.size * max(len(levels), 11), 1, limits.VALUES
        )
        self.predictor.check_state(self.state)
        return self._calibration.quantiles(self.predictor, self.state, future, levels)

    def sample(self, future: Floats, paths: int, rng: np.random.Generator) -> Floats:
        checks.whole(
            "Steps × variables × paths", future.size * max(paths, 11), 1, limits.VALUES // 4
        )
        self.predictor.check_state(self.state)
        return self._calibration.sample(self.predictor, self.state, future, paths, rng)

    def one_step_deviation(self, inputs: Floats) -> Floats:
        """(variable,) sizes of a normal error whose 90% interval is that of the next forecast."""
        future = np.append(np.full(self.schema.variables, np.nan), inputs)[None, None]
        lower, upper = self.calibrated().quantiles(future, np.array([0.05, 0.95]))[0, :, 0]
        return (upper - lower) / (2 * 1.645)

    def wrap(self, values: Floats, index: Any = None) -> Any:
        """(step, variable) values in the form that the data had, less any covariates."""
        return self.schema.only(self.targets).wrap(self._shown(values), index)

    def unflatten(self, values: Floats) -> Floats:
        return self.schema.only(self.targets).unflatten(self._shown(values))

    def upcoming(self, steps: int, inputs: Any) -> Floats:
        """What is known of the steps after its own end."""
        return self.future(steps, upcoming(self.schema, inputs, steps), np.zeros(1, int))

    def future(self, steps: int, inputs: Any, starts: Integers) -> Floats:
        """(origin, step, channel), NaN but for the rows of `inputs` from each start on."""
        checks.whole("steps", steps, 1, limits.VALUES // (len(starts) * self.channels))
        unknown = np.broadcast_to(np.nan, (len(starts), steps, self.schema.variables))
        if known := self._known(inputs, starts.max() + steps, "at each step of the forecast"):
            return np.dstack([unknown, known.values[starts[:, None] + np.arange(steps)]])
        return unknown

    def with_inputs(self, record: Record, inputs: Any, when: str) -> Record:
        known = self._known(inputs, len(record.values), when)
        return with_inputs(record, known, "inputs") if known else record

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
        self.unflatten(values)
        for system in self.systems:
            system.validate()

    @property
    def _calibration(self) -> Distribution:
        if isinstance(self.distribution, Distribution):
            return self.distribution
        raise DataError(
            "This model has no held-out errors to draw a distribution from: its series was too "
            "short, or its file is from before they were kept. Fit it again, to more samples."
        )

    def _shown(self, values: Floats) -> Floats:
        return values if self.targets is None else values[..., list(self.targets)]

    def _known(self, inputs: Any, rows: int, when: str) -> Record | None:
        if self.input_schema is None and inputs is not None:
            raise DataError("This model was fitted without known inputs. Leave them out.")
        if self.input_schema and inputs is None:
            how = either("", ", with --inputs and --future")
            raise DataError(
                f"This model was fitted with known inputs. Give their values {when}{how}."
            )
        return None if inputs is None else known_inputs(inputs, rows, "inputs", self.input_schema)
