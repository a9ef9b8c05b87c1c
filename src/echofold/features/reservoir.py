"""The settings of a reservoir, and the network that they draw."""

import itertools
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from scipy import sparse

from echofold.engine.activations import ACTIVATIONS, PIECES, TABULATED
from echofold.engine.network import Network, csr_parts
from echofold.features.curves import tabulated
from echofold.features.spectrum import spectral_radius
from echofold.features.topologies import Random
from echofold.support import checks, limits
from echofold.support.arrays import Floats, Integers
from echofold.support.errors import SettingError
from echofold.support.settings import Settings

DEFAULT_UNITS = 300

Activation = str | Callable[[Floats], Any]

DISTRIBUTIONS: dict[str, Callable[[np.random.Generator, tuple[int, int]], Floats]] = {
    "gaussian": lambda rng, shape: rng.standard_normal(shape).clip(-2, 2),
    "uniform": lambda rng, shape: rng.uniform(-1, 1, shape),
    "sign": lambda rng, shape: rng.choice([-1.0, 1.0], shape),
}


@dataclass(eq=False, kw_only=True)
class Reservoir(Settings):
    """A fixed random network: x ← (1 − leak) x + leak φ(W x + U u + b).

    Args:
        units: How many. None is 300, or the size of the matrix given as `topology`.
        topology: One of `ef.topologies`, a function `(units, rng) -> matrix`, or a square matrix.
        spectral_radius: Of W. 0 leaves no links, and None leaves the weights as they are.
        leak: 1 replaces the state at each step; less gives a slower reservoir.
        activation: "tanh", "sine", "linear", "relu", "cube", or your own function of an array.
            Several share the units equally.
        input_matrix: Your own U, shaped (unit, tap × variable), which is then used as it is.
        input_scale: The size of U.
        input_distribution: "gaussian" (clipped at two deviations), "uniform" or "sign".
        bias: b is uniform on ±bias.
        taps: How many past samples each step sees, `tap_spacing` steps apart.
        layers: Splits the units into a stack. Each layer above the first reads the one below it,
            at the same step, in place of the input.

    Example:
        >>> import echofold as ef
        >>> model = ef.Forecaster(ef.Reservoir(units=100, leak=0.9), random_state=0)
        >>> model.fit(ef.simulate("lorenz", 1000, random_state=0)).forecast(5).shape
        (5, 3)
    """

    units: int | None = None
    topology: Any = field(default_factory=Random)
    spectral_radius: float | None = 0.6
    leak: float = 0.8
    activation: Activation | Sequence[Activation] = "tanh"
    input_scale: float = 0.2
    input_distribution: str = "gaussian"
    bias: float = 1.0
    taps: int = 1
    tap_spacing: int = 1
    layers: int = 1
    input_matrix: Any = None

    def size(self) -> int:
        """Check the size.

        Returns:
            The number of units that the readout will see.
        """
        units = self.units
        if units is None and not callable(self.topology):
            units = _as_matrix(self.topology).shape[0]
        if units is None:
            units = DEFAULT_UNITS if self.input_matrix is None else len(self._own_inputs())
        return checks.whole("units", units, 1, limits.UNITS)

    def build(self, variables: int, inputs: int, rng: np.random.Generator) -> Network:
        """Draw the network for a series with this many variables and known inputs.

        Returns:
            Its weights, as the arrays that the engine runs.
        """
        units = self.size()
        sizes = _shares(units, checks.whole("layers", self.layers, 1, units))
        taps = tap_table(variables, inputs, self.taps, self.tap_spacing)
        checks.whole("units × taps × variables", units * len(taps), 1, limits.LINKS)
        leak = checks.number("leak", self.leak, 0, 1, above=True)
        bias = checks.number("bias", self.bias, 0, 1e6)
        groups = np.concatenate([self._groups(size) for size in sizes])
        links = self._links(sizes, rng)
        weights = np.zeros((units, len(taps)))
        weights[: sizes[0]] = self._first_layer((sizes[0], len(taps)), rng)
        biases, leaks = rng.uniform(-bias, bias, units), np.full(units, leak)
        own = [tabulated(each) for each in self._activations if callable(each)]
        arrays = *csr_parts(links), weights, taps, biases, leaks, groups
        return Network(*arrays, variables + inputs, curves=np.reshape(own, (-1, PIECES, 6)))

    def describe(self) -> str:
        """Name it for a report.

        Returns:
            Its size, links and taps, in a few words.
        """
        links = type(self.topology).__name__.lower() if self.spectral_radius != 0 else "no"
        return f"{self.size():,} units, {links} links and {self.taps} tap{'s' * (self.taps > 1)}"

    def _links(self, sizes: list[int], rng: np.random.Generator) -> sparse.csr_array:
        if len(sizes) == 1:
            return self._recurrent(sizes[0], rng)
        within = sparse.block_diag([self._recurrent(size, rng) for size in sizes])
        upward = [self._input_weights(shape, rng) for shape in zip(sizes[1:], sizes, strict=False)]
        below = sparse.block_diag([np.zeros((sizes[0], 0)), *upward, np.zeros((0, sizes[-1]))])
        return sparse.hstack([within, below], format="csr")

    def _recurrent(self, units: int, rng: np.random.Generator) -> sparse.csr_array:
        wanted = self.spectral_radius
        if wanted is not None and checks.number("spectral_radius", wanted, 0, 1e6) == 0:
            return sparse.csr_array((units, units))
        matrix = _as_matrix(self.topology(units, rng) if callable(self.topology) else self.topology)
        if matrix.shape != (units, units):
            raise SettingError(
                f"The topology is a {matrix.shape[0]} × {matrix.shape[1]} matrix, but {units} × "
                f"{units} is needed. Give a square matrix, and leave units unset or make it match."
            )
        if wanted is None:
            return matrix
        radius = spectral_radius(matrix)
        if not radius > 1e-200:
            raise SettingError(
                "The topology has no loop, so its spectral radius is 0 and cannot be scaled to "
                f"{wanted}. Add links, or set spectral_radius=None to use it as it is."
            )
        return matrix * (wanted / radius)

    def _input_weights(self, shape: tuple[int, int], rng: np.random.Generator) -> Floats:
        name = checks.choice("input_distribution", self.input_distribution, DISTRIBUTIONS)
        scale = checks.number("input_scale", self.input_scale, 0, 1e6, above=True)
        return scale * DISTRIBUTIONS[name](rng, shape)

    def _first_layer(self, shape: tuple[int, int], rng: np.random.Generator) -> Floats:
        if self.input_matrix is None:
            return self._input_weights(shape, rng)
        if (own := self._own_inputs()).shape != shape:
            raise SettingError(
                f"input_matrix has shape {own.shape}, but {shape} is needed: a row for each unit "
                "of the first layer, and a column for each tap of each variable."
            )
        return own

    def _own_inputs(self) -> Floats:
        given = self.input_matrix
        try:
            matrix = np.asarray(given.toarray() if sparse.issparse(given) else given)
        except ValueError:  # Its rows differ in length.
            matrix = np.zeros(0)
        if matrix.ndim != 2 or matrix.dtype.kind not in "biuf" or not np.isfinite(matrix).all():
            raise SettingError("input_matrix must be a (unit, input) matrix of finite numbers.")
        return matrix.astype(float)

    @property
    def _activations(self) -> Sequence[Any]:
        given = self.activation
        return given if isinstance(given, list | tuple) and given else [given]

    def _groups(self, units: int) -> Integers:
        own = itertools.count(TABULATED)
        codes = [
            next(own)
            if callable(a)
            else ACTIVATIONS.index(checks.choice("activation", a, ACTIVATIONS))
            for a in self._activations
        ]
        return np.column_stack([_shares(units, len(codes)), codes])


