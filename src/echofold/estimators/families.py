"""The families that `Regressor` searches, beside state-space models."""

from typing import TYPE_CHECKING, Any

from echofold.auto.families import Family, FourierFeatures
from echofold.features.reservoir import Reservoir
from echofold.features.topologies import Random, Ring
from echofold.models.forecaster import Forecaster
from echofold.models.input_driven import InputDriven
from echofold.readouts.ridge import Ridge
from echofold.selection.search import Params

if TYPE_CHECKING:
    from optuna import Trial

# A driven system goes wherever its input takes it, so outputs may leave their range.
MARGIN = 1.0

_MOST_TAPPED, _WIDEST_SPACING = 64, 6
_NAMES = "wiring", "spectral_radius", "leak", "input_scale", "bias", "taps", "squares"
_STARTS: tuple[tuple[Any, ...], ...] = (
    ("random", 0.9, 1.0, 0.1, 0.3, 1, True),
    ("random", 0.8, 0.3, 0.5, 1.0, 1, False),
    ("ring", 0.9, 1.0, 0.02, 0.1, 1, True),
    ("random", 0.95, 0.05, 0.5, 0.5, 1, False),
    ("none", 0.5, 1.0, 0.5, 1.5, 16, False),
    ("none", 0.5, 1.0, 0.7, 1.0, 1, False),
)


class Narx(FourierFeatures):
    """Random Fourier features of past outputs and inputs, beside those lags themselves."""

    trials = 12

    def model(self, params: Params, size: int, seed: int) -> Forecaster:
        return super().model(params, size, seed).set_params(margin=MARGIN)

    @property
    def _most(self) -> tuple[int, int]:
        """A new record comes with few known outputs, and the lags must fit within those."""
        taps, spacing = super()._most
        return taps, min(spacing, _WIDEST_SPACING)


class Observers(Family):
    """Reservoirs that receive only the inputs. Their error cannot feed on itself."""

    trials = 30

    def starts(self) -> list[Params]:
        starts = [dict(zip(_NAMES, start, strict=True)) for start in _STARTS]
        return [start | {"taps": min(start["taps"], self._most_taps)} for start in starts]

    def suggest(self, trial: "Trial") -> None:
        trial.suggest_categorical("wiring", ("random", "ring", "none"))
        trial.suggest_float("spectral_radius", 0.3, 1.1)
        trial.suggest_float("leak", 0.01, 1, log=True)
        trial.suggest_float("input_scale", 0.005, 3, log=True)
        trial.suggest_float("bias", 0.03, 2, log=True)
        trial.suggest_int("taps", 1, self._most_taps, log=True)
        trial.suggest_categorical("squares", (False, True))

    def model(self, params: Params, size: int, seed: int) -> InputDriven:
        wiring, taps, squares = params["wiring"], params["taps"], params["squares"]
        reservoir = Reservoir(
            units=max(8, size // (1 + squares)),
            topology=Ring() if wiring == "ring" else Random(),
            spectral_radius=params["spectral_radius"] * (wiring != "none"),
            leak=params["leak"],
            input_scale=params["input_scale"] / (taps * self._inputs) ** 0.5,
            bias=params["bias"],
            taps=taps,
        )
        readout = Ridge(squares=squares, direct=True)
        return InputDriven(
            reservoir, readout, self.traits.washout, margin=MARGIN, random_state=seed
        )

    @property
    def _inputs(self) -> int:
        return self.traits.channels - self.traits.variables

    @property
    def _most_taps(self) -> int:
        return max(1, min(_MOST_TAPPED // self._inputs, self.traits.window))
