"""One step of any reservoir and its readout.

All values of a run live in one `memory` array: the previous state, then the features (new state,
squares, 1, taps). A 1-D memory holds one run, and a pack is eight of its units. A 2-D memory
holds eight runs side by side, and a pack is one unit in all of them. The same lines serve both,
in the same order of operations, so a forecast has the same bits alone as in a batch.
"""

from echofold.engine import packs
from echofold.engine.activations import PRODUCT, TABULATED, activate, look_up
from echofold.engine.compiling import inlined
from echofold.engine.network import Tiles
from echofold.engine.packs import LANES, Pack, accumulators, fma, load, repeat, spread, store
from echofold.support.arrays import Floats, Integers


@inlined
def runs_in(memory: Floats) -> int:
    """1 or LANES, known when compiling."""
    return LANES if memory.ndim == 2 else 1


@inlined
def _of_units(memory: Floats, parameters: Floats, at: int) -> Pack:
    """A parameter of the pack's units."""
    return repeat(parameters, at) if memory.ndim == 2 else load(parameters, at)


@inlined
def _of_runs(memory: Floats, values: Floats, at: int) -> Pack:
    """A value that all units of a run share."""
    return load(values, at * LANES) if memory.ndim == 2 else repeat(values, at)


@inlined
def _of_sources(memory: Floats, sources: Integers, at: int) -> Pack:
    """The state at the far end of a link."""
    if memory.ndim == 2:
        return load(memory, sources[at] * LANES)
    return packs.gather(memory, sources, at)


@inlined
def advance(tiles: Tiles, memory: Floats, taps: Floats) -> None:
    """Compute the new state from the previous one and the tapped inputs."""
    for group in range(len(tiles.groups)):
        first, last = tiles.groups[group, 0], tiles.groups[group, 1]
        # Two short loops keep more independent work in the processor's view than one long one.
        for tile in range(first, last):
            _sum_inputs(tiles, tile, memory, taps, tiles.groups[group, 4] == PRODUCT)
        _activate(tiles, group, memory)


@inlined
def _sum_inputs(tiles: Tiles, tile: int, memory: Floats, taps: Floats, product: bool) -> None:
    runs, width = runs_in(memory), tiles.dense.shape[1]
    totals = accumulators()  # A tile is one pack in a single run, and eight in a batch.
    for pack in range(runs):
        totals[pack] = _of_units(memory, tiles.dense, tile * width * LANES + pack)
    for tap in range(width - 1):
        received = _of_runs(memory, taps, tap)
        for pack in range(runs):
            weight = _of_units(memory, tiles.dense, (tile * width + 1 + tap) * LANES + pack)
            totals[pack] = fma(weight, received, totals[pack])
    first, last = tiles.table[tile, 1], tiles.table[tile, 2]
    if product and first < last:
        for pack in range(runs):
            factor = _of_sources(memory, tiles.link_sources, first * LANES + pack)
            totals[pack] = totals[pack] * factor
        first = last
    for row in range(first, last):
        for pack in range(runs):
            weight = _of_units(memory, tiles.link_weights, row * LANES + pack)
            received = _of_sources(memory, tiles.link_sources, row * LANES + pack)
            totals[pack] = fma(weight, received, totals[pack])
    # A short tile spills into the next group's units, which are written after it.
    first = tiles.state_size + tiles.table[tile, 0]
    for pack in range(runs):
        store(memory, (first + pack) * runs, totals[pack])


@inlined
def _activate(tiles: Tiles, group: int, memory: Floats) -> None:
    runs, activation = runs_in(memory), tiles.groups[group, 4]
    if activation >= TABULATED:
        first, stop = tiles.groups[group, 2], tiles.groups[group, 3]
        for at in range((tiles.state_size + first) * runs, (tiles.state_size + stop) * runs):
            memory.flat[at] = look_up(tiles.curves, activation - TABULATED, memory.flat[at])
    for unit in range(tiles.groups[group, 2], tiles.groups[group, 3], LANES // runs):
        old, new = unit * runs, (tiles.state_size + unit) * runs
        leak = _of_units(memory, tiles.leak, unit)
        kept = (1.0 - leak) * load(memory, old)
        store(memory, new, fma(leak, activate(load(memory, new), activation), kept))


@inlined
def finish_features(tiles: Tiles, memory: Floats, taps: Floats, squares: bool) -> int:
    """Keep the new state for the next step and complete the features. Returns where they start."""
    runs, new = runs_in(memory), tiles.state_size
    for at in range(0, tiles.units * runs, LANES):
        store(memory, at, load(memory, new * runs + at))
    end = new + tiles.units
    if squares:
        for at in range(0, (tiles.units - tiles.hidden) * runs, LANES):
            state = load(memory, tiles.hidden * runs + at)
            store(memory, end * runs + at, state * state)
        end += tiles.units - tiles.hidden
    store(memory, end * runs, spread(1.0))
    for at in range(0, len(tiles.tap_offsets) * runs, LANES):
        store(memory, (end + 1) * runs + at, load(taps, at))
    return new + tiles.hidden


@inlined
def multiply(matrix: Floats, memory: Floats, start: int, out: Floats) -> None:
    """out = matrix · memory[start:], as eight interleaved sums that are added at the end."""
    runs, (rows, width) = runs_in(memory), matrix.shape
    sums = accumulators()
    for row in range(rows):
        for pack in range(runs):
            sums[pack] = spread(0.0)
        for at in range(0, width, LANES):
            for pack in range(runs):
                weight = _of_units(memory, matrix, row * width + at + pack)
                sums[pack] = fma(weight, load(memory, (start + at + pack) * runs), sums[pack])
        total = _partial_sum(memory, sums, 0)
        for part in range(1, LANES):
            total = total + _partial_sum(memory, sums, part)
        store(out, row * runs, total)


@inlined
def _partial_sum(memory: Floats, sums: Pack, part: int) -> Pack:
    return sums[part] if memory.ndim == 2 else spread(packs.lane(sums[0], part))
