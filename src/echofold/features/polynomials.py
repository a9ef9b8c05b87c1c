"""Polynomials of a delay embedding: the next-generation reservoir (NG-RC), also called NVAR."""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations_with_replacement

import numpy as np

from echofold.data.scaling import Scaling
from echofold.engine.activations import PRODUCT
from echofold.engine.network import Head, Network
from echofold.features.reservoir import tap_table
from echofold.support import checks, limits
from echofold.support.arrays import Floats
from echofold.support.errors import SettingError
from echofold.support.settings import Settings

MOST_DEGREE = 20


@dataclass(eq=False, kw_only=True)
class Polynomial(Settings):
    """Every product of up to `degree` recent values, in place of a random network.

    Nothing is drawn at random, and `Forecaster.coefficients` gives the learned equations by name.

    Args:
        degree: Of the highest products.
        taps: How many past samples they are taken from, `tap_spacing` steps apart.
        input_scale: Multiplies each factor. Below 1, a penalty falls harder on the higher degrees.

    Example:
        >>> import echofold as ef
        >>> model = ef.Forecaster(ef.Polynomial(degree=5, taps=1), ef.Ridge(squares=False))
        >>> y = ef.simulate("lorenz", 2100, random_state=0)
        >>> bool(ef.metrics.nrmse(y[2000:], model.fit(y[:2000]).forecast(100)) < 1e-3)
        True
    """

    degree: int = 2
    taps: int = 2
    tap_spacing: int = 1
    input_scale: float = 0.5

    def size(self) -> int:
        """Check the size.

        Returns:
            The number of products of one variable.
        """
        return self.size_for(1)

    def size_for(self, variables: int) -> int:
        """Count the features for a series.

        Returns:
            The number of products of this many variables.

        Example:
            >>> import echofold as ef
            >>> ef.Polynomial(degree=2, taps=2).size_for(3)
            27
        """
        degree = checks.whole("degree", self.degree, 1, MOST_DEGREE)
        return product_count(checks.whole("taps", self.taps, 1, limits.WINDOW) * variables, degree)

    def build(self, variables: int, inputs: int, rng: np.random.Generator) -> Network:
        """Lay out the products, each as one tap times a product of the degree below.

        Returns:
            Them as the arrays that the engine runs.
        """
        self.size()
        taps = tap_table(variables, inputs, self.taps, self.tap_spacing)
        scale = checks.number("input_scale", self.input_scale, 0, 1e6, above=True)
        if (units := product_count(len(taps), self.degree)) > limits.FEATURES // 2:
            raise SettingError(
                f"{len(taps)} tapped values have {units:,} products up to degree {self.degree}, "
                f"and the most is {limits.FEATURES // 2:,}. Lower degree or taps."
            )
        products = _products(len(taps), self.degree)
        places = {product: place for place, product in enumerate(products)}
        weights = np.zeros((units, len(taps)))
        weights[np.arange(units), [product[-1] for product in products]] = scale
        sizes = np.bincount([len(product) for product in products])[1:]
        return Network(
            link_weights=np.ones(units - len(taps)),
            link_sources=np.array([units + places[p[:-1]] for p in products[len(taps) :]], int),
            link_rows=(np.arange(units + 1) - len(taps)).clip(0),
            input_weights=weights,
            taps=taps,
            bias=np.zeros(units),
            leak=np.ones(units),
            groups=np.column_stack([sizes, np.full(len(sizes), PRODUCT)]),
            channels=variables + inputs,
        )

    def describe(self) -> str:
        """Name it for a report.

        Returns:
            Its degree and taps, in a few words.
        """
        return f"polynomials of degree {self.degree} in {self.taps} tap{'s' * (self.taps > 1)}"


def product_count(factors: int, degree: int) -> int:
    return math.comb(factors + degree, degree) - 1


def _products(factors: int, degree: int) -> list[tuple[int, ...]]:
    """The taps in each, by rising degree."""
    degrees = range(1, degree + 1)
    return [p for own in degrees for p in combinations_with_replacement(range(factors), own)]


def named_coefficients(
    network: Network, head: Head, scaling: Scaling, channels: Sequence[str]
) -> tuple[list[str], Floats]:
    """The terms of a polynomial readout, and their (term, variable) weights in the user's units."""
    if head.squares or head.mixers or scaling.warp:
        raise SettingError(
            "Coefficients need a readout without squares, such as ef.Ridge(squares=False), and "
            "unskew=False."
        )
    terms = [(), *_products(len(network.taps), len(network.groups))]
    on_units, constant, on_taps = np.split(head.weights.T, [network.units, network.units + 1])
    gains = network.input_weights[0, 0] ** np.array([len(term) for term in terms])
    standard = np.vstack([constant, on_units]) * gains[:, None]
    standard[1 : 1 + len(on_taps)] += on_taps
    tapped, variables = network.taps[:, 1], head.variables
    weights = _shifted(terms, standard, scaling.centre[tapped], scaling.scale[tapped])
    weights *= scaling.scale[:variables]
    weights[0] += scaling.centre[:variables]
    factors = [channels[c] + (f"[t{-lag:+d}]" if lag else "") for lag, c in network.taps.tolist()]
    return [_name(term, factors) for term in terms], weights


def _shifted(
    terms: list[tuple[int, ...]], weights: Floats, centre: Floats, scale: Floats
) -> Floats:
    """From a polynomial in (x − centre) / scale to one in x, by the binomial theorem."""
    places = {term: place for place, term in enumerate(terms)}
    for tap in range(len(centre)):
        weights, before = np.zeros_like(weights), weights
        for term, own in zip(terms, before, strict=True):
            power, rest = term.count(tap), [other for other in term if other != tap]
            for kept in range(power + 1):
                share = math.comb(power, kept) * (-centre[tap] / scale[tap]) ** (power - kept)
                weights[places[tuple(sorted(rest + [tap] * kept))]] += (
                    own * share / scale[tap] ** kept
                )
    return weights


def _name(term: tuple[int, ...], factors: Sequence[str]) -> str:
    powers = Counter(term).items()
    return " ".join(factors[tap] + f"^{power}" * (power > 1) for tap, power in powers) or "1"
