"""The model as the papers write it, in naive NumPy. Every fast path is tested against this."""

import numpy as np
from scipy import sparse

import echofold as ef

ACTIVATIONS = [np.tanh, np.sin, lambda x: x, lambda x: np.maximum(x, 0), lambda x: x**3]


def quick(units=60, penalty=1e-8, seed=0, squares=True, direct=False, **reservoir):
    """A small model with nothing left to choose."""
    readout = ef.Ridge(penalty=penalty, squares=squares, direct=direct)
    return ef.Forecaster(ef.Reservoir(units=units, **reservoir), readout, random_state=seed)


def quick_field(units=40, reservoir=None, **settings):
    """The same for a field."""
    reservoir = ef.Reservoir(units=units, **(reservoir or {}))
    given = {"shared": True, "patch": 2, "overlap": 2, "penalty": 1e-6, "noise": 1e-3}
    given |= {"examples": 4000, "periodic": True, "random_state": 0}
    return ef.FieldForecaster(reservoir=reservoir, **given | settings)


def coupled_maps(samples, shape, periodic=True, seed=0):
    """A chaotic 2-D field: logistic maps that diffuse into their neighbours."""
    field = np.empty((samples + 50, *shape))
    field[0] = np.random.default_rng(seed).uniform(-1, 1, shape)
    for t in range(len(field) - 1):
        image = np.pad(1 - 1.7 * field[t] ** 2, 1, "wrap" if periodic else "constant")
        around = image[:-2, 1:-1] + image[2:, 1:-1] + image[1:-1, :-2] + image[1:-1, 2:]
        field[t + 1] = 0.8 * image[1:-1, 1:-1] + 0.05 * around
    return field[50:]


def links(network):
    """Weights on the previous step, and on this step."""
    parts = network.link_weights, network.link_sources, network.link_rows
    return np.hsplit(sparse.csr_array(parts, (network.units, 2 * network.units)).toarray(), 2)


def advance(network, both_links, state, taps):
    previous, current = both_links
    drive, start = previous @ state + network.input_weights @ taps + network.bias, 0
    for count, activation in network.groups:
        group = slice(start, start + count)
        new = ACTIVATIONS[activation](drive[group] + current[group] @ state)
        state[group] += network.leak[group] * (new - state[group])
        start += count


def features(network, squares, signal, weights=None):
    """One row for each sample after the first. NaN samples are predicted with `weights`."""
    both, signal, state, rows = links(network), signal.copy(), np.zeros(network.units), []
    for t in range(len(signal) - 1):
        taps = np.array([signal[max(t - lag, 0), channel] for lag, channel in network.taps])
        advance(network, both, state, taps)
        seen = state[network.hidden :]
        rows.append(np.concatenate([seen, seen**2 if squares else [], [1], taps]))
        if weights is not None:
            following = signal[t + 1, : len(weights)]
            following[:] = np.where(np.isnan(following), weights @ rows[-1], following)
    return np.array(rows)


def forecast(model, history, steps):
    loop = model.predictor_
    centre, scale = loop.scaling.centre, loop.scaling.scale
    signal = np.vstack([(history - centre) / scale, np.full((steps, len(centre)), np.nan)])
    rows = features(loop.network, loop.head.squares, signal, loop.head.weights)
    return rows[-steps:] @ loop.head.weights.T * scale + centre


def ridge(rows, targets, penalty):
    """By the SVD, which no step of the product uses."""
    left, values, right = np.linalg.svd(rows, full_matrices=False)
    return ((right.T * (values / (values**2 + penalty))) @ (left.T @ targets)).T


def field_forecast(model, history, steps):
    """Patch by patch and step by step, from the last samples of a history without gaps."""
    loop = model.predictor_
    lattice, units = loop.lattice, loop.units
    network, tiling = lattice.network, lattice.tiling
    known = (history.reshape(len(history), -1)[-loop.needs :] - units.centre) / units.scale
    signal = np.pad(np.where(units.live, known, 0), [(0, steps), (0, 1)])
    both, states = links(network), np.zeros((len(tiling.kinds), network.units))
    for t in range(network.window, len(signal)):
        for state, window, core, kind in zip(
            states, tiling.windows, tiling.cores, tiling.kinds, strict=True
        ):
            taps = np.array([signal[t - 1 - lag, window[channel]] for lag, channel in network.taps])
            advance(network, both, state, taps)
            predicted = lattice.weights[kind] @ np.r_[state[network.hidden :], 1, taps]
            if t >= len(known):
                signal[t, core[core < tiling.cells]] = predicted[core < tiling.cells]
    values = signal[len(known) :, :-1] * units.scale + units.centre
    return values.reshape(steps, *history.shape[1:])
