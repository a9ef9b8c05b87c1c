"""The arithmetic of ridge regression: examples into a summary, and a summary into weights."""

from collections.abc import Iterator
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from itertools import chain, islice

import numpy as np

from echofold.engine.network import Head, Network
from echofold.readouts.examples import Examples
from echofold.readouts.summary import Summary, summary_for
from echofold.support.arrays import Floats
from echofold.support.devices import CPU, running_on
from echofold.support.threads import deal, serial_blas

# Below this many features BLAS shares one product poorly among cores, and two summaries that take
# alternate blocks do better. Above it, a second triangle would only cost memory.
_WIDE = 2500


@dataclass(frozen=True, eq=False)
class Regression:
    """`squares` and `direct` are as in `Ridge`."""

    network: Network
    squares: bool = False
    direct: bool = True
    device: str = CPU

    @property
    def width(self) -> int:
        """The features that it reads. Polynomials hold the taps already.

        The newest sample then keeps a weight of exactly 1, whose rounding would bias every step.
        """
        reads_taps = self.direct and not self.network.is_polynomial
        return self._first_tap + len(self.network.taps) * reads_taps

    @property
    def is_wide(self) -> bool:
        """Whether one product or solve can use all cores."""
        return self.width > _WIDE

    def threads(self) -> AbstractContextManager[None]:
        """The context to train in."""
        return nullcontext() if self.is_wide else serial_blas()

    def rows(self, examples: Examples, earlier: Head | None = None) -> Iterator[Floats]:
        """Blocks of [features | targets], less what an `earlier` head or the taps explain."""
        for features, targets in examples.blocks(self.squares):
            if earlier:
                targets = targets - features[:, : earlier.weights.shape[1]] @ earlier.weights.T
            elif self.direct and examples.autoregressive:
                targets = targets - features[:, self._first_tap :][:, : examples.outputs]
            features[:, self.width :][:, : examples.outputs] = targets
            yield features[:, : self.width + examples.outputs]

    def summarise(
        self,
        examples: Examples,
        lowest: float,
        into: Summary | None = None,
        earlier: Head | None = None,
    ) -> Summary:
        """Fold examples into a summary that serves any penalty from `lowest` up, or `into` one."""
        first = list(islice(rest := self.rows(examples, earlier), 1))
        blocks = chain(first, rest)
        if into is None:
            energy = sum(np.einsum("ij,ij", rows, rows) / len(rows) for rows in first)
            into = summary_for(lowest, energy * examples.count).empty(self.width, examples.outputs)
        if self.device != CPU:
            from echofold.readouts import accelerated

            with running_on(self.device):
                accelerated.absorb(into, accelerated.evened(blocks, len(into.triangle)))
        elif self.is_wide:
            deal(blocks, [into.absorb])
        else:
            second = into.empty(self.width, examples.outputs)
            deal(blocks, [into.absorb, second.absorb])
            into.merge(second)
        return into

    def solve(self, summary: Summary, penalty: float, autoregressive: bool = True) -> Head:
        return self.head(self.solution(summary, penalty), autoregressive)

    def head(self, fitted: Floats, autoregressive: bool = True) -> Head:
        """The weights on all features, with what `rows` took from the targets put back."""
        weights = np.zeros((len(fitted), self.network.feature_count(self.squares)))
        weights[:, : fitted.shape[1]] = fitted
        if self.direct and autoregressive:
            weights[:, self._first_tap :][:, : len(weights)] += np.eye(len(weights))
        return Head(weights, bool(self.squares))

    def refined(self, head: Head, examples: Examples, penalty: float) -> Head:
        weights, residuals = head.weights.copy(), self.summarise(examples, penalty, earlier=head)
        weights[:, : self.width] += self.solution(residuals, penalty)
        return Head(weights, head.squares)

    def solution(self, summary: Summary, penalty: float) -> Floats:
        if self.device == CPU:
            return summary.solve(penalty)
        from echofold.readouts import accelerated

        with running_on(self.device):
            return accelerated.solve(summary, penalty)

    @property
    def _first_tap(self) -> int:
        return self.network.constant_feature(self.squares) + 1
