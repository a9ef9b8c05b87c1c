"""Filling a template, with its figures inside it."""

import base64
import warnings
from collections.abc import Mapping
from importlib import metadata
from typing import Any

import jinja2
from matplotlib.figure import Figure

from echofold.report.pictures import as_png
from echofold.support.files import PathLike, write_atomically


def write_page(path: PathLike, template: str, drawn: Mapping[str, Figure], **contents: Any) -> None:
    templates = jinja2.Environment(
        loader=jinja2.PackageLoader("echofold.report", ""), autoescape=True
    )
    page = templates.get_template(template).render(
        pictures={name: _embedded(figure) for name, figure in drawn.items()},
        version=metadata.version("echofold"),
        **contents,
    )
    write_atomically(path, page.encode(errors="replace"))


def _embedded(figure: Figure) -> str:
    # A name in a script that the font lacks is drawn as boxes, and stands whole in the page's text.
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")
        return "data:image/png;base64," + base64.b64encode(as_png(figure)).decode()
