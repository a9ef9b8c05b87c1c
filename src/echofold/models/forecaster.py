"""A reservoir and a readout, trained to predict the next sample and run on their own output."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, Protocol, Self

import numpy as np

from echofold.data.scaling import Scaling
from echofold.data.series import Record
from echofold.engine.network import Head, Network
from echofold.features.reservoir import Reservoir
from echofold.models.attention_training import Lesson, by_label, train_attention
from echofold.models.base import Model, Predictor
from echofold.models.records import training_records
from echofold.models.ridge_training import no_noise, noise_if_unsteady, three_noises, train_ridge
from echofold.models.systems import SystemPredictor, Trace, recognise, widened
from echofold.models.tracking import TrackingLoop
from echofold.models.updating import updated
from echofold.predictors.closed_loop import ClosedLoop
from echofold.readouts.attention import Attention, Gated
from echofold.readouts.examples import Examples, segment_of
from echofold.readouts.kalman import Kalman
from echofold.readouts.ridge import Ridge
from echofold.support import checks
from echofold.support.arrays import Floats
from echofold.support.devices import checked_device, device_setting
from echofold.support.errors import DataError, SettingError
from echofold.support.threads import serial_blas

_FEWEST_EXAMPLES = 10


class Blueprint(Protocol):
    """What a forecaster asks of a reservoir's settings."""

    def size(self) -> int: ...

    def build(self, variables: int, inputs: int, rng: np.random.Generator) -> Network: ...


class Readout(Protocol):
    """What a forecaster asks of a readout that is not one of echofold's."""

    def check(self, units: int) -> None: ...

    def train(self, examples: Examples) -> Head: ...


