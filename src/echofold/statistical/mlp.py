"""A small ReLU network in single precision, trained by AdamW with hand-written backpropagation."""

from collections.abc import Callable
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from echofold.statistical.compiling import compiled
from echofold.support.arrays import Integers, Singles
from echofold.support.threads import stop_if_abandoned

Layers = tuple[Singles, ...]  # (inputs + 1, outputs) each. The last row is the bias.
Loss = Callable[[Singles, Integers], tuple[float, Singles]]  # From outputs and rows, with a slope.

_RATE, _DECAY, _BATCH = 4e-3, 0.3, 256  # Converges in a few thousand steps, each bound by BLAS.
_BLOCKS = 15  # Long enough to be independent, and enough to hold out some of every era.


def activations(layers: Layers, x: Singles) -> list[Singles]:
    """The input, each hidden layer, and the output."""
    values = [x]
    for depth, layer in enumerate(layers, 1):
        x = x @ layer[:-1]
        x += layer[-1]
        values.append(x if depth == len(layers) else np.maximum(x, 0, out=x))
    return values


def held_out(times: Integers, member: int) -> NDArray[np.bool_]:
    """Every fifth block of time, and other blocks for each member. Neighbours share their noise."""
    return (times - times.min()) * _BLOCKS // (np.ptp(times) + 1) % 5 == (4 - 2 * member) % 5


def fit_mlp(
    x: Singles,
    held: NDArray[np.bool_],
    sizes: tuple[int, ...],
    loss: Loss,
    steps: int,
    jitter: float,
    seed: int,
) -> Layers:
    """Train with early stopping. The output starts at zero: the model that it corrects."""
    rng = np.random.default_rng(seed)
    layers = tuple(
        rng.standard_normal((a + 1, b), np.float32) * a**-0.5
        for a, b in pairwise((x.shape[1], *sizes))
    )
    layers[-1][:] = 0
    moments = [np.zeros((2, layer.size), np.float32) for layer in layers]
    averaged = tuple(layer.copy() for layer in layers)
    # Slices of one pool of noise: drawing it afresh would cost as much as the network.
    noise = jitter * rng.standard_normal((16 * _BATCH, x.shape[1]), np.float32)
    training, checks = np.flatnonzero(~held), rng.permutation(np.flatnonzero(held))[:4000]
    best, lowest, when, check = averaged, np.inf, 0, 0
    for step in range(steps + 1):
        if step in (check, steps):
            score = loss(activations(averaged, x[checks])[-1], checks)[0]
            if score < lowest:
                best, lowest, when = tuple(layer.copy() for layer in averaged), score, step
            if step > 2 * when + 200:
                break
            check += 10 + step // 5
        stop_if_abandoned()
        rows, start = (
            training[rng.integers(len(training), size=_BATCH)],
            rng.integers(15 * _BATCH),
        )
        *inputs, output = activations(layers, x[rows] + noise[start : start + _BATCH])
        delta = loss(output, rows)[1]
        rate = _RATE * min((step + 1) / 30, 1 - step / (steps + 1))
        for depth in reversed(range(len(layers))):
            layer, below = layers[depth], inputs[depth]
            slope = np.vstack([below.T @ delta, delta.sum(axis=0)])
            if depth:
                delta = (delta @ layer[:-1].T) * (below > 0)
            _adamw(
                layer.ravel(),
                averaged[depth].ravel(),
                slope.ravel(),
                *moments[depth],
                rate,
                _DECAY,
                step + 1,
            )
    return best


@compiled(fastmath=True)
def _adamw(
    weights: Singles,
    averaged: Singles,
    slope: Singles,
    first: Singles,
    second: Singles,
    rate: float,
    decay: float,
    step: int,
) -> None:
    f = np.float32
    keep, stride = f(1 - rate * decay), f(rate * np.sqrt(1 - 0.99**step))
    newest = f(8 / (step + 7))  # An average over the last eighth of training.
    for i in range(len(weights)):
        # The tiny terms keep dead units' moments from turning denormal, which is slow.
        first[i] += f(0.1) * (slope[i] + f(1e-20) - first[i])
        second[i] += f(0.01) * (slope[i] * slope[i] + f(1e-12) - second[i])
        weights[i] = keep * weights[i] - stride * first[i] / np.sqrt(second[i])
        averaged[i] += newest * (weights[i] - averaged[i])
