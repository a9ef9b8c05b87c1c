"""Scores of a forecast against the truth.

Series are shaped (time,), (time, variable) or (..., time, variable). A score is one number, or
an array over the leading axes. NaN in the truth is a gap, and is skipped. A forecast that is not
finite has failed, and is scored as such: no score is ever NaN.
"""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from echofold.data.scaling import Scaling
from echofold.data.series import as_record
from echofold.support.arrays import Floats
from echofold.support.checks import flag, number, whole
from echofold.support.errors import DataError, SettingError

# For one forecast it is a NumPy scalar, which behaves as an array with no axes.
Score = NDArray[Any]


def nrmse(truth: ArrayLike, forecast: ArrayLike, *, per_variable: bool = False) -> Score:
    """The root of the squared error over the squared deviation of the truth from its mean.

    With `per_variable`, the Euclidean norm of each variable's own NRMSE.

    Returns:
        0 for a perfect forecast, and 1 for the mean.

    Example:
        >>> import echofold as ef
        >>> float(ef.metrics.nrmse([1, 3], [2, 2]))
        1.0
    """
    truth, forecast = _pair(truth, forecast)
    errors = _squared_errors(truth, forecast)
    deviations, _ = _squared_deviations(truth, each=flag("per_variable", per_variable))
    with np.errstate(over="ignore"):
        if per_variable:
            return np.sqrt((errors.sum(axis=-2) / deviations).sum(axis=-1))
        return np.sqrt(errors.sum(axis=(-2, -1)) / deviations.sum(axis=-1))


def valid_steps(
    truth: ArrayLike, forecast: ArrayLike, threshold: float = 0.4, variance: ArrayLike | None = None
) -> Score:
    """The number of steps before squared error over summed variance first exceeds `threshold`.

    `variance`, as a sum or one value for each variable, replaces that of the truth's window.

    Returns:
        A count of steps.

    Example:
        >>> import echofold as ef
        >>> int(ef.metrics.valid_steps([0, 1, 0, 1], [0, 1, 1, 1]))
        2
    """
    truth, forecast = _pair(truth, forecast)
    limit = number("threshold", threshold, 0, above=True) * _summed_variance(truth, variance)
    with np.errstate(over="ignore"):
        within = np.einsum("...v->...", _squared_errors(truth, forecast)) <= limit[..., None]
    return np.logical_and.accumulate(within, axis=-1).sum(axis=-1)


def valid_time(
    truth: ArrayLike,
    forecast: ArrayLike,
    threshold: float = 0.4,
    variance: ArrayLike | None = None,
    *,
    dt: float,
    exponent: float,
) -> Score:
    """`valid_steps` in Lyapunov times, for the sampling step and largest exponent given.

    Returns:
        The valid prediction time.

    Example:
        >>> import echofold as ef
        >>> float(ef.metrics.valid_time([0, 1, 0, 1], [0, 1, 1, 1], dt=0.5, exponent=0.9))
        0.9
    """
    per_step = number("dt", dt, 0, above=True) * number("exponent", exponent, 0, above=True)
    return valid_steps(truth, forecast, threshold, variance) * per_step


def memory_capacity(
    inputs: ArrayLike, states: ArrayLike, delays: int | None = None, *, by_delay: bool = False
) -> Score:
    """Jaeger's short-term memory capacity: how much of its past input a linear readout recalls.

    Readouts are fitted to the first half of the samples, and scored on the second.

    Args:
        inputs: (time,) independent random values.
        states: (time, unit), where row t has taken in `inputs[t]`.
        delays: The longest delay. By default, twice the units.

    Returns:
        The squared correlation of recalled and true input, summed over the delays from 1, or
        `by_delay` for each. It cannot exceed the number of units, but for sampling error.

    Example:
        >>> import numpy as np, echofold as ef
        >>> u = np.random.default_rng(0).uniform(-1, 1, 4000)
        >>> ring = ef.Reservoir(units=20, topology=ef.topologies.Ring(), activation="linear")
        >>> ring.leak = 1
        >>> states = ef.ReservoirTransformer(ring, random_state=0).fit_transform(u)
        >>> round(float(ef.metrics.memory_capacity(u, states)))
        19
    """
    u, x = (as_record(*named).values for named in ((inputs, "inputs"), (states, "states")))
    if u.shape != (len(x), 1) or np.isnan(u.min() + x.min()):
        raise DataError("Give one input, and a row of states for each of its values, with no gaps.")
    delays = whole("delays", 2 * x.shape[1] if delays is None else delays)
    if len(x) < (needed := delays + 4 * x.shape[1] + 20):
        raise DataError(f"Too few samples: {len(x)}, where these states need {needed}. Give more.")
    past = np.lib.stride_tricks.sliding_window_view(u[:-1, 0] - u.mean(), delays)[:, ::-1]
    features = np.pad(Scaling.of([x]).apply(x[delays:]), [(0, 0), (0, 1)], constant_values=1)
    half = len(past) // 2
    recalled = features[half:] @ np.linalg.lstsq(features[:half], past[:half], 1e-14)[0]
    found, true = (values - values.mean(axis=0) for values in (recalled, past[half:]))
    shares = (found * true).sum(0) ** 2 / ((found**2).sum(0) * (true**2).sum(0) + 1e-300)
    return shares if flag("by_delay", by_delay) else shares.sum()


