"""`echofold anomalies`"""

from typing import Any

import echofold as ef
from echofold.cli.options import MODEL, READING, File, ModelOptions, Reading
from echofold.cli.signals import FigureFile, check_outputs, draw, read_one
from echofold.cli.terminal import Output, deliver_series, say
from echofold.support import checks
from echofold.support.errors import SettingError

_FITTED_SHARE = 0.6  # Of the normal samples. The rest set the threshold.


def anomalies(
    file: File,
    /,
    *,
    normal: str | None = None,
    train: float | None = None,
    false_alarms: float = 1e-4,
    window: int = 1,
    output: Output = None,
    figure: FigureFile = None,
    choice: ModelOptions = MODEL,
    reading: Reading = READING,
) -> None:
    """Score each sample by how unlikely it was, and print the scores and alarms as CSV.

    Normal samples train the model, unless it is a saved one, and others of them set the threshold.

    Args:
        normal: A file that shows normal behaviour. Without it, the start of the series does.
        train: The share of the series, or the number of samples, that is normal. By default half.
        false_alarms: The share of normal samples that may raise an alarm.
        window: Average the scores over this many samples, to show a small change that lasts.
    """
    from echofold.selection.backtest import training_rows

    checks.number("--false-alarms", false_alarms, 0, 1, above=True, below=True)
    checks.whole("--window", window)
    if normal and train is not None:
        raise SettingError("--normal and --train both name the normal samples. Give one.")
    check_outputs(output, figure, file, normal, choice.model)
    model, fitted = choice.for_series()
    watched = read_one(reading, file)
    share = 0.5 if train is None else train if train % 1 else int(train)
    start = 0 if normal else training_rows(share, len(watched[0]))
    usual = read_one(reading, normal) if normal else _rows(watched, slice(start))
    if not fitted:
        split = int(_FITTED_SHARE * len(usual[0]))
        model.fit(*_rows(usual, slice(split)))
        usual = _rows(usual, slice(split, None))
    threshold = model.anomaly_threshold(usual[0], false_alarms, usual[1], window)
    scores = model.anomaly_score(*watched, window)
    _describe(scores.iloc[start:], threshold, false_alarms)
    deliver_series(scores.to_frame().assign(alarm=(scores > threshold).astype(int)), output)
    draw(figure, lambda: ef.figures.anomalies(watched[0], scores, threshold))


def _rows(frames: tuple[Any, Any], rows: slice) -> tuple[Any, ...]:
    return tuple(None if frame is None else frame.iloc[rows] for frame in frames)


def _describe(scores: Any, threshold: float, rate: float) -> None:
    alarms = scores.index[scores > threshold]
    first = f" The first is at {alarms[0]}." if len(alarms) else ""
    say(
        f"{len(alarms):,} of the {len(scores):,} samples under watch pass the threshold of "
        f"{threshold:.3g}, where {rate * len(scores):.2g} would by chance.{first}"
    )
