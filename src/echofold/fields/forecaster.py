"""The model for fields."""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from echofold.data.fields import Field, GridSchema, as_field
from echofold.fields.cleaning import cleaned
from echofold.fields.designing import Given
from echofold.fields.grid import Grid
from echofold.fields.loop import FieldLoop
from echofold.fields.search import FEWEST_SAMPLES, STAGES, FieldSearch, Found, full_size, too_few
from echofold.fields.space import Space
from echofold.fields.training import train_all
from echofold.models.base import Estimator, next_stamps
from echofold.models.forecaster import Blueprint, check_part
from echofold.models.records import (
    check_length,
    checked_origins,
    refuse_if_rearranged,
    warn_if_resampled,
)
from echofold.support import checks, limits
from echofold.support.arrays import Floats, require
from echofold.support.devices import checked_device, device_setting
from echofold.support.errors import DataError, DataWarning, RunawayWarning, SettingError
from echofold.support.progress import progress
from echofold.support.threads import serial_blas


@dataclass(eq=False, kw_only=True)
class FieldForecaster(Estimator):
    """Forecasts a field on a 1-D or 2-D grid, patch by patch. What is left as None is chosen.

    Args:
        periodic: Whether the grid wraps round. For a cylinder, one flag for each axis, or the names
            of the xarray dimensions that do.
        shared: Whether patches share a readout. Those at an edge or beside masked cells share one
            only with others that are placed alike.
        patch: The side of a patch, in cells.
        overlap: How many cells beyond its patch a reservoir hears.
        reservoir: The network of a patch, such as `ef.Reservoir(units=500)`.
        penalty: Of the ridge readout.
        noise: The deviation of noise on what a reservoir hears in training, in standard units.
        examples: The most that one readout learns from. They are drawn from all times and places.
        effort: The amount of work, relative to the default.
        device: "gpu" trains and runs the full-sized model there.
        verbose: Show progress on standard error.
        random_state: The seed. One seed gives one model on any number of cores or workers.

    Attributes:
        report_: How far to trust it, and what it chose. None if nothing was left to choose.
    """

    periodic: bool | str | Sequence[bool] | Sequence[str] = False
    shared: bool | None = None
    patch: int | None = None
    overlap: int | None = None
    reservoir: Blueprint | None = None
    penalty: float | None = None
    noise: float | None = None
    examples: int | None = None
    effort: float = 1.0
    device: str = device_setting()
    verbose: bool = True
    random_state: int | None = None

    def fit(self, field: Any) -> Self:
        """Learn from an array or xarray data, shaped (time, x) or (time, x, y).

        NaN marks a gap. A cell that is NaN throughout is masked, and stays so in forecasts.
        """
        given, rng = self._given(), checks.generator(self.random_state)
        effort = checks.number("effort", self.effort, 0, 100, above=True)
        show, device = checks.flag("verbose", self.verbose), checked_device(self.device)
        rows, schema, *_ = as_field(field)
        if len(rows) < FEWEST_SAMPLES:
            raise DataError(
                f"Too few samples: the field has {len(rows)} time steps, and a model takes at "
                f"least {FEWEST_SAMPLES}. Give more, with time as the first axis."
            )
        periodic, (rows, climate) = self._periodic(schema), cleaned(rows)
        space = Space(Grid(climate.live.reshape(schema.shape), periodic), climate, given)
        with (
            serial_blas(),
            progress("Choosing a model", STAGES, show and not given.complete) as advance,
        ):
            if given.complete:
                found = _as_given(space, rows, effort, device, rng)
            else:
                found = FieldSearch(space, rows, effort, device, rng, advance).run()
        self.predictor_: FieldLoop = found.loop
        self.end_ = found.loop.synchronize(rows, np.array([len(rows)]))
        self.schema_, self.report_ = schema, found.assessment
        return self

    def forecast(self, steps: int, history: Any = None) -> Any:
        """The next `steps` samples after `history`, or else after the training data."""
        self._check_fitted()
        if history is None:
            return self.schema_.wrap(self._roll(self.end_, steps)[0])
        rows, schema, *_ = self._read(history, "The history")
        check_length(len(rows), self.predictor_.needs, "The history")
        places = self.predictor_.synchronize(rows, np.array([len(rows)]))
        return schema.wrap(self._roll(places, steps)[0])

    def forecast_from(self, field: Any, origins: ArrayLike, steps: int) -> Floats:
        """Many forecasts at once, shaped (origin, step, x) or (origin, step, x, y).

        Forecast i sees only `field[:origins[i]]`, and its first row estimates `field[origins[i]]`.
        """
        rows, schema, _, rearranged = self._read(field, "The field")
        refuse_if_rearranged(rearranged)
        starts = checked_origins(origins, self.predictor_.needs, len(rows))
        values = self._roll(self.predictor_.synchronize(rows, starts), steps)
        return values.reshape(*values.shape[:2], *schema.shape)

    def predict(self, field: Any) -> Any:
        """Open loop: row t estimates `field[t + 1]` from the samples up to `field[t]`."""
        rows, schema, stamps, _ = self._read(field, "The field")
        checks.whole("The number of values in the field", rows.size, 1, limits.VALUES)
        predictions = self.predictor_.predict(rows, checked_device(self.device))
        return schema.wrap(predictions, next_stamps(stamps, schema.timeline))

    def rehearse(self) -> None:
        values = self.predictor_.roll(self.end_, 1).values.reshape(self.schema_.shape)
        require(values.ravel()[self.predictor_.units.live], float, (None,))

    def _read(self, data: Any, what: str) -> Field:
        self._check_fitted()
        field = as_field(data, what, like=self.schema_)
        warn_if_resampled(self.schema_.timeline, field.schema.timeline)
        return field

    def _roll(self, places: Floats, steps: int) -> Floats:
        checks.whole("steps", steps, 1, limits.VALUES // places[:, 0].size)
        _check_start(self.predictor_, places)
        values, stable_steps = self.predictor_.roll(places, steps, checked_device(self.device))
        if stable_steps.min() < steps:
            warnings.warn(
                f"At step {stable_steps.min() + 1} part of the forecast ran away from the range of "
                "the data. Each cell that did is given as its mean from then on. If you have set "
                "noise or penalty, raise them.",
                RunawayWarning,
                stacklevel=3,
            )
        return values

    def _given(self) -> Given:
        def optional(check: Any, name: str, *bounds: float) -> Any:
            return None if (value := getattr(self, name)) is None else check(name, value, *bounds)

        if self.reservoir is not None:
            check_part("reservoir", self.reservoir, "build")
            checks.whole("units", self.reservoir.size(), 1, limits.FEATURES)
        return Given(
            shared=optional(checks.flag, "shared"),
            patch=optional(checks.whole, "patch", 1, limits.VARIABLES),
            overlap=optional(checks.whole, "overlap", 0, 1000),
            reservoir=self.reservoir,
            penalty=optional(checks.number, "penalty", 0),
            noise=optional(checks.number, "noise", 0, 1e6),
            examples=optional(checks.whole, "examples", 10),
        )

    def _periodic(self, schema: GridSchema) -> tuple[bool, ...]:
        names, flags = schema.labels.space if schema.labels else (), self.periodic
        if isinstance(flags, bool | np.bool_):
            return (bool(flags),) * len(schema.shape)
        flags = tuple(flags) if isinstance(flags, list | tuple | np.ndarray) else (flags,)
        if names and all(isinstance(flag, str) and flag in names for flag in flags):
            return tuple(name in flags for name in names)
        if len(flags) == len(schema.shape) and all(isinstance(f, bool | np.bool_) for f in flags):
            return tuple(map(bool, flags))
        named = f", or names from {names}" * bool(names)
        raise SettingError(
            f"periodic must be True, False, a list of {len(schema.shape)} of those{named}, but got "
            f"{self.periodic!r}."
        )


def _as_given(
    space: Space, rows: Floats, effort: float, device: str, rng: np.random.Generator
) -> Found:
    design = space.design(space.plain(), full_size(effort), len(rows), int(rng.integers(2**31)))
    (loop,) = train_all([design], rows, device)
    if loop is None:
        raise too_few()
    return Found(loop, None)


def _check_start(loop: FieldLoop, places: Floats) -> None:
    """A model knows nothing of values that it has not seen, nor of a field that it cannot see."""
    units = loop.units
    if np.isnan(places[..., units.live]).all(axis=(1, 2)).any():
        raise DataError(
            f"The last {places.shape[1]} samples before a forecast are all missing. Give a history "
            "that ends in data."
        )
    newest, (low, high) = units.apply(places[:, -1]), units.limits
    if ((newest < low) | (newest > high)).any():
        warnings.warn(
            "The history ends far outside the range that the model was fitted to, so the forecast "
            "means little. Check its units, or fit to this field.",
            DataWarning,
            stacklevel=4,
        )
