"""Gradient descent on a small network of the states.

The network is affine, ReLU, affine. Its hidden layer feeds class scores and, for attention, one
weight for each state and variable.
"""

from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import optax

from echofold.support.errors import SettingError
from echofold.support.progress import progress
from echofold.support.threads import stop_if_abandoned

_FINAL_RATE = 0.01  # As a share of the first.
_STATES_AT_FULL_RATE = 5


class Batch(NamedTuple):
    states: Any  # Standardised.
    targets: Any  # With no columns, only the classes are learned.
    classes: Any


class Layers(NamedTuple):
    hidden: Any  # (state, hidden unit)
    hidden_bias: Any
    scores: Any  # (hidden unit + 1, class)
    attention: Any  # (hidden unit + 1, variable × state)


class Schedule(NamedTuple):
    epochs: int
    batch_size: int
    learning_rate: float
    patience: int


def loss(layers: Layers, batch: Batch) -> Any:
    """Mean squared error plus cross-entropy."""
    hidden = jax.nn.relu(batch.states @ layers.hidden + layers.hidden_bias)
    hidden = jnp.pad(hidden, [(0, 0), (0, 1)], constant_values=1)
    scores = hidden @ layers.scores
    total = optax.softmax_cross_entropy_with_integer_labels(scores, batch.classes).mean()
    if batch.targets.shape[1]:
        weights = (hidden @ layers.attention).reshape(*batch.targets.shape, -1)
        total += jnp.mean(((weights * batch.states[:, None]).sum(axis=2) - batch.targets) ** 2)
    return total


def _optimiser(schedule: Schedule, batches: int) -> Any:
    steps = schedule.epochs * batches
    return optax.adam(optax.cosine_decay_schedule(schedule.learning_rate, steps, _FINAL_RATE))


@partial(jax.jit, static_argnames="schedule")
def _epoch(state: Any, data: Batch, order: Any, held: Batch, schedule: Schedule) -> tuple[Any, Any]:
    optimiser = _optimiser(schedule, len(order))

    def step(state: Any, rows: Any) -> tuple[Any, Any]:
        layers, moments = state
        value, gradient = jax.value_and_grad(loss)(layers, Batch(*(array[rows] for array in data)))
        updates, moments = optimiser.update(gradient, moments)
        # Adam moves every weight alike, and the output sums over all states. Unless their steps
        # shrink with that number, a larger reservoir only trains worse.
        slowed = updates.attention * _STATES_AT_FULL_RATE / len(layers.hidden)
        return (optax.apply_updates(layers, updates._replace(attention=slowed)), moments), value

    state, values = jax.lax.scan(step, state, order)
    return state, jnp.array([values.mean(), loss(state[0], held)])


def _initial(data: Batch, hidden: int, rng: np.random.Generator) -> Layers:
    states, outputs = data.states.shape[1], data.states.shape[1] * data.targets.shape[1]
    first = rng.uniform(-1, 1, (states + 1, hidden)) / states**0.5
    # The output sums over every state and hidden unit, so random weights there would start far off.
    last = np.zeros((hidden + 1, data.classes.max() + 1)), np.zeros((hidden + 1, outputs))
    return Layers(*(jnp.asarray(array, jnp.float32) for array in (first[1:], first[0], *last)))


def descend(
    data: Batch, held: Batch, hidden: int, schedule: Schedule, rng: np.random.Generator, show: bool
) -> tuple[Layers, list[float]]:
    """The layers that did best on `held`, as float64 arrays, and that loss after each epoch."""
    size = min(schedule.batch_size, len(data.states))
    batches, best = len(data.states) // size, _initial(data, hidden, rng)
    state = best, _optimiser(schedule, batches).init(best)
    data, held = jax.device_put((data, held))
    least_trained, least_held, overfitting, losses = np.inf, np.inf, 0, list[float]()
    with progress("Training the network", schedule.epochs, show) as advance:
        while len(losses) < schedule.epochs and overfitting < schedule.patience:
            stop_if_abandoned()
            order = rng.permutation(len(data.states))[: batches * size].reshape(batches, size)
            state, found = _epoch(state, data, order, held, schedule)
            trained, validated = found.tolist()
            if validated < least_held:
                best, least_held, overfitting = state[0], validated, 0
            elif trained < least_trained:  # While both stall, a falling rate may yet help.
                overfitting += 1
            least_trained = min(least_trained, trained)
            losses.append(validated)
            advance()
    if least_held == np.inf:
        raise SettingError("Training diverged at once. Lower learning_rate.")
    return Layers(*(np.asarray(array, np.float64) for array in best)), losses
