"""What every model does for its user, around the `Predictor` that training leaves behind."""

import warnings
from collections.abc import Iterable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NamedTuple, Protocol, Self, TypeVar

import numpy as np
from numpy.typing import ArrayLike

from echofold.data.series import (
    Record,
    Schema,
    as_record,
    following,
    is_rearranged,
    known_inputs,
    upcoming,
    with_inputs,
)
from echofold.models import storage
from echofold.models.records import (
    check_length,
    check_measured,
    checked_origins,
    refuse_if_rearranged,
    training_records,
    warn_if_out_of_range,
    warn_if_resampled,
)
from echofold.support import checks, limits
from echofold.support.arrays import Floats, Integers, require
from echofold.support.errors import DataError, NotFittedError, RunawayWarning, SettingError
from echofold.support.files import PathLike
from echofold.support.settings import Settings
from echofold.support.threads import thread_map

if TYPE_CHECKING:
    from echofold.engine.running import State
    from echofold.predictors.closed_loop import ClosedLoop
    from echofold.predictors.exponents import Exponents


class Rollout(NamedTuple):
    values: Floats  # (origin, step, variable)
    stable_steps: Integers  # For each origin, the steps before the forecast first ran away.


class Locator(Protocol):
    def synchronize(self, record: Floats, origins: Integers) -> Any:
        """What it keeps of the first `origins[i]` samples of a record."""


class Predictor(Locator, Protocol):
    """A trained rule on plain arrays in the user's units. Using it never changes it."""

    @property
    def needs(self) -> int:
        """The fewest samples from which it can forecast."""

    def roll(self, places: Any, future: Floats) -> Rollout:
        """Go on from there. `future` is (origin, step, channel), NaN but for known inputs."""

    def predict(self, record: Floats, future: Floats) -> Floats:
        """One step ahead of each sample. `future` is the (1, channel) row after the record."""

    def closed_loop(self, places: Any) -> "tuple[ClosedLoop, State] | None":
        """The network at its heart and those places in it, if it has one."""


@dataclass(eq=False)
class Estimator(Settings):
    """Settings that `fit` adds a `predictor_` to."""

    def save(self, path: PathLike) -> None:
        """Write the fitted model to one safetensors file, which `ef.load` reads."""
        self._check_fitted()
        storage.save(self, path)

    def rehearse(self) -> None:
        """Take one step, so that parts which do not fit together fail on loading and not in use."""
        raise NotImplementedError

    def _check_fitted(self) -> None:
        if not hasattr(self, "predictor_"):
            raise NotFittedError(f"This {type(self).__name__} is not fitted yet. Call fit first.")


