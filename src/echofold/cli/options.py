"""Options that several commands share, and what they come to."""

from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Annotated, Any

from cyclopts import Parameter

import echofold as ef
from echofold.cli.terminal import say
from echofold.io import printable
from echofold.io.fields import is_field_file
from echofold.support.devices import checked_device
from echofold.support.errors import SettingError

File = Annotated[
    str, Parameter(allow_leading_hyphen=True, help="The series. - reads standard input.")
]


@Parameter(name="*", group="Reading the file")
@dataclass(frozen=True, kw_only=True)
class Reading:
    columns: str | None = None
    "The variables, by name or by number from 1, joined by commas. For a field, its name."
    time: str | None = None
    "The time column, or none. By default it is found."
    group: str | None = None
    "The id column of a table that holds several series, or none. By default it is found."
    missing: Annotated[tuple[str, ...] | None, Parameter(allow_leading_hyphen=True)] = None
    "A value that marks a gap, such as -1. none keeps even a lone -999."
    resample: str | None = None
    "Average onto an even grid with this step, such as 1h or 0.5."
    decimal: str | None = None
    "The decimal mark, where the file leaves it in doubt."
    day_first: Annotated[bool | None, Parameter(negative="--month-first")] = None
    "How to read 01/02/2024, where the file leaves it in doubt."
    sheet: str | None = None
    "The sheet of a workbook, the array of a MATLAB or HDF5 file, or the group of a TDMS file."
    inputs: str | None = None
    "Columns that drive the system and are known in advance, joined by commas."

    def read(self, file: str, covariates: str | None = None) -> tuple[Any, Any]:
        """The series and its known inputs, if any, after saying how the file was understood."""
        if is_field_file(file):
            raise SettingError(
                "NetCDF and Zarr hold fields, which `forecast`, `fit` and `backtest` take."
            )
        frame = ef.read(file, covariates=covariates, **asdict(self))
        for note in frame.attrs["notes"]:
            say(note)
        known = frame.attrs["inputs"]
        return frame.drop(columns=known), frame[known] if known else None

    def read_field(self, file: str) -> tuple[Any, None]:
        """A variable of a NetCDF file or Zarr store, or a table with a column for each cell."""
        from echofold.data.labels import time_dimension

        usable = ("columns", "time") if is_field_file(file) else asdict(self).keys() - {"inputs"}
        for name, value in asdict(self).items():
            if value is not None and name not in usable:
                raise SettingError(f"--{name.replace('_', '-')} is not for this field. Drop it.")
        if not is_field_file(file):
            return self.read(file)[0], None
        field = ef.read_field(file, self.columns, self.time)
        sizes = ", ".join(f"{printable(name)} {size:,}" for name, size in field.sizes.items())
        say(f"Field: {printable(field.name)} ({sizes}). Time: {printable(time_dimension(field))}.")
        return field, None

    def read_future(self, file: str | None, series: Any, past: Any, steps: int) -> Any:
        """The known inputs during the forecast, checked before any time is spent on fitting."""
        from echofold.data.series import as_record, known_inputs, upcoming

        if (file is None) != (past is None):
            raise SettingError(
                "--inputs names the columns that drive the system, and --future a file with their "
                "values during the forecast. Give both."
            )
        if file is None:
            return None
        future = self._read_like(file, past)
        known_inputs(
            upcoming(as_record(series).schema, future, steps), steps, file, as_record(past).schema
        )
        return future

    def _read_like(self, file: str, past: Any) -> Any:
        """Another file with the known inputs that `past` has, for the same ids."""
        import pandas as pd

        group, names = past.attrs["group"], list(past.columns.unique(0))
        # Columns that have only numbers for names need not be in the same places again.
        numbered = all(name.isdecimal() for name in names)
        roles = {"columns": None if numbered else names, "group": group or "none"}
        options: dict[str, Any] = asdict(self) | roles | {"time": None, "inputs": None}
        future = ef.read(file, **options)
        if future.columns.nlevels < past.columns.nlevels:
            future = pd.concat({names[0]: future}, axis="columns")
        found = list(future.columns.unique(0))
        if len(found) == len(names) and set(found) != set(names):
            future = future.rename(columns=dict(zip(found, names, strict=True)), level=0)
        return future


