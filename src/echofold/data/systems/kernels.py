"""Compiled loops that integrate any flow and iterate any map."""

import functools
from collections.abc import Callable
from typing import Any

import numpy as np
from numba import float64, njit, void

from echofold.support.arrays import Floats
from echofold.support.jit import cached_callback, cached_if_possible

Equation = Callable[[Floats, Floats, Floats], None]

# Cooper and Verner's Runge-Kutta method of order 8. Row i combines the slopes so far into the
# argument of slope i, and the last row into the step. That row is positive, so unlike Dormand
# and Prince's it does not amplify rounding.
_R = 21**0.5
# fmt: off
_ROWS: list[list[float]] = [
    [],
    [1/2],
    [1/4, 1/4],
    [1/7, (-7-3*_R)/98, (21+5*_R)/49],
    [(11+_R)/84, 0, (18+4*_R)/63, (21-_R)/252],
    [(5+_R)/48, 0, (9+_R)/36, (-231+14*_R)/360, (63-7*_R)/80],
    [(10-_R)/42, 0, (-432+92*_R)/315, (633-145*_R)/90, (-504+115*_R)/70, (63-13*_R)/35],
    [1/14, 0, 0, 0, (14-3*_R)/126, (13-3*_R)/63, 1/9],
    [1/32, 0, 0, 0, (91-21*_R)/576, 11/72, (-385-75*_R)/1152, (63+13*_R)/128],
    [1/14, 0, 0, 0, 1/9, (-733-147*_R)/2205, (515+111*_R)/504, (-51-11*_R)/56, (132+28*_R)/245],
    [0, 0, 0, 0, (-42+7*_R)/18, (-18+28*_R)/45, (-273-53*_R)/72, (301+53*_R)/72, (28-28*_R)/45,
     (49-7*_R)/18],
    [1/20, 0, 0, 0, 0, 0, 0, 49/180, 16/45, 49/180, 1/20],
]
# fmt: on
_STAGES = len(_ROWS) - 1
_TABLEAU = np.array([row + [0.0] * (_STAGES - len(row)) for row in _ROWS])


@functools.cache
def compiled(equation: Equation) -> Any:
    """`equation` as a function pointer.

    Numba cannot cache a loop that takes a jitted function. Pointers all have one type, so each
    loop is compiled once for every system, and each equation is cached against its own file.
    """
    # Equations allocate nothing, and counting references would take three quarters of the time.
    row = float64[::1]
    return cached_callback(void(row, row, row), equation, _nrt=False)


def _loop(function: Callable[..., Any]) -> Any:
    return cached_if_possible(functools.partial(njit, nogil=True), function)


@_loop
def integrate(rates: Equation, parameters: Floats, step: float, substeps: int, out: Floats) -> None:
    """Fill each row of `out` after the first, `substeps` steps on from the row before."""
    width = out.shape[1]
    state, carry = out[0].copy(), np.zeros(width)
    probe, slope, slopes = np.empty(width), np.empty(width), np.empty((width, _STAGES))
    for row in range(1, len(out)):
        for _ in range(substeps):
            for stage in range(_STAGES):
                for i in range(width):
                    probe[i] = state[i] + (step * _blend(slopes, i, stage) + carry[i])
                rates(probe, parameters, slope)
                for i in range(width):
                    slopes[i, stage] = slope[i]
            for i in range(width):
                change = step * _blend(slopes, i, _STAGES) + carry[i]
                state[i], carry[i] = _two_sum(state[i], change)
        for i in range(width):
            out[row, i] = state[i]


@_loop
def iterate(image: Equation, parameters: Floats, repeats: int, out: Floats) -> None:
    """Fill each row of `out` after the first, `repeats` iterations on from the row before."""
    state, following = out[0].copy(), np.empty(out.shape[1])
    for row in range(1, len(out)):
        for _ in range(repeats):
            image(state, parameters, following)
            state, following = following, state
        for i in range(len(state)):
            out[row, i] = state[i]


@_loop
def _blend(slopes: Floats, variable: int, stage: int) -> float:
    total = 0.0
    for earlier in range(stage):
        total += _TABLEAU[stage, earlier] * slopes[variable, earlier]
    return total


@_loop
def _two_sum(a: float, b: float) -> tuple[float, float]:
    """The rounded sum and what rounding dropped, which the next step adds back."""
    total = a + b
    b_rounded = total - a
    return total, (a - (total - b_rounded)) + (b - b_rounded)
