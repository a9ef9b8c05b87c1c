"""From one series to another: system identification and soft sensors."""

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, NamedTuple, Self

import numpy as np

from echofold.auto.families import Family
from echofold.auto.state_spaces import StateSpaces
from echofold.data.scaling import Scaling, extremes
from echofold.data.series import Record, Schema, as_record, several
from echofold.estimators.base import Estimator
from echofold.estimators.choosing import STAGES, Choice, Chooser, best_of
from echofold.estimators.experiments import Experiment
from echofold.estimators.families import MARGIN, Narx, Observers
from echofold.estimators.reading import complete
from echofold.estimators.simulation import DeferredErrors, SimulationErrors, simulated
from echofold.models.base import Model
from echofold.models.forecaster import Blueprint, Forecaster
from echofold.models.input_driven import InputDriven
from echofold.models.records import warn_if_resampled
from echofold.predictors.base import Predictor
from echofold.readouts.ridge import Ridge
from echofold.selection.scores import Backtest, deviations_of
from echofold.support import checks
from echofold.support.arrays import Data, Floats
from echofold.support.errors import DataError, DataWarning, RunawayWarning, SettingError, warn
from echofold.support.progress import progress
from echofold.support.threads import serial_blas

if TYPE_CHECKING:
    from sklearn.utils import Tags

_WASHOUT, _SCORED_FROM = 100, 50  # Samples, in a run that is long enough to spare them.


class Identification(NamedTuple):
    """What `Regressor` chose, and how well that simulated samples that it was not fitted to."""

    chosen: str
    rmse: Floats  # For each output, in its units.
    nrmse: Floats  # The same in its standard deviations.

    def __str__(self) -> str:
        pairs = zip(self.rmse[:6], self.nrmse, strict=False)
        errors = ", ".join(f"{rmse:.3g} ({nrmse:.2%} of its deviation)" for rmse, nrmse in pairs)
        return f"Chose {self.chosen}.\nFree-run RMSE on the validation samples: {errors}."


@dataclass(frozen=True, eq=False)
class FittedRegressor:
    predictor: Predictor
    errors: SimulationErrors | DeferredErrors
    input_schema: Schema
    schema: Schema
    scaling: Scaling  # Of the outputs, then the inputs.
    chosen: str

    def validate(self) -> None:
        inputs, unknown = np.zeros((1, self.input_schema.variables)), (0, self.schema.variables)
        simulated(self.predictor, np.zeros(unknown), inputs)


