import numpy as np
import pytest

import echofold as ef
from echofold.engine.assimilation import Differentiable, Filter, Noise
from echofold.engine.network import Head


def model(units=40, taps=1, **settings):
    reservoir = ef.Reservoir(
        units=units,
        activation="sine",
        spectral_radius=0,
        leak=1,
        bias=np.pi,
        input_scale=0.3,
        taps=taps,
        **settings,
    )
    return ef.Forecaster(reservoir, ef.Kalman(), random_state=0)


def naive_filter(network, weights, noise, samples):
    """The textbook extended Kalman filter on two taps of two variables, with numerical slopes."""

    def step(state):
        features = np.r_[np.sin(network.input_weights @ state + network.bias), 1, state]
        return np.r_[weights @ features, state[:2]]

    state, covariance, predictions = np.tile(samples[0], 2), np.eye(4), []
    for sample in samples[1:]:
        jacobian = np.array([step(state + h) - step(state - h) for h in 1e-6 * np.eye(4)]).T / 2e-6
        state = step(state)
        covariance = jacobian @ covariance @ jacobian.T + np.diag(np.r_[noise.process, 0, 0])
        predictions.append(state[:2])
        seen = np.flatnonzero(~np.isnan(sample))
        spread = covariance[np.ix_(seen, seen)] + np.diag(noise.observation[seen])
        gain = covariance[:, seen] @ np.linalg.inv(spread)
        state = state + gain @ (sample[seen] - state[seen])
        covariance = covariance - gain @ covariance[seen]
    return np.array(predictions)


def test_the_filter_is_the_textbook_one():
    rng = np.random.default_rng(0)
    network = model(11, taps=2).reservoir.build(2, 0, rng)
    weights, samples = rng.normal(0, 0.15, (2, 16)), rng.normal(0, 0.3, (60, 2))
    samples[[10, 11, 30], 0] = samples[11, 1] = np.nan
    noise, limits = (
        Noise(np.array([0.2, 0.3]), np.array([0.05, 0.02])),
        np.array([[-9.0] * 2, [9.0] * 2]),
    )
    tracker = Filter(Differentiable(network, Head(weights, False)), noise, limits, samples[0])
    found = np.vstack([tracker.take(part).predictions for part in (samples[1:20], samples[20:])])
    np.testing.assert_allclose(found, naive_filter(network, weights, noise, samples), atol=1e-8)


def test_it_finds_the_noise_and_predicts_far_below_it(lorenz):
    spread = lorenz.std(axis=0)
    noisy = lorenz + [0.02, 0.05, 0.1] * spread * np.random.default_rng(0).standard_normal(
        lorenz.shape
    )
    fitted = model().fit(noisy[:4000])
    np.testing.assert_allclose(
        fitted.predictor_.head.noise.observation**0.5, [0.02, 0.05, 0.1], rtol=0.05
    )
    misses = (fitted.predict(noisy[:-1]) - lorenz[1:])[4000:] / spread
    assert misses.std(axis=0).max() < 0.015


def test_it_refuses_a_reservoir_with_memory(lorenz):
    with pytest.raises(ef.SettingError, match="spectral_radius=0"):
        ef.Forecaster(readout=ef.Kalman()).fit(lorenz)
