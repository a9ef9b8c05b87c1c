"""What every model does for its user, around the `Predictor` that training leaves behind."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, Self, TypeVar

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
from echofold.models.fitted import Fitted
from echofold.models.intervals import Deferred, Intervals
from echofold.models.records import (
    check_length,
    check_measured,
    checked_origins,
    next_stamps,
    refuse_if_rearranged,
    training_records,
    warn_if_resampled,
)
from echofold.predictors.base import Predictor
from echofold.selection.assessment import Assessment
from echofold.selection.backtest import backtest
from echofold.selection.scores import Scores
from echofold.selection.splits import ValidationSet
from echofold.support import checks, limits
from echofold.support.advice import either
from echofold.support.arrays import Data, Floats, Integers
from echofold.support.errors import DataError, NotFittedError, RunawayWarning, SettingError, warn
from echofold.support.files import PathLike
from echofold.support.settings import Settings
from echofold.support.threads import thread_map

if TYPE_CHECKING:
    from sklearn.utils import Tags


@dataclass(eq=False)
class Model(Settings):
    """The base of all forecasters, of series and of fields. A subclass supplies `train`.

    NumPy, pandas and xarray data come back as they went in. Using a model never changes it,
    `update` aside.

    Example:
        >>> import numpy as np, echofold as ef
        >>> class Recent(ef.Model):
        ...     def train(self, records, variables):
        ...         return ef.Mean().train([records[-1][-10:]], variables)
        >>> Recent().fit(np.arange(100.0)).forecast(2)
        array([94.5, 94.5])
    """

    def train(self, records: list[Floats], variables: int) -> Predictor:
        """Learn from plain arrays, and leave this object unchanged.

        Args:
            records: (time, channel) arrays: `variables` to forecast, then any known inputs.

        Returns:
            The trained rule.
        """
        raise SettingError(
            "This model has no `train` of its own. If it was saved from a class of yours, it "
            "forecasts as before, but only that class can be fitted anew."
        )

    def fit(self, y: Data | list[Data], inputs: Data | list[Data] | None = None) -> Self:
        """Learn from a series, or from a list of series of one system.

        Args:
            y: Shaped (time,) or (time, variable). NaN marks a gap.
            inputs: Exogenous signals that will be known in advance, with a row for each sample.

        Returns:
            This model. A fit that fails leaves it as it was.

        Example:
            >>> import numpy as np, echofold as ef
            >>> ef.Linear().fit(np.sin(np.arange(200) / 5))
            Linear(lags=24, coupled=True)
        """
        records, input_schema = training_records(y, inputs, self._as_record)
        self.fitted_: Fitted = replace(self._learn(records), input_schema=input_schema)
        return self

    def forecast(
        self,
        steps: int,
        history: Data | None = None,
        inputs: Data | None = None,
        history_inputs: Data | None = None,
    ) -> Data:
        """Continue `history`, or else the (last) training series, in closed loop.

        Args:
            inputs: If it was fitted with known inputs, their next `steps` rows.
            history_inputs: Their rows during `history`.

        Returns:
            (step, variable), or (step,) for a 1-D series. A pandas index is continued.

        Example:
            >>> import numpy as np, echofold as ef
            >>> ef.Linear().fit(np.arange(100.0)).forecast(3).round(3)
            array([100., 101., 102.])
        """
        start = self._start(history, history_inputs)
        return start.schema.wrap(self._roll(start, self._upcoming(start, steps, inputs))[0])

    def forecast_interval(
        self,
        steps: int,
        level: float = 0.9,
        history: Data | None = None,
        inputs: Data | None = None,
        history_inputs: Data | None = None,
    ) -> tuple[Data, Data]:
        """Bound each value with probability `level`: a conformal interval from held-out errors.

        A model that held nothing out fits a copy of itself for that, the first time it is asked.

        Returns:
            The lower and the upper bounds, each shaped as `forecast` for the same arguments.

        Example:
            >>> import numpy as np, echofold as ef
            >>> noise = np.random.default_rng(0).standard_normal(5000)
            >>> np.round(ef.Mean().fit(noise).forecast_interval(1, level=0.68))
            array([[-1.],
                   [ 1.]])
        """
        level = checks.number("level", level, 0, 1, above=True, below=True)
        start = self._start(history, history_inputs, calibrated=True)
        assert isinstance(start.intervals, Intervals)
        forecast = self._roll(start, self._upcoming(start, steps, inputs))[0]
        lower, upper = start.intervals.around(forecast, level)
        return start.schema.wrap(lower), start.schema.wrap(upper)

    def forecast_from(
        self, y: Data, origins: ArrayLike, steps: int, inputs: Data | None = None
    ) -> Floats:
        """Make many forecasts at once. Forecast i sees only `y[:origins[i]]`.

        Returns:
            (origin, step, variable). The first step of forecast i estimates `y[origins[i]]`.

        Example:
            >>> import numpy as np, echofold as ef
            >>> y = np.arange(100.0)
            >>> ef.Persistence().fit(y).forecast_from(y, [10, 50], steps=2).round(3).tolist()
            [[9.0, 9.0], [49.0, 49.0]]
        """
        fitted, record = self._read(y, "The series", inputs, checked_origins(origins).min())
        refuse_if_rearranged(record.rearranged or is_rearranged(y, len(record.values)))
        starts = checked_origins(origins, fitted.predictor.needs, len(record.values))
        future = self._future(fitted, steps, inputs, starts)
        start = replace(fitted, state=fitted.predictor.synchronize(record.values, starts))
        return record.schema.unflatten(self._roll(start, future))

    def predict(self, y: Data, inputs: Data | None = None) -> Data:
        """Predict one step ahead of each sample: open loop, or teacher forcing.

        The first rows are rough, until the model has seen enough to settle. Known `inputs` may have
        one row more than `y`; if they do not, their last row is held.

        Returns:
            The shape of `y`. Row t estimates `y[t + 1]` from the samples up to `y[t]`.

        Example:
            >>> import numpy as np, echofold as ef
            >>> y = np.arange(100.0)
            >>> ef.Linear().fit(y).predict(y)[-2:].round(3)
            array([ 99., 100.])
        """
        fitted, record = self._read(y, "The series", inputs)
        checks.whole("The number of values to predict", record.values.size, 1, limits.VALUES)
        future = record.values[-1:].copy()
        future[:, : record.schema.variables] = np.nan
        if inputs is not None and len(inputs) > len(record.values):
            future = self._future(fitted, 1, inputs, np.array([len(record.values)]))[0]
        values = self._placed(fitted.predictor).predict(record.values, future)
        return record.schema.wrap(values, next_stamps(record.stamps, record.schema.timeline))

    def score(self, y: Data, inputs: Data | None = None, steps: int = 1) -> float:
        """Score forecasts of `steps` from within a series, as scikit-learn's searches ask.

        The first samples only settle the model. Each variable counts in its own variance.

        Returns:
            R²: 1 is perfect, and 0 is as good as the mean.

        Example:
            >>> import numpy as np, echofold as ef
            >>> y = np.sin(np.arange(400) / 5)
            >>> round(ef.Linear().fit(y[:200]).score(y[200:], steps=10), 6)
            1.0
        """
        fitted, record = self._read(y, "The series", inputs)
        needs = fitted.predictor.needs
        check_length(len(record.values), needs + checks.whole("steps", steps) + 1, "The series")
        origins = max(20, min(100_000, 10**7 // fitted.channels) // steps)
        result = backtest(self, y, steps, origins=origins, train=needs, inputs=inputs, fit=False)
        return 1 - result.nrmse() ** 2

    def update(self, new: Data, inputs: Data | None = None) -> Self:
        """Take in the samples that follow those seen so far, at a cost that ignores the past.

        Forecasts then start after them. Only a ridge readout also learns from them.

        Returns:
            This model.

        Example:
            >>> import numpy as np, echofold as ef
            >>> ef.Linear().fit(np.arange(100.0)).update([100.0, 101.0]).forecast(1).round(3)
            array([102.])
        """
        self.fitted_ = self._advanced(self._continuation(new, inputs))
        return self

    def lyapunov_spectrum(
        self, count: int | None = None, dt: float = 1.0, steps: int = 60_000
    ) -> Floats:
        """Measure the largest Lyapunov exponents of the learned closed loop, over a run of `steps`.

        Args:
            count: How many. By default, one for each variable, and at least three.
            dt: The time between samples.

        Returns:
            (count,) exponents for each unit of time, largest first. `ef.analyze` adds their spread.

        Example:
            >>> import echofold as ef
            >>> model = ef.preset("esn", 0).fit(ef.simulate("lorenz", 4000, random_state=0))
            >>> model.lyapunov_spectrum(1, dt=0.02).round(1)
            array([0.9])
        """
        checks.number("dt", dt, 0, above=True)
        if (found := self._fitted.exponents(count, steps)) is None:
            raise SettingError("This model is no closed loop of a series, so it has no exponents.")
        if not found.steady:
            warn("The closed loop keeps diverging, so these exponents mean little.", RunawayWarning)
        return found.values / dt

    def save(self, path: PathLike) -> None:
        """Write the fitted model to one safetensors file, whole or not at all.

        Example:
            >>> import numpy as np, echofold as ef
            >>> ef.Mean().fit(np.arange(101.0)).save("mean.safetensors")
        """
        storage.save(self, self._fitted.calibrated(), path)

    @property
    def report_(self) -> Assessment | None:
        """How far to trust it, its errors beside the baselines, and what a search chose.

        It is None if there was no search.
        """
        return self._fitted.report

    @property
    def predictor_(self) -> Predictor:
        """The trained rule."""
        return self._fitted.predictor

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "fitted_")

    def __sklearn_tags__(self) -> "Tags":
        from sklearn.utils import InputTags, Tags, TargetTags

        series = InputTags(one_d_array=True, allow_nan=True)
        return Tags(None, TargetTags(required=False), input_tags=series)

    # What a kind of model may do in its own way.

    def _as_record(self, data: Any, what: str, like: Any = None) -> Record:
        record = as_record(data, what, like)
        check_measured(record, what)
        return record

    def _cleaned(self, record: Record) -> Record:
        return record

    def _learn(self, records: list[Record]) -> Fitted:
        values, variables = [record.values for record in records], records[-1].schema.variables
        intervals = Deferred.of(self.clone().train, values, variables)
        return Fitted.of(self.train(values, variables), records[-1], intervals=intervals)

    def _tune(self, validation: ValidationSet) -> tuple["Model", Scores]:
        """Its scores when trained outside a validation set, with any open setting filled in."""
        return self, validation.evaluate(
            self.train(validation.training(), len(validation.deviations))
        )

    def _cost(self, variables: int) -> float:
        """Roughly, the products that a sample adds to a fit. 0 is too few to matter."""
        return 0

    def _describe(self) -> str:
        return f"a {type(self).__name__} model"

    def _recognise(self, y: Any, what: str, evidence: int | None) -> tuple[Fitted, Record]:
        """The fit for a series, judged by its first `evidence` rows, and its record."""
        return self._fitted, self._as_record(y, what, self._fitted.schema)

    def _placed(self, predictor: Predictor) -> Predictor:
        """As it is to run, such as on a device."""
        return predictor

    # The steps that the public methods share.

    @property
    def _fitted(self) -> Fitted:
        if not self.__sklearn_is_fitted__():
            raise NotFittedError(f"This {type(self).__name__} is not fitted yet. Call fit first.")
        return self.fitted_

    def _read(
        self, y: Any, what: str, inputs: Any, evidence: int | None = None
    ) -> tuple[Fitted, Record]:
        fitted, record = self._recognise(y, what, evidence)
        warn_if_resampled(fitted.schema.timeline, record.schema.timeline)
        return fitted, self._cleaned(self._with_inputs(record, inputs, f"during {what.lower()}"))

    def _continuation(self, new: Any, inputs: Any) -> Record:
        """Samples that follow the last series, in its form and on its time axis."""
        record = following(self._fitted.schema, new)
        return self._with_inputs(record, inputs, "during the new samples")

    def _advanced(self, new: Record) -> Fitted:
        fitted = self._fitted
        state = fitted.predictor.advance(fitted.state, new.values)
        return replace(
            fitted, state=state, schema=new.schema, samples=fitted.samples + len(new.values)
        )

    def _start(self, history: Any, history_inputs: Any, calibrated: bool = False) -> Fitted:
        """The fit, standing where a forecast starts."""
        if history is None:
            if history_inputs is not None:
                raise SettingError("history_inputs belong to a history. Give that too.")
            fitted, record, what = self._fitted, None, "The last training series"
        else:
            fitted, record = self._read(history, what := "The history", history_inputs)
        check_length(len(record.values) if record else fitted.samples, fitted.predictor.needs, what)
        intervals = _intervals(fitted) if calibrated else None
        if record is None:
            return replace(fitted, intervals=intervals)
        intervals = intervals and intervals.after(record.values)
        return Fitted.of(
            fitted.predictor, record, input_schema=fitted.input_schema, intervals=intervals
        )

    def _roll(self, start: Fitted, future: Floats) -> Floats:
        start.predictor.check_state(start.state)
        values, stable_steps = self._placed(start.predictor).roll(start.state, future)
        if stable_steps.min() < values.shape[1]:
            warn(
                f"At step {stable_steps.min() + 1} the forecast ran away from the range of the "
                "data, and was put back: a series on its attractor, and a cell of a field at its "
                "mean. From there on it is plausible, not a prediction. A larger penalty or "
                "training noise gives a steadier model.",
                RunawayWarning,
            )
        return values

    def _upcoming(self, start: Fitted, steps: int, inputs: Any) -> Floats:
        return self._future(start, steps, upcoming(start.schema, inputs, steps), np.zeros(1, int))

    def _future(self, fitted: Fitted, steps: int, inputs: Any, starts: Integers) -> Floats:
        checks.whole("steps", steps, 1, limits.VALUES // (len(starts) * fitted.channels))
        unknown = np.broadcast_to(np.nan, (len(starts), steps, fitted.schema.variables))
        if known := self._known(inputs, starts.max() + steps, "at each step of the forecast"):
            return np.dstack([unknown, known.values[starts[:, None] + np.arange(steps)]])
        return unknown

    def _with_inputs(self, record: Record, inputs: Any, when: str) -> Record:
        known = self._known(inputs, len(record.values), when)
        return with_inputs(record, known, "inputs") if known else record

    def _known(self, inputs: Any, rows: int, when: str) -> Record | None:
        schema: Schema | None = self._fitted.input_schema
        if schema is None and inputs is not None:
            raise DataError("This model was fitted without known inputs. Leave them out.")
        if schema and inputs is None:
            how = either("", ", with --inputs and --future")
            raise DataError(
                f"This model was fitted with known inputs. Give their values {when}{how}."
            )
        return known_inputs(inputs, rows, "inputs", like=schema) if schema else None


AnyModel = TypeVar("AnyModel", bound=Model)


def fit_all(models: Iterable[AnyModel], y: Data, inputs: Data | None = None) -> list[AnyModel]:
    """Fit several models, such as one for each seed, to the same data on all cores.

    Returns:
        The same models, fitted.

    Example:
        >>> import echofold as ef
        >>> y = ef.simulate("lorenz", 1000, random_state=0)
        >>> len(ef.fit_all([ef.preset("esn", seed) for seed in range(2)], y))
        2
    """
    return thread_map(lambda model: model.fit(y, inputs), models)


def load(path: PathLike) -> Model:
    """Read a model that any version's `save` wrote. No code in the file is ever run.

    Returns:
        The fitted model.

    Example:
        >>> import numpy as np, echofold as ef
        >>> ef.Mean().fit(np.arange(101.0)).save("mean.safetensors")
        >>> ef.load("mean.safetensors").forecast(1)
        array([50.])
    """
    return storage.load(path)


def _intervals(fitted: Fitted) -> Intervals:
    if isinstance(found := replace(fitted, systems=()).calibrated().intervals, Intervals):
        return found
    raise DataError(
        "This model has no held-out errors to draw intervals from: its series was too short, or it "
        "was saved by echofold 0.1. Fit it again, to more samples if need be."
    )
