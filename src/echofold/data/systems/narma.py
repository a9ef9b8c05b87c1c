"""NARMA, the usual test of a reservoir's memory and nonlinearity (Atiya and Parlos, 2000)."""

from dataclasses import dataclass
from typing import NoReturn

import numpy as np

from echofold.data.systems.dynamics import check_work
from echofold.support.arrays import Floats
from echofold.support.errors import SettingError

_LARGEST_INPUT = 0.5
# The standard system stays near or below 1, but rare inputs tip it into growing for ever.
_ESCAPED, _MOST_REDRAWS = 1.5, 100
_MOST_SAMPLES, _MOST_ORDER = 10**7, 1000


@dataclass(frozen=True)
class Narma:
    """y(t) = a y(t−1) + b y(t−1) Σ y(t−1…t−order) + c u(t) u(t−order+1) + d. Rows are (y, u)."""

    def run(
        self, start: Floats, parameters: Floats, dt: float, samples: int, solver: str
    ) -> Floats:
        if dt != 1 or solver != "accurate":
            raise SettingError("narma takes one step for each input. Leave dt and solver out.")
        size, a, b, c, d = parameters.tolist()
        if not (size.is_integer() and 1 <= size <= _MOST_ORDER):
            raise SettingError(f"order must be a whole number from 1 to 1,000, but got {size}.")
        check_work(samples, _MOST_SAMPLES)
        # The start is all that the seed has reached, so the input is drawn from its bits.
        order, rng = int(size), np.random.default_rng(start.view(np.uint64))
        u = rng.uniform(0, _LARGEST_INPUT, order + samples).tolist()
        y, redraws = [float(start[0])] * (order + 1), 0
        while (t := len(y)) < len(u):
            y.append(y[-1] * (a + b * sum(y[-order:])) + c * u[t] * u[t - order + 1] + d)
            if not abs(y[-1]) < _ESCAPED and (redraws := redraws + 1) <= _MOST_REDRAWS + t // 1000:
                del y[max(order + 1, t - 5 * order) :]
                u[len(y) : t + 1] = rng.uniform(0, _LARGEST_INPUT, t + 1 - len(y)).tolist()
        return np.column_stack([y, u])[order:]

    def stepper(self, start: Floats, parameters: Floats) -> NoReturn:
        raise SettingError("narma follows a random input, so it has no Lyapunov spectrum.")
