"""`echofold simulate`"""

import numpy as np

import echofold as ef
from echofold.cli.terminal import Output, check_output, check_table_name, deliver_series
from echofold.support.errors import SettingError


def simulate(
    system: str,
    /,
    *,
    samples: int = 10_000,
    dt: float | None = None,
    cells: int | None = None,
    parameter: tuple[str, ...] = (),
    noise: float = 0.0,
    solver: str = "accurate",
    forcing: bool = False,
    seed: int = 0,
    output: Output = None,
) -> None:
    """Simulate a chaotic system, and print it as CSV.

    Args:
        system: lorenz, rossler, chen, chua, mackey-glass, henon, duffing or narma, or the fields
            lorenz96 and kuramoto-sivashinsky, which can also be written as .nc or .zarr.
        samples: How many rows.
        dt: The time between rows. Each system has its own default.
        cells: For a field, the number of sites or grid points.
        parameter: NAME=VALUE, such as rho=35. Repeat the option for more.
        noise: Observation noise, as a share of each variable's standard deviation.
        solver: accurate, or odeint for SciPy's at its default tolerance.
        forcing: Add a column with the external force of a driven system.
        seed: The same seed gives the same series.
    """
    import pandas as pd

    from echofold.data.systems import sized

    system, parameters = system.lower(), dict(map(_assignment, parameter))
    entry = sized(system, cells)
    check_table_name(output, entry.is_field)
    check_output(output)
    values = ef.simulate(
        system, samples, dt=dt, cells=cells, parameters=parameters, noise=noise, solver=solver,
        forcing=forcing, random_state=seed,
    )  # fmt: skip
    times = (np.arange(samples) * (dt or entry.dt)).round(12)
    names = [*entry.variables, *["force"] * forcing]
    deliver_series(pd.DataFrame(values, pd.Index(times, name="time"), names), output)


def _assignment(text: str) -> tuple[str, float]:
    name, _, value = text.partition("=")
    try:
        return name.strip(), float(value)
    except ValueError:
        raise SettingError(f"--parameter takes NAME=NUMBER, but got {text!r}.") from None
