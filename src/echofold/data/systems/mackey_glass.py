"""The Mackey-Glass delay equation, solved one delay at a time.

The state is the last delay of the solution, held as values at Chebyshev points. Given that, the
equation is linear in the next delay, and can be read off at any time to near rounding.
"""

import math

import numpy as np
from numpy.polynomial import chebyshev

from echofold.data.lyapunov import Advance
from echofold.data.systems.dynamics import check_work, lsoda
from echofold.support.arrays import Floats
from echofold.support.checks import number

_BLOCK = 4096
_MOST_VALUES = 10**8


class MackeyGlass:
    """dx/dt = β x(t − τ) / (1 + x(t − τ)ⁿ) − γ x, from a constant history."""

    def run(self, start: Floats, parameters: Floats, dt: float, count: int, solver: str) -> Floats:
        delay = _Delay(*parameters)
        check_work(count * dt / delay.tau * delay.size, _MOST_VALUES)
        pieces, offsets = np.divmod(dt * np.arange(count), delay.tau)
        advance = delay.by_odeint if solver == "odeint" else delay.by_collocation
        values = np.full(delay.size, start[0])
        series = np.empty((int(pieces[-1]) + 1, delay.size))
        for piece in series:
            values = advance(values)
            piece[:] = delay.to_series @ values
        out = np.empty((count, 1))
        for first in range(0, count, _BLOCK):
            rows = slice(first, first + _BLOCK)
            out[rows, 0] = delay.read(series[pieces[rows].astype(int)].T, offsets[rows])
        out[0] = start
        return out

    def stepper(self, start: Floats, parameters: Floats) -> tuple[Advance, Floats, float]:
        delay = _Delay(*parameters)
        return delay.by_collocation, np.full(delay.size, start[0]), delay.tau


class _Delay:
    """The step from the values over one delay to those over the next."""

    def __init__(self, beta: float, gamma: float, tau: float, n: float) -> None:
        self.beta, self.gamma, self.n = beta, gamma, n
        self.tau = number("tau", float(tau), 0, 200, above=True)
        self.size = 32 + math.ceil(8 * tau)
        points = chebyshev.chebpts2(self.size)
        self.times = (points + 1) * tau / 2
        self.to_series = np.linalg.inv(chebyshev.chebvander(points, self.size - 1))
        primitives = chebyshev.chebint(self.to_series, lbnd=-1, scl=tau / 2)
        integral = chebyshev.chebvander(points, self.size) @ primitives
        # With x = x(0) + change, the equation reads change = ∫ (rate at x(0)) − γ ∫ change.
        self.response = np.linalg.solve(np.eye(self.size) + gamma * integral, integral).T

    def rate(self, now: Floats, delayed: Floats) -> Floats:
        return self.beta * delayed / (1 + delayed**self.n) - self.gamma * now

    def read(self, series: Floats, time: Floats | float) -> Floats:
        return np.asarray(chebyshev.chebval(2 * time / self.tau - 1, series, tensor=False), float)

    def by_collocation(self, past: Floats) -> Floats:
        now = past[..., -1:]
        return now + self.rate(now, past) @ self.response

    def by_odeint(self, past: Floats) -> Floats:
        series = self.to_series @ past

        def derivative(now: Floats, time: float) -> Floats:
            # odeint steps past the end, where a polynomial of high degree runs wild.
            return self.rate(now, self.read(series, min(time, self.tau)))

        return lsoda(derivative, past[-1:], self.times)[:, 0]
