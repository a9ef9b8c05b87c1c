"""`echofold forecast`"""

from pathlib import Path
from typing import Any

import echofold as ef
from echofold import io
from echofold.cli.options import MODEL, READING, File, ModelOptions, Reading, is_for_fields
from echofold.cli.terminal import (
    Output,
    Scheduler,
    check_output,
    check_table_name,
    deliver_series,
    say,
)
from echofold.support import checks, limits
from echofold.support.errors import SettingError


def forecast(
    file: File,
    /,
    *,
    steps: int,
    level: float | None = None,
    future: str | None = None,
    output: Output = None,
    report: Path | None = None,
    scheduler: Scheduler = None,
    choice: ModelOptions = MODEL,
    reading: Reading = READING,
) -> None:
    """Continue a series or a field, and print the forecast as CSV.

    A field comes as NetCDF (.nc) or Zarr (.zarr), and its forecast can be written as either.

    Args:
        steps: How many samples to forecast.
        level: Add the bounds of an interval with this coverage in percent, such as 90.
        future: A file with the values of the --inputs columns during the forecast.
        report: An HTML page to write, with the forecast, its skill and the dynamics.
    """
    checks.whole("--steps", steps, 1, limits.VALUES)
    check_output(output, file, future, choice.model)
    check_output(report, file, future, choice.model, output)
    model, fitted = choice.resolve(file)
    check_table_name(output, is_for_fields(model))
    share = _share(level, model)
    with ef.cluster(scheduler):
        series, past = reading.read_field(file) if is_for_fields(model) else reading.read(file)
        inputs = reading.read_future(future, series, past, steps)
        driving = {} if past is None else {"inputs": inputs, "history_inputs": past}
        if fitted:
            start = driving | {"history": series}
        else:  # It then stands at the end of the series already.
            start = {} if past is None else {"inputs": inputs}
            model.fit(*(part for part in (series, past) if part is not None))
    _describe(model, fitted, series, steps)
    result = model.forecast(steps, **start)
    if share:
        result = _with_bounds(result, *model.forecast_interval(steps, share, **start))
    deliver_series(result, output)
    if report:
        title = "Forecast" if file == "-" else f"Forecast of {Path(file).name}"
        ef.write_report(report, model, series, steps, level=share or 0.9, title=title, **driving)
        say(f"Saved {report}.")


def _share(level: float | None, model: Any) -> float | None:
    if level is None:
        return None
    if is_for_fields(model):
        raise SettingError(
            "--level is for a series. For a field, call forecast_interval in Python."
        )
    checks.number("--level", level, 0, 100, above=True, below=True)
    return level / 100 if level >= 1 else level


def _describe(model: Any, fitted: bool, series: Any, steps: int) -> None:
    if model.fitted_.label is not None:
        say(f"Recognised system: {io.printable(model.identify(series))}.")
    if found := model.report_:
        from echofold.data.cleaning import trailing_gap

        if fitted:
            say("These figures are from the data that the saved model was fitted to:")
        say(str(found))
        if gap := 0 if is_for_fields(model) else trailing_gap(series.to_numpy()):
            say(f"The series ends in a gap, which uses up {gap:,} of the trusted steps.")
        past = min(steps, steps + gap - found.trusted_steps)
        if found.forecastable and past > 0 and not found.at_least:
            say(f"The last {past:,} rows lie past the trusted steps.")


def _with_bounds(result: Any, lower: Any, upper: Any) -> Any:
    import pandas as pd

    return pd.concat([result, lower.add_suffix("_lower"), upper.add_suffix("_upper")], axis=1)
