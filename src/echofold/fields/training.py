"""Training the readouts of a lattice, in shards that any core or worker can take."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import groupby
from typing import Any, NamedTuple

import numpy as np

from echofold.engine.lattice import Lattice, Tiling
from echofold.engine.network import Network
from echofold.engine.packs import padded
from echofold.engine.running import Runner, empty_head, initial_state
from echofold.fields.loop import FieldLoop, settling
from echofold.fields.units import FieldUnits
from echofold.readouts.regression import Regression
from echofold.readouts.summary import Summary, summary_for
from echofold.support.arrays import Floats, Integers, Mask
from echofold.support.devices import CPU, running_on
from echofold.support.tasks import task_stream

_FEWEST_EXAMPLES = 10
_RUN = 10  # Examples in a row from one patch, for each step that the network takes to settle.
_SHARD_PRODUCTS, _SHARD_VALUES = 20_000_000_000, 4_000_000
_BLOCK_ROWS = 1024


@dataclass(frozen=True, eq=False)
class Design:
    """All of a field model but its readouts."""

    network: Network
    tiling: Tiling
    units: FieldUnits
    penalty: float
    noise: float
    examples: int  # The most for each readout.
    seed: int
    work: float  # The products that it was sized for.


class Shard(NamedTuple):
    """Examples for one readout, as runs of consecutive samples."""

    owner: tuple[int, int]  # The design, and the kind of patch.
    network: Network
    penalty: float
    total: int  # Examples in all of the readout's shards.
    alone: bool
    device: str
    taps: Floats  # (run, step, tap)
    changes: Floats  # (run, step, output)
    usable: Mask  # (run, step)


class _Reduced(NamedTuple):
    owner: tuple[int, int]
    examples: int
    sound: bool
    found: Any  # The readout's weights if the shard was its only one, or else a `Summary`.


def train_all(designs: Sequence[Design], record: Floats, device: str) -> list[FieldLoop | None]:
    """A model for each design, or None where gaps leave too few examples or the state diverges."""
    shards = (s for i, design in enumerate(designs) for s in _shards(i, design, record, device))
    readouts: list[list[Any]] = [[] for _ in designs]
    # A device has room for few shards, and two keep it busy.
    with task_stream(_reduce, shards, math.inf if device == CPU else 2) as results:
        for (owner, _), parts in groupby(results, key=lambda part: part.owner):
            readouts[owner].append(_combined(parts, designs[owner], device))
    return [_closed(*pair) for pair in zip(designs, readouts, strict=True)]


def _closed(design: Design, readouts: list[Floats | None]) -> FieldLoop | None:
    if len(readouts) < len(design.tiling.members) or any(found is None for found in readouts):
        return None
    lattice = Lattice(design.network, design.tiling, np.array(readouts), design.units.limits)
    return FieldLoop(lattice, design.units)


def _combined(parts: Iterator[_Reduced], design: Design, device: str) -> Floats | None:
    _, count, sound, found = next(parts)
    for part in parts:
        found.merge(part.found)
        count, sound = count + part.examples, sound and part.sound
    if count < _FEWEST_EXAMPLES or not sound:
        return None
    if isinstance(found, Summary):
        return Regression(design.network, device=device).solve(found, design.penalty).weights
    return found


def _shards(owner: int, design: Design, record: Floats, device: str) -> Iterator[Shard]:
    """Runs are drawn from all times and from all patches of a kind, and none twice."""
    network, rng = design.network, np.random.default_rng(design.seed)
    room, features = len(record) - network.window - settling(network), network.feature_count(False)
    if room < 1:
        return
    slots = -(-room // (_RUN * settling(network))) if network.remembers else room
    length = room // slots
    # Merging costs as much as a third of `features` more rows.
    affordable = min(_SHARD_PRODUCTS // features**2, _SHARD_VALUES // len(network.taps))
    rows = max(4 * features, affordable)
    for kind, patches in enumerate(design.tiling.members):
        count = min(slots * len(patches), -(-design.examples // length))
        runs = np.sort(rng.choice(slots * len(patches), count, replace=False))
        pieces = np.array_split(runs, np.clip(round(count * length / rows), 1, count))
        for piece in pieces:
            slot, patch = np.divmod(piece, len(patches))
            ends = len(record) - slot * length
            times = ends[:, None] + np.arange(-length - settling(network), 0)
            arrays = _gathered(design, record, times, patches[patch], rng)
            facts = network, design.penalty, count * length, len(pieces) == 1, device
            yield Shard((owner, kind), *facts, *arrays)


def _gathered(
    design: Design, record: Floats, times: Integers, patches: Integers, rng: np.random.Generator
) -> tuple[Floats, Floats, Mask]:
    """The arrays of a shard, for the (run, step) times of its targets."""
    (lags, channels), outputs = design.network.taps.T, design.tiling.cores.shape[1]
    windows, times = design.tiling.windows[patches][:, None], times[..., None]
    taps = design.units.gather(record, times - 1 - lags, windows[..., channels])
    if design.noise:
        present = windows[..., channels] < design.tiling.cells
        taps += design.noise * present * rng.standard_normal(taps.shape)
    changes = design.units.gather(record, times, windows[..., :outputs]) - taps[..., :outputs]
    usable = ~np.isnan(taps.sum(axis=2) + changes.sum(axis=2))
    if design.network.remembers:  # What stood in for a gap lingers in the state.
        for _ in range(3):
            usable[:, 1:] &= usable[:, :-1].copy()
        usable[:, : settling(design.network)] = False
    taps[np.isnan(taps)], changes[~usable] = 0, 0
    return taps, changes, usable


def _reduce(shard: Shard) -> _Reduced:
    features = shard.network.feature_count(False)
    # In standard units, each feature is of about this size.
    kind = summary_for(shard.penalty, energy=features * shard.total)
    summary = kind.empty(features, shard.changes.shape[2])
    (_absorb if shard.device == CPU else _absorb_on_device)(summary, shard)
    count, sound = int(shard.usable.sum()), bool(np.abs(summary.triangle.diagonal()).max() < 1e30)
    found: Any = summary
    if shard.alone and sound:
        found = Regression(shard.network, device=shard.device).solve(summary, shard.penalty).weights
    return _Reduced(shard.owner, count, sound, found)


def _absorb(summary: Summary, shard: Shard) -> None:
    """The runs go end to end, as one series whose channels are the taps."""
    usable, width = shard.usable.ravel(), len(summary.triangle)
    taps, changes = (array.reshape(len(usable), -1) for array in (shard.taps, shard.changes))
    channels = np.arange(taps.shape[1])
    newest = np.column_stack([0 * channels, channels])
    flat = replace(shard.network, taps=newest, channels=len(channels))
    head, state = empty_head(flat, squares=False), initial_state(flat, taps[0])
    for start in range(0, len(taps), _BLOCK_ROWS):
        rows = np.arange(start, min(start + _BLOCK_ROWS, len(taps)))
        block, following = np.empty((len(rows), padded(width))), taps.take(rows + 1, 0, mode="clip")
        state = Runner(flat, head, np.zeros((2, 0)), state, following, block).finish().after
        block[:, summary.features : width] = changes[rows]
        summary.absorb(block[:, :width] if usable[rows].all() else block[usable[rows], :width])


def _absorb_on_device(summary: Summary, shard: Shard) -> None:
    from echofold.engine.accelerated import training_rows
    from echofold.readouts.accelerated import absorb

    # Unused runs round their number up to one of a few shapes, each of which is compiled once.
    spare = -len(shard.taps) % (1 << max(0, len(shard.taps).bit_length() - 3))
    padding = [(0, spare), (0, 0), (0, 0)]
    taps, changes = np.pad(shard.taps, padding), np.pad(shard.changes, padding)
    usable = np.pad(shard.usable[..., None], padding)
    with running_on(shard.device):
        absorb(summary, [training_rows(shard.network, taps, changes, usable)])