@Parameter(name="*", group="Model")
@dataclass(frozen=True, kw_only=True)
class ModelOptions:
    model: str = "auto"
    "auto, field, a preset, or the path of a saved model."
    seed: int = 0
    "The same seed gives the same result."
    horizon: int | None = None
    "For auto: the length of forecast that matters most."
    effort: float | None = None
    "For auto and fields: the amount of work, relative to the default."
    time_budget: float | None = None
    "For auto: seconds to aim for."
    covariates: str | None = None
    "For auto: columns that help but are known only up to now, joined by commas."
    periodic: bool = False
    "For a field: the grid wraps round."
    periodic_along: str | None = None
    "For a field: it wraps round only along this dimension, such as lon."
    device: str | None = None
    "gpu, for fields and presets. The default is cpu."

    def resolve(self, *files: str) -> tuple[Any, bool]:
        """The model for these files, and whether it is a saved one that is fitted already."""
        gridded = any(map(is_field_file, files))
        model, fitted = self._named(gridded)
        if gridded and not is_for_fields(model):
            raise SettingError(f"{self.model} is a model for series, not fields. Drop --model.")
        takes = model.fitted_.targets if fitted else "covariates" in model.get_params(deep=False)
        if self.covariates is not None and not takes:
            raise SettingError(
                "--covariates needs --model auto on a series, or a model that was saved with them."
            )
        settings = {name: getattr(self, name) for name in _NEEDS}
        along = self.periodic_along and tuple(self.periodic_along.split(","))
        settings["periodic"] = along or self.periodic or None
        for name, value in settings.items():
            if value is None or (name, value) == ("device", "cpu"):
                continue
            if name not in model.get_params(deep=False) or (fitted and name != "device"):
                raise SettingError(f"--{name.replace('_', '-')} needs {_NEEDS[name]}.")
            model.set_params(**{name: checked_device(value) if name == "device" else value})
        return model, fitted

    def read(self, file: str, reading: Reading, model: Any) -> tuple[Any, Any]:
        """The series with any covariates, or the field, and any known inputs."""
        if is_for_fields(model):
            return reading.read_field(file)
        series, past = reading.read(file, self.covariates)
        is_saved = self.covariates and hasattr(model, "fitted_")
        if is_saved and _folded(series.attrs["covariates"]) != _folded(model.covariates):
            saved = ", ".join(map(printable, model.covariates))
            raise SettingError(f"The saved model's covariates are {saved}. Name those.")
        return series, past

    def _named(self, gridded: bool) -> tuple[Any, bool]:
        from echofold.models.presets import PRESETS

        name = self.model.lower()
        if name == "field" or (name == "auto" and (gridded or self.periodic)):
            return ef.FieldForecaster(random_state=self.seed), False
        if name == "auto":
            return ef.AutoForecaster(random_state=self.seed), False
        if name in PRESETS:
            return ef.preset(name, self.seed), False
        if Path(self.model).is_file():
            if not hasattr(saved := ef.load(self.model), "forecast"):
                raise SettingError(
                    f"{self.model} holds a {type(saved).__name__}, which does not forecast. Give "
                    "a model from `echofold fit`, or a Regressor to `echofold regress`."
                )
            return saved, True
        raise SettingError(
            f"The model {self.model} is neither a file nor one of: auto, field, "
            f"{', '.join(PRESETS)}."
        )

    def for_series(self) -> tuple[Any, bool]:
        model, fitted = self.resolve()
        if is_for_fields(model):
            raise SettingError(
                "A model of a field works with `forecast`, `fit` and `backtest`. Use those."
            )
        return model, fitted


_NEEDS = {
    "horizon": "--model auto, on a series",
    "effort": "--model auto or --model field",
    "time_budget": "--model auto, on a series",
    "periodic": "a field, and a model that is yet to be fitted",
    "device": "a field or a reservoir preset. The auto model's fits are too small to gain from one",
}


def _folded(names: Any) -> set[str]:
    from echofold.data.names import folded

    return set(map(folded, names))


def for_columns(model: Any, series: Any) -> Any:
    """An unfitted model, told which columns of this series were read as covariates."""
    if is_for_fields(model) or not (names := series.attrs["covariates"]):
        return model
    return model.clone(covariates=[name for name in names if name in series.columns])


def is_for_fields(model: Any) -> bool:
    return hasattr(model, "periodic")


READING, MODEL = Reading(), ModelOptions()