@dataclass(eq=False)
class Model(Estimator):
    """The base of all forecasters of a series. A subclass supplies `train`."""

    def train(self, records: list[Floats], variables: int) -> dict[str, Any]:
        """Learn from plain (time, channel) arrays, and leave this object unchanged.

        Returns the fitted attributes by name: `predictor_`, and `end_` if it is known already.
        """
        raise NotImplementedError

    def fit(self, y: Any, inputs: Any = None) -> Self:
        """Learn from a series shaped (time,) or (time, variable), or from a list of such series.

        NaN marks a gap. `inputs` are signals that drive the system and will be known in advance,
        with a row for each sample.
        """
        found, input_schema = training_records(y, inputs)
        found = [self._cleaned(record) for record in found]
        fitted = self.train([record.values for record in found], found[0].schema.variables)
        return self._adopt(fitted | {"heard_": len(found[-1].values)}, found[-1], input_schema)

    def _adopt(self, fitted: dict[str, Any], last: Record, input_schema: Schema | None) -> Self:
        """Become fitted all at once, so that a failed fit leaves the earlier one intact."""
        if "end_" not in fitted:
            fitted["end_"] = fitted["predictor_"].synchronize(
                last.values, np.array([len(last.values)])
            )
        for stale in [name for name in vars(self) if storage.is_fitted(name)]:
            delattr(self, stale)
        self.predictor_: Predictor = fitted.pop("predictor_")
        self.end_ = fitted.pop("end_")
        self.heard_: int = fitted.pop("heard_")  # The samples of the series that `end_` ends.
        self.schema_, self.input_schema_ = last.schema, input_schema
        vars(self).update(fitted)
        return self

    def forecast(
        self, steps: int, history: Any = None, inputs: Any = None, history_inputs: Any = None
    ) -> Any:
        """The next `steps` samples after `history`, or else after the (last) training series.

        A model that was fitted with known inputs needs their next `steps` rows as `inputs`, and
        their rows during `history` as `history_inputs`.
        """
        values, schema = self._forecast(steps, history, inputs, history_inputs)
        return schema.wrap(values)

    def forecast_from(self, y: Any, origins: ArrayLike, steps: int, inputs: Any = None) -> Floats:
        """Many forecasts at once, shaped (origin, step, variable).

        Forecast i sees only `y[:origins[i]]`, and its first row estimates `y[origins[i]]`.
        """
        predictor, record = self._read(y, "The series", inputs, checked_origins(origins).min())
        refuse_if_rearranged(is_rearranged(y, len(record.values)))
        starts = checked_origins(origins, predictor.needs, len(record.values))
        future = self._future(steps, record.schema, inputs, starts)
        values = _values(predictor.roll(predictor.synchronize(record.values, starts), future))
        return values[..., 0] if record.schema.flat else values

    def predict(self, y: Any, inputs: Any = None) -> Any:
        """Open loop: row t estimates `y[t + 1]` from the samples up to `y[t]`.

        The first rows are rough, until the model has seen enough to settle. Known `inputs` may have
        one row more than `y`; if they do not, their last row is held.
        """
        predictor, record = self._read(y, "The series", inputs)
        future = record.values[-1:].copy()
        future[:, : record.schema.variables] = np.nan
        if inputs is not None and len(inputs) > len(record.values):
            future = self._future(1, record.schema, inputs, np.array([len(record.values)]))[0]
        stamps = next_stamps(record.stamps, record.schema.timeline)
        return record.schema.wrap(predictor.predict(record.values, future), stamps)

    def forecast_interval(
        self,
        steps: int,
        level: float = 0.9,
        history: Any = None,
        inputs: Any = None,
        history_inputs: Any = None,
    ) -> tuple[Any, Any]:
        raise SettingError("Only AutoForecaster calibrates intervals. Fit one of those.")

    def update(self, new: Any, inputs: Any = None, forgetting: float = 1.0) -> Self:
        raise SettingError(
            "Only a Forecaster with a Ridge readout can be updated. Fit this model again, or go on "
            "from newer samples with forecast(steps, history=...)."
        )

    def lyapunov_spectrum(
        self, count: int | None = None, dt: float = 1.0, steps: int = 60_000
    ) -> Floats:
        """The largest Lyapunov exponents of the learned closed loop, for samples `dt` apart.

        They are averages over a run of `steps`. By default there is one for each variable, and at
        least three. `ef.analyze` gives their spread too.
        """
        checks.number("dt", dt, 0, above=True)
        found = self.exponents(count, steps)
        if not found.steady:
            message = "The closed loop keeps running away, so these exponents mean little."
            warnings.warn(message, RunawayWarning, stacklevel=2)
        return found.values / dt

    def exponents(self, count: int | None, steps: int) -> "Exponents":
        """The same for each step, with their spread."""
        from echofold.predictors.exponents import exponents_of

        self._check_fitted()
        if self.input_schema_:
            raise SettingError("A driven model has no closed loop. Fit one without known inputs.")
        if not (closed := self.predictor_.closed_loop(self.end_)):
            raise SettingError(
                "This model copies past data, so it has no exponents. Use a reservoir."
            )
        return exponents_of(*closed, count, checks.whole("steps", steps, 1, 10**8))

    def recognise(
        self, y: Any, what: str = "The series", evidence: int | None = None
    ) -> tuple[Predictor, Record]:
        """The predictor for a series, judged by its first `evidence` rows, and its record."""
        self._check_fitted()
        return self.predictor_, as_record(y, what, like=self.schema_)

    def rehearse(self) -> None:
        channels = self.schema_.variables + (
            self.input_schema_.variables if self.input_schema_ else 0
        )
        future = np.zeros((1, 1, channels))
        future[..., : self.schema_.variables] = np.nan
        require(
            self.predictor_.roll(self.end_, future).values, float, (1, 1, self.schema_.variables)
        )

    def _cleaned(self, record: Record) -> Record:
        """What a kind of model does to every series that it is given."""
        return record

    def _read(
        self, y: Any, what: str, inputs: Any, evidence: int | None = None
    ) -> tuple[Predictor, Record]:
        predictor, record = self.recognise(y, what, evidence)
        check_measured(record, what)
        if known := self._known_inputs(inputs, len(record.values), f"during {what.lower()}"):
            record = with_inputs(record, known, "inputs")
        return predictor, self._cleaned(record)

    def _continuation(self, new: Any, inputs: Any) -> Record:
        """Samples that follow the last series, in its form and on its time axis."""
        record = following(self.schema_, new)
        known = self._known_inputs(inputs, len(record.values), "during the new samples")
        return with_inputs(record, known, "inputs") if known else record

    def _forecast(
        self, steps: int, history: Any, inputs: Any, history_inputs: Any
    ) -> tuple[Floats, Schema]:
        predictor, places, schema = self._start(history, history_inputs)
        inputs = upcoming(schema, inputs, steps)
        return _values(predictor.roll(places, self._future(steps, schema, inputs)), 4)[0], schema

    def _start(self, history: Any, history_inputs: Any) -> tuple[Predictor, Any, Schema]:
        if history is None:
            self._check_fitted()
            if history_inputs is not None:
                raise SettingError("history_inputs belong to a history. Give that too.")
            check_length(self.heard_, self.predictor_.needs, "The last training series")
            return self.predictor_, self.end_, self.schema_
        predictor, record = self._read(history, "The history", history_inputs)
        check_length(len(record.values), predictor.needs, "The history")
        warn_if_resampled(
            getattr(predictor, "schema", self.schema_).timeline, record.schema.timeline
        )
        places = predictor.synchronize(record.values, np.array([len(record.values)]))
        if (closed := predictor.closed_loop(places)) and closed[0].network.units:
            warn_if_out_of_range(record.values[-1:], closed[0].scaling)
        return predictor, places, record.schema

    def _future(
        self, steps: int, schema: Schema, inputs: Any, starts: Integers | None = None
    ) -> Floats:
        starts = np.zeros(1, int) if starts is None else starts
        channels = schema.variables + (self.input_schema_.variables if self.input_schema_ else 0)
        checks.whole("steps", steps, 1, limits.VALUES // (len(starts) * channels))
        future = np.full((len(starts), steps, channels), np.nan)
        if known := self._known_inputs(
            inputs, starts.max() + steps, "at each step of the forecast"
        ):
            future[..., schema.variables :] = known.values[starts[:, None] + np.arange(steps)]
        return future

    def _known_inputs(self, inputs: Any, rows: int, when: str) -> Record | None:
        if self.input_schema_ is None:
            if inputs is not None:
                raise DataError("This model was fitted without known inputs. Leave them out.")
            return None
        if inputs is None:
            raise DataError(
                f"This model was fitted with known inputs. "
                f"Give their values {when} (for the command, with --inputs and --future)."
            )
        return known_inputs(inputs, rows, "inputs", like=self.input_schema_)


AnyModel = TypeVar("AnyModel", bound=Model)


def fit_all(models: Iterable[AnyModel], y: Any, inputs: Any = None) -> list[AnyModel]:
    """Fit several models, such as one for each seed, to the same data on all cores."""
    data = (y,) if inputs is None else (y, inputs)
    return thread_map(lambda model: model.fit(*data), models)


def _values(rollout: Rollout, stacklevel: int = 3) -> Floats:
    if rollout.stable_steps.min() < rollout.values.shape[1]:
        warnings.warn(
            f"At step {rollout.stable_steps.min() + 1} the forecast ran away from the range of the "
            "data, and was put back on the attractor. From there on it is plausible, not a "
            "prediction. A larger penalty or training noise gives a steadier model.",
            RunawayWarning,
            stacklevel=stacklevel,
        )
    return rollout.values


def next_stamps(stamps: Any, timeline: Any) -> Any:
    """The stamps that one-step predictions of a record are for."""
    if timeline is None:
        return None
    following = timeline.following(1)
    return stamps[1:].append(following).rename(following.name)
