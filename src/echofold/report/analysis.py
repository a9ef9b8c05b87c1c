"""One self-contained HTML page on a verdict."""

from echofold.analysis.result import Analysis
from echofold.report import figures
from echofold.report.rendering import write_page
from echofold.support.files import PathLike


def write_analysis(path: PathLike, analysis: Analysis, *, title: str = "Analysis") -> None:
    """Write a page with the result of `analyze` and the evidence for it.

    Example:
        >>> import numpy as np, echofold as ef
        >>> walk = np.random.default_rng(0).standard_normal(300).cumsum()
        >>> ef.write_analysis("walk.html", ef.analyze(walk, random_state=0))
    """
    drawn = {"evidence": figures.analysis(analysis)} if analysis.evidence else {}
    verdict, *facts = str(analysis).splitlines()
    contents = {"title": title, "verdict": verdict, "facts": facts, "analysis": analysis}
    write_page(path, "analysis.html", drawn, **contents)
