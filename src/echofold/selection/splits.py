"""The rolling-origin splitter: samples kept out of training, and forecasts from within them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Self

import numpy as np

from echofold.data.series import lead_in
from echofold.predictors.base import Predictor, Rollout, concatenated
from echofold.selection.scores import Backtest, Scores, log_error
from echofold.support.arrays import Floats, Integers, Mask

Records = Sequence[Floats]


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


def longest(spans: Sequence[Span]) -> int:
    return max((span.stop - span.start for span in spans), default=0)


def outside(records: Sequence[Floats], spans: Sequence[Span]) -> list[Floats]:
    """What is left of the records without these spans, of which each may have one."""
    cuts = {span.record: span for span in spans}
    pieces = []
    for i, record in enumerate(records):
        pieces += [record[: cuts[i].start], record[cuts[i].stop :]] if i in cuts else [record]
    return [piece for piece in pieces if len(piece)]


def spread_over(records: Sequence[Floats], samples: int, pieces: int = 4) -> list[Floats]:
    """The records, or about this many of their samples, in a few long and evenly spread pieces."""
    if (share := samples / sum(map(len, records))) >= 1:
        return list(records)
    firsts = np.linspace(0, 1 - share / pieces, pieces)
    spans = (span for f in firsts for span in spans_between(records, f, f + share / pieces, 0))
    return [records[record][start:stop] for record, start, stop in spans]


def rolling_origins(spans: Sequence[Span], count: int, steps: int) -> list[Span]:
    """Up to `count` evenly spread forecasts, with room for `steps` or for half of their span."""
    rooms = np.array([max(s.stop - s.start - steps, (s.stop - s.start) // 2) + 1 for s in spans])
    picks = np.unique(np.linspace(0, rooms.sum() - 1, count).round().astype(int))
    owners = np.searchsorted(rooms.cumsum(), picks, side="right")
    offsets = (picks - (rooms.cumsum() - rooms)[owners]).tolist()
    homes = [spans[owner] for owner in owners]
    return [s._replace(start=s.start + offset) for s, offset in zip(homes, offsets, strict=True)]


@dataclass(frozen=True, eq=False)
class ValidationSet:
    """Forecast origins within some spans, and what followed each to the end of its span."""

    records: Sequence[Floats]
    spans: Sequence[Span]
    origins: Mapping[int, Integers]  # By record, in order.
    truth: Floats  # (origin, step, variable), NaN in gaps and past the span.
    inputs: Floats  # (origin, step, input)
    deviations: Floats  # What errors are measured in.
    noise: float = 0.0  # The least one-step error that any model can reach, if that is known.
    divergence_cost: float = 1.0  # Taken from the score of each forecast that diverges.

    @classmethod
    def of(
        cls, records: Records, spans: Sequence[Span], count: int, steps: int, deviations: Floats
    ) -> Self:
        return cls.at(records, spans, rolling_origins(spans, count, steps), steps, deviations)

    @classmethod
    def at(
        cls,
        records: Sequence[Floats],
        spans: Sequence[Span],
        forecasts: Sequence[Span],
        steps: int,
        deviations: Floats,
    ) -> Self:
        """With each of `forecasts` running from an origin to the end of its span."""
        variables = len(deviations)
        rows = np.empty((len(forecasts), steps, records[0].shape[1]))
        for own, (record, start, stop) in zip(rows, forecasts, strict=True):
            own[:] = records[record].take(np.arange(start, start + steps), axis=0, mode="clip")
            own[stop - start :, :variables] = np.nan
        homes, starts, _ = np.transpose(forecasts)
        origins = {int(home): starts[homes == home] for home in np.unique(homes)}
        truth, inputs = np.dsplit(rows, [variables])
        return cls(records, spans, origins, truth, inputs, deviations)

    @property
    def steps(self) -> int:
        return self.truth.shape[1]

    def compact(self, lead: int) -> Self:
        """With only `lead` samples before each origin, and so small enough to send to a worker.

        Its spans then only say how many samples were held out.
        """
        pasts = np.concatenate([lead_in(self.records[i], o, lead) for i, o in self.origins.items()])
        origins = {0: lead * np.arange(1, len(pasts) + 1)}
        return replace(self, records=[pasts.reshape(-1, pasts.shape[2])], origins=origins)

    def strict(self, steps: int, divergence_cost: float) -> Self:
        """With runs that go on past the truth, only to see whether they diverge."""
        more = (0, 0), (0, max(0, steps - self.steps)), (0, 0)
        truth = np.pad(self.truth, more, constant_values=np.nan)
        inputs = np.pad(self.inputs, more, mode="symmetric")
        return replace(self, truth=truth, inputs=inputs, divergence_cost=divergence_cost)

    def training(self) -> list[Floats]:
        return outside(self.records, self.spans)

    def held(self) -> list[Mask]:
        """For each record, which samples are kept out."""
        masks = [np.zeros(len(record), bool) for record in self.records]
        for record, start, stop in self.spans:
            masks[record][start:stop] = True
        return masks

    def kept(self) -> list[Mask]:
        return [~mask for mask in self.held()]

    def synchronize(self, predictor: Any) -> Any:
        """The state at every origin of a predictor, or of anything else with that method."""
        parts = [predictor.synchronize(self.records[i], own) for i, own in self.origins.items()]
        return concatenated(parts)

    def future(self) -> Floats:
        """What a predictor is told of the steps that it forecasts."""
        unknown = np.broadcast_to(np.nan, self.truth.shape)
        return np.dstack([unknown, self.inputs]) if self.inputs.size else unknown

    def forecast(self, predictor: Predictor, state: Any = None) -> Rollout:
        state = self.synchronize(predictor) if state is None else state
        return predictor.roll(state, self.future())

    def backtest(self, forecast: Floats) -> Backtest:
        origins = np.concatenate(list(self.origins.values()))
        return Backtest(origins, self.truth, forecast, self.deviations)

    def scores(self, forecast: Rollout) -> Scores:
        """Each divergence costs extra, so that a good start does not hide a bad end."""
        errors = self.backtest(forecast.values).errors
        first, diverged = errors[:, 0][~np.isnan(errors[:, 0])], forecast.stable_steps < self.steps
        # Near the noise, a smaller error says little about how long a forecast will hold.
        floor = min(0.05, 10 * self.noise**2) or 1e-34
        score = -log_error(errors, floor) - self.divergence_cost * float(diverged.mean())
        first_error = float(np.sqrt(np.mean(first**2))) if first.size else 1.0
        return Scores(score, first_error, bool(diverged.any()))

    def evaluate(self, predictor: Predictor, state: Any = None) -> Scores:
        return self.scores(self.forecast(predictor, state))
