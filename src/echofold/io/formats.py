"""Telling a file's format by its first bytes, and opening it as a table."""

import io
import math
import re
import sys
from collections.abc import Callable
from contextlib import nullcontext
from pathlib import Path
from typing import Any

from charset_normalizer import from_bytes

from echofold.io import arrays, recordings, workbooks
from echofold.io.output import printable
from echofold.io.table import Request, Table, check_size
from echofold.io.text import read_text
from echofold.support.errors import DataError, EchofoldError
from echofold.support.files import PathLike

_FORMATS = "text, xlsx, Parquet, npy, MATLAB, HDF5, EDF, WAV, TDMS or WFDB"
# The first encoding that fits is right, so the library need not weigh the text.
_DECODING: dict[str, Any] = {"cp_isolation": ["utf_8", "utf_16", "cp1252"], "threshold": math.inf}
_DECODING |= {"steps": 1, "chunk_size": 1, "preemptive_behaviour": False}
_BINARY: dict[str, tuple[tuple[bytes, ...], Callable[[io.BytesIO, Request], Table]]] = {
    "xlsx": ((b"PK\x03\x04",), workbooks.read_workbook),
    "Parquet": ((b"PAR1",), arrays.read_parquet),
    "npy": ((b"\x93NUMPY",), arrays.read_npy),
    "HDF5": ((b"\x89HDF", b"MATLAB 7.3"), arrays.read_hdf5),
    "MATLAB": ((b"MATLAB",), arrays.read_matlab),
    "EDF": ((b"0       ", b"\xffBIOSEMI"), recordings.read_edf),
    "WAV": ((b"RIFF", b"RIFX", b"RF64"), recordings.read_wav),
    "TDMS": ((b"TDSm",), recordings.read_tdms),
}


def load(source: PathLike, request: Request) -> Table:
    """The table in a file, or on standard input for "-"."""
    if source != "-" and (header := recordings.wfdb_header(Path(source))):
        return _guarded("WFDB", lambda: recordings.read_wfdb(header))
    content = _content(source)
    if kind := _binary_format(content):
        file = io.BytesIO(content)
        return _guarded(kind, lambda: _BINARY[kind][1](file, request))
    text = from_bytes(content, **_DECODING).best()
    if text is None or re.search("[\x01-\x08]", str(text)[:1000]):
        raise DataError(f"The file is not {_FORMATS}. Unpack it, or save it as CSV UTF-8.")
    return read_text(str(text), request)


def _binary_format(content: bytes) -> str | None:
    """A text may begin with the same letters, but has no zero bytes, and ends its first line."""
    is_text = b"\n" in content[:256] and content.find(b"\0", 0, 4096) < 0
    starts = (kind for kind, (marks, _) in _BINARY.items() if content.startswith(marks))
    return None if is_text else next(starts, None)


def _content(source: PathLike) -> bytes:
    try:
        size = 0 if source == "-" else Path(source).stat().st_size
        check_size(size)
        with nullcontext(sys.stdin.buffer) if source == "-" else Path(source).open("rb") as file:
            # Pipes have no size, so they are measured as they come.
            blocks = [file.read(size)]
            while block := file.read(2**20):
                blocks.append(block)
                check_size(sum(map(len, blocks)))
    except OSError as error:
        raise DataError(f"Cannot read {printable(source)}: {error.strerror}.") from error
    return b"".join(blocks)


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
