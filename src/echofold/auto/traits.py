"""What the search knows of a series."""

from dataclasses import dataclass

import numpy as np

from echofold.auto import defaults
from echofold.data.cleaning import interpolated
from echofold.support.arrays import Floats


@dataclass(frozen=True)
class Traits:
    variables: int
    channels: int  # The variables and any known inputs.
    samples: int
    longest: int  # The samples of the longest record.
    period: int  # Roughly, the steps in which the series turns round once.
    error: float = 1.0  # The best one-step error of the first trials, in deviations.
    unskew: bool = False  # One choice for all models, so that any of them can be joined.

    @classmethod
    def of(cls, records: list[Floats], variables: int) -> "Traits":
        record = max(records, key=len)
        period = period_of(record[-defaults.VIEWED_VALUES // record.shape[1] :, :variables])
        return cls(variables, record.shape[1], sum(map(len, records)), len(record), period)

    @property
    def clean(self) -> bool:
        return self.error < defaults.CLEAN

    @property
    def noise(self) -> float:
        """The one-step error, once it is known and if it is more than the models' own."""
        return 0.0 if self.clean or self.error >= 1 else self.error

    @property
    def window(self) -> int:
        """The most samples that any model may need before it can forecast."""
        turn = np.clip(self.period, *defaults.WINDOW)
        return max(1, int(min(turn, self.longest * defaults.WINDOW_SHARE)))

    @property
    def washout(self) -> int:
        return min(defaults.WINDOW[0], self.window)


def period_of(record: Floats) -> int:
    """Six times the lag at which correlation halves, as for a sine wave, and unmoved by noise."""
    centred = np.nan_to_num(interpolated(record))
    centred = centred - centred.mean(axis=0)
    centred /= np.abs(centred).max(axis=0) + 1e-300
    power = np.abs(np.fft.rfft(centred, 2 * len(record), axis=0)) ** 2
    covariance = np.fft.irfft(power, axis=0)[: len(record)]
    return 6 * max(1, int(np.median((covariance <= covariance[0] / 2).argmax(axis=0))))
