"""The evidence for a verdict, and a bifurcation diagram."""

from typing import Any

import numpy as np
from matplotlib.figure import Figure

from echofold.analysis.bifurcation import Bifurcation
from echofold.analysis.result import Analysis, Evidence
from echofold.auto.traits import period_of
from echofold.io import printable
from echofold.report.pictures import DATA, MODEL, TRUSTED

_DOUBTED = "#9aa3ad"
_MOST_POINTS = 3000


def analysis(found: Analysis) -> Figure:
    """The data beside a model's runs, the surrogate test, each model's exponent, and error growth.

    Returns:
        Those of the four panels that the verdict needed.

    Example:
        >>> import numpy as np, echofold as ef
        >>> noise = np.random.default_rng(0).standard_normal(300)
        >>> ef.figures.analysis(ef.analyze(noise, random_state=0)).savefig("analysis.png")
    """
    evidence, figure = found.evidence, Figure(figsize=(9, 6.4), layout="constrained")
    if evidence is None:
        figure.text(0.5, 0.5, found.reason, ha="center", wrap=True)
        return figure
    drawers = [_portrait, _surrogates, *[_exponents, _errors] * bool(evidence.members)]
    figure.set_figheight(1.6 * len(drawers))
    for panel, draw in zip(figure.subplots(len(drawers) // 2, 2).flat, drawers, strict=True):
        draw(panel, found, evidence)
        panel.spines[["top", "right"]].set_visible(False)
        panel.legend(frameon=False, fontsize="small")
    return figure


def _portrait(panel: Any, _: Analysis, evidence: Evidence) -> None:
    lag = max(1, min(period_of(evidence.record) // 8, len(evidence.record) // 8))
    drawn = [("data", evidence.record[None, -_MOST_POINTS:, 0], DATA)]
    if evidence.members:
        best = min(evidence.members, key=lambda member: member.misfit)
        drawn.append(("closest model", best.runs[..., 0], MODEL))
    for label, runs, colour in drawn:
        now, later = (own.ravel()[:_MOST_POINTS] for own in (runs[:, :-lag], runs[:, lag:]))
        panel.plot(now, later, ".", markersize=1.5, color=colour, label=label)
    label = f"at a lag of {lag * evidence.stride}"
    panel.set(title="Attractor", xlabel="first variable, in deviations", ylabel=label)


def _surrogates(panel: Any, _: Analysis, evidence: Evidence) -> None:
    assert evidence.test
    ratios = np.exp(np.append(evidence.test.surrogates, evidence.test.gain) / 2)
    panel.plot(np.sort(ratios[:-1]), "o", color=_DOUBTED, label="surrogates")
    panel.axhline(ratios[-1], color=DATA, label="data")
    panel.set(title="Nonlinearity", ylabel="linear error / reservoir's", yscale="log", xticks=[])


def _exponents(panel: Any, found: Analysis, evidence: Evidence) -> None:
    step = evidence.stride * found.dt
    for faithful, colour, label in (
        (True, DATA, "along the data"),
        (False, _DOUBTED, "not believed"),
    ):
        own = [(i, m) for i, m in enumerate(evidence.members, 1) if m.faithful == faithful]
        if points := [(i, member.along[:, 0].mean() / step) for i, member in own]:
            panel.plot(*np.transpose(points), "o", color=colour, label=label)
    if runs := [(i, r / step) for i, m in enumerate(evidence.members, 1) for r in m.free]:
        panel.plot(*np.transpose(runs), "x", color=MODEL, label="in free runs")
    if len(found.exponents):
        panel.axhspan(*found.ranges[0], color=TRUSTED, alpha=0.15, linewidth=0, label="95% range")
    panel.axhline(0, color=DATA, linewidth=0.6)
    panel.set(title="Largest exponent", xlabel="model", ylabel=f"per {found.unit}")
    panel.set_xticks(range(1, len(evidence.members) + 1))


def _errors(panel: Any, found: Analysis, evidence: Evidence) -> None:
    for i, member in enumerate(evidence.members):
        leads = evidence.stride * np.arange(1, len(member.errors) + 1)
        colour, label = DATA if member.faithful else _DOUBTED, "_" * bool(i) + "each model"
        panel.semilogy(leads, member.errors, color=colour, linewidth=0.8, label=label)
    if found.chaotic:
        first, rate = np.median([m.errors[0] for m in evidence.members]), found.exponents[0]
        span = min(leads[-1], max(1, -np.log(first)) / (rate * found.dt))
        line = [0, span], first * np.exp([0, rate * found.dt * span])
        panel.semilogy(*line, "--", color=TRUSTED, label="the exponent")
        panel.set_xlim(0, min(leads[-1], 3 * span))
    panel.set(
        title="Held-out forecasts", xlabel="steps ahead", ylabel="median error, in deviations"
    )


def bifurcation(found: Bifurcation) -> Figure:
    """The diagram of the first variable with its uncertainty, above the largest exponent.

    Returns:
        Two panels. Several parameters are drawn along their path.

    Example:
        >>> import echofold as ef
        >>> a = [1.25, 1.35, 1.4]
        >>> runs = [ef.simulate("henon", 300, parameters={"a": v}, random_state=0) for v in a]
        >>> model = ef.AutoForecaster(effort=0.01, random_state=0).fit(runs, parameters=a)
        >>> ef.figures.bifurcation(ef.bifurcation(model, [1.1, 1.3])).savefig("diagram.png")
    """
    figure = Figure(figsize=(9, 5), layout="constrained")
    top, bottom = figure.subplots(2, sharex=True, height_ratios=[2.5, 1])
    places = found.values if found.values.ndim == 1 else np.arange(len(found.values))
    dots = np.repeat(places, [len(own) for own in found.points]), np.concatenate(found.points)
    top.plot(*dots, ".", markersize=1, color=DATA)
    for end in 0, 1:
        _band(top, places, found.ranges[:, 0, end], found.range_spread[:, 0, end], "range" * end)
    _band(bottom, places, found.exponents, found.exponent_spread)
    bottom.axhline(0, color=DATA, linewidth=0.6)
    edge = {"transform": top.get_xaxis_transform(), "clip_on": False}
    marks = [(places[found.escaped], "x", MODEL, "escapes")]
    if found.values.ndim == 1:
        marks.append((found.trained, "^", TRUSTED, "training runs"))
        if found.tipping_range is not None:
            ends = np.clip(found.tipping_range, places.min(), places.max())
            top.axvspan(*ends, color=MODEL, alpha=0.3, linewidth=0)
            top.axvline(found.tipping_point, color=MODEL, linestyle="--", label="tipping point")
    for own, marker, colour, label in (mark for mark in marks if len(mark[0])):
        top.plot(own, 0 * own, marker, color=colour, label=label, **edge)
    top.set_ylabel(printable(found.names[0]), parse_math=False)
    axis = "parameter" if found.values.ndim == 1 else "place along the path"
    bottom.set(xlabel=axis, ylabel="largest exponent")
    figure.legend(loc="outside upper right", ncols=4, frameon=False)
    return figure


def _band(panel: Any, places: Any, values: Any, spread: Any, label: str = "") -> None:
    places, values, spread = (own[np.argsort(places)] for own in (places, values, spread))
    panel.plot(places, values, color=MODEL, linewidth=0.9, label=label)
    panel.fill_between(
        places, values - spread, values + spread, color=MODEL, alpha=0.25, linewidth=0
    )
    panel.spines[["top", "right"]].set_visible(False)
