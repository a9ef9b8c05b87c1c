"""The ridge readout."""

from collections.abc import Iterator
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from itertools import chain, islice

import numpy as np

from echofold.engine.network import Head, Network
from echofold.readouts.examples import Examples
from echofold.readouts.summary import Summary, summary_for
from echofold.support import checks, limits
from echofold.support.arrays import Floats
from echofold.support.devices import CPU, running_on
from echofold.support.settings import Settings
from echofold.support.threads import deal, serial_blas

# Below this many features BLAS shares one product poorly among cores, and two summaries that take
# alternate blocks do better. Above it, a second triangle would only cost memory.
_WIDE = 2500


@dataclass(eq=False, kw_only=True)
class Ridge(Settings):
    """A linear map from the states and a constant to the next sample.

    Args:
        penalty: The weight of the squared coefficients beside the summed squared error. None
            takes the one that forecasts the last fifth of the data best when trained on the rest.
        squares: Read the squared states too.
        direct: Read the taps too, and predict the change from the newest sample.
        refine: Fit the residuals in a second pass, and add that. It removes the solver's own
            rounding, which matters only on data that are exact to about 13 digits.
    """

    penalty: float | None = None
    squares: bool = True
    direct: bool = False
    refine: bool = False

    def check(self, units: int) -> None:
        """Refuse bad settings before any work is done."""
        if self.penalty is not None:
            checks.number("penalty", self.penalty, 0)
        checks.flag("direct", self.direct)
        checks.flag("refine", self.refine)
        most = limits.FEATURES // (1 + checks.flag("squares", self.squares))
        checks.whole(f"With squares={self.squares}, units", units, 0, most)

    def threads(self, network: Network) -> AbstractContextManager[None]:
        """The context to train in."""
        return nullcontext() if self.is_wide(network) else serial_blas()

    def is_wide(self, network: Network) -> bool:
        """Whether one product or solve can use all cores."""
        return self._width(network) > _WIDE

    def summarise(self, examples: Examples, lowest: float, into: Summary | None = None) -> Summary:
        """Fold examples into a summary that serves any penalty from `lowest` up, or `into` one."""
        return self._fold(examples, self.rows(examples), lowest, into)

    def refined(self, head: Head, examples: Examples, penalty: float) -> Head:
        weights = head.weights.copy()
        residuals = self._fold(examples, self.rows(examples, head), penalty, None)
        weights[:, : residuals.features] += _solution(residuals, penalty, examples.device)
        return Head(weights, head.squares)

    def rows(self, examples: Examples, earlier: Head | None = None) -> Iterator[Floats]:
        """Blocks of [features | targets], less what an `earlier` head or the taps explain."""
        width, variables = self._width(examples.network), examples.variables
        newest = examples.network.constant_feature(self.squares) + 1
        for features, targets in examples.blocks(self.squares):
            if earlier:
                targets = targets - features[:, : earlier.weights.shape[1]] @ earlier.weights.T
            elif self.direct:
                targets = targets - features[:, newest : newest + variables]
            features[:, width : width + variables] = targets
            yield features[:, : width + variables]

    def _fold(
        self, examples: Examples, blocks: Iterator[Floats], lowest: float, into: Summary | None
    ) -> Summary:
        width, first = self._width(examples.network), list(islice(blocks, 1))
        if into is None:
            energy = sum(np.einsum("ij,ij", rows, rows) / len(rows) for rows in first)
            into = summary_for(lowest, energy * examples.count).empty(width, examples.variables)
        if examples.device != CPU:
            from echofold.readouts import accelerated

            with running_on(examples.device):
                tall = accelerated.evened(chain(first, blocks), len(into.triangle))
                accelerated.absorb(into, tall)
        elif self.is_wide(examples.network):
            deal(chain(first, blocks), [into.absorb])
        else:
            second = into.empty(width, examples.variables)
            deal(chain(first, blocks), [into.absorb, second.absorb])
            into.merge(second)
        return into

    def solve(self, summary: Summary, network: Network, penalty: float, device: str = CPU) -> Head:
        fitted = _solution(summary, penalty, device)
        weights = np.zeros((len(fitted), network.feature_count(self.squares)))
        weights[:, : summary.features] = fitted
        if self.direct:
            newest = network.constant_feature(self.squares) + 1
            weights[:, newest : newest + len(weights)] += np.eye(len(weights))
        return Head(weights, bool(self.squares))

    def _width(self, network: Network) -> int:
        if self.direct:
            return network.feature_count(self.squares)
        return network.constant_feature(self.squares) + 1


def _solution(summary: Summary, penalty: float, device: str) -> Floats:
    if device == CPU:
        return summary.solve(penalty)
    from echofold.readouts import accelerated

    with running_on(device):
        return accelerated.solve(summary, penalty)
