"""The exact Gaussian likelihood of a stationary series, without forming its covariance matrix."""

import numpy as np
from scipy.fft import irfft, next_fast_len, rfft

from echofold.statistical.compiling import compiled
from echofold.support.arrays import Floats


def likelihood_terms(covariance: Floats, pieces: Floats) -> tuple[Floats, Floats]:
    """The two terms whose difference is twice the log likelihood's slope at each lag.

    `pieces` are (piece, lag), and independent. The first term comes from their quadratic form, and
    the second from the determinant. The inverse is applied by the Gohberg-Semencul formula.
    """
    n = len(covariance)
    size, lag = next_fast_len(2 * n, real=True), np.arange(n)
    whitening, variance = _levinson(covariance)
    factors = rfft([whitening, np.append(0, whitening[:0:-1])], size)[:, None]
    halves = factors * rfft(irfft(factors.conj() * rfft(pieces, size), size)[..., :n], size)
    solved = irfft(halves[0] - halves[1], size)[:, :n] / variance
    products = irfft((np.abs(rfft(solved, size)) ** 2).sum(axis=0), size)[:n]
    plain, ramped = factors[0, 0], rfft(lag * whitening, size)
    diagonals = irfft(n * np.abs(plain) ** 2 - 2 * (ramped * plain.conj()).real, size)[:n]
    sides = np.where(lag > 0, 2, 1)
    return sides * products, sides * diagonals * len(pieces) / variance


@compiled(fastmath=True)
def _levinson(covariance: Floats) -> tuple[Floats, float]:
    """The filter that gives the last sample's innovation, and that innovation's variance."""
    n = len(covariance)
    forward, backward, variance = np.zeros(n), np.zeros(n), covariance[0]
    forward[0] = backward[-1] = 1
    for order in range(1, n):
        mirrored, excess = backward[n - 1 - order :], 0.0
        for j in range(1, order + 1):
            excess += mirrored[j] * covariance[j]
        reflection = excess / variance
        for j in range(order + 1):
            a, b = forward[j], mirrored[j]
            forward[j], mirrored[j] = a - reflection * b, b - reflection * a
        variance *= 1 - reflection**2
    return forward, variance
