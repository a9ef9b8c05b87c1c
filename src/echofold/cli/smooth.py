"""`echofold smooth`"""

import echofold as ef
from echofold.cli.options import MODEL, READING, File, ModelOptions, Reading
from echofold.cli.signals import FigureFile, check_outputs, draw, read_one
from echofold.cli.terminal import Output, deliver_series, say


def smooth(
    file: File,
    /,
    *,
    output: Output = None,
    figure: FigureFile = None,
    choice: ModelOptions = MODEL,
    reading: Reading = READING,
) -> None:
    """Remove a series' measurement noise and fill its gaps, and print it as CSV.

    The model is fitted to the series itself, unless it is a saved one.
    """
    check_outputs(output, figure, file, choice.model)
    model, fitted = choice.for_series()
    series, inputs = read_one(reading, file)
    result = (model if fitted else model.fit(series, inputs)).smooth(series, inputs)
    moved = ((result - series).std() / series.std()).fillna(0).mean()
    gaps = int(series.isna().sum().sum())
    say(f"Moved the samples by {moved:.1%} of their deviation, and filled {gaps:,} values.")
    deliver_series(result, output)
    draw(figure, lambda: ef.figures.smoothed(series, result))
