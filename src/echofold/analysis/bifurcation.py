"""What a model that was fitted across parameters does in the long run, at any value."""

from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from echofold.analysis.tangents import largest_exponent
from echofold.auto.parameters import parameter_values, parametric_loop
from echofold.auto.traits import period_of
from echofold.data.scaling import Scaling
from echofold.models.base import Model
from echofold.models.coefficients import variable_names
from echofold.predictors.parametric import LoopFamily, ParametricLoop
from echofold.support import checks, limits
from echofold.support.arrays import Floats, Mask
from echofold.support.errors import SettingError
from echofold.support.threads import serial_blas, thread_map

if TYPE_CHECKING:
    from pandas import DataFrame

_TURNS, _STEPS = 150, (3000, 30_000)
_POINTS, _MOST_VALUES = 300, 10_000
_BISECTIONS = 10
_OUTSIDE = 0.15  # Of the range of the training data.
_AT_REST = 1e-3  # In deviations of the training data.


@dataclass(frozen=True, eq=False)
class Bifurcation:
    """The long-run behaviour at each value. Where a run escaped, its figures are NaN.

    Each spread is the furthest that a rival model lies from the figure: one with other features,
    and two that were fitted without the runs at one end of the training values.

    Attributes:
        values: (value,), or (value, parameter).
        escaped: Whether most runs left the range of the data, either far or for good.
        escape_share: The share of the models, rivals included, for which they did.
        collapsed: Whether the runs came to rest instead.
        ranges: (value, variable, 2): the least and the greatest, after the transient.
        exponents: The largest Lyapunov exponent, for each unit of time.
        points: For each value, the peaks of the first variable, or its samples if it is a map.
        tipping_point: Where the motion of the training runs ends in an escape or at rest, if that
            lies between two of the values. Of several, the nearest to the training values.
        tipping_range: The least and the greatest of the models' tipping points. An end is infinite
            if a rival has none among the values.
    """

    values: Floats
    escaped: Mask
    escape_share: Floats
    collapsed: Mask
    ranges: Floats
    range_spread: Floats
    exponents: Floats
    exponent_spread: Floats
    points: list[Floats]
    tipping_point: float | Floats | None
    tipping_range: Floats | None
    trained: Floats
    names: list[str]

    def table(self) -> "DataFrame":
        """A row for each value."""
        import pandas as pd

        columns: dict[str, Floats | Mask] = {
            name: getattr(self, name)
            for name in ("escaped", "escape_share", "collapsed", "exponents", "exponent_spread")
        }
        for i, name in enumerate(self.names):
            columns |= {f"{name}_low": self.ranges[:, i, 0], f"{name}_high": self.ranges[:, i, 1]}
            columns[f"{name}_spread"] = self.range_spread[:, i].max(axis=1)
        values = self.values.tolist()
        index = pd.Index(values if self.values.ndim == 1 else list(map(str, values)), name="value")
        return pd.DataFrame(columns, index).rename(columns={"exponents": "exponent"})

    def __str__(self) -> str:
        counts = f"Of {len(self.values):,} values, {self.escaped.sum():,} escape and "
        counts += f"{self.collapsed.sum():,} come to rest."
        if self.tipping_point is None or self.tipping_range is None:
            return f"{counts} No tipping point lies between them."
        point, low, high = map(_shown, (self.tipping_point, *self.tipping_range))
        return f"{counts} The tipping point is {point}; rival models put it from {low} to {high}."


def _shown(value: float | Floats) -> str:
    return ", ".join(
        f"{part:.6g}" if np.isfinite(part) else "beyond them" for part in np.ravel(value)
    )


class _Fate(NamedTuple):
    escaped: bool
    collapsed: bool
    ranges: Floats
    exponent: float = np.nan
    points: Floats = np.zeros(0)

    @property
    def ended(self) -> bool:
        return self.escaped or self.collapsed


def bifurcation(
    model: Model, values: ArrayLike, steps: int | None = None, dt: float | None = None
) -> Bifurcation:
    """Run a model that was fitted with `parameters` at each value, from its nearest training run.

    Args:
        values: Numbers, or vectors along a path if there are several parameters.
        steps: The length of each run, of which the first third is a transient. By default, 150
            turns of the series or more. Just past a tipping point, an escape can take longer.
        dt: The time between samples. By default, the step of a numeric time index, or else 1.

    Returns:
        `escaped`, `ranges` and `exponents` for each value, and the `tipping_point`, with their
        uncertainty. `table()` lists them, and `ef.figures.bifurcation` draws them.

    Example:
        >>> import echofold as ef
        >>> a = [1.25, 1.35, 1.4]
        >>> runs = [ef.simulate("henon", 300, parameters={"a": v}, random_state=0) for v in a]
        >>> model = ef.AutoForecaster(effort=0.01, random_state=0).fit(runs, parameters=a)
        >>> ef.bifurcation(model, [1.0, 1.42, 1.5]).escaped
        array([False, False,  True])
    """
    if not isinstance(model, Model):
        raise SettingError(f"model must be a fitted AutoForecaster, not a {type(model).__name__}.")
    loop, schema = parametric_loop(model._fitted), model.fitted_.schema
    grid = parameter_values("values", values, len(loop.value))
    checks.whole("The number of values", len(grid), 1, _MOST_VALUES)
    if dt is None:
        dt = (schema.timeline.step if schema.timeline else None) or 1.0
    dt = checks.number("dt", dt, 0, above=True)
    with serial_blas():
        runs = _LongRuns.of(loop, steps)
        fates = [thread_map(partial(runs.fate, family), grid) for family in loop.families]
        tipping, ends = _tipping(runs, grid, fates)
    flat = slice(None) if len(loop.value) > 1 else 0
    escaped, collapsed, ranges, exponents = (
        np.array([[fate[i] for fate in own] for own in fates]) for i in range(4)
    )
    return Bifurcation(
        grid[:, flat],
        escaped[0],
        escaped.mean(axis=0),
        collapsed[0],
        *_with_spread(ranges),
        *_with_spread(exponents / dt),
        [fate.points for fate in fates[0]],
        None if tipping is None else tipping[flat],
        None if ends is None else ends[:, flat],
        loop.trained[:, flat],
        variable_names(schema),
    )


