"""Series and Lyapunov spectra of the systems in the catalogue."""

import math
from collections.abc import Mapping

import numpy as np
from numpy.typing import ArrayLike

from echofold.data.lyapunov import growth_rates
from echofold.data.systems.catalogue import SYSTEMS, System
from echofold.support import limits
from echofold.support.arrays import Floats
from echofold.support.checks import choice, flag, generator, number, whole
from echofold.support.errors import SettingError

SOLVERS = ("accurate", "odeint")

_MOST_SAMPLES = 10**8
# Small enough to keep every default start in the basin of its attractor.
_JITTER = 0.05


def simulate(
    system: str,
    samples: int,
    *,
    dt: float | None = None,
    cells: int | None = None,
    parameters: Mapping[str, float] | None = None,
    initial: ArrayLike | None = None,
    discard: int | None = None,
    noise: float = 0.0,
    solver: str = "accurate",
    forcing: bool = False,
    random_state: int | None = None,
) -> Floats:
    """Simulate one of `SYSTEMS`.

    Args:
        system: The name of the system.
        samples: The number of rows.
        dt: The time between rows.
        cells: For a field, the number of sites or grid points.
        parameters: Values that replace the system's defaults, by name.
        initial: The exact start. Without it, the default start is moved a little at random.
        discard: Rows dropped from the front. By default, enough to reach the attractor.
        noise: Gaussian observation noise, as a share of each variable's standard deviation.
        solver: "accurate", or "odeint" for SciPy's at its default tolerance.
        forcing: Add a last column with a driven system's external force, free of noise.
        random_state: The seed of the start and the noise.

    Returns:
        (time, variable).

    Example:
        >>> import echofold as ef
        >>> ef.simulate("lorenz", 1000, dt=0.02, random_state=0).shape
        (1000, 3)
    """
    entry = sized(system, cells)
    samples = whole("samples", samples, high=_most_samples(entry))
    dt = entry.dt if dt is None else number("dt", dt, 0, above=True)
    discard = _discard(entry, discard, dt)
    noise = number("noise", noise, 0)
    solver = choice("solver", solver, SOLVERS)
    settings = _parameters(system, parameters)
    if flag("forcing", forcing) and not entry.forcing:
        raise SettingError(f"{system} has no external force. Leave forcing out.")
    random = generator(random_state)
    start = _start(entry, initial, random)

    with np.errstate(all="ignore"):
        rows = entry.dynamics.run(start, _values(settings), dt, discard + samples, solver)[discard:]
        clean = rows[:, : len(entry.variables)]
        spread = clean.std(axis=0)
    if not np.isfinite(spread).all():
        raise SettingError(
            f"{system} blew up from the start {start[:8].tolist()} with parameters {settings}. "
            "Choose a start and parameters nearer the defaults."
        )
    series = clean + noise * spread * random.standard_normal(clean.shape) if noise else clean.copy()
    if forcing and entry.forcing:
        return np.column_stack([series, entry.forcing(rows, settings)])
    return series


def lyapunov_spectrum(
    system: str,
    count: int | None = None,
    *,
    parameters: Mapping[str, float] | None = None,
    initial: ArrayLike | None = None,
    intervals: int = 10_000,
    random_state: int | None = 0,
) -> Floats:
    """The largest `count` Lyapunov exponents per unit of time; by default, one a variable.

    They are averages over `intervals` stretches of one trajectory, so their error falls as the
    square root of that number.
    """
    entry = sized(system, cells=None)
    start = _start(entry, initial, generator(random_state))
    advance, state, span = entry.dynamics.stepper(start, _values(_parameters(system, parameters)))
    count = len(entry.variables) if count is None else count
    warmup = math.ceil(entry.transient / span)
    with np.errstate(all="ignore"):
        rates = growth_rates(advance, state, count, intervals=intervals, warmup=warmup)
    return np.sort(rates.mean(axis=0))[::-1] / span


def sized(system: str, cells: int | None) -> System:
    """The catalogue's entry, with this many cells if it is a field."""
    entry = SYSTEMS[choice("system", system, SYSTEMS)]
    if cells is None:
        return entry
    if not entry.is_field:
        raise SettingError(f"{system} is not a field. Leave cells out.")
    return entry.with_cells(whole("cells", cells, 4, limits.CELLS))


def _most_samples(entry: System) -> int:
    return min(_MOST_SAMPLES, limits.VALUES // len(entry.variables))


def _parameters(system: str, changes: Mapping[str, float] | None) -> dict[str, float]:
    if not isinstance(changes, Mapping | None):
        raise SettingError(f"parameters must map names to numbers, but got {changes!r}.")
    settings = dict(SYSTEMS[system].parameters)
    for name, value in (changes or {}).items():
        settings[choice(f"{system} parameter", name, settings)] = number(name, value)
    return settings


def _values(settings: Mapping[str, float]) -> Floats:
    return np.array(list(settings.values()))


def _discard(entry: System, discard: int | None, dt: float) -> int:
    if discard is not None:
        return whole("discard", discard, 0, _most_samples(entry))
    if entry.transient / dt > _most_samples(entry):
        raise SettingError(
            f"At dt={dt:g}, reaching the attractor takes over {_most_samples(entry):,} samples. "
            "Raise dt, or set discard."
        )
    return math.ceil(entry.transient / dt)


def _start(entry: System, initial: ArrayLike | None, random: np.random.Generator) -> Floats:
    if initial is None:
        return entry.initial + random.uniform(-_JITTER, _JITTER, len(entry.initial))
    values = np.atleast_1d(np.asarray(initial, dtype=object))
    if values.shape != (len(entry.variables),):
        each = f"the {len(entry.variables)} cells" if entry.is_field else ", ".join(entry.variables)
        raise SettingError(f"initial must hold one number for each of {each}, but got {initial!r}.")
    return np.array([number("Each value of initial", value) for value in values])
