"""Readouts whose weights move with the state: AERC's attention, and a gate over ridge experts.

Once trained, their small network becomes two more layers of the reservoir, so forecasting needs
only the engine: first the hidden units, and last of all one score for each class.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from echofold.engine.activations import LINEAR, RELU
from echofold.engine.joining import with_layer
from echofold.engine.network import Head, Network
from echofold.readouts.examples import Examples
from echofold.readouts.ridge import Ridge
from echofold.support import checks, limits
from echofold.support.arrays import Floats
from echofold.support.devices import running_on
from echofold.support.errors import SettingError
from echofold.support.settings import Settings

# The gate's scores are running means over about 20 steps, since single states can be ambiguous.
_GATE_LEAK = 0.05


class Attended(NamedTuple):
    network: Network
    head: Head
    losses: list[float]  # On the validation examples, after each epoch.


class _Learned(NamedTuple):
    network: Network
    attention: Floats  # (hidden unit + 1, variable, state), on standardised states.
    centre: Floats
    scale: Floats
    losses: list[float]


@dataclass(eq=False, kw_only=True)
class GradientTrained(Settings):
    """The settings of a network trained by Adam, with a learning rate that falls as a cosine.

    Args:
        hidden: The number of ReLU units.
        epochs: The most passes over the examples.
        patience: Training stops once the training loss has reached this many new lows since the
            validation loss last did.
        validation: The last share of each system's examples, kept to measure that loss.
        verbose: Show progress on standard error.
    """

    hidden: int = 128
    epochs: int = 500
    batch_size: int = 512
    learning_rate: float = 1e-2
    patience: int = 40
    validation: float = 0.1
    verbose: bool = True

    def check(self, units: int) -> None:
        checks.whole("hidden", self.hidden, 1, 4096)
        for name in "epochs", "batch_size", "patience":
            checks.whole(name, getattr(self, name))
        checks.number("learning_rate", self.learning_rate, 0, above=True)
        checks.number("validation", self.validation, 0, 0.5, above=True)
        checks.flag("verbose", self.verbose)
        checks.whole("With this readout, units", units, 1, limits.FEATURES)

    def _learn(
        self, systems: Sequence[Examples], variables: int, leak: float, rng: np.random.Generator
    ) -> _Learned:
        from echofold.readouts import descent

        network = systems[0].network
        parts = [self._split(examples, label, variables) for label, examples in enumerate(systems)]
        data, held = (
            descent.Batch(*map(np.concatenate, zip(*side, strict=True)))
            for side in zip(*parts, strict=True)
        )
        centre, scale = (
            data.states.mean(axis=0, dtype=float),
            data.states.std(axis=0, dtype=float) + 1e-6,
        )
        for states in data.states, held.states:
            states[:] = (states - centre) / scale
        schedule = descent.Schedule(self.epochs, self.batch_size, self.learning_rate, self.patience)
        with running_on(systems[0].device, float64=False):
            layers, losses = descent.descend(data, held, self.hidden, schedule, rng, self.verbose)
        # Standardising is folded into the weights, and one more hidden unit is always 1.
        hidden = np.pad(layers.hidden.T / scale, [(0, 1), (0, 0)])
        bias = np.append(layers.hidden_bias, 1) - hidden @ centre
        network = with_layer(network, hidden, bias, RELU)
        network = with_layer(network, layers.scores.T, np.zeros(len(systems)), LINEAR, leak)
        attention = layers.attention.reshape(len(hidden), variables, len(centre))
        return _Learned(network, attention, centre, scale, losses)

    def _split(self, examples: Examples, label: int, variables: int) -> list[tuple[Any, ...]]:
        """States, targets and classes, for training and for validation."""
        count = examples.network.constant_feature(squares=False)
        if examples.count * count > limits.VALUES:
            raise SettingError(
                f"This readout keeps every state, and {examples.count:,} samples of {count:,} "
                "units are too many. Use fewer of either."
            )
        blocks = [
            (f[:, :count].astype("f4"), t[:, :variables].astype("f4"))
            for f, t in examples.blocks(False)
        ]
        states, targets = map(np.concatenate, zip(*blocks, strict=True))
        cut = len(states) - max(1, round(self.validation * len(states)))
        arrays = states, targets, np.full(len(states), label, np.int32)
        return [tuple(array[rows] for array in arrays) for rows in (slice(cut), slice(cut, None))]


@dataclass(eq=False, kw_only=True)
class Attention(GradientTrained):
    """AERC: a network turns the state into the weights with which that state is read.

    It minimises the mean squared error plus, with labels, the cross-entropy of a class output.
    Its settings are those of `GradientTrained`.
    """

    def train(self, systems: Sequence[Examples], rng: np.random.Generator) -> Attended:
        network, attention, centre, scale, losses = self._learn(
            systems, systems[0].variables, 1.0, rng
        )
        # Eq. 4 is a sum over hidden units, of each one times a linear readout of the state.
        on_states = (attention / scale).reshape(-1, len(centre))
        weights = np.zeros((len(on_states), network.feature_count(False)))
        weights[:, : len(centre)] = on_states
        weights[:, network.constant_feature(False)] = -on_states @ centre
        return Attended(network, Head(weights, False, len(centre), len(attention)), losses)


@dataclass(eq=False, kw_only=True)
class Gated(GradientTrained):
    """The same Eq. 4, with weights that a learned gate mixes from one ridge expert for each system.

    The experts are solved exactly, and only the gate is left to gradient descent.

    Args:
        experts: The readout of each expert. It cannot use squares.
    """

    hidden: int = 32
    epochs: int = 12
    patience: int = 4
    experts: Ridge = field(default_factory=lambda: Ridge(squares=False, direct=True))

    def check(self, units: int) -> None:
        super().check(units)
        if not isinstance(self.experts, Ridge) or self.experts.squares:
            raise SettingError(f"experts must be an ef.Ridge(squares=False), not {self.experts!r}.")
        self.experts.check(units)

    def train(
        self, systems: Sequence[Examples], experts: Sequence[Head], rng: np.random.Generator
    ) -> Attended:
        network, *_, losses = self._learn(systems, 0, _GATE_LEAK, rng)
        states, added = (
            systems[0].network.constant_feature(False),
            network.units - systems[0].network.units,
        )
        weights = np.insert(
            np.vstack([expert.weights for expert in experts]), [states] * added, 0, axis=1
        )
        head = Head(weights, False, states + added - len(experts), len(experts), softmax=True)
        return Attended(network, head, losses)