def _with_spread(by_model: Floats) -> tuple[Floats, Floats]:
    return by_model[0], np.fmax.reduce(np.abs(by_model - by_model[0]), axis=0)


@dataclass(frozen=True, eq=False)
class _LongRuns:
    loop: ParametricLoop
    steps: int
    is_map: bool

    @classmethod
    def of(cls, loop: ParametricLoop, steps: int | None) -> "_LongRuns":
        family, variables = loop.families[0], loop.loop.head.variables
        future = np.full((len(family.starts(0, len(loop.trained)).units), 1000, variables), np.nan)
        runs = family.at(loop.trained[0]).roll(family.starts(0, len(loop.trained)), future).values
        period = period_of(runs[0])
        steps = int(np.clip(_TURNS * period, *_STEPS)) if steps is None else steps
        checks.whole("steps", steps, 30, limits.VALUES // (len(future) * variables))
        return cls(loop, steps, is_map=period <= 6)

    def distances(self, values: Floats) -> Floats:
        """(value, training run)."""
        differences = values[:, None] - self.loop.trained
        return np.linalg.norm(differences / self.loop.families[0].terms.scale, axis=2)

    def fate(self, family: LoopFamily, value: Floats, measured: bool = True) -> _Fate:
        loop, variables = family.at(value), family.middle.head.variables
        starts = family.starts(int(self.distances(value[None]).argmin()), len(self.loop.trained))
        future = np.broadcast_to(np.nan, (len(starts.units), self.steps, variables))
        values, stable_steps = loop.roll(starts, future)
        stayed = (stable_steps == self.steps) & ~_gone(values[:, -self.steps // 10 :], loop.scaling)
        if stayed.mean() < 0.5:
            return _Fate(True, False, np.full((variables, 2), np.nan))
        runs = values[stayed, self.steps // 3 :]
        ranges = np.column_stack([runs.min(axis=(0, 1)), runs.max(axis=(0, 1))])
        motion = np.ptp(runs[:, -self.steps // 10 :], axis=1) / loop.scaling.scale
        collapsed = bool(np.median(motion.max(axis=1)) < _AT_REST)
        if not measured:
            return _Fate(False, collapsed, ranges)
        state = loop.synchronize(runs[0], np.array([runs.shape[1]]))
        exponent = largest_exponent(loop, loop.flattened(state)[0], self.steps)
        return _Fate(False, collapsed, ranges, exponent, self._points(runs[..., 0], collapsed))

    def _points(self, runs: Floats, collapsed: bool) -> Floats:
        if self.is_map or collapsed:
            return runs[:, -_POINTS // len(runs) :].ravel()
        before, here, after = runs[:, :-2], runs[:, 1:-1], runs[:, 2:]
        before, here, after = (a[(here > before) & (here >= after)] for a in (before, here, after))
        peaks = here - (after - before) ** 2 / (8 * (before - 2 * here + after))  # Of a parabola.
        return peaks[:: 1 + len(peaks) // _POINTS]


def _gone(ends: Floats, scaling: Scaling) -> Mask:
    """Which runs have settled well outside the data, where any attractor is the model's own."""
    span = np.where(scaling.high > scaling.low, scaling.high - scaling.low, np.inf)
    beyond = (np.maximum(scaling.low - ends, ends - scaling.high) / span).max(axis=2)
    return ((beyond > 0).mean(axis=1) > 0.9) & (beyond.mean(axis=1) > _OUTSIDE)


def _tipping(
    runs: _LongRuns, grid: Floats, fates: list[list[_Fate]]
) -> tuple[Floats | None, Floats | None]:
    """The first model's tipping point, and the (2, parameter) range of all on the same side."""
    order = grid[:, 0].argsort() if grid.shape[1] == 1 else np.arange(len(grid))
    path, distances = grid[order], runs.distances(grid[order]).min(axis=1)
    ended = np.array([[own[i].ended for i in order] for own in fates])
    # Each change, as the places on the path where motion goes on and where it has ended.
    changes = [
        [(i + own[i], i + 1 - own[i]) for i in np.flatnonzero(np.diff(own))] for own in ended
    ]
    if not changes[0]:
        return None, None
    inside, outside = min(changes[0], key=lambda change: distances[change[0]])
    direction, points = path[outside] - path[inside], []
    for family, own, states in zip(runs.loop.families, changes, ended, strict=True):
        if alike := [change for change in own if change[1] - change[0] == outside - inside]:
            nearest = min(alike, key=lambda change: abs(change[0] - inside))
            points.append(_bisected(runs, family, *path[list(nearest)]))
        else:
            beyond = np.copysign(np.inf, -direction if states[inside] else direction)
            points.append(np.where(direction == 0, path[inside], beyond))
    return points[0], np.array([np.min(points, axis=0), np.max(points, axis=0)])


def _bisected(runs: _LongRuns, family: LoopFamily, inside: Floats, outside: Floats) -> Floats:
    for _ in range(_BISECTIONS):
        middle = (inside + outside) / 2
        ended = runs.fate(family, middle, measured=False).ended
        inside, outside = (inside, middle) if ended else (middle, outside)
    return (inside + outside) / 2
