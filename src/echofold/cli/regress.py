"""`echofold regress`"""

from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any

from cyclopts import Parameter

import echofold as ef
from echofold.cli.fit import check_replaceable
from echofold.cli.options import READING, File, Reading
from echofold.cli.results import share_of
from echofold.cli.signals import FigureFile, check_outputs, draw, read_one
from echofold.cli.terminal import Output, check_output, deliver_series, say
from echofold.support import checks
from echofold.support.errors import SettingError


def regress(
    *files: File,
    apply: str | None = None,
    initial: int = 0,
    level: float | None = None,
    model: Path | None = None,
    save: Path | None = None,
    feedback: Annotated[bool | None, Parameter(negative="--no-feedback")] = None,
    effort: float = 1.0,
    seed: int = 0,
    output: Output = None,
    figure: FigureFile = None,
    reading: Reading = READING,
) -> None:
    """Learn the other columns from the --inputs columns, and print their free run as CSV.

    Each file is one run to learn from.

    Args:
        apply: The file whose inputs are simulated. By default, the last of the others.
        initial: How many of its first outputs may be used to find the state.
        level: Add the bounds of an interval with this coverage in percent, such as 90.
        model: A saved regressor, to use in place of fitting one.
        save: A file to save the regressor in.
        feedback: Whether a reservoir receives its own past outputs. By default both are tried.
        effort: The amount of work, relative to the default.
        seed: The same seed gives the same result.
    """
    runs = [*files, *filter(None, [apply])]
    if not (len(runs) == 1 if model else files and reading.inputs):
        raise SettingError(
            "Name files to learn from and their --inputs, or one file and a --model."
        )
    check_outputs(output, figure, *runs, model, save)
    if save:
        check_output(save, *runs, output, figure)
        check_replaceable(save)
    share, known = share_of(level), checks.whole("--initial", initial, 0)
    if model:
        regressor = _loaded(model)
        names = regressor.fitted_.schema.names, regressor.fitted_.input_schema.names
        truth, u = _read_like(reading, runs[-1], *names, needs_outputs=known > 0)
    else:
        outputs, inputs = zip(*(read_one(reading, file) for file in files), strict=True)
        truth, u = outputs[-1], inputs[-1]
        if apply:  # Before the fit, so that a faulty file costs no time.
            truth, u = _read_like(reading, apply, truth.columns, u.columns, needs_outputs=known > 0)
        regressor = ef.Regressor(feedback=feedback, effort=effort, random_state=seed)
        say(str(regressor.fit(list(inputs), list(outputs)).report_))
    if save:
        regressor.save(save)
        say(f"Saved {save}.")
    start = truth.iloc[:known] if known else None
    result = _as_frame(regressor.predict(u, start))
    bounds = regressor.predict_interval(u, share, start) if share else ()
    named = zip(map(_as_frame, bounds), ("_lower", "_upper"), strict=False)
    deliver_series(result.join([part.add_suffix(suffix) for part, suffix in named]), output)
    measured = result * float("nan") if truth is None else truth
    draw(figure, lambda: ef.figures.smoothed(measured, result, "simulated"))


def _loaded(path: Path) -> Any:
    if not isinstance(found := ef.load(path), ef.Regressor):
        raise SettingError(f"{path} holds no Regressor. Give one from `echofold regress --save`.")
    return found


def _read_like(
    reading: Reading, file: str, outputs: Any, inputs: Any, needs_outputs: bool
) -> tuple[Any, Any]:
    """The outputs, or None if they are not needed, and the inputs."""
    driving = reading.inputs or _listed(inputs)
    if not driving:
        raise SettingError("This model does not know the names of its inputs. Give --inputs.")
    if needs_outputs:
        named = reading.columns or _listed(outputs)
        return read_one(replace(reading, columns=named, inputs=driving), file)
    return None, read_one(replace(reading, columns=driving, inputs=None), file)[0]


def _listed(names: Any) -> str | None:
    known = names is not None and all(isinstance(name, str) for name in names)
    return ",".join(names) if known else None


def _as_frame(table: Any) -> Any:
    return table.to_frame(table.name or "y") if table.ndim == 1 else table
