"""Inputs for the reference's tests, and ways to and from exact numbers."""

import math
from itertools import product

import gmpy2
import ml_dtypes
import numpy as np
import pytest

from spec_impl.calls import Operand
from spec_impl.exact.derivatives import gradient
from spec_impl.exact.numbers import Ball
from spec_impl.formats import GROUPS, Complex, Real

COMPLEX128 = GROUPS["complex"][1]
SPECIAL = [sign * value for value in (0.0, 1.0, 2.5, math.inf, math.nan) for sign in (1, -1)]

each_float = pytest.mark.parametrize("fmt", GROUPS["float"], ids=lambda fmt: fmt.name)


def exact(value):
    return Complex(Real.of(value.real), Real.of(value.imag)) if isinstance(value, complex) else Real.of(value)


def plain(value):
    return complex(*map(float, value.parts)) if isinstance(value, Complex) else float(value)


def derived(function, operands, position, dout):
    def formula(tracked):
        return [function(*operands[:position], *tracked, *operands[position + 1 :])]

    return gradient(formula, [operands[position]], [dout])[0]


def ratio(value):
    """As one of gmpy2's. An irrational number is cut after several hundred bits."""
    if isinstance(value, Ball):
        value = list(value.enclosures())[3][0]
    return gmpy2.mpq(-value.top if value.negative else value.top, value.bottom)


def small_operand(values):
    """Complex numbers whose parts are small integers."""
    return Operand(COMPLEX128, COMPLEX128.from_array(np.asarray(values, complex)[None]))


@np.errstate(all="ignore")
def pairs(fmt, count=400):
    """Finite non-zero values of the format: edges, any bits, and pairs whose quotients have every length."""
    rng, info = np.random.default_rng(0), ml_dtypes.finfo(fmt.name)
    edges = [sign * float(x) for x in (info.smallest_subnormal, info.tiny, 0.1, 1, 3, info.max) for sign in (1, -1)]
    divisors = rng.normal(size=count)
    dividends = divisors * np.round(2 ** rng.uniform(0, fmt.precision + 3, count)) * rng.choice([1, -1], count)
    rows = np.concatenate(
        [
            np.array(list(product(edges, edges))).astype(fmt.name),
            rng.integers(0, 1 << fmt.bits, (count, 2), f"uint{fmt.bits}").view(fmt.name),
            np.stack([dividends, divisors], axis=1).astype(fmt.name),
        ]
    ).astype(np.float64)
    return rows[(np.isfinite(rows) & (rows != 0)).all(axis=1)].tolist()
