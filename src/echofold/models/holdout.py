"""Samples kept out of training, and closed-loop skill on them."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np

from echofold.models.base import Locator, Predictor, Rollout
from echofold.support.arrays import Floats, Integers, Mask

_RUNAWAY_COST = 1.0
_NO_FLOOR = 1e-34

# Skill above this is reached only on data that are nearly free of noise.
CLEAN_SKILL = 12.0
# The skill of a model that could not be fitted.
FAILED = -1e3


class Span(NamedTuple):
    """Rows `start` to `stop` of one of several records."""

    record: int
    start: int
    stop: int


def spans_between(records: Sequence[Floats], first: float, last: float, skip: int) -> list[Span]:
    """The rows between two shares of all the records end to end, less `skip` at each start."""
    lengths = [max(0, len(record) - skip) for record in records]
    start, stop = round(first * sum(lengths)), round(last * sum(lengths))
    spans = []
    for i, length in enumerate(lengths):
        if max(start, 0) < min(stop, length):
            spans.append(Span(i, skip + max(start, 0), skip + min(stop, length)))
        start, stop = start - length, stop - length
    return spans


def outside(records: Sequence[Floats], spans: Sequence[Span]) -> list[Floats]:
    """What is left of the records without these spans, of which each may have one."""
    cuts = {span.record: span for span in spans}
    pieces = []
    for i, record in enumerate(records):
        pieces += [record[: cuts[i].start], record[cuts[i].stop :]] if i in cuts else [record]
    return [piece for piece in pieces if len(piece)]


@dataclass(frozen=True, eq=False)
class Holdout:
    """Forecast origins within some spans, and what followed each to the end of its span."""

    records: Sequence[Floats]
    spans: Sequence[Span]
    origins: dict[int, Integers]  # By record, in order.
    truth: Floats  # (origin, step, variable), NaN in gaps and past the span.
    future: Floats  # What a predictor is told of the same steps.
    floor: float = _NO_FLOOR  # Squared errors below this earn no more skill.

    @classmethod
    def of(
        cls, records: Sequence[Floats], variables: int, spans: list[Span], count: int, horizon: int
    ) -> Self:
        """Up to `count` evenly spread origins, each with room for much of the horizon."""
        spans = sorted(spans)
        rooms = np.array(
            [max(s.stop - s.start - horizon, (s.stop - s.start) // 2) + 1 for s in spans]
        )
        picks = np.unique(np.linspace(0, rooms.sum() - 1, count).round().astype(int))
        owners = np.searchsorted(rooms.cumsum(), picks, side="right")
        starts = picks - (rooms.cumsum() - rooms)[owners] + np.array(spans)[owners, 1]
        future = np.empty((len(starts), horizon, records[0].shape[1]))
        truth = np.full((len(starts), horizon, variables), np.nan)
        for i, (owner, start) in enumerate(zip(owners, starts, strict=True)):
            record, _, stop = spans[owner]
            future[i] = records[record][
                np.arange(start, start + horizon).clip(max=len(records[record]) - 1)
            ]
            truth[i, : stop - start] = future[i, : stop - start, :variables]
        future[..., :variables] = np.nan
        homes = np.array(spans)[owners, 0]
        origins = {int(home): starts[homes == home] for home in np.unique(homes)}
        return cls(records, spans, origins, truth, future)

    def held(self) -> list[Mask]:
        """For each record, which samples are kept out."""
        masks = [np.zeros(len(record), bool) for record in self.records]
        for record, start, stop in self.spans:
            masks[record][start:stop] = True
        return masks

    def kept(self) -> list[Mask]:
        """The others, which may be trained on."""
        return [~mask for mask in self.held()]

    def synchronize(self, predictor: Locator) -> Any:
        parts = [
            predictor.synchronize(self.records[i], starts) for i, starts in self.origins.items()
        ]
        return _concatenated(parts)

    def forecast(self, predictor: Predictor) -> Rollout:
        return predictor.roll(self.synchronize(predictor), self.future)

    def skill(self, forecast: Rollout, scale: Floats) -> float:
        return skill_of(forecast, self.truth, scale, self.floor)


def skill_of(forecast: Rollout, truth: Floats, scale: Floats, floor: float = _NO_FLOOR) -> float:
    """Minus the log of the mean squared error so far, averaged over origins and lead times.

    In chaos, errors grow exponentially, so this rises with the valid time even where the horizon is
    too short to show it. A forecast as good as the mean scores about 0, and each one that runs away
    costs extra, so that a good start does not hide a bad end.
    """
    horizon, ones = truth.shape[1], np.ones(truth.shape[2])
    errors = ((forecast.values - truth) / np.tile(scale, (horizon, 1))) ** 2
    known = ~np.isnan(errors)
    counts = known @ ones
    totals = np.cumsum(np.where(known, errors, 0) @ ones, axis=1)[counts > 0]
    logs = np.log(totals / np.cumsum(counts, axis=1)[counts > 0] + floor)
    runaways = np.mean(forecast.stable_steps < horizon)
    return float(-logs.sum() / max(logs.size, 1) - _RUNAWAY_COST * runaways)


def _concatenated(parts: Sequence[Any]) -> Any:
    """Places are arrays with a row for each origin, or tuples of such."""
    if isinstance(parts[0], np.ndarray):
        return np.concatenate(parts)
    return getattr(parts[0], "_make", tuple)(map(_concatenated, zip(*parts, strict=True)))
