"""A hybrid model: the user's physics, and a ridge regression on what it gets wrong."""

from dataclasses import dataclass
from itertools import chain
from typing import Any, NamedTuple

import numpy as np

from echofold.data.scaling import Scaling
from echofold.data.series import lead_in
from echofold.engine.network import Network
from echofold.features.polynomials import Polynomial, product_count
from echofold.features.reservoir import sine_units
from echofold.models.base import Model
from echofold.predictors.hybrid import CorrectionFeatures, HybridLoop, Physics, stepped
from echofold.readouts.penalty import best_penalty
from echofold.readouts.summary import Factor
from echofold.selection.scores import Scores
from echofold.selection.splits import ValidationSet
from echofold.support import checks
from echofold.support.arrays import Floats
from echofold.support.errors import DataError

ALONE, SINES = 0, -1  # In place of a degree: no correction, and one of random Fourier features.
_MOST_SAMPLES, _FEWEST_SAMPLES = 20_000, 8
_MEMORY, _MOST_DEGREE = 6, 8
_MARGIN = 1.0  # Physics holds beyond the range of a short record.


class _Pairs(NamedTuple):
    """The arguments of `CorrectionFeatures.of` for each complete step of some records."""

    now: Floats
    following: Floats
    guess: Floats
    errors: Floats


@dataclass(eq=False, kw_only=True)
class CorrectedPhysics(Model):
    """A search chooses all of these but the physics.

    Args:
        degree: Of the correction's polynomial in the state, or `ALONE` or `SINES`.
        local: With a degree of 1, each variable reads only its own features, which few samples
            can determine.
        second_order: Take two more steps of the physics for each, as features.
        size: The most features.
    """

    physics: Physics = np.asarray
    degree: int = 1
    local: bool = False
    second_order: bool = False
    memory: int = 0
    size: int = 240
    random_state: int | None = None

    def train(self, records: list[Floats], variables: int) -> HybridLoop:
        return self._trained(records, variables)[0]

    def _tune(self, validation: ValidationSet) -> tuple[Model, Scores]:
        """The simplest corrections meet those that are best one step ahead, in closed loop."""
        records, variables = validation.training(), len(validation.deviations)
        factors = 2 * records[0].shape[1] - variables
        degrees = [d for d in range(2, _MOST_DEGREE + 1) if product_count(factors, d) <= self.size]
        richer = [{"degree": d} for d in dict.fromkeys([*degrees[:2], *degrees[-1:], SINES])]
        groups: list[list[dict[str, Any]]] = [
            [{"degree": ALONE, "second_order": False}],
            [{"local": True}, {"local": True, "second_order": False}],
            [{}, {"second_order": False}],
            richer,
        ]
        if _are_noisy(records, self.physics, variables):
            groups.append([own | {"memory": _MEMORY} for own in chain(*groups[1:])])
        plain, tried = self.clone(degree=1, local=False, second_order=True, memory=0), []
        for models in ([plain.clone(**own) for own in group] for group in groups):
            fits = [(model, *model._trained(records, variables)) for model in models]
            model, loop, _ = min(fits, key=lambda fit: fit[2])
            tried.append((model, validation.evaluate(loop)))
        return max(tried, key=lambda trial: trial[1].score)

    def _cost(self, variables: int) -> float:
        # Each step calls Python, which costs as much as a large reservoir.
        return 1000.0**2

    def _describe(self) -> str:
        kinds = {ALONE: "no correction", 1: "a linear correction", SINES: "a correction by sines"}
        return "your physics, with " + kinds.get(self.degree, "a polynomial correction")

    def _trained(self, records: list[Floats], variables: int) -> tuple[HybridLoop, float]:
        """With its squared error one step ahead on the last quarter, which chose the penalty."""
        pairs = _pairs(self.physics, records, variables, self.memory)
        scaling = Scaling.of(records, margin=_MARGIN)
        network, scale = (
            self._network(2 * len(scaling.scale) - variables),
            scaling.scale[:variables],
        )
        rough = _rough(pairs, scaling) if self.second_order else None
        features = CorrectionFeatures(network, scaling, self.memory, rough)
        rows = features.of(self.physics, *pairs)
        targets = (pairs.following[:, :variables] - pairs.guess) / scale
        rows, targets = (own[np.isfinite(rows).all(axis=1)] for own in (rows, targets))
        sizes = np.sqrt((rows**2).sum(axis=0) / max(1, len(rows)))
        # A penalty then falls alike on the physics' steps and errors, however small those are.
        sizes[: network.units + 1], sizes[sizes < 1e-12] = 1, 1
        weights, error = np.zeros((variables, len(sizes))), 0.0
        for own, read in self._regressions(variables, network.units, len(sizes)):
            weights[np.ix_(own, read)], part = _ridge((rows / sizes)[:, read], targets[:, own])
            error += part
        probe = np.array([pairs.now[-1, :variables], pairs.guess[-1]])
        return HybridLoop(features, weights * scale[:, None] / sizes, probe, self.physics), error

    def _regressions(self, variables: int, units: int, width: int) -> list[tuple[Any, Any]]:
        """The variables of each, and the features that they read."""
        if self.degree == ALONE:
            return []
        if not self.local:
            return [(range(variables), range(width))]
        shared = range(variables, units + 1)  # Any known inputs, and the constant.
        blocks = (range(units + 1 + i, width, variables) for i in range(variables))
        return [([i], [i, *shared, *own]) for i, own in enumerate(blocks)]

    def _network(self, factors: int) -> Network:
        sines = sine_units(units=self.size, input_scale=1 / factors**0.5)
        blueprint = (
            sines if self.degree == SINES else Polynomial(degree=max(1, self.degree), taps=1)
        )
        return blueprint.build(factors, 0, checks.generator(self.random_state))


