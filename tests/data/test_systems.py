import os
import subprocess
import sys

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.fftpack import diff
from scipy.integrate import odeint, solve_ivp

from echofold.data.systems import SYSTEMS, lyapunov_spectrum, simulate
from echofold.support.errors import SettingError

pytestmark = pytest.mark.filterwarnings("error")


def lorenz(u, t=0, rho=28):
    x, y, z = u
    return [10 * (y - x), x * (rho - z) - y, x * y - 8 / 3 * z]


def rossler(u, t):
    x, y, z = u
    return [-y - z, x + 0.2 * y, 0.2 + z * (x - 5.7)]


def chen(u, t):
    x, y, z = u
    return [35 * (y - x), -7 * x - x * z + 28 * y, x * y - 3 * z]


def chua(u, t):
    x, y, z = u
    diode = -0.714 * x + (0.714 - 1.143) * min(max(x, -1), 1)
    return [15.6 * (y - x - diode), x - y + z, -28 * y]


def duffing(u, t):
    x, v = u
    return [v, -0.3 * v + x - x**3 + 0.5 * np.cos(1.2 * t)]


def lorenz96(u, t):
    return (np.roll(u, -1, 0) - np.roll(u, 2, 0)) * np.roll(u, 1, 0) - u + 10


def wide_runge_kutta(rates, rows, dt, steps=2000):
    """Each row moved on by `dt`, by the classical method in long double."""
    u, h = rows.T.astype(np.longdouble), np.longdouble(dt) / steps
    t = np.arange(len(rows)) * np.longdouble(dt)
    for step in range(steps):
        a = np.array(rates(u, t + step * h))
        b = np.array(rates(u + h / 2 * a, t + (step + 0.5) * h))
        c = np.array(rates(u + h / 2 * b, t + (step + 0.5) * h))
        d = np.array(rates(u + h * c, t + (step + 1) * h))
        u = u + h / 6 * (a + 2 * b + 2 * c + d)
    return u.T


@pytest.mark.skipif(np.finfo(np.longdouble).eps > 1e-18, reason="long double is no wider here")
@pytest.mark.parametrize(
    ("name", "rates", "dt", "parameters"),
    [
        ("lorenz", lorenz, 0.02, {}),
        ("lorenz", lorenz, 0.0317, {}),
        ("lorenz", lambda u, t: lorenz(u, rho=100), 0.02, {"rho": 100}),
        ("rossler", rossler, 0.1, {}),
        ("chen", chen, 0.02, {}),
        ("duffing", duffing, 0.125, {}),
        ("lorenz96", lorenz96, 0.01, {}),
    ],
)
def test_every_sample_is_accurate_to_rounding(name, rates, dt, parameters):
    start = simulate(name, 1, parameters=parameters, random_state=0)[0]
    rows = simulate(name, 120, dt=dt, parameters=parameters, initial=start, discard=0)
    error = np.abs(wide_runge_kutta(rates, rows[:-1], dt) - rows[1:]).max()
    assert error < 2 * np.finfo(float).eps * np.abs(rows).max()


def test_a_long_dt_samples_the_same_trajectory():
    fine, coarse = (
        simulate("lorenz", n, dt=4 / (n - 1), initial=[1, 1, 1], discard=0) for n in (201, 3)
    )
    assert_allclose(coarse, fine[::100], rtol=1e-13)


def test_chua_follows_its_equations():
    rows = simulate("chua", 200, initial=[0.7, 0, 0], discard=0)
    expected = odeint(chua, rows[0], 0.02 * np.arange(200), rtol=1e-12, atol=1e-12)
    assert_allclose(rows, expected, atol=1e-4)


def test_kuramoto_sivashinsky_follows_its_equation():
    def rates(_, u):
        first, second, fourth = (diff(u, order, period=22) for order in (1, 2, 4))
        return -u * first - second - fourth

    rows = simulate("kuramoto-sivashinsky", 9, cells=48, parameters={"length": 22}, random_state=0)
    expected = solve_ivp(rates, (0, 2), rows[0], "Radau", np.arange(9) / 4, rtol=1e-9, atol=1e-9)
    assert rows.std() > 0.5
    assert_allclose(rows, expected.y.T, atol=1e-5)


