"""`echofold compare`"""

from pathlib import Path
from typing import Annotated, Any

import numpy as np
from cyclopts import Parameter

import echofold as ef
from echofold.cli.options import READING, ModelOptions, Reading
from echofold.cli.terminal import Output, Scheduler, check_output, deliver
from echofold.support.errors import SettingError


def compare(
    source: Annotated[str, Parameter(allow_leading_hyphen=True)],
    /,
    *,
    models: str = "hyper,esn,linear",
    topology: tuple[Path, ...] = (),
    seeds: int = 10,
    origins: int = 20,
    steps: int | None = None,
    train: float | None = None,
    budget: int = 0,
    metric: str | None = None,
    open_loop: bool = False,
    seed: int = 0,
    scores: Path | None = None,
    output: Output = None,
    scheduler: Scheduler = None,
    reading: Reading = READING,
) -> None:
    """Backtest several models alike, and print means, intervals and paired tests as Markdown.

    Args:
        source: A file with a series, - for standard input, or a system such as lorenz.
        models: Presets, or saved models whose settings are fitted anew, joined by commas.
        topology: A file with your own square matrix, to run with the settings of esn. Repeat the
            option for more.
        seeds: How many times each model is drawn and fitted.
        origins: How many forecasts each fit makes.
        steps: The length of each forecast. By default, as long as keeps the windows apart.
        train: The share of the series, or the number of samples, to fit to.
        budget: Tuning trials for each model, scored within the training data.
        metric: valid_steps or nrmse. By default the first, unless the loop is open.
        open_loop: Score one-step predictions instead of forecasts.
        seed: The first seed, and the seed of a simulation.
        scores: A CSV file for the score of every model, seed and origin.
    """
    from echofold.data.systems import SYSTEMS

    if reading.inputs:
        raise SettingError("compare takes no known inputs. Leave out --inputs, or use backtest.")
    names = [name.strip() for name in models.split(",") if name.strip()]
    check_output(output, source, *names, *topology)
    check_output(scores, source, *names, *topology, output)
    entrants = _entrants(names, topology)
    is_system = source.lower() in SYSTEMS and not Path(source).is_file()
    with ef.cluster(scheduler):
        result = ef.compare(
            entrants, source.lower() if is_system else reading.read(source)[0], steps, seeds=seeds,
            origins=origins, train=train if train is None or train % 1 else int(train),
            budget=budget, metric=metric, open_loop=open_loop, random_state=seed,
        )  # fmt: skip
    if scores:
        deliver(_as_csv(result, seed), scores)
    deliver(f"{result}\n", output)


def _entrants(names: list[str], matrices: tuple[Path, ...]) -> dict[str, Any]:
    from echofold.studies.entrants import read_matrix

    entrants = {name: ModelOptions(model=name).for_series()[0] for name in names}
    entrants |= {str(path): read_matrix(path) for path in matrices}
    if len(entrants) < len(names) + len(matrices):
        raise SettingError("A model or topology is named twice. Name each once.")
    return entrants


def _as_csv(result: "ef.Comparison", first_seed: int) -> str:
    import pandas as pd

    from echofold.io import to_csv

    frame = pd.DataFrame({name: scores.ravel() for name, scores in result.scores.items()})
    draws, places = np.divmod(np.arange(len(frame)), len(result.origins))
    frame.insert(0, "origin", result.origins[places], allow_duplicates=True)
    return to_csv(frame.set_axis(pd.Index([first_seed + int(d) for d in draws], name="seed")))
