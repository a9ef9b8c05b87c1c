"""`echofold backtest`"""

import numpy as np

import echofold as ef
from echofold.cli.options import MODEL, READING, File, ModelOptions, Reading, is_for_fields
from echofold.cli.terminal import Output, Scheduler, check_output, check_table_name, deliver, say


def backtest(
    file: File,
    /,
    *,
    steps: int | None = None,
    origins: int = 20,
    train: float = 0.75,
    open_loop: bool = False,
    output: Output = None,
    scheduler: Scheduler = None,
    choice: ModelOptions = MODEL,
    reading: Reading = READING,
) -> None:
    """Fit to the start of a series, forecast the rest from many origins, and print the scores.

    The scores are CSV, with a row for the model and one for each baseline.

    Args:
        steps: The length of each forecast. By default, half of the test data, up to 2000.
        origins: How many forecasts to make.
        train: The share of the series, or the number of samples, to fit to.
        open_loop: Score one-step predictions instead of forecasts.
    """
    import pandas as pd

    from echofold.io import to_csv
    from echofold.models.presets import BASELINES
    from echofold.selection.backtest import training_rows

    check_table_name(output)
    check_output(output, file, choice.model)
    model, fitted = choice.resolve(file)
    series, inputs = reading.read_field(file) if is_for_fields(model) else reading.read(file)
    split = training_rows(train, len(series))
    steps = min(2000, (len(series) - split + 1) // 2) if steps is None else steps
    baselines = {} if is_for_fields(model) else {name: ef.preset(name) for name in BASELINES}
    with ef.cluster(scheduler):
        results = {
            name: ef.backtest(
                entrant, series, steps, origins=origins, train=split, open_loop=open_loop,
                inputs=inputs, fit=not (fitted and entrant is model),
            )
            for name, entrant in ({choice.model: model} | baselines).items()
        }  # fmt: skip
    ours = results[choice.model]
    say(f"{len(ours.origins)} origins after row {split:,}, {steps:,} steps each.")
    if fitted:
        say(
            "The saved model was not fitted again. If it learned from this file, its score is void."
        )
    if cut_off := np.count_nonzero(ours.valid_steps() == steps):
        say(f"{cut_off} were valid to their end, so the valid steps are a lower bound.")
    scores = pd.DataFrame.from_dict({name: _scores(r) for name, r in results.items()}, "index")
    deliver(to_csv(scores.rename_axis("model")), output)


def _scores(result: "ef.Backtest") -> dict[str, float]:
    valid = result.valid_steps()
    return {
        "mean_valid_steps": round(float(valid.mean()), 1),
        "median_valid_steps": float(np.median(valid)),
        "nrmse": float(f"{result.nrmse():.4g}"),
    }
