"""One self-contained HTML page on a forecast."""

import warnings
from typing import Any

from echofold.models.base import Model
from echofold.models.standing import standing_after
from echofold.report import figures
from echofold.report.rendering import write_page
from echofold.report.series import on_series
from echofold.support import checks
from echofold.support.arrays import Data
from echofold.support.errors import RunawayWarning
from echofold.support.files import PathLike
from echofold.support.settings import Settings


def write_report(
    path: PathLike,
    model: Model,
    series: Data,
    steps: int,
    *,
    level: float = 0.9,
    title: str = "Forecast",
    inputs: Any = None,
    history_inputs: Any = None,
) -> None:
    """Write a page on a fitted model's forecast of the `steps` after `series`.

    An `AutoForecaster` or `FieldForecaster` brings its own scores. Any other model is scored by
    fitting a copy to the first four fifths of the series.

    Args:
        level: The coverage of the widest band of the fan.

    Example:
        >>> import echofold as ef
        >>> y = ef.simulate("henon", 300, random_state=0)
        >>> ef.write_report("henon.html", ef.Linear().fit(y), y, steps=10)
    """
    checks.number("level", level, 0, 1, above=True, below=True)
    if model._fitted.schema.one_quantity:
        contents = _on_field(model, series, steps)
    else:
        contents = on_series(model, series, steps, level, inputs, history_inputs)
        searched = model.report_ is not None
        contents["settings"] = _settings(model.fitted_.chosen if searched else model)
        contents["settings_title"] = "The best reservoir that was tried" if searched else "Settings"
    if report := contents["report"]:
        leads = max(steps, 2 * (report.tested_steps or report.trusted_steps), 10)
        contents["figures"]["errors"] = figures.error_by_lead(report, leads)
    drawn, notes = contents.pop("figures"), getattr(series, "attrs", {}).get("notes", [])
    write_page(path, "page.html", drawn, title=title, steps=steps, notes=notes, **contents)


def _on_field(model: Model, data: Any, steps: int) -> dict[str, Any]:
    fitted, record = model._read(data, "The field", None)
    rows, schema, stamps, _ = record
    start = standing_after(fitted, record)
    drawn = {"forecast": figures.field(start.wrap(start.roll(start.upcoming(steps, None))[0]))}
    origin = max(len(rows) - steps, fitted.predictor.needs, len(rows) // 2)
    if origin < len(rows):
        earlier = standing_after(fitted, record._replace(values=rows[:origin]))
        with warnings.catch_warnings(action="ignore", category=RunawayWarning):
            hindcast = earlier.roll(earlier.upcoming(len(rows) - origin, None))[0]
        times = None if stamps is None else stamps[origin:]
        both = (schema.wrap(values, times) for values in (hindcast, rows[origin:]))
        drawn["hindcast"] = figures.field(*both)
    return {"figures": drawn, "samples": len(rows), "report": start.report, "is_field": True}


def _settings(model: Settings | None) -> dict[str, str]:
    shown = {
        name: v
        for name, v in (model.get_params() if model else {}).items()
        if isinstance(v, str | float | int | tuple)
    }
    if shown.get("reservoir__spectral_radius") == 0:
        shown = {name: value for name, value in shown.items() if "topology" not in name}
    return {
        name.replace("__", ": ").replace("_", " "): f"{value:.3g}"
        if isinstance(value, float)
        else str(value)
        for name, value in shown.items()
    }
