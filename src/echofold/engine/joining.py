"""Larger networks from smaller ones: side by side, or with a layer on top."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from echofold.engine.network import Head, Network, Noise
from echofold.engine.running import State
from echofold.support.arrays import Floats, Integers


def side_by_side(networks: Sequence[Network], taps: Integers) -> Network:
    """One network with all their units. `taps` include all of theirs, and none may hide units."""
    firsts = np.cumsum([0, *(network.units for network in networks)])
    degrees = np.concatenate([np.diff(network.link_rows) for network in networks])
    sources = [
        first + n.link_sources + (n.link_sources >= n.units) * (firsts[-1] - n.units)
        for n, first in zip(networks, firsts, strict=False)
    ]
    own = ((n.link_weights, n.bias, n.leak, n.groups) for n in networks)
    links, bias, leak, groups = map(np.concatenate, zip(*own, strict=True))
    rows, channels = np.cumulative_sum(degrees, include_initial=True), networks[0].channels
    weights = np.vstack([_over(taps, n.taps, n.input_weights) for n in networks])
    return Network(links, np.hstack(sources), rows, weights, taps, bias, leak, groups, channels)


def join(networks: Sequence[Network], heads: Sequence[Head]) -> tuple[Network, Head]:
    """The mean of several models. In closed loop, the others correct each one at every step."""
    taps = np.unique(np.concatenate([network.taps for network in networks]), axis=0)
    joined, squares = side_by_side(networks, taps), any(head.squares for head in heads)
    units, firsts = joined.units, np.cumsum([0, *(network.units for network in networks)])
    weights = np.zeros((heads[0].variables, joined.feature_count(squares)))
    constant = joined.constant_feature(squares)
    for network, head, first in zip(networks, heads, firsts, strict=False):
        own = network.constant_feature(head.squares)
        for power, block in enumerate(np.hsplit(head.weights[:, :own], 1 + head.squares)):
            weights[:, power * units + first :][:, : network.units] = block
        weights[:, constant] += head.weights[:, own]
        weights[:, constant + 1 :] += _over(taps, network.taps, head.weights[:, own + 1 :])
    levels = [(head.noise.observation, head.noise.process) for head in heads if head.noise]
    noise = Noise(*np.mean(levels, axis=0)) if levels else None
    return joined, Head(weights / len(heads), squares, noise=noise)


def join_states(batches: Sequence[State]) -> State:
    """The same states in each of the networks, as states in the joined one."""
    longest = max((batch.recent for batch in batches), key=lambda recent: recent.shape[1])
    count = min(len(batch.units) for batch in batches)
    return State(np.hstack([batch.units[:count] for batch in batches]), longest[:count])


def _over(all_taps: Integers, taps: Integers, weights: Floats) -> Floats:
    """Weights on some taps, as weights on all of them."""
    return weights @ (taps[:, None] == all_taps).all(axis=2)


def with_layer(
    network: Network, weights: Floats, bias: Floats, activation: int, leak: float = 1.0
) -> Network:
    """The network with further units, which read its last `weights.shape[1]` at the same step."""
    (count, received), units = weights.shape, network.units + len(weights)
    earlier = network.link_sources + (network.link_sources >= network.units) * count
    sources = np.tile(units + np.arange(network.units - received, network.units), count)
    rows = network.link_rows[-1] + received * np.arange(1, count + 1)
    return replace(
        network,
        link_weights=np.append(network.link_weights, weights),
        link_sources=np.append(earlier, sources),
        link_rows=np.append(network.link_rows, rows),
        input_weights=np.pad(network.input_weights, [(0, count), (0, 0)]),
        bias=np.append(network.bias, bias),
        leak=np.append(network.leak, np.full(count, leak)),
        groups=np.vstack([network.groups, [count, activation]]),
    )
