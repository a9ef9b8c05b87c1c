"""Any regressor of scikit-learn as a readout."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from echofold.engine.network import Head
from echofold.predictors.base import Predictor
from echofold.predictors.external import ExternalLoop
from echofold.readouts.base import Readout
from echofold.readouts.examples import Examples
from echofold.support import checks, limits
from echofold.support.arrays import Floats
from echofold.support.errors import SettingError

_PROBES = 256


@dataclass(frozen=True, eq=False, kw_only=True)
class ExternalHead(Head):
    """A regressor that no weights can stand for."""

    regressor: Any


@dataclass(eq=False)
class ScikitLearn(Readout):
    """A linear one becomes readout weights, so it runs compiled and saves. Others are called."""

    regressor: Any

    def train(self, examples: Examples) -> Head:
        units = examples.network.constant_feature(False)
        checks.whole("With this readout, samples × units", examples.count * units, 1, limits.VALUES)
        features, targets = examples.arrays(squares=False)
        states, weights = features[:, :units], np.zeros((examples.outputs, features.shape[1]))
        regressor = self._unfitted(examples.outputs)
        regressor.fit(states, targets if examples.outputs > 1 else targets[:, 0])
        if (linear := _as_weights(regressor, states, examples.outputs)) is None:
            return ExternalHead(weights, False, regressor=regressor)
        weights[:, : units + 1] = linear
        return Head(weights, False)

    def close(self, examples: Examples, head: Head) -> Predictor:
        if not isinstance(head, ExternalHead):
            return examples.close(head)
        facts = examples.segments[0].scaling, examples.washout, examples.outputs
        return ExternalLoop(examples.network, head.regressor, *facts)

    def describe(self) -> str:
        return f"a {type(self.regressor).__name__} readout"

    def _unfitted(self, outputs: int) -> Any:
        from sklearn.base import clone, is_classifier
        from sklearn.multioutput import MultiOutputRegressor
        from sklearn.utils import get_tags

        if is_classifier(self.regressor):
            raise SettingError("A readout must be a regressor. For classes, use ef.Classifier.")
        if outputs > 1 and not get_tags(self.regressor).target_tags.multi_output:
            return MultiOutputRegressor(clone(self.regressor))
        return clone(self.regressor)


def as_readout(readout: Any) -> Any:
    is_foreign = hasattr(readout, "__sklearn_tags__") and not hasattr(readout, "train")
    return ScikitLearn(readout) if is_foreign and not isinstance(readout, type) else readout


def _as_weights(regressor: Any, states: Floats, outputs: int) -> Floats | None:
    """(output, unit + 1), if an affine map gives its predictions. That covers pipelines too."""
    units, seen = states.shape[1], states[:: 1 + len(states) // _PROBES]
    probes = np.vstack([np.eye(units), np.zeros(units), seen, 3 * seen[::-1] - seen])
    found = np.asarray(regressor.predict(probes), float).reshape(len(probes), outputs)
    slopes, constant = found[:units] - found[units], found[units]
    rounding = 1e-11 * (1 + np.abs(probes) @ (np.abs(slopes) + np.abs(constant)))
    is_affine = (np.abs(probes @ slopes + constant - found) <= rounding).all()
    return np.column_stack([slopes.T, constant]) if is_affine else None
