"""Which trials to run, in stages. Every choice is made on training data alone."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from echofold.models.base import Model
from echofold.models.presets import preset, seeded
from echofold.studies.hyper.models import ABLATIONS, OPEN_SETTINGS, WIRINGS, paper_models
from echofold.studies.hyper.published import MODELS
from echofold.studies.hyper.tasks import Task, score_flow, score_measured, score_origins
from echofold.studies.protocols import Protocol
from echofold.studies.trials import Journal
from echofold.studies.tuning import tune
from echofold.support.errors import SettingError

Entry = tuple[str, str]  # A task's name, and a model's.
Changes = dict[str, Any]
Models = dict[Entry, Model]
Pools = dict[Entry, list[Changes]]

PRESETS = {f"Preset {name}": name for name in ("hyper", "euclidean", "esn")}

# Apart from the seeds that are scored.
_SEARCH_SEED, _FIRST_VALIDATION_SEED = 1000, 1001


class Scale(NamedTuple):
    units: int
    seeds: int  # From the paper's origin.
    wiring_seeds: int  # From each of `origins`.
    origins: int
    budget: int
    validation_seeds: int


FULL = Scale(units=300, seeds=30, wiring_seeds=10, origins=20, budget=16, validation_seeds=3)
QUICK = Scale(units=60, seeds=2, wiring_seeds=2, origins=3, budget=2, validation_seeds=1)


class Results(NamedTuple):
    models: Models  # As scored from the paper's origin.
    chosen: dict[Entry, Changes]  # On validation data, for those models.
    paper: dict[Entry, list[dict[str, float]]]  # For each seed.
    lorenz: dict[Entry, list[list[float]]]  # Seeds by origins, at the paper's settings.
    wirings: dict[Entry, list[list[float]]]  # Seeds by origins, after equal tuning.


@dataclass
class Experiments:
    journal: Journal
    tasks: dict[str, Task]
    paper_tasks: Sequence[str]  # The others are only for the trial of wirings.
    scale: Scale

    def run(self) -> Results:
        scale, given = self.scale, paper_models(self.scale.units)
        grids = {("Lorenz", name): grid for name, grid in OPEN_SETTINGS.items()}
        unset = {entry: given[entry[1]] for entry in grids}
        chosen = self._best("Choosing open settings", unset, grids, scale.validation_seeds)
        settled = {name: m.clone(**chosen.get(("Lorenz", name), {})) for name, m in given.items()}

        # The paper gives its settings for Lorenz, and says that it tuned alike for the rest.
        others = [(task, name) for task in self.paper_tasks if task != "Lorenz" for name in MODELS]
        rivals = [(task, name) for task in self.tasks for name in WIRINGS]
        starts = {(t, name): self.tasks[t].suited(settled[name]) for t, name in others + rivals}
        searched = self._search(starts)
        chosen |= {entry: searched[entry] for entry in others}

        presets = {k: preset(name, reservoir__units=scale.units) for k, name in PRESETS.items()}
        ablated = {name: settled["HypER"].clone(**changes) for name, changes in ABLATIONS.items()}
        models = _on_lorenz(settled | ablated | {"Preset hyper": presets["Preset hyper"]})
        models |= {entry: starts[entry].clone(**searched[entry]) for entry in others}
        finalists = self._share({entry: starts[entry] for entry in rivals}, searched)
        lorenz = _on_lorenz(settled | presets)
        paper = self._score("The paper's tables", _score_as_published, models, scale.seeds)
        origins = self._score("Lorenz from many origins", score_origins, lorenz, scale.wiring_seeds)
        wirings = self._score("The trial of wirings", score_origins, finalists, scale.wiring_seeds)
        return Results(models, chosen, paper, origins, wirings)

    def _search(self, models: Models) -> dict[Entry, Changes]:
        trials = {
            entry: partial(tune, m, self.tasks[entry[0]].protocol, self.scale.budget, _SEARCH_SEED)
            for entry, m in models.items()
        }
        return self.journal.run("Tuning", trials)

    def _share(self, models: Models, found: dict[Entry, Changes]) -> Models:
        """Let each wiring try what every wiring's search found, so that none wins by luck."""
        pools = {(task, name): [found[task, other] for other in WIRINGS] for task, name in models}
        best = self._best("Sharing the best settings", models, pools, seeds=1)
        return {entry: model.clone(**best[entry]) for entry, model in models.items()}

    def _best(self, stage: str, models: Models, pools: Pools, seeds: int) -> dict[Entry, Changes]:
        """For each model, the candidate from its pool that does best on validation data."""
        draws = range(_FIRST_VALIDATION_SEED, _FIRST_VALIDATION_SEED + seeds)
        validation = {name: task.protocol.validation() for name, task in self.tasks.items()}
        trials = {
            (e, i): [partial(_merit, seeded(m, s).clone(**c), validation[e[0]]) for s in draws]
            for e, m in models.items()
            for i, c in enumerate(pools[e])
        }
        merits = self.journal.run_lists(stage, trials)
        totals = {e: [sum(merits[e, i]) for i in range(len(pool))] for e, pool in pools.items()}
        return {entry: pool[np.argmax(totals[entry])] for entry, pool in pools.items()}

    def _score(self, stage: str, score: Callable, models: Models, seeds: int) -> dict[Entry, Any]:
        trials = {
            entry: [partial(score, seeded(m, seed), self.tasks[entry[0]]) for seed in range(seeds)]
            for entry, m in models.items()
        }
        return self.journal.run_lists(stage, trials)


def _on_lorenz(models: dict[str, Model]) -> dict[Entry, Model]:
    return {("Lorenz", name): model for name, model in models.items()}


def _merit(model: Model, protocol: Protocol) -> float:
    try:
        return protocol.merit(model)
    except SettingError:  # The state grew without bound, which rules the candidate out.
        return -np.inf


def _score_as_published(model: Model, task: Task) -> dict[str, Any]:
    return (score_measured if task.protocol.open_loop else score_flow)(model, task)
