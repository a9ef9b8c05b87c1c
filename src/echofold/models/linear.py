"""The linear baselines. Each is a network with no units, run by the same engine as any other."""

from dataclasses import dataclass, replace

import numpy as np
from scipy import sparse

from echofold.data.periods import season_of
from echofold.data.scaling import Scaling
from echofold.data.spooling import row_blocks, spooled
from echofold.engine.network import Head, Network, csr_parts
from echofold.engine.running import empty_states
from echofold.features.reservoir import tap_table
from echofold.features.spectrum import spectral_radius
from echofold.models.base import Model
from echofold.predictors.closed_loop import ClosedLoop
from echofold.readouts.examples import Examples, segment_of
from echofold.readouts.ridge import Ridge
from echofold.support import checks
from echofold.support.arrays import Floats
from echofold.support.errors import DataError

# A trend may carry a linear forecast far beyond the data.
_MARGIN = 1e4
_EXAMPLES_PER_WEIGHT = 4


def delay_line(variables: int, channels: int, lags: int) -> Network:
    taps = tap_table(variables, channels - variables, lags)
    links, nothing = csr_parts(sparse.csr_array((0, 0))), np.zeros(0)
    weights, groups = np.zeros((0, len(taps))), np.zeros((0, 2), int)
    return Network(*links, weights, taps, nothing, nothing, groups, channels)


def _closed(network: Network, weights: Floats, scaling: Scaling) -> ClosedLoop:
    """`weights` apply to a constant, then to the taps."""
    return ClosedLoop(network, Head(weights, False), scaling, 0, empty_states(network))


@dataclass(eq=False)
class Mean(Model):
    """Forecasts the mean of the training data.

    Example:
        >>> import echofold as ef
        >>> ef.Mean().fit([1.0, 2.0, 3.0]).forecast(2)
        array([2., 2.])
    """

    def _describe(self) -> str:
        return "the mean"

    def train(self, records: list[Floats], variables: int) -> ClosedLoop:
        network = delay_line(variables, records[0].shape[1], 1)
        return _closed(network, np.zeros((variables, 1 + len(network.taps))), Scaling.of(records))


@dataclass(eq=False)
class Persistence(Model):
    """Repeats the newest sample: the naive forecast.

    Example:
        >>> import echofold as ef
        >>> ef.Persistence().fit([1.0, 2.0, 3.0]).forecast(2)
        array([3., 3.])
    """

    def _describe(self) -> str:
        return "the last value"

    def train(self, records: list[Floats], variables: int) -> ClosedLoop:
        network = delay_line(variables, records[0].shape[1], 1)
        weights = np.eye(variables, 1 + len(network.taps), 1)
        return _closed(network, weights, Scaling.of(records, margin=_MARGIN))


@dataclass(eq=False)
class SeasonalNaive(Model):
    """Repeats the last `period` samples. None finds the period, and takes 1 if there is none.

    Example:
        >>> import numpy as np, echofold as ef
        >>> ef.SeasonalNaive().fit(np.tile([1.0, 5.0, 2.0, 0.0], 30)).forecast(5).round(3)
        array([1., 5., 2., 0., 1.])
    """

    period: int | None = None

    def train(self, records: list[Floats], variables: int) -> ClosedLoop:
        record = max(records, key=len)
        period = season_of(record[:, 0]) if self.period is None else self.period
        network = delay_line(variables, record.shape[1], 1)
        taps = network.taps[:variables] + np.array(
            [checks.whole("period", period, 1, len(record)) - 1, 0]
        )
        network = replace(network, taps=taps, input_weights=np.zeros((0, variables)))
        return _closed(
            network, np.eye(variables, 1 + variables, 1), Scaling.of(records, margin=_MARGIN)
        )

    def _describe(self) -> str:
        return "the last season"


@dataclass(eq=False)
class Linear(Model):
    """Linear autoregression on the last `lags` samples, or on as many as the data can support.

    With `coupled=False`, each variable is predicted from its own past and any known inputs.
    Roots outside the unit circle are pulled back to it, so exponential growth is not continued.

    Example:
        >>> import numpy as np, echofold as ef
        >>> ef.Linear(lags=2).fit(np.arange(50.0)).forecast(2).round(3)
        array([50., 51.])
    """

    lags: int = 24
    coupled: bool = True

    def train(self, records: list[Floats], variables: int) -> ClosedLoop:
        if not checks.flag("coupled", self.coupled):
            return self._train_each(records, variables)
        examples = self._examples(records, variables)
        # Just enough to settle a noise-free cycle, which many sets of weights fit. Weights that
        # large would turn the error in a bridged gap into nonsense, so with gaps it is chosen.
        ridge = Ridge(penalty=None if examples.has_gaps else 1e-12, squares=False, direct=True)
        weights = _without_growth(ridge.train(examples).weights, examples.network)
        return _closed(examples.network, weights, examples.segments[0].scaling)

    def _describe(self) -> str:
        return f"a {self.lags}-lag linear model"

    def _train_each(self, records: list[Floats], variables: int) -> ClosedLoop:
        channels = records[0].shape[1]
        network = delay_line(variables, channels, self._most_lags(records))
        column = {tap: 1 + i for i, tap in enumerate(map(tuple, network.taps))}
        weights = np.zeros((variables, network.feature_count(False)))
        for variable, row in enumerate(weights):
            own = [variable, *range(variables, channels)]
            loop = Linear(self.lags).train([_columns(record, own) for record in records], 1)
            taps = [column[lag, own[channel]] for lag, channel in loop.network.taps]
            row[[0, *taps]] = loop.head.weights[0]
        return _closed(network, weights, Scaling.of(records, margin=_MARGIN))

    def _most_lags(self, records: list[Floats]) -> int:
        return min(checks.whole("lags", self.lags), max(map(len, records)))

    def _examples(self, records: list[Floats], variables: int) -> Examples:
        scaling, channels = Scaling.of(records, margin=_MARGIN), records[0].shape[1]
        lags = self._most_lags(records)
        while True:
            network = delay_line(variables, channels, lags)
            segments = [segment_of(record, scaling, network, 0) for record in records]
            examples = Examples(network, segments, variables)
            if examples.count >= _EXAMPLES_PER_WEIGHT * len(network.taps) or lags == 1:
                break
            lags = lags * 3 // 4
        if examples.count < 2:
            raise DataError(
                "Too few samples: a linear model needs three in a row without a gap. Give more, "
                "or resample to the step at which they were measured."
            )
        return examples


def _columns(record: Floats, own: list[int]) -> Floats:
    return spooled((record[rows, own] for rows in row_blocks(record)), (len(record), len(own)))


def _without_growth(weights: Floats, network: Network) -> Floats:
    """Pull any root outside the unit circle back to it, since growth would compound for ever."""
    lags, channels = network.taps.T
    own = 1 + np.flatnonzero(channels < len(weights))
    older = sparse.eye_array(len(own) - len(weights), len(own))
    companion = sparse.vstack([sparse.csr_array(weights[:, own]), older], format="csr")
    radius = spectral_radius(companion)
    if radius <= 1 + 1e-5:  # Rounding splits the double root of a straight line by about this.
        return weights
    steady = weights.copy()
    steady[:, own] /= radius ** (1 + lags[own - 1])
    return steady
