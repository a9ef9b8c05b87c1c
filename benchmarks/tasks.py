"""The series and protocols of the accuracy benchmark."""

import string
import warnings
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

import echofold as ef

CACHE = Path(__file__).parents[1] / "results" / "dysts"


@dataclass(frozen=True)
class Task:
    observed: np.ndarray
    truth: np.ndarray
    train: int
    origins: np.ndarray
    steps: int
    unit: float = 1.0  # Lyapunov times in a step, or 1 to count steps.

    def noisy(self, share, seed):
        noise = np.random.default_rng([seed, 1]).standard_normal(self.truth.shape)
        return replace(self, observed=self.truth + share * self.truth.std(axis=0) * noise)

    def first_variable(self):
        return replace(self, observed=self.observed[:, :1], truth=self.truth[:, :1])

    def windows(self):
        return self.truth[self.origins[:, None] + np.arange(self.steps)]

    def valid_time(self, forecasts):
        return self.unit * ef.metrics.valid_steps(self.windows(), forecasts).mean()


def lorenz(seed, solver="accurate"):
    origins, steps = 8400 + 200 * np.arange(40), 2600
    series = ef.simulate("lorenz", origins[-1] + steps, dt=0.02, solver=solver, random_state=seed)
    return Task(series, series, 8400, origins, steps, 0.02 * 0.905)


LORENZ = {
    "accurate": lorenz,
    "odeint": lambda seed: lorenz(seed, "odeint"),
    "1% noise": lambda seed: lorenz(seed).noisy(0.01, seed),
    "10% noise": lambda seed: lorenz(seed).noisy(0.1, seed),
    "x alone": lambda seed: lorenz(seed).first_variable(),
}


def dysts_names():
    """The systems named A to G. The rest are kept for independent checks."""
    from dysts.systems import get_attractor_list

    return [name for name in get_attractor_list() if name[0] in string.ascii_uppercase[:7]]


def dysts(name):
    """40 samples a period, after 20 periods of transient."""
    from dysts import flows
    from scipy.integrate import solve_ivp

    system, origins, steps = getattr(flows, name)(), 6000 + 150 * np.arange(20), 4000
    dt, path = system.period / 40, CACHE / f"{name}.npy"
    if not path.exists():
        times = dt * np.arange(800 + origins[-1] + steps)
        with warnings.catch_warnings(action="ignore"):
            solution = solve_ivp(
                lambda t, y: system.rhs(y, t), (0, times[-1]), np.ravel(system.ic), "DOP853", times,
                rtol=1e-12, atol=1e-12,
            )  # fmt: skip
        series = solution.y.T[800:]
        if hasattr(system, "_postprocessing"):  # Folds unbounded phases, as dysts itself does.
            series = np.column_stack(system._postprocessing(*series.T))
        CACHE.mkdir(parents=True, exist_ok=True)
        np.save(path, series)
    series = np.load(path)
    return Task(series, series, 6000, origins, steps, dt * system.maximum_lyapunov_estimated)


DYSTS = {
    "clean": lambda name, seed: dysts(name),
    "first variable": lambda name, seed: dysts(name).first_variable(),
    "1% noise": lambda name, seed: dysts(name).noisy(0.01, seed),
}


def laser_series(folder):
    return np.concatenate([np.loadtxt(folder / "santafe_a" / f) for f in ("A.dat", "A.cont")])[
        :, None
    ]


def laser(folder):
    series = laser_series(folder)
    return Task(series, series, 7000, np.arange(7000, 9601, 65), 400)


def last_quarter(series, steps):
    train = len(series) * 3 // 4
    origins = np.linspace(train, len(series) - steps, 60).astype(int)
    return Task(series, series, train, origins, steps)


def sleep(folder):
    """Santa Fe B, whose last quarter is much rougher than the rest."""
    series = ef.datasets.load("santafe-b", folder).to_numpy()[:, :3]
    for i, name in enumerate(["heart rate", "chest volume", "blood oxygen"]):
        yield name, last_quarter(series[:, i : i + 1], 60)
    yield "all three", last_quarter(series, 60)


def open_loop(folder):
    """The splits of the HypER paper's Table 2."""
    for name, train in ("sunspots", 2000), ("santafe-b", 4500):
        series = ef.datasets.load(name, folder).to_numpy()[:, :1]
        yield name, Task(series, series, train, np.array([train]), 1000)
