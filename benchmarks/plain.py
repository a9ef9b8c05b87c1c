"""The plain NumPy and SciPy way to do each job, as a competent user would write it."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy import integrate, linalg, sparse
from scipy.spatial.distance import cdist


def lorenz(samples):
    def rates(u, _):
        x, y, z = u
        return 10 * (y - x), x * (28 - z) - y, x * y - 8 / 3 * z

    return _solved(rates, [1, 1, 1], 0.02, samples)


def lorenz96(samples):
    ahead, behind, before = (np.roll(np.arange(40), shift) for shift in (-1, 1, 2))
    start = np.random.default_rng(0).standard_normal(40)
    return _solved(lambda u, _: (u[ahead] - u[before]) * u[behind] - u + 10, start, 0.01, samples)


def _solved(rates, start, dt, samples):
    """Near the tightest tolerance that it takes, which is still short of rounding."""
    return integrate.odeint(rates, start, dt * np.arange(samples), rtol=1e-13, atol=1e-13)


def scaled(matrix):
    radius = abs(sparse.linalg.eigs(matrix, k=1, return_eigenvectors=False, maxiter=10**5)[0])
    return matrix * (0.9 / radius)


def random_links(units):
    rng = np.random.default_rng(0)
    return scaled(
        sparse.random_array(
            (units, units), density=6 / units, format="csr", rng=rng,
            data_sampler=lambda size: rng.uniform(-1, 1, size),
        )
    )  # fmt: skip


def hyperbolic_links(units):
    rng = np.random.default_rng(0)
    radii = np.tanh(np.arcsinh(np.sqrt(rng.random(units)) * np.sinh(np.arctanh(0.9))))
    angles = rng.uniform(0, 2 * np.pi, units)
    points = radii[:, None] * np.column_stack([np.cos(angles), np.sin(angles)])
    stretch = np.outer(1 - radii**2, 1 - radii**2)
    kernel = np.exp(-10 * np.arccosh(1 + 2 * cdist(points, points, "sqeuclidean") / stretch))
    kernel[kernel < np.partition(kernel, -40, axis=1)[:, [-40]]] = 0
    return scaled(sparse.csr_array(kernel))


class Esn:
    """300 tanh units, read with their squares."""

    def __init__(self, series):
        rng = np.random.default_rng(0)
        self.links, self.bias = random_links(300), rng.uniform(-1, 1, 300)
        self.inputs = 0.02 * rng.standard_normal((300, series.shape[1]))
        self.state, self.newest = np.zeros(300), series[0]
        self.gram, self.moments = 1e-3 * np.eye(601), np.zeros((601, series.shape[1]))
        self.update(series[1:])

    def step(self, state, sample):
        return 0.2 * state + 0.8 * np.tanh(self.links @ state + self.inputs @ sample + self.bias)

    def update(self, samples):
        states = np.empty((len(samples), 300))
        for row, sample in zip(states, samples, strict=True):
            row[:] = self.state = self.step(self.state, self.newest)
            self.newest = sample
        rows = np.column_stack([states, states**2, np.ones(len(states))])
        self.gram += rows.T @ rows
        self.moments += rows.T @ samples
        self.weights = linalg.cho_solve(linalg.cho_factor(self.gram), self.moments).T

    def closed(self, states):
        """A step of the closed loop, for states side by side in columns."""
        samples = self.weights[:, :600] @ np.vstack([states, states**2]) + self.weights[:, 600:]
        drive = self.links @ states + self.inputs @ samples + self.bias[:, None]
        return 0.2 * states + 0.8 * np.tanh(drive)

    def exponents(self, steps):
        state, directions, total = self.state[:, None], np.eye(300, 3), 0
        for _ in range(steps // 10):
            copies = np.hstack([state, state + 1e-6 * directions])
            for _ in range(10):
                copies = self.closed(copies)
            state = copies[:, :1]
            directions, triangle = np.linalg.qr((copies[:, 1:] - state) / 1e-6)
            total += np.log(np.abs(triangle.diagonal()))
        return total / steps


def linear_forecast(series, steps, lags=24):
    windows = sliding_window_view(series, lags, axis=0).reshape(len(series) - lags + 1, -1)
    weights = linalg.lstsq(windows[:-1], series[lags:], lapack_driver="gelsy")[0]
    rows = np.vstack([series[-lags:], np.empty((steps, series.shape[1]))])
    for t in range(steps):
        rows[t + lags] = rows[t : t + lags].T.ravel() @ weights
    return rows[lags:]


def nearest_forecast(series, steps, window=24):
    windows = sliding_window_view(series[:-steps], window, axis=0)
    distances = cdist(windows.reshape(len(windows), -1), series[-window:].T.reshape(1, -1))
    return series[distances.argmin() + window :][:steps]


def valid_steps(truth, forecast):
    errors = ((forecast - truth) ** 2).sum(axis=-1) / truth.var(axis=-2).sum(axis=-1)[..., None]
    return (errors > 0.4).argmax(axis=-1)
