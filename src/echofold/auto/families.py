"""The families of reservoir that the search tries. Each suits data that the others do not."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, ClassVar

import numpy as np

from echofold.auto import defaults
from echofold.auto.traits import Traits
from echofold.features.polynomials import Polynomial, product_count
from echofold.features.reservoir import sine_units
from echofold.features.topologies import Random
from echofold.models.base import Model
from echofold.models.forecaster import Forecaster
from echofold.readouts.kalman import Kalman
from echofold.readouts.ridge import Ridge
from echofold.selection.search import Params

if TYPE_CHECKING:
    from optuna import Trial


@dataclass(frozen=True)
class Family:
    """The base of a family of models for `AutoForecaster` to search.

    A subclass supplies `suggest` and `model`.

    Attributes:
        traits: What is known of the series: its `variables`, `channels`, `samples`, `period` and
            one-step `error`, and `window`, the most samples that a model may need to forecast.
        trials: How many it gets on the first rung, at the default effort.

    Example:
        >>> import echofold as ef
        >>> class Lags(ef.Family):
        ...     def suggest(self, trial):
        ...         trial.suggest_int("lags", 1, self.traits.window)
        ...     def model(self, params, size, seed):
        ...         return ef.Linear(**params)
        >>> ef.AutoForecaster(families=[Lags]).families[0].trials
        16
    """

    traits: Traits

    trials: ClassVar[int] = 16

    def suggest(self, trial: "Trial") -> None:
        """Draw the hyperparameters, with Optuna's `trial.suggest_float` and the like."""
        raise NotImplementedError

    def model(self, params: Params, size: int, seed: int) -> Model:
        """Turn hyperparameters into a model.

        Returns:
            An unfitted one that costs about as much as a ridge fit to `size` features.
        """
        raise NotImplementedError

    def suits(self) -> bool:
        """Judge the series by its traits.

        Returns:
            Whether to search this family at all.
        """
        return True

    def starts(self) -> list[Params]:
        """Name what to try first.

        Returns:
            Hyperparameters for each trial. Any that are left out are drawn.
        """
        return []

    def grow(self, params: Params) -> list[Params]:
        """Adapt hyperparameters that did well to the next size.

        Returns:
            The variants to try there.
        """
        return [params]

    def final(self, model: Model) -> Model:
        """Lift any limits that only kept a trial cheap.

        Returns:
            The model for a `Regressor` to fit to all the data.
        """
        return model

    def resumed(self, model: Model, earlier: Model) -> Model:
        """Let a model go on from an `earlier` trial of the same hyperparameters, if it can.

        Returns:
            The model to train.
        """
        return model


