"""`echofold analyze`"""

from pathlib import Path

import echofold as ef
from echofold.cli.options import READING, File, ModelOptions, Reading
from echofold.cli.terminal import Scheduler, check_output, say
from echofold.support.errors import SettingError


def analyze(
    file: File,
    /,
    *,
    dt: float | None = None,
    exponents: int | None = None,
    effort: float | None = None,
    seed: int = 0,
    report: Path | None = None,
    scheduler: Scheduler = None,
    reading: Reading = READING,
) -> None:
    """Say whether a series is chaotic, with its Lyapunov exponents and how far it can be forecast.

    Args:
        dt: The time between samples. By default, that of a numeric time column, or else 1.
        exponents: How many. By default, one for each variable, and at least three.
        effort: The amount of work, relative to the default.
        seed: The same seed gives the same result.
        report: An HTML page to write, with the evidence for the verdict.
    """
    if reading.inputs:
        raise SettingError("A driven model has no closed loop to measure. Leave out --inputs.")
    check_output(report, file)
    model, _ = ModelOptions(seed=seed, effort=effort).resolve()
    with ef.cluster(scheduler):
        found = ef.analyze(reading.read(file)[0], dt, exponents, **model.get_params())
    print(found)
    if report:
        ef.write_analysis(report, found, title=f"Analysis of {Path(file).name}")
        say(f"Wrote {report}.")
