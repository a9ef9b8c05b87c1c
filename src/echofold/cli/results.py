"""What `echofold forecast` is asked for beside the forecast, as tables or as a data set."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Self

from echofold.io.fields import as_array, as_table
from echofold.support import checks, limits
from echofold.support.errors import SettingError

if TYPE_CHECKING:
    import pandas as pd


@dataclass(frozen=True)
class Wanted:
    steps: int
    level: float | None
    quantiles: list[float]
    paths: int
    seed: int

    @classmethod
    def parsed(
        cls, steps: int, level: float | None, quantiles: str | None, paths: int | None, seed: int
    ) -> Self:
        if paths is not None:
            checks.whole("--paths", paths)
            checks.whole("--seed", seed, 0)
        levels = [] if quantiles is None else _probabilities(quantiles)
        return cls(steps, share_of(level), levels, paths or 0, seed)

    def check_size(self, channels: int) -> None:
        """The model has the same limits, but only once it has been fitted."""
        for name, count, most in [
            ("quantiles", len(self.quantiles) + 2 * bool(self.level), limits.VALUES),
            ("paths", self.paths, limits.VALUES // 4),
        ]:
            if count:
                size = self.steps * channels * max(count, 11)
                checks.whole(f"Steps × variables × {name}", size, 1, most)

    def of(self, model: Any, inputs: Any, batch: int) -> Result:
        """From where a model stands. Each `batch` of a long table draws paths of its own."""
        steps, start = self.steps, model.fitted_
        forecast = model.forecast(steps, inputs=inputs)
        schema = start.schema.only(start.targets)
        stamps = schema.timeline.following(steps)

        def wrapped(arrays: Any) -> list[Any]:
            return [schema.wrap(values.reshape(steps, -1), stamps) for values in arrays]

        bounds, quantiles, paths = {}, {}, []
        if self.level:
            ends = model.forecast_interval(steps, self.level, inputs=inputs)
            bounds = dict(zip(("_lower", "_upper"), ends, strict=True))
        if self.quantiles:
            found = model.forecast_quantiles(steps, self.quantiles, inputs=inputs)
            quantiles = dict(zip(self.quantiles, wrapped(found), strict=True))
        if self.paths:
            seed = self.seed + batch
            paths = wrapped(model.sample(steps, self.paths, inputs=inputs, random_state=seed))
        return Result(forecast, bounds, quantiles, paths)


def _probabilities(text: str) -> list[float]:
    """Numbers are percent if they are marked so, or if none could be a probability."""
    items = [item.strip() for item in text.split(",")]
    try:
        numbers = [float(item.removesuffix("%")) for item in items]
    except ValueError:
        numbers = [0.0] * len(items)
    percent = min(numbers) >= 1 and max(numbers) > 1
    levels = [
        float(f"{number / 100:.12g}") if percent or item.endswith("%") else number
        for item, number in zip(items, numbers, strict=True)
    ]
    if not all(0 < level < 1 for level in levels):
        raise SettingError(
            "--quantiles must be probabilities between 0 and 1 such as 0.05,0.5,0.95, or percent "
            f"such as 5,50,95 or 0.5%,99.5%, but got {text!r}."
        )
    return list(dict.fromkeys(levels))


@dataclass(frozen=True)
class Result:
    """Each part is a DataFrame or a DataArray, on the same times."""

    forecast: Any
    bounds: dict[str, Any]  # By the suffix of their names.
    quantiles: dict[float, Any]
    paths: list[Any]

    def suffixes(self) -> list[str]:
        """For the columns of each of `tables`."""
        return ["", *self.bounds, *(f"_q{level}" for level in self.quantiles)]

    def tables(self) -> list[pd.DataFrame]:
        """The forecast, or else a row for each path and time, and the rest on the same rows."""
        others = [_table(part) for part in (*self.bounds.values(), *self.quantiles.values())]
        if not self.paths:
            return [_table(self.forecast), *others]
        paths = list(map(_table, self.paths))
        return [_by_path(paths), *(_by_path([table] * len(paths)) for table in others)]

    def dataset(self) -> Any:
        """A variable for the forecast and each bound, and one each for all quantiles and paths."""
        forecast = as_array(self.forecast)
        import xarray as xr

        parts = {"": forecast} | {suffix: as_array(part) for suffix, part in self.bounds.items()}
        for name, members in ("quantile", self.quantiles), ("path", dict(enumerate(self.paths, 1))):
            if members:
                # Ensembles and maps of quantiles may have a coordinate of this name already.
                taken = name in forecast.coords or name in forecast.dims
                axis = f"forecast_{name}" if taken else name
                stacked = xr.concat(map(as_array, members.values()), axis, coords="minimal")
                parts[f"_{name}s"] = stacked.assign_coords({axis: list(members)})
        return xr.Dataset({f"{forecast.name}{suffix}": part for suffix, part in parts.items()})


def _table(part: Any) -> pd.DataFrame:
    import pandas as pd

    return part if isinstance(part, pd.DataFrame) else as_table(part)


def _by_path(tables: list[pd.DataFrame]) -> pd.DataFrame:
    import pandas as pd

    return pd.concat(dict(enumerate(tables, 1)), names=["path"]).swaplevel()


def share_of(level: float | None) -> float | None:
    """An interval's coverage, given in percent or as a share."""
    if level is None:
        return None
    checks.number("--level", level, 0, 100, above=True, below=True)
    return level / 100 if level >= 1 else level
