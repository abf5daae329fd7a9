"""Exact numbers against Python's floats, for the special values, and its fractions, for the rest."""

import math
import operator
from fractions import Fraction
from itertools import product

import gmpy2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from spec_impl.formats import FLOAT64, Complex, Real, power_of_two

# Arithmetic on these is exact in float64.
SPECIAL = [sign * value for value in (0.0, 0.5, 1.0, 4.0, math.inf, math.nan) for sign in (1, -1)]
ARITHMETIC = [operator.add, operator.sub, operator.mul, operator.truediv]
ORDER = [operator.eq, operator.ne, operator.lt, operator.le, operator.gt, operator.ge]


def fraction(value):
    return Fraction(-value.top if value.negative else value.top, value.bottom)


@pytest.mark.parametrize("operation", ARITHMETIC + ORDER)
@np.errstate(all="ignore")
def test_special_values_follow_ieee_754(operation):
    for x, y in product(SPECIAL, SPECIAL):
        got, expected = operation(Real.of(x), Real.of(y)), operation(np.float64(x), np.float64(y))
        assert repr(float(got)) == repr(float(expected)), (x, y)


@pytest.mark.parametrize(
    ("method", "oracle"), [(Real.floor, np.floor), (Real.sqrt, np.sqrt), (abs, abs), (operator.neg, operator.neg)]
)
@np.errstate(all="ignore")
def test_functions_of_special_values(method, oracle):
    for x in SPECIAL:
        assert repr(float(method(Real.of(x)))) == repr(float(oracle(x))), x


def test_classes_and_signs():
    for x in SPECIAL:
        value = Real.of(x)
        got = value.is_nan, value.is_infinite, value.is_finite, value.is_zero, value.negative
        assert got == (math.isnan(x), math.isinf(x), math.isfinite(x), x == 0, math.copysign(1, x) < 0)


@given(st.fractions(), st.fractions().filter(bool) | st.integers().filter(bool))
def test_arithmetic_is_exact(x, y):
    other = y if isinstance(y, int) else Real.of(y)
    for operation in ARITHMETIC:
        assert fraction(operation(Real.of(x), other)) == operation(x, y)
    for operation in ORDER:
        assert operation(Real.of(x), other) == operation(x, y)
    assert fraction(Real.of(x).floor()) == math.floor(x)
    assert int(Real.of(x)) == math.trunc(x)


@given(st.floats(min_value=0))
def test_a_root_rounds_as_mpfr_does(x):
    for rounding, mode in {"nearest": gmpy2.RoundToNearest, "down": gmpy2.RoundDown, "up": gmpy2.RoundUp}.items():
        with gmpy2.context(precision=53, round=mode):
            assert float(FLOAT64.nearest(Real.of(x).sqrt(), rounding)) == float(gmpy2.sqrt(gmpy2.mpfr(x)))


def test_a_root_remembers_what_lies_beyond_its_bits():
    tie = Real(1) + power_of_two(-53)
    assert (tie * tie).sqrt() == tie
    assert FLOAT64.nearest((tie * tie + power_of_two(-900)).sqrt()) > 1
    assert FLOAT64.nearest((tie * tie - power_of_two(-900)).sqrt()) == 1


@given(*[st.integers(-1000, 1000)] * 4)
def test_complex_arithmetic(a, b, c, d):
    def plain(value):
        return complex(*map(float, value.parts))

    x, y = Complex(Real.of(a), Real.of(b)), Complex(Real.of(c), Real.of(d))
    assert plain(x + y) == complex(a, b) + complex(c, d)
    assert plain(x * y.conjugate()) == complex(a, b) * complex(c, -d)
    assert float(abs(x)) == math.sqrt(a * a + b * b)
