"""The states of a reservoir, as features for any other model."""

from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from numpy.typing import NDArray

from echofold.data.scaling import Scaling
from echofold.data.series import Schema, several
from echofold.engine.network import Network
from echofold.estimators.base import Estimator
from echofold.estimators.reading import complete
from echofold.features.driven import input_driven, responses
from echofold.features.reservoir import Reservoir
from echofold.models.forecaster import Blueprint, check_part
from echofold.support import checks, limits
from echofold.support.arrays import Data
from echofold.support.threads import thread_map

if TYPE_CHECKING:
    from sklearn.utils import Tags


@dataclass(frozen=True, eq=False)
class FittedTransformer:
    network: Network
    scaling: Scaling
    schema: Schema

    @property
    def units(self) -> int:
        return self.network.units - self.network.hidden

    def validate(self) -> None:
        responses(self.network, [self.scaling.apply(np.zeros((1, self.schema.variables)))])


@dataclass(eq=False)
class ReservoirTransformer(Estimator):
    """Drives a reservoir with a series, and gives its states. Each call starts from rest.

    Args:
        reservoir: The fixed network.
        standardize: Feed it standard units, as measured in `fit`. False feeds the numbers given.
        random_state: The seed of the weights.

    Example:
        >>> import echofold as ef
        >>> u = ef.simulate("lorenz", 500, random_state=0)
        >>> ef.ReservoirTransformer(ef.Reservoir(units=100), random_state=0).fit_transform(u).shape
        (500, 100)
    """

    reservoir: Blueprint = field(default_factory=Reservoir)
    standardize: bool = True
    random_state: int | None = None

    def fit(self, u: Data | list[Data], y: object = None) -> Self:
        """Draw the network for a (time,) or (time, input) series, or a list. `y` is ignored.

        Returns:
            This transformer.

        Example:
            >>> import echofold as ef
            >>> ef.ReservoirTransformer().fit([1.0, 2.0, 3.0]).network_.units
            300
        """
        check_part("reservoir", self.reservoir, "build")
        first, *rest = several(u)
        records = [complete(first, "The input")]
        records += [complete(run, "The input", records[0].schema) for run in rest]
        standardize, schema = checks.flag("standardize", self.standardize), records[0].schema
        network = input_driven(
            self.reservoir, schema.variables, checks.generator(self.random_state)
        )
        scaling = Scaling.of([record.values for record in records], standardize)
        self.fitted_ = FittedTransformer(network, scaling, schema)
        return self

    def transform(self, u: Data | list[Data]) -> Data | list[Data]:
        """Drive the reservoir.

        Returns:
            (time, unit), where row t has taken in `u[t]`. A list of series gives a list.

        Example:
            >>> import numpy as np, echofold as ef
            >>> delay = ef.Reservoir(
            ...     topology=[[0, 0], [1, 0]], input_matrix=[[1], [0]], spectral_radius=None,
            ...     activation="linear", leak=1, bias=0,
            ... )
            >>> ef.ReservoirTransformer(delay, False).fit([0.0]).transform([5.0, 7.0]).tolist()
            [[5.0, 0.0], [7.0, 5.0]]
        """
        runs = several(u)
        return self._states(u) if runs[0] is u else thread_map(self._states, runs)

    def fit_transform(self, u: Data | list[Data], y: object = None) -> Data | list[Data]:
        """Fit to a series, and transform it.

        Returns:
            (time, unit).

        Example:
            >>> import echofold as ef
            >>> ef.ReservoirTransformer().fit_transform([1.0, 2.0, 3.0]).shape
            (3, 300)
        """
        return self.fit(u).transform(u)

    def get_feature_names_out(self, input_features: object = None) -> NDArray[np.object_]:
        """Name the columns of the states.

        Returns:
            (unit,) names.

        Example:
            >>> import echofold as ef
            >>> ef.ReservoirTransformer().fit([1.0, 2.0]).get_feature_names_out()[:2].tolist()
            ['unit0', 'unit1']
        """
        return np.array([f"unit{i}" for i in range(self._fitted.units)], object)

    @property
    def network_(self) -> Network:
        """The weights that were drawn, as the arrays that the engine runs."""
        return self._fitted.network

    def __sklearn_tags__(self) -> "Tags":
        from sklearn.utils import TargetTags, TransformerTags

        tags = super().__sklearn_tags__()
        return replace(tags, target_tags=TargetTags(False), transformer_tags=TransformerTags())

    @property
    def _fitted(self) -> FittedTransformer:
        return self._learned

    def _states(self, u: Any) -> Any:
        fitted = self._fitted
        record = complete(u, "The input", fitted.schema)
        checks.whole("samples × units", len(record.values) * fitted.units, 1, limits.VALUES)
        states = responses(fitted.network, [fitted.scaling.apply(record.values)])[0][
            :, : fitted.units
        ]
        if record.stamps is None:
            return states
        names = tuple(self.get_feature_names_out())
        return Schema(fitted.units, False, names, record.schema.timeline).wrap(
            states, record.stamps
        )
