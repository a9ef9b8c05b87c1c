"""The results as Markdown, with each published figure in brackets after ours."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from echofold.studies.documents import Report, rounded, span, table
from echofold.studies.hyper import published, tasks
from echofold.studies.hyper.experiments import Entry, Results
from echofold.studies.hyper.models import WIRINGS
from echofold.studies.hyper.published import MODELS
from echofold.studies.hyper.tasks import Task
from echofold.studies.protocols import METRICS
from echofold.studies.statistics import Estimate, estimate, holm
from echofold.support.arrays import Floats

Published = Mapping[Any, Sequence[float]]

_LABELS = {"1000": "NRMSE", "valid_time": "Valid time", "adev": "ADev"}
_SIGNIFICANCE = 0.05
_UNPUBLISHED = ("HypER, tanh only", "HypER, ReLU for linear", "Euclidean", "Preset hyper")


def add_paper_tables(report: Report, results: Results) -> None:
    flows = [(task, horizon) for task in tasks.FLOWS for horizon in tasks.HORIZONS]
    report.section(
        "Table 1: NRMSE in closed loop",
        "NRMSE is the norm of the variables' own NRMSEs, so an unrelated forecast of three "
        "variables scores about 2.4.",
        _by_model(results, flows, published.TABLE_1),
    )
    horizons = tasks.OPEN_HORIZONS + tasks.CLOSED_HORIZONS
    report.section(
        "Table 2: NRMSE on measured series",
        "Horizons from 200 are in open loop, and those up to 15 in closed loop. MIT-BIH beats "
        "predicts the 0/1 beat annotations from the ECG, and MIT-BIH its next sample.",
        _by_model(results, [(t, h) for t in tasks.MEASURED for h in horizons], published.TABLE_2),
    )
    scores = [(task, metric) for task in tasks.FLOWS for metric in ("valid_time", "adev")]
    report.section(
        "Table 3: valid time and attractor deviation",
        "Valid time is in Lyapunov times. ≥ marks a mean in which some forecast was valid to the "
        "end of its window. ADev counts cubes of side 4 over 1,000 steps.",
        _by_model(results, scores, published.TABLE_3),
    )
    extended = published.TABLE_5 | dict.fromkeys(_UNPUBLISHED, ())
    report.section("Table 4: geometry, on Lorenz", _ablation(results, published.TABLE_4))
    report.section("Table 5: mixed activations, on Lorenz", _ablation(results, extended))
    report.section("Table 6: σ and κ, on Lorenz", _ablation(results, published.TABLE_6))


def _cell(seeds: list[dict[str, float]], metric: str, printed: float | None) -> str:
    values = np.array([seed[metric] for seed in seeds])
    cut_off = metric == "valid_time" and any(seed["cut_off"] for seed in seeds)
    ours = f"{'≥ ' * cut_off}{rounded(values.mean())} ± {rounded(values.std(ddof=1), 2)}"
    return ours if printed is None else f"{ours} ({printed:g})"


def _by_model(results: Results, keys: Sequence[tuple[str, Any]], printed: Published) -> str:
    rows = []
    for task, key in keys:
        if str(key) in results.paper.get((task, "HypER"), [{}])[0]:
            theirs = dict(zip(MODELS, printed.get((task, key), ()), strict=False))
            cells = [_cell(results.paper[task, m], str(key), theirs.get(m)) for m in MODELS]
            rows.append([task, _LABELS.get(key, key), *cells])
    return table(["Series", "", *MODELS], rows) if rows else "No data: see the top of this report."


def _ablation(results: Results, printed: Published) -> str:
    rows = []
    for name, figures in printed.items():
        theirs = dict(zip(_LABELS, figures, strict=False))
        cells = [_cell(results.paper["Lorenz", name], key, theirs.get(key)) for key in _LABELS]
        rows.append([name, *cells])
    return table(["Model", *_LABELS.values()], rows)


def _tested(gaps: Mapping[Any, Estimate]) -> tuple[dict[Any, float], dict[Any, list[str]]]:
    """Each difference's p after Holm's correction, and the cells for its interval and that p."""
    adjusted = dict(zip(gaps, holm([gap.p_value() for gap in gaps.values()]), strict=True))
    return adjusted, {key: [span(gaps[key].interval()), f"{p:.2g}"] for key, p in adjusted.items()}


def _mean(scores: Floats, task: Task) -> str:
    return "≥ " * task.is_cut_off(scores) + rounded(scores.mean())


def add_lorenz_origins(report: Report, results: Results, lorenz: Task) -> None:
    scores = {name: np.array(rows) for (_, name), rows in results.lorenz.items()}
    gaps = {name: estimate(s - scores["HypER"]) for name, s in scores.items() if name != "HypER"}
    versus = _tested(gaps)[1] | {"HypER": ["", ""]}
    rows = [
        [name, _mean(values, lorenz), span(estimate(values).interval()), *versus[name]]
        for name, values in scores.items()
    ]
    seeds, origins = scores["HypER"].shape
    report.section(
        "Lorenz from many origins",
        f"The same settings, over {seeds} seeds and {origins} origins whose windows do not "
        "overlap. The presets standardise the data and choose their own penalty.",
        table(["Model", "Valid time", "95% interval", "Minus HypER", "p (Holm)"], rows),
    )


def add_wiring_trial(report: Report, results: Results, by_name: dict[str, Task]) -> None:
    scores = {entry: np.array(rows) for entry, rows in results.wirings.items()}
    gaps = {(t, w): estimate(scores[t, "HypER"] - scores[t, w]) for t, w in scores if w != "HypER"}
    adjusted, versus = _tested(gaps)

    def cell(entry: Entry) -> str:
        mean = _mean(scores[entry], by_name[entry[0]])
        if adjusted.get(entry, 1) >= _SIGNIFICANCE:
            return mean
        hyper_leads = gaps[entry].mean * METRICS[by_name[entry[0]].protocol.metric] > 0
        return f"{mean} ({'worse' if hyper_leads else 'better'})"

    kinds = {name: "NRMSE" if t.protocol.open_loop else "Valid time" for name, t in by_name.items()}
    means = [[name, kind, *(cell((name, w)) for w in WIRINGS)] for name, kind in kinds.items()]
    tests = [[*entry, rounded(gap.mean), *versus[entry]] for entry, gap in gaps.items()]
    report.section(
        "Wiring alone: equal activations, equal tuning",
        f"Better and worse are against HypER, at {_SIGNIFICANCE:g} after Holm's correction for "
        f"all {len(gaps)} tests.",
        table(["Series", "Score", *WIRINGS], means),
        table(["Series", "HypER minus", "Difference", "95% interval", "p (Holm)"], tests),
    )


def add_chosen_settings(report: Report, results: Results) -> None:
    rows = [[*entry, ", ".join(map(_shown, c, c.values()))] for entry, c in results.chosen.items()]
    report.section("Settings chosen on validation data", table(["Series", "Model", "Chosen"], rows))


def _shown(path: str, value: Any) -> str:
    return f"{path.rpartition('__')[2]} {value if isinstance(value, bool) else f'{value:.3g}'}"
