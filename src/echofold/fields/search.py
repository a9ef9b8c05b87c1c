"""Searching for a field model: what a trial is scored on, and how large models grow."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from echofold.fields.family import PatchFamily
from echofold.fields.loop import FieldLoop
from echofold.fields.training import Design, train_all
from echofold.models.calibration import calibrated
from echofold.models.distribution import Distribution
from echofold.selection.assessment import OURS, Assessment
from echofold.selection.scores import FAILED, Scores
from echofold.selection.search import Rung, Search, Trial, batch_size
from echofold.selection.splits import Span, ValidationSet
from echofold.support.arrays import Floats
from echofold.support.devices import CPU
from echofold.support.errors import DataError
from echofold.support.progress import Advance
from echofold.support.tasks import task_map

STAGES = 6

# At an effort of 1, for each rung: the products in one fit, and the values in its forecasts.
WORK = 3e9, 4e10, 5e11
_VALUES = 2e5, 1e6
_MOST_VALUES, _MOST_ORIGINS = 3_000_000, 48
_BATCH = 8
_FIRST_STEPS, _MOST_STEPS, _FEWEST_STEPS = 100, 800, 12
_VALIDATED_FROM, _TESTED_FROM = 0.7, 0.85
# A model may forecast well at first, and then blow up. So two forecasts run on for this many times
# as long, or up to this many steps.
_ENDURANCE, _LONGEST_RUN = 8, 500


Found = tuple[FieldLoop, Assessment, Distribution]


def too_few() -> DataError:
    return DataError(
        "No model could be fitted: too few windows of the field are free of gaps, or the reservoir "
        "never settled. Give more samples, fill the gaps, or mask (make NaN throughout) the cells "
        "that have most."
    )


@dataclass(eq=False)
class FieldSearch:
    """Fits to the first 70% of a record, chooses on the next 15%, and tests on the rest."""

    family: PatchFamily
    record: Floats
    effort: float
    device: str
    rng: np.random.Generator
    advance: Advance

    def run(self) -> Found:
        """Many small trials on short forecasts, and then successive halving on longer ones."""
        self.family = replace(self.family, samples=self._row(_VALIDATED_FROM))
        self._survey()
        short = self._held(_VALIDATED_FROM, _TESTED_FROM, _FIRST_STEPS, _VALUES[0])
        share = max(self.effort**0.6, len(self.family.starts()) / self.family.trials)
        first = self._search(short).run([self.family], [Rung(self._size(0), share)])
        if first[0].score == FAILED:
            raise too_few()
        lasts = short.backtest(short.forecast(first[0].model[1]).values).valid_steps().mean()
        steps = _MOST_STEPS if lasts > 0.8 * _FIRST_STEPS else max(_FEWEST_STEPS, round(3 * lasts))
        leaders = replace(self.family, leaders=[trial.params for trial in first])
        shares = np.array([4, 8, 3]) * min(1, self.effort**0.4) / self.family.trials
        rungs = [Rung(self._size(level), share) for level, share in enumerate(shares)]
        longer = self._held(_VALIDATED_FROM, _TESTED_FROM, steps, _VALUES[1])
        grown = self._search(longer).run([leaders], rungs)
        best = grown[0] if grown[0].score > FAILED else first[0]
        return self._finished(best, 2 * _MOST_STEPS if lasts > 50 else 200, len(first + grown))

    def _survey(self) -> None:
        """Learn how well one step can be predicted, and the overlap that this takes."""
        search = self._search(self._held(_VALIDATED_FROM, _TESTED_FROM, 1, _VALUES[0] / 10))
        probes = search.evaluate([(self.family, p) for p in self.family.probes()], self._size(0))
        error = min(probe.scores.first_error for probe in probes)
        # The narrowest window that does nearly as well as any.
        near = next(probe for probe in probes if probe.scores.first_error <= 1.1 * error)
        found = {"error": float(np.clip(error, 1e-12, 1)), "overlap": near.params["overlap"]}
        self.family = replace(self.family, **found)
        self.advance()

    def _finished(self, best: Trial, steps: int, trials: int) -> Found:
        """Test the choice, and fit it again to the whole record, with more examples if need be."""
        test, validated = self._held(_TESTED_FROM, 1, steps, 2 * _VALUES[1]), best.model[1]
        design = self.family.model(best.params, best.size, best.seed, self._size(2) / 4)
        (final,) = train_all([design], self.record, self.device)
        unseen = test.forecast(validated.on(self.device))
        before = test.scores(unseen).score - _unsteadiness(test, validated)
        # The settings lie near the edge of stability, and other examples can tip them over it.
        if not final or _scores(test, self.device, final).score < before - 0.5 - 0.2 * abs(before):
            final = validated
        means, newest = self.family.climate.cells.centre, test.records[0][test.origins[0] - 1, None]
        simple = {"mean": means, "persistence": np.where(np.isnan(newest), means, newest)}
        tests = {name: test.backtest(f) for name, f in ({OURS: unseen.values} | simple).items()}
        chosen = self.family.describe(best.params, design)
        samples = len(self.record) - self._row(_TESTED_FROM)
        report = Assessment.of(tests, None, chosen=chosen, test_samples=samples, trials=trials)
        self.advance()
        return final, report, calibrated(validated, test, unseen.values, [self.record])

    def _search(self, held: ValidationSet) -> Search:
        def objective(designs: list[Design]) -> list[tuple[Any, Scores]]:
            """Each trial's model is its design and its loop, which is None if training failed."""
            # Each new shape of model is compiled anew for a GPU, which only the largest repay.
            device = self.device if designs[0].work >= self._size(2) else CPU
            loops = train_all(designs, self.record[: self._row(_VALIDATED_FROM)], device)
            scores = task_map(partial(_scores, held, device), loops)
            return list(zip(zip(designs, loops, strict=True), scores, strict=True))

        return Search(objective, self.rng, batch_size(_BATCH, self.effort), advance=self.advance)

    def _held(self, first: float, last: float, steps: int, values: float) -> ValidationSet:
        """As many forecasts as come to about this many values, and at least two."""
        span, cells = Span(0, self._row(first), self._row(last)), self.record.shape[1]
        # However large the grid, the test must be long enough to show where forecasts fail.
        fewest = max(_FEWEST_STEPS, min(150, _MOST_VALUES // cells) * (last == 1))
        frames, lead = values * min(1, self.effort**0.5) / cells, min(self.family.lead, span.stop)
        steps = int(min(steps, (span.stop - span.start + 1) // 2, max(fewest, frames / 2)))
        count = int(np.clip(frames / (steps + lead / 4), 2, _MOST_ORIGINS))
        deviations = self.family.climate.deviations
        return ValidationSet.of([self.record], [span], count, steps, deviations).compact(lead)

    def _size(self, rung: int) -> float:
        return WORK[rung] * (self.effort if rung else min(self.effort, 4) ** 0.7)

    def _row(self, share: float) -> int:
        return round(share * len(self.record))


def _scores(held: ValidationSet, device: str, loop: FieldLoop | None) -> Scores:
    if loop is None:
        return Scores()
    scores = held.evaluate(loop.on(device))
    return scores._replace(score=scores.score - _unsteadiness(held, loop.on(device)))


def _unsteadiness(held: ValidationSet, loop: FieldLoop) -> float:
    """From 0 for a model that lasts, to 1 for one that diverges at once."""
    cells = held.truth.shape[2]
    steps = min(_ENDURANCE * held.steps, _LONGEST_RUN, _MOST_VALUES // cells)
    if held.steps == 1 or steps < 2 * held.steps:
        return 0.0
    state = loop.synchronize(held.records[0], held.origins[0][-2:])
    stable = loop.roll(state, np.broadcast_to(np.nan, (len(state), steps, cells))).stable_steps
    return float(np.mean((stable < steps) * (1 - stable / (2 * steps))))