@dataclass(eq=False)
class Regressor(Estimator):
    """Simulates a driven system from its inputs, or infers some variables from others.

    It searches state-space models, NARX models and reservoirs without feedback, and chooses on
    their free-run error. Settings that are left out are searched.

    Args:
        reservoir: Use this one, such as `ef.Reservoir(units=200)`, with no search but for feedback.
        readout: Such as `ef.Ridge(penalty=1e-6)`, or any regressor of scikit-learn.
        feedback: Whether a reservoir receives its own past outputs. State-space models do not
            need to, and are searched either way, unless a reservoir or a readout is given.
        washout: For a given reservoir, the first samples of each run, which are not trained on.
        effort: The amount of work, relative to the default.
        verbose: Show progress on standard error.
        random_state: The seed. One seed gives one model on any number of cores.

    Example:
        >>> import echofold as ef
        >>> y, u = ef.simulate("narma", 1200, forcing=True, random_state=0).T
        >>> model = ef.Regressor(effort=0.02, random_state=0).fit(u[:1000], y[:1000])
        >>> model.predict(u[1000:], initial=y[1000:1020]).shape
        (200,)
    """

    reservoir: Blueprint | None = None
    readout: Any = None
    feedback: bool | None = None
    washout: int | None = None
    effort: float = 1.0
    verbose: bool = True
    random_state: int | None = None

    def fit(self, u: Data | list[Data], y: Data | list[Data]) -> Self:
        """Learn from inputs and outputs with a row for each sample, or from lists of such runs.

        Args:
            u: (time,) or (time, input), complete.
            y: (time,) or (time, output). NaN marks a sample that was not measured.

        Returns:
            This model. A fit that fails leaves it as it was.

        Example:
            >>> import numpy as np, echofold as ef
            >>> u = np.random.default_rng(0).standard_normal((2, 200))
            >>> model = ef.Regressor(ef.Reservoir(units=20), feedback=False, random_state=0)
            >>> model.fit(list(u), list(np.roll(u, 1, axis=1))).predict(u[0]).shape
            (200,)
        """
        effort = checks.number("effort", self.effort, 0, 100, above=True)
        rng, show = checks.generator(self.random_state), checks.flag("verbose", self.verbose)
        if getattr(self.readout, "classifies", False):
            raise SettingError("An attention readout is for a Forecaster. Use ef.Ridge() here.")
        records, input_schema, schema = _runs(u, y)
        scaling = Scaling.of(records)
        experiment = Experiment(records, schema.variables, effort)
        with serial_blas():
            if self.reservoir is not None:
                choice = best_of(self._given(self.reservoir, records), experiment)
            else:
                with progress("Choosing a model", STAGES, show) as advance:
                    chooser = Chooser(experiment, effort, rng, advance)
                    choice = chooser.choose(self._families(), self._adapted)
        facts = input_schema, schema, scaling, _described(choice)
        self.fitted_ = FittedRegressor(choice.predictor, choice.errors, *facts)
        return self

    def predict(self, u: Data, initial: Data | None = None) -> Data:
        """Simulate the outputs in free run.

        Args:
            initial: The outputs during the first rows of `u`, from which the state is found.
                Without them it starts from a typical state, and the first rows are rough.

        Returns:
            A row for each of `u`, in the form of the training outputs, starting with `initial`.

        Example:
            >>> import numpy as np, echofold as ef
            >>> u = np.random.default_rng(0).standard_normal(300)
            >>> model = ef.Regressor(effort=0.01, random_state=0).fit(u, np.cumsum(u))
            >>> model.predict([1.0, 1.0, 1.0, 1.0, 1.0], initial=[2.0, 3.0, 4.0]).round(1)
            array([2., 3., 4., 5., 6.])
        """
        inputs, known = self._read(u, initial)
        return self._wrap(self._simulate(inputs, known), inputs)

    def predict_interval(
        self, u: Data, level: float = 0.9, initial: Data | None = None
    ) -> tuple[Data, Data]:
        """Bound each output with probability `level`: a conformal interval from held-out errors.

        Returns:
            The lower and the upper bounds, each shaped as `predict` for the same arguments.

        Example:
            >>> import numpy as np, echofold as ef
            >>> u, noise = np.random.default_rng(0).standard_normal((2, 2000))
            >>> model = ef.Regressor(ef.Reservoir(units=10), random_state=0).fit(u, u + noise)
            >>> lower, upper = model.predict_interval(u, level=0.68)
            >>> round(float(upper[-1] - lower[-1]))
            2
        """
        level = checks.number("level", level, 0, 1, above=True, below=True)
        inputs, known = self._read(u, initial)
        values, errors = self._simulate(inputs, known), self._fitted.errors.result
        later = errors.widths(len(values) - len(known), len(known) > 0, level)
        first = np.where(np.isnan(known), errors.widths(len(known), False, level), 0)
        widths = np.vstack([first, later])
        return self._wrap(values - widths, inputs), self._wrap(values + widths, inputs)

    def score(self, u: Data, y: Data) -> float:
        """Score a free run from the first few outputs, which are left out, as searches ask.

        Returns:
            R²: 1 is perfect, and 0 is as good as the mean. Each output counts in its own variance.

        Example:
            >>> import numpy as np, echofold as ef
            >>> u = np.random.default_rng(0).standard_normal(400)
            >>> model = ef.Regressor(ef.Reservoir(units=20), random_state=0).fit(u, 2 * u)
            >>> round(model.score(u, 2 * u), 3)
            1.0
        """
        inputs, truth = self._read(u, y)
        _check_rows(len(inputs.values), len(truth), "")
        known = min(_SCORED_FROM, len(truth) // 4)
        found, deviations = (
            self._simulate(inputs, truth[:known]),
            deviations_of([truth], len(truth.T)),
        )
        test = Backtest(np.array([known]), truth[None, known:], found[None, known:], deviations)
        return 1 - test.nrmse() ** 2

    @property
    def report_(self) -> Identification:
        """What it chose, and its `rmse` and `nrmse` on the samples by which it chose."""
        fitted = self._fitted
        rmse = fitted.errors.result.rmse
        return Identification(fitted.chosen, rmse, rmse / fitted.scaling.scale[: len(rmse)])

    @property
    def predictor_(self) -> Predictor:
        """The trained rule."""
        return self._fitted.predictor

    def __sklearn_tags__(self) -> "Tags":
        from sklearn.utils import RegressorTags

        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = True
        return replace(tags, estimator_type="regressor", regressor_tags=RegressorTags())

    @property
    def _fitted(self) -> FittedRegressor:
        return self._learned

    @property
    def _saved(self) -> FittedRegressor:
        return replace(self._fitted, errors=self._fitted.errors.result)

    @property
    def _feedbacks(self) -> list[bool]:
        return [False, True] if self.feedback is None else [checks.flag("feedback", self.feedback)]

    def _families(self) -> list[type[Family]]:
        """A state-space model is no reservoir with a readout, and feeds back no output."""
        kinds: list[type[Family]] = [Narx if own else Observers for own in self._feedbacks]
        return kinds if self.readout is not None else [StateSpaces, *kinds]

    def _adapted(self, model: Model) -> Model:
        return model if self.readout is None else model.clone(readout=self.readout)

    def _given(self, reservoir: Blueprint, records: list[Floats]) -> list[Model]:
        washout = min(_WASHOUT, max(map(len, records)) // 8)
        readout = Ridge(direct=True) if self.readout is None else self.readout
        parts = reservoir, readout, washout if self.washout is None else self.washout
        kinds = (Forecaster if own else InputDriven for own in self._feedbacks)
        return [kind(*parts, margin=MARGIN, random_state=self.random_state) for kind in kinds]

    def _read(self, u: Any, initial: Any) -> tuple[Record, Floats]:
        fitted = self._fitted
        inputs = complete(u, "The input", fitted.input_schema)
        warn_if_resampled(fitted.input_schema.timeline, inputs.schema.timeline)
        _warn_if_outside(inputs.values, fitted.scaling)
        if initial is None or not np.size(initial):
            return inputs, np.zeros((0, fitted.schema.variables))
        known = as_record(initial, "The known outputs", fitted.schema)
        if len(known.values) > len(inputs.values):
            raise DataError(
                f"There are {len(known.values)} known outputs but {len(inputs.values)} inputs. The "
                "outputs belong to the first rows of the inputs, so give the inputs for those too."
            )
        _check_index(inputs, known, "")
        return inputs, known.values

    def _simulate(self, inputs: Record, known: Floats) -> Floats:
        values, stable_steps = simulated(self._fitted.predictor, known, inputs.values)
        # Until a reservoir has settled, its outputs are rough anyway.
        if self._fitted.predictor.needs <= stable_steps < len(values):
            warn(
                f"At row {stable_steps} the simulation ran far from the range of the training "
                "outputs, and was put back. Check the units of the inputs, or fit to runs that "
                "are driven as hard as this one.",
                RunawayWarning,
            )
        return values

    def _wrap(self, values: Floats, inputs: Record) -> Any:
        """Named as the training outputs, on the index of the inputs."""
        schema = self._fitted.schema
        if inputs.stamps is None:
            return schema.unflatten(values)
        names = schema.names or ((None,) if schema.flat else tuple(range(schema.variables)))
        return replace(schema, names=names, timeline=inputs.schema.timeline).wrap(
            values, inputs.stamps
        )


def _runs(u: Any, y: Any) -> tuple[list[Floats], Schema, Schema]:
    """Each run's outputs beside its inputs, and what the inputs and the outputs looked like."""
    if len(drives := several(u)) != len(responses := several(y)):
        raise DataError(f"There are {len(drives)} runs of inputs but {len(responses)} of outputs.")
    records, schemas = [], list[Any]([None, None])
    for i, (drive, response) in enumerate(zip(drives, responses, strict=True)):
        run = f" of run {i + 1}" * (len(drives) > 1)
        inputs = complete(drive, f"The input{run}", schemas[0])
        outputs = as_record(response, f"The output{run}", schemas[1])
        _check_rows(len(inputs.values), len(outputs.values), run)
        _check_index(inputs, outputs, run)
        records.append(np.hstack([outputs.values, inputs.values]))
        schemas = [schemas[0] or inputs.schema, schemas[1] or outputs.schema]
    return records, schemas[0], schemas[1]


def _warn_if_outside(inputs: Floats, scaling: Scaling) -> None:
    (least, most), own = extremes([inputs]), slice(-inputs.shape[1], None)
    low, high = scaling.low[own], scaling.high[own]
    if (far := np.maximum(low - least, most - high) > 1.001 * (high - low)).any():
        warn(
            f"Input {(i := far.argmax()) + 1} goes far outside the range {low[i]:g} to {high[i]:g} "
            "that the model was fitted to. Check its units, or fit to runs like this one.",
            DataWarning,
        )


def _check_rows(inputs: int, outputs: int, run: str) -> None:
    if inputs != outputs:
        raise DataError(
            f"The input{run} has {inputs:,} rows and the output {outputs:,}. Give a row of each "
            "for every time step, with NaN for an output that was not measured."
        )


def _check_index(inputs: Record, outputs: Record, run: str) -> None:
    if inputs.stamps is None or outputs.stamps is None:
        return
    if not outputs.stamps.equals(inputs.stamps[: len(outputs.stamps)]):
        raise DataError(
            f"The output{run} is on another index than the input. Start both at the same time."
        )


def _described(choice: Choice) -> str:
    count = choice.members
    mean = f"the trimmed mean of {count} models, such as " * (count > 1)
    return mean + choice.best._describe()