def test_henon_follows_its_equations():
    rows = simulate("henon", 99, initial=[0.1, 0.1], discard=0)
    x, y = rows[:-1].T
    assert_allclose(rows[1:].T, [1 - 1.4 * x**2 + y, 0.3 * x], atol=1e-15)
    assert_array_equal(simulate("henon", 33, dt=3, initial=[0.1, 0.1], discard=0), rows[::3])


@pytest.mark.parametrize(("solver", "tolerance"), [("accurate", 1e-10), ("odeint", 1e-5)])
@pytest.mark.parametrize("tau", [17, 30.5])
def test_mackey_glass_matches_the_method_of_steps(solver, tolerance, tau):
    # Three delays solved side by side, each fed by the one before, are one ordinary system.
    def rates(_, x):
        delayed = np.append(1.2, x[:-1])
        return 0.2 * delayed / (1 + delayed**10) - 0.1 * x

    starts, times = [1.2], np.linspace(0, tau, 24)
    for _ in range(3):
        pieces = solve_ivp(rates, (0, tau), starts, "DOP853", times, rtol=1e-13, atol=1e-13).y
        starts = [1.2, *pieces[:, -1]]
    settings = {"parameters": {"tau": tau}, "initial": 1.2, "discard": 0, "solver": solver}
    rows = simulate("mackey-glass", 69, dt=tau / 23, **settings)
    assert_allclose(rows[:, 0], pieces[:, :-1].ravel(), rtol=0, atol=tolerance)


def test_odeint_is_scipys_at_its_default_tolerance():
    rows = simulate("lorenz", 500, initial=[1, 1, 1], discard=2000, solver="odeint")
    assert_array_equal(rows, odeint(lorenz, [1, 1, 1], 0.02 * np.arange(2500))[2000:])


@pytest.mark.parametrize("name", [name for name in SYSTEMS if name != "narma"])
def test_seeds_starts_and_lengths(name):
    system = SYSTEMS[name]
    rows = simulate(name, 300, random_state=1)
    assert rows.shape == (300, len(system.variables))
    assert_array_equal(simulate(name, 100, random_state=1), rows[:100])
    assert np.abs(simulate(name, 300, random_state=2) - rows).max() > rows.std() / 2

    whole = simulate(name, 20, initial=rows[0], discard=0, random_state=1)
    assert_array_equal(whole[0], rows[0])
    assert_array_equal(simulate(name, 15, initial=rows[0], discard=5), whole[5:])


def test_noise_is_a_share_of_each_variable_and_leaves_the_trajectory_alone():
    clean = simulate("henon", 20_000, random_state=0)
    noisy = simulate("henon", 20_000, noise=0.1, random_state=0)
    assert_allclose((noisy - clean).std(axis=0), 0.1 * clean.std(axis=0), rtol=0.03)


@pytest.mark.parametrize("solver", ["accurate", "odeint"])
def test_the_forcing_is_the_one_that_moves_the_samples(solver):
    dt = 0.007
    x, v, force = simulate("duffing", 999, dt=dt, solver=solver, forcing=True, random_state=0).T
    implied = np.gradient(v, dt) + 0.3 * v - x + x**3
    assert_allclose(force[1:-1], implied[1:-1], atol=2e-4)


def test_the_forcing_keeps_its_phase_and_has_no_noise():
    rows = simulate("duffing", 2000, dt=1, discard=7, noise=0.5, forcing=True, random_state=0)
    assert_allclose(rows[:, 2], 0.5 * np.cos(1.2 * np.arange(7, 2007)), rtol=0, atol=1e-11)


def test_duffing_is_periodic_with_damping_and_forcing_swapped():
    swapped = {"delta": 0.5, "gamma": 0.3}
    assert lyapunov_spectrum("duffing", 1, parameters=swapped, intervals=300)[0] < -0.01


# The sources are in docs/systems.md.
@pytest.mark.parametrize(
    ("name", "published", "intervals", "tolerance"),
    [
        ("lorenz", 0.9056, 3000, 0.03),
        ("rossler", 0.0714, 5000, 0.1),
        ("chen", 2.0232, 3000, 0.04),
        ("lorenz96", 2.27, 1000, 0.06),
        ("kuramoto-sivashinsky", 0.094, 1200, 0.15),
        ("henon", 0.41922, 8000, 0.03),
        ("mackey-glass", 0.0056, 8000, 0.15),
    ],
)
def test_largest_exponents_match_published_ones(name, published, intervals, tolerance):
    (measured,) = lyapunov_spectrum(name, 1, intervals=intervals)
    assert measured == pytest.approx(published, rel=tolerance)
    assert measured == pytest.approx(SYSTEMS[name].exponent, rel=tolerance)


