"""From what the models show to a verdict. Each of the two sure ones needs evidence of its own."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from echofold.analysis.members import Member
from echofold.analysis.spectrum import COVERAGE, Spectrum
from echofold.analysis.surrogates import SurrogateTest

# In chaos, the exponent is why forecasts fail: it stretches errors this many e-folds or more while
# they last. In regular motion it stretches them less than half as much.
STRETCH = 0.8
_GROWTH = 1.0  # The e-folds by which the errors of real forecasts must grow in chaos.
_MAJORITY = 0.75
_WEAK = 0.3  # A gain beyond the surrogates' that nonlinear dynamics driven by noise can reach.


class Verdict(NamedTuple):
    kind: str
    reason: str
    spectrum: Spectrum | None = None


def verdict_of(members: Sequence[Member], test: SurrogateTest, period: int) -> Verdict:
    """For a series that has been shown to be nonlinear, and turns once in `period` steps."""
    faithful = [member for member in members if member.faithful]
    if len(faithful) < 2:
        return _without_a_model(members, test)
    spectrum = Spectrum.of(faithful)
    horizon = np.median([member.horizon for member in faithful])
    along, free = spectrum.along[:, 0] * horizon, spectrum.free * horizon
    if (
        np.median([member.growth for member in faithful]) > _GROWTH
        and np.median(along) > max(STRETCH, COVERAGE * spectrum.sampling[0] * horizon)
        and np.mean(along > STRETCH / 2) >= _MAJORITY
    ):
        # Periodic windows lie everywhere in chaos, and a model can miss the data by one of them.
        spectrum = replace(spectrum, free=spectrum.free[free > STRETCH / 2])
        return Verdict("chaotic", "Its dynamics are nonlinear, and stretch small errors.", spectrum)
    if _is_never_lost(faithful):
        return _REPEATS._replace(spectrum=spectrum if np.median(along) < STRETCH else None)
    if np.median(along) < -STRETCH and test.excess < _WEAK:
        return _DRIVEN
    # Models that lose the data within one turn say nothing of where it is going.
    if horizon > period and np.mean(np.append(along, free) < STRETCH / 2) >= _MAJORITY:
        return Verdict("regular", "Models that reproduce it do not stretch errors.", spectrum)
    return Verdict(
        "unclear",
        "It is nonlinear, but models of it disagree. A longer or cleaner record may tell.",
    )


_REPEATS = Verdict("regular", "The errors of its forecasts do not grow.")
_DRIVEN = Verdict(
    "irregular",
    "It is weakly nonlinear, and what can be predicted of it damps errors, as when noise drives a "
    "system. Chaos of many dimensions can look the same.",
)


def _is_never_lost(members: Sequence[Member]) -> bool:
    return sum(m.growth < _GROWTH / 2 and m.errors[-1] < 0.4 for m in members) >= 2


def _without_a_model(members: Sequence[Member], test: SurrogateTest) -> Verdict:
    if members and test.excess < _WEAK and Spectrum.of(members).values[0] < 0:
        return _DRIVEN
    if _is_never_lost(members):
        return _REPEATS
    return Verdict(
        "unclear",
        "It is nonlinear, but too few models reproduce it to be believed. A longer or cleaner "
        "record, or more variables, may tell.",
    )
