"""The arrays of a nonlinear state-space model: check them, lay them out, call the loops."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy import sparse

from echofold.engine import lapack, tangents
from echofold.engine.activations import CUBE, LINEAR, TANH
from echofold.engine.network import Head, Network
from echofold.engine.packs import LANES, aligned_zeros, padded
from echofold.support.arrays import Floats, Integers, require
from echofold.support.checks import whole
from echofold.support.threads import stop_if_abandoned

_BLOCK_ROWS = 512


class Belief(NamedTuple):
    """Of the state at the next sample. A batch has one more leading axis on both arrays."""

    mean: Floats
    covariance: Floats


class NormalEquations(NamedTuple):
    """Of the simulation error. Columns are the weights, a window's start, then the error."""

    gram: Floats  # Over all rows.
    by_start: Floats  # (window, state, column)


@dataclass(frozen=True, eq=False)
class StateSpaceWeights:
    """With z = (state, input, 1): (next state, output) = outer · (z, φ(z · inner))."""

    inner: Floats  # (z, unit)
    outer: Floats  # (state + output, z + unit)
    order: int
    activation: int

    def __post_init__(self) -> None:
        require(self.inner, float, (None, None))
        require(self.outer, float, (None, sum(self.inner.shape)))
        whole("order", self.order, 1, min(len(self.inner), len(self.outer)) - 1)
        if self.activation not in (TANH, CUBE):
            raise ValueError("A state-space model's units are tanh or cube.")

    @property
    def outputs(self) -> int:
        return len(self.outer) - self.order

    @property
    def channels(self) -> int:
        return self.outputs + len(self.inner) - self.order - 1

    @property
    def flat(self) -> Floats:
        return np.append(self.outer, self.inner)

    def with_flat(self, values: Floats) -> "StateSpaceWeights":
        outer, inner = np.split(values, [self.outer.size])
        shaped = inner.reshape(self.inner.shape), outer.reshape(self.outer.shape)
        return StateSpaceWeights(*shaped, self.order, self.activation)

    @cached_property
    def network(self) -> Network:
        """Three layers: the state, the nonlinear units, and the next state."""
        order, (width, units) = self.order, self.inner.shape
        size = 2 * order + units
        on_z = np.vstack([np.zeros((order, width)), self.inner.T, self.outer[:order, :width]])
        links = np.zeros((size, 2 * size))
        links[:order, size - order : size] = np.eye(order)
        links[:, size : size + order] = on_z[:, :order]
        links[-order:, size + order : -order] = self.outer[:order, width:]
        rows = sparse.csr_array(links)
        taps = np.array([(-1, channel) for channel in range(self.outputs, self.channels)], int)
        return Network(
            link_weights=rows.data,
            link_sources=rows.indices,
            link_rows=rows.indptr,
            input_weights=on_z[:, order:-1],
            taps=taps.reshape(-1, 2),
            bias=on_z[:, -1],
            leak=np.ones(size),
            groups=np.array([(order, LINEAR), (units, self.activation), (order, LINEAR)]),
            channels=self.channels,
        )

    @cached_property
    def head(self) -> Head:
        cuts = [self.order, len(self.inner) - 1, len(self.inner)]
        on_state, on_input, constant, on_units = np.hsplit(self.outer[self.order :], cuts)
        return Head(np.hstack([on_state, on_units, 0 * on_state, constant, on_input]), False)

    def simulate(self, record: Floats, windows: Integers, starts: Floats) -> tangents.Shots:
        """Each window of a record from its own start. `windows` numbers each row's."""
        shots = self._shots(record, windows, starts)
        tangents.simulate(self._point(), shots)
        return shots

    def linearise(self, record: Floats, windows: Integers, starts: Floats) -> NormalEquations:
        shots, point = self._shots(record, windows, starts), self._point()
        used = len(self.flat) + self.order + 1
        heights = [self.order], [len(self.outer)], [_BLOCK_ROWS * self.outputs], starts.shape
        tangent = tangents.Tangent(*(aligned_zeros(*height, padded(used)) for height in heights))
        gram = np.zeros((used, used), order="F")
        for first in range(0, len(record), _BLOCK_ROWS):
            stop_if_abandoned()
            stop = min(first + _BLOCK_ROWS, len(record))
            tangents.linearise(point, shots, tangent, first, stop)
            lapack.add_gram(gram, tangent.rows[: (stop - first) * self.outputs, :used])
        return NormalEquations(gram + np.triu(gram, 1).T, tangent.by_start[..., :used])

    def track(
        self, record: Floats, belief: Belief, process: Floats, observation: Floats
    ) -> tuple[Floats, Belief]:
        """Kalman-filter a record. Returns the prediction of each row, and the belief after all."""
        self._check(record)
        square = (self.order, self.order)
        if (process.shape, belief.covariance.shape, observation.shape) != (
            square, square, (self.outputs,)
        ):  # fmt: skip
            raise ValueError("The arrays of this model do not fit together.")
        point, predictions = self._point(), np.empty((len(record), self.outputs))
        point.features[: self.order] = belief.mean
        covariance, process = (np.array(a, order="C") for a in (belief.covariance, process))
        estimate = tangents.Estimate(
            covariance, process, observation.copy(), np.empty(square), predictions
        )
        tangents.track(point, estimate, np.ascontiguousarray(record))
        return predictions, Belief(point.features[: self.order].copy(), estimate.covariance)

    def _check(self, record: Floats) -> None:
        if record.shape[1:] != (self.channels,):
            raise ValueError("The arrays of this model do not fit together.")

    def _shots(self, record: Floats, windows: Integers, starts: Floats) -> tangents.Shots:
        self._check(record)
        require(starts, float, (None, self.order))
        require(windows, int, (len(record),), 0, len(starts) - 1)
        record, starts = np.ascontiguousarray(record), np.ascontiguousarray(starts)
        states, errors = (
            np.empty((len(record) + 1, self.order)),
            np.empty((len(record), self.outputs)),
        )
        return tangents.Shots(record, windows, starts, states, errors)

    def _point(self) -> tangents.Point:
        (width, units), results = self.inner.shape, len(self.outer)
        return tangents.Point(
            inner=np.array(self.inner, order="C"),
            outer=np.array(self.outer, order="C"),
            activation=int(self.activation),
            features=np.ones(width + units + LANES),
            sums=np.zeros(padded(units)),
            results=np.zeros(results),
            by_sum=np.zeros((results, units)),
            by_state=np.zeros((results, self.order)),
        )
