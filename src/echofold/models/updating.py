"""Folding new samples into readout weights that can take them."""

from dataclasses import replace
from typing import Any

import numpy as np

from echofold.engine.running import State
from echofold.models.fitted import Fitted
from echofold.predictors.base import Predictor
from echofold.readouts.examples import Examples, Segment, usable_targets
from echofold.support.arrays import Floats
from echofold.support.errors import SettingError


def relearned(fitted: Fitted, samples: Floats, forgetting: float) -> Predictor:
    """The predictor after these samples. The old one is left as it was."""
    loop: Any = fitted.predictor
    if not hasattr(getattr(loop, "head", None), "updated"):
        if forgetting < 1:
            raise SettingError("Only a Ridge readout learns from updates. Leave out forgetting.")
        return loop
    network, scaling = loop.network, loop.scaling.covering(samples)
    end = State(*(array[0] for array in fitted.state))
    usable = usable_targets(np.vstack([end.recent, samples]), network, loop.washout, settled=True)
    segment = Segment(samples, scaling, usable[network.window :], end)
    # The state so far seeds the noise, so that each update draws its own and a rerun the same.
    seed = int(end.units.view("u8").sum())
    examples = Examples(network, [segment], loop.head.variables, loop.washout, seed=seed)
    return replace(loop, head=loop.head.updated(examples, forgetting), scaling=scaling)
