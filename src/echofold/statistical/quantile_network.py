"""A quantile network that corrects the structural model, with one set of weights for all leads.

It sees what a linear Gaussian model cannot use: medians of past cycles, holidays,
and how rough this phase of the season has been. Every feature is free of units.
"""

from dataclasses import dataclass

import numpy as np

from echofold.models.base import Model
from echofold.predictors.quantiles import LEVELS, Probabilistic
from echofold.statistical import structural
from echofold.statistical.features import Past
from echofold.statistical.mlp import Layers, activations, fit_mlp, held_out
from echofold.statistical.structural import Forecasts, StructuralFit
from echofold.support.arrays import Floats, Integers, Singles
from echofold.support.errors import DataError

_Members = tuple[Layers, ...]
_Examples = tuple[Singles, Singles, Integers, Singles]  # Features, errors, times and weights.

_PAIRS = 100_000  # Several leads from each origin of a long record.
_MEMBERS, _SIZES, _STEPS = 3, (64, 64), 2000  # Larger networks did no better.
_JITTER = 0.3  # Noise on the features: pairs overlap so much that they are easy to memorise.


@dataclass(frozen=True, eq=False)
class QuantileNetworkFit(Probabilistic):
    base: StructuralFit
    networks: tuple[_Members, ...]  # For each variable.
    longest: int  # Of the leads seen in training.
    samples: int  # That it learned from.

    @property
    def needs(self) -> int:
        return self.base.needs

    @property
    def cycle(self) -> int:
        return self.base.cycle

    def synchronize(self, record: Floats, origins: Integers) -> Floats:
        return self.base.synchronize(record, origins)

    def predict(self, record: Floats, future: Floats) -> Floats:
        return self.base.one_step(self._at_pairs, record, future)

    def _quantiles(self, state: Floats, future: Floats) -> Floats:
        return self.base.from_windows(self._at_pairs, state, future)

    def _at_pairs(self, record: Floats, origins: Integers, leads: Integers) -> Floats:
        runs = [self.base.filter(record, v, origins, leads) for v in range(len(self.networks))]
        found = []
        for v, (run, members) in enumerate(zip(runs, self.networks, strict=True)):
            x = _features(self.base, runs, v, record, self.longest)
            correction = np.mean([activations(layers, x)[-1] for layers in members], axis=0)
            correction = correction * structural.trust(self.samples, leads)[:, None]
            found.append(run.around(np.sort(self.base.error_quantiles(v, leads) + correction)))
        return np.dstack(found)


@dataclass(eq=False)
class QuantileNetwork(Model):
    effort: float = 1.0

    def train(self, records: list[Floats], variables: int) -> QuantileNetworkFit:
        records, share = structural.newest(records), min(self.effort, 4) ** 0.5
        base = structural.fit_structural(records, variables)
        total, longest = sum(map(len, records)), structural.longest_lead(records)
        count = min(int(share * max(_PAIRS // variables, 20_000)), 30 * total)
        parts = [_examples(base, one, longest, 1 + count * len(one) // total) for one in records]
        steps = int(share * max(_STEPS // variables, 500))
        examples = (
            [np.concatenate(a) for a in zip(*own, strict=True)] for own in zip(*parts, strict=True)
        )
        networks = tuple(
            _fit(x, misses, times, weights, steps) for x, misses, times, weights in examples
        )
        return QuantileNetworkFit(base, networks, longest, total)

    def _describe(self) -> str:
        return "a quantile network on a structural model"


def _examples(base: StructuralFit, record: Floats, longest: int, count: int) -> list[_Examples]:
    """The examples of each variable from one record."""
    pairs = structural.draw_pairs(len(record), longest, count)
    cleaned, truths = base.transform.cleaned(record), base.transform.forward(record)
    runs = [base.filter(cleaned, v, *pairs) for v in range(len(base.errors))]
    ends = np.stack([[run.mean, run.mean + run.scale] for run in runs], axis=-1)
    widths = np.diff(base.transform.inverse(ends), axis=0)[0]
    examples = []
    for v, run in enumerate(runs):
        times = run.origins + run.leads - 1
        error = (truths[times, v] - run.mean) / run.scale
        known = np.abs(error) < 1e6
        misses = (error[:, None] - base.error_quantiles(v, run.leads))[known]
        # Halfway between every case counting alike and the CRPS in the data's own units.
        width = widths[known, v] / (widths[known, v].sum() + 1e-300) * known.sum()
        weights = np.sqrt(np.clip(width, 0.05, 10), dtype=np.float32)
        x = _features(base, runs, v, cleaned, longest)[known]
        examples.append((x, misses.astype(np.float32), times[known], weights))
    return examples


def _fit(x: Singles, misses: Singles, times: Integers, weights: Singles, steps: int) -> _Members:
    if len(x) < 50:
        raise DataError("Too few samples for a quantile network.")
    levels = LEVELS.astype(np.float32)

    def pinball(output: Singles, rows: Integers) -> tuple[float, Singles]:
        excess = output - misses[rows]
        slope = ((excess > 0) - levels) * weights[rows, None]
        return np.vdot(slope, excess), slope

    sizes = (*_SIZES, len(LEVELS))
    return tuple(
        fit_mlp(x, held_out(times, m), sizes, pinball, steps, _JITTER, m) for m in range(_MEMBERS)
    )


def _features(
    base: StructuralFit, runs: list[Forecasts], variable: int, record: Floats, longest: int
) -> Singles:
    run, periods = runs[variable], base.periods[variable]
    lead = np.log(np.minimum(run.leads, longest))
    columns = [lead / 2 - 1, *(np.maximum(2 - 2 * np.abs(lead - knot), 0) for knot in range(4))]
    past = Past.of(run, base.window)
    columns += past.recent() + past.surprises()
    for period in periods:
        columns += past.same_phase(period) + past.climate(period)
        if period > periods[0]:
            columns += past.holidays(period, periods[0])
    for other in runs[:8]:
        if other is not run:
            columns += Past.of(other, base.window).surprises()
    centre, spread = base.inputs
    for known in ((record[:, len(runs) :] - centre) / spread).T:
        columns += [known[past.target], known[run.origins - 1]]
    x = np.nan_to_num(np.clip(np.array(columns), -20, 20).astype(np.float32))
    return np.ascontiguousarray(np.arcsinh(x).T)
