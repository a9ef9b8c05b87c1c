"""The colours of all figures, and a figure as the bytes of a picture."""

import io

from matplotlib.figure import Figure

DATA, MODEL, TRUSTED = "#39424e", "#e4701e", "#2e9e6b"


def as_png(figure: Figure) -> bytes:
    picture = io.BytesIO()
    figure.savefig(picture, format="png", dpi=130)
    return picture.getvalue()