class FourierFeatures(Family):
    """Random Fourier features of a delay embedding: unlinked sine units. Best on clean data."""

    trials = 30
    most_tapped = defaults.MOST_TAPPED

    def starts(self) -> list[Params]:
        noises = self._noises[0], defaults.STEADYING_NOISE  # Only long embeddings need steadying.
        return [self._tapped(*s) | {"noise": noises[s[1] > 0]} for s in defaults.FOURIER_STARTS]

    def suggest(self, trial: "Trial") -> None:
        self._suggest_taps(trial)
        trial.suggest_float("noise", *self._noises, log=True)

    def grow(self, params: Params) -> list[Params]:
        if "noise" in params and self.traits.clean:
            params = params | {"noise": max(params["noise"] / defaults.QUIETER, self._noises[0])}
        finer = min(defaults.FINER * params["input_scale"], defaults.INPUT_SCALE[1])
        return [params, params | {"input_scale": finer}]

    def model(self, params: Params, size: int, seed: int) -> Forecaster:
        traits, taps, noise = self.traits, params["taps"], params.get("noise", 0)
        scale = params["input_scale"] / (taps * traits.channels) ** 0.5
        spacing = max(1, min(params["tap_spacing"], traits.window // taps))
        reservoir = sine_units(units=size, input_scale=scale, taps=taps, tap_spacing=spacing)
        noise = min(noise * traits.error, 0.5) if noise > 2 * self._noises[0] else 0.0
        margin = defaults.CLEAN_MARGIN if traits.clean else defaults.MEASURED_MARGIN
        model = Forecaster(reservoir, Ridge(squares=False, direct=True), random_state=seed)
        return model.set_params(washout=0, noise=noise, margin=margin, unskew=traits.unskew)

    @property
    def _noises(self) -> tuple[float, float]:
        return defaults.CLEAN_NOISE if self.traits.clean else defaults.MEASURED_NOISE

    @property
    def _most(self) -> tuple[int, int]:
        """Taps, and their spacing: five to a turn, and three within the window."""
        traits = self.traits
        taps = min(self.most_tapped // traits.channels, traits.window, defaults.MOST_TAPS)
        return max(1, taps), max(1, min(traits.period // 5, traits.window // 3))

    def _suggest_taps(self, trial: "Trial") -> None:
        trial.suggest_float("input_scale", *defaults.INPUT_SCALE, log=True)
        for name, most in zip(("taps", "tap_spacing"), self._most, strict=True):
            trial.suggest_int(name, 1, most, log=True)

    def _tapped(self, taps: int, turns: float, input_scale: float) -> Params:
        taps, spacing = np.clip([taps, int(turns * self.traits.period)], 1, self._most).tolist()
        return {"taps": taps, "tap_spacing": spacing, "input_scale": input_scale}


class Recurrent(FourierFeatures):
    """Echo state networks proper, whose links and leak remember what the series does not show."""

    trials = 36

    def starts(self) -> list[Params]:
        noise = defaults.STEADYING_NOISE if self.traits.clean else self._noises[0]
        return [self._tapped(1, 0, 1) | {"noise": noise} | s for s in defaults.RECURRENT_STARTS]

    def suggest(self, trial: "Trial") -> None:
        super().suggest(trial)
        trial.suggest_categorical("activation", ("sine", "tanh"))
        trial.suggest_categorical("direct", (False, True))
        for name, ends in defaults.RECURRENT_RANGES.items():
            trial.suggest_float(name, *ends, log=name != "spectral_radius")

    def model(self, params: Params, size: int, seed: int) -> Forecaster:
        model, links = super().model(params, size, seed), Random(degree=defaults.LINKS)
        own = {f"reservoir__{n}": params[n] for n in ("activation", *defaults.RECURRENT_RANGES)}
        model.set_params(reservoir__topology=links, readout__direct=params["direct"], **own)
        return model.set_params(washout=self.traits.washout)


class KalmanFiltered(FourierFeatures):
    """Fourier features behind a Kalman filter. Best for a few variables seen through noise."""

    trials = 10
    most_tapped = defaults.FILTER_TAPPED

    def suits(self) -> bool:
        return not self.traits.clean and self.traits.variables <= defaults.FILTER_VARIABLES

    def starts(self) -> list[Params]:
        scalar = self.traits.variables == 1
        starts = defaults.SCALAR_FILTER_STARTS if scalar else defaults.FILTER_STARTS
        return [self._tapped(*start) for start in starts]

    def suggest(self, trial: "Trial") -> None:
        self._suggest_taps(trial)  # The filter finds its own noise.

    def model(self, params: Params, size: int, seed: int) -> Forecaster:
        # All variables' weights are solved together, so each gets fewer units.
        variables = self.traits.variables
        units = max(min(24, size), int(size / (0.4 + variables**1.35)))
        spacing = min(params["tap_spacing"], defaults.FILTER_STATE // (params["taps"] * variables))
        model = super().model(params | {"tap_spacing": spacing}, units, seed)
        return model.set_params(readout=Kalman(), washout=self.traits.washout // 2)


class Polynomials(Family):
    """Next-generation reservoirs. Best for a whole state, without noise, of smooth equations."""

    trials = 5

    def suits(self) -> bool:
        few = product_count(self.traits.channels, 2) <= defaults.SIZES[1]
        short = self.traits.samples < defaults.POLYNOMIAL_SAMPLES
        return few and (short or self.traits.error < defaults.POLYNOMIAL_ERROR)

    def starts(self) -> list[Params]:
        return [{"taps": taps, "share": share} for taps, share in defaults.POLYNOMIAL_STARTS]

    def suggest(self, trial: "Trial") -> None:
        trial.suggest_int("taps", 1, defaults.POLYNOMIAL_TAPS, log=True)
        trial.suggest_float("share", 0.1, 1)  # Of the highest degree that the size allows.

    def model(self, params: Params, size: int, seed: int) -> Forecaster:
        traits, taps = self.traits, min(params["taps"], self.traits.window)
        inputs = traits.channels - traits.variables
        while taps > 1 and product_count(taps * traits.channels + inputs, 2) > size:
            taps -= 1
        degrees = range(2, defaults.POLYNOMIAL_DEGREE + 1)
        most = 1 + sum(product_count(taps * traits.channels + inputs, d) <= size for d in degrees)
        return Forecaster(
            Polynomial(degree=max(2, round(params["share"] * most)), taps=taps, input_scale=0.4),
            Ridge(squares=False, direct=True),
            washout=0,
            noise=0.0,
            margin=defaults.CLEAN_MARGIN if traits.clean else defaults.MEASURED_MARGIN,
            random_state=seed,
        )


FAMILIES: tuple[type[Family], ...] = FourierFeatures, Recurrent, KalmanFiltered, Polynomials
