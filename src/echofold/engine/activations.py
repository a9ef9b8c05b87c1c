"""Activations on packs, without branches, accurate to a few units in the last place."""

import math

from echofold.engine.compiling import inlined
from echofold.engine.packs import Pack, clamp, flip_bits, fma, shift_bits, spread
from echofold.support.arrays import Floats

# Saved models store positions in this list, so new names go at its end.
ACTIVATIONS = ("tanh", "sine", "linear", "relu", "cube")
TANH, SINE, LINEAR, RELU, CUBE = range(len(ACTIVATIONS))
# In place of an activation: the unit multiplies its input by what its links bring, and adds none.
PRODUCT = -1

# This code plus k is a network's k-th tabulated function. Its pieces are equally wide in
# x / (1 + |x|), so they cover the whole line and have edges at 0, ±1 and ±3.
TABULATED, PIECES = 1000, 4096

# Adding this rounds a float to a whole number, which then sits in the lowest bits of the sum.
_ROUNDER = 1.5 * 2.0**52
_BIASED_ROUNDER = _ROUNDER + 1023  # The lowest bits are then the exponent field of a power of two.

# Each constant as a short head, whose multiples are exact, and the remainder.
_HALF_LN2 = (0.34657358936965466, 9.103179992520731e-10)
_PI = (3.1415926534682512, 1.2154201013012384e-10)

_SINE_SERIES = tuple((-1) ** n / math.factorial(2 * n + 1) for n in range(10, 0, -1))


@inlined
def _exp_twice(x: Pack) -> tuple[Pack, Pack, Pack]:
    """Parts of exp(2x) = power * (even + odd) / (even - odd)."""
    rounded = fma(x, 2 / math.log(2), _BIASED_ROUNDER)
    k = rounded - _BIASED_ROUNDER
    h = fma(k, -_HALF_LN2[1], fma(k, -_HALF_LN2[0], x))
    # odd / even is Lambert's continued fraction for tanh(h), exact to rounding for |h| < ln(2) / 4.
    square = h * h
    odd = h * fma(fma(square, 21.0, 1260.0), square, 10395.0)
    even = fma(fma(square + 210.0, square, 4725.0), square, 10395.0)
    return shift_bits(rounded, 52), even, odd


@inlined
def tanh(x: Pack) -> Pack:
    power, even, odd = _exp_twice(clamp(x, -20.0, 20.0))
    below, above = power - 1.0, power + 1.0
    return fma(below, even, above * odd) / fma(above, even, below * odd)


@inlined
def sine(x: Pack) -> Pack:
    rounded = fma(x, 1 / math.pi, _ROUNDER)
    half_turns = rounded - _ROUNDER
    r = fma(half_turns, -_PI[1], fma(half_turns, -_PI[0], x))
    r = clamp(r, -2.0, 2.0)  # Bounds the result where x is too large to have a phase.
    square = r * r
    series = spread(0.0)
    for coefficient in _SINE_SERIES:
        series = fma(series, square, coefficient)
    odd_turn = shift_bits(rounded, 63)
    return flip_bits(fma(series * square, r, r), odd_turn)


@inlined
def activate(x: Pack, activation: int) -> Pack:
    if activation == TANH:
        return tanh(x)
    if activation == SINE:
        return sine(x)
    if activation == RELU:
        return clamp(x, 0.0, math.inf)
    if activation == CUBE:
        return x * x * x
    return x


@inlined
def look_up(curves: Floats, curve: int, x: float) -> float:
    place = (x / (1 + abs(x)) + 1) * (PIECES / 2)
    piece = min(int(place), PIECES - 1) if place > 0 else 0  # NaN goes to the first.
    t, total = (x - curves[curve, piece, 0]) * curves[curve, piece, 1], 0.0
    for power in range(3, -1, -1):
        total = total * t + curves[curve, piece, 2 + power]
    return total
