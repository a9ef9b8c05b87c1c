"""Finding good reservoirs: many trials while they are small, and only the promising are grown."""

import math
import time
from dataclasses import dataclass, field, replace

import numpy as np

from echofold.auto.space import CLEAN, Family, Filtered, Recurrent, Traits
from echofold.auto.trials import Bench, Candidate, Entry
from echofold.data.scaling import Scaling
from echofold.support.optimising import Recipe, Study, batch_size, ranked
from echofold.support.progress import Advance
from echofold.support.tasks import task_map

RUNGS = 3

# For each rung at an effort of 1: the features of a model, and the most that each sample can bear.
_SIZES = 240, 640, 1400
_SIZE_PER_SAMPLE = 0.15, 0.3, 0.45
# The trials that a family gets on each rung, as shares of its own count, while it leads.
_SHARES = 1.0, 0.45, 0.12

_BATCH = 6
_WORTH_GROWING = 0.03


@dataclass(eq=False)
class Line:
    """One family's Optuna study, and its results on each rung that it has reached, best first."""

    family: Family
    study: Study
    rungs: list[list[Candidate]] = field(default_factory=list)

    @property
    def best(self) -> float:
        return max(rung[0].skill for rung in self.rungs)

    @property
    def gain(self) -> float:
        """What the latest growth in size brought."""
        return self.rungs[-1][0].skill - self.rungs[-2][0].skill if self.rungs[1:] else math.inf

    def openings(self) -> list[Recipe]:
        if not self.rungs:
            return self.family.starts()
        leaders = [candidate.entry.recipe for candidate in self.rungs[-1][:4]]
        return [grown for recipe in leaders for grown in self.family.grown(recipe)]


@dataclass(eq=False)
class Search:
    bench: Bench
    rng: np.random.Generator
    effort: float
    deadline: float = math.inf
    found: list[Candidate] = field(default_factory=list)

    @property
    def spare(self) -> float:
        """A fit to a short series is cheap, and its score the noisier, so more are made."""
        return float(np.clip(10_000 / self.bench.traits.samples, 1, 2))

    def survey(self) -> None:
        """Learn how noisy the data are and how far skill reaches, which scale the search."""
        records, traits, horizon = self.bench.records, self.bench.traits, self.bench.horizon
        found = self._first_look(traits)
        if Scaling.of(records).unskewed(records, traits.variables).warp:
            warped = self._first_look(replace(traits, unskew=True))
            found = max(found, warped, key=lambda tried: tried[0].skill + tried[1].skill)
        error = max(min(candidate.first_error for candidate in found), 1e-16)
        if error > CLEAN:  # Once skill has run out, further steps add only chance to a score.
            lasts = found[0].skill * self.bench.holdout.truth.shape[1]
            horizon = min(max(int(3 * lasts), 24), horizon)
        self.bench = Bench(records, replace(found[0].entry.family.traits, error=error), horizon)

    def short_range(self) -> list[Candidate]:
        """The best of a few small reservoirs at the next step or two, which want other settings."""
        search = Search(
            replace(self.bench, horizon=2, origins=800), self.rng, self.effort, self.deadline
        )
        line = self._line(Recurrent(self.bench.traits))
        return ranked(search._explore(line, 0, max(_BATCH, round(24 * self.effort**0.6))))

    def _first_look(self, traits: Traits) -> list[Candidate]:
        families = Family(traits), Recurrent(traits)
        return ranked(self._run([(f, recipe) for f in families for recipe in f.starts()], rung=0))

    def climb(self, advance: Advance) -> list[Candidate]:
        """Search at rising sizes, dropping a family once it trails or stops gaining."""
        lines = [self._line(family) for family in self._families()]
        for rung in range(RUNGS):
            for line, count in self._allot(lines, rung):
                line.rungs.append(ranked(self._explore(line, rung, count)))
                self.found += line.rungs[-1]
            advance()
        return ranked(self.found)

    def _families(self) -> list[Family]:
        traits = self.bench.traits
        filterable = traits.error > CLEAN and traits.variables <= Filtered.most_variables
        return [Family(traits), Recurrent(traits)] + [Filtered(traits)] * filterable

    def _line(self, family: Family) -> Line:
        batch = batch_size(_BATCH, self.effort)
        return Line(family, Study(family.suggest, len(family.starts()), batch, self.rng))

    def _allot(self, lines: list[Line], rung: int) -> list[tuple[Line, int]]:
        """Which families go on to a rung, and with how many trials."""
        scale = _SHARES[rung] * (self.spare * self.effort) ** 0.6
        if rung == 0:
            return [(line, max(4, round(line.family.trials * scale))) for line in lines]
        if self._size(rung) <= self._size(rung - 1) or time.monotonic() > self.deadline:
            return []
        growing = [line for line in lines if len(line.rungs) == rung and line.gain > _WORTH_GROWING]
        best, allotted = max(line.best for line in lines), []
        for line in growing:
            # Size helps some families far more than others, so each gets a try on the second rung.
            if line.best == best or rung == 1 or line.best + line.gain / 2 > best:
                share = scale if line.best == best else scale / 2.5
                allotted.append((line, 2 * max(1, round(line.family.trials * share / 2))))
        return allotted

    def _explore(self, line: Line, rung: int, count: int) -> list[Candidate]:
        def run(recipes: list[Recipe]) -> list[Candidate]:
            return self._run([(line.family, recipe) for recipe in recipes], rung)

        return line.study.explore(run, count, line.openings()[:_BATCH], self.deadline)

    def _size(self, rung: int) -> int:
        scaled = _SIZES[rung] * min(self.effort**0.25, 2 if rung else 1)
        return max(4, int(min(scaled, self.bench.traits.samples * _SIZE_PER_SAMPLE[rung])))

    def _run(self, plans: list[tuple[Family, Recipe]], rung: int) -> list[Candidate]:
        entries = [Entry(*plan, self._size(rung), int(self.rng.integers(2**31))) for plan in plans]
        return task_map(self.bench.try_out, entries)
