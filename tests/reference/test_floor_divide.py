"""RFC 4's reference against Python and MPFR, and its terms against their wording."""

import math
from fractions import Fraction
from itertools import product

import gmpy2
import ml_dtypes
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from reference.samples import SPECIAL, derived, each_float, exact, pairs

from spec_impl.formats import DTYPES, FLOAT32, FLOAT64, ONE
from spec_impl.reference import floor_divide as rfc


def rounded(value, fmt, mode=gmpy2.RoundToNearest):
    info = ml_dtypes.finfo(fmt.name)
    limits = {"precision": info.nmant + 1, "emin": info.minexp - info.nmant + 1, "emax": info.maxexp}
    with gmpy2.context(**limits, subnormalize=True, round=mode):
        return float(gmpy2.mpfr(gmpy2.mpq(value)))


@given(st.integers(-(2**63), 2**63 - 1), st.integers(-(2**63), 2**63 - 1).filter(bool))
def test_integers_divide_as_in_python(x, y):
    assert (int(rfc.floor_divide(exact(x), exact(y))), int(rfc.remainder(exact(x), exact(y)))) == divmod(x, y)


@pytest.mark.parametrize("function", [rfc.floor_divide, rfc.remainder])
@pytest.mark.parametrize("x", [0, 7])
def test_integer_division_by_zero_has_no_value(function, x):
    with pytest.raises(ZeroDivisionError):
        DTYPES["int8"].round(function(exact(x), exact(0)))


@np.errstate(all="ignore")
def test_special_values_agree_with_numpy():
    for x, y in product(SPECIAL, SPECIAL):
        assert repr(float(rfc.floor_divide(exact(x), exact(y)))) == repr(float(np.floor(np.divide(x, y)))), (x, y)
        assert repr(float(rfc.remainder(exact(x), exact(y)))) == repr(float(np.remainder(x, y))), (x, y)
        assert rfc.divides(exact(x), exact(y)) == (x == 0 or (math.isfinite(y) and np.divide(x, y).is_integer()))


def test_float64_remainders_are_pythons():
    for x, y in pairs(FLOAT64):
        assert repr(float(FLOAT64.nearest(rfc.remainder(exact(x), exact(y))))) == repr(x % y)


@each_float
def test_results_and_terms_follow_their_wording(fmt):
    normal = float(ml_dtypes.finfo(fmt.name).smallest_normal)
    for x, y in pairs(fmt):
        operands, q = (exact(x), exact(y)), Fraction(x) / Fraction(y)
        floor, remainder = divmod(Fraction(x), Fraction(y))
        assert (rfc.floor_divide(*operands), rfc.remainder(*operands)) == (exact(floor), exact(remainder))
        assert rfc.divides(*operands) == (q.denominator == 1)

        limit = 2**50 if fmt is FLOAT64 else 2**21
        assert rfc.small_quotient(*operands, fmt) == (rounded(floor, fmt) == floor and abs(q) < limit)
        assert float(rfc.floor_rounded_down(*operands, fmt)) == rounded(floor, fmt, gmpy2.RoundDown)

        widths = [fmt, FLOAT32] if fmt.name in ("float16", "bfloat16") else [fmt]
        got = [repr(float(k)) for k in rfc.floor_of_rounded_quotient(*operands, fmt)]
        assert got == [repr(float(np.floor(rounded(q, width)))) for width in widths]

        involved = (x, y, q, math.fmod(x, y), remainder)
        assert rfc.meets_subnormal(*operands, fmt) == any(0 < abs(value) < normal for value in involved)


@each_float
@np.errstate(all="ignore")
def test_permitted_slopes_are_those_of_the_permitted_quotients(fmt):
    # Just below the limit, floats are twice as dense as above it.
    at_the_limit = {"float32": [(2.0**21, 1.0), (-(2.0**21), 1.0)], "float64": [(2.0**50, 1.0)]}.get(fmt.name, [])
    for x, y in [*pairs(fmt, 100), *at_the_limit]:
        operands, floor = (exact(x), exact(y)), Fraction(x) // Fraction(y)
        quotients = {rounded(floor, fmt), *(float(k) for k in rfc.floor_of_rounded_quotient(*operands, fmt))}
        for end in () if rfc.small_quotient(*operands, fmt) else (math.inf, -math.inf):
            k = np.array(rounded(floor, fmt), fmt.name)
            for steps in range(1, 20):
                k = np.nextafter(k, np.array(end, fmt.name))
                if steps <= 2 or (math.isfinite(k) and abs(Fraction(float(k)) - floor) <= 1):
                    quotients.add(float(k))
        slopes = rfc.permitted_slopes(*operands, exact(-1), fmt)
        assert any(slope == exact(floor) for slope in slopes)
        assert {float(fmt.nearest(slope)) for slope in slopes} == {float(fmt.nearest(exact(k))) for k in quotients}


def test_gradients_agree_with_finite_differences():
    step, dout = exact(Fraction(1, 2**200)), exact(-0.75)
    for x, y in (map(exact, pair) for pair in pairs(DTYPES["float16"], 100) if math.fmod(*pair)):
        slopes = [
            (function(x + dx, y + dy) - function(x - dx, y - dy)) / (step * 2) * dout
            for function in (rfc.floor_divide, rfc.remainder)
            for dx, dy in ((step, 0), (0, step))
        ]
        assert slopes[:2] == [derived(rfc.floor_divide, [x, y], position, dout) for position in (0, 1)]
        assert slopes[2:] == [rfc.remainder_grad_x(dout), rfc.remainder_grad_y(x, y, dout, FLOAT64)]


def test_the_gradient_uses_the_floor_that_the_dtype_holds():
    assert rfc.remainder_grad_y(exact(4098), exact(2), ONE, DTYPES["float16"]) == -2048
