"""Liu, Xu and Li's minimum complexity interaction reservoir, MCI-ESN."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from echofold.engine.activations import LINEAR, SINE
from echofold.engine.network import Network, csr_parts
from echofold.features.reservoir import DEFAULT_UNITS, DISTRIBUTIONS, tap_table
from echofold.features.topologies import Ring
from echofold.support import checks, limits
from echofold.support.settings import Settings


@dataclass(eq=False, kw_only=True)
class TwinRings(Settings):
    """A ring of cosines and a ring of sines, of which the readout sees one mixture.

        x₁ ← (1 − leak) x₁ + leak cos(W x₁ + C x₂ + (V₁ − V₂) u)
        x₂ ← (1 − leak) x₂ + leak sin(W x₂ + C x₁ + (V₁ + V₂) u)

    Args:
        units: In each ring, and so in the mixture.
        ring_weight: Of each link of the ring W.
        cross_weight: Of C, which joins the first unit of each ring to the last of the other.
        mix: The readout sees mix x₁ + (1 − mix) x₂.
        leak: 1 replaces the state at each step; less gives a slower reservoir.
        input_scale: The one magnitude in V₁ and V₂, whose signs are random.
        taps: How many past samples each step sees, `tap_spacing` steps apart.

    Example:
        >>> import echofold as ef
        >>> model = ef.Forecaster(ef.TwinRings(units=100, leak=0.9), random_state=0)
        >>> model.fit(ef.simulate("lorenz", 1000, random_state=0)).forecast(5).shape
        (5, 3)
    """

    units: int = DEFAULT_UNITS
    ring_weight: float = 0.5
    cross_weight: float = 0.5
    mix: float = 0.1
    leak: float = 1.0
    input_scale: float = 0.1
    taps: int = 1
    tap_spacing: int = 1

    def size(self) -> int:
        """Check the size.

        Returns:
            The number of units that the readout will see.
        """
        return checks.whole("units", self.units, 2, limits.UNITS)

    def build(self, variables: int, inputs: int, rng: np.random.Generator) -> Network:
        """Draw the network: the two rings, hidden, and then linear units that mix them.

        Returns:
            Its weights, as the arrays that the engine runs.
        """
        units, taps = self.size(), tap_table(variables, inputs, self.taps, self.tap_spacing)
        checks.whole("units × taps × variables", units * len(taps), 1, limits.LINKS // 3)
        leak = checks.number("leak", self.leak, 0, 1, above=True)
        scale = checks.number("input_scale", self.input_scale, 0, 1e6, above=True)
        first, second = (scale * DISTRIBUTIONS["sign"](rng, (units, len(taps))) for _ in range(2))
        links, channels = self._links(units, rng), variables + inputs
        weights = np.vstack([first - second, first + second, np.zeros_like(first)])
        bias = np.repeat([np.pi / 2, 0, 0], units)  # A cosine is a sine a quarter turn on.
        leaks = np.repeat([leak, leak, 1.0], units)
        groups, hidden = np.array([[2 * units, SINE], [units, LINEAR]]), 2 * units
        return Network(*csr_parts(links), weights, taps, bias, leaks, groups, channels, hidden)

    def _links(self, units: int, rng: np.random.Generator) -> sparse.csr_array:
        ring = checks.number("ring_weight", self.ring_weight, 0, 1e6) * Ring()(units, rng)
        weights = np.full(2, checks.number("cross_weight", self.cross_weight, 0, 1e6))
        cross = sparse.csr_array((weights, ([0, units - 1], [units - 1, 0])), (units, units))
        mix = checks.number("mix", self.mix, 0, 1)
        same, nothing = sparse.eye_array(units), sparse.csr_array((units, units))
        # Three columns of blocks read the previous step, and three read this one.
        blocks = [
            [ring, cross, nothing, None, None, nothing],
            [cross, ring, None, None, None, None],
            [None, None, None, mix * same, (1 - mix) * same, None],
        ]
        return sparse.block_array(blocks, format="csr")
