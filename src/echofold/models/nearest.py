"""The analogue baseline: find the most similar segment of the past, and copy what followed it."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from echofold.data.cleaning import interpolated
from echofold.data.scaling import Scaling
from echofold.data.series import lead_in
from echofold.models.base import Model
from echofold.predictors.base import Predictor, Rollout
from echofold.support import checks
from echofold.support.arrays import Floats, Integers, require
from echofold.support.errors import DataError

# The newest this many numbers' worth of windows are searched, so that a lookup has a fixed cost.
_LIBRARY_VALUES = 5_000_000
_DISTANCES_PER_CHUNK = 4_000_000
# A match needs this much after it to copy, or a quarter of its record.
_SEQUEL = 400


@dataclass(frozen=True, eq=False)
class Analogues(Predictor):
    """Records end to end, in standard units."""

    samples: Floats
    stops: Integers  # Where each record ends.
    scaling: Scaling
    variables: int
    window: int
    neighbours: int

    def __post_init__(self) -> None:
        require(self.samples, float, (None, len(self.scaling.centre)))
        require(self.stops, int, (None,), 1, len(self.samples))

    @property
    def needs(self) -> int:
        return self.window

    @cached_property
    def _index(self) -> tuple[Integers, Floats, Floats]:
        """The row after each window that may match, those windows, and half their squared norms."""
        spans = zip(np.r_[0, self.stops[:-1]], self.stops, strict=True)
        ranges = [np.arange(a + self.window, b - min(_SEQUEL, (b - a) // 4)) for a, b in spans]
        rows, channels = np.concatenate(ranges), self.samples.shape[1]
        views = sliding_window_view(self.samples.ravel(), self.window * channels)[::channels]
        windows = views[rows - self.window]
        return rows, windows, np.einsum("ij,ij->i", windows, windows) / 2

    def _matches(self, recent: Floats, count: int) -> Integers:
        """For each window, the rows that follow its nearest ones. Gaps match anything."""
        rows, windows, norms = self._index
        queries, count = recent.reshape(len(recent), -1), min(count, len(rows))
        found = []
        for chunk in np.array_split(queries, 1 + len(queries) * len(rows) // _DISTANCES_PER_CHUNK):
            seen = ~np.isnan(chunk)
            lengths = norms if seen.all() else seen @ windows.T**2 / 2
            distances = lengths - np.where(seen, chunk, 0) @ windows.T
            found.append(np.argpartition(distances, count - 1, axis=1)[:, :count])
        return rows[np.sort(np.concatenate(found))]

    def _copy(self, row: int, steps: int, sequels: dict[int, int]) -> Floats:
        """From `row` on. At the end of a record, go on from the best match to that end."""
        pieces = []
        while steps:
            stop = int(self.stops[np.searchsorted(self.stops, row, side="right")])
            pieces.append(self.samples[row : min(stop, row + steps), : self.variables])
            steps -= len(pieces[-1])
            if steps and stop not in sequels:
                end = self.samples[None, stop - self.window : stop]
                sequels[stop] = self._matches(end, 1)[0, 0]
            row = sequels.get(stop, stop)
        return np.concatenate(pieces)

    def synchronize(self, record: Floats, origins: Integers) -> Floats:
        return self.scaling.apply(lead_in(record, origins, self.window))

    def roll(self, state: Floats, future: Floats) -> Rollout:
        steps, sequels = future.shape[1], dict[int, int]()
        matches = self._matches(state, self.neighbours)
        copies = [sum(self._copy(r, steps, sequels) for r in rows) / len(rows) for rows in matches]
        return Rollout.stable(self.scaling.undo(np.array(copies)))

    def advance(self, state: Floats, samples: Floats) -> Floats:
        return np.vstack([state[0], self.scaling.apply(samples)])[None, -self.window :]

    def predict(self, record: Floats, future: Floats) -> Floats:
        recent = self.synchronize(record, np.arange(1, len(record) + 1))
        following = self.samples[self._matches(recent, self.neighbours), : self.variables]
        return self.scaling.undo(following.mean(axis=1))


@dataclass(eq=False)
class NearestWindow(Model):
    """Copies what followed the segment of training data most like the last `window` samples.

    With more than one of `neighbours`, it averages that many copies. A saved model holds the data.
    This is Lorenz's method of analogues.

    Example:
        >>> import numpy as np, echofold as ef
        >>> ef.NearestWindow(window=4).fit(np.tile([1.0, 5.0, 2.0], 20)).forecast(3).round(3)
        array([1., 5., 2.])
    """

    window: int = 24
    neighbours: int = 1

    def train(self, records: list[Floats], variables: int) -> Analogues:
        longest = max(map(len, records))
        if longest < 4:
            raise DataError(f"Too few samples: {longest}, where copying needs 4. Give more.")
        window = min(checks.whole("window", self.window, 1, 10_000), longest // 4)
        room = max(4 * window, _LIBRARY_VALUES // (window * records[0].shape[1]))
        scaling, kept = Scaling.of(records), list[Floats]()
        for record in reversed(records):
            if min(room, len(record)) >= 2 * window:
                kept.insert(0, np.nan_to_num(interpolated(scaling.apply(record[-room:]))))
                room -= len(kept[0])
        stops = np.cumsum([len(record) for record in kept])
        neighbours = checks.whole("neighbours", self.neighbours, 1, 10_000)
        return Analogues(np.concatenate(kept), stops, scaling, variables, window, neighbours)

    def _describe(self) -> str:
        return f"the nearest past windows of {self.window} samples"