def sine_units(**settings: Any) -> Reservoir:
    """Random Fourier features, unless `settings` give them links or a leak."""
    plain = Reservoir(spectral_radius=0.0, leak=1.0, activation="sine", bias=np.pi)
    return plain.set_params(**settings)


def tap_table(variables: int, inputs: int, taps: int = 1, spacing: int = 1) -> Integers:
    """Lag and channel of everything that a step sees, the newest sample's variables first."""
    checks.whole("taps", taps, 1, limits.WINDOW)
    checks.whole("tap_spacing", spacing, 1, limits.WINDOW // taps)
    checks.whole("taps × variables", taps * (variables + inputs), 1, limits.FEATURES)
    channels = range(variables + inputs)
    past = [(tap * spacing, channel) for tap in range(taps) for channel in channels]
    return np.array(past + [(-1, channel) for channel in channels[variables:]])


def _shares(total: int, parts: int) -> list[int]:
    return [total // parts + (part < total % parts) for part in range(parts)]


def _as_matrix(weights: Any) -> sparse.csr_array:
    """A private, tidy copy of anyone's matrix."""
    try:
        if np.iscomplexobj(weights) or np.ndim(weights) != 2:
            raise TypeError
        matrix = sparse.csr_array(weights if sparse.issparse(weights) else np.asarray(weights))
        matrix = matrix.astype(np.float64, copy=True)
    except (TypeError, ValueError):
        raise SettingError(
            "topology must be one of ef.topologies, a function (units, rng) -> matrix, or a real "
            f"square matrix, but it gave a {type(weights).__name__}."
        ) from None
    if not np.isfinite(matrix.data).all():
        raise SettingError("The topology's matrix holds NaN or infinity. Make every weight finite.")
    matrix.sum_duplicates()
    matrix.eliminate_zeros()
    return matrix
