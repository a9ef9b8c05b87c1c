"""From training data to a plan, its distribution and its assessment."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from echofold.auto import defaults
from echofold.auto.candidates import SEARCHED, UNCONDITIONAL, baselines, network_parts, quick_parts
from echofold.auto.plan import Data, Part, Plan, trained
from echofold.auto.reservoirs import Found, Reservoirs
from echofold.auto.traits import Traits
from echofold.auto.validation import Comparison, Split
from echofold.auto.views import View
from echofold.auto.weighting import Weighting, is_dynamical, is_nonlinear
from echofold.models.base import Model
from echofold.models.calibration import Calibrator, innovations_of
from echofold.models.conformal import Conformal
from echofold.models.distribution import Distribution
from echofold.predictors.base import Predictor
from echofold.predictors.leads import along_leads
from echofold.predictors.stochastic import PATHS, Innovations, StochasticLoop
from echofold.selection.assessment import OURS, Assessment
from echofold.selection.scores import Backtest
from echofold.support.arrays import Mask
from echofold.support.errors import EchofoldError

STAGES = len(defaults.SIZES) + 4


class Choice(NamedTuple):
    plan: Plan
    reservoirs: Found
    distribution: Distribution
    report: Assessment


@dataclass(eq=False)
class Chooser:
    data: Data
    counted: Mask  # The variables that are to be forecast, and are not only covariates.
    horizon: int | None
    own: Sequence[Model]
    reservoirs: Reservoirs
    view: View | None = None  # In place of the one that the data suggest.

    def choose(self) -> Choice:
        comparison, found = self._comparison, self._found
        comparison.enter(quick_parts(self._traits, found.effort, self.own))
        tests = self._baselines()
        dynamical = is_dynamical(comparison, suspected=bool(self.reservoirs.surveyed))
        noise = self._noise() if dynamical or (found.loops and is_nonlinear(comparison)) else None
        clean = dynamical and found.clean and not self.own
        if not clean:
            self._enter_networks(dynamical)
            self._enter_noisy_loop(noise)
        self.reservoirs.advance()
        weighting = Weighting(comparison, tests, self._steps if dynamical else None, clean)
        plan, stack = weighting.plan()
        distribution = comparison.calibrator.distribution(
            stack or self._conformal(plan),
            self.data.despiked[-1],
            noise=noise if noise and self._is_lifelike(noise) else None,
            horizon=self._steps,
        )
        report = Assessment.of(
            {OURS: weighting.cross_fitted()} | tests,
            self.horizon,
            chosen=str(plan),
            test_samples=sum(map(len, self._split.rows.values())),
            trials=found.trials,
        )
        self.reservoirs.advance()
        return Choice(plan, found, distribution, report)

    @cached_property
    def _view(self) -> View:
        return self.view or View.of(self.data.despiked, self.data.variables)

    @cached_property
    def _split(self) -> Split:
        return Split.of(self.data, defaults.HELD_SAMPLES * self._view.stride)

    @cached_property
    def _traits(self) -> Traits:
        return Traits.of(self._split.early.despiked, self.data.variables)

    @property
    def _steps(self) -> int:
        return self.horizon or defaults.HORIZON * self._view.stride

    @cached_property
    def _found(self) -> Found:
        seen, steps = self._view.records(self._split.early.despiked), self._steps
        found = self.reservoirs.find(seen, self._view.variables, -(-steps // self._view.stride))
        self.reservoirs.advance()
        return found

    @cached_property
    def _comparison(self) -> Comparison:
        """With the reservoirs entered, if any could be trained."""
        split, found, loop = self._split, self._found, None
        part = Part(SEARCHED, tuple(found.models), view=self._view)
        with suppress(EchofoldError):
            loop = trained([part], split.early, found.effort)[0] if found.models else None
        values = defaults.VALIDATED_VALUES * self._view.stride // max(2, self._traits.channels)
        steps = self._validated_steps(loop, values // defaults.ORIGINS[0])
        origins = self._origins(steps, values // steps)
        held, dense = (split.validation(count, steps, self.counted) for count in origins)
        calibrator = Calibrator.of(self.data.despiked, self.data.variables, not found.loops)
        comparison = Comparison(held, dense, split.early, calibrator, found.effort)
        if loop:
            comparison.entries[SEARCHED] = comparison.tested(part, loop)
        return comparison

    def _validated_steps(self, loop: Predictor | None, affordable: int) -> int:
        """Enough to see the reservoirs' forecasts fail."""
        stride, clean = self._view.stride, self._found.clean
        wanted = max(self._steps, defaults.CLEAN_STEPS * stride if clean else defaults.FEWEST_STEPS)
        longest = min(wanted, self._split.room, max(defaults.FEWEST_STEPS, affordable))
        usual = min(longest, defaults.VALIDATED_STEPS * stride)
        if not (loop and self._found.loops):
            return usual
        if clean:
            return longest
        pilot = self._split.validation(defaults.ORIGINS[0], longest, self.counted)
        lasts = np.quantile(pilot.backtest(pilot.forecast(loop).values).valid_steps(), 0.25)
        return int(np.clip(3 * lasts, usual, longest))

    def _origins(self, steps: int, affordable: int) -> tuple[int, int]:
        """For all candidates, noisy runs among them, and for the errors of point forecasts."""
        units = sum(model._cost(1) ** 0.5 for model in self._found.models)
        work = 0 if self._found.clean else PATHS * units * steps / self._view.stride
        few = int(np.clip(min(affordable, defaults.ENSEMBLE_WORK / (work + 1)), *defaults.ORIGINS))
        return few, int(np.clip(affordable, few, 3 * few))

    def _baselines(self) -> dict[str, Backtest]:
        comparison, forecasts = self._comparison, {}
        for name, model in baselines(self._traits).items():
            if name in comparison.entries:
                forecasts[name] = comparison.entries[name].forecast
                continue
            with suppress(EchofoldError):  # The gaps leave this one nothing to learn from.
                predictor = model.train(comparison.early.despiked, self.data.variables)
                forecasts[name] = comparison.held.forecast(predictor).values
        return {name: comparison.backtest(forecast) for name, forecast in forecasts.items()}

    def _noise(self) -> Innovations | None:
        entry = self._comparison.entries[SEARCHED]
        return innovations_of(entry.predictor, self._comparison.held, entry.forecast)

    def _is_lifelike(self, noise: Innovations) -> bool:
        comparison = self._comparison
        loop = comparison.entries[SEARCHED].predictor
        return comparison.calibrator.is_lifelike(loop, noise, comparison.held)

    def _enter_networks(self, dynamical: bool) -> None:
        """Unless a quick model is exact already. Lags cannot span an oversampled turn."""
        comparison = self._comparison
        errors = (comparison.backtest(e.forecast).nrmse() for e in comparison.entries.values())
        if min(errors) > defaults.CLEAN and not (dynamical and self._view.stride > 2):
            records, effort = self.data.despiked, comparison.effort
            comparison.enter(network_parts(records, self._traits, effort, dynamical))

    def _enter_noisy_loop(self, noise: Innovations | None) -> None:
        """Reservoirs that have learned the dynamics also earn a weight before any evidence."""
        if noise:
            entries, priors = self._comparison.entries, defaults.PRIORS
            entry = entries[SEARCHED]
            part = Part("stochastic", (), priors["stochastic"], noise=noise)
            entries[SEARCHED] = replace(entry, part=entry.part._replace(prior=priors[SEARCHED]))
            loop = StochasticLoop(entry.predictor, noise)
            entries[part.name] = self._comparison.tested(part, loop)

    def _conformal(self, plan: Plan) -> Conformal:
        """Clean data leave few independent forecasts in the last fifth, so the folds add theirs."""
        comparison, folds = self._comparison, self._found.folds
        sets, free = [comparison.held], [comparison.entries[SEARCHED].forecast]
        if folds and self._view.stride == 1 and not len(self._view.sparse):
            sets += folds.sets(defaults.ORIGINS[0], min(comparison.held.steps, folds.room))
            pairs = zip(sets[1:], self._found.loops, strict=True)
            free += [own.forecast(loop).values for own, loop in pairs]
        mean = comparison.entries[UNCONDITIONAL].forecast[:1, :1]
        share = along_leads(plan.leads, plan.weights, comparison.held.steps)[:, 0]
        blended = [mean + share[: f.shape[1]] * (f - mean) for f in free]
        errors = (comparison.calibrator.errors(own, sets) for own in (blended, free))
        return Conformal(next(errors), next(errors), plan.free_beyond)
