"""The model for fields."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Self, cast

import numpy as np

from echofold.data.cleaning import without_fill_values, without_spikes
from echofold.data.fields import GridSchema, as_field, grid_of
from echofold.data.series import Record, following
from echofold.fields.family import Given, PatchFamily
from echofold.fields.grid import Grid
from echofold.fields.loop import FieldLoop
from echofold.fields.search import STAGES, WORK, FieldSearch, too_few
from echofold.fields.training import train_all
from echofold.fields.units import Climatology
from echofold.models.base import Model
from echofold.models.calibration import Deferred
from echofold.models.fitted import Fitted
from echofold.models.forecaster import Blueprint, check_part
from echofold.predictors.base import Predictor
from echofold.support import checks, limits
from echofold.support.arrays import Data, Floats
from echofold.support.devices import checked_device, device_setting
from echofold.support.errors import DataError, SettingError
from echofold.support.progress import progress
from echofold.support.threads import serial_blas

_FEWEST_SAMPLES = 30


@dataclass(eq=False, kw_only=True)
class FieldForecaster(Model):
    """Forecasts a field on a 1-D or 2-D grid, patch by patch. What is left as None is chosen.

    Args:
        periodic: Whether the grid wraps round. For a cylinder, one flag for each axis, or the names
            of the xarray dimensions that do.
        shared: Whether patches share a readout. Those at an edge or beside masked cells share one
            only with others that are placed alike.
        patch: The side of a patch, in cells.
        overlap: How many cells beyond its patch a reservoir receives.
        reservoir: The network of a patch, such as `ef.Reservoir(units=500)`.
        penalty: Of the ridge readout.
        noise: The deviation of noise on what a reservoir receives in training, in standard units.
        examples: The most that one readout learns from. They are drawn from all times and places.
        effort: The amount of work, relative to the default.
        device: "gpu" trains and runs the full-sized model there.
        verbose: Show progress on standard error.
        random_state: The seed. One seed gives one model on any number of cores or workers.

    Example:
        >>> import echofold as ef
        >>> u = ef.simulate("lorenz96", 300, cells=8, random_state=0)
        >>> ef.FieldForecaster(periodic=True, effort=0.001, random_state=0).fit(u).forecast(2).shape
        (2, 8)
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

    def fit(self, field: Data, inputs: None = None) -> Self:  # type: ignore[override]
        """Learn from an array or xarray data, shaped (time, x) or (time, x, y).

        NaN marks a gap. A cell that is NaN throughout is masked, and stays so in forecasts.

        Returns:
            This model.

        Example:
            >>> import echofold as ef
            >>> u = ef.simulate("lorenz96", 300, cells=8, random_state=0)
            >>> model = ef.FieldForecaster(periodic=True, effort=0.001, random_state=0).fit(u)
            >>> model.forecast_from(u, [200, 250], steps=2).shape
            (2, 2, 8)
        """
        if inputs is not None:
            raise DataError("A field takes no known inputs. Leave them out.")
        self.fitted_ = self._learn([self._as_record(field, "The field")])
        return self

    def train(self, records: list[Floats], variables: int) -> Predictor:
        """From (time, cell) records of a 1-D grid.

        Returns:
            The patches and their readouts.
        """
        schema = GridSchema(variables, flat=False, shape=(variables,))
        return self._trained(schema, records, variables)

    def _as_record(self, data: Any, what: str, like: Any = None) -> Record:
        return as_field(data, what.replace("series", "field"), like)

    def _cleaned(self, record: Record) -> Record:
        values = without_fill_values(record.values, record.schema)
        return record._replace(values=without_spikes(values, record.schema))

    def _continuation(self, new: Any, inputs: Any) -> Record:
        return self._fitted.with_inputs(following(self._fitted.schema, new, as_field), inputs, "")

    def _placed(self, fitted: Fitted) -> Fitted:
        loop = cast(FieldLoop, fitted.predictor)
        return replace(fitted, predictor=loop.on(checked_device(self.device)))

    def _trained(self, schema: GridSchema, records: list[Floats], _: int) -> Predictor:
        return self._learn([Record(max(records, key=len), schema)]).predictor

    def _learn(self, records: list[Record]) -> Fitted:
        given, rng = self._given(), checks.generator(self.random_state)
        effort = checks.number("effort", self.effort, 0, 100, above=True)
        show, device = checks.flag("verbose", self.verbose), checked_device(self.device)
        record = self._cleaned(records[0])
        rows, schema = record.values, grid_of(record)
        if len(rows) < _FEWEST_SAMPLES:
            raise DataError(
                f"Too few samples: the field has {len(rows)} time steps, and a model takes at "
                f"least {_FEWEST_SAMPLES}. Give more, with time as the first axis."
            )
        periodic, climate = self._periodic(schema), Climatology.of(rows)
        grid = Grid(climate.live.reshape(schema.shape), periodic)
        family = PatchFamily(grid, climate, given, samples=len(rows))
        if not given.complete:
            with serial_blas(), progress("Choosing a model", STAGES, show) as advance:
                loop, report, found = FieldSearch(family, rows, effort, device, rng, advance).run()
            return Fitted.of(
                loop, record, report=report.timed(record.schema.timeline), distribution=found
            )
        design = family.model(family.plain(), WORK[-1] * effort, int(rng.integers(2**31)))
        with serial_blas():
            if (trained := train_all([design], rows, device)[0]) is None:
                raise too_few()
        later = Deferred.of(partial(self.clone()._trained, schema), [rows], schema.variables)
        return Fitted.of(trained, record, distribution=later)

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
