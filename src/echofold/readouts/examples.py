"""Training examples, made block by block so that memory does not grow with the series."""

from collections import deque
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple, Self

import numpy as np

from echofold.data.scaling import Scaling
from echofold.data.spooling import incomplete_rows
from echofold.engine.network import Head, Network
from echofold.engine.packs import padded
from echofold.engine.running import Runner, State, empty_head, initial_state
from echofold.support.arrays import Floats, Integers, Mask
from echofold.support.devices import CPU
from echofold.support.errors import SettingError

_BLOCK_ROWS = 1024
_PLACES_KEPT = 16


class Segment(NamedTuple):
    """Samples to learn from, in the user's units."""

    samples: Floats
    scaling: Scaling
    usable: Mask  # The samples that may be targets.
    start: State  # The place just before them.


class Block(NamedTuple):
    features: Floats  # With spare columns, so that a readout can put the targets beside them.
    targets: Floats


def segment_of(record: Floats, scaling: Scaling, network: Network, washout: int) -> Segment:
    """All of a record but its first sample, which has no past to be predicted from."""
    start = initial_state(network, scaling.apply(record[0]))
    return Segment(record[1:], scaling, usable_targets(record, network, washout)[1:], start)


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


def runs_of(mask: Mask) -> Integers:
    """Start and stop of each run of True."""
    return np.flatnonzero(np.diff(mask, prepend=False, append=False)).reshape(-1, 2)


def interpolated(samples: Floats) -> Floats:
    """Straight lines across the gaps."""
    filled, steps = samples.copy(), np.arange(len(samples))
    for channel in filled.T:
        gaps = np.isnan(channel)
        if not gaps.all():
            channel[gaps] = np.interp(steps[gaps], steps[~gaps], channel[~gaps])
    return filled


@dataclass(eq=False)
class Examples:
    """What a network makes of some segments, and the samples that came next.

    Gaps are crossed on the predictions of `filler`, as they will be in use. The samples that stand
    in for them only carry the state across: they are never targets or taps of an example.
    """

    network: Network
    segments: Sequence[Segment]
    variables: int
    washout: int = 0
    noise: float = 0.0
    noise_seed: int = 0
    device: str = CPU  # Where a readout does its arithmetic.
    filler: Head | None = None
    # The place after each block, up to where the latest pass has come. `only` shares the list.
    states: deque[State] = field(default_factory=lambda: deque(maxlen=_PLACES_KEPT))

    @property
    def count(self) -> int:
        return sum(int(segment.usable.sum()) for segment in self.segments)

    @property
    def has_gaps(self) -> bool:
        return any(np.isnan(segment.samples.min(initial=0)) for segment in self.segments)

    @property
    def need_filler(self) -> bool:
        """Whether what stands in for a gap can reach an example, through the network's memory."""
        return self.network.remembers and self.has_gaps

    def only(self, wanted: Sequence[Mask]) -> Self:
        """Those whose targets are wanted. Each mask ends where its segment does."""
        segments = [
            segment._replace(usable=segment.usable & mask[len(mask) - len(segment.usable) :])
            for segment, mask in zip(self.segments, wanted, strict=True)
        ]
        return replace(self, segments=segments)

    def blocks(self, squares: bool) -> Iterator[Block]:
        rng, head = np.random.default_rng(self.noise_seed), empty_head(self.network, squares)
        width = padded(head.weights.shape[1] + self.variables)
        self.states.clear()
        for samples, scaling, usable, state in self.segments:
            for start in range(0, len(samples), _BLOCK_ROWS):
                rows = slice(start, start + _BLOCK_ROWS)
                clean = scaling.apply(samples[rows])
                if self.filler is None and np.isnan(clean.min()):
                    clean = scaling.apply(_bridged(samples, start, scaling.centre))
                features = np.empty((len(clean), width))
                active = self.filler if self.filler and np.isnan(clean).any() else head
                limits = scaling.limits(state.recent) if active.variables else np.zeros((2, 0))
                received = self._with_noise(clean, rng)
                bounds = limits[:, : active.variables]
                runner = Runner(self.network, active, bounds, state, received, features)
                state = runner.finish().after
                _check_bounded(state.units)
                self.states.append(state)
                if usable[rows].any():
                    kept = _as_slice(usable[rows])
                    yield Block(features[kept], clean[kept, : self.variables])

    def drive(self) -> None:
        """Pass over the samples for the sake of `states` alone."""
        deque(self.blocks(bool(self.filler and self.filler.squares)), maxlen=0)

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


def _check_bounded(state: Floats) -> None:
    if not np.abs(state).max(initial=0) < 1e30:
        raise SettingError(
            "The reservoir's state grew without bound. Linear and relu units need a "
            "spectral_radius below 1 and data of moderate size: lower it, or keep standardize=True."
        )
