"""`echofold reproduce`"""

from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

import echofold as ef
from echofold.cli.terminal import Scheduler, say


def reproduce(
    paper: str,
    /,
    *,
    quick: bool = False,
    data: Path | None = None,
    output: Annotated[Path | None, Parameter(name=["--output", "-o"])] = None,
    scheduler: Scheduler = None,
) -> None:
    """Rerun a paper's tables and figures, and write a report with its results beside ours.

    After an interruption, the same command goes on from where it stopped.

    Args:
        paper: hyper or aerc.
        quick: Small models and few seeds, to see that everything runs.
        data: The folder that holds the real data sets. By default they are downloaded.
        output: The folder to write. By default, one under results/.
    """
    with ef.cluster(scheduler):
        say(f"Saved {ef.reproduce(paper.lower(), output, data=data, quick=quick)}.")
