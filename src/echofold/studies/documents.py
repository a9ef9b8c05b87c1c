"""Markdown tables, and a report of text and figures in a folder."""

import io
import re
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

from echofold.io.output import printable
from echofold.support.files import write_atomically

# Underscores start emphasis only at the start of a word.
_MARKUP = re.compile(r"[\\`*\[\]<>|&~$]|(?<!\w)_+")


def plain(text: object) -> str:
    """`text` such that Markdown shows it as it is."""
    return _MARKUP.sub(lambda found: "".join(f"\\{mark}" for mark in found[0]), printable(text))


def table(header: Sequence[object], rows: Iterable[Sequence[object]]) -> str:
    """A Markdown table that also lines up in a terminal."""
    cells = [[plain(cell) for cell in row] for row in (header, *rows)]
    widths = [max(3, *map(len, column)) for column in zip(*cells, strict=True)]
    cells.insert(1, ["-" * width for width in widths])
    return "\n".join(f"| {' | '.join(map(str.ljust, row, widths))} |" for row in cells)


def rounded(value: float, digits: int = 3) -> str:
    """To some significant digits, but with whole numbers written out."""
    return f"{value:.0f}" if 10 ** (digits - 1) <= abs(value) < 1e9 else f"{value:.{digits}g}"


def span(ends: tuple[float, float]) -> str:
    return " to ".join(map(rounded, ends))


class Report:
    """Sections in order, written to report.md in `folder` with the figures beside it."""

    def __init__(self, folder: Path, title: str) -> None:
        self._folder, self._blocks, self._figures = folder, [f"# {title}"], dict[str, Any]()

    def add(self, *paragraphs: str) -> None:
        self._blocks += paragraphs

    def section(self, title: str, *paragraphs: str) -> None:
        self.add(f"## {title}", *paragraphs)

    def figure(self, name: str, caption: str, size: tuple[float, float]) -> Any:
        """Add a section that shows a Matplotlib figure, which is returned to draw on."""
        from matplotlib.figure import Figure

        file = f"{name.lower().replace(' ', '-')}.png"
        self.section(name, f"![{name}]({file})", caption)
        return self._figures.setdefault(file, Figure(figsize=size, layout="constrained"))

    def save(self) -> Path:
        for file, figure in self._figures.items():
            figure.savefig(picture := io.BytesIO(), format="png", dpi=100)
            write_atomically(self._folder / file, picture.getvalue())
        path = self._folder / "report.md"
        write_atomically(path, ("\n\n".join(self._blocks) + "\n").encode())
        return path
