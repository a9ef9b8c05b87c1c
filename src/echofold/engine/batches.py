"""Many independent runs of one network, eight to a core at a time."""

import numpy as np

from echofold.data.scaling import Scaling
from echofold.engine.network import Head, Network
from echofold.engine.packs import LANES
from echofold.engine.running import Run, Runner, State, empty_states
from echofold.support.arrays import Floats
from echofold.support.threads import thread_map

# The fewest unit-steps that repay starting threads.
_WORTH_THREADS = 1_600_000


class _Lanes:
    """Up to eight runs of a batch. The last one fills spare lanes, unless it is alone."""

    def __init__(self, first: int, count: int) -> None:
        self._alone = first == count - 1
        self.runs = first if self._alone else np.arange(first, first + LANES).clip(max=count - 1)

    def to_lanes(self, array: np.ndarray) -> np.ndarray:
        return array if self._alone else array.transpose(*range(1, array.ndim), 0)

    def from_lanes(self, array: np.ndarray) -> np.ndarray:
        return array if self._alone else array.transpose(-1, *range(array.ndim - 1)).copy()


def feed_batch(
    network: Network,
    head: Head,
    scaling: Scaling,
    states: State,
    future: Floats,
    restarts: State,
    shocks: Floats | None = None,
) -> Run:
    """Runs along a leading axis, with `future` and the predictions in the user's units."""
    count, steps, _ = future.shape
    limits = scaling.limits(states.recent)[..., : head.variables]
    predictions, stable_steps = np.empty((count, steps, head.variables)), np.empty(count, int)
    after, is_unknown = empty_states(network, count), np.isnan(future).all()

    def run(group: _Lanes) -> None:
        # Units are converted here, so that this work is spread over the cores too.
        if is_unknown:
            samples = np.broadcast_to(np.nan, future.shape[1:] + np.shape(group.runs))
        else:
            samples = group.to_lanes(scaling.apply(future[group.runs]))
        bounds, *start = (group.to_lanes(array[group.runs]) for array in (limits, *states[:2]))
        noise = None if shocks is None else group.to_lanes(shocks[group.runs])
        options = {"restarts": restarts, "shocks": noise}
        done = Runner(network, head, bounds, State(*start), samples, **options).finish()
        predictions[group.runs] = scaling.undo(group.from_lanes(done.predictions))
        parts = done.stable_steps, *done.after
        for whole, part in zip((stable_steps, *after), parts, strict=True):
            whole[group.runs] = group.from_lanes(part)

    each = thread_map if count * steps * network.units > _WORTH_THREADS else map
    list(each(run, [_Lanes(first, count) for first in range(0, count, LANES)]))
    return Run(predictions, stable_steps, after)
