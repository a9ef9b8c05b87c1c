"""From the candidates' held-out forecasts to the weights of the quantiles and of the forecast."""

from dataclasses import dataclass, replace
from functools import cached_property
from itertools import permutations

import numpy as np

from echofold.auto import defaults
from echofold.auto.candidates import SEARCHED, UNCONDITIONAL
from echofold.auto.plan import Plan
from echofold.auto.stacking import Weights
from echofold.auto.validation import Comparison, Entry
from echofold.models.distribution import Stack
from echofold.predictors.leads import along_leads, bands
from echofold.selection.scores import Backtest
from echofold.support.arrays import Floats, Integers

_ALL = slice(None)


def is_dynamical(comparison: Comparison, suspected: bool = False) -> bool:
    """Whether the reservoirs explain much, at some lead time, that linear models cannot.

    Where that is `suspected`, they need only do far better, however well linear models do.
    """
    own, linear = _beside_linear(comparison)
    far_better = (own < linear * defaults.NONLINEAR_RATIO) & ((linear > 0.1) | suspected)
    return bool(far_better.any() or (linear - own).max() > defaults.NONLINEAR_SHARE)


def is_nonlinear(comparison: Comparison) -> bool:
    """Whether they are clearly better up to some lead time, however small both errors are."""
    own, linear = _beside_linear(comparison)
    return bool(np.any(own.cumsum() < defaults.CLEARLY_BETTER * linear.cumsum()))


def _beside_linear(comparison: Comparison) -> tuple[Floats, Floats]:
    """The reservoirs' squared errors by band, and the least of the quick models', all linear."""
    errors = {
        name: _by_band(comparison.backtest(entry.forecast))
        for name, entry in comparison.entries.items()
        if not name.startswith("candidate")
    }
    own = errors.pop(SEARCHED, np.array([np.inf]))
    return own, np.min(list(errors.values()), axis=0).clip(max=1)


def _by_band(test: Backtest) -> Floats:
    """The mean squared error in wide bands of lead time, as far as half of the forecasts reach."""
    reached = (~np.isnan(test.errors)).any(axis=2).sum(axis=0)
    squares = test.nrmse_by_lead()[: 1 + np.flatnonzero(reached >= reached.max() / 2)[-1]] ** 2
    edges = bands(len(squares), defaults.BAND_GROWTH)
    return np.add.reduceat(squares, edges[:-1]) / np.diff(edges)


@dataclass(eq=False)
class Weighting:
    comparison: Comparison
    baselines: dict[str, Backtest]
    free_beyond: int | None  # Given if the series is a dynamical system.
    clean: bool  # Then the reservoirs only hand over to the mean, and need no stack.

    def plan(self) -> tuple[Plan, Stack | None]:
        stack, (leads, weights) = self._weights(_ALL)
        used = weights.sum(axis=(0, 2)) + stack.weights.sum(axis=(0, 2)) > 0
        used[0] |= self.free_beyond is not None
        entries = [entry for entry, use in zip(self._entries, used, strict=True) if use]
        plan = Plan([entry.part for entry in entries], leads, weights[:, used], self.free_beyond)
        members = tuple(entry.conformal for entry in entries)
        margins = Stack(members, stack.leads, stack.weights[:, used], stack.widths)
        return plan, None if self.clean else margins

    def cross_fitted(self) -> Backtest:
        """Each half of the origins, forecast with the weights that the other half chose."""
        middle = self._forecasts.shape[1] // 2
        pairs = permutations([slice(middle), slice(middle, None)])
        pieces = [self._blend(*self._weights(other)[1], own) for own, other in pairs]
        return self.comparison.backtest(np.concatenate(pieces))

    @cached_property
    def _entries(self) -> list[Entry]:
        entries = self.comparison.entries
        return [entries[SEARCHED], entries[UNCONDITIONAL]] if self.clean else list(entries.values())

    @cached_property
    def _forecasts(self) -> Floats:
        return np.array([entry.forecast for entry in self._entries])

    def _weights(self, origins: slice) -> tuple[Weights, tuple[Floats, Floats]]:
        """Those of the quantiles, and the leads and weights of the point forecast."""
        stack = self._stacked(origins)
        if self.free_beyond is not None:
            return stack, self._alone_at_first(stack, origins)
        errors = self._errors(self._blend(stack.leads, stack.weights), origins)
        plain = self._only(UNCONDITIONAL)
        mean = self._errors(self._blend(np.ones(1), plain), origins)
        # Where nothing is gained on the mean, a forecast that wanders would only mislead.
        chance = defaults.SMALLEST_GAIN / np.arange(1, len(mean) + 1) ** 0.25
        if np.all(errors.cumsum() > mean.cumsum() * (1 - chance)):
            return stack, (np.ones(1), plain)
        return stack, (stack.leads, stack.weights)

    def _stacked(self, origins: slice) -> Weights:
        if self.clean:
            return Weights(np.ones(1), self._only(UNCONDITIONAL), np.ones((1, 1)))
        every: Integers = np.arange(self._forecasts.shape[3])
        shared = len(every) > defaults.FEW_VARIABLES
        some = every[:: 1 + shared * len(every) // defaults.FEW_VARIABLES]
        evidence = self.comparison.evidence(self._entries, some)
        prior = np.array([entry.part.prior for entry in self._entries])
        return evidence.at(origins).fit(prior + 1e-9 * (not prior.any()), shared)

    def _alone_at_first(self, stack: Weights, origins: slice) -> tuple[Floats, Floats]:
        """The reservoirs go alone while their error so far is smaller than any baseline's.

        An earlier hedge would lower the mean error, but cut short the forecasts that are still
        right. Where it would not, the stack's mean is the forecast throughout.
        """
        blended, backtest = self._blend(stack.leads, stack.weights), self.comparison.backtest
        lasts = [backtest(f).valid_steps()[origins].mean() for f in (blended, self._forecasts[0])]
        if lasts[0] >= lasts[1] and not self.clean:
            return stack.leads, stack.weights
        own = self._errors(self._forecasts[0], origins).cumsum()
        rivals = [_squares(test, origins).cumsum() for test in self.baselines.values()]
        last = 1 + np.flatnonzero(own < np.min(rivals, axis=0)).max(initial=0)
        alone = self._only(SEARCHED) * np.ones_like(stack.weights[:1])
        if last >= len(own):
            return np.ones(1), alone
        handed_over = defaults.HANDOVER * last
        later = np.append(handed_over, stack.leads[stack.leads > handed_over])
        rest = along_leads(stack.leads, stack.weights, int(later[-1]))[later.astype(int) - 1]
        return np.append(last, later), np.vstack([alone, rest])

    def _only(self, name: str) -> Floats:
        return np.array([[[1.0 * (entry.part.name == name)] for entry in self._entries]])

    def _blend(self, leads: Floats, weights: Floats, origins: slice = _ALL) -> Floats:
        table = along_leads(leads, weights, self._forecasts.shape[2]).swapaxes(0, 1)
        return (self._forecasts[:, origins] * table[:, None]).sum(axis=0)

    def _errors(self, forecast: Floats, origins: slice) -> Floats:
        return _squares(self.comparison.backtest(forecast), origins)


def _squares(test: Backtest, origins: slice) -> Floats:
    """The mean squared error at each lead, from some of the origins."""
    some = replace(test, truth=test.truth[origins], forecast=test.forecast[origins])
    return some.nrmse_by_lead() ** 2
