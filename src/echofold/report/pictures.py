"""A figure as the bytes of a picture."""

import io

from matplotlib.figure import Figure


def as_png(figure: Figure) -> bytes:
    picture = io.BytesIO()
    figure.savefig(picture, format="png", dpi=130)
    return picture.getvalue()