def attractor_deviation(truth: ArrayLike, forecast: ArrayLike, cube: float = 4.0) -> Score:
    """ADev: the number of cubes of side `cube` that exactly one of the two series visits.

    The grid starts at their joint minimum. A row that is not finite visits no cube.

    Returns:
        A count of cubes.

    Example:
        >>> import echofold as ef
        >>> int(ef.metrics.attractor_deviation([0, 5, 9], [0, 5, 5], cube=4))
        1
    """
    truth, forecast = _pair(truth, forecast)
    cube = number("cube", cube, 0, above=True)
    counts = [_unshared_cubes(truth[i], forecast[i], cube) for i in np.ndindex(truth.shape[:-2])]
    return np.reshape(counts, truth.shape[:-2])[()]


def welch_spectrum(series: ArrayLike, dt: float = 1.0, segment: int = 256) -> tuple[Floats, Floats]:
    """Frequencies and power density, by Welch's method with half-overlapping Hamming windows.

    The power is shaped like `series`, with frequency in place of time.

    Returns:
        (frequency,) in cycles for each unit of time, and the power at each.

    Example:
        >>> import numpy as np, echofold as ef
        >>> frequencies, power = ef.metrics.welch_spectrum(np.sin(np.arange(1000) * np.pi / 4))
        >>> float(frequencies[power.argmax()])
        0.125
    """
    from scipy.signal import welch

    values = _series("series", series)
    if not np.isfinite(values).all():
        raise DataError("A spectrum needs finite values throughout. Fill or cut out the gaps.")
    rate = 1 / number("dt", dt, 0, above=True)
    segment = min(whole("segment", segment, low=2), values.shape[-2])
    frequencies, power = welch(values, rate, window="hamming", nperseg=segment, axis=-2)
    return frequencies, power[:, 0] if np.ndim(series) == 1 else power


def spectrum_similarity(truth: ArrayLike, forecast: ArrayLike, segment: int = 256) -> Score:
    """Pearson's correlation of the Welch spectra, averaged over the variables.

    A variable whose forecast is constant or not finite scores 0.

    Returns:
        At most 1.

    Example:
        >>> import numpy as np, echofold as ef
        >>> wave = np.sin(np.arange(1000) / 5)
        >>> float(ef.metrics.spectrum_similarity(wave, -wave).round(3))
        1.0
    """
    truth, forecast = _pair(truth, forecast)
    _require_variation(truth.mT, each=True)
    forecast = np.where(np.isfinite(forecast).all(axis=-2, keepdims=True), forecast, 0.0)
    spectra = [welch_spectrum(_rescaled(one), segment=segment)[1] for one in (truth, forecast)]
    return _mean_correlation(*spectra)


def histogram_similarity(truth: ArrayLike, forecast: ArrayLike, bins: int = 50) -> Score:
    """Pearson's correlation of the histograms, averaged over the variables.

    The bins span the truth, so that a forecast which runs away cannot squeeze it into one of
    them. A variable with a flat histogram, as when the forecast misses every bin, scores 0.

    Returns:
        At most 1.

    Example:
        >>> import numpy as np, echofold as ef
        >>> wave = np.sin(np.arange(1000) / 5)
        >>> float(ef.metrics.histogram_similarity(wave, wave[::-1]).round(3))
        1.0
    """
    truth, forecast = _pair(truth, forecast)
    _require_variation(truth.mT, each=True)
    bins = whole("bins", bins, low=2, high=10**6)
    counts = np.empty((2, *truth.shape[:-2], bins, truth.shape[-1]))
    for *origin, variable in np.ndindex(*truth.shape[:-2], truth.shape[-1]):
        column: Any = (*origin, slice(None), variable)
        span = np.nanmin(truth[column]), np.nanmax(truth[column])
        for histogram, series in zip(counts, (truth, forecast), strict=True):
            histogram[column] = np.histogram(series[column], bins, span)[0]
    return _mean_correlation(*counts)


