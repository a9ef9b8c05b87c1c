"""Opening each kind of file as a table."""

import io
import sys
import zipfile
from collections.abc import Callable, Sequence
from contextlib import nullcontext
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from echofold.io.lines import Lines
from echofold.io.numbers import decimal_mark, is_number
from echofold.io.output import printable
from echofold.io.table import Table, listing, named
from echofold.io.text import read_text
from echofold.support.errors import DataError, EchofoldError, import_extra
from echofold.support.files import PathLike

LARGEST_FILE = 2**30
"""In bytes, both on disk and unpacked."""

_FORMATS = "text in UTF-8, xlsx, Parquet, npy, MATLAB or WFDB"


def load(source: PathLike, sheet: str | None, decimal: str | None, missing: Sequence[str]) -> Table:
    """The table in a file, or on standard input for "-"."""
    if source != "-" and (header := _wfdb_header(Path(source))):
        return _guarded("WFDB", lambda: _wfdb(header))
    content = _content(source)
    file = io.BytesIO(content)
    if content.startswith(b"PK\x03\x04"):
        return _guarded("xlsx", lambda: _workbook(file, sheet, decimal, missing))
    if content.startswith(b"PAR1") and b"\0" in content:
        return _guarded("Parquet", lambda: _parquet(file))
    if content.startswith(b"\x93NUMPY"):
        return _guarded("npy", lambda: _from_array(np.load(file, allow_pickle=False)))
    if content[126:128] in (b"IM", b"MI") and content.startswith(b"MATLAB"):
        return _guarded("MATLAB", lambda: _matlab(file, sheet))
    del content  # The file is then its only holder, and frees it once it is decoded.
    return read_text(Lines(_text(file)), decimal, missing)


def _content(source: PathLike) -> bytes:
    try:
        size = 0 if source == "-" else Path(source).stat().st_size
        _check_size(size)
        with nullcontext(sys.stdin.buffer) if source == "-" else Path(source).open("rb") as file:
            # Pipes have no size, so they are measured as they come.
            blocks = [file.read(size)]
            while block := file.read(2**20):
                blocks.append(block)
                _check_size(sum(map(len, blocks)))
    except OSError as error:
        raise DataError(f"Cannot read {printable(source)}: {error.strerror}.") from error
    return b"".join(blocks)


def _text(file: io.BytesIO) -> str:
    try:
        with io.TextIOWrapper(file, encoding="utf-8-sig") as text:
            return text.read()
    except UnicodeDecodeError as error:
        raise DataError(f"The file is not {_FORMATS}. Save it as CSV UTF-8.") from error


def _check_size(size: int) -> None:
    if size > LARGEST_FILE:
        raise DataError(
            f"The data take more than the limit of {LARGEST_FILE / 2**30:g} GiB. "
            "Cut out the part that you need, or load it in Python and call fit."
        )


def _guarded(kind: str, reader: Callable[[], Table]) -> Table:
    try:
        return reader()
    except EchofoldError:
        raise
    except Exception as error:  # Each library has its own many ways to report a damaged file.
        raise DataError(
            f"Cannot read the file as {kind}: {printable(error)[:200]}. "
            f"Save the numbers again as {_FORMATS}."
        ) from error


def _chosen(options: Sequence[str], sheet: str | None, what: str) -> str:
    """The sheet or array that a user means by a name or a number."""
    for number, name in enumerate(options, start=1):
        if sheet is not None and sheet.casefold() in (name.casefold(), str(number)):
            return name
    if sheet is None and len(options) == 1:
        return options[0]
    raise DataError(f"Choose with --sheet among the file's {what}: {listing(options) or 'none'}.")


def _workbook(
    file: io.BytesIO, sheet: str | None, decimal: str | None, missing: Sequence[str]
) -> Table:
    import_extra("openpyxl", "excel")
    _check_size(sum(member.file_size for member in zipfile.ZipFile(file).infolist()))
    with pd.ExcelFile(file, engine="openpyxl") as book:
        name = _chosen(book.sheet_names, sheet or _first_sheet_of_numbers(book), "sheets")
        cells = _sheet(book, name)
        others = [other for other in book.sheet_names if other != name]
    # A sheet has the same titles, units and typed numbers as text, so it is read as text.
    decimal = decimal or _typed_decimal_mark(cells)
    cells = cells.map(_as_text, decimal=decimal)
    text = cells.to_csv(sep=";", header=False, index=False, lineterminator="\n")
    table = read_text(Lines(text), decimal, missing, separator=";")
    table.row_word = "row"
    if others and sheet is None:
        table.notes.append(f"Read sheet {printable(name)}. --sheet chooses {listing(others)}.")
    return table


def _sheet(book: pd.ExcelFile, name: str, rows: int | None = None) -> pd.DataFrame:
    """The cells as they are stored, except that pandas turns an error such as #N/A into NaN."""
    return pd.read_excel(book, name, header=None, dtype=object, na_filter=False, nrows=rows)


