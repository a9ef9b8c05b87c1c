"""Series that are not chaotic, though several of them fool the usual estimators."""

import numpy as np
from scipy.signal import lfilter

import echofold as ef

SAMPLES = 3000
STEPS = np.arange(SAMPLES)


def iterated(step, start, noise):
    rows = [np.asarray(start, float)]
    for kick in noise:
        rows.append(step(rows[-1], kick))
    return np.array(rows[-SAMPLES:])


def pink(rng):
    spectrum = np.fft.rfft(rng.standard_normal(4 * SAMPLES))
    return np.fft.irfft(spectrum / np.arange(1, len(spectrum) + 1) ** 0.5)[:SAMPLES]


def resonance(rng):
    return lfilter([1], [1, -1.8, 0.95], rng.standard_normal(SAMPLES))


def van_der_pol(rng):
    """Noise kicks the oscillator itself, so its phase wanders and forecasts fail."""

    def step(state, kicks):
        x, v = state
        for kick in kicks:
            v += 0.025 * (2 * (1 - x * x) * v - x) + 0.02 * kick
            x += 0.025 * v
        return np.array([x, v])

    return iterated(step, [2, 0], rng.standard_normal((SAMPLES, 10)))[:, 0]


def double_well(rng):
    return iterated(lambda x, kick: x + 0.2 * (x - x**3) + 0.22 * kick, 1, rng.normal(size=SAMPLES))


def noisy(series, share, rng):
    return series + share * series.std(axis=0) * rng.standard_normal(series.shape)


def torus(rng):
    phases = np.outer(STEPS, [0.31, 0.31 * 0.618]) + rng.uniform(0, 6, 2)
    return noisy(np.tanh(np.sin(phases).sum(axis=1)), 0.02, rng)


def cycle(system, rng, **settings):
    return ef.simulate(system, SAMPLES, random_state=int(rng.integers(2**31)), **settings)


PROCESSES = {
    "white noise": lambda rng: rng.standard_normal(SAMPLES),
    "1/f noise": pink,
    "random walk": lambda rng: rng.standard_normal(SAMPLES).cumsum(),
    "resonant noise": resonance,
    "resonant noise, exponentiated": lambda rng: np.exp(resonance(rng) / 12),
    "noisy torus": torus,
    "Rössler cycle": lambda rng: cycle("rossler", rng, parameters={"c": 3.5}, dt=0.25)[:, 0],
    "noisy Lorenz cycle": lambda rng: cycle("lorenz", rng, parameters={"rho": 160}, noise=0.02),
    "kicked van der Pol": van_der_pol,
    "noise in a double well": double_well,
}
