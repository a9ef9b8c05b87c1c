"""A field in space and time."""

from typing import Any

import numpy as np
from matplotlib.figure import Figure

from echofold.data.fields import as_field, grid_of
from echofold.data.series import Record
from echofold.io import printable
from echofold.support.arrays import Floats
from echofold.support.errors import DataError

_SNAPSHOTS = 5
_MOST_PIXELS = 1500  # Along an axis. More could not be seen.


def field(forecast: Any, truth: Any = None) -> Figure:
    """A forecast of a field and, given the truth at the same steps, that and the error.

    A 1-D field is drawn against time, and a 2-D field at a few steps.

    Returns:
        A row of panels for the forecast, or three rows with the truth.

    Example:
        >>> import echofold as ef
        >>> u = ef.simulate("lorenz96", 100, random_state=0)
        >>> figure = ef.figures.field(u[1:], truth=u[:-1])
    """
    ours = as_field(forecast, "The forecast")
    rows = {"forecast": ours.values}
    if truth is not None:
        actual = as_field(truth, "The truth", like=grid_of(ours)).values[: len(ours.values)]
        if (given := len(actual)) < len(ours.values):
            raise DataError(f"The truth has {given} steps. Give one for each of the forecast.")
        rows = {"truth": actual, "forecast": ours.values, "error": ours.values - actual}
    steps = np.unique(np.linspace(0, len(ours.values) - 1, _SNAPSHOTS).round().astype(int))
    flat = len(grid_of(ours).shape) == 1
    figure = Figure(figsize=(10, 0.6 + 2.1 * len(rows)), layout="constrained")
    columns = 1 if flat else len(steps)
    panels = figure.subplots(len(rows), columns, sharex=True, sharey=True, squeeze=False)
    unit = labels.attributes.get("units") if (labels := grid_of(ours).labels) else None
    low, high = _range(next(iter(rows.values())))
    for line, (name, values) in zip(panels, rows.items(), strict=True):
        half = (high - low) / 2
        style = ("RdBu_r", -half, half) if name == "error" else ("viridis", low, high)
        views = [values.T] if flat else values[steps].reshape(-1, *grid_of(ours).shape)
        meshes = [_draw(panel, view, ours, *style) for panel, view in zip(line, views, strict=True)]
        bar = figure.colorbar(meshes[0], ax=list(line), pad=0.015)
        bar.set_label(f"{name} ({printable(unit)[:20]})" if unit else name, parse_math=False)
        line[0].set_ylabel(_axis(ours, 0)[0], parse_math=False)
    for top, bottom, step in zip(panels[0], panels[-1], steps, strict=False):
        top.set_title("" if flat else f"step {step + 1:,}")
        bottom.set_xlabel("steps ahead" if flat else _axis(ours, 1)[0], parse_math=False)
    return figure


def _range(values: Floats) -> tuple[float, float]:
    known = values[~np.isnan(values)]
    return (known.min(), known.max()) if known.size else (0, 1)


def _draw(panel: Any, view: Floats, ours: Record, colours: str, low: float, high: float) -> Any:
    across = _axis(ours, 1)[1] if len(grid_of(ours).shape) == 2 else np.arange(1, view.shape[1] + 1)
    down, along = (slice(None, None, 1 + size // _MOST_PIXELS) for size in view.shape)
    panel.set_facecolor("0.8")  # Masked cells.
    mesh = across[along], _axis(ours, 0)[1][down], view[down, along]
    style = {"cmap": colours, "vmin": low, "vmax": high, "shading": "nearest", "rasterized": True}
    return panel.pcolormesh(*mesh, **style)


def _axis(ours: Record, axis: int) -> tuple[str, np.ndarray]:
    """Its name, and its coordinates if they are numbers in order."""
    labels, cells = grid_of(ours).labels, np.arange(grid_of(ours).shape[axis])
    if labels is None:
        return "xy"[axis], cells
    name = labels.space[axis]
    ticks = labels.coordinates[name][1] if name in labels.coordinates else cells
    ordered = ticks.dtype.kind in "fiu" and len(set(np.sign(np.diff(ticks)))) == 1
    return printable(name)[:40], ticks if ordered else cells
