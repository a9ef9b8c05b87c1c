"""What every model does for its user, around the `Predictor` that training leaves behind."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, Self, TypeVar

import numpy as np
from numpy.typing import ArrayLike

from echofold.data.series import (
    Record,
    as_record,
    following,
    is_rearranged,
)
from echofold.models import anomalies, storage
from echofold.models.calibration import Deferred
from echofold.models.fitted import Fitted
from echofold.models.records import (
    check_length,
    check_measured,
    checked_levels,
    checked_origins,
    next_stamps,
    refuse_if_rearranged,
    training_records,
    warn_if_resampled,
)
from echofold.models.smoothing import smoothed
from echofold.predictors.base import Predictor
from echofold.selection.assessment import Assessment
from echofold.selection.backtest import backtest
from echofold.selection.scores import Scores
from echofold.selection.splits import ValidationSet
from echofold.support import checks, limits
from echofold.support.arrays import Data, Floats
from echofold.support.errors import NotFittedError, RunawayWarning, SettingError, warn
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
        return start.wrap(start.roll(start.upcoming(steps, inputs))[0])

    def forecast_quantiles(
        self,
        steps: int,
        quantiles: ArrayLike = (0.05, 0.5, 0.95),
        history: Data | None = None,
        inputs: Data | None = None,
        history_inputs: Data | None = None,
    ) -> Floats:
        """Forecast the distribution of each value, as calibrated on held-out data.

        A model that held nothing out fits a copy of itself for that, the first time it is asked.

        Args:
            quantiles: Probabilities between 0 and 1. The other arguments are those of `forecast`.

        Returns:
            An array shaped (quantile, step, variable), or (quantile, step) for a 1-D series.

        Example:
            >>> import numpy as np, echofold as ef
            >>> noise = np.random.default_rng(0).standard_normal(5000)
            >>> ef.Mean().fit(noise).forecast_quantiles(1, [0.16, 0.84]).round().tolist()
            [[-1.0], [1.0]]
        """
        levels, start = checked_levels(quantiles), self._start(history, history_inputs, True)
        return start.unflatten(start.quantiles(start.upcoming(steps, inputs), levels)[0])

    def sample(
        self,
        steps: int,
        paths: int = 100,
        history: Data | None = None,
        inputs: Data | None = None,
        history_inputs: Data | None = None,
        random_state: int | None = None,
    ) -> Floats:
        """Draw possible futures, each as rough as the data. The arguments are those of `forecast`.

        They answer questions about whole paths, such as the chance of passing a level in a week.

        Returns:
            An array shaped (path, step, variable), or (path, step) for a 1-D series.

        Example:
            >>> import numpy as np, echofold as ef
            >>> model = ef.Mean().fit(np.random.default_rng(0).standard_normal(5000))
            >>> paths = model.sample(7, paths=1000, random_state=0)
            >>> paths.shape, float((paths > 0).all(axis=1).mean().round(2))  # 1 in 128
            ((1000, 7), 0.01)
        """
        rng, start = checks.generator(random_state), self._start(history, history_inputs, True)
        future = start.upcoming(steps, inputs)
        return start.unflatten(start.sample(future, checks.whole("paths", paths), rng))

    def forecast_interval(
        self,
        steps: int,
        level: float = 0.9,
        history: Data | None = None,
        inputs: Data | None = None,
        history_inputs: Data | None = None,
    ) -> tuple[Data, Data]:
        """Bound each value with probability `level`, between two of `forecast_quantiles`.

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
        future = start.upcoming(steps, inputs)
        lower, upper = start.quantiles(future, np.array([1 - level, 1 + level]) / 2)[0]
        if level >= 0.5:  # The mean of a very skewed distribution can lie outside its quartiles.
            forecast = start.roll(future)[0]
            lower, upper = np.minimum(lower, forecast), np.maximum(upper, forecast)
        return start.wrap(lower), start.wrap(upper)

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
        start, future = self._starts(y, origins, steps, inputs)
        return start.unflatten(start.roll(future))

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
            future = fitted.future(1, inputs, np.array([len(record.values)]))[0]
        values = fitted.predictor.predict(record.values, future)
        stamps = next_stamps(record.stamps, record.schema.timeline)
        return replace(fitted, schema=record.schema).wrap(values, stamps)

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

    def smooth(self, y: Data, inputs: Data | None = None) -> Data:
        """Remove measurement noise and fill gaps, from both sides, with the learned dynamics.

        With a Kalman readout this is the iterated Kalman smoother. Any other model removes the
        white noise that its one-step predictions imply.

        Returns:
            The shape of `y`, without gaps.

        Example:
            >>> import numpy as np, echofold as ef
            >>> line = ef.Linear(lags=2).fit(np.arange(50.0))
            >>> line.smooth([1, 2, 3, np.nan, np.nan, 6, 7, 8]).round(1).tolist()
            [1.0, 2.0, 3.0, 4.0, 5.0, 6.0, 7.0, 8.0]
        """
        fitted, record = self._read(y, "The series", inputs)
        values = smoothed(fitted.predictor, record.values, record.schema.variables)
        return replace(fitted, schema=record.schema).wrap(values, record.stamps)

    def anomaly_score(self, y: Data, inputs: Data | None = None, window: int = 1) -> Data:
        """Score how unlikely each sample was, given those before it.

        Args:
            window: Average over this many samples up to each, to show a small change that lasts.

        Returns:
            (time,): the mean squared one-step error, in units of its usual size, so about 1 is
            normal. It is 0 in a gap, and while the model settles at the start or after a gap.

        Example:
            >>> import numpy as np, echofold as ef
            >>> y = np.random.default_rng(0).standard_normal(1000)
            >>> model = ef.Mean().fit(y)
            >>> model.anomaly_score([0.0, 0.1, 9.0, 0.2]).argmax().item()
            2
        """
        fitted, record = self._read_as_measured(y, "The series", inputs)
        return anomalies.like(y, record, anomalies.scores(fitted, record.values, window).filled(0))

    def anomaly_threshold(
        self, normal: Data, false_alarms: float = 1e-4, inputs: Data | None = None, window: int = 1
    ) -> float:
        """Find the `anomaly_score` that a share `false_alarms` of normal samples exceeds.

        Args:
            normal: A record of normal behaviour that the model was not fitted to. Rates that are
                too small to count in it come from a generalised Pareto fit to its highest scores.

        Returns:
            The threshold, for scores with the same `window`.

        Example:
            >>> import numpy as np, echofold as ef
            >>> y = np.random.default_rng(0).standard_normal((3, 10_000))
            >>> model = ef.Mean().fit(y[0, :500])
            >>> threshold = model.anomaly_threshold(y[1], false_alarms=0.01)
            >>> float((model.anomaly_score(y[2]) > threshold).mean().round(2))
            0.01
        """
        rate = checks.number("false_alarms", false_alarms, 0, 1, above=True, below=True)
        fitted, record = self._read_as_measured(normal, "The normal record", inputs)
        return anomalies.threshold(
            anomalies.scores(fitted, record.values, window).compressed(), rate
        )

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
        self.fitted_ = self._fitted.advanced(self._continuation(new, inputs))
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
        later = Deferred.of(self.clone().train, values, variables)
        return Fitted.of(self.train(values, variables), records[-1], distribution=later)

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

    def _placed(self, fitted: Fitted) -> Fitted:
        """As it is to run, such as on a device."""
        return fitted

    # The steps that the public methods share.

    @property
    def _fitted(self) -> Fitted:
        if not self.__sklearn_is_fitted__():
            raise NotFittedError(f"This {type(self).__name__} is not fitted yet. Call fit first.")
        return self.fitted_

    def _read(
        self, y: Any, what: str, inputs: Any, evidence: int | None = None
    ) -> tuple[Fitted, Record]:
        fitted, record = self._read_as_measured(y, what, inputs, evidence)
        return fitted, self._cleaned(record)

    def _read_as_measured(
        self, y: Any, what: str, inputs: Any, evidence: int | None = None
    ) -> tuple[Fitted, Record]:
        fitted, record = self._recognise(y, what, evidence)
        warn_if_resampled(fitted.schema.timeline, record.schema.timeline)
        return self._placed(fitted), fitted.with_inputs(record, inputs, f"during {what.lower()}")

    def _continuation(self, new: Any, inputs: Any) -> Record:
        """Samples that follow the last series, in its form and on its time axis."""
        record = following(self._fitted.schema, new)
        return self._fitted.with_inputs(record, inputs, "during the new samples")

    def _start(self, history: Any, history_inputs: Any, calibrated: bool = False) -> Fitted:
        """The fit, standing where a forecast starts."""
        if history is None:
            if history_inputs is not None:
                raise SettingError("history_inputs belong to a history. Give that too.")
            fitted = self._placed(self._fitted)
            check_length(fitted.samples, fitted.predictor.needs, "The last training series")
            return fitted.calibrated() if calibrated else fitted
        fitted, record = self._read(history, "The history", history_inputs)
        check_length(len(record.values), fitted.predictor.needs, "The history")
        return (fitted.calibrated() if calibrated else fitted).at(
            record, np.array([len(record.values)])
        )

    def _starts(
        self, y: Any, origins: ArrayLike, steps: int, inputs: Any, calibrated: bool = False
    ) -> tuple[Fitted, Floats]:
        """The same at many origins, and what is known of the steps after each."""
        fitted, record = self._read(y, "The series", inputs, checked_origins(origins).min())
        refuse_if_rearranged(record.rearranged or is_rearranged(y, len(record.values)))
        starts = checked_origins(origins, fitted.predictor.needs, len(record.values))
        future = fitted.future(steps, inputs, starts)
        return (fitted.calibrated() if calibrated else fitted).at(record, starts), future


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


def load(path: PathLike, physics: Callable[[Floats], ArrayLike] | None = None) -> Model:
    """Read a model that any version's `save` wrote. No code in the file is ever run.

    Args:
        physics: For a model that was fitted with one, that function again.

    Returns:
        The fitted model, which may also be a `Regressor`, `Classifier` or `ReservoirTransformer`.

    Example:
        >>> import numpy as np, echofold as ef
        >>> ef.Mean().fit(np.arange(101.0)).save("mean.safetensors")
        >>> ef.load("mean.safetensors").forecast(1)
        array([50.])
    """
    return storage.load(path, physics)
