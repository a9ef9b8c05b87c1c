"""The migration from format 1, which echofold 0.1 wrote and which named parts by their classes."""

import math
import re
from collections.abc import Callable
from typing import Any

import numpy as np

from echofold.io.model_files import ModelFile

Part = Callable[..., Any]
Fields = dict[str, Any]

# Any other class has today's fields, and its name in lower case with hyphens.
_RENAMED = {
    "Assessment": "report",
    "AutoForecaster": "auto",
    "Factor": "qr-factor",
    "FieldForecaster": "field",
    "FieldLoop": "patches",
    "FieldUnits": "field-scaling",
    "Form": "schema",
    "Head": "weights",
    "NearestWindow": "nearest",
}


def read(file: ModelFile, part: Part) -> tuple[Any, Any]:
    """The model's settings and its fit, made of today's parts."""

    def build(kind: str, /, **fields: Any) -> Any:
        if kind in _CONVERTED:
            return _CONVERTED[kind](part, **fields)
        return part(_RENAMED.get(kind) or re.sub(r"\B([A-Z])", r"-\1", kind).lower(), **fields)

    return file.decode(build, key="class"), _fit(
        part, file.decode(build, "class", file.tree["fitted"])
    )


def _fit(part: Part, old: Fields) -> Any:
    predictor, state, schema = old["predictor_"], old["end_"], old["form_"]
    samples = old.get("heard_") or predictor.needs
    shared = {"state": state, "samples": samples, "input_schema": old.get("input_form_")}
    if "systems_" in old:
        systems = tuple(part("fit", **system, **shared) for system in old["systems_"])
        last = old["systems_"][-1] | {"schema": schema}
        return part("fit", **last, **shared, systems=systems, losses=old["losses_"])
    if "summary_" in old:
        kept = {
            "summary": old["summary_"],
            "penalty": old["penalty_"],
            "training_noise": old["noise_"],
        }
        head = part(
            "ridge-weights", weights=predictor.head.weights, squares=predictor.head.squares, **kept
        )
        predictor = part("closed-loop", **vars(predictor) | {"head": head})
    distribution = old.get("intervals_") and _distribution(part, old, **old["intervals_"])
    found = {"report": old.get("report_"), "chosen": next(iter(old.get("reservoirs_", ())), None)}
    return part(
        "fit", predictor=predictor, schema=schema, distribution=distribution, **found, **shared
    )


def _distribution(part: Part, old: Fields, blended: Any, free: Any, walls: Any, unrest: Any) -> Any:
    margins = part(
        "conformal", errors=blended, free=free, free_beyond=old["predictor_"].free_beyond
    )
    recent = np.zeros((1, 0, walls.shape[1]))
    present = part("present", scale=old["unrest_"], gap=np.array([[old["gap_"]]]), recent=recent)
    return part("distribution", margins=margins, volatility=unrest, bounds=walls, present=present)


def _signed(part: Part, leads: Any, levels: Any, quantiles: Any, ceiling: Any) -> Any:
    """Quantiles of the absolute error are those of a symmetric distribution."""

    def mirrored(sizes: Any) -> Any:
        return np.concatenate([-sizes[..., ::-1, :], 0 * sizes[..., :1, :], sizes], axis=-2)

    levels = 0.5 + mirrored(levels[:, None] + 1e-15)[:, 0] / 2
    tables = {
        "quantiles": mirrored(quantiles),
        "ceiling": None if ceiling is None else mirrored(ceiling),
    }
    return part("error-quantiles", leads=leads, levels=levels, **tables)


def _loop(part: Part, refuges: Any, head: Any, noise: Any = None, **same: Any) -> Any:
    head = part("weights", **vars(head) | {"noise": noise})
    return part("closed-loop", restarts=refuges, head=head, **same)


def _system(part: Part, label: Any, form: Any, **same: Any) -> Fields:
    predictor = part("system", variables=form.variables, **same)
    return {"predictor": predictor, "schema": form, "label": label}


def _grid(part: Part, shape: tuple[int, ...], labels: Any, table: Any) -> Any:
    names, timeline = table and table.names, getattr(labels or table, "timeline", None)
    series = {"variables": math.prod(shape), "flat": False, "names": names, "timeline": timeline}
    return part("grid-schema", shape=shape, labels=labels, **series)


_CONVERTED: dict[str, Callable[..., Any]] = {
    "Blend": lambda part, weights, **same: part("ensemble", weights=weights[..., None], **same),
    "ErrorSizes": _signed,
    "Unrest": lambda part, **same: part("volatility", windows=(100, 2000), order=1, **same),
    "Cursor": lambda part, state, recent: part("state", units=state, recent=recent),
    "FieldForm": _grid,
    "Intervals": lambda _, **fields: fields,
    "Library": lambda part, needs, **same: part("analogues", window=needs, **same),
    "Loop": _loop,
    "System": _system,
    "TrackingLoop": _loop,
    "Windows": lambda _, recent: np.asarray(recent),
}
