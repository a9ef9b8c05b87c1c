"""The Kuramoto-Sivashinsky equation on a ring, uₜ = −u uₓ − uₓₓ − uₓₓₓₓ."""

import math
from collections.abc import Callable

import numpy as np

from echofold.data.lyapunov import Advance
from echofold.data.systems.dynamics import check_work
from echofold.support.arrays import Floats
from echofold.support.checks import number
from echofold.support.errors import SettingError

_LONGEST_STEP = 1 / 16
_MOST_CELL_STEPS = 10**10
_WIDEST_CELL = 0.8  # On a coarser grid the shortest waves are not damped enough.


class KuramotoSivashinsky:
    """Fourier modes in space, and Cox and Matthews' fourth-order exponential method in time."""

    def run(self, start: Floats, parameters: Floats, dt: float, count: int, solver: str) -> Floats:
        if solver == "odeint":
            raise SettingError("This equation has its own stiff solver. Leave solver out.")
        check_work(count * max(1, dt / _LONGEST_STEP), _MOST_CELL_STEPS // len(start))
        move, modes = _mover(len(start), parameters[0], dt), np.fft.rfft(start)
        out = np.tile(start, (count, 1))
        for row in out[1:]:
            modes = move(modes)
            np.fft.irfft(modes, len(start), out=row)
        return out

    def stepper(self, start: Floats, parameters: Floats) -> tuple[Advance, Floats, float]:
        move = _mover(len(start), parameters[0], 1.0)
        return lambda states: np.fft.irfft(move(np.fft.rfft(states)), len(start)), start, 1.0


def _mover(cells: int, length: float, dt: float) -> Callable[[np.ndarray], np.ndarray]:
    """A function that takes Fourier modes, along the last axis, `dt` further."""
    number(f"With {cells} cells, length", length, 0, _WIDEST_CELL * cells, above=True)
    substeps = math.ceil(dt / _LONGEST_STEP)
    step, waves = dt / substeps, 2 * np.pi * np.fft.rfftfreq(cells, length / cells)
    growth = step * (waves**2 - waves**4)
    whole, half = np.exp(growth), np.exp(growth / 2)
    # Each weight carries the factor that turns the modes of u² into those of −u uₓ.
    midway, first, middle, last = -0.5j * waves * step * _weights(growth)

    def squared(modes: np.ndarray) -> np.ndarray:
        return np.fft.rfft(np.fft.irfft(modes, cells) ** 2)

    def move(modes: np.ndarray) -> np.ndarray:
        for _ in range(substeps):
            at_start, drifted = squared(modes), half * modes
            guess = drifted + midway * at_start
            at_guess = squared(guess)
            at_middle = squared(drifted + midway * at_guess)
            at_end = squared(half * guess + midway * (2 * at_middle - at_start))
            modes = whole * modes + first * at_start + middle * (at_guess + at_middle)
            modes += last * at_end
        return modes

    return move


def _weights(growth: Floats) -> Floats:
    """Means over a circle round each value, as the formulas cancel badly near zero."""
    z = growth[:, None] + np.exp(1j * np.pi * (np.arange(32) + 0.5) / 32)
    formulas = [
        (np.exp(z / 2) - 1) / z,
        (np.exp(z) * (4 - 3 * z + z**2) - 4 - z) / z**3,
        2 * (np.exp(z) * (z - 2) + 2 + z) / z**3,
        (np.exp(z) * (4 - z) - 4 - 3 * z - z**2) / z**3,
    ]
    return np.mean(formulas, axis=2).real
