"""A reservoir and a readout, trained to predict the next sample and run on their own output."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any, Protocol, Self, cast

import numpy as np

from echofold.data.scaling import Scaling
from echofold.data.series import Name, Record
from echofold.engine.network import Network
from echofold.engine.running import State, stacked
from echofold.features.reservoir import Reservoir
from echofold.models import systems
from echofold.models.base import Model
from echofold.models.calibration import Deferred
from echofold.models.coefficients import coefficient_table
from echofold.models.fitted import Fitted
from echofold.models.records import training_records
from echofold.predictors.base import Predictor
from echofold.predictors.systems import SystemPredictor, Trace, widened
from echofold.readouts.base import Readout, method_of
from echofold.readouts.examples import Examples, Segment, segment_of, usable_targets
from echofold.readouts.ridge import Ridge
from echofold.readouts.scikit import as_readout
from echofold.selection.scores import Scores
from echofold.selection.splits import ValidationSet
from echofold.support import checks
from echofold.support.arrays import Data, Floats
from echofold.support.devices import checked_device, device_setting
from echofold.support.errors import DataError, SettingError
from echofold.support.settings import available_if

if TYPE_CHECKING:
    from pandas import DataFrame

_FEWEST_EXAMPLES = 10


class Blueprint(Protocol):
    """What a forecaster asks of a reservoir's settings."""

    def size(self) -> int: ...

    def build(self, variables: int, inputs: int, rng: np.random.Generator) -> Network: ...


def _classifies(model: Any) -> bool:
    return getattr(model.readout, "classifies", False)


_with_attention = available_if(_classifies, 'an attention readout, as in ef.preset("gated")')


