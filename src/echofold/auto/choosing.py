"""From training data to a plan, its distribution and its assessment."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from echofold.auto import defaults
from echofold.auto.candidates import SEARCHED, UNCONDITIONAL, baselines, network_parts, quick_parts
from echofold.auto.plan import Data, Part, Plan, trained
from echofold.auto.reservoirs import Found, Reservoirs
from echofold.auto.traits import Traits
from echofold.auto.validation import Comparison, Split
from echofold.auto.views import View
from echofold.auto.weighting import Weighting, is_dynamical
from echofold.models.base import Model
from echofold.models.calibration import Calibrator, innovations_of
from echofold.models.conformal import Conformal
from echofold.models.distribution import Distribution
from echofold.predictors.base import Predictor
from echofold.predictors.leads import along_leads
from echofold.predictors.stochastic import PATHS, Innovations, StochasticLoop
from echofold.selection.assessment import OURS, Assessment
from echofold.selection.scores import Backtest
from echofold.selection.splits import ValidationSet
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

    def choose(self) -> Choice:
        view, advance = View.of(self.data.despiked, self.data.variables), self.reservoirs.advance
        split = Split.of(self.data, defaults.HELD_SAMPLES * view.stride)
        horizon = self.horizon or defaults.HORIZON * view.stride
        seen = view.records(split.early.despiked)
        found = self.reservoirs.find(seen, view.variables, -(-horizon // view.stride))
        advance()
        traits, lead = (
            Traits.of(split.early.despiked, self.data.variables),
            Part(SEARCHED, tuple(found.models), view=view),
        )
        comparison = self._comparison(split, found, lead, horizon)
        comparison.enter(quick_parts(traits, found.effort, self.own))
        tests = self._baselines(comparison, traits)
        dynamical = is_dynamical(comparison)
        noise = self._noise(comparison) if dynamical else None
        clean = dynamical and found.folds is not None and found.folds.traits.clean and not self.own
        if not clean:
            self._enter_networks(comparison, traits, view, dynamical, noise)
        advance()
        weighting = Weighting(comparison, tests, horizon if dynamical else None, clean)
        plan, stack = weighting.plan()
        facts = {
            "chosen": str(plan),
            "test_samples": sum(map(len, split.rows.values())),
            "trials": found.trials,
        }
        report = Assessment.of({OURS: weighting.cross_fitted()} | tests, self.horizon, **facts)
        if noise and not comparison.calibrator.is_lifelike(
            comparison.entries[SEARCHED].predictor, noise, comparison.held
        ):
            noise = None
        margins = stack or self._conformal(comparison, plan, found, view)
        more = {"noise": noise, "horizon": horizon}
        advance()
        return Choice(
            plan,
            found,
            comparison.calibrator.distribution(margins, self.data.despiked[-1], **more),
            report,
        )

    def _comparison(self, split: Split, found: Found, lead: Part, horizon: int) -> Comparison:
        """With the reservoirs entered, and forecasts long enough to see theirs fail."""
        assert lead.view
        clean, stride = found.folds is not None and found.folds.traits.clean, lead.view.stride
        longest = max(horizon, defaults.CLEAN_STEPS * stride if clean else defaults.FEWEST_STEPS)
        values = defaults.VALIDATED_VALUES * stride // max(2, split.whole[0].shape[1])
        longest = min(
            longest, split.room, max(defaults.FEWEST_STEPS, values // defaults.ORIGINS[0])
        )
        steps, loop = (
            min(longest, defaults.VALIDATED_STEPS * stride),
            self._attempt(lead, split, found),
        )
        if loop and found.loops:
            pilot = split.validation(defaults.ORIGINS[0], longest, self.counted)
            lasts = np.quantile(pilot.backtest(pilot.forecast(loop).values).valid_steps(), 0.25)
            steps = longest if clean else int(np.clip(3 * lasts, steps, longest))
        work = (
            PATHS
            * steps
            / stride
            * sum(model._cost(1) ** 0.5 for model in found.models)
            * (not clean)
        )
        origins = int(
            np.clip(min(values / steps, defaults.ENSEMBLE_WORK / (work + 1)), *defaults.ORIGINS)
        )
        held = split.validation(origins, steps, self.counted)
        dense = split.validation(
            int(np.clip(values / steps, origins, 3 * origins)), steps, self.counted
        )
        calibrator = Calibrator.of(
            self.data.despiked, self.data.variables, adaptive=not found.loops
        )
        comparison = Comparison(held, dense, split.early, calibrator, found.effort)
        if loop:
            comparison.entries[SEARCHED] = comparison.tested(lead, loop)
        return comparison

    def _attempt(self, part: Part, split: Split, found: Found) -> Predictor | None:
        with suppress(EchofoldError):
            return trained([part], split.early, found.effort)[0] if part.models else None
        return None

    def _baselines(self, comparison: Comparison, traits: Traits) -> dict[str, Backtest]:
        tests, held = {}, comparison.held
        for name, model in baselines(traits).items():
            with suppress(EchofoldError):  # The gaps leave this one nothing to learn from.
                if entry := comparison.entries.get(name):
                    forecast = entry.forecast
                else:
                    forecast = held.forecast(
                        model.train(comparison.early.despiked, traits.variables)
                    ).values
                tests[name] = comparison.backtest(forecast)
        return tests

    def _noise(self, comparison: Comparison) -> Innovations | None:
        entry = comparison.entries[SEARCHED]
        return innovations_of(entry.predictor, comparison.held, entry.forecast)

    def _enter_networks(
        self,
        comparison: Comparison,
        traits: Traits,
        view: View,
        dynamical: bool,
        noise: Innovations | None,
    ) -> None:
        """Unless a quick model is exact already. Lags cannot span an oversampled turn."""
        errors = (comparison.backtest(e.forecast).nrmse() for e in comparison.entries.values())
        if min(errors) > defaults.CLEAN and not (dynamical and view.stride > 2):
            comparison.enter(
                network_parts(self.data.despiked, traits, comparison.effort, dynamical)
            )
        if dynamical:
            entry = comparison.entries[SEARCHED]
            comparison.entries[SEARCHED] = replace(
                entry, part=entry.part._replace(prior=defaults.PRIORS[SEARCHED])
            )
        if noise:
            part = Part("stochastic", (), defaults.PRIORS["stochastic"], noise=noise)
            comparison.entries[part.name] = comparison.tested(
                part, StochasticLoop(entry.predictor, noise)
            )

    def _conformal(self, comparison: Comparison, plan: Plan, found: Found, view: View) -> Conformal:
        """Clean data leave few independent forecasts in the last fifth, so the folds add theirs."""
        sets: list[ValidationSet] = [comparison.held]
        free = [comparison.entries[SEARCHED].forecast]
        if found.folds and view.stride == 1 and not len(view.sparse):
            sets += found.folds.sets(
                defaults.ORIGINS[0], min(comparison.held.steps, found.folds.room)
            )
            free += [
                own.forecast(loop).values for own, loop in zip(sets[1:], found.loops, strict=True)
            ]
        mean = comparison.entries[UNCONDITIONAL].forecast[:1, :1]
        share = along_leads(plan.leads, plan.weights, comparison.held.steps)[:, 0]
        blended = [mean + share[: f.shape[1]] * (f - mean) for f in free]
        errors = (comparison.calibrator.errors(own, sets) for own in (blended, free))
        return Conformal(next(errors), next(errors), plan.free_beyond)
