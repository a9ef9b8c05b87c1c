"""Reservoirs and simple models on the same folds, and the plan that their errors call for."""

from collections.abc import Sequence

import numpy as np

from echofold.auto import defaults
from echofold.auto.folds import Folds
from echofold.auto.plan import Part, Plan
from echofold.auto.stacking import Products
from echofold.auto.traits import Traits
from echofold.models.base import Model
from echofold.models.linear import Linear, Mean, Persistence
from echofold.models.nearest import NearestWindow
from echofold.predictors.base import Predictor
from echofold.predictors.leads import along_leads, middles
from echofold.selection.scores import Backtest
from echofold.support.arrays import Floats, Integers

_SEARCHED = "searched"


def baselines(traits: Traits) -> dict[str, Model]:
    """The models that every result is held against, simplest first."""
    span = min(defaults.LINEAR_LAGS, _most_lags(traits))
    simplest = {"mean": Mean(), "persistence": Persistence()}
    return simplest | {"linear": Linear(lags=span), "nearest": NearestWindow(window=span)}


def _most_lags(traits: Traits) -> int:
    return min(traits.window, max(1, defaults.MOST_LINEAR_WEIGHTS // traits.channels))


class Candidates:
    def __init__(
        self, folds: Folds, horizon: int, searched: Sequence[Model], loops: Sequence[Predictor]
    ) -> None:
        self._folds, self._horizon, lags = folds, horizon, _most_lags(folds.traits)
        self.sets = folds.sets(*folds.sizes(horizon, folds.room))
        self.tests: dict[str, Backtest] = {}
        self._parts: list[Part] = []
        linear = {"short linear": Linear(lags=min(3, lags)), "long linear": Linear(lags=lags)}
        self._linear = {"mean", "linear", *linear}
        simple = baselines(folds.traits) | linear
        simple["analogues"] = NearestWindow(window=lags, neighbours=defaults.NEIGHBOURS)
        for name, predictors in zip(simple, folds.train(list(simple.values())), strict=True):
            self._enter(Part(name, (simple[name],)), predictors)
        self._enter(Part(_SEARCHED, tuple(searched)), loops)

    def _enter(self, part: Part, predictors: Sequence[Predictor]) -> None:
        """With its predictor for each fold. A part that has none stays out."""
        if predictors:
            pairs = zip(self.sets, predictors, strict=True)
            tests = [held.backtest(held.forecast(own).values) for held, own in pairs]
            arrays = zip(*((t.origins, t.truth, t.forecast) for t in tests), strict=True)
            origins, truth, forecast = map(np.concatenate, arrays)
            self.tests[part.name] = Backtest(origins, truth, forecast, self._folds.deviations)
            self._parts.append(part)

    def plan(self) -> Plan:
        names, steps = list(self.tests), min(self._horizon, 1 + self._folds.room // 2)
        errors = np.array([test.errors[:, :steps] for test in self.tests.values()])
        products = Products.of(errors, self._folds.traits.samples)
        alone = dict(zip(names, products.means.diagonal(axis1=1, axis2=2).T, strict=True))
        linear = [i for i, name in enumerate(names) if name in self._linear]
        fallback = products.squared_errors(products.weights(linear))
        lead = self._lead(alone, fallback)
        chosen = products.worthwhile_parts([names.index(lead)] if lead else [])
        leads, weights = middles(products.edges), self._weights(products, chosen)
        if lead:
            others = [alone[n] for n in baselines(self._folds.traits) if n in alone and n != lead]
            rivals = alone[lead], [fallback, *others]
            leads, weights = _alone_at_first(chosen[0], *rivals, products.edges, weights)
        used = [i for i in dict.fromkeys([*chosen, *range(len(names))]) if weights[:, i].any()]
        bounded = bool(lead or alone["mean"][-1] <= alone["persistence"][-1])
        parts = tuple(self._parts[i] for i in used)
        return Plan(parts, leads, weights[:, used], self._horizon if lead else None, bounded)

    def _lead(self, alone: dict[str, Floats], linear: Floats) -> str | None:
        """The part that models the dynamics, if the series has any that linear models miss."""
        able = [n for n in (_SEARCHED, "nearest") if n in alone and _is_nonlinear(alone[n], linear)]
        return max(able, key=lambda name: self.tests[name].valid_steps().mean(), default=None)

    def _weights(self, products: Products, chosen: list[int]) -> Floats:
        weights, names = products.weights(chosen), list(self.tests)
        if len(chosen) == 1 and names[chosen[0]] in ("mean", "persistence"):
            return weights
        plain = [i for i, name in enumerate(names) if name in ("mean", "persistence", "linear")]
        return products.cautious(weights, min(plain, key=lambda i: products.loss([i])))


def _is_nonlinear(squared_errors: Floats, linear: Floats) -> bool:
    linear = np.minimum(linear, 1)
    far_better = (squared_errors < linear * defaults.NONLINEAR_RATIO) & (linear > 0.1)
    return bool(far_better.any() or (linear - squared_errors).max() > defaults.NONLINEAR_SHARE)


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