@dataclass(eq=False)
class Forecaster(Model):
    """An echo state network with the settings that you give it.

    With an `Attention` or `Gated` readout it also learns several systems at once, and has
    `identify`, `class_probabilities` and `attention_weights`.

    Args:
        reservoir: The fixed network.
        readout: The trained part: one of echofold's, or any regressor of scikit-learn.
        washout: Steps in which the state settles. They are not trained on, and a history must be
            at least this long.
        noise: The deviation of Gaussian noise added to what the reservoir receives in training, in
            standard units. It teaches the closed loop to return to the attractor. None is 0 if
            the readout's penalty is given, and is otherwise chosen along with it.
        margin: How far a forecast may leave the range of the data, as a share of that range.
            Past it, the forecast restarts from a state on the attractor, with a warning.
        unskew: Learn spiky variables, such as intensities, on a nearly logarithmic scale.
        standardize: Work in standard units. False is for rerunning papers that did not.
        random_state: The seed of all weights and noise.
        device: "gpu" trains an attention network or solves a ridge readout there. One series is
            quickest to run on the CPU, so forecasts stay there.

    Example:
        >>> import echofold as ef
        >>> model = ef.Forecaster(ef.Reservoir(units=200), ef.Ridge(), random_state=0)
        >>> model.fit(ef.simulate("lorenz", 2000, random_state=0)).forecast(10).shape
        (10, 3)
    """

    reservoir: Blueprint = field(default_factory=Reservoir)
    readout: Readout = field(default_factory=Ridge)
    washout: int = 100
    noise: float | None = None
    margin: float = 0.1
    unskew: bool = False
    standardize: bool = True
    random_state: int | None = None
    device: str = device_setting()

    def fit(
        self,
        y: Data | list[Data],
        inputs: Data | list[Data] | None = None,
        labels: Sequence[str | int] | None = None,
    ) -> Self:
        """Learn from a series shaped (time,) or (time, variable), or from a list of them.

        Args:
            inputs: Exogenous signals that will be known in advance, with a row for each sample.
            labels: For an `Attention` or `Gated` readout, the system of each series. Systems may
                differ in width, scale and sampling.

        Returns:
            This model.

        Example:
            >>> import echofold as ef
            >>> x, v, force = ef.simulate("duffing", 1010, forcing=True, random_state=0).T
            >>> model = ef.preset("esn", 0).fit(x[:1000], inputs=force[:1000])
            >>> model.forecast(10, inputs=force[1000:]).shape
            (10,)
        """
        if labels is None:
            return super().fit(y, inputs)
        if not _classifies(self):
            raise SettingError('labels need an attention readout. Use ef.preset("gated").')
        if inputs is not None:
            raise SettingError("Known inputs work with one system only. Leave out the labels.")
        groups = systems.by_label(y, labels).items()
        records = {label: training_records(own, None, self._as_record)[0] for label, own in groups}
        self.fitted_ = self._learn_systems(records)
        return self

    def train(self, records: list[Floats], variables: int) -> Predictor:
        examples = self._examples([records], variables)
        head = self._ask("train")(examples)
        if _classifies(self):
            return systems.predictors_of(examples, head, [variables])[0]
        return self._ask("close")(examples, head)

    def update(self, new: Data, inputs: Data | None = None, forgetting: float = 1.0) -> Self:
        """Take in the samples that follow those seen so far, at a cost that ignores the past.

        A ridge readout learns from them, by recursive least squares on the CPU. Its penalty and
        the units of measure stay as they are, and its `refine` pass is not repeated.

        Args:
            forgetting: Each new sample multiplies the weight of all earlier ones by this, so the
                readout remembers about 1 / (1 − forgetting) samples.

        Returns:
            This model, whose forecasts now start after the new samples.

        Example:
            >>> import echofold as ef
            >>> y = ef.simulate("lorenz", 2110, random_state=0)
            >>> model = ef.preset("esn", 0).fit(y[:2000]).update(y[2000:2100], forgetting=0.999)
            >>> bool(ef.metrics.nrmse(y[2100:], model.forecast(10)) < 0.01)
            True
        """
        predictor = self._fitted.predictor
        learns = hasattr(getattr(predictor, "head", None), "updated")
        if checks.number("forgetting", forgetting, 0, 1, above=True) < 1 and not learns:
            raise SettingError("Only a Ridge readout learns from updates. Leave out forgetting.")
        record = self._continuation(new, inputs)
        if learns:
            predictor = _relearned(self._fitted, record.values, forgetting)
        self.fitted_ = replace(self._fitted.advanced(record), predictor=predictor)
        return self

    @_with_attention
    def identify(self, record: Data) -> Name:
        """Tell which of the systems a record comes from.

        Returns:
            Its label.

        Example:
            >>> import echofold as ef
            >>> y = [ef.simulate(name, 600, random_state=0) for name in ("lorenz", "henon")]
            >>> model = ef.preset("gated", 0, reservoir__units=40).fit(y, labels=["a", "b"])
            >>> model.identify(y[0])
            'a'
        """
        return self._recognise(record, "The record", None)[0].label

    @_with_attention
    def class_probabilities(self, record: Data, steps: int = 0) -> Floats:
        """Follow the class output over a record, and then over `steps` in closed loop.

        Returns:
            (time, class), with the classes in the order of `labels_`.

        Example:
            >>> import echofold as ef
            >>> y = [ef.simulate(name, 600, random_state=0) for name in ("lorenz", "henon")]
            >>> model = ef.preset("gated", 0, reservoir__units=40).fit(y, labels=["a", "b"])
            >>> model.class_probabilities(y[0], steps=5).shape
            (605, 2)
        """
        return self._trace(record, steps).probabilities()

    @_with_attention
    def attention_weights(self, record: Data, steps: int = 0) -> Floats:
        """Follow the output weights over a record, and then over `steps` in closed loop.

        Returns:
            (time, variable, unit), in standard units.

        Example:
            >>> import echofold as ef
            >>> y = ef.simulate("henon", 600, random_state=0)
            >>> ef.preset("gated", 0, reservoir__units=40).fit(y).attention_weights(y).shape
            (600, 2, 40)
        """
        return self._trace(record, steps).weights()

    def coefficients(self) -> "DataFrame":
        """Read off the equations that a `Polynomial` model has learned, in the units of the data.

        Returns:
            A row for each term, such as "x y[t-1]^2", and a column for each variable's next sample.
            Unnamed variables are x1, x2 and so on, and known inputs u1, u2.

        Example:
            >>> import echofold as ef
            >>> y = ef.simulate("henon", 300, random_state=0)
            >>> table = ef.preset("ngrc", reservoir__taps=1).fit(y).coefficients()
            >>> table["x1"][["1", "x2", "x1^2"]].round(6).tolist()
            [1.0, 1.0, -1.4]
        """
        return coefficient_table(self._fitted)

    @property
    def labels_(self) -> tuple[Name, ...]:
        """The systems that an attention readout has learned. Any other readout has none."""
        return tuple(system.label for system in self._fitted.systems)

    @property
    def losses_(self) -> Floats | None:
        """An attention readout's validation loss after each epoch."""
        return self._fitted.losses

    def _learn(self, records: list[Record]) -> Fitted:
        if _classifies(self):
            return self._learn_systems({None: records})
        values, variables = [record.values for record in records], records[-1].schema.variables
        examples = self._examples([values], variables)
        head = self._ask("train")(examples)
        # Training has just driven the reservoir to the end, unless by other samples than the true.
        as_measured = not (examples.has_gaps or examples.noise or head.noise)
        exact = as_measured and getattr(head, "training_noise", None) == 0
        state = stacked([examples.states[-1]]) if exact else None
        later = Deferred.of(self.clone().train, values, variables)
        return Fitted.of(self._ask("close")(examples, head), records[-1], state, distribution=later)

    def _learn_systems(self, groups: dict[Any, list[Record]]) -> Fitted:
        widths = [records[0].schema.variables for records in groups.values()]
        channels = max(records[0].values.shape[1] for records in groups.values())
        wide = [[widened(r.values, channels) for r in records] for records in groups.values()]
        examples = self._examples(wide, max(widths))
        return systems.fitted(groups, examples, self._ask("train")(examples))

    def _tune(self, validation: ValidationSet) -> tuple[Model, Scores]:
        if _classifies(self):
            return super()._tune(validation)
        examples = self._examples([list(validation.records)], len(validation.deviations))
        readout, scores = self._ask("tune")(examples, validation)
        return self.clone(readout=readout), scores

    def _cost(self, variables: int) -> float:
        size_for = getattr(self.reservoir, "size_for", lambda _: self.reservoir.size())
        return self._ask("cost")(size_for(variables), variables)

    def _describe(self) -> str:
        kind = getattr(self.reservoir, "describe", lambda: f"{self.reservoir.size():,} units")
        return f"a reservoir of {kind()}, with {self._ask('describe')()}"

    def _ask(self, method: str) -> Any:
        return method_of(as_readout(self.readout), method)

    def _recognise(self, y: Any, what: str, evidence: int | None) -> tuple[Fitted, Record]:
        if len(self._fitted.systems) > 1:
            return systems.recognise(self._fitted.systems, y, what, evidence)
        return super()._recognise(y, what, evidence)

    def _trace(self, data: Any, steps: int) -> Trace:
        if self._fitted.input_schema:
            raise SettingError("Weights over time are not available with known inputs.")
        fitted, record = self._recognise(data, "The record", None)
        future = fitted.upcoming(checks.whole("steps", steps, 0) + 1, None)[0]
        return cast(SystemPredictor, fitted.predictor).trace(record.values, future)

    def _examples(self, groups: list[list[Floats]], variables: int) -> Examples:
        """Check the settings, draw the network, and line up each system's records."""
        self._check()
        rng, inputs = checks.generator(self.random_state), groups[0][0].shape[1] - variables
        network, segments = self.reservoir.build(variables, inputs, rng), []
        for system, records in enumerate(groups):
            scaling = Scaling.of(records, self.standardize, float(self.margin))
            if checks.flag("unskew", self.unskew):
                scaling = scaling.unskewed(records, variables)
            own = [segment_of(record, scaling, network, self.washout) for record in records]
            if sum(segment.usable.sum() for segment in own) < _FEWEST_EXAMPLES:
                raise _too_few(records, self.washout + network.window + _FEWEST_EXAMPLES)
            segments += [segment._replace(system=system) for segment in own]
        noise = 0.0 if self.noise is None else checks.number("noise", self.noise, 0, 1e6)
        facts = variables, int(self.washout), noise, int(rng.integers(2**63)), self.device
        return Examples(network, segments, *facts, noise_factors=() if self.noise is None else None)

    def _check(self) -> None:
        check_part("reservoir", self.reservoir, "build")
        check_part("readout", as_readout(self.readout), "check")
        checks.whole("washout", self.washout, 0)
        checks.number("margin", self.margin, 0, 1e6)
        checks.flag("standardize", self.standardize)
        checked_device(self.device)
        self._ask("check")(self.reservoir.size())


