"""`echofold analyze`"""

import echofold as ef
from echofold.cli.options import READING, File, ModelOptions, Reading
from echofold.cli.terminal import Scheduler
from echofold.support.errors import SettingError


def analyze(
    file: File,
    /,
    *,
    dt: float | None = None,
    exponents: int | None = None,
    effort: float | None = None,
    seed: int = 0,
    scheduler: Scheduler = None,
    reading: Reading = READING,
) -> None:
    """Say whether a series is chaotic, with its Lyapunov exponents and how far it can be forecast.

    Args:
        dt: The time between samples. By default, that of a numeric time column, or else 1.
        exponents: How many. By default, one for each variable, and at least three.
        effort: The amount of work, relative to the default.
        seed: The same seed gives the same result.
    """
    if reading.inputs:
        raise SettingError("A driven model has no closed loop to measure. Leave out --inputs.")
    model, _ = ModelOptions(seed=seed, effort=effort).resolve()
    with ef.cluster(scheduler):
        print(ef.analyze(reading.read(file)[0], dt, exponents, **model.get_params()))
