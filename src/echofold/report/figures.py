"""Matplotlib figures. Each function returns a `Figure`, and leaves pyplot alone."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from matplotlib.collections import LineCollection
from matplotlib.colors import to_rgb
from matplotlib.dates import ConciseDateFormatter
from matplotlib.figure import Figure
from matplotlib.patches import Circle

from echofold.auto.traits import period_of
from echofold.data.cleaning import interpolated
from echofold.data.series import Record, as_record, several
from echofold.features.topologies import Hyperbolic
from echofold.io import printable
from echofold.report.dynamics_figures import analysis, bifurcation
from echofold.report.field_figures import field
from echofold.report.pictures import DATA, MODEL, TRUSTED
from echofold.selection.assessment import OURS, Assessment
from echofold.selection.metrics import welch_spectrum
from echofold.support import checks
from echofold.support.arrays import Floats
from echofold.support.errors import DataError, SettingError

__all__ = [
    "analysis",
    "anomalies",
    "attention_weights",
    "attractor",
    "bifurcation",
    "error_by_lead",
    "field",
    "forecast",
    "histogram",
    "poincare_disc",
    "smoothed",
    "spectrum",
]

_COLOURS = {
    OURS: MODEL,
    "mean": "#9aa3ad",
    "persistence": "#8e6bb0",
    "seasonal": "#b8962e",
    "linear": "#3b82c4",
    "nearest": TRUSTED,
}

MOST_VARIABLES = 6  # That a figure shows.
_MOST_POINTS = 6000


class PastForecast(NamedTuple):
    origin: int  # The row that it starts at.
    values: Floats  # (step, variable)
    quantiles: Mapping[float, Floats]


def forecast(
    history: Any,
    forecast: Any,
    interval: Any = None,
    trusted: int | None = None,
    truth: Any = None,
    *,
    quantiles: Mapping[float, Any] | None = None,
) -> Figure:
    """The end of a series and its forecast, with bounds, trusted steps and the truth if given.

    Args:
        quantiles: For a fan, the values at each probability, as in `dict(zip(levels,
            model.forecast_quantiles(steps, levels)))`. They are paired from the outside in.

    Returns:
        A panel for each variable, up to six.

    Example:
        >>> import echofold as ef
        >>> y = ef.simulate("henon", 300, random_state=0)
        >>> ef.figures.forecast(y, ef.Linear().fit(y).forecast(20)).savefig("forecast.png")
    """
    past, future = as_record(history), as_record(forecast)
    figure, panels = _over_time(past)
    steps = len(future.values)
    shown = slice(-max(60, steps // 4 if truth is not None else 3 * steps), None)
    before, after = _times(past, future)
    for i, panel in enumerate(panels):
        panel.plot(before[shown], past.values[shown, i], color=DATA, linewidth=1, label="data")
        if truth is not None:
            panel.plot(after, as_record(truth).values[:steps, i], color=DATA, linewidth=1.5)
        _draw_forecast(panel, after, future.values[:, i])
        _draw_fan(panel, after, quantiles or {}, i, (before[-1:], past.values[-1, i]))
        if interval is not None:
            lower, upper = (as_record(bound).values[:, i] for bound in interval)
            panel.fill_between(
                after, lower, upper, color=MODEL, alpha=0.2, linewidth=0, label="interval"
            )
        if trusted:
            ends = before[-1], after[min(trusted, steps) - 1]
            panel.axvspan(
                *ends,
                color=TRUSTED,
                alpha=0.1,
                zorder=0,
                linewidth=0,
                label="trusted" if truth is None else "valid",
            )
    return _with_legend(_with_short_dates(figure, before))


def past_forecasts(series: Any, forecasts: Sequence[PastForecast]) -> Figure:
    """Forecasts from earlier rows, oldest first, each with its fan, over what happened."""
    record = as_record(series)
    figure, panels = _over_time(record)
    times, steps = _times(record, record)[0], len(forecasts[0].values)
    shown = slice(max(0, forecasts[0].origin - max(steps // 2, 5)), forecasts[-1].origin + steps)
    for i, panel in enumerate(panels):
        for origin, values, quantiles in forecasts:
            span, newest = times[origin : origin + steps], times[origin - 1 : origin]
            _draw_forecast(panel, span, values[:, i])
            _draw_fan(panel, span, quantiles, i, (newest, record.values[origin - 1, i]))
            panel.axvline(newest[0], color=DATA, linewidth=0.7, linestyle=":", label="start")
        panel.plot(times[shown], record.values[shown, i], color=DATA, linewidth=0.8, label="data")
    return _with_legend(_with_short_dates(figure, times))


def error_by_lead(report: Assessment, steps: int | None = None) -> Figure:
    """The held-out error of a model and of the baselines, from a model's `report_`.

    Returns:
        One panel, with a line for each model.

    Example:
        >>> import echofold as ef
        >>> y = ef.simulate("henon", 300, random_state=0)
        >>> report = ef.AutoForecaster(effort=0.01, random_state=0).fit(y).report_
        >>> ef.figures.error_by_lead(report).savefig("errors.png")
    """
    figure = _figure((10, 3.4))
    panel = figure.subplots()
    for name, errors in report.errors_by_lead.items():
        leads, ours = np.arange(1, len(errors) + 1), name == OURS
        panel.plot(
            leads[:steps],
            errors[:steps],
            label=name,
            color=_COLOURS.get(name),
            linewidth=1 + 1.2 * ours,
            zorder=2 + ours,
        )
    panel.set(xlabel="steps ahead", ylabel="RMS error, in standard deviations")
    panel.set_ylim(0, min(panel.get_ylim()[1], 2.2))
    panel.margins(x=0)
    return _with_legend(figure)


def attractor(series: Any, run: Any) -> Figure:
    """The data beside a long run, in the plane of two variables or of one and its past.

    Returns:
        Two panels: the data, and the run.

    Example:
        >>> import echofold as ef
        >>> y = ef.simulate("henon", 300, random_state=0)
        >>> figure = ef.figures.attractor(y, ef.NearestWindow().fit(y).forecast(300))
    """
    record, figure = as_record(series), _figure((10, 4.2))
    lag = max(1, min(period_of(record.values[-_MOST_POINTS:]) // 6, len(record.values) // 4))
    panels = figure.subplots(1, 2, sharex=True, sharey=True)
    for panel, (title, runs, colour) in zip(panels, _both(series, run), strict=True):
        values = runs[0][-_MOST_POINTS:]
        single = values.shape[1] == 1
        x, y = (values[:-lag, 0], values[lag:, 0]) if single else values[:, [0, -1]].T
        style = (
            {"linestyle": "", "marker": ".", "markersize": 2} if lag == 1 else {"linewidth": 0.4}
        )
        panel.plot(x, y, color=colour, alpha=0.8, **style)
        panel.set_title(title)
        panel.spines[["top", "right"]].set_visible(False)
        panel.set_xlabel(_name(record, 0), parse_math=False)
    later = f"{_name(record, 0)}, {lag} step{'s' * (lag > 1)} later"
    panels[0].set_ylabel(later if single else _name(record, values.shape[1] - 1), parse_math=False)
    return figure


def spectrum(series: Any, run: Any) -> Figure:
    """Welch spectra of the data and of a long run, or the mean over a list of runs.

    Returns:
        A panel for each variable, up to six.

    Example:
        >>> import echofold as ef
        >>> y = ef.simulate("henon", 300, random_state=0)
        >>> figure = ef.figures.spectrum(y, ef.NearestWindow().fit(y).forecast(300))
    """
    record = as_record(series)
    figure, panels = _panels(record, (10, 3.2))
    both = _both(series, run)
    segment = int(np.clip(min(len(run) for _, runs, _ in both for run in runs) // 4, 2, 1024))
    for label, runs, colour in both:
        found = [welch_spectrum(interpolated(r[:, : len(panels)]), segment=segment) for r in runs]
        frequencies, power = found[0][0], np.mean([own for _, own in found], axis=0)
        for i, panel in enumerate(panels):
            panel.plot(frequencies[1:], power[1:, i], color=colour, linewidth=1, label=label)
            panel.set(xlabel="cycles a step", xscale="log")
            if power[1:, i].any():  # A constant has no power to take the log of.
                panel.set_yscale("log")
    panels[0].set_ylabel("power")
    return _with_legend(figure)


def histogram(series: Any, run: Any) -> Figure:
    """How often the data and a long run, or a list of runs, take each value.

    Returns:
        A panel for each variable, up to six.

    Example:
        >>> import echofold as ef
        >>> y = ef.simulate("henon", 300, random_state=0)
        >>> figure = ef.figures.histogram(y, ef.NearestWindow().fit(y).forecast(300))
    """
    figure, panels = _panels(as_record(series), (10, 3.2))
    both = [(label, np.concatenate(runs), colour) for label, runs, colour in _both(series, run)]
    bins = int(np.clip(len(both[0][1]) ** 0.5, 8, 40))
    for i, panel in enumerate(panels):
        columns = [values[~np.isnan(values[:, i]), i] for _, values, _ in both]
        edges = np.histogram_bin_edges(np.concatenate(columns), bins)
        for column, (label, _, colour) in zip(columns, both, strict=True):
            shares = np.histogram(column, edges)[0] / len(column)
            panel.stairs(shares, edges, color=colour, linewidth=1.3, label=label)
    panels[0].set_ylabel("share of samples")
    return _with_legend(figure)


def poincare_disc(model: Any) -> Figure:
    """The units of a forecaster's hyperbolic reservoir, each with its three strongest links.

    Returns:
        One panel.

    Example:
        >>> import echofold as ef
        >>> ef.figures.poincare_disc(ef.preset("hyper", 0)).savefig("disc.png")
    """
    topology = getattr(getattr(model, "reservoir", None), "topology", None)
    if not isinstance(topology, Hyperbolic) or model.random_state is None:
        raise SettingError('This needs hyperbolic wiring and a seed, as in ef.preset("hyper", 0).')
    units = model.reservoir.size()
    points = topology.place(units, checks.generator(model.random_state))[:, :2]
    rows = topology.clone(neighbours=4)(units, checks.generator(model.random_state)).nonzero()
    figure = _figure((5, 5))
    panel = figure.subplots()
    panel.add_patch(Circle((0, 0), 1, fill=False, color=DATA))
    panel.add_collection(LineCollection(points[np.transpose(rows)], colors=MODEL, linewidths=0.6))
    panel.plot(*points.T, linestyle="", marker=".", markersize=3, color=DATA)
    panel.set(aspect="equal", xlim=(-1.02, 1.02), ylim=(-1.02, 1.02))
    panel.set_axis_off()
    return figure


def attention_weights(model: Any, record: Any, steps: int = 0) -> Figure:
    """The first variable's output weights over a record and a forecast, and the class output.

    Returns:
        Two panels, over time.

    Example:
        >>> import echofold as ef
        >>> y = ef.simulate("henon", 300, random_state=0)
        >>> model = ef.preset("gated", 0, reservoir__units=40).fit(y)
        >>> figure = ef.figures.attention_weights(model, y)
    """
    weights = model.attention_weights(record, steps)[:, 0, :100]
    figure = _figure((10, 5))
    top, bottom = figure.subplots(2, sharex=True, height_ratios=[3, 1])
    size = np.quantile(np.abs(weights), 0.99)
    picture = top.imshow(weights.T, aspect="auto", cmap="RdBu", vmin=-size, vmax=size)
    figure.colorbar(picture, ax=top, label="weight")
    lines = bottom.plot(model.class_probabilities(record, steps))
    for text in bottom.legend(lines, [printable(label) for label in model.labels_], ncols=5).texts:
        text.set_parse_math(False)
    top.set_ylabel("unit")
    bottom.set(xlabel="step", ylabel="probability")
    return figure


def _figure(size: tuple[float, float]) -> Figure:
    return Figure(figsize=size, layout="constrained")


def smoothed(series: Any, estimate: Any, label: str = "smoothed") -> Figure:
    """Measured samples as dots, and an estimate of them as a line, up to the last 6,000.

    Returns:
        A panel for each variable, up to six.

    Example:
        >>> import echofold as ef
        >>> y = ef.simulate("lorenz", 300, noise=0.1, random_state=0)
        >>> ef.figures.smoothed(y, ef.Linear().fit(y).smooth(y)).savefig("smoothed.png")
    """
    record, shown = as_record(series), slice(-_MOST_POINTS, None)
    values, times = _beside(record, estimate, record.schema.variables), _times(record, record)[0]
    size = 10, 0.9 + 2.1 * min(record.schema.variables, 3)
    figure, panels = _panels(record, size, stacked=True)
    for i, panel in enumerate(panels):
        panel.plot(times[shown], record.values[shown, i], ".", color=DATA, ms=2, label="data")
        panel.plot(times[shown], values[shown, i], color=MODEL, linewidth=1, label=label)
        panel.set_ylabel(_name(record, i), parse_math=False)
    return _with_legend(figure)


def anomalies(series: Any, scores: Any, threshold: float | None = None) -> Figure:
    """A series above its anomaly scores, with the samples that pass `threshold` marked.

    Returns:
        A panel for each variable, up to six, and one for the scores.

    Example:
        >>> import echofold as ef
        >>> y = ef.simulate("lorenz", 600, noise=0.01, random_state=0)
        >>> ef.figures.anomalies(y, ef.Linear().fit(y).anomaly_score(y), 10).savefig("alarms.png")
    """
    record = as_record(series)
    values, times = _beside(record, scores, 1)[:, 0], _times(record, record)[0]
    count = min(record.schema.variables, MOST_VARIABLES)
    figure = _figure((10, 2.5 + 1.5 * min(count, 4)))
    *panels, last = figure.subplots(count + 1, sharex=True)
    alarms = values > (np.inf if threshold is None else threshold)
    for i, panel in enumerate(panels):
        panel.plot(times, record.values[:, i], color=DATA, linewidth=0.7, label="data")
        panel.plot(times[alarms], record.values[alarms, i], ".", color=MODEL, ms=4, label="alarm")
        panel.set_ylabel(_name(record, i), parse_math=False)
    last.plot(times, values, color=DATA, linewidth=0.7)
    last.set_yscale("symlog", linthresh=1)
    last.set(ylabel="anomaly score", ylim=(0, None))
    if threshold is not None:
        last.axhline(threshold, color=MODEL, linewidth=1)
    return _with_legend(figure)


def _beside(record: Record, other: Any, variables: int) -> Floats:
    if (values := as_record(other).values).shape != (shape := (len(record.values), variables)):
        raise DataError(f"Expected values of shape {shape} beside the series, not {values.shape}.")
    return values


def _panels(record: Record, size: tuple[float, float], stacked: bool = False) -> tuple[Figure, Any]:
    """One for each variable."""
    figure, count = _figure(size), min(record.schema.variables, MOST_VARIABLES)
    if stacked:
        return figure, figure.subplots(count, sharex=True, squeeze=False)[:, 0]
    panels = figure.subplots(1, count, squeeze=False)[0]
    for i, panel in enumerate(panels):
        panel.set_title(_name(record, i), parse_math=False)
    return figure, panels


def _over_time(record: Record) -> tuple[Figure, Any]:
    count = min(record.schema.variables, MOST_VARIABLES)
    figure, panels = _panels(record, (10, 2.1 + 1.5 * count), stacked=True)
    for i, panel in enumerate(panels):
        panel.set_ylabel(_name(record, i), parse_math=False)
        panel.margins(x=0)
    axis = "step" if record.stamps is None else record.stamps.name or "time"
    panels[-1].set_xlabel(printable(axis), parse_math=False)
    return figure, panels


def _draw_forecast(panel: Any, times: Any, values: Floats) -> None:
    marker = "." if len(values) < 4 else None
    panel.plot(times, values, color=MODEL, linewidth=1.6, marker=marker, label="forecast")


def _draw_fan(
    panel: Any, times: Any, quantiles: Mapping[float, Any], variable: int, start: tuple[Any, float]
) -> None:
    """Bands that darken inwards, and open from the time and value of the newest sample."""
    levels, times = sorted(quantiles), pd.Index(start[0]).append(pd.Index(times))
    count = len(levels) // 2
    for depth, (low, high) in enumerate(zip(levels[:count], levels[::-1], strict=False)):
        ends = (np.r_[start[1], as_record(quantiles[q]).values[:, variable]] for q in (low, high))
        shade = 1 - (1 - np.array(to_rgb(MODEL))) * (0.18 + 0.42 * depth / count)
        label = f"{100 * (high - low):.4g}%"
        panel.fill_between(times, *ends, color=shade, linewidth=0, label=label)


def _with_short_dates(figure: Figure, times: Any) -> Figure:
    if isinstance(times, pd.DatetimeIndex):
        axis = figure.axes[-1].xaxis
        axis.set_major_formatter(ConciseDateFormatter(axis.get_major_locator(), times.tz))
    return figure


def _with_legend(figure: Figure) -> Figure:
    handles, labels = figure.axes[0].get_legend_handles_labels()
    named = dict(zip(labels, handles, strict=True))
    figure.legend(named.values(), named, loc="outside upper right", ncols=len(named), frameon=False)
    for panel in figure.axes:
        panel.spines[["top", "right"]].set_visible(False)
    return figure


def _both(series: Any, run: Any) -> list[tuple[str, list[Floats], str]]:
    runs = [as_record(own).values for own in several(run)]
    return [("data", [as_record(series).values], DATA), ("model", runs, MODEL)]


def _name(record: Record, variable: int) -> str:
    name = record.schema.names[variable] if record.schema.names else None
    if name is None:
        return f"variable {variable + 1}"
    text = printable(", ".join(map(str, name)) if isinstance(name, tuple) else name)[:40]
    text = f"column {text}" if text.isdecimal() and not record.schema.levels else text
    unit = record.schema.units[variable] if record.schema.units else ""
    return f"{text} ({printable(unit)[:20]})" if unit else text


def _times(past: Record, future: Record) -> tuple[Any, Any]:
    """Positions along the time axis that Matplotlib can draw."""
    stamps, rows = (past.stamps, future.stamps), len(past.values)
    if all(isinstance(index, pd.PeriodIndex) for index in stamps):
        return stamps[0].to_timestamp(), stamps[1].to_timestamp()
    if all(isinstance(index, pd.TimedeltaIndex) for index in stamps):
        return stamps[0].total_seconds(), stamps[1].total_seconds()
    if all(index is not None and index.dtype.kind in "Mfiu" for index in stamps):
        return stamps
    return np.arange(rows), rows + np.arange(len(future.values))