def check_part(name: str, part: Any, method: str) -> None:
    if isinstance(part, type) or not hasattr(part, method):
        raise SettingError(
            f"{name} must be an object such as ef.Reservoir() or ef.Ridge(), not {part!r}."
        )


def _too_few(records: list[Floats], needed: int) -> DataError:
    longest = max(records, key=len)
    if len(longest) >= needed:
        return DataError(
            "The gaps leave too few samples to learn from. Use fewer taps or a shorter washout, or "
            "leave out the variables with most gaps."
        )
    hint = " Rows are time steps: transpose it." if longest.shape[1] >= needed else ""
    return DataError(
        f"Too few samples: the series has {len(longest)}, and this model needs at least {needed}. "
        f"Give more, or lower washout.{hint}"
    )


def _relearned(fitted: Fitted, samples: Floats, forgetting: float) -> Predictor:
    """The predictor after these samples. The old one is left as it was."""
    loop: Any = fitted.predictor
    network, scaling = loop.network, loop.scaling.covering(samples)
    end = State(*(array[0] for array in fitted.state))
    usable = usable_targets(np.vstack([end.recent, samples]), network, loop.washout, settled=True)
    segment = Segment(samples, scaling, usable[network.window :], end)
    # The state so far seeds the noise, so that each update draws its own and a rerun the same.
    seed = int(end.units.view("u8").sum())
    examples = Examples(network, [segment], loop.head.variables, loop.washout, seed=seed)
    return replace(loop, head=loop.head.updated(examples, forgetting), scaling=scaling)
