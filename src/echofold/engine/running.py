"""Running a network: check the shapes, lay out the arrays, call the loop."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from echofold.engine import loops
from echofold.engine.network import Head, Network
from echofold.engine.packs import LANES, aligned_zeros
from echofold.support.arrays import Floats, Integers
from echofold.support.errors import SettingError
from echofold.support.threads import stop_if_abandoned

# Products between returns to Python, where Ctrl-C is noticed.
WORK_PER_CALL = 200_000_000

_NO_FEATURES = np.zeros((0, 0))


class State(NamedTuple):
    """A network at one moment of a record. A batch has one more leading axis on both arrays.

    The units have consumed every sample but the newest, because a step may need the known inputs of
    the sample that it predicts.
    """

    units: Floats  # (unit,)
    recent: Floats  # (window, channel), ending with the newest sample.


class Run(NamedTuple):
    predictions: Floats
    stable_steps: Integers  # How many of them came before the run first diverged.
    after: State


def initial_state(network: Network, first_sample: Floats) -> State:
    """The start of a record: a resting state, with the first sample standing in for its past."""
    return State(np.zeros(network.units), np.tile(np.nan_to_num(first_sample), (network.window, 1)))


def empty_states(network: Network, count: int = 0) -> State:
    recent = np.zeros((count, network.window, network.channels))
    return State(np.zeros((count, network.units)), recent)


def stacked(states: Sequence[Any]) -> Any:
    """Single states as a batch."""
    return states[0]._make(map(np.stack, zip(*states, strict=True)))


def empty_head(network: Network, squares: bool) -> Head:
    """A readout with no outputs, for collecting features."""
    return Head(np.zeros((0, network.feature_count(squares))), squares)


def lay_out(
    network: Network,
    head: Head,
    limits: Floats,
    state: State,
    samples: Floats,
    features: Floats = _NO_FEATURES,
    restarts: State | None = None,
    shocks: Floats | None = None,
) -> loops.Work:
    """The arrays for predicting each of `samples` from those before it, starting at `state`.

    Where a sample is NaN its prediction takes its place, so all NaN is a forecast. `limits` is
    (2, variable). Row t of `features` gets what predicted sample t. A forecast that leaves its
    limits restarts from one of a batch of `restarts`, or is held there if there are none.
    `shocks` are added to the predictions before they are fed back.

    With a trailing axis of LANES runs on `limits`, `state` and `samples`, those run side by side.
    """
    restarts = restarts or empty_states(network)
    runs = (LANES,) * (samples.ndim - 2)
    # The loop trusts these shapes with raw addresses.
    if not (
        samples.shape[1:] == (network.channels, *runs)
        and state.recent.shape == (network.window, network.channels, *runs)
        and restarts.units.shape == (len(restarts.recent), network.units)
        and restarts.recent.shape[1:] == (network.window, network.channels)
        and limits.shape == (2, limits.shape[1], *runs)
        and _head_fits(network, head, limits.shape[1], features)
    ):
        raise ValueError("The arrays of this model do not fit together.")
    lanes = LANES if runs else 1
    signal = np.empty((network.window + len(samples), *samples.shape[1:]))
    memory = aligned_zeros(2 * network.tiles.state_size + head.packed.shape[1] + LANES, *runs)
    memory[: network.units] = state.units
    return loops.Work(
        signal=np.concatenate([state.recent, samples], out=signal).reshape(-1),
        channels=int(network.channels),
        first_row=network.window - 1,
        limits=limits.reshape(2, limits.size // 2).copy(),
        memory=memory,
        taps=np.zeros((len(network.taps) + LANES) * lanes),
        outputs=np.zeros((len(head.weights) + LANES) * lanes),
        mixing=(int(head.first_mixer), int(head.mixers), bool(head.softmax)),
        predictions=np.empty((len(samples), limits.size // 2)),
        stable_steps=np.full(lanes, len(samples)),
        restart_units=restarts.units,
        restart_recents=restarts.recent,
        features=features,
        shocks=_NO_FEATURES if shocks is None else shocks.reshape(-1, limits.size // 2).copy(),
    )


class Runner:
    """Steps through samples. It takes the arguments of `lay_out`."""

    def __init__(self, network: Network, head: Head, *arrays: Any, **options: Any) -> None:
        self._network, self._head, self._done = network, head, 0
        self._work = lay_out(network, head, *arrays, **options)
        self._signal = self._work.signal.reshape(-1, network.channels, *self._work.memory.shape[1:])
        products = 1 + head.packed.size + network.tiles.link_weights.size + network.tiles.dense.size
        self._stride = 1 + WORK_PER_CALL // products

    def run_to(self, stop: int) -> None:
        tiles, head = self._network.tiles, self._head
        stop = min(stop, len(self._work.predictions))
        for start in range(self._done, stop, self._stride):
            stop_if_abandoned()
            self._done = min(start + self._stride, stop)
            loops.run(tiles, head.packed, bool(head.squares), self._work, start, self._done)

    def state(self) -> State:
        """Where it stands, as views that the next step changes."""
        recent = self._signal[self._done : self._done + self._network.window]
        return State(self._work.memory[: self._network.units], recent)

    def finish(self) -> Run:
        steps, runs = len(self._work.predictions), self._signal.shape[2:]
        self.run_to(steps)
        predictions = self._work.predictions.reshape(steps, self._head.variables, *runs)
        after = State(*map(np.copy, self.state()))
        return Run(predictions, self._work.stable_steps.reshape(runs), after)


def _head_fits(network: Network, head: Head, bounded: int, features: Floats) -> bool:
    return (
        bounded <= min(head.variables, network.channels)
        and (not head.mixers or bounded == head.variables)
        and head.weights.shape[1] == network.feature_count(head.squares)
        and (not len(features) or features.shape[1] >= head.packed.shape[1])
        and features.flags.c_contiguous
    )


def states_at(
    network: Network, head: Head, limits: Floats, record: Floats, origins: Integers
) -> State:
    """The states after `origins[i]` samples of a record, from one pass over it."""
    if not np.isnan(record[: origins.max()]).any():
        head, limits = empty_head(network, squares=False), limits[:, :0]
    order, found = np.argsort(origins), empty_states(network, len(origins))
    start = initial_state(network, record[0])
    runner = Runner(network, head, limits, start, record[1 : origins.max()])
    for i, origin in zip(order.tolist(), origins[order].tolist(), strict=True):
        runner.run_to(origin - 1)
        found.units[i], found.recent[i] = runner.state()
    return found


def check_bounded(state: Floats) -> None:
    if not np.abs(state).max(initial=0) < 1e30:
        raise SettingError(
            "The reservoir's state grew without bound. Linear and relu units need a "
            "spectral_radius below 1 and data of moderate size: lower it, or keep standardize=True."
        )


def features_of(network: Network, samples: Floats) -> Floats:
    """A row of features for each sample, from a network that reads only the newest one."""
    head = empty_head(network, squares=False)
    features, start = np.empty((len(samples), head.packed.shape[1])), samples[:1]
    following = np.concatenate([samples[1:], start])
    state = State(np.zeros(network.units), start)
    Runner(network, head, np.zeros((2, 0)), state, following, features).run_to(len(samples))
    return features[:, : head.weights.shape[1]]
