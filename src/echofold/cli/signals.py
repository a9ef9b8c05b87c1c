"""What `regress`, `smooth` and `anomalies` share: each gives a row for every row of a file."""

from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any

from cyclopts import Parameter

from echofold.cli.options import Reading
from echofold.cli.terminal import check_output, check_table_name, say
from echofold.support.errors import SettingError
from echofold.support.files import write_atomically

FigureFile = Annotated[Path | None, Parameter(help="A PNG file to draw the result in.")]


def read_one(reading: Reading, file: str) -> tuple[Any, Any]:
    """A series and its known inputs, from a table that has no ids."""
    series, inputs = reading.read(file)
    if series.attrs["group"]:
        raise SettingError(f"{file} holds several series, by id. Give each a file of its own.")
    return series, inputs


def check_outputs(output: Path | None, figure: Path | None, *sources: str | Path | None) -> None:
    check_table_name(output)
    check_output(output, *sources)
    check_output(figure, *sources, output)
    if figure and figure.suffix.lower() != ".png":
        raise SettingError("The figure is a PNG file. Give it a name ending in .png.")


def draw(path: Path | None, figure: Callable[[], Any]) -> None:
    if path:
        from echofold.report.pictures import as_png

        write_atomically(path, as_png(figure()))
        say(f"Saved {path}.")
