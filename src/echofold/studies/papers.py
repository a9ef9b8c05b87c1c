"""Papers that can be rerun, by name."""

import importlib
from pathlib import Path

from echofold.studies.trials import Journal
from echofold.studies.tuning import quietly
from echofold.support import checks
from echofold.support.errors import DataError, SettingError
from echofold.support.files import PathLike

# Each module has `reproduce(journal, folder, data, quick)`, which returns a `Report`.
PAPERS = {"hyper": "echofold.studies.hyper.study", "aerc": "echofold.studies.aerc.study"}


def reproduce(
    paper: str,
    output: PathLike | None = None,
    *,
    data: PathLike | None = None,
    quick: bool = False,
    show_progress: bool = True,
) -> Path:
    """Rerun a paper's experiments.

    Args:
        paper: One of `PAPERS`.
        output: The folder for the report, its figures and each finished trial. Running again in
            the same folder resumes. By default, one under results/.
        data: The folder that holds the real data sets. By default they are downloaded.
        quick: Small models and few seeds, to see that everything runs.

    Returns:
        The path of a Markdown report.

    Example:
        >>> import echofold as ef
        >>> ef.reproduce("hyper", "results", quick=True)  # doctest: +SKIP
        PosixPath('results/report.md')
    """
    module = importlib.import_module(PAPERS[checks.choice("paper", paper, PAPERS)])
    usual = Path("results", f"{paper}-quick" if checks.flag("quick", quick) else paper)
    folder = usual if output is None else Path(output).expanduser()
    if folder.exists() and not folder.is_dir():
        raise SettingError(f"{folder} is a file. Name a folder for the results.")
    if data is not None and not Path(data).expanduser().is_dir():
        raise DataError(f"{data} is not a folder. Name the one that holds the real data sets.")
    with quietly():
        report = module.reproduce(Journal(folder / "trials", show_progress), folder, data, quick)
        return Path(report.save())