def _rough(pairs: _Pairs, scaling: Scaling) -> Floats:
    now, following, guess = (scaling.apply(own)[:, : pairs.guess.shape[1]].T for own in pairs[:3])
    columns = np.dstack([np.ones_like(now), now, guess - now])
    fits = zip(columns, following - guess, strict=True)
    return np.vstack([_ridge(own, missed[:, None])[0] for own, missed in fits]).T


def _are_noisy(records: list[Floats], physics: Physics, variables: int) -> bool:
    """Noise makes successive errors alternate. Smooth ones would be extrapolated without bound."""
    pairs = _pairs(physics, records, variables, 2)
    changes = np.diff(pairs.errors, axis=1)[:, 0]
    return bool((changes.var(axis=0) > pairs.errors[:, 0].var(axis=0)).mean() >= 0.5)


def _ridge(features: Floats, targets: Floats) -> tuple[Floats, float]:
    """The weights, and the mean squared error on the last quarter when fitted to the rest."""
    summary, held = (Factor.empty(features.shape[1], targets.shape[1]) for _ in range(2))
    early, late = np.split(np.hstack([features, targets]), [len(features) * 3 // 4])
    summary.absorb(early)
    held.absorb(late)
    penalty = best_penalty(lambda p: -held.squared_error(summary.solve(p)))
    error = held.squared_error(summary.solve(penalty)) / max(1, len(late))
    summary.merge(held)
    return summary.solve(penalty), error


def _pairs(physics: Physics, records: list[Floats], variables: int, memory: int) -> _Pairs:
    found = []
    for record in (r[-_MOST_SAMPLES // len(records) :] for r in records if len(r) > 1):
        states, guess = record[:-1, :variables], np.full((len(record) - 1, variables), np.nan)
        if (known := ~np.isnan(states).any(axis=1)).any():
            guess[known] = stepped(physics, states[known])
        errors = np.vstack([np.full(variables, np.nan), record[1:, :variables] - guess])
        pasts = lead_in(errors, np.arange(1, len(record)), memory)
        usable = np.isfinite(errors[1:]).all(axis=1) & np.isfinite(pasts).all(axis=(1, 2))
        found.append([own[usable] for own in (record[:-1], record[1:], guess, pasts)])
    if sum(len(own[0]) for own in found) < _FEWEST_SAMPLES:
        raise DataError(
            "physics has too few steps to learn from. It needs samples in a row with all of their "
            "variables, and must give finite numbers for those."
        )
    return _Pairs(*map(np.concatenate, zip(*found, strict=True)))
