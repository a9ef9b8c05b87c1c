"""A closed loop that is fed its own kind of errors: an ensemble forecast."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from echofold.predictors.base import Arrays, Predictor, taken
from echofold.predictors.quantiles import Probabilistic, quantiles_of
from echofold.support.arrays import Floats, Integers, require

# With more, the CRPS falls by under 2%.
PATHS = 32


@dataclass(frozen=True, eq=False)
class Innovations:
    """One-step errors on held-out data, in a loop's standard units, to draw noise from."""

    pool: Floats  # (draw, variable)
    scale: float = 1.0  # Errors that persist from step to step act as larger independent ones.

    def __post_init__(self) -> None:
        require(self.pool, float, (None, None))


def simulated(
    loop: Predictor, noise: Innovations, state: Any, future: Floats, paths: int, seed: Any
) -> Floats:
    """(path, step, variable) from the state and future of one origin."""
    futures = np.broadcast_to(future, (paths, *future.shape[1:]))
    rng = np.random.default_rng(seed)
    return loop.simulate(taken(state, np.zeros(paths, int)), futures, noise, rng)


@dataclass(frozen=True, eq=False)
class StochasticLoop(Probabilistic):
    loop: Predictor
    noise: Innovations

    @property
    def needs(self) -> int:
        return self.loop.needs

    def synchronize(self, record: Floats, origins: Integers) -> Arrays:
        return self.loop.synchronize(record, origins)

    def advance(self, state: Any, samples: Floats) -> Arrays:
        return self.loop.advance(state, samples)

    def predict(self, record: Floats, future: Floats) -> Floats:
        return self.loop.predict(record, future)

    def _quantiles(self, state: Any, future: Floats) -> Floats:
        # The same noise at every origin, so that a forecast does not depend on its batch.
        runs = (
            simulated(self.loop, self.noise, taken(state, [i]), future[i, None], PATHS, seed=0)
            for i in range(len(future))
        )
        return np.concatenate([quantiles_of(paths[None]) for paths in runs])
