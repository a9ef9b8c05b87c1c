"""The three families of reservoir that the search tries. Each suits data that the others do not."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from echofold.features import topologies
from echofold.features.reservoir import Reservoir
from echofold.models.forecaster import Forecaster
from echofold.readouts.examples import interpolated
from echofold.readouts.kalman import Kalman
from echofold.readouts.ridge import Ridge
from echofold.support.arrays import Floats
from echofold.support.optimising import Recipe

TOPOLOGIES = {
    "random": topologies.Random(degree=4),
    "hyperbolic": topologies.Hyperbolic(neighbours=6, sigma=0.3, self_links=False),
    "ring": topologies.Ring(),
}
ACTIVATIONS = {"sine": "sine", "tanh": "tanh", "mixed": ("tanh", "sine", "linear")}

# One-step errors, in standard units, below which data count as clean, and as exact.
CLEAN, EXACT = 1e-4, 1e-12

_LARGEST_INPUT = 10.0


@dataclass(frozen=True)
class Traits:
    """What the search knows of a series."""

    variables: int
    channels: int
    samples: int
    longest: int  # The samples of the longest record.
    period: int  # Roughly, the steps in which the series turns round once.
    error: float = 1.0  # The best one-step error of the first trials, in standard units.
    unskew: bool = False  # One choice for all models, so that any of them can be joined.

    @property
    def floor(self) -> float:
        """Near the noise, a smaller error says little about how long a forecast will hold."""
        return min(0.05, 10 * self.error**2) if CLEAN < self.error < 1 else 1e-34

    @property
    def washout(self) -> int:
        return min(100, self.longest // 8, self.samples // 12)

    @property
    def reach(self) -> int:
        """The most samples that any model may need before it can forecast."""
        return max(1, min(max(100, self.period), 400, self.longest // 8))

    def most_taps(self, values: int) -> int:
        return max(1, min(values // self.channels, self.reach, 24))

    @property
    def most_spacing(self) -> int:
        return max(1, min(self.period // 5, self.reach // 3))


def period_of(record: Floats) -> int:
    """Six times the lag at which correlation halves, as for a sine wave, and unmoved by noise."""
    centred = np.nan_to_num(interpolated(record))
    centred = centred - centred.mean(axis=0)
    centred /= np.abs(centred).max(axis=0) + 1e-300
    power = np.abs(np.fft.rfft(centred, 2 * len(record), axis=0)) ** 2
    covariance = np.fft.irfft(power, axis=0)[: len(record)]
    return 6 * max(1, int(np.median((covariance <= covariance[0] / 2).argmax(axis=0))))


@dataclass(frozen=True)
class Family:
    """Sine units that see only a few past samples. Best by far on clean data."""

    traits: Traits

    trials = 30
    cost = 1.0  # Of a fit, relative to a plain one of the same size.
    tapped_values = 72

    def starts(self) -> list[Recipe]:
        """What to try first. Settings that are left out are drawn."""
        near, far = self.traits.period // 16, self.traits.period // 8
        options = [
            (1, 1, 0.6),
            (1, 1, 1.6),
            (2, 1, 1),
            (4, near, 1),
            (8, near, 0.6),
            (12, far, 1.5),
        ]
        none, some = self._noises()
        return [
            self._tapped(*option) | {"noise": some if option[0] > 2 else none} for option in options
        ]

    def suggest(self, trial: Any) -> None:
        trial.suggest_float("input_scale", 0.05, _LARGEST_INPUT, log=True)
        trial.suggest_int("taps", 1, self.traits.most_taps(self.tapped_values), log=True)
        trial.suggest_int("tap_spacing", 1, self.traits.most_spacing, log=True)
        self._suggest_more(trial)

    def _suggest_more(self, trial: Any) -> None:
        trial.suggest_float("noise", *self._noise_range, log=True)

    @property
    def _noise_range(self) -> tuple[float, float]:
        """In units of the survey's one-step error, which large models of clean data undercut."""
        return (1e-5, 1e3) if self.traits.error < CLEAN else (0.02, 5)

    def _noises(self) -> tuple[float, float]:
        """None, and enough to steady a loop."""
        return self._noise_range[0], 0.3

    def grown(self, recipe: Recipe) -> list[Recipe]:
        """A recipe's variants for a larger size, which can resolve finer detail with less noise."""
        finer = recipe | {"input_scale": min(1.5 * recipe["input_scale"], _LARGEST_INPUT)}
        if "noise" in recipe and self.traits.error < CLEAN:
            return [
                r | {"noise": max(recipe["noise"] / 20, self._noise_range[0])}
                for r in (recipe, finer)
            ]
        return [recipe, finer]

    def model(self, recipe: Recipe, size: int, seed: int) -> Forecaster:
        """The recipe as a model that costs about as much as a ridge fit to `size` features."""
        error, taps = self.traits.error, recipe["taps"]
        reservoir = Reservoir(
            units=size,
            spectral_radius=0.0,
            leak=1.0,
            activation="sine",
            input_scale=recipe["input_scale"] / (taps * self.traits.channels) ** 0.5,
            bias=np.pi,
            taps=taps,
            tap_spacing=max(1, min(recipe["tap_spacing"], self.traits.reach // taps)),
        )
        noise = recipe.get("noise", 0)
        return Forecaster(
            reservoir,
            Ridge(squares=False, direct=True),
            washout=0,
            noise=min(noise * error, 0.5) if noise > 2 * self._noise_range[0] else 0.0,
            # A model of clean data can follow a spike that is taller than any it has seen.
            margin=1.0 if error < CLEAN else 0.15,
            unskew=self.traits.unskew,
            random_state=seed,
        )

    def _tapped(self, taps: int, spacing: int, input_scale: float) -> Recipe:
        return {
            "taps": min(taps, self.traits.most_taps(self.tapped_values)),
            "tap_spacing": int(np.clip(spacing, 1, self.traits.most_spacing)),
            "input_scale": input_scale,
        }


class Recurrent(Family):
    """Echo state networks proper, whose links and leak remember what the series does not show."""

    trials = 42

    def starts(self) -> list[Recipe]:
        names = "topology", "activation", "spectral_radius", "leak", "bias", "direct"
        options = [
            (0.3, "random", "tanh", 0.6, 0.8, 1.0, True),
            (0.25, "random", "sine", 0.55, 0.45, 2.5, True),
            (0.8, "random", "sine", 0.3, 0.8, 3.0, True),
            (0.6, "hyperbolic", "tanh", 0.8, 0.8, 1.0, True),
            (0.4, "random", "tanh", 1.0, 0.2, 1.0, False),
            (0.3, "ring", "tanh", 0.9, 0.6, 0.7, False),
        ]
        plain = {"noise": self._noises()[self.traits.error < CLEAN], "squares": False}
        return [
            self._tapped(1, 1, o[0]) | plain | dict(zip(names, o[1:], strict=True)) for o in options
        ]

    def _suggest_more(self, trial: Any) -> None:
        super()._suggest_more(trial)
        trial.suggest_categorical("topology", tuple(TOPOLOGIES))
        trial.suggest_categorical("activation", tuple(ACTIVATIONS))
        trial.suggest_float("spectral_radius", 0.05, 1.3)
        trial.suggest_float("leak", 0.04, 1, log=True)
        trial.suggest_float("bias", 0.2, 3.2, log=True)
        trial.suggest_categorical("squares", (False, True))
        trial.suggest_categorical("direct", (False, True))

    def model(self, recipe: Recipe, size: int, seed: int) -> Forecaster:
        model = super().model(recipe, size // (1 + recipe["squares"]), seed)
        return model.set_params(
            reservoir__topology=TOPOLOGIES[recipe["topology"]].clone(),
            reservoir__activation=ACTIVATIONS[recipe["activation"]],
            reservoir__spectral_radius=recipe["spectral_radius"],
            reservoir__leak=recipe["leak"],
            reservoir__bias=recipe["bias"],
            readout=Ridge(squares=recipe["squares"], direct=recipe["direct"]),
            washout=self.traits.washout,
        )


class Filtered(Family):
    """The first family behind a Kalman filter. Best for a few variables seen through noise."""

    trials = 10
    cost = 3.0
    tapped_values = 20

    most_variables = 8

    def starts(self) -> list[Recipe]:
        options = [(1, 1, 0.4), (1, 1, 1.2), (1, 1, 2.5), (2, 1, 1.0), (6, 1, 1.0)]
        if self.traits.variables == 1:  # One sample of one variable is rarely the whole state.
            options = [(2, 1, 2.0), (6, 1, 1.0), (10, 1, 2.0), (16, 1, 1.0), (8, 3, 1.2)]
        return [self._tapped(*option) for option in options]

    def _suggest_more(self, trial: Any) -> None:
        """The filter finds its own noise."""

    def model(self, recipe: Recipe, size: int, seed: int) -> Forecaster:
        # All variables' weights are solved together, and filtering costs the square of its span.
        variables = self.traits.variables
        units = max(min(24, size), int(size / (0.4 + variables**1.35)))
        spacing = min(recipe["tap_spacing"], 36 // (recipe["taps"] * variables))
        model = super().model(recipe | {"tap_spacing": spacing}, units, seed)
        return model.set_params(readout=Kalman(), washout=self.traits.washout // 2)
