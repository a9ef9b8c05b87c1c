"""A stochastic closed loop: a mixture density network around a linear one-step prediction."""

from dataclasses import dataclass

import numpy as np

from echofold.data.cleaning import interpolated
from echofold.data.scaling import Scaling
from echofold.models.base import Model
from echofold.predictors.quantiles import Probabilistic, quantiles_of
from echofold.statistical.compiling import compiled
from echofold.statistical.mlp import Layers, activations, fit_mlp, held_out
from echofold.statistical.transform import BoxCox, windows
from echofold.support.arrays import Floats, Integers, Singles, require
from echofold.support.errors import DataError

_COMPONENTS = 3  # Enough for a skew and a heavy tail.
_PATHS = 120  # Their sampling error adds under 1% to the CRPS.
_MEMBERS, _SIZES, _STEPS = 2, (64, 64), 4000  # Every step of every path pays for their size.
_JITTER = 0.07  # Noise on the features, which steadies the loop.
_MOST_EXAMPLES = 50_000  # Training sees each of these only twenty times.
# How far paths may leave the range of the data, in ranges. A drifting series soon does.
_MARGIN, _DRIFT_MARGIN = 0.1, 10.0


@dataclass(frozen=True, eq=False)
class MixtureFit(Probabilistic):
    transform: BoxCox
    centre: Floats  # (channel,)
    spread: Floats
    bounds: Floats  # (2, channel): paths stay near the range of the data
    edges: Integers  # Lags that bound the blocks whose means are the features.
    linear: Floats  # (feature, variable)
    noise: Floats  # (variable,): the size of the linear prediction's errors
    members: tuple[Layers, ...]

    def __post_init__(self) -> None:
        """The compiled loop trusts these shapes."""
        channels, variables = len(self.centre), len(self.noise)
        require(np.diff(self.edges, prepend=-1), int, (None,), 1, 10_000)
        require(self.bounds, float, (2, channels))
        require(self.linear, float, (channels * (len(self.edges) - 1), min(variables, channels)))
        for layers in self.members:
            require(layers[-1][-1].astype(float), float, (3 * _COMPONENTS * variables,))

    @property
    def needs(self) -> int:
        return 2

    def synchronize(self, record: Floats, origins: Integers) -> Floats:
        return windows(record, origins, int(self.edges[-1]))

    def predict(self, record: Floats, future: Floats) -> Floats:
        """The mean of each mixture, which needs no simulation."""
        rows = np.pad(np.vstack([record, future]), [(self.edges[-1] - 1, 0), (0, 0)], "edge")
        z = self._standard(rows)
        x = _block_means(z, np.arange(self.edges[-1], len(z)), self.edges, len(self.noise))
        outputs = np.array([activations(m, x.astype(np.float32))[-1] for m in self.members])
        scores, means, _ = np.moveaxis(
            outputs.reshape(*outputs.shape[:2], -1, _COMPONENTS, 3), -1, 0
        )
        shares = np.exp(scores.clip(-30, 30))
        shift = ((shares * means).sum(axis=-1) / shares.sum(axis=-1)).mean(axis=0)
        return self._restored(
            np.clip(x @ self.linear + self.noise * shift, *self.bounds[:, : len(self.noise)])
        )

    def _quantiles(self, state: Floats, future: Floats) -> Floats:
        runs = (
            self._paths(np.vstack(rows), len(rows[1])) for rows in zip(state, future, strict=True)
        )
        return np.concatenate([quantiles_of(paths[None]) for paths in runs])

    def _paths(self, rows: Floats, steps: int) -> Floats:
        """With the same noise at every origin, so that a forecast does not depend on its batch."""
        record, found = self._standard(rows), []
        for seed, layers in enumerate(self.members):
            first, second = np.random.default_rng(seed).spawn(2)
            shape = steps, _PATHS // len(self.members), len(self.noise)
            draws = first.standard_normal(shape, np.float32), second.random(shape, np.float32)
            found.append(
                _simulate(record, self.edges, self.linear, self.noise, layers, self.bounds, *draws)
            )
        return self._restored(np.hstack(found).swapaxes(0, 1))

    def _standard(self, rows: Floats) -> Floats:
        return np.nan_to_num(
            interpolated((self.transform.cleaned(rows) - self.centre) / self.spread)
        )

    def _restored(self, z: Floats) -> Floats:
        return self.transform.inverse(z * self.spread[: z.shape[-1]] + self.centre[: z.shape[-1]])


