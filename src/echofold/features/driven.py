"""Reservoirs that receive only inputs, and never their own output."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from echofold.engine.network import Network
from echofold.engine.packs import padded
from echofold.engine.running import Runner, check_bounded, empty_head, initial_state
from echofold.support.arrays import Floats


def input_driven(reservoir: Any, inputs: int, rng: np.random.Generator) -> Network:
    """A network whose state at a sample has taken in that sample, and not only those before."""
    network = reservoir.build(inputs, 0, rng)
    return replace(network, taps=network.taps - [1, 0])


def behind_outputs(network: Network, outputs: int) -> Network:
    """The same network, for records that have this many other channels first."""
    taps = network.taps + np.array([0, outputs])
    return replace(network, taps=taps, channels=network.channels + outputs)


def responses(network: Network, sequences: Sequence[Floats], squares: bool = False) -> list[Floats]:
    """(time, feature) for each, from rest: the states, any squares, 1, then the taps.

    They share one run, since laying out its arrays costs more than a short sequence does.
    """
    head, count = empty_head(network, squares), network.feature_count(squares)
    inputs, found, stop = np.concatenate(sequences), [], 0
    features, start = np.empty((len(inputs), padded(count))), initial_state(network, inputs[0])
    runner = Runner(network, head, np.zeros((2, 0)), start, inputs, features)
    for sequence in sequences:
        units, recent = runner.state()
        units[:], recent[:] = 0, sequence[0]
        runner.run_to(stop := stop + len(sequence))
        check_bounded(units)
        found.append(features[stop - len(sequence) : stop, :count])
    return found
