"""The paper's six figures, and one that holds its theory to measurements. All draw seed 0."""

from functools import partial
from typing import Any

import numpy as np
from matplotlib.collections import LineCollection
from matplotlib.patches import Circle

from echofold.selection.metrics import welch_spectrum
from echofold.studies import theory
from echofold.studies.documents import Report
from echofold.studies.hyper import published
from echofold.studies.hyper.experiments import Results
from echofold.studies.hyper.published import MODELS
from echofold.studies.hyper.tasks import DT, FLOWS, HORIZONS, Task, first_forecast
from echofold.support.arrays import Floats

_COLOURS = dict(zip(MODELS, ["C0", "C1", "C2", "C4", "C5", "C9", "C3"], strict=True))
# The paper draws the first and last. The one between tells activations from wiring.
_DRAWN = {"ESN": "C0", "ESN mixed": "C8", "HypER": "C3"}
_WASHOUT, _DIVERGENCE_STEPS = 100, 40


def add_figures(report: Report, results: Results, lorenz: Task) -> None:
    models: dict[str, Any] = {n: results.models["Lorenz", n].clone(random_state=0) for n in _DRAWN}
    reservoirs = {name: model.reservoir for name, model in models.items()}
    runs = {name: first_forecast(model, lorenz) for name, model in models.items()}
    forecasts = {name: run.forecast[0] for name, run in runs.items()}
    truth, training = runs["HypER"].truth[0], lorenz.protocol.series[: lorenz.protocol.train]

    _projections(report, reservoirs, training)
    _disc(report, reservoirs["HypER"])
    _trajectories(report, truth, forecasts["HypER"], lorenz.unit)
    _growth(report, results)
    _boxes(report, results)
    _spectra(report, truth, forecasts)
    _theory(report, reservoirs, training)


def _projections(report: Report, reservoirs: dict[str, Any], series: Floats) -> None:
    figure = report.figure("Figure 1", "Reservoir states under Lorenz input.", (10, 3.2))
    for panel, (name, reservoir) in zip(figure.subplots(1, 3), reservoirs.items(), strict=True):
        states = theory.states(reservoir, series, random_state=0)[_WASHOUT:]
        centred = states - states.mean(axis=0)
        directions = np.linalg.eigh(centred.T @ centred).eigenvectors[:, :-3:-1]
        panel.plot(*(centred @ directions).T, color=_DRAWN[name], linewidth=0.3)
        panel.set(title=name, xlabel="First principal component", ylabel="Second")


def _disc(report: Report, reservoir: Any) -> None:
    panel = report.figure("Figure 2", "HypER's units and its strongest links.", (5, 5)).subplots()
    points = reservoir.topology.place(reservoir.size(), np.random.default_rng(0))
    links = reservoir.topology(reservoir.size(), np.random.default_rng(0)).tocoo()
    strongest = np.argsort(-links.data * (links.row != links.col))[: 4 * len(points)]
    ends = np.stack([points[links.row[strongest]], points[links.col[strongest]]], axis=1)
    widths = np.linspace(1.5, 0.2, len(ends))
    panel.add_collection(LineCollection(list(ends), colors="0.5", linewidths=widths))
    panel.scatter(*points.T, s=9, color=_COLOURS["HypER"], zorder=3)
    panel.add_patch(Circle((0, 0), 1, fill=False, color="black", linewidth=0.8))
    panel.set(aspect="equal", frame_on=False, xticks=[], yticks=[])


def _trajectories(report: Report, truth: Floats, forecast: Floats, per_step: float) -> None:
    figure = report.figure("Figure 3", "HypER's forecast of Lorenz.", (9, 4.5))
    times, panels = per_step * np.arange(1, len(truth) + 1), figure.subplots(3, sharex=True)
    for panel, name, actual, predicted in zip(panels, "xyz", truth.T, forecast.T, strict=True):
        panel.plot(times, actual, color="0.25", label="Truth")
        panel.plot(times, predicted, color=_COLOURS["HypER"], linewidth=0.9, label="HypER")
        panel.set(ylabel=name, xlim=(0, times[-1]))
    panels[-1].set_xlabel("Lyapunov times")
    _legend(figure, panels[0])


