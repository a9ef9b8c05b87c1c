"""`echofold forecast`"""

from copy import copy
from pathlib import Path
from typing import Any

import echofold as ef
from echofold import io
from echofold.cli import groups
from echofold.cli.options import (
    MODEL,
    READING,
    File,
    ModelOptions,
    Reading,
    for_columns,
    is_for_fields,
)
from echofold.cli.results import Result, Wanted
from echofold.cli.terminal import (
    Output,
    Scheduler,
    check_output,
    check_table_name,
    deliver_series,
    say,
)
from echofold.io.fields import is_field_file
from echofold.support import checks, limits


def forecast(
    file: File,
    /,
    *,
    steps: int,
    level: float | None = None,
    quantiles: str | None = None,
    paths: int | None = None,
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
        quantiles: Add these quantiles, joined by commas, such as 0.05,0.5,0.95 or 5,50,95.
        paths: Draw this many possible futures in place of the forecast, numbered in a column.
        future: A file with the values of the --inputs columns during the forecast.
        report: An HTML page to write, with the forecast, its errors and the dynamics.
    """
    checks.whole("--steps", steps, 1, limits.VALUES)
    wanted = Wanted.parsed(steps, level, quantiles, paths, choice.seed)
    check_output(output, file, future, choice.model)
    check_output(report, file, future, choice.model, output)
    model, fitted = choice.resolve(file)
    check_table_name(output, is_for_fields(model))
    with ef.cluster(scheduler):
        series, past = choice.read(file, reading, model)
        wanted.check_size(series.size // len(series) + (0 if past is None else past.shape[1]))
        inputs = reading.read_future(future, series, past, steps)
        group = None if is_for_fields(model) else series.attrs["group"]
        whole = fitted or not group
        batches = [(series, past, inputs)] if whole else groups.batches(series, past, inputs)
        results = []
        for number, (own, past, inputs) in enumerate(batches):
            last = model if fitted else for_columns(model, own).fit(own, past)
            standing = _moved(last, own, past) if fitted else last
            _describe(standing, fitted, steps)
            results.append(wanted.of(standing, inputs, number))
    deliver_series(_gathered(results, series if group else None, output), output)
    if report:
        driving = {} if past is None else {"inputs": inputs, "history_inputs": past}
        title = "Forecast" if file == "-" else f"Forecast of {Path(file).name}"
        ef.write_report(report, last, own, steps, level=wanted.level or 0.9, title=title, **driving)
        say(f"Saved {report}{', for the last model only' * (len(batches) > 1)}.")


def _moved(model: Any, series: Any, past: Any) -> Any:
    """A copy of a saved model that stands at the end of the series, as a fresh fit does."""
    from echofold.models.standing import standing_after

    moved = copy(model)
    moved.fitted_ = standing_after(*model._read(series, "The history", past))
    return moved


def _describe(model: Any, saved: bool, steps: int) -> None:
    if model.fitted_.label is not None:
        say(f"Recognised system: {io.printable(model.fitted_.label)}.")
    if found := model.report_:
        if saved:
            say("These figures are from the data that the saved model was fitted to:")
        say(str(found))
        if found.forecastable and steps > found.trusted_steps and not found.at_least:
            say(f"The last {steps - found.trusted_steps:,} rows lie past the trusted steps.")


def _gathered(results: list[Result], long_table: Any, output: Path | None) -> Any:
    if is_field_file(output):
        return results[0].dataset()
    import pandas as pd

    tables = [result.tables() for result in results]
    parts = tables[0] if long_table is None else groups.in_long_form(tables, long_table)
    named = zip(parts, results[0].suffixes(), strict=True)
    return pd.concat([part.add_suffix(suffix) for part, suffix in named], axis="columns")
