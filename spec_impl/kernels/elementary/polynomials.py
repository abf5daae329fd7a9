"""Polynomials, in each precision."""

from collections.abc import Sequence
from typing import NamedTuple

import torch

from spec_impl.kernels.elementary.pairs import Constant, Number, Pair, with_cross_terms
from spec_impl.kernels.trace.primitives import fma
from spec_impl.kernels.trace.value import Value

_LONG = 8  # from this many coefficients on, two chains of fma are quicker than one


class Polynomial(NamedTuple):
    """Fits to one function, with coefficients from the constant term up. Those that no formula uses are empty."""

    precise: tuple[float, ...] = ()
    lows: tuple[float, ...] = ()  # of the first precise coefficients. The other terms are small enough for float64.
    quick: tuple[float, ...] = ()
    rough: tuple[float, ...] = ()

    def at(self, x: Number, terms_halve: bool = True) -> Number:
        """The value at x. It takes fewer operations if the terms after each one add up to at most half of it."""
        if isinstance(x, Value):
            return polynomial(x, self.quick if x.dtype == torch.float64 else self.rough)
        total = Pair(polynomial(x.high, self.precise[len(self.lows) :]))
        for coefficient in reversed(list(map(Constant, self.precise, self.lows))):
            total = _small_product_plus(total, x, coefficient) if terms_halve else total * x + coefficient
        return total


def polynomial(x: Value, coefficients: Sequence[float]) -> Value:
    """The value in plain floating point."""
    if len(coefficients) < _LONG:
        return horner(x, coefficients)
    square = x * x
    return fma(horner(square, coefficients[1::2]), x, horner(square, coefficients[::2]))


def horner(x: Value, coefficients: Sequence[float]) -> Value:
    total = x.constant(coefficients[-1])
    for coefficient in reversed(coefficients[:-1]):
        total = fma(total, x, coefficient)
    return total


def _small_product_plus(x: Pair, y: Pair, constant: Constant) -> Pair:
    """x·y + constant. The sum is within a factor of 2 of the constant, so their difference is exact."""
    total = fma(x.high, y.high, constant)
    error = fma(x.high, y.high, constant - total)
    return Pair(total, with_cross_terms(error + constant.low, x, y))
