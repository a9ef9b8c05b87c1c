"""Training examples, made block by block so that memory does not grow with the series."""

from collections import deque
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import groupby
from typing import NamedTuple, Self

import numpy as np

from echofold.data.cleaning import interpolated, runs_of
from echofold.data.scaling import Scaling
from echofold.data.spooling import incomplete_rows
from echofold.engine.network import Head, Network
from echofold.engine.packs import padded
from echofold.engine.running import (
    Runner,
    State,
    check_bounded,
    empty_head,
    empty_states,
    initial_state,
    stacked,
)
from echofold.predictors.closed_loop import ClosedLoop
from echofold.support.arrays import Floats, Mask
from echofold.support.devices import CPU

_BLOCK_ROWS = 1024
_STATES_KEPT = 16


class Segment(NamedTuple):
    """An unbroken record to learn from, in the user's units."""

    record: Floats
    scaling: Scaling
    usable: Mask  # Of its last samples, those that may be predicted. `start` has seen the others.
    start: State
    targets: Floats | None = None  # A row for each of those samples. None is the sample itself.
    system: int = 0

    def tail(self, rows: np.ndarray) -> np.ndarray:
        """Of rows that end where the record does, those that line up with `usable`."""
        return rows[len(rows) - len(self.usable) :]


class Block(NamedTuple):
    features: Floats  # With spare columns, so that a readout can put the targets beside them.
    targets: Floats


def segment_of(record: Floats, scaling: Scaling, network: Network, washout: int) -> Segment:
    """All of a record but its first sample, which has no past to be predicted from."""
    start = initial_state(network, scaling.apply(record[0]))
    return Segment(record, scaling, usable_targets(record, network, washout)[1:], start)


def usable_targets(record: Floats, network: Network, washout: int, settled: bool = False) -> Mask:
    """Samples that were measured, from taps that were measured, once the state has settled."""
    missing = incomplete_rows(record)
    usable = ~missing
    usable[: usable.argmax() + washout * (not settled) + network.window] = False
    if missing.any():
        for lag in np.unique(network.taps[:, 0].clip(0)) + 1:
            usable[lag:] &= ~missing[:-lag]
        # The state remembers a gap for about as long as it lasted.
        for start, stop in runs_of(missing):
            usable[stop : stop + min(washout, stop - start)] = False
    return usable


@dataclass(eq=False)
class Examples:
    """What a network makes of some segments under teacher forcing, and the targets for that.

    Gaps are crossed on the predictions of `filler`, as they will be in use. The samples that stand
    in for them only carry the state across: they are never targets or taps of an example.
    """

    network: Network
    segments: Sequence[Segment]
    variables: int
    washout: int = 0
    noise: float = 0.0
    seed: int = 0
    device: str = CPU  # Where a readout does its arithmetic.
    filler: Head | None = None
    # Multiples of the one-step error to try as the training noise in any case. None fixes `noise`.
    noise_factors: tuple[float, ...] | None = None
    # The state after each block, up to where the latest pass has come. Copies share the list.
    states: deque[State] = field(default_factory=lambda: deque(maxlen=_STATES_KEPT))

    @property
    def count(self) -> int:
        return sum(int(segment.usable.sum()) for segment in self.segments)

    @property
    def records(self) -> list[Floats]:
        return [segment.record for segment in self.segments]

    @property
    def autoregressive(self) -> bool:
        """Whether the target is the next sample, so that predictions can be fed back."""
        return self.segments[0].targets is None

    @property
    def outputs(self) -> int:
        targets = self.segments[0].targets
        return self.variables if targets is None else targets.shape[1]

    @property
    def has_gaps(self) -> bool:
        return any(np.isnan(record.min(initial=0)) for record in self.records)

    @property
    def need_filler(self) -> bool:
        """Whether predictions that stand in for a gap can reach an example, through memory."""
        return self.autoregressive and self.network.remembers and self.has_gaps

    def only(self, wanted: Sequence[Mask]) -> Self:
        """Those whose samples are wanted. Each mask ends where its segment does."""
        pairs = zip(self.segments, wanted, strict=True)
        segments = [own._replace(usable=own.usable & own.tail(mask)) for own, mask in pairs]
        return replace(self, segments=segments)

    def with_targets(self, targets: Sequence[Floats]) -> Self:
        """With row t of each (time, target) array in place of sample t. Rows with NaN are left out.

        So the next H samples, another series and a one-hot label are all the same problem.
        """
        pairs = zip(self.segments, targets, strict=True)
        segments = [segment._replace(targets=segment.tail(own)) for segment, own in pairs]
        return replace(self, segments=segments).only([~incomplete_rows(own) for own in targets])

    def by_system(self) -> list[Self]:
        groups = (list(own) for _, own in groupby(self.segments, key=lambda s: s.system))
        return [replace(self, segments=own, states=deque(maxlen=_STATES_KEPT)) for own in groups]

    def close(self, head: Head) -> ClosedLoop:
        """The closed-loop model of weights that were trained on these examples."""
        scaling = self.segments[0].scaling
        restarts = stacked(self.states) if self.states else empty_states(self.network)
        return ClosedLoop(self.network, head, scaling, self.washout, restarts)

    def arrays(self, squares: bool) -> Block:
        """All features and targets at once, with no spare columns."""
        features, targets = map(np.vstack, zip(*self.blocks(squares), strict=True))
        return Block(features[:, : self.network.feature_count(squares)], targets)

    def blocks(self, squares: bool) -> Iterator[Block]:
        rng, head = np.random.default_rng(self.seed), empty_head(self.network, squares)
        width = padded(head.weights.shape[1] + self.outputs)
        self.states.clear()
        for record, scaling, usable, state, targets, _ in self.segments:
            samples = record[len(record) - len(usable) :]
            for start in range(0, len(samples), _BLOCK_ROWS):
                rows = slice(start, start + _BLOCK_ROWS)
                clean = scaling.apply(samples[rows])
                if self.filler is None and np.isnan(clean.min()):
                    clean = scaling.apply(_bridged(samples, start, scaling.centre))
                features = np.empty((len(clean), width))
                active = self.filler if self.filler and np.isnan(clean).any() else head
                limits = scaling.limits(state.recent) if active.variables else np.zeros((2, 0))
                noisy, bounds = self._with_noise(clean, rng), limits[:, : active.variables]
                state = Runner(self.network, active, bounds, state, noisy, features).finish().after
                check_bounded(state.units)
                self.states.append(state)
                if usable[rows].any():
                    kept = _as_slice(usable[rows])
                    wanted = clean[:, : self.variables] if targets is None else targets[rows]
                    yield Block(features[kept], wanted[kept])

    def _with_noise(self, samples: Floats, rng: np.random.Generator) -> Floats:
        if not self.noise:
            return samples
        noisy = samples.copy()
        noisy[:, : self.variables] += rng.normal(0, self.noise, (len(samples), self.variables))
        return noisy


def _bridged(samples: Floats, start: int, fallback: Floats) -> Floats:
    """One block, with straight lines across its gaps to samples up to a block away."""
    before = min(start, _BLOCK_ROWS)
    block = interpolated(samples[start - before : start + 2 * _BLOCK_ROWS])[before:][:_BLOCK_ROWS]
    return np.where(np.isnan(block), fallback, block)


def _as_slice(mask: Mask) -> Mask | slice:
    """A slice where one will do, since it selects rows without copying them."""
    first = mask.argmax()
    return slice(first, None) if mask[first:].all() else mask
