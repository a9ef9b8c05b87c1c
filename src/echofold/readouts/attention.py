"""Readouts whose weights move with the state: AERC's attention, and a gate over ridge experts.

Once trained, their small network becomes two more layers of the reservoir, so forecasting needs
only the engine: first the hidden units, and last of all one score for each class.
"""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np

from echofold.engine.activations import LINEAR, RELU
from echofold.engine.joining import with_layer
from echofold.engine.network import Head, Network
from echofold.readouts.base import Readout
from echofold.readouts.examples import Examples
from echofold.readouts.ridge import Ridge
from echofold.support import checks, limits
from echofold.support.arrays import Floats
from echofold.support.devices import running_on
from echofold.support.errors import SettingError
from echofold.support.threads import thread_map

# The gate's scores are running means over about 20 steps, since single states can be ambiguous.
_GATE_LEAK = 0.05
# A record is identified before it is continued, with its prediction errors as evidence that the
# gate never sees. That counts for this much: it settles a doubtful gate, but not a certain one.
_GATE_PRIOR = 10.0
# More training noise steadies a loop that sees only part of a system. Less allows a smaller error.
_EXPERT_NOISES = 30, 1, 0.01


@dataclass(frozen=True, eq=False, kw_only=True)
class AttentionHead(Head):
    network: Network  # The reservoir, with the trained layers on top. The weights read this one.
    losses: Floats  # On the validation examples, after each epoch.
    prior: float = 0.0  # The head start that an identified system's score should get.


class _Learned(NamedTuple):
    network: Network
    attention: Floats  # (hidden unit + 1, variable, state), on standardised states.
    centre: Floats
    scale: Floats
    losses: Floats


def _joined(parts: Iterable[Sequence[Any]]) -> Iterator[Any]:
    """The first arrays of all parts end to end, then the second ones, and so on."""
    return map(np.concatenate, zip(*parts, strict=True))


@dataclass(eq=False, kw_only=True)
class GradientTrained(Readout):
    """The settings that the two readouts share, as `Attention` describes them."""

    classifies = True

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

    def cost(self, units: int, variables: int) -> float:
        return self.epochs * self.hidden * units * (1 + variables)

    def _learn(self, systems: Sequence[Examples], variables: int, leak: float) -> _Learned:
        from echofold.readouts import descent

        network, rng = systems[0].network, np.random.default_rng(systems[0].seed)
        parts = [self._split(examples, label, variables) for label, examples in enumerate(systems)]
        data, held = (descent.Batch(*_joined(side)) for side in zip(*parts, strict=True))
        centre = data.states.mean(axis=0, dtype=float)
        scale = data.states.std(axis=0, dtype=float) + 1e-6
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
        return _Learned(network, attention, centre, scale, np.array(losses))

    def _split(self, examples: Examples, label: int, variables: int) -> list[tuple[Any, ...]]:
        """States, targets and classes, for training and for validation."""
        count = examples.network.constant_feature(squares=False)
        if examples.count * count > limits.VALUES:
            raise SettingError(
                f"This readout keeps every state, and {examples.count:,} samples of {count:,} "
                "units are too many. Use fewer of either."
            )
        blocks = ((f[:, :count], t[:, :variables]) for f, t in examples.blocks(False))
        states, targets = _joined([array.astype("f4") for array in block] for block in blocks)
        cut = len(states) - max(1, round(self.validation * len(states)))
        arrays = states, targets, np.full(len(states), label, np.int32)
        return [tuple(array[rows] for array in arrays) for rows in (slice(cut), slice(cut, None))]


@dataclass(eq=False, kw_only=True)
class Attention(GradientTrained):
    """AERC: a network turns the state into the weights with which that state is read.

    It minimises the mean squared error plus, with labels, the cross-entropy of a class output.

    Args:
        hidden: The number of ReLU units.
        epochs: The most passes of Adam over the examples, in batches of `batch_size`.
        learning_rate: At first. It falls as a cosine.
        patience: Training stops once the training loss has reached this many new lows since the
            validation loss last did.
        validation: The last share of each system's examples, kept to measure that loss.
        verbose: Show progress on standard error.

    Example:
        >>> import echofold as ef
        >>> model = ef.Forecaster(ef.Reservoir(units=20), ef.Attention(hidden=8, epochs=3))
        >>> y = ef.simulate("henon", 500, random_state=0)
        >>> model.fit(y).attention_weights(y[:200]).shape
        (200, 2, 20)
    """

    def describe(self) -> str:
        return "an attention readout"

    def train(self, examples: Examples) -> AttentionHead:
        learned = self._learn(examples.by_system(), examples.outputs, leak=1.0)
        network, attention, centre, scale, losses = learned
        # Eq. 4 is a sum over hidden units, of each one times a linear readout of the state.
        on_states = (attention / scale).reshape(-1, len(centre))
        weights = np.zeros((len(on_states), network.feature_count(False)))
        weights[:, : len(centre)] = on_states
        weights[:, network.constant_feature(False)] = -on_states @ centre
        mixing = len(centre), len(attention)
        return AttentionHead(weights, False, *mixing, network=network, losses=losses)


@dataclass(eq=False, kw_only=True)
class Gated(GradientTrained):
    """The same Eq. 4, with weights that a learned gate mixes from one ridge expert for each system.

    The experts are solved exactly, and only the gate is left to gradient descent.

    Args:
        experts: The readout of each expert. It cannot use squares.

    Its other settings are those of `Attention`.

    Example:
        >>> import echofold as ef
        >>> series = [ef.simulate(name, 600, random_state=0) for name in ("lorenz", "henon")]
        >>> model = ef.Forecaster(ef.Reservoir(units=40), ef.Gated(), random_state=0)
        >>> model.fit(series, labels=["lorenz", "henon"]).identify(series[1])
        'henon'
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

    def describe(self) -> str:
        return "a gate over ridge experts"

    def train(self, examples: Examples) -> AttentionHead:
        factors = None if examples.noise_factors is None else _EXPERT_NOISES
        systems = replace(examples, noise_factors=factors).by_system()
        experts = np.vstack([head.weights for head in thread_map(self.experts.train, systems)])
        network, *_, losses = self._learn(systems, 0, _GATE_LEAK)
        states = examples.network.constant_feature(False)
        added = network.units - examples.network.units
        weights = np.insert(experts, [states] * added, 0, axis=1)
        mixing = states + added - len(systems), len(systems), True
        head = AttentionHead(weights, False, *mixing, network=network, losses=losses)
        return replace(head, prior=_GATE_PRIOR)
