"""The protocol of a trained model."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple, Protocol, Self, TypeAlias

import numpy as np

from echofold.data.scaling import Scaling
from echofold.data.series import lead_in
from echofold.engine.network import Noise
from echofold.predictors.exponents import Exponents
from echofold.support.arrays import Floats, Integers

# With a row for each origin.
Arrays: TypeAlias = Floats | tuple[Any, ...]


def taken(state: Any, rows: Any) -> Any:
    """The state at some of its origins."""
    if isinstance(state, np.ndarray):
        return state[rows]
    return getattr(state, "_make", tuple)(taken(part, rows) for part in state)


def concatenated(states: Sequence[Any]) -> Any:
    """The origins of several states, in one."""
    if len(states) == 1 or isinstance(states[0], np.ndarray):
        return np.concatenate(states) if states[1:] else states[0]
    return getattr(states[0], "_make", tuple)(map(concatenated, zip(*states, strict=True)))


class Rollout(NamedTuple):
    """Forecasts from several origins, as `Predictor.roll` returns them.

    Attributes:
        values: (origin, step, variable).
        stable_steps: For each origin, the steps before the forecast first diverged.

    Example:
        >>> import numpy as np, echofold as ef
        >>> ef.Rollout.stable(np.zeros((2, 10, 1))).stable_steps
        array([10, 10])
    """

    values: Floats
    stable_steps: Integers

    @classmethod
    def stable(cls, values: Floats) -> Self:
        """For forecasts that cannot diverge.

        Returns:
            These (origin, step, variable) values, each stable to its end.
        """
        return cls(values, np.full(len(values), values.shape[1]))


class Filtered(Protocol):
    """A predictor behind a Kalman filter."""

    @property
    def scaling(self) -> Scaling: ...

    def noise_free(self) -> tuple["Predictor", Noise]:
        """The step without the filter, and the noise around it, all in standard units."""

    def surprises(self, record: Floats) -> Floats:
        """(time, variable): each squared innovation over its variance. NaN in a gap."""


class Predictor:
    """A trained rule on plain arrays in the user's units. Using it never changes it.

    A subclass supplies `needs`, the fewest samples from which it can forecast, and `roll`. Records
    are (time, channel): the variables, then any known inputs. NaN is a gap.

    Example:
        >>> import numpy as np, echofold as ef
        >>> class Last(ef.Predictor):
        ...     needs = 1
        ...     def roll(self, state, future):
        ...         return ef.Rollout.stable(state.repeat(future.shape[1], axis=1))
        >>> Last().predict(np.array([[1.0], [2.0]]), np.full((1, 1), np.nan)).tolist()
        [[1.0], [2.0]]
    """

    # How the warning of a forecast that left the range of the data goes on.
    after_divergence: ClassVar[str] = (
        "and was put back: a series on its attractor, and a cell of a field at its mean. From "
        "there on it is plausible, not a prediction. A larger penalty or training noise gives a "
        "steadier model."
    )

    if TYPE_CHECKING:

        @property
        def needs(self) -> int: ...

    def synchronize(self, record: Floats, origins: Integers) -> Arrays:
        """Find its state after the first `origins[i]` samples of a record.

        Returns:
            An array with a row for each origin, or a tuple of such. By default it is the last
            `needs` samples, shaped (origin, sample, channel).
        """
        return lead_in(record, origins, self.needs)

    def advance(self, state: Any, samples: Floats) -> Arrays:
        """Follow further samples from the state at one origin. Override it with `synchronize`.

        Returns:
            The state after them.
        """
        record = np.vstack([state[0], samples])
        return self.synchronize(record, np.array([len(record)]))

    def roll(self, state: Any, future: Floats) -> Rollout:
        """Forecast from a state. `future` is (origin, step, channel), NaN but for known inputs.

        Returns:
            As many steps as `future` has.
        """
        raise NotImplementedError

    def predict(self, record: Floats, future: Floats) -> Floats:
        """Open loop. `future` is the (1, channel) row after the record.

        Returns:
            (time, variable): one step ahead of each sample.
        """
        following = np.vstack([record[1:], future])
        following[:, np.isnan(future[0])] = np.nan
        state = self.synchronize(record, np.arange(1, len(record) + 1))
        return self.roll(state, following[:, None]).values[:, 0]

    def quantiles(self, state: Any, future: Floats) -> Floats | None:
        """Forecast a distribution, if it knows one of its own.

        Returns:
            (origin, level, step, variable) at `predictors.quantiles.LEVELS`. With None, quantiles
            come from its errors on held-out data.
        """
        return None

    def innovations(self, record: Floats, start: int) -> Floats | None:
        """Measure its one-step errors from row `start` on, if it can `simulate`.

        Returns:
            (sample, variable) in its own units, or else None.
        """
        return None

    def simulate(self, state: Any, future: Floats, noise: Any, rng: np.random.Generator) -> Floats:
        """Run on from each state, with `noise` drawn from its innovations and fed back.

        Returns:
            (origin, step, variable).
        """
        raise NotImplementedError

    def check_state(self, state: Any) -> None:
        """Warn of, or refuse, a state from which a forecast would mean little."""

    def exponents(self, state: Any, count: int | None, steps: int) -> Exponents | None:
        """Measure the largest Lyapunov exponents over a run from the state at one origin.

        Returns:
            None, unless it is a closed loop.
        """
        return None

    def without_data(self, state: Any) -> "Predictor":
        """Shed any training samples but those in its `state` at one origin.

        Returns:
            A predictor that forecasts as this one does until it diverges.
        """
        return self

    def filtered(self) -> "Filtered | None":
        """Ask whether it knows the noise apart from the dynamics, as a Kalman filter does.

        Returns:
            None, or what smoothing and anomaly scores can then use.
        """
        return None

    def joins(self, other: "Predictor") -> bool:
        """Ask whether two predictors can run as one closed loop.

        Returns:
            Whether `joined` takes the other.
        """
        return False

    def joined(self, others: "list[Any]") -> "Predictor":
        """Join it with predictors that were fitted to the same data.

        Returns:
            One that feeds back the mean of their predictions.
        """
        return self
