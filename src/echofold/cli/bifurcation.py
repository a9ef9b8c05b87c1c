"""`echofold bifurcation`"""

from pathlib import Path
from typing import Annotated, Any

import numpy as np
from cyclopts import Parameter

import echofold as ef
from echofold.cli.options import READING, File, ModelOptions, Reading
from echofold.cli.terminal import Output, check_output, check_table_name, deliver, say
from echofold.support import checks
from echofold.support.errors import SettingError
from echofold.support.files import write_atomically

Numbers = Annotated[str | None, Parameter(allow_leading_hyphen=True)]


def bifurcation(
    *files: File,
    parameters: Numbers = None,
    values: Numbers = None,
    model: Path | None = None,
    steps: int | None = None,
    dt: float | None = None,
    effort: float | None = None,
    seed: int = 0,
    output: Output = None,
    figure: Path | None = None,
    reading: Reading = READING,
) -> None:
    """From runs at a few values of a parameter, tabulate the motion at others, and find its end.

    Args:
        parameters: The value for each file, joined by commas.
        values: Those to tabulate: joined by commas, or FIRST:LAST:COUNT. By default, 41 that
            reach past the runs by half of their span.
        model: A saved model that was fitted with parameters, in place of the files.
        steps: The length of each run. Just past a tipping point, an escape can take long.
        dt: The time between samples. By default, that of a numeric time column, or else 1.
        effort: The amount of work in fitting, relative to the default.
        seed: The same seed gives the same result.
        figure: A PNG file to write, with the diagram.
    """
    from echofold.auto.parameters import parametric_loop
    from echofold.io import to_csv
    from echofold.report.pictures import as_png

    if bool(files) == bool(model) or bool(files) != bool(parameters):
        raise SettingError("Give a file for each run and their --parameters, or a saved --model.")
    if figure and figure.suffix.lower() != ".png":
        raise SettingError("The figure is a PNG. Give it a name ending in .png.")
    check_table_name(output)
    check_output(output, *files, model, figure)
    check_output(figure, *files, model)
    grid: Any = _numbers("--values", values) if values else None
    fitted = ef.load(model) if model else _fit(files, str(parameters), effort, seed, reading)
    if grid is None:
        trained = parametric_loop(fitted.fitted_).trained[:, 0]
        grid = (trained.min() + trained.max()) / 2 + np.ptp(trained) * np.linspace(-1, 1, 41)
    found = ef.bifurcation(fitted, grid, steps, dt)
    say(str(found))
    deliver(to_csv(found.table()), output)
    if figure:
        write_atomically(figure, as_png(ef.figures.bifurcation(found)))


def _fit(
    files: tuple[str, ...], parameters: str, effort: float | None, seed: int, reading: Reading
) -> "ef.Model":
    if reading.inputs:
        raise SettingError("A driven model has no motion of its own. Leave out --inputs.")
    model, _ = ModelOptions(seed=seed, effort=effort).resolve()
    trained = _numbers("--parameters", parameters)
    model.fit([reading.read(file)[0] for file in files], parameters=trained)
    say(str(model.report_))
    return model


def _numbers(option: str, text: str) -> list[float]:
    try:
        if ":" not in text:
            return [float(part) for part in text.split(",")]
        first, last, count = text.split(":")
        ends, size = (float(first), float(last)), int(count)
    except ValueError:
        raise SettingError(
            f"{option} must be numbers joined by commas, or FIRST:LAST:COUNT, but got {text}."
        ) from None
    return (
        np.linspace(*ends, checks.whole(f"The count of {option}", size, 1, 10_000))
        .round(14)
        .tolist()
    )
