"""`echofold backtest`"""

import math
import sys
from pathlib import Path
from typing import Any

import numpy as np

import echofold as ef
from echofold.cli.options import (
    MODEL,
    READING,
    File,
    ModelOptions,
    Reading,
    for_columns,
    is_for_fields,
)
from echofold.cli.terminal import Output, Scheduler, check_output, check_table_name, deliver, say
from echofold.io import printable
from echofold.support import checks
from echofold.support.errors import EchofoldError, SettingError

Summaries = dict[str, dict[str, float]]


def backtest(
    file: File,
    /,
    *,
    steps: int | None = None,
    origins: int = 20,
    train: float = 0.75,
    refit: int = 0,
    open_loop: bool = False,
    output: Output = None,
    scheduler: Scheduler = None,
    choice: ModelOptions = MODEL,
    reading: Reading = READING,
) -> None:
    """Fit to the start of a series, forecast the rest from many origins, and print the scores.

    The table has a row for the model and one for each baseline. A pipe or a file gets it as CSV.

    Args:
        steps: The length of each forecast. By default --horizon, or whole seasons of at least 12
            steps for dated or seasonal data, or else half of the test data, up to 2000.
        origins: How many forecasts to make.
        train: The share of the series, or the number of samples, to fit to.
        refit: Fit again this many times as the origin rolls on.
        open_loop: Score one-step predictions instead of forecasts.
    """
    from echofold.selection.backtest import training_rows, usual_steps

    check_table_name(output)
    check_output(output, file, choice.model)
    model, fitted = choice.resolve(file)
    if checks.whole("--refit", refit, 0) and fitted:
        raise SettingError("A saved model is scored as it is. Leave out --refit, or name a preset.")
    series, inputs = choice.read(file, reading, model)
    model = model if fitted else for_columns(model, series)
    targets = _targets(model, fitted, series)
    split = training_rows(train, len(targets.values))
    if steps is None:
        steps = usual_steps(targets, split, choice.horizon)
    options: dict[str, Any] = {"origins": origins, "train": split, "open_loop": open_loop}
    options |= {"inputs": inputs, "refit": refit}
    with ef.cluster(scheduler):
        ours = ef.backtest(model, series, steps, fit=not fitted, **options)
        summaries = {choice.model: ours.summary()}
        plain = targets.schema.wrap(targets.values, targets.stamps)
        for name, baseline in _baselines(model).items():
            try:
                if name not in summaries:
                    summaries[name] = ef.backtest(baseline, plain, steps, **options).summary()
            except EchofoldError as error:
                say(f"The baseline {name} is left out. {error}")
    _describe(ours, split, fitted, summaries)
    _show(summaries, output)


def _targets(model: Any, fitted: bool, series: Any) -> Any:
    """The record of the variables that are scored, which is all that the baselines see."""
    if not fitted:
        covariates = list(getattr(model, "covariates", ()))
        scored = series.drop(columns=covariates) if covariates else series
        return model._as_record(scored, "The series")
    own, record = model._recognise(series, "The series", None)
    values = record.values[:, list(own.targets)] if own.targets else record.values
    return record._replace(values=values, schema=record.schema.only(own.targets))


def _baselines(model: Any) -> dict[str, Any]:
    if is_for_fields(model):
        from echofold.fields.baselines import PERIODS, FieldBaseline

        return {name: FieldBaseline(period) for name, period in PERIODS.items()}
    from echofold.models.presets import BASELINES

    # Programs may read the rows by their places, so a newer one comes last.
    return {name: ef.preset(name) for name in sorted(BASELINES, key="seasonal".__eq__)}


def _describe(ours: "ef.Backtest", split: int, fitted: bool, summaries: Summaries) -> None:
    origins, steps, _ = ours.truth.shape
    say(f"{origins} origins after row {split:,}, {steps:,} steps each.")
    if fitted:
        say(
            "The saved model was not fitted again. If it learned from this file, its score is void."
        )
    if cut_off := np.count_nonzero(ours.valid_steps() == steps):
        say(f"{cut_off} were valid to their end, so the valid steps are a lower bound.")
    for score, note in [
        ("crps", "No CRPS or cover for {}: it has no held-out errors to draw quantiles from."),
        ("mase", "No MASE for {}: repeating the last season has no error in the training data."),
    ]:
        if lacking := [printable(n) for n, own in summaries.items() if math.isnan(own[score])]:
            say(note.format(", ".join(lacking)))


def _show(summaries: Summaries, output: Path | None) -> None:
    """People get the table, and programs the CSV."""
    import pandas as pd

    from echofold.io import to_csv
    from echofold.selection.tables import aligned

    table = aligned({printable(name): scores for name, scores in summaries.items()})
    to_a_person = sys.stdout.isatty() and str(output) != "-"
    (print if to_a_person else say)(table)
    if output or not to_a_person:
        rows = {name: _rounded(scores) for name, scores in summaries.items()}
        deliver(to_csv(pd.DataFrame.from_dict(rows, "index").rename_axis("model")), output)


def _rounded(scores: dict[str, float]) -> dict[str, float]:
    return {
        name: round(value, 1) if name.endswith("steps") else float(f"{value:.4g}")
        for name, value in scores.items()
    }
