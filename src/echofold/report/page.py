"""One self-contained HTML page on a forecast."""

import base64
import warnings
from importlib import metadata, resources
from typing import Any

import jinja2
import numpy as np

from echofold.auto.forecaster import AutoForecaster
from echofold.data.fields import as_field
from echofold.data.series import as_record
from echofold.fields.forecaster import FieldForecaster
from echofold.models.base import Model
from echofold.predictors.closed_loop import ClosedLoop
from echofold.report import figures
from echofold.selection.assessment import assess
from echofold.support.errors import RunawayWarning
from echofold.support.files import PathLike, write_atomically

_LONGEST_RUN = 6000


def write_report(
    path: PathLike,
    model: Model | FieldForecaster,
    series: Any,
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
    """
    if isinstance(model, FieldForecaster):
        contents = _on_field(model, series, steps)
    else:
        contents = _on_series(model, series, steps, level, inputs, history_inputs)
    if report := contents["report"]:
        leads = max(steps, 2 * report.trusted_steps, 10)
        contents["figures"]["errors"] = figures.error_by_lead(report, leads)
    pictures = {name: _embedded(figure) for name, figure in contents.pop("figures").items()}
    page = _template().render(
        title=title,
        steps=steps,
        pictures=pictures,
        version=metadata.version("echofold"),
        **contents,
    )
    write_atomically(path, page.encode(errors="replace"))


def _on_series(
    model: Model, series: Any, steps: int, level: float, inputs: Any, history_inputs: Any
) -> dict[str, Any]:
    record, notes = model.recognise(series)[1], getattr(series, "attrs", {}).get("notes", [])
    series = record.schema.wrap(record.values, record.stamps)  # In the model's order of columns.
    known: dict[str, Any] = {"history": series, "inputs": inputs, "history_inputs": history_inputs}
    auto = model if isinstance(model, AutoForecaster) else None
    report = auto.report_ if auto else assess(model, series, steps, history_inputs)
    interval = auto.forecast_interval(steps, level, **known) if auto else None
    run, trusted = (
        _long_run(model, known, steps, len(record.values)),
        report.trusted_steps if report else None,
    )
    return {
        "figures": {
            "forecast": figures.forecast(series, model.forecast(steps, **known), interval, trusted),
            "attractor": figures.attractor(series, run),
            "spectrum": figures.spectrum(series, run),
            "histogram": figures.histogram(series, run),
        },
        "samples": len(record.values),
        "notes": notes,
        "hidden": max(0, record.schema.variables - figures.MOST_VARIABLES),
        "report": report,
        "level": auto and level,
        "run_steps": len(run),
        "settles": auto and auto.blend.free_beyond is None,
        "settings": _settings(model),
        "settings_title": "The best reservoir" if auto else "Settings",
    }


def _on_field(model: FieldForecaster, data: Any, steps: int) -> dict[str, Any]:
    rows, schema, stamps, _ = as_field(data, like=model.schema_)

    def part(span: slice) -> Any:
        """A view of what has been read, so that a file is not read again."""
        return schema.wrap(rows[span], None if stamps is None else stamps[span])

    drawn = {"forecast": figures.field(model.forecast(steps, part(slice(None))))}
    origin = max(len(rows) - steps, model.predictor_.needs, len(rows) // 2)
    if origin < len(rows):
        with warnings.catch_warnings(action="ignore", category=RunawayWarning):
            hindcast = model.forecast(len(rows) - origin, part(slice(origin)))
        drawn["hindcast"] = figures.field(hindcast, part(slice(origin, None)))
    return {"figures": drawn, "samples": len(rows), "report": model.report_, "is_field": True}


def _template() -> jinja2.Template:
    text = resources.files(__package__).joinpath("page.html").read_text(encoding="utf-8")
    return jinja2.Environment(autoescape=True).from_string(text)


def _long_run(model: Model, known: dict[str, Any], steps: int, samples: int) -> Any:
    """As long as the data, or for a driven model as long as its inputs are known."""
    length = steps if model.input_schema_ else int(np.clip(samples, 1001, _LONGEST_RUN))
    plain = (
        known | {"history": as_record(known["history"]).values}
        if not model.input_schema_
        else known
    )
    with warnings.catch_warnings(action="ignore", category=RunawayWarning):
        return model.forecast(length, **plain)


def _embedded(figure: Any) -> str:
    # A name in a script that the font lacks is drawn as boxes, and stands whole in the page's text.
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")
        return "data:image/png;base64," + base64.b64encode(figures.as_png(figure)).decode()


def _settings(model: Model) -> dict[str, str]:
    if isinstance(model, AutoForecaster):
        if not any(
            isinstance(part, ClosedLoop) and part.network.units for part in model.blend.parts
        ):
            return {}
        model = model.to_forecaster()
    shown = {
        name: v
        for name, v in model.get_params().items()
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