@dataclass(eq=False)
class MixtureDensity(Model):
    lags: int = 400
    blur: float = 0.3  # Directions of the lags with less variance than this are played down.
    effort: float = 1.0
    local: bool = (
        False  # Whether it sees only departures from the mean of its lags, as drift needs.
    )

    def train(self, records: list[Floats], variables: int) -> MixtureFit:
        records = [np.asarray(record[-_MOST_EXAMPLES:]) for record in records]
        transform, length = BoxCox.of(records, variables), max(map(len, records))
        cleaned = [transform.cleaned(record) for record in records]
        edges = _edges(min(self.lags, length // 8 + 1))
        scaling = Scaling.of(cleaned, margin=_DRIFT_MARGIN if self.local else _MARGIN)
        parts = [_examples(scaling.apply(record), edges, variables) for record in cleaned]
        x, y = (np.concatenate(part)[-_MOST_EXAMPLES:] for part in zip(*parts, strict=True))
        if len(x) < 4 * x.shape[1]:
            raise DataError("The gaps leave too few samples for a mixture density network.")
        level = _level_weights(edges, x.shape[1]) * self.local
        centring = np.eye(len(level)) - np.repeat(level, len(edges) - 1, axis=1)
        x, y = x @ centring, y - x @ level[:, :variables]
        linear, noise = _linear(x, y)
        members = self._networks(x, ((y - x @ linear) / noise).astype(np.float32), centring)
        linear = centring @ linear + level[:, :variables]
        bounds = scaling.limits(np.zeros((1, len(scaling.centre))))
        return MixtureFit(
            transform, scaling.centre, scaling.scale, bounds, edges, linear, noise, members
        )

    def _networks(self, x: Floats, errors: Singles, centring: Floats) -> tuple[Layers, ...]:
        # Neighbouring lags of a smooth series are nearly equal; whitening shows how they differ.
        values, vectors = np.linalg.eigh(x.T @ x / len(x))
        whiten = vectors / np.sqrt(np.abs(values) + self.blur) @ vectors.T
        white, sizes = (x @ whiten).astype(np.float32), (*_SIZES, 3 * _COMPONENTS * errors.shape[1])
        steps, members = int(_STEPS * min(self.effort, 4) ** 0.5), []

        def loss(output: Singles, rows: Integers) -> tuple[float, Singles]:
            return _negative_log_likelihood(output, errors[rows])

        for m in range(_MEMBERS):
            first, *rest = fit_mlp(
                white, held_out(np.arange(len(x)), m), sizes, loss, steps, _JITTER, m
            )
            folded = np.vstack([centring @ whiten @ first[:-1], first[-1]])
            members.append((folded.astype(np.float32), *rest))
        return tuple(members)

    def _describe(self) -> str:
        return f"a mixture density network on {self.lags} lags" + ", about their mean" * self.local


def _linear(x: Floats, y: Floats) -> tuple[Floats, Floats]:
    """Its weights, under a prior that matters only where the noise is large, and that noise."""
    gram, products, identity = x.T @ x / len(x), x.T @ y / len(x), np.eye(x.shape[1])
    noise = (y - x @ np.linalg.solve(gram + 1e-8 * identity, products)).std(axis=0) + 1e-9
    penalty = 1e-8 + len(gram) * noise.min() ** 2 / len(x)
    return np.linalg.solve(gram + penalty * identity, products), noise


def _edges(lags: int) -> Integers:
    """Single lags at first, then ever wider blocks: long memory from few features."""
    edges = [0]
    while edges[-1] < lags:
        edges.append(edges[-1] + 1 + edges[-1] // 7)
    return np.array(edges)


def _level_weights(edges: Integers, features: int) -> Floats:
    """(feature, channel): what turns the block means into each channel's mean over all lags."""
    return np.kron(np.eye(features // (len(edges) - 1)), np.diff(edges)[:, None] / edges[-1])


def _examples(z: Floats, edges: Integers, variables: int) -> tuple[Floats, Floats]:
    times = np.arange(edges[-1], len(z))
    times = times[np.isfinite(z[times, :variables] + z[times - 1, :variables]).all(axis=1)]
    x = _block_means(np.nan_to_num(interpolated(z)), times, edges, variables)
    return x, z[times, :variables]


def _block_means(z: Floats, times: Integers, edges: Integers, variables: int) -> Floats:
    """Of the variables up to the sample before each time, and of known inputs up to that time."""
    sums = np.cumulative_sum(z, axis=0, include_initial=True)
    ends = (sums[times[:, None] + (c >= variables) - edges, c] for c in range(z.shape[1]))
    return np.hstack([-np.diff(own) / np.diff(edges) for own in ends])


@compiled(fastmath=True, inline="always")
def _component(output: Singles, variable: int, k: int) -> tuple[float, float, float]:
    """Weight (not normalised), mean and deviation. The components start at different widths."""
    at = 3 * (variable * _COMPONENTS + k)
    return (
        np.exp(min(max(output[at], -30), 30)),
        output[at + 1],
        0.01 + np.exp(min(output[at + 2] - 0.7 * k + 0.3, 3)),
    )


@compiled(fastmath=True)
def _negative_log_likelihood(output: Singles, errors: Singles) -> tuple[float, Singles]:
    loss = 0.0
    slope, parts = np.empty_like(output), np.empty((_COMPONENTS, 4))
    for row, v in np.ndindex(errors.shape):
        weights = densities = 0.0
        for k in range(_COMPONENTS):
            weight, mean, deviation = _component(output[row], v, k)
            score = (errors[row, v] - mean) / deviation
            density = weight * (np.exp(-0.5 * score**2) + 1e-12) / deviation
            parts[k] = weight, density, score, deviation
            weights, densities = weights + weight, densities + density
        loss -= np.log(densities / weights)
        for k in range(_COMPONENTS):
            weight, density, score, deviation = parts[k]
            share, at = density / densities, 3 * (v * _COMPONENTS + k)
            slope[row, at] = weight / weights - share
            # Clipped, so that one outlier under a narrow component cannot wreck the weights.
            slope[row, at + 1] = -share * min(max(score, -5), 5) / deviation
            slope[row, at + 2] = share * (1 - min(score**2, 25))
    return loss, slope


@compiled(fastmath=True)
def _simulate(
    record: Floats,
    edges: Integers,
    linear: Floats,
    noise: Floats,
    layers: Layers,
    bounds: Floats,
    normal: Singles,
    uniform: Singles,
) -> Floats:
    """(step, path, variable). Running sums of each path give its block means."""
    steps, paths, variables = normal.shape
    channels, start = record.shape[1], edges[-1]
    sums = np.zeros((channels, len(record) + 1, paths))
    for c, t in np.ndindex(channels, len(record)):
        sums[c, t + 1] = sums[c, t, 0] + record[t, c]
    x, result = np.empty((len(linear), paths), np.float32), np.empty(normal.shape)
    readout, weights = linear.T.astype(np.float32).copy(), np.empty(_COMPONENTS)
    for step in range(steps):
        _fill_features(x, sums, edges, start + step, variables)
        mean, output = readout @ x, _forward(layers, x)
        for p, v in np.ndindex(paths, variables):
            shift, deviation = _drawn_component(output[p], v, uniform[step, p, v], weights)
            value = mean[v, p] + noise[v] * (shift + deviation * normal[step, p, v])
            result[step, p, v] = min(max(value, bounds[0, v]), bounds[1, v])
            sums[v, start + step + 1, p] = sums[v, start + step, p] + result[step, p, v]
    return result


@compiled(fastmath=True, inline="always")
def _fill_features(x: Singles, sums: Floats, edges: Integers, time: int, variables: int) -> None:
    blocks = len(edges) - 1
    for c, b in np.ndindex(len(sums), blocks):
        now = time + (c >= variables)
        late, early = sums[c, now - edges[b]], sums[c, now - edges[b + 1]]
        row, width = x[c * blocks + b], 1 / (edges[b + 1] - edges[b])
        for p in range(len(row)):
            row[p] = (late[p] - early[p]) * width


@compiled(fastmath=True)
def _forward(layers: Layers, x: Singles) -> Singles:
    output = x.T @ layers[0][:-1]
    for depth in range(len(layers)):
        bias, floor = layers[depth][-1], np.float32(0 if depth < len(layers) - 1 else -1e30)
        if depth:
            output = output @ layers[depth][:-1]
        for p in range(len(output)):
            for j in range(len(bias)):
                output[p, j] = max(output[p, j] + bias[j], floor)
    return output


@compiled(fastmath=True, inline="always")
def _drawn_component(
    output: Singles, variable: int, uniform: float, totals: Floats
) -> tuple[float, float]:
    total, chosen = 0.0, 0
    for k in range(_COMPONENTS):
        total += _component(output, variable, k)[0]
        totals[k] = total
    while chosen < _COMPONENTS - 1 and totals[chosen] < uniform * total:
        chosen += 1
    return _component(output, variable, chosen)[1:]