@dataclass(eq=False)
class Forecaster(Model):
    """An echo state network with the settings that you give it.

    Args:
        reservoir: The fixed network.
        readout: The trained part.
        washout: Steps in which the state settles. They are not trained on, and a history must be
            at least this long.
        noise: The deviation of Gaussian noise added to what the reservoir receives in training, in
            standard units. It teaches the closed loop to return to the attractor. None is 0 if
            the readout's penalty is given, and is otherwise chosen along with it.
        margin: How far a forecast may leave the range of the data, as a share of that range.
            Past it, the forecast restarts from a place in the training data, with a warning.
        unskew: Learn spiky variables, such as intensities, on a nearly logarithmic scale.
        standardize: Work in standard units. False is for rerunning papers that did not.
        random_state: The seed of all weights and noise.
        device: "gpu" trains an attention network or solves a ridge readout there. One series is
            quickest to run on the CPU, so forecasts stay there.
    """

    reservoir: Blueprint = field(default_factory=Reservoir)
    readout: Ridge | Kalman | Attention | Gated | Readout = field(default_factory=Ridge)
    washout: int = 100
    noise: float | None = None
    margin: float = 0.1
    unskew: bool = False
    standardize: bool = True
    random_state: int | None = None
    device: str = device_setting()

    def fit(self, y: Any, inputs: Any = None, labels: Sequence[str | int] | None = None) -> Self:
        """Learn from a series, or from a list of them. NaN marks a gap.

        Args:
            inputs: Signals that drive the system and will be known in advance, one row a sample.
            labels: For an `Attention` or `Gated` readout, the system of each series. Systems may
                differ in width, scale and sampling.
        """
        if not isinstance(self.readout, Attention | Gated):
            if labels is not None:
                raise SettingError('labels need an attention readout. Use ef.preset("gated").')
            return super().fit(y, inputs)
        if labels is not None and inputs is not None:
            raise SettingError("Known inputs work with one system only. Leave out the labels.")
        records, input_schema = ([], None) if labels is not None else training_records(y, inputs)
        systems = {None: records} if labels is None else by_label(y, labels)
        last = list(systems.values())[-1][-1]
        return self._adopt(
            self._train_attention(self.readout, systems) | {"heard_": len(last.values)},
            last,
            input_schema,
        )

    def train(self, records: list[Floats], variables: int) -> dict[str, Any]:
        examples = self.examples(records, variables)
        if isinstance(self.readout, Ridge):
            noises = noise_if_unsteady if self.noise is None else no_noise
            return train_ridge(self.readout, examples, records, noises)
        if isinstance(self.readout, Kalman):
            with serial_blas():
                found = self.readout.train(examples)
            return {"predictor_": TrackingLoop.of(examples, found.head, noise=found.noise)}
        if isinstance(self.readout, Attention | Gated):
            raise SettingError("An attention readout is trained through fit.")
        return {"predictor_": ClosedLoop.of(examples, self.readout.train(examples))}

    def _train_attention(
        self, readout: Attention | Gated, systems: dict[Any, list[Record]]
    ) -> dict[str, Any]:
        variables = max(records[0].schema.variables for records in systems.values())
        channels = max(records[0].values.shape[1] for records in systems.values())
        rng, network, lessons = checks.generator(self.random_state), None, []
        for label, records in systems.items():
            wide = [widened(record.values, channels) for record in records]
            lessons.append(
                Lesson(label, records[-1].schema, wide, self.examples(wide, variables, network))
            )
            network = lessons[0].examples.network
        noises = three_noises if self.noise is None else no_noise
        return train_attention(readout, lessons, noises, rng.spawn(1)[0])

    def examples(
        self, records: list[Floats], variables: int, network: Network | None = None
    ) -> Examples:
        """Check the settings, draw the network, and line up what it will learn from."""
        self._check()
        rng = checks.generator(self.random_state)
        scaling = Scaling.of(records, self.standardize, float(self.margin))
        if checks.flag("unskew", self.unskew):
            scaling = scaling.unskewed(records, variables)
        network = network or self.reservoir.build(variables, records[0].shape[1] - variables, rng)
        segments = [segment_of(record, scaling, network, self.washout) for record in records]
        noise = 0.0 if self.noise is None else checks.number("noise", self.noise, 0, 1e6)
        examples = Examples(
            network,
            segments,
            variables,
            int(self.washout),
            noise,
            int(rng.integers(2**63)),
            self.device,
        )
        if examples.count < _FEWEST_EXAMPLES:
            raise _too_few(records, self.washout + network.window + _FEWEST_EXAMPLES)
        return examples

    def update(self, new: Any, inputs: Any = None, forgetting: float = 1.0) -> Self:
        """Fold in the samples that follow those seen so far, at a cost that ignores the past.

        The penalty and the units of measure stay as they are. It runs on the CPU, and the
        readout's `refine` pass is not repeated.

        Args:
            forgetting: Each new sample multiplies the weight of all earlier ones by this, so the
                model remembers about 1 / (1 − forgetting) samples.
        """
        self._check_fitted()
        if not (isinstance(self.readout, Ridge) and hasattr(self, "summary_")):
            return super().update(new)
        checks.number("forgetting", forgetting, 0, 1, above=True)
        record = self._continuation(new, inputs)
        return self._adopt(
            updated(vars(self), self.readout, record.values, forgetting), record, self.input_schema_
        )

    def identify(self, record: Any) -> Any:
        """The label of the system that a record comes from."""
        return recognise(self._systems(), record, "The record")[0].label

    def class_probabilities(self, record: Any, steps: int = 0) -> Floats:
        """(time, class), after each sample of a record and then each of `steps` forecast ones.

        The classes are in the order of `labels_`.
        """
        from scipy.special import softmax

        return softmax(self._trace(record, steps)[1].scores, axis=1)

    def attention_weights(self, record: Any, steps: int = 0) -> Floats:
        """(time, variable, unit): the output weights at the same moments, in standard units."""
        system, trace = self._trace(record, steps)
        return system.weights(trace)

    def _systems(self) -> tuple[SystemPredictor, ...]:
        self._check_fitted()
        if not hasattr(self, "systems_"):
            raise SettingError('This needs an attention readout, as in ef.preset("gated").')
        return vars(self)["systems_"]

    def _trace(self, record: Any, steps: int) -> tuple[SystemPredictor, Trace]:
        systems = self._systems()
        if self.input_schema_:
            raise SettingError("Weights over time are not available with known inputs.")
        system, known = recognise(systems, record, "The record")
        future = self._future(checks.whole("steps", steps, 0) + 1, known.schema, None)[0]
        return system, system.trace(known.values, future)

    def recognise(
        self, y: Any, what: str = "The series", evidence: int | None = None
    ) -> tuple[Predictor, Record]:
        if len(getattr(self, "systems_", ())) > 1:
            return recognise(self._systems(), y, what, evidence)
        return super().recognise(y, what)

    def _check(self) -> None:
        check_part("reservoir", self.reservoir, "build")
        check_part("readout", self.readout, "check")
        checks.whole("washout", self.washout, 0)
        checks.number("margin", self.margin, 0, 1e6)
        checks.flag("standardize", self.standardize)
        checked_device(self.device)
        self.readout.check(self.reservoir.size())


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
