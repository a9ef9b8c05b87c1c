"""Public data sets, read from a folder or downloaded from their publishers."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from echofold.support.checks import choice
from echofold.support.errors import DataError, EchofoldError, import_extra
from echofold.support.files import PathLike

# The annotation codes that mark a heartbeat. The others mark rhythm changes, noise and notes.
_BEAT_CODES = list("NLRBAaJSVrFejnE/fQ?")


@dataclass(frozen=True)
class Dataset:
    """Where a data set lives and how to read it.

    Example:
        >>> import echofold as ef
        >>> list(ef.datasets.DATASETS["santafe-b"].files)
        ['b1.txt']
    """

    url: str
    files: Mapping[str, str | None]
    """Each file's SHA-256, or None for one that the publisher keeps extending."""
    subfolder: str
    rows: int
    """The fewest rows that a whole download has."""
    read: Callable[[Path], pd.DataFrame]
    """Takes the path of the first file."""


def _read_sunspots(path: Path) -> pd.DataFrame:
    table = _read_numbers(path, ";", columns=7)
    if np.any(np.diff(12 * table[0] + table[1]) != 1):
        raise ValueError("its months are not consecutive")
    first = f"{table[0][0]:.0f}-{table[1][0]:02.0f}"
    months = pd.date_range(first, periods=len(table), freq="MS", name="month")
    return pd.DataFrame({"sunspots": table[3].to_numpy()}, index=months)


def _read_santafe_b(path: Path) -> pd.DataFrame:
    names = ["heart_rate", "chest_volume", "blood_oxygen"]
    return _read_numbers(path, r"\s+", columns=len(names)).set_axis(names, axis="columns")


def _read_mitbih(path: Path) -> pd.DataFrame:
    wfdb = import_extra("wfdb", "wfdb")
    record = wfdb.read_record(path, layout="uniform")
    notes = wfdb.read_annotations(path.with_suffix(".atr"))
    leads = [signal.name for signal in record.metadata.signals]
    beat = np.zeros(len(record.signals.values))
    beat[notes.sample[np.isin(notes.symbol, _BEAT_CODES)]] = 1
    return pd.DataFrame(record.signals.values, columns=leads).assign(beat=beat)


def _read_numbers(path: Path, separator: str, columns: int) -> pd.DataFrame:
    table = pd.read_csv(path, sep=separator, header=None, dtype=float)
    if table.shape[1] != columns or table.isna().any(axis=None):
        raise ValueError(f"each line should hold {columns} numbers")
    return table


DATASETS: dict[str, Dataset] = {
    "sunspots": Dataset(
        url="https://www.sidc.be/SILSO/DATA/",
        files={"SN_m_tot_V2.0.csv": None},
        subfolder="sunspots",
        rows=3318,
        read=_read_sunspots,
    ),
    "santafe-b": Dataset(
        url="https://physionet.org/files/santa-fe/1.0.0/",
        files={"b1.txt": "4f925d4097a67c80dc0561d8d1b84541371bc4382a314deab2f8b113bbb6e4f6"},
        subfolder="santafe_b",
        rows=17_000,
        read=_read_santafe_b,
    ),
    "mitbih": Dataset(
        url="https://physionet.org/files/mitdb/1.0.0/",
        files={
            "100.hea": "60ebc904c7bf3e04d142638d3fd5c903e8dc9f10f1ea3264e07926aa089ee75e",
            "100.dat": "b2ea3c250e56e48f4b7b90697832b8ecd1afa1e0bb31f2dcfea4ed6e1075a639",
            "100.atr": "8d8a5349fb16638ebbf649f1779d12e96d91b736b2aafe59db43719ae583d471",
        },
        subfolder="mitdb",
        rows=650_000,
        read=_read_mitbih,
    ),
}


def load(name: str, folder: PathLike | None = None) -> pd.DataFrame:
    """Read a public data set: "sunspots", "santafe-b" or "mitbih".

    With `folder`, the files are read from it or from the data set's sub-folder of it. Without,
    they are downloaded into the user's cache, once.

    Returns:
        Floats shaped (time, variable), with a named column for each variable.

    Example:
        >>> import pathlib, tempfile
        >>> import echofold as ef
        >>> with tempfile.TemporaryDirectory() as folder:
        ...     _ = pathlib.Path(folder, "b1.txt").write_text("76.5 8320 7771\\n76.1 8117 7774")
        ...     ef.datasets.load("santafe-b", folder).shape
        (2, 3)
    """
    dataset = DATASETS[choice("data set", name, DATASETS)]
    if folder is None:
        return _download(dataset)
    return _read(dataset, _locate(dataset, Path(folder).expanduser().absolute()))


def _locate(dataset: Dataset, folder: Path) -> Path:
    for place in (folder, folder / dataset.subfolder):
        if all((place / file).is_file() for file in dataset.files):
            return place
    raise DataError(f"The data set is not in {folder}. {_remedy(dataset, folder)}.")


def _read(dataset: Dataset, folder: Path) -> pd.DataFrame:
    try:
        return dataset.read(folder / next(iter(dataset.files)))
    except EchofoldError:
        raise
    except (OSError, ValueError, LookupError) as error:
        raise DataError(
            f"The data set in {folder} is damaged: {error}. {_remedy(dataset, folder)}."
        ) from error


def _download(dataset: Dataset) -> pd.DataFrame:
    import pooch

    cache = Path(pooch.os_cache("echofold")) / dataset.subfolder
    by_hand = f"{_remedy(dataset, cache)}, or in a folder that you then name."
    try:
        for file, sha256 in dataset.files.items():
            pooch.retrieve(dataset.url + file, sha256, fname=file, path=cache)
    except (OSError, ValueError) as error:
        raise DataError(f"Could not download {file}. {by_hand} The cause: {error}") from error
    try:
        table = _read(dataset, cache)
        if len(table) < dataset.rows:
            raise DataError(f"Only {len(table):,} of at least {dataset.rows:,} rows came.")
    except DataError as error:
        # A file with no checksum would otherwise be trusted from now on.
        for file in dataset.files:
            (cache / file).unlink()
        raise DataError(f"The download was cut short or is the wrong file. {by_hand}") from error
    return table


def _remedy(dataset: Dataset, folder: Path) -> str:
    return f"Put {', '.join(dataset.files)} from {dataset.url} in {folder}"