def _errors(results: Results, task: str, horizon: int) -> Floats:
    """Shaped (seed, model)."""
    return np.array([[seed[str(horizon)] for seed in results.paper[task, m]] for m in MODELS]).T


def _growth(report: Report, results: Results) -> None:
    panels = _for_flows(report, "Figure 4", "Mean NRMSE. Dotted lines are published.")
    for task, panel in panels.items():
        ours = np.array([_errors(results, task, horizon).mean(axis=0) for horizon in HORIZONS])
        theirs = np.array([published.TABLE_1.get((task, h), ours[0] * np.nan) for h in HORIZONS])
        for i, (name, colour) in enumerate(_COLOURS.items()):
            panel.semilogy(HORIZONS, ours[:, i], ".-", color=colour, label=name)
            panel.semilogy(HORIZONS, theirs[:, i], ":", color=colour)
        panel.set(title=task, xlabel="Steps")
    _legend(panels["Lorenz"].figure, panels["Lorenz"])


def _boxes(report: Report, results: Results) -> None:
    panels = _for_flows(report, "Figure 5", "NRMSE at 1,000 steps. × is published.")
    for task, panel in panels.items():
        panel.boxplot(_errors(results, task, HORIZONS[-1]), tick_labels=MODELS)
        if theirs := published.TABLE_1.get((task, HORIZONS[-1])):
            panel.plot(np.arange(len(MODELS)) + 1, theirs, "x", color="C3")
        panel.set(title=task, yscale="log")
        panel.tick_params(axis="x", rotation=90)


def _for_flows(report: Report, name: str, caption: str) -> dict[str, Any]:
    panels = report.figure(name, caption, (14, 3.6)).subplots(1, len(FLOWS))
    panels[0].set_ylabel("NRMSE")
    return dict(zip(FLOWS, panels, strict=True))


def _spectra(report: Report, truth: Floats, forecasts: dict[str, Floats]) -> None:
    figure = report.figure("Figure 6", "Welch spectra of Lorenz forecasts.", (11, 3.5))
    panels = figure.subplots(1, 3, sharey=True)
    for name, series in ({"Truth": truth} | forecasts).items():
        frequencies, power = welch_spectrum(series, DT)
        for panel, variable, curve in zip(panels, "xyz", power.T, strict=True):
            panel.semilogy(frequencies, curve, color=_DRAWN.get(name, "0.25"), label=name)
            panel.set(title=variable, xlabel="Frequency")
    panels[0].set_ylabel("Power density")
    _legend(figure, panels[0])


def _theory(report: Report, reservoirs: dict[str, Any], series: Floats) -> None:
    figure = report.figure("Theory", "Theorem 3 needs β above 1, and growth.", (9, 3.4))
    left, right = figure.subplots(1, 2)
    hyper, sigmas = reservoirs["HypER"], np.geomspace(1e-3, 3, 30)
    points = hyper.topology.place(hyper.size(), np.random.default_rng(0))
    beta = partial(theory.beta, points, leak=hyper.leak, spectral_radius=hyper.spectral_radius)
    for least in 1.0, 0.5:
        betas = [beta(sigma, slopes=(least, 1)) for sigma in sigmas]
        left.semilogx(sigmas, betas, color="black", alpha=least, label=f"m = {least:g}, L = 1")
    left.axhline(1, color="0.5", linestyle=":")
    left.set(xlabel="Kernel width σ", ylabel="β(σ)", ylim=(0, 1.1))
    for name, reservoir in reservoirs.items():
        gaps = theory.state_divergence(reservoir, series, _DIVERGENCE_STEPS, 1e-3, random_state=0)
        right.semilogy(np.arange(len(gaps)) + 1, gaps / gaps[0], color=_DRAWN[name], label=name)
    right.set(xlabel="Steps after a nudge to the input", ylabel="Relative distance between states")
    left.legend(loc="center right")
    right.legend()


def _legend(figure: Any, panel: Any) -> None:
    figure.legend(*panel.get_legend_handles_labels(), loc="outside upper right", ncols=len(MODELS))
