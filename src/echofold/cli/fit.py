"""`echofold fit`"""

from dataclasses import replace
from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

import echofold as ef
from echofold.cli.options import (
    MODEL,
    READING,
    File,
    ModelOptions,
    Reading,
    for_columns,
    is_for_fields,
)
from echofold.cli.terminal import Scheduler, check_output, say
from echofold.support.errors import SettingError


def fit(
    *files: File,
    output: Annotated[Path, Parameter(name=["--output", "-o"])],
    labels: str | None = None,
    scheduler: Scheduler = None,
    choice: ModelOptions = MODEL,
    reading: Reading = READING,
) -> None:
    """Fit a model to one or more records or to a field, and save it.

    Args:
        output: The model file, for `--model` in other commands.
        labels: The system that each file shows, joined by commas. One model then learns them all,
            and the default model is gated.
    """
    if not files:
        raise SettingError("Name at least one file to fit to.")
    check_output(output, *files, choice.model)
    check_replaceable(output)
    if labels is not None and choice.model == MODEL.model:
        choice = replace(choice, model="gated")
    model, _ = choice.resolve(*files)
    if labels is not None and not hasattr(model, "identify"):
        raise SettingError("--labels needs --model gated or --model aerc.")
    with ef.cluster(scheduler):
        if not is_for_fields(model):
            series, inputs = zip(*(reading.read(f, choice.covariates) for f in files), strict=True)
            model = for_columns(model, series[-1])
            named = {} if labels is None else {"labels": [n.strip() for n in labels.split(",")]}
            model.fit(series, inputs if reading.inputs else None, **named)
        elif len(files) == 1:
            model.fit(reading.read_field(files[0])[0])
        else:
            raise SettingError("A field is fitted from one file. Join yours in time first.")
    model.save(output)
    if model.report_:
        say(str(model.report_))
    say(f"Saved {output}.")


def check_replaceable(output: Path) -> None:
    """A slip such as `fit -o *.csv` must not put a model in place of someone's data."""
    from echofold.io.model_files import is_model_file

    if str(output) == "-":
        raise SettingError("A model cannot go to standard output. Name a file.")
    if output.is_file() and output.stat().st_size and not is_model_file(output):
        raise SettingError(f"{output} exists and is not a model. Name another file, or remove it.")
