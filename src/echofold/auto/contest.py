"""Reservoirs and simple models on the same folds, and the plan that their errors call for."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from echofold.auto.blend import along_leads
from echofold.auto.folds import Folds, errors_of, origins_and_steps
from echofold.auto.plan import Part, Plan
from echofold.auto.space import Traits
from echofold.auto.stacking import Products, middles
from echofold.models.base import Model
from echofold.models.linear import Linear, Mean, Persistence
from echofold.models.nearest import NearestWindow
from echofold.selection.metrics import valid_steps
from echofold.support.arrays import Floats, Integers

RESERVOIRS, SHORT_RANGE = "reservoirs", "short-range reservoirs"

# The share of the variance that the lead part must explain, at some lead time, beyond what a
# linear model does, for the series to count as a dynamical system.
_NONLINEAR_SHARE = 0.4


def baselines(traits: Traits) -> dict[str, Model]:
    """The models that every result is held against, simplest first."""
    span = min(24, traits.reach, max(1, 600 // traits.channels))
    return {
        "mean": Mean(),
        "persistence": Persistence(),
        "linear": Linear(lags=span),
        "nearest": NearestWindow(window=span),
    }


def _other_simple_models(traits: Traits) -> dict[str, Model]:
    longest = min(traits.reach, max(1, 600 // traits.channels))
    return {
        "short linear": Linear(lags=min(3, longest)),
        "long linear": Linear(lags=longest),
        **(
            {"separate linear": Linear(lags=min(48, traits.reach), coupled=False)}
            if traits.variables > 1
            else {}
        ),
        "short analogues": NearestWindow(window=min(10, longest), neighbours=12),
        "long analogues": NearestWindow(window=longest, neighbours=12),
    }


class Contest:
    """The simple models are entered from the start."""

    def __init__(self, folds: Folds, traits: Traits, horizon: int) -> None:
        self._folds, self._traits, self._horizon = folds, traits, horizon
        self.holdouts = folds.holdouts(*origins_and_steps(traits, horizon, folds.longest))
        self.errors: dict[str, Floats] = {}  # (origin, step, variable)
        self._parts: list[Part] = []
        simple = baselines(traits) | _other_simple_models(traits)
        for name, predictors in zip(simple, folds.train(list(simple.values())), strict=True):
            self.enter(name, [simple[name]], predictors)

    def enter(self, name: str, models: Sequence[Model], predictors: Sequence[Any]) -> None:
        """Add a part, with its predictor for each fold. One that has none stays out."""
        if predictors:
            self._parts.append(Part(name, tuple(models)))
            self.errors[name] = errors_of(predictors, self.holdouts, self._folds.scale)

    def plan(self) -> Plan:
        names, steps = list(self.errors), min(self._horizon, 1 + self._folds.longest // 2)
        errors = np.array([found[:, :steps] for found in self.errors.values()])
        products = Products.of(errors, self._traits.samples)
        alone = dict(zip(names, products.means.diagonal(axis1=1, axis2=2).T, strict=True))
        linear = [i for i, p in enumerate(self._parts) if isinstance(p.models[0], Linear | Mean)]
        fallback = products.squared_errors(products.weights(linear))
        lead = self._lead(alone, fallback)

        chosen = products.worthwhile_parts([names.index(lead)] if lead else [])
        if SHORT_RANGE in names:  # It pays over too few lead times to be seen in their average.
            chosen = products.first_step_parts(chosen, names.index(SHORT_RANGE))
        leads, weights = middles(products.edges), self._weights(products, chosen)
        if lead:
            rivals = [
                fallback,
                *(alone[n] for n in baselines(self._traits) if n in alone and n != lead),
            ]
            leads, weights = _alone_at_first(
                chosen[0], alone[lead], rivals, products.edges, weights
            )
        used = [i for i in dict.fromkeys([*chosen, *range(len(names))]) if weights[:, i].any()]
        return Plan(
            tuple(self._parts[i] for i in used),
            leads,
            weights[:, used],
            free_beyond=self._horizon if lead else None,
            bounded=bool(lead or alone["mean"][-1] <= alone["persistence"][-1]),
        )

    def _lead(self, alone: dict[str, Floats], linear: Floats) -> str | None:
        """The part that models the dynamics, if the series has any that linear models miss."""
        able = [
            n for n in (RESERVOIRS, "nearest") if n in alone and _is_nonlinear(alone[n], linear)
        ]
        return max(able, key=lambda name: _valid_steps(self.errors[name]), default=None)

    def _weights(self, products: Products, chosen: list[int]) -> Floats:
        weights, names = products.weights(chosen), list(self.errors)
        if len(chosen) == 1 and names[chosen[0]] in ("mean", "persistence"):
            return weights
        plain = [i for i, name in enumerate(names) if name in ("mean", "persistence", "linear")]
        return products.cautious(weights, min(plain, key=lambda i: products.loss([i])))


def _is_nonlinear(squared_errors: Floats, linear: Floats) -> bool:
    linear = np.minimum(linear, 1)
    far_better = (squared_errors < linear / 4) & (linear > 0.1)
    return bool(far_better.any() or (linear - squared_errors).max() > _NONLINEAR_SHARE)


def _valid_steps(errors: Floats) -> float:
    return valid_steps(errors, np.zeros_like(errors), variance=errors.shape[2]).mean()


def _alone_at_first(
    part: int, own: Floats, rivals: list[Floats], edges: Integers, weights: Floats
) -> tuple[Floats, Floats]:
    """Leads and weights in which one part goes alone while its error so far is the smallest.

    Any earlier hedge would lower the mean error, but cut short the forecasts that are still right.
    """
    so_far = [np.cumsum(np.repeat(squares, np.diff(edges))) for squares in (own, *rivals)]
    last = 1 + np.flatnonzero(so_far[0] < np.min(so_far[1:], axis=0)).max(initial=0)
    alone, leads = np.eye(1, weights.shape[1], part), middles(edges)
    if last == edges[-1]:
        return np.ones(1), alone
    later = np.append(1.25 * last, leads[leads > 1.25 * last])
    return np.append(last, later), np.vstack(
        [alone, along_leads(leads, weights, int(later[-1]))[later.astype(int) - 1]]
    )
