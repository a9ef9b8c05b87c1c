"""Stacking by quantile averaging, with weights for each lead that minimise the validation CRPS."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.optimize import minimize

from echofold.auto import defaults
from echofold.predictors.quantiles import LEVELS, MEDIAN
from echofold.support.arrays import Floats, Integers

# The levels from 5 to 95%. A few hundred errors say little of those beyond.
_INNER = np.s_[2:-2]


class Weights(NamedTuple):
    leads: Floats
    weights: Floats  # (lead, candidate, variable), convex.
    widths: Floats  # (lead, variable): the factor on each quantile's distance from the median.


@dataclass(frozen=True, eq=False)
class Evidence:
    """Forecasts of held-out data at some leads, in deviations."""

    leads: Integers
    quantiles: Floats  # (candidate, origin, level, lead, variable)
    truth: Floats  # (origin, lead, variable), NaN where unknown.
    samples: int  # That were held out.

    def at(self, origins: slice) -> "Evidence":
        truth = self.truth[origins]
        share = len(truth) / len(self.truth)
        return Evidence(self.leads, self.quantiles[:, origins], truth, round(share * self.samples))

    def fit(self, prior: Floats, shared: bool) -> Weights:
        """The weights lean to `prior`, the more so the fewer independent errors there are.

        Each variable has its own, unless they are `shared`.
        """
        knots = np.exp(np.arange(np.log(self.leads[-1]) + 1))
        groups = [slice(None)] if shared else [slice(v, v + 1) for v in range(self.truth.shape[2])]
        weights = np.tile(prior[:, None] / prior.sum(), (len(knots), 1, len(groups)))
        widths = np.full((len(knots), len(groups)), defaults.INFLATION)
        for g, group in enumerate(groups):
            origin, lead, variable = np.nonzero(np.isfinite(self.truth[..., group]))
            truth = self.truth[..., group][origin, lead, variable]
            quantiles = self.quantiles[..., group][:, origin, _INNER, lead, variable]
            for k, knot in enumerate(knots if len(truth) else ()):
                near = np.exp(-0.5 * np.log(self.leads[lead] / knot) ** 2)
                independent = min(2 * len(self.truth), max(1, self.samples / knot))
                cases = quantiles, truth, near / near.sum()
                weights[k, :, g] = _convex_weights(*cases, weights[k, :, g], independent)
                width = _conformal_width(weights[k, :, g] @ quantiles, *cases[1:])
                widths[k, g] += (
                    (width - widths[k, g]) * independent / (independent + defaults.WIDTH_DOUBT)
                )
        return Weights(knots, weights, widths)


def _convex_weights(
    quantiles: Floats, truth: Floats, near: Floats, prior: Floats, independent: float
) -> Floats:
    """`quantiles` are (case, candidate, level), and `near` weighs the cases."""
    misses, levels = (quantiles - truth[:, None, None]).swapaxes(0, 1), LEVELS[_INNER]
    # Errors below the floor are rounding, and no reason to prefer one candidate to another.
    losses = (misses * ((misses > 0) - levels)).sum(axis=2) @ near + 1e-10
    # A candidate that no prior speaks for must clearly beat those, or it would only add chance.
    welcome = (prior > 0) | (
        losses * (1 + defaults.CHANCE / independent**0.5) < losses[prior > 0].min()
    )
    bound = defaults.HOPELESS * (1 + 1 / independent) * losses[welcome].min()
    admitted = np.flatnonzero(welcome & (losses <= bound))
    flat, start = misses[admitted].reshape(len(admitted), -1) / losses.min(), prior[admitted] + 1e-6
    start, pull = start / start.sum(), defaults.PULL / independent

    def objective(w: Floats) -> tuple[float, Floats]:
        above = (w @ flat > 0).reshape(len(truth), -1)
        slope = flat @ ((above - levels) * near[:, None]).ravel()
        return w @ slope + pull * np.sum((w - start) ** 2), slope + 2 * pull * (w - start)

    total, bounds = {"type": "eq", "fun": lambda w: w.sum() - 1}, [(0, 1)] * len(start)
    found = np.zeros(len(prior))
    found[admitted] = minimize(
        objective, start, jac=True, bounds=bounds, constraints=total, tol=1e-5
    ).x
    found[found < defaults.SMALLEST_WEIGHT] = 0
    return found / found.sum()


def _conformal_width(quantiles: Floats, truth: Floats, near: Floats) -> float:
    """The factor that makes the 90% interval cover 90% of the cases."""
    low, median, high = quantiles[:, [0, MEDIAN - _INNER.start, -1]].T
    reach = np.maximum(np.where(truth > median, high - median, median - low), 1e-100)
    factor = np.quantile(np.abs(truth - median) / reach, 0.9, weights=near, method="inverted_cdf")
    return float(np.clip(factor, *defaults.WIDTHS))
