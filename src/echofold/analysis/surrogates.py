"""Is a series more predictable than linearly filtered noise with its spectrum and its values?"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from echofold.data.cleaning import interpolated
from echofold.models.base import Model
from echofold.models.linear import Linear
from echofold.predictors.base import Predictor
from echofold.selection.splits import ValidationSet
from echofold.support.arrays import Floats
from echofold.support.errors import EchofoldError
from echofold.support.threads import thread_map

SURROGATES = 19  # The fewest that give a level of 5%.
_ITERATIONS = 12
_ORIGINS, _LAGS = 96, 24
_LEAST_GAIN = 0.15  # Less could not come from dynamics that can be measured.
_EXACT = 1e-12  # A squared error below which a linear model leaves nothing to explain.


class SurrogateTest(NamedTuple):
    """Gains: the log of a linear model's squared error over a reservoir's, at the best lead time.

    Attributes:
        gain: On held-out data.
        surrogates: The same on each surrogate. None are made if the gain is too small to matter.
    """

    gain: float
    surrogates: Floats

    @property
    def excess(self) -> float:
        return float(self.gain - self.surrogates.max(initial=_LEAST_GAIN))

    @property
    def nonlinear(self) -> bool:
        return self.excess > 0


def surrogate_test(model: Model, held: ValidationSet, rng: np.random.Generator) -> SurrogateTest:
    """`held` must not be the samples on which the model was chosen."""
    if (gain := _gain(model, held)) <= _LEAST_GAIN:
        return SurrogateTest(gain, np.zeros(0))

    def by_chance(own: np.random.Generator) -> float:
        return _gain(model, replace(held, records=[surrogate(r, own) for r in held.records]))

    return SurrogateTest(gain, np.array(thread_map(by_chance, rng.spawn(SURROGATES))))


def surrogate(record: Floats, rng: np.random.Generator) -> Floats:
    """The same values and gaps, with nearly the same spectra and cross-spectra: IAAFT."""
    filled = interpolated(record)
    spectrum, ordered = np.fft.rfft(filled, axis=0), np.sort(filled, axis=0)
    angles, result = rng.uniform(0, 2 * np.pi, len(spectrum)), np.empty_like(filled)
    for _ in range(_ITERATIONS):
        # All variables turn by one angle at each frequency, which keeps their cross-spectra.
        smooth = np.fft.irfft(spectrum * np.exp(1j * angles)[:, None], len(filled), axis=0)
        np.put_along_axis(result, smooth.argsort(axis=0), ordered, axis=0)
        angles = np.angle((np.fft.rfft(result, axis=0) * spectrum.conj()).sum(axis=1))
    return np.where(np.isnan(record), np.nan, result)


def _gain(model: Model, like: ValidationSet) -> float:
    held = ValidationSet.of(like.records, like.spans, _ORIGINS, like.steps, like.deviations)
    variables = len(held.deviations)
    linear = Linear(lags=max(1, min(_LAGS, like.spans[0].start, 300 // variables)))
    try:
        rivals = [
            typical_errors(m.train(held.training(), variables), held) for m in (linear, model)
        ]
    except EchofoldError:
        return 0.0
    return float(
        (np.maximum(rivals[0], np.log(_EXACT)) - np.maximum(rivals[1], np.log(_EXACT))).max()
    )


def typical_errors(predictor: Predictor, held: ValidationSet) -> Floats:
    """By lead time, the log of the mean squared error so far, averaged over the origins."""
    squares = (held.backtest(held.forecast(predictor).values).errors ** 2).mean(axis=2)
    known = ~np.isnan(squares)
    so_far = np.nancumsum(squares, axis=1) / known.cumsum(axis=1).clip(1)
    return np.log(so_far[known[:, 0]] + 1e-32).mean(axis=0)
