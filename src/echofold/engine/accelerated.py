"""The step of `engine.step` in JAX, for many runs at once on a GPU. It is the only second copy.

Call these within `support.devices.running_on`. Runs are the last axis of every array, so that
following a link reads neighbouring addresses.
"""

from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from echofold.engine.activations import PRODUCT
from echofold.engine.lattice import Lattice
from echofold.engine.network import Network
from echofold.support.arrays import Floats
from echofold.support.errors import SettingError

_ACTIVATIONS = jnp.tanh, jnp.sin, lambda x: x, jax.nn.relu, lambda x: x**3

# Long enough to hide the cost of a call. Two compiled lengths serve all forecasts, and
# Ctrl-C is noticed between calls.
_STEPS_PER_CALL = 128


class _Group(NamedTuple):
    link_weights: Any  # (unit, link), with zeros where a unit has fewer than the busiest.
    link_sources: Any
    input_weights: Any
    bias: Any
    leak: Any


class _Plan(NamedTuple):
    """What is fixed when compiling."""

    activations: tuple[int, ...]
    layered: bool
    hidden: int


def _prepared(network: Network) -> tuple[list[_Group], _Plan]:
    if len(network.curves):
        raise SettingError('An activation of your own runs on the CPU only. Set device="cpu".')
    degrees, (counts, activations) = np.diff(network.link_rows), network.groups.T
    filled = np.arange(degrees.max(initial=0)) < degrees[:, None]
    weights, sources = np.zeros(filled.shape), np.zeros(filled.shape, np.int32)
    weights[filled], sources[filled] = network.link_weights, network.link_sources
    groups = []
    for units in np.split(np.arange(network.units), counts.cumsum()[:-1]):
        links = units, slice(degrees[units].max(initial=0))
        rest = network.input_weights[units], network.bias[units, None], network.leak[units, None]
        groups.append(_Group(weights[links], sources[links], *rest))
    layered = bool((network.link_sources >= network.units).any())
    return jax.device_put(groups), _Plan(tuple(activations.tolist()), layered, int(network.hidden))


def _advance(groups: list[_Group], plan: _Plan, state: Any, taps: Any) -> tuple[Any, Any]:
    """The new (unit, run) state, and the (feature, run) features."""
    parts, first = list[Any](), 0
    for group, activation in zip(groups, plan.activations, strict=True):
        memory = jnp.concatenate([state, *parts]) if plan.layered else state
        received = (group.link_weights[..., None] * memory[group.link_sources]).sum(axis=1)
        new = group.bias + group.input_weights @ taps
        if activation != PRODUCT:
            new = _ACTIVATIONS[activation](new + received)
        elif group.link_weights.size:
            new = new * received
        parts.append((1 - group.leak) * state[first : first + len(new)] + group.leak * new)
        first += len(new)
    state = jnp.concatenate(parts)
    return state, jnp.concatenate([state[plan.hidden :], jnp.ones_like(taps[:1]), taps])


@partial(jax.jit, static_argnames="plan")
def _driven(groups: list[_Group], plan: _Plan, taps: Any, targets: Any, usable: Any) -> Any:
    rest = jnp.zeros((sum(len(group.bias) for group in groups), len(taps)))
    features = jax.lax.scan(partial(_advance, groups, plan), rest, taps.transpose(1, 2, 0))[1]
    rows = jnp.concatenate([features.transpose(2, 0, 1), targets], axis=2)
    return jnp.where(usable, rows, 0).reshape(-1, rows.shape[2])


def training_rows(network: Network, taps: Floats, targets: Floats, usable: np.ndarray) -> Any:
    """[features | targets] on the device, or zeros where not usable, for (run, step, …) arrays."""
    return _driven(*_prepared(network), taps, targets, usable)


class _Wiring(NamedTuple):
    sources: Any  # (tap, patch): indices into the flattened recent rows.
    origins: Any  # For each cell, its index in the flattened (output, patch) predictions.
    common: Any  # (output, feature), of the first kind of patch.
    others: Any  # The patches that are not of that kind,
    their_own: Any  # and their (output, feature, patch) readouts.
    limits: Any


def _wiring(lattice: Lattice) -> _Wiring:
    tiling, (lags, channels) = lattice.tiling, lattice.network.taps.T.astype(np.int64)
    rows = lattice.network.window - 1 - lags
    sources = (tiling.windows[:, channels] + rows * (tiling.cells + 1)).T
    origins = np.zeros(tiling.cells + 1, np.int32)
    origins[tiling.cores.T.ravel()] = np.arange(tiling.cores.size)
    weights, others = jnp.asarray(lattice.weights), np.flatnonzero(tiling.kinds)
    their_own = weights[tiling.kinds[others]].transpose(1, 2, 0)
    return jax.device_put(_Wiring(sources, origins, weights[0], others, their_own, lattice.limits))


@partial(jax.jit, static_argnames="plan")
def _swept(groups: list[_Group], plan: _Plan, wiring: _Wiring, states: Any, rows: Any) -> Any:
    def step(carried: tuple[Any, Any], row: Any) -> tuple[Any, Any]:
        state, recent = carried
        state, features = _advance(groups, plan, state, recent.ravel()[wiring.sources])
        special = (wiring.their_own * features[:, wiring.others]).sum(axis=1)
        outputs = (wiring.common @ features).at[:, wiring.others].set(special, unique_indices=True)
        low, high = wiring.limits
        predicted = jnp.fmin(jnp.fmax(outputs.ravel()[wiring.origins], low), high)
        newest = jnp.where(jnp.isnan(row), predicted, row)
        return (state, jnp.concatenate([recent[1:], newest[None]])), predicted

    return jax.vmap(partial(jax.lax.scan, step))(states, rows)


def feed_lattice(lattice: Lattice, signals: Floats) -> Floats:
    """As `sweeping.feed_lattice`, but `signals` is left as it is."""
    network, window = lattice.network, lattice.network.window
    arguments = *_prepared(network), _wiring(lattice)
    resting = jnp.zeros((len(signals), network.units, len(lattice.tiling.kinds)))
    states = resting, signals[:, :window]
    steps, pieces = signals.shape[1] - window, []
    stride = _STEPS_PER_CALL if steps > _STEPS_PER_CALL / 2 else _STEPS_PER_CALL // 8
    for start in range(window, window + steps, stride):
        rows = signals[:, start : start + stride]
        rows = np.pad(rows, [(0, 0), (0, stride - rows.shape[1]), (0, 0)])
        states, predictions = _swept(*arguments, states, rows)
        pieces.append(predictions)
        if len(pieces) > 1:  # Fetched one call late, so that the device has work meanwhile.
            pieces[-2] = np.asarray(pieces[-2])
    return np.concatenate(pieces, axis=1)[:, :steps]
