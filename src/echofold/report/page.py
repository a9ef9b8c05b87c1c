"""One self-contained HTML page on a forecast."""

import base64
import warnings
from importlib import metadata, resources
from typing import Any

import jinja2
import numpy as np

from echofold.data.series import as_record
from echofold.models.base import Model
from echofold.models.presets import BASELINES, preset
from echofold.report import figures
from echofold.report.pictures import as_png
from echofold.selection.assessment import OURS, TESTED_FROM, Assessment
from echofold.selection.backtest import backtest
from echofold.support.arrays import Data, Floats
from echofold.support.errors import EchofoldError, RunawayWarning
from echofold.support.files import PathLike, write_atomically
from echofold.support.settings import Settings

_LONGEST_RUN = 6000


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

    Example:
        >>> import echofold as ef
        >>> y = ef.simulate("henon", 300, random_state=0)
        >>> ef.write_report("henon.html", ef.Linear().fit(y), y, steps=10)
    """
    if model._fitted.schema.one_quantity:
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
    record = model._recognise(series, "The series", None)[1]
    notes, searched = getattr(series, "attrs", {}).get("notes", []), model.report_ is not None
    series = record.schema.wrap(record.values, record.stamps)  # In the model's order of columns.
    known: dict[str, Any] = {"history": series, "inputs": inputs, "history_inputs": history_inputs}
    report = model.report_ or _assessed(model, record.values, steps, history_inputs)
    interval = (
        model.forecast_interval(steps, level, **known)
        if model.fitted_.calibrated().distribution
        else None
    )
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
        "level": interval and level,
        "run_steps": len(run),
        "settles": getattr(model.predictor_, "free_beyond", 0) is None,
        "settings": _settings(model.fitted_.chosen if searched else model),
        "settings_title": "The best reservoir" if searched else "Settings",
    }


def _on_field(model: Model, data: Any, steps: int) -> dict[str, Any]:
    rows, schema, stamps, _ = model._read(data, "The field", None)[1]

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


def _assessed(model: Model, values: Floats, steps: int, inputs: Any) -> Assessment | None:
    """Scores for a model with fixed settings, or None where it cannot be tested so."""
    if len(model.fitted_.systems) > 1:  # One series would make another model of it.
        return None
    split = int(TESTED_FROM * len(values))
    length = min(max(steps, 100), (len(values) - split + 1) // 2)
    try:
        with warnings.catch_warnings(action="ignore", category=RunawayWarning):
            tests = {
                name: backtest(entrant, values, length, origins=60, train=split, inputs=inputs)
                for name, entrant in ({OURS: model} | {n: preset(n) for n in BASELINES}).items()
            }
    except EchofoldError:
        return None
    return Assessment.of(
        tests, None, chosen=model._describe(), test_samples=len(values) - split, trials=0
    )


def _template() -> jinja2.Template:
    text = resources.files(__package__).joinpath("page.html").read_text(encoding="utf-8")
    return jinja2.Environment(autoescape=True).from_string(text)


def _long_run(model: Model, known: dict[str, Any], steps: int, samples: int) -> Any:
    """As long as the data, or for a driven model as long as its inputs are known."""
    length = steps if model._fitted.input_schema else int(np.clip(samples, 1001, _LONGEST_RUN))
    plain = (
        known | {"history": as_record(known["history"]).values}
        if not model._fitted.input_schema
        else known
    )
    with warnings.catch_warnings(action="ignore", category=RunawayWarning):
        return model.forecast(length, **plain)


def _embedded(figure: Any) -> str:
    # A name in a script that the font lacks is drawn as boxes, and stands whole in the page's text.
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")
        return "data:image/png;base64," + base64.b64encode(as_png(figure)).decode()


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
