"""Formats that store signals with a sampling rate: EDF, WAV, TDMS and WFDB."""

import io
import warnings
from collections import Counter
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from echofold.data.names import folded
from echofold.io.table import Request, Table, check_size, chosen, listing
from echofold.support.advice import option
from echofold.support.errors import DataError, import_extra


class _Signal(NamedTuple):
    name: str
    unit: str
    timing: tuple[int, float | None, float]
    """The number of samples, their rate in hertz if the file gives it, and the first one's time."""
    read: Callable[[], np.ndarray]


def read_edf(file: io.BytesIO, request: Request) -> Table:
    edfio = import_extra("edfio", "edf")
    reader = edfio.read_bdf if file.getvalue().startswith(b"\xff") else edfio.read_edf
    # The library only warns of a file that was cut short, or of a signal without a scale.
    with warnings.catch_warnings(action="error", category=UserWarning):
        record = reader(file.getvalue(), header_encoding="latin-1")
        if not record.is_continuous:
            raise DataError("The recording has pauses (EDF+D). Export one unbroken part of it.")
        signals = [
            _Signal(
                s.label,
                s.physical_dimension,
                (len(s.digital), s.sampling_frequency, 0.0),
                lambda s=s: s.data,  # type: ignore[misc]
            )
            for s in record.signals
        ]
        return _at_one_rate(signals, request)


def read_wav(file: io.BytesIO, _: Request) -> Table:
    with import_extra("soundfile", "wav").SoundFile(file) as sound:
        check_size(8 * sound.frames * sound.channels)
        values = sound.read(always_2d=True)
    names = [f"channel {number + 1}" for number in range(sound.channels)]
    return _with_times(pd.DataFrame(values), names, (), sound.samplerate)


def read_tdms(file: io.BytesIO, request: Request) -> Table:
    record = import_extra("nptdms", "tdms").TdmsFile.open(file)
    groups = {group.name: group for group in record.groups() if any(map(len, group.channels()))}
    group = groups[chosen(list(groups), request.sheet, "groups")]
    return _at_one_rate([_tdms_signal(c) for c in group.channels() if len(c)], request)


def _tdms_signal(channel: Any) -> _Signal:
    said = channel.properties
    rate = 1 / said["wf_increment"] if said.get("wf_increment") else None
    timing = len(channel), rate, said.get("wf_start_offset", 0.0)
    return _Signal(channel.name, str(said.get("unit_string", "")), timing, lambda: channel[:])


def _at_one_rate(signals: Sequence[_Signal], request: Request) -> Table:
    """The signals that share the times of those asked for, or else the times that most share."""
    asked = {folded(part) for item in request.columns for part in (item, *str(item).split(","))}
    wanted = [signal for signal in signals if folded(signal.name) in asked]
    timings = Counter(signal.timing for signal in wanted or signals)
    if wanted and len(timings) > 1:
        raise DataError(
            f"The signals {listing(s.name for s in wanted)} were sampled at different times. "
            f"Choose {option('columns')} that share a rate."
        )
    timing = max(timings, key=lambda timing: (timings[timing], timing[0]))
    kept = [signal for signal in signals if signal.timing == timing]
    check_size(8 * timing[0] * len(kept))
    cells = pd.DataFrame(dict(enumerate(signal.read() for signal in kept)))
    table = _with_times(cells, [s.name for s in kept], [s.unit for s in kept], *timing[1:])
    if not wanted and (others := [signal.name for signal in signals if signal.timing != timing]):
        table.notes.append(
            f"Left out: {listing(others)} (another rate or length; see {option('columns')})."
        )
    return table


def _with_times(
    cells: pd.DataFrame,
    names: Sequence[str],
    units: Sequence[str],
    rate: float | None,
    start: float = 0.0,
) -> Table:
    if rate is None:
        return Table.of(cells, names, units)
    # The time comes last, so that the signals keep the numbers they have in the record.
    cells[len(names)] = start + np.arange(len(cells)) / rate
    table = Table.of(cells, [*names, "time"], units)
    table.columns[-1].unit = "s"
    return table


def wfdb_header(path: Path) -> Path | None:
    """The header of the record that `path` names: as NAME.hea, NAME.dat or plain NAME."""
    if path.suffix in (".hea", ".dat"):
        header = path.with_suffix(".hea")
    else:
        header = path if path.exists() else Path(f"{path}.hea")
    return header if header.suffix == ".hea" and header.is_file() else None


def read_wfdb(header: Path) -> Table:
    wfdb = import_extra("wfdb", "wfdb")
    # wfdb would fetch a name that looks like an address, which an absolute path never does.
    name = str(header.absolute().with_suffix(""))
    check_size(_wfdb_size(wfdb.read_header(name), header.parent))
    record = wfdb.read_record(name, layout="uniform")
    names = [signal.name or "" for signal in record.metadata.signals]
    units = [signal.units or "" for signal in record.metadata.signals]
    return _with_times(pd.DataFrame(record.signals.values), names, units, record.metadata.fs)


def _wfdb_size(outline: Any, folder: Path) -> int:
    """The bytes of a record as floats, or on disk if its header leaves out the length."""
    if outline.n_frames:
        return int(8 * outline.n_frames * outline.n_signals)
    files = {folder / str(signal.file_name) for signal in getattr(outline, "signals", ())}
    return sum(file.stat().st_size for file in files if file.is_file())
