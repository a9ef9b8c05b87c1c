"""The equations of a polynomial model, as a table."""

from typing import TYPE_CHECKING

from echofold.data.series import Schema
from echofold.features.polynomials import named_coefficients
from echofold.models.fitted import Fitted
from echofold.predictors.closed_loop import ClosedLoop
from echofold.support.errors import SettingError

if TYPE_CHECKING:
    from pandas import DataFrame


def coefficient_table(fitted: Fitted) -> "DataFrame":
    import pandas as pd

    loop = fitted.predictor
    if not (isinstance(loop, ClosedLoop) and loop.network.is_polynomial):
        raise SettingError('Only polynomials have named coefficients. Use ef.preset("ngrc").')
    variables = variable_names(fitted.schema)
    channels = variables + (variable_names(fitted.input_schema, "u") if fitted.input_schema else [])
    terms, weights = named_coefficients(loop.network, loop.head, loop.scaling, channels)
    return pd.DataFrame(weights, pd.Index(terms, name="term"), variables)


def variable_names(schema: Schema, letter: str = "x") -> list[str]:
    names = schema.names or [None] * schema.variables
    return [n if isinstance(n, str) else f"{letter}{i + 1}" for i, n in enumerate(names)]