@pytest.mark.parametrize(("name", "rates", "span"), [("chua", chua, 4), ("duffing", duffing, 12)])
def test_other_exponents_match_the_parting_of_two_trajectories(name, rates, span):
    def both(pair, t):
        first, second = pair.reshape(2, -1).tolist()
        return rates(first, t) + rates(second, t)

    state, offset, growth = np.array(SYSTEMS[name].initial), 1e-6, []
    for begin in span * np.arange(120):
        pair = odeint(both, np.append(state, state + offset), [begin, begin + span], mxstep=9999)
        state, other = pair[1].reshape(2, -1)
        growth.append(np.linalg.norm(other - state) / 1e-6)
        offset = (other - state) / growth[-1]
    (measured,) = lyapunov_spectrum(name, 1, intervals=3000)
    assert measured == pytest.approx(np.log(growth).mean() / span, rel=0.2)
    assert measured == pytest.approx(SYSTEMS[name].exponent, rel=0.1)


@pytest.mark.parametrize(
    ("name", "parameters", "divergence"),
    [
        ("lorenz", {}, -10 - 1 - 8 / 3),
        ("lorenz", {"sigma": 16, "rho": 45.92, "beta": 4}, -21),
        ("chen", {}, -35 + 28 - 3),
        ("duffing", {}, -0.3),
        ("henon", {}, np.log(0.3)),
    ],
)
def test_exponents_sum_to_the_divergence(name, parameters, divergence):
    spectrum = lyapunov_spectrum(name, parameters=parameters, intervals=100)
    assert spectrum.sum() == pytest.approx(divergence, rel=1e-4)


@pytest.mark.parametrize(
    ("name", "settings", "message"),
    [
        ("lorentz", {}, "Choose from: lorenz, rossler"),
        ("lorenz", {"parameters": {"r": 1}}, "Choose from: sigma, rho, beta"),
        ("lorenz", {"parameters": {"rho": np.nan}}, "rho must be a finite number"),
        ("lorenz", {"parameters": [10, 28, 3]}, "map names to numbers"),
        ("lorenz", {"initial": [1, 2]}, "each of x, y, z"),
        ("lorenz", {"initial": [1, 2, "a"]}, "initial must be a finite number"),
        ("lorenz", {"samples": 0}, "samples"),
        ("lorenz", {"samples": 10**12}, "samples"),
        ("lorenz", {"dt": 0}, "dt"),
        ("lorenz", {"dt": 1e-300}, "Raise dt"),
        ("lorenz", {"dt": 1e300}, "Lower dt"),
        ("mackey-glass", {"dt": 1e9}, "Lower dt"),
        ("lorenz", {"discard": -1}, "discard"),
        ("lorenz", {"noise": -1}, "noise"),
        ("lorenz", {"solver": "euler"}, "accurate, odeint"),
        ("lorenz", {"forcing": True}, "no external force"),
        ("henon", {"dt": 0.5}, "whole"),
        ("henon", {"solver": "odeint"}, "iterated"),
        ("mackey-glass", {"parameters": {"tau": 0}}, "tau"),
        ("henon", {"parameters": {"a": 3}}, "blew up"),
        ("duffing", {"parameters": {"beta": -1}}, "blew up"),
        ("duffing", {"parameters": {"beta": -1}, "solver": "odeint"}, "blew up"),
        ("mackey-glass", {"parameters": {"gamma": -1}}, "blew up"),
    ],
)
def test_bad_settings_are_refused(name, settings, message):
    with pytest.raises(SettingError, match=message):
        simulate(name, **{"samples": 10, "random_state": 0, **settings})


def test_a_second_process_compiles_nothing():
    simulate("lorenz", 1)
    simulate("henon", 1)
    script = "from echofold.data.systems import simulate as s; s('lorenz', 1); s('henon', 1)"
    environment = {**os.environ, "NUMBA_DEBUG_CACHE": "1"}
    log = subprocess.check_output([sys.executable, "-c", script], env=environment, text=True)
    assert log.count("data loaded") == 4
    assert "saved" not in log