def _series(name: str, values: ArrayLike) -> Floats:
    try:
        array = np.asarray(values, dtype=np.float64)
    except (TypeError, ValueError) as error:
        raise DataError(f"The {name} must be an array of numbers: {error}.") from error
    if not array.ndim or not array.size:
        raise DataError(f"The {name} must hold samples over time, but has shape {array.shape}.")
    return array[:, None] if array.ndim == 1 else array


def _pair(truth: ArrayLike, forecast: ArrayLike) -> tuple[Floats, Floats]:
    truth, forecast = _series("truth", truth), _series("forecast", forecast)
    if truth.shape != forecast.shape:
        raise DataError(
            f"The truth has shape {truth.shape} and the forecast {forecast.shape}. "
            "Give both the same steps and variables, with time before variable."
        )
    if np.isinf(truth).any():
        raise DataError("The truth holds an infinite value. Mark missing values with NaN.")
    return truth, forecast


def _require_variation(rows: Floats, *, each: bool) -> None:
    """`rows` have time last."""
    # Extremes are compared because rounding gives a constant a variance above zero.
    varies = np.fmax.reduce(rows, axis=-1) > np.fmin.reduce(rows, axis=-1)
    if not (varies if each else varies.any(axis=-1)).all():
        subject = "A variable of the truth" if each else "The truth"
        raise DataError(
            f"{subject} is constant or missing throughout, so the score has no scale. "
            "Score a longer window, or other variables."
        )


def _squared_errors(truth: Floats, forecast: Floats) -> Floats:
    with np.errstate(over="ignore"):
        errors = (forecast - truth) ** 2
    if np.isfinite(errors).all():
        return errors
    return np.where(np.isfinite(forecast), np.where(np.isnan(truth), 0.0, errors), np.inf)


def _squared_deviations(truth: Floats, *, each: bool) -> tuple[Floats, Floats]:
    """Each variable's squared distance from its mean, summed over time, and its count, or 1."""
    rows = truth.mT.copy()  # NumPy is quick only along the last axis.
    _require_variation(rows, each=each)
    gaps = np.isnan(rows)
    counts = np.maximum(rows.shape[-1] - gaps.sum(axis=-1), 1.0)
    rows[gaps] = 0
    rows -= (rows.sum(axis=-1) / counts)[..., None]
    rows[gaps] = 0
    return np.vecdot(rows, rows), counts


def _summed_variance(truth: Floats, variance: ArrayLike | None) -> Floats:
    if variance is None:
        return np.divide(*_squared_deviations(truth, each=False)).sum(axis=-1)
    if np.shape(variance) not in ((), truth.shape[-1:]):
        raise SettingError(
            f"variance must be one number, or one for each of the {truth.shape[-1]} variables, "
            f"but has shape {np.shape(variance)}."
        )
    total = sum(number("variance", part, 0) for part in np.ravel(variance).tolist())
    return np.array(number("The summed variance", total, 0, above=True))


def _unshared_cubes(truth: Floats, forecast: Floats, cube: float) -> int:
    paths = [path[np.isfinite(path).all(axis=1)] for path in (truth, forecast)]
    if not len(paths[0]):
        raise DataError("Every row of the truth has a gap, so it visits no cube. Fill the gaps.")
    # The same grid, counted from near zero: a far-off minimum would round the truth away.
    corner = np.vstack(paths).min(axis=0) % cube
    true, forecasted = (set(map(tuple, np.floor((p - corner) / cube).tolist())) for p in paths)
    return len(true ^ forecasted)


def _rescaled(series: Floats) -> Floats:
    """Each variable within ±1, where squares cannot overflow, and exactly zero if constant."""
    size = np.abs(series).max(axis=-2, keepdims=True)
    scaled = series / np.where(size == 0, 1.0, size)
    return scaled - scaled[..., :1, :]


def _mean_correlation(first: Floats, second: Floats) -> Score:
    first, second = (curve - curve.mean(axis=-2, keepdims=True) for curve in (first, second))
    scale = np.linalg.norm(first, axis=-2) * np.linalg.norm(second, axis=-2)
    return ((first * second).sum(axis=-2) / np.where(scale == 0, 1.0, scale)).mean(axis=-1)
