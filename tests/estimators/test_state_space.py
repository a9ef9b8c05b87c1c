"""The state-space kernels against plain NumPy."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from echofold.data.scaling import Scaling
from echofold.engine.activations import CUBE, TANH
from echofold.engine.state_space import Belief, StateSpaceWeights
from echofold.predictors.state_space import StateSpaceLoop

ORDER, INPUTS, OUTPUTS = 3, 2, 2


def drawn(rng, activation, units):
    width = ORDER + INPUTS + 1
    shapes = (width, units), (ORDER + OUTPUTS, width + units)
    return StateSpaceWeights(*(0.15 * rng.standard_normal(s) for s in shapes), ORDER, activation)


def naive(weights, state, inputs):
    rows = []
    for u in inputs:
        z = np.r_[state, u, 1]
        sums = z @ weights.inner
        result = weights.outer @ np.r_[z, np.tanh(sums) if weights.activation == TANH else sums**3]
        state = result[:ORDER]
        rows.append(result[ORDER:])
    return np.array(rows)


@pytest.mark.parametrize(("activation", "units"), [(TANH, 9), (CUBE, 2), (TANH, 0)])
def test_the_normal_equations_are_those_of_finite_differences(activation, units):
    rng = np.random.default_rng(units)
    weights, record = drawn(rng, activation, units), rng.standard_normal((24, OUTPUTS + INPUTS))
    record[5, 1] = np.nan
    starts, size = rng.standard_normal((2, ORDER)), len(weights.flat)
    found = weights.linearise(record, np.repeat([0, 1], 12), starts)
    gram = 0
    for window, (rows, start) in enumerate(zip(np.split(record, 2), starts, strict=True)):

        def errors(at, rows=rows):
            run = naive(weights.with_flat(at[:size]), at[size:], rows[:, OUTPUTS:])
            return np.nan_to_num(rows[:, :OUTPUTS] - run).ravel()

        at = np.r_[weights.flat, start]
        slopes = [(errors(at - d) - errors(at + d)) / 2e-6 for d in 1e-6 * np.eye(len(at))]
        table = np.column_stack([*slopes, errors(at)])
        gram += table.T @ table
        assert_allclose(found.by_start[window], table[:, size:-1].T @ table, atol=1e-6)
    assert_allclose(found.gram, gram, atol=1e-6)


def loop_of(weights):
    channels = np.ones(OUTPUTS + INPUTS)
    scaling = Scaling(0 * channels, channels, -99 * channels, 99 * channels, 0)
    usual = Belief(np.zeros(ORDER), np.eye(ORDER))
    return StateSpaceLoop(weights, scaling, usual, 0.1 * np.eye(ORDER), np.array([0.2, 0.3]))


@pytest.mark.parametrize("activation", [TANH, CUBE])
def test_the_engine_runs_it_as_a_network(activation):
    rng = np.random.default_rng(0)
    weights, states = drawn(rng, activation, 5), rng.standard_normal((3, ORDER))
    future = rng.standard_normal((3, 20, OUTPUTS + INPUTS))
    future[..., :OUTPUTS] = np.nan
    expected = [naive(weights, x, own[:, OUTPUTS:]) for x, own in zip(states, future, strict=True)]
    assert_allclose(
        loop_of(weights).roll(Belief(states, None), future).values, expected, atol=1e-12
    )


def test_for_a_linear_model_the_filter_is_kalmans():
    rng = np.random.default_rng(1)
    loop, record = loop_of(drawn(rng, TANH, 0)), rng.standard_normal((15, OUTPUTS + INPUTS))
    step, read = np.vsplit(loop.weights.outer, [ORDER])
    (mean, covariance), a, c = loop.usual, step[:, :ORDER], read[:, :ORDER]
    for y, u in zip(*np.hsplit(record, [OUTPUTS]), strict=True):
        total = c @ covariance @ c.T + np.diag(loop.observation_noise)
        gain = covariance @ c.T @ np.linalg.inv(total)
        mean = step @ np.r_[mean + gain @ (y - read @ np.r_[mean, u, 1]), u, 1]
        covariance = a @ (covariance - gain @ c @ covariance) @ a.T + loop.process_noise
    found = loop.advance(loop.synchronize(record, np.array([7])), record[7:])
    assert_allclose(found.mean[0], mean)
    assert_allclose(found.covariance[0], covariance)
