"""Ridge regression on features × products of parameters, from one summary of each run.

The parameters are constant within a run, so its summary of the plain features is all that any
polynomial, any penalty and any choice of runs needs.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import combinations_with_replacement
from typing import Self

import numpy as np

from echofold.engine.network import Head
from echofold.predictors.closed_loop import ClosedLoop
from echofold.predictors.parametric import LoopFamily, ParameterTerms
from echofold.readouts.examples import Examples
from echofold.readouts.regression import Regression
from echofold.readouts.summary import Factor, Summary
from echofold.support.arrays import Floats

# The size of a parameter at the ends of its range, on a line and on a curve. It is small so that a
# penalty falls harder on higher powers, and the runs share what they know of the lower ones.
_REACH = 0.3, 0.03


def parameter_terms(values: Floats, order: int) -> ParameterTerms:
    """Up to this degree, or the highest that the (run, parameter) values determine."""
    low, high = values.min(axis=0), values.max(axis=0)
    varied, distinct = np.flatnonzero(high > low), len(np.unique(values, axis=0))
    powers = [np.zeros(len(low), int)]
    for degree in range(1, order + 1):
        products = combinations_with_replacement(varied, degree)
        more = [np.bincount(product, minlength=len(low)) for product in products]
        if degree > 1 and len(powers) + len(more) > distinct:
            break
        powers += more
    scale = np.where(high > low, (high - low) / 2 / _REACH[order > 1], 1)
    return ParameterTerms((low + high) / 2, scale, np.array(powers))


@dataclass(frozen=True, eq=False)
class Runs:
    """The summaries of a network's examples, one for each run."""

    regression: Regression
    blank: ClosedLoop
    values: Floats  # (run, parameter)
    summaries: Sequence[Summary]

    @classmethod
    def of(cls, examples: Examples, values: Floats, direct: bool) -> Self:
        regression, summaries = Regression(examples.network, False, direct), []
        for segment in examples.segments:
            summary = Factor.empty(regression.width, examples.variables)
            for rows in regression.rows(replace(examples, segments=[segment])):
                summary.absorb(rows)
            summaries.append(summary)
        blank = examples.close(regression.head(np.zeros((examples.variables, regression.width))))
        return cls(regression, blank, values, summaries)

    def without(self, value: Floats) -> Self:
        kept = np.flatnonzero((self.values != value).any(axis=1)).tolist()
        return replace(self, values=self.values[kept], summaries=[self.summaries[i] for i in kept])

    def joint(self, order: int) -> "Joint":
        terms, width = parameter_terms(self.values, order), self.regression.width
        summary = Factor.empty(len(terms.powers) * width, self.blank.head.variables)
        for value, own in zip(self.values, self.summaries, strict=True):
            features, targets = np.hsplit(own.triangle, [width])
            summary.absorb(np.hstack([np.kron(terms.at(value), features), targets]))
        return Joint(self, terms, summary)


@dataclass(frozen=True, eq=False)
class Joint:
    """One summary of some runs, for one set of terms."""

    runs: Runs
    terms: ParameterTerms
    summary: Summary

    def solve(self, penalty: float) -> LoopFamily:
        regression, blank = self.runs.regression, self.runs.blank
        blocks = np.hsplit(self.summary.solve(penalty), len(self.terms.powers))
        # What the regression took from the targets goes back into the constant term alone.
        weights = [
            regression.head(own, autoregressive=not i).weights for i, own in enumerate(blocks)
        ]
        middle = replace(blank, head=Head(weights[0], squares=False))
        return LoopFamily(middle, self.terms, np.array(weights))
