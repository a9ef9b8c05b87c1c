"""`echofold forecast`"""

from pathlib import Path
from typing import Any

import echofold as ef
from echofold import io
from echofold.cli import groups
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
        group = None if is_for_fields(model) else series.attrs["group"]
        whole = fitted or not group
        batches = [(series, past, inputs)] if whole else groups.batches(series, past, inputs)
        results = [_forecast(model, fitted, steps, share, *batch) for batch in batches]
    tables = groups.in_long_form(results, series) if group else results[0]
    deliver_series(_with_bounds(*tables) if share else tables[0], output)
    if report:
        series, past, inputs = batches[-1]  # Those that the model was last fitted to.
        driving = {} if past is None else {"inputs": inputs, "history_inputs": past}
        title = "Forecast" if file == "-" else f"Forecast of {Path(file).name}"
        ef.write_report(report, model, series, steps, level=share or 0.9, title=title, **driving)
        say(f"Saved {report}{', for the last model only' * (len(batches) > 1)}.")


def _forecast(
    model: Any, fitted: bool, steps: int, share: float | None, series: Any, past: Any, inputs: Any
) -> list[Any]:
    """The forecast, and then its bounds if a `share` is given."""
    start = {"inputs": inputs}
    if fitted:
        start |= {"history": series, "history_inputs": past}
    else:  # It then stands at the end of the series already.
        model.fit(series, past)
    _describe(model, fitted, series, steps)
    result = model.forecast(steps, **start)
    return [result, *(model.forecast_interval(steps, share, **start) if share else ())]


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
