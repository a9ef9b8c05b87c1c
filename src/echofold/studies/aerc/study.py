"""From the table of trials to the report."""

from functools import partial
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np

from echofold.studies.aerc.trials import FULL, NAMES, QUICK, READOUTS, Outcome, Sizes, run
from echofold.studies.documents import Report, rounded, table
from echofold.studies.trials import Journal
from echofold.support.arrays import Floats
from echofold.support.files import PathLike

# A readout, its number of units (None for the preset's own), and whether it is wired as in HypER.
Variant = tuple[str, int | None, bool]
Results = dict[Variant, list[Outcome]]

_MEASURES = {"valid": "Valid time", "histogram": "Histogram", "spectrum": "Spectrum"}


def reproduce(journal: Journal, folder: Path, data: PathLike | None, quick: bool) -> Report:
    scale = QUICK if quick else FULL
    sized: list[Variant] = list(product(READOUTS, scale.sizes, [False]))
    wired: list[Variant] = list(product(READOUTS, [scale.sizes[1]], [False, True]))
    presets: list[Variant] = [("esn", None, False), ("gated", None, False)]
    seeds = range(scale.seeds)
    trials = {v: [partial(run, *v, seed, scale) for seed in seeds] for v in sized + wired + presets}
    results = journal.run_lists("Training and scoring", trials)

    report = Report(folder, "AERC, rerun")
    report.add(
        f"Means over {scale.seeds} seeds and {scale.origins} origins, with {scale.train:,} "
        "samples of each system. Valid times are in Lyapunov times, and ≥ marks those that their "
        "window cut off. ridge and esn are fitted to one system at a time, and aerc and gated to "
        "all five at once. The paper gives no numbers for its figures.",
        *["This quick run shows only that everything works. Draw nothing from it."] * quick,
    )
    for measure, title in _MEASURES.items():
        report.section(title, _table(results, sized + presets, measure))
    joint = [variant for variant in sized + presets if variant[0] in ("aerc", "gated")]
    report.section("Records identified", _table(results, joint, "identified"))
    report.section("Valid time by wiring", _table(results, wired, "valid"))
    _draw_runs(report, results["aerc", scale.sizes[-1], False][0]["scores"])
    _draw_sizes(report, "Figure 3", results, scale, "valid")
    _draw_sizes(report, "Figure 4", results, scale, "histogram", "spectrum")
    return report


def _values(runs: list[Outcome], measure: str) -> Floats:
    """(seed, system)"""
    return np.array([[found["scores"][name][measure] for name in NAMES] for found in runs])


def _table(results: Results, variants: list[Variant], measure: str) -> str:
    rows = []
    for readout, units, curved in variants:
        runs = results[readout, units, curved]
        cut_off = _values(runs, "cut off").max(axis=0) * (measure == "valid")
        means = _values(runs, measure).mean(axis=0)
        cells = ["≥ " * bool(cut) + rounded(mean) for cut, mean in zip(cut_off, means, strict=True)]
        rows.append([f"{'hyperbolic ' * curved}{readout}", units or "preset", *cells])
    return table(["Model", "Units", *NAMES], rows)


def _draw_runs(report: Report, scores: dict[str, Any]) -> None:
    caption = "One aerc model in closed loop: truth and forecast, and its first units' weights."
    panels = report.figure("Figure 2", caption, (11, 9)).subplots(len(NAMES), 2)
    for (left, right), name in zip(panels, NAMES, strict=True):
        shown = slice(40 if name == "henon" else None)
        left.plot(scores[name]["truth"][shown], color="0.25")
        left.plot(scores[name]["forecast"][shown], color="tab:orange", linewidth=1)
        left.set_ylabel(name)
        right.imshow(np.transpose(scores[name]["weights"][shown]), aspect="auto", cmap="RdBu")
        right.set_ylabel("unit")


def _draw_sizes(report: Report, name: str, results: Results, scale: Sizes, *measures: str) -> None:
    caption = "Means over seeds, with their range, by the size of the reservoir."
    figure = report.figure(name, caption, (12, 2.8 * len(measures)))
    panels = figure.subplots(len(measures), len(NAMES), squeeze=False)
    for (row, measure), readout in product(zip(panels, measures, strict=True), READOUTS):
        values = np.array([_values(results[readout, u, False], measure) for u in scale.sizes])
        for panel, system, own in zip(row, NAMES, values.transpose(2, 0, 1), strict=True):
            panel.plot(scale.sizes, own.mean(axis=1), marker="o", label=readout)
            panel.fill_between(scale.sizes, own.min(axis=1), own.max(axis=1), alpha=0.15)
            panel.set(title=system, xlabel="units")
        row[0].set_ylabel(_MEASURES[measure])
    panels[0, 0].legend()
