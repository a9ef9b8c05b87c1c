"""From the data to the report."""

import logging
from pathlib import Path

from echofold.studies.documents import Report, plain
from echofold.studies.hyper import figures, tables, tasks
from echofold.studies.hyper.experiments import FULL, QUICK, Experiments
from echofold.studies.trials import Journal
from echofold.support.files import PathLike


def reproduce(journal: Journal, folder: Path, data: PathLike | None, quick: bool) -> Report:
    scale = QUICK if quick else FULL
    measured, problems = tasks.measured(data, scale.origins)
    for problem in problems:
        logging.getLogger("echofold").warning("%s", problem)
    flows = {name: tasks.simulated(flow, scale.origins) for name, flow in tasks.FLOWS.items()}
    of_paper = flows | measured
    every = of_paper | {"Lorenz, accurate": tasks.simulated(tasks.ACCURATE_LORENZ, scale.origins)}
    every["Lorenz, 1% noise"] = tasks.noisy(flows["Lorenz"], 0.01)
    results = Experiments(journal, every, list(of_paper), scale).run()

    report = Report(folder, "HypER, rerun")
    report.add(
        f"Models have {scale.units} units. Tables 1 to 6 give the mean ± standard deviation over "
        f"{scale.seeds} seeds from one origin, and then the published mean in brackets. Off "
        f"Lorenz, each model had {scale.budget} tuning trials within the training data.",
        *["This quick run shows only that everything works. Draw nothing from it."] * quick,
        *map(plain, problems),
    )
    tables.add_paper_tables(report, results)
    tables.add_lorenz_origins(report, results, flows["Lorenz"])
    tables.add_wiring_trial(report, results, every)
    figures.add_figures(report, results, flows["Lorenz"])
    tables.add_chosen_settings(report, results)
    return report
