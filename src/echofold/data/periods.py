"""Seasonal periods, whole or not, from the lines in a periodogram."""

import numpy as np

from echofold.support.arrays import Floats

_PADDING = 16  # Spectrum points for each Fourier frequency.
_MOST_SAMPLES = 16_000
_YEARS = (365.25, 365.25 / 7)  # In days and in weeks: the usual periods that are not whole.


def propose_periods(series: Floats) -> list[tuple[float, bool]]:
    """Candidates, and whether each is evident. The likelihood judges those that are not."""
    n, known = len(series), np.isfinite(series)
    if known.sum() < 12:
        return []
    steps = np.diff(np.interp(np.arange(n), np.flatnonzero(known), series[known]))
    steps -= steps.mean()
    lines = _lines(steps)
    # In a few cycles, harmonics crowd too closely to stand out. The autocovariance still peaks,
    # and the calendar says where else to look.
    repeats = np.fft.irfft(np.abs(np.fft.rfft(steps, 2 * n)) ** 2)[: n // 2]
    peak = 4.0 + np.argmax(repeats[4:])
    first = lines[0] if lines else peak
    weeks = [days * first for days in (7, 5) if first >= 20 and first % 1 == 0]
    guesses = _YEARS if lines else (12.0, 7.0, *_YEARS)
    proposed: list[float] = []
    for period in (first, *weeks, *(_YEARS[:1] if first == 7 else ()), *lines, *guesses, peak):
        if 2.2 * period < n and all(abs(period - p) > p**2 / n for p in proposed):
            proposed.append(float(period))
    return [(p, p in lines and (p == first or p in _YEARS)) for p in proposed]


def season_of(series: Floats) -> int:
    """The whole period over which a series repeats itself best, or 1 if it has none."""
    series = series[-_MOST_SAMPLES:] / (np.fmax.reduce(np.abs(series[-_MOST_SAMPLES:])) + 1e-300)
    steps, errors = np.nan_to_num(np.diff(series)), dict[int, float]()
    for period, evident in propose_periods(series):
        lag = round(period)
        now, earlier = (steps[k:] @ steps[:-k] / (steps @ steps + 1e-300) for k in (lag, lag // 2))
        # The steps of any smooth series agree at a short lag, but then still more at half of it.
        if evident or now > max(0.3, earlier):
            changes = np.abs(series[lag:] - series[:-lag])
            errors |= {lag: np.nanmean(changes)} if np.isfinite(changes).any() else {}
    # A multiple of a period is as good as the period itself, but for chance.
    enough = min(errors.values(), default=0) * (1 + 2 / len(series) ** 0.5)
    return min((lag for lag, error in errors.items() if error <= enough), default=1)


def tukey(length: int, share: float) -> Floats:
    """A taper whose ends, this share of it in all, are halves of a cosine bell."""
    ends = np.minimum(np.arange(length), np.arange(length)[::-1]) / (share * (length - 1) / 2)
    return (1 - np.cos(np.pi * ends.clip(max=1))) / 2


def _lines(steps: Floats) -> list[float]:
    """The periods of up to three families of harmonics in the periodogram of the differences."""
    n = len(steps)
    power, ratio = _periodogram(steps)
    periods: list[float] = []
    for _ in range(3):
        # Well above the largest of n exponentials, as the background is itself an estimate.
        significant = ratio > 2.5 * np.log(n) + 3
        if not significant.any():
            break
        line = _PADDING * n / np.argmax(power * significant)
        # The line may be a harmonic, as half a day is of a day.
        found = [_refine(k * line, ratio, n) for k in range(1, 8) if k == 1 or 3 * k * line < n]
        period = max((evidence - 3 * (k > 0), p) for k, (evidence, p) in enumerate(found))[1]
        # A week's harmonics include the day's, yet yesterday says more than its share.
        if not periods and period > 4.5 * line > 45:
            periods.append(period / round(period / line))
        periods.append(period)
        cycles = np.arange(len(ratio)) * period / (_PADDING * n)
        ratio[np.abs(cycles - np.round(cycles)) < np.clip(3 * period / n, 0.04, 0.3)] = np.nan
    return periods


def _periodogram(steps: Floats) -> tuple[Floats, Floats]:
    """The series' power, and its ratio to the background. Differences keep trends from leaking."""
    from scipy.ndimage import median_filter

    n = len(steps)
    power = np.abs(np.fft.rfft(steps * tukey(n, 0.25), _PADDING * n)) ** 2
    level = power / np.maximum(np.sin(np.linspace(0, np.pi / 2, len(power))) ** 2, 1 / n**2)
    narrow, wide = (median_filter(level[::_PADDING], size, mode="mirror") for size in (21, 101))
    bins = np.arange(len(narrow))
    background = np.where(bins < 200, narrow, wide) / np.log(2)
    ratio = level / np.maximum(
        np.interp(np.arange(len(level)) / _PADDING, bins, background), 1e-300
    )
    ratio[: int(2.7 * _PADDING)] = 0
    return level, ratio


def _refine(period: float, ratio: Floats, n: int) -> tuple[float, float]:
    """The evidence for the best period near this one, and that period."""
    nearby = period * (1 + np.linspace(-0.5, 0.5, 101) * period / n)
    usual = [p for p in (*_YEARS, round(period)) if abs(p - period) < 0.5 * period**2 / n]
    candidates = np.maximum(np.concatenate([usual, nearby]), 2)
    harmonics = np.arange(1, min(int(period / 2 + 0.1), 24) + 1)
    bins = np.round(_PADDING * n * harmonics / candidates[:, None]).astype(int)
    # Noise gives a harmonic 0.6 on average, so empty harmonics count against a period.
    gains = np.log1p(ratio[np.minimum(bins, len(ratio) - 1)]) - 1.3
    evidence = np.nancumsum(gains, axis=1).max(axis=1)
    evidence[: len(usual)] += 2 + 0.1 * np.abs(evidence[: len(usual)])
    evidence[: len(usual)] += np.isin(usual, _YEARS) * 3
    return float(evidence.max()), float(candidates[evidence.argmax()])
