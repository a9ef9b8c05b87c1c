"""A reservoir that maps inputs to outputs, without output feedback."""

from collections import deque
from dataclasses import dataclass, replace

import numpy as np

from echofold.data.scaling import Scaling
from echofold.engine.running import initial_state
from echofold.features.driven import behind_outputs, input_driven
from echofold.models.base import Model
from echofold.models.forecaster import Forecaster
from echofold.predictors.base import Predictor
from echofold.readouts.examples import Examples, Segment
from echofold.selection.scores import Scores
from echofold.selection.splits import ValidationSet
from echofold.support import checks
from echofold.support.arrays import Floats
from echofold.support.errors import DataError

_FEWEST_EXAMPLES = 10


@dataclass(eq=False)
class InputDriven(Forecaster):
    """It reads only the known inputs, so the outputs may be missing in any number of rows."""

    def train(self, records: list[Floats], variables: int) -> Predictor:
        self._check()
        scaling = Scaling.of(records, margin=float(self.margin))
        examples = self._from_inputs(records, variables, scaling)
        if examples.count < _FEWEST_EXAMPLES:
            raise DataError(
                f"Too few samples: {examples.count} after the washout have all their outputs, and "
                f"{_FEWEST_EXAMPLES} are needed. Give more, or lower washout."
            )
        head = self._ask("train")(examples)
        network = behind_outputs(examples.network, variables)
        # The same weights, for records that hold the outputs too. Nothing is fed back, so there
        # is no divergence to restart from.
        segments = [examples.segments[0]._replace(scaling=scaling)]
        whole = replace(examples, network=network, segments=segments, states=deque())
        return self._ask("close")(whole, head)

    def _tune(self, validation: ValidationSet) -> tuple[Model, Scores]:
        return Model._tune(self, validation)

    def _describe(self) -> str:
        return f"{super()._describe()} and no feedback"

    def _from_inputs(self, records: list[Floats], variables: int, scaling: Scaling) -> Examples:
        inputs = [np.ascontiguousarray(record[:, variables:]) for record in records]
        rng, own = checks.generator(self.random_state), Scaling.of(inputs)
        network = input_driven(self.reservoir, inputs[0].shape[1], rng)
        segments = [
            Segment(
                u, own, np.arange(len(u)) >= self.washout, initial_state(network, own.apply(u[0]))
            )
            for u in inputs
        ]
        targets = [scaling.apply(record[:, :variables]) for record in records]
        return Examples(network, segments, 0, int(self.washout)).with_targets(targets)
