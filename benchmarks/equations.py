"""Systems with a control parameter, and imperfect models of one, for the dynamics benchmark."""

import numpy as np
from scipy.integrate import odeint


def logistic(r, samples, rng):
    x = [rng.uniform(0.3, 0.7)]
    for _ in range(samples + 99):
        x.append(r * x[-1] * (1 - x[-1]))
    return np.array(x[100:])


def food_chain(capacity, samples, rng):
    """McCann and Yodzis's resource, consumer and predator, once in each unit of time."""

    def rates(state, _):
        r, c, p = state
        grazing, hunting = 0.4 * 2.009 * c * r / (r + 0.16129), 0.08 * 2.876 * p * c / (c + 0.5)
        return [r * (1 - r / capacity) - grazing, grazing - 0.4 * c - hunting, hunting - 0.08 * p]

    start = np.array([0.7, 0.2, 0.9]) * rng.uniform(0.98, 1.02, 3)
    return odeint(rates, start, np.arange(samples + 1000.0), rtol=1e-9, atol=1e-11)[1000:]


def lorenz96_step(forcing=10.0, damping=1.0, advection=1.0, dt=0.01):
    """One Runge-Kutta step of (n, site) states."""

    def rates(x):
        ahead, behind, further = (np.roll(x, shift, axis=1) for shift in (-1, 1, 2))
        return advection * (ahead - further) * behind - damping * x + forcing

    return lambda states: runge_kutta(rates, states, dt)


def runge_kutta(rates, x, dt):
    a = rates(x)
    b = rates(x + dt / 2 * a)
    c = rates(x + dt / 2 * b)
    return x + dt / 6 * (a + 2 * b + 2 * c + rates(x + dt * c))
