"""The equations of flows and maps, in plain Python that Numba can compile.

Each writes to `out` the rate of change of a flow, or the next state of a map. Parameters come
in the order of the catalogue. An equation must not allocate arrays.
"""

from echofold.support.arrays import Floats


def lorenz(state: Floats, parameters: Floats, out: Floats) -> None:
    x, y, z = state
    sigma, rho, beta = parameters
    out[0] = sigma * (y - x)
    out[1] = x * (rho - z) - y
    out[2] = x * y - beta * z


def rossler(state: Floats, parameters: Floats, out: Floats) -> None:
    x, y, z = state
    a, b, c = parameters
    out[0] = -y - z
    out[1] = x + a * y
    out[2] = b + z * (x - c)


def chen(state: Floats, parameters: Floats, out: Floats) -> None:
    x, y, z = state
    a, b, c = parameters
    out[0] = a * (y - x)
    out[1] = (c - a) * x - x * z + c * y
    out[2] = x * y - b * z


def chua(state: Floats, parameters: Floats, out: Floats) -> None:
    x, y, z = state
    alpha, beta, m0, m1 = parameters
    diode = m1 * x + 0.5 * (m0 - m1) * (abs(x + 1) - abs(x - 1))
    out[0] = alpha * (y - x - diode)
    out[1] = x - y + z
    out[2] = -beta * y


def duffing(state: Floats, parameters: Floats, out: Floats) -> None:
    # cos ωt and sin ωt are integrated too: computed from t, they would lose digits as t grows.
    x, v, cosine, sine = state
    delta, alpha, beta, gamma, omega = parameters
    out[0] = v
    out[1] = -delta * v - alpha * x - beta * x**3 + gamma * cosine
    out[2] = -omega * sine
    out[3] = omega * cosine


def lorenz96(state: Floats, parameters: Floats, out: Floats) -> None:
    for site in range(len(state)):
        # Counting back from the next site lets negative indices close the ring.
        ahead, here, behind = state[site], state[site - 1], state[site - 2]
        out[site - 1] = (ahead - state[site - 3]) * behind - here + parameters[0]


def henon(state: Floats, parameters: Floats, out: Floats) -> None:
    x, y = state
    a, b = parameters
    out[0] = 1 - a * x * x + y
    out[1] = b * x
