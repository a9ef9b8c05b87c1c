"""Where things go: results to standard output or a file, and messages to standard error."""

import io
import os
import sys
from pathlib import Path
from typing import Annotated, Any, TextIO

from cyclopts import Parameter

from echofold.io.fields import as_table, is_field_file, write_field
from echofold.support.errors import SettingError
from echofold.support.files import write_atomically

Output = Annotated[
    Path | None, Parameter(name=["--output", "-o"], help="A file to write, not standard output.")
]


_OTHER_FORMATS = (
    *(".xlsx", ".xls", ".parquet", ".npy", ".mat", ".json", ".h5", ".hdf5"),
    *(".edf", ".wav", ".tdms", ".gz", ".zip"),
)

Scheduler = Annotated[
    str | None, Parameter(help="The address of a Dask scheduler, whose cluster is to do the work.")
]


def prepare_streams() -> None:
    """Results that go to a file or a pipe are UTF-8. A terminal spells out what it cannot show."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        encoding = sys.stdout.encoding if sys.stdout.isatty() else "utf-8"
        sys.stdout.reconfigure(encoding=encoding, errors="backslashreplace")


def say(message: str) -> None:
    """A message that no one reads must not stop the work."""
    if sys.stderr is None:
        return
    try:
        print(message, file=sys.stderr, flush=True)
    except BrokenPipeError:
        silence(sys.stderr)


def silence(stream: TextIO) -> None:
    """After a broken pipe. Python flushes once more on exit, and must not fail again."""
    os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())


def deliver(text: str, output: Path | None) -> None:
    if output is None or str(output) == "-":
        sys.stdout.write(text)
    else:
        write_atomically(output, text.encode())


def deliver_series(series: Any, output: Path | None) -> None:
    """A DataFrame or a DataArray, in the format that the name asks for."""
    from echofold.io import to_csv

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
    for source in filter(None, sources):
        if _would_touch(output, str(source)):
            raise SettingError(f"Writing {output} would overwrite {source}. Name another file.")


def _would_touch(output: Path, source: str) -> bool:
    if source == "-":  # The shell may have opened a file as standard input.
        return output.is_file() and os.path.samestat(output.stat(), os.fstat(0))
    path, target = Path(source).resolve(), output.resolve()
    if target.is_file() and path.is_file() and target.samefile(path):
        return True
    # A Zarr store is a folder, and a WFDB record is several files with one stem.
    in_store = is_field_file(path) and target.is_relative_to(path)
    in_record = target.suffix in (".hea", ".dat", ".atr") and target.is_file()
    return (
        target == path or in_store or (in_record and target.with_suffix("") == path.with_suffix(""))
    )


def check_table_name(output: Path | None, is_field: bool = False) -> None:
    if is_field_file(output) and not is_field:
        raise SettingError("NetCDF and Zarr are for fields. Give the output a name ending in .csv.")
    if output and output.suffix.lower() in _OTHER_FORMATS:
        raise SettingError(
            f"The output is CSV, not {output.suffix}. Give it a name ending in .csv."
        )
