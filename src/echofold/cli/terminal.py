"""Where things go: results to standard output or a file, and messages to standard error."""

import sys
from pathlib import Path
from typing import Annotated, Any

from cyclopts import Parameter

from echofold.data.field_files import as_table, is_field_file, write_field
from echofold.support.errors import SettingError
from echofold.support.files import write_atomically

Output = Annotated[
    Path | None, Parameter(name=["--output", "-o"], help="A file to write, not standard output.")
]


Scheduler = Annotated[
    str | None, Parameter(help="The address of a Dask scheduler, whose cluster is to do the work.")
]


def say(message: str) -> None:
    print(message, file=sys.stderr)


def deliver(text: str, output: Path | None) -> None:
    if output is None or str(output) == "-":
        sys.stdout.write(text)
    else:
        write_atomically(output, text.encode())


def deliver_series(series: Any, output: Path | None) -> None:
    """A DataFrame or a DataArray, in the format that the name asks for."""
    from echofold.data.files import to_csv

    if output and is_field_file(output):
        write_field(output, series)
    else:
        deliver(to_csv(as_table(series) if hasattr(series, "dims") else series), output)


def check_output(output: Path | None, *sources: str | Path | None) -> None:
    """Refuse, before the work and not after it, a path that cannot or must not be written."""
    if output is None:
        return
    if output.is_dir() and is_field_file(output):
        raise SettingError(f"{output} exists, and a store is never replaced. Name another.")
    if output.is_dir() or not output.parent.is_dir():
        raise SettingError(f"Cannot write {output}. Name a file in a folder that exists.")
    for source in (Path(source) for source in sources if source):
        both_exist = output.is_file() and source.is_file()
        if output.samefile(source) if both_exist else _within(output, source):
            raise SettingError(f"Writing {output} would overwrite {source}. Name another file.")


def _within(output: Path, source: Path) -> bool:
    """A Zarr store is a folder, and all that is in it is the input."""
    whole = output.resolve() == source.resolve()
    return whole or (is_field_file(source) and output.resolve().is_relative_to(source.resolve()))


def check_table_name(output: Path | None, is_field: bool = False) -> None:
    if is_field_file(output) and not is_field:
        raise SettingError("NetCDF and Zarr are for fields. Give the output a name ending in .csv.")
    if output and output.suffix.lower() in (".xlsx", ".xls", ".parquet", ".npy", ".mat", ".json"):
        raise SettingError(
            f"The output is CSV, not {output.suffix}. Give it a name ending in .csv."
        )
