"""The protocol of a readout."""

from dataclasses import dataclass
from typing import Any, ClassVar, Self

from echofold.engine.network import Head
from echofold.predictors.base import Predictor
from echofold.readouts.examples import Examples
from echofold.selection.scores import Scores
from echofold.selection.splits import ValidationSet
from echofold.support.settings import Settings


@dataclass(eq=False)
class Readout(Settings):
    """The base of the trained part of a `Forecaster`. A subclass supplies `train`.

    Example:
        >>> import numpy as np, echofold as ef
        >>> class LeastSquares(ef.Readout):
        ...     def train(self, examples):
        ...         features, targets = examples.arrays(squares=False)
        ...         return ef.Head(np.linalg.lstsq(features, targets, 1e-7)[0].T, squares=False)
        >>> y = ef.simulate("lorenz", 2000, random_state=0)
        >>> ef.Forecaster(readout=LeastSquares(), random_state=0).fit(y).forecast(5).shape
        (5, 3)
    """

    # Whether it learns several labelled systems at once, and tells them apart.
    classifies: ClassVar[bool] = False

    def check(self, units: int) -> None:
        """Refuse bad settings, for a reservoir of this size, before any work is done."""

    def train(self, examples: Examples) -> Head:
        """Learn from the reservoir's features and their targets.

        Returns:
            The readout weights, shaped (target, feature).
        """
        raise NotImplementedError

    def close(self, examples: Examples, head: Head) -> Predictor:
        """Put the trained weights behind the reservoir.

        Returns:
            The closed loop.
        """
        return examples.close(head)

    def tune(self, examples: Examples, validation: ValidationSet) -> tuple[Self, Scores]:
        """Train outside a validation set, and choose on it any setting that is open.

        Returns:
            The readout with those settings filled in, and its scores in closed loop.
        """
        kept = examples.only(validation.kept())
        return self, validation.evaluate(method_of(self, "close")(kept, self.train(kept)))

    def cost(self, units: int, variables: int) -> float:
        """Estimate the work of training, so that a search can budget for it.

        Returns:
            Roughly, the products for each example.
        """
        return units**2

    def describe(self) -> str:
        """Name it for a report.

        Returns:
            A few words, such as "a ridge readout".
        """
        return f"a {type(self).__name__} readout"


def method_of(readout: Any, name: str) -> Any:
    """A readout need not descend from `Readout` to get its defaults."""
    return getattr(readout, name, None) or getattr(Readout, name).__get__(readout)
