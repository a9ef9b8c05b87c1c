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
from echofold.engine.running import Cursor, Runner, blind_head, cursor_at
from echofold.support.arrays import Floats, Integers, Mask
from echofold.support.devices import CPU
from echofold.support.errors import SettingError

_BLOCK_ROWS = 1024
_PLACES_KEPT = 16


class Stretch(NamedTuple):
    """Samples to learn from, in the user's units."""

    samples: Floats
    scaling: Scaling
    usable: Mask  # The samples that may be targets.
    start: Cursor  # The place just before them.


class Block(NamedTuple):
    features: Floats  # With spare columns, so that a readout can put the targets beside them.
    targets: Floats


def stretch_of(record: Floats, scaling: Scaling, network: Network, washout: int) -> Stretch:
    """All of a record but its first sample, which has no past to be predicted from."""
    start = cursor_at(network, scaling.apply(record[0]))
    return Stretch(record[1:], scaling, usable_targets(record, network, washout)[1:], start)


def usable_targets(record: Floats, network: Network, washout: int, settled: bool = False) -> Mask:
    """Samples that were measured, from taps that were measured, once the state has settled."""
    missing = incomplete_rows(record)
    usable = ~missing
    usable[: usable.argmax() + washout * (not settled) + network.reach] = False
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
    """What a network makes of some stretches, and the samples that came next.

    Gaps are crossed on the predictions of `filler`, as they will be in use. The samples that stand
    in for them only carry the state across: they are never targets or taps of an example.
    """

    network: Network
    stretches: Sequence[Stretch]
    variables: int
    washout: int = 0
    noise: float = 0.0
    noise_seed: int = 0
    device: str = CPU  # Where a readout does its arithmetic.
    filler: Head | None = None
    # The place after each block, up to where the latest pass has come. `only` shares the list.
    passed: deque[Cursor] = field(default_factory=lambda: deque(maxlen=_PLACES_KEPT))

    @property
    def count(self) -> int:
        return sum(int(stretch.usable.sum()) for stretch in self.stretches)

    @property
    def has_gaps(self) -> bool:
        return any(np.isnan(stretch.samples.min(initial=0)) for stretch in self.stretches)

    @property
    def need_filler(self) -> bool:
        """Whether what stands in for a gap can reach an example, through the network's memory."""
        return self.network.remembers and self.has_gaps

    def only(self, wanted: Sequence[Mask]) -> Self:
        """Those whose targets are wanted. Each mask ends where its stretch does."""
        stretches = [
            stretch._replace(usable=stretch.usable & mask[len(mask) - len(stretch.usable) :])
            for stretch, mask in zip(self.stretches, wanted, strict=True)
        ]
        return replace(self, stretches=stretches)

    def blocks(self, squares: bool) -> Iterator[Block]:
        rng, head = np.random.default_rng(self.noise_seed), blind_head(self.network, squares)
        width = padded(head.weights.shape[1] + self.variables)
        self.passed.clear()
        for samples, scaling, usable, cursor in self.stretches:
            for start in range(0, len(samples), _BLOCK_ROWS):
                rows = slice(start, start + _BLOCK_ROWS)
                clean = scaling.apply(samples[rows])
                if self.filler is None and np.isnan(clean.min()):
                    clean = scaling.apply(_bridged(samples, start, scaling.centre))
                features = np.empty((len(clean), width))
                active = self.filler if self.filler and np.isnan(clean).any() else head
                limits = scaling.limits(cursor.recent) if active.variables else np.zeros((2, 0))
                heard = self._with_noise(clean, rng)
                bounds = limits[:, : active.variables]
                runner = Runner(self.network, active, bounds, cursor, heard, features)
                cursor = runner.finish().after
                _check_bounded(cursor.state)
                self.passed.append(cursor)
                if usable[rows].any():
                    kept = _as_slice(usable[rows])
                    yield Block(features[kept], clean[kept, : self.variables])

    def hear(self) -> None:
        """Pass over the samples for the sake of `passed` alone."""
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