def _typed_decimal_mark(cells: pd.DataFrame) -> str:
    """The mark in numbers that were typed as text. Stored numbers have none."""
    typed = cells.map(lambda cell: cell.strip() if isinstance(cell, str) else "")
    return decimal_mark(typed.to_numpy().tolist())


def _as_text(cell: object, decimal: str = ".") -> str:
    text = " ".join(str(cell).split())
    return text.replace(".", decimal) if isinstance(cell, float) else text


def _first_sheet_of_numbers(book: pd.ExcelFile) -> str:
    """Pass over a cover sheet or notes."""
    for name in book.sheet_names:
        top = _sheet(book, name, rows=100).map(_as_text)
        if top.map(is_number).any(axis="columns").sum() > 3:
            return str(name)
    return str(book.sheet_names[0])


def _parquet(file: io.BytesIO) -> Table:
    parquet = import_extra("pyarrow.parquet", "parquet").ParquetFile(file)
    _check_size(8 * parquet.metadata.num_rows * parquet.metadata.num_columns)
    frame = parquet.read().to_pandas()
    if isinstance(frame.index, pd.PeriodIndex):
        frame = frame.to_timestamp()
    if frame.index.dtype.kind in "Mmf" and frame.index.name is None:
        frame = frame.rename_axis("time")
    frame = frame.reset_index(drop=not any(frame.index.names), allow_duplicates=True)
    return _from_frame(frame, list(frame.columns))


def _matlab(file: io.BytesIO, sheet: str | None) -> Table:
    from scipy.io import loadmat, matlab, whosmat

    if matlab.matfile_version(file)[0] == 2:
        raise DataError("MATLAB 7.3 files cannot be read. Save the file with save(..., '-v7').")
    numeric = ("double", "single", "int", "uint")
    shapes = {name: shape for name, shape, kind in whosmat(file) if kind.startswith(numeric)}
    sizes = {name: int(np.prod(shape)) for name, shape in shapes.items() if max(shape) > 1}
    _check_size(8 * sum(sizes.values()))
    vectors = [name for name, size in sizes.items() if size == max(shapes[name])]
    if sheet is None and len(vectors) == len(sizes) and len(set(sizes.values())) == 1:
        arrays = loadmat(file, variable_names=vectors)
        return _from_frame(pd.DataFrame({name: arrays[name].ravel() for name in vectors}), vectors)
    name = _chosen(list(sizes), sheet, "numeric arrays")
    return _from_array(loadmat(file, variable_names=[name])[name])


def _wfdb_header(path: Path) -> Path | None:
    """The header of the record that `path` names: as NAME.hea, NAME.dat or plain NAME."""
    if path.suffix in (".hea", ".dat"):
        header = path.with_suffix(".hea")
    else:
        header = path if path.exists() else Path(f"{path}.hea")
    return header if header.suffix == ".hea" and header.is_file() else None


def _wfdb(header: Path) -> Table:
    wfdb = import_extra("wfdb", "wfdb")
    # wfdb would fetch a name that looks like an address, which an absolute path never does.
    name = str(header.absolute().with_suffix(""))
    _check_size(_wfdb_size(wfdb.read_header(name), header.parent))
    record = wfdb.read_record(name, layout="uniform")
    # The time comes last, so that the signals keep the numbers they have in the record.
    frame = pd.DataFrame(record.signals.values)
    frame["time"] = np.arange(len(frame)) / record.metadata.fs
    return _from_frame(frame, [*(signal.name or "" for signal in record.metadata.signals), "time"])


def _wfdb_size(outline: Any, folder: Path) -> int:
    """The bytes of a record as floats, or on disk if its header leaves out the length."""
    if outline.n_frames:
        return int(8 * outline.n_frames * outline.n_signals)
    files = {folder / str(signal.file_name) for signal in getattr(outline, "signals", ())}
    return sum(file.stat().st_size for file in files if file.is_file())


def _from_array(array: Any) -> Table:
    array = array.astype(array.dtype.newbyteorder("="), copy=False)  # pandas knows no other.
    if array.dtype.names:
        return _from_frame(pd.DataFrame(array), array.dtype.names)
    if array.dtype.kind not in "iufb" or array.squeeze().ndim not in (1, 2):
        raise DataError(
            f"The file holds {array.dtype} of shape {array.shape}. "
            "Save real numbers of shape (time,) or (time, variable)."
        )
    array = array.squeeze()
    if array.ndim == 1 or array.shape[0] >= array.shape[1]:
        return _from_frame(pd.DataFrame(array))
    table = _from_frame(pd.DataFrame(array.T))
    table.notes.append(f"The array has shape {array.shape}, so its longer side was taken as time.")
    return table


def _from_frame(frame: pd.DataFrame, header: Sequence[object] = ()) -> Table:
    if frame.empty:
        raise DataError("The file has no rows of data.")
    return Table(named(frame, header).set_axis(pd.RangeIndex(1, len(frame) + 1)))
