"""The irrational functions against MPFR, which shares no code with them, and their gradients against differences."""

import math
from fractions import Fraction
from itertools import product

import gmpy2
import numpy as np
import pytest

from spec_impl import exact
from spec_impl.exact import Real, exp, log, sqrt
from spec_impl.exact.derivatives import gradient
from spec_impl.exact.enclosures import UnsettledError
from spec_impl.formats import DTYPES, FLOAT64

UNARY = """acos acosh asin asinh atan atanh cbrt cos cosh erf erfc exp exp2 expm1 log log10 log1p log2 sin sinh sqrt tan
tanh""".split()  # noqa: SIM905
BINARY = {"atan2": gmpy2.atan2, "hypot": gmpy2.hypot, "pow": pow}
SPECIAL = [
    sign * x for x in (0.0, 5e-324, 0.5, 1.0, 2.0, 3.0, 8.0, 1000.0, 1e308, math.inf, math.nan) for sign in (1, -1)
]
ROUNDINGS = {"nearest": gmpy2.RoundToNearest, "down": gmpy2.RoundDown, "up": gmpy2.RoundUp}
INVERSES = {"exp": "log", "expm1": "log1p", "sin": "asin", "tan": "atan", "sinh": "asinh", "tanh": "atanh"}


def by_mpfr(function, *arguments, bits=64, rounding="nearest"):
    with gmpy2.context(gmpy2.ieee(bits), round=ROUNDINGS[rounding]):
        return float(function(*(gmpy2.mpfr(argument, 53) for argument in arguments)))


def rounded(value, bits=64, rounding="nearest"):
    return float(DTYPES[f"float{bits}"].nearest(value, rounding))


def assert_agrees(name, *arguments, **how):
    got = rounded(getattr(exact, name)(*arguments), **how)
    assert repr(got) == repr(by_mpfr(BINARY.get(name) or getattr(gmpy2, name), *arguments, **how)), (arguments, how)


def samples(count, bits=64):
    """Every magnitude, everyday numbers, and the neighbours of 1."""
    rng, dtype = np.random.default_rng(bits), f"float{bits}"
    with np.errstate(invalid="ignore"):
        anything = np.frombuffer(rng.bytes(count * bits // 8), dtype).astype(float)
    near_one = 1 + rng.integers(-99, 99, count) * np.finfo(dtype).eps
    everyday = np.concatenate([rng.uniform(-1, 1, count), rng.normal(0, 20, count), near_one]).astype(dtype)
    return [*anything.tolist(), *everyday.tolist()]


@pytest.mark.parametrize("name", UNARY)
def test_a_function_rounds_as_mpfr_does(name):
    for x in SPECIAL:
        assert_agrees(name, x)
    for bits in (16, 32, 64):
        for x in samples(60, bits):
            assert_agrees(name, x, bits=bits)


@pytest.mark.parametrize("name", BINARY)
def test_a_function_of_two_numbers_rounds_as_mpfr_does(name):
    for x, y in [*product(SPECIAL, SPECIAL), *zip(samples(60), np.roll(samples(60), 30).tolist(), strict=True)]:
        assert_agrees(name, x, y)


@pytest.mark.parametrize("name", ["sin", "tan", "asin", "atan", "sinh", "tanh", "asinh", "atanh", "expm1", "log1p"])
@pytest.mark.parametrize("rounding", ["down", "up"])
def test_a_result_within_a_thousand_bits_of_a_float_is_on_its_right_side(name, rounding):
    for x in (2.0**-30, -(2.0**-200), 3 * 2.0**-600, 5e-324):
        assert_agrees(name, x, rounding=rounding)


@pytest.mark.parametrize(("name", "inverse"), [*INVERSES.items(), *(pair[::-1] for pair in INVERSES.items())])
def test_a_result_just_beside_a_tie_goes_to_its_side(name, inverse):
    """The argument is the inverse of a midpoint, rounded to 700 bits, so fewer bits cannot decide."""
    for below in (0.3, 0.5, 0.7123):
        above = math.nextafter(below, 1)
        for rounding, expected in ((gmpy2.RoundDown, below), (gmpy2.RoundUp, above)):
            with gmpy2.context(precision=700, round=rounding):
                x = getattr(gmpy2, inverse)((gmpy2.mpfr(below) + above) / 2)
            assert rounded(getattr(exact, name)(Fraction(*map(int, x.as_integer_ratio())))) == expected


@pytest.mark.parametrize(
    ("name", "arguments"),
    [
        *((name, [6381956970095103 * 2.0**797]) for name in ("sin", "cos", "tan")),  # nearest to a multiple of π/2
        *((name, [math.pi]) for name in ("sin", "tan")),
        ("exp", [2.0**-53]),
        ("exp", [-(2.0**-54)]),
        ("exp", [-745.1332191019411]),  # beside half of the smallest subnormal
        ("exp", [-745.1332191019412]),
        ("exp", [709.782712893384]),  # beside overflow
        ("exp", [1e8]),
        ("exp", [-1e8]),
        ("exp2", [-1075.0]),  # exact ties
        ("pow", [1701.0**4, 1.25]),
        ("pow", [2.0**27 - 1, 2.0]),
        ("hypot", [3 * (2.0**51 - 1), 4 * (2.0**51 - 1)]),
        ("log10", [1e22]),
        ("cbrt", [-27.0]),
    ],
)
def test_hard_cases(name, arguments):
    assert_agrees(name, *arguments)


@pytest.mark.parametrize(
    ("formula", "arguments"),
    [
        (lambda m, x: m.log(x / (1 - x)), [0.5 + 2.0**-53, 1e-300, 1 - 2.0**-53]),
        (lambda m, x: x * (1 + m.erf(x / m.sqrt(2))) / 2, [-37.0, -5.0, 1e-300]),
        (lambda m, x: m.log(1 + m.exp(x)), [-700.0, -20.0, 700.0]),
        (lambda m, x: m.cosh(x) - 1, [1e-150]),
    ],
)
def test_a_plain_formula_survives_its_own_cancellation(formula, arguments):
    for x in arguments:
        with gmpy2.context(precision=5000):
            expected = float(formula(gmpy2, gmpy2.mpfr(x)))
        assert rounded(formula(exact, Real.of(x))) == expected, x


def test_a_zero_that_no_precision_shows_rounds_to_either_zero_and_cannot_be_compared():
    zero = sqrt(2) * sqrt(2) - 2
    assert zero.roundings(FLOAT64.round) == (-1, 0)
    with pytest.raises(UnsettledError):
        zero.compare(0)
    assert exp(1) > 2.718281828459045 and log(exp(2) + 1e-300) > 2


def slope(function, x):
    (found,) = gradient(lambda arguments: [function(*arguments)], [Real.of(x)], [Real.of(1)])
    return rounded(found)


@pytest.mark.parametrize(
    "formula",
    [
        *(pytest.param(lambda m, x, name=name: getattr(m, name)(x), id=name) for name in UNARY),
        lambda m, x: m.atan2(x, 3) + m.atan2(-2, x),
        lambda m, x: m.hypot(x, 2) / x,
        lambda m, x: x**3 - 2**x + abs(x) ** x,
        lambda m, x: 1 / (1 + m.exp(-x)),
    ],
)
def test_a_derived_gradient_is_the_rounded_difference_quotient(formula):
    tried = 0
    for x in (0.3, -0.75, 1.5, 20.0):
        with gmpy2.context(precision=2000):
            step = gmpy2.exp2(-300)
            expected = float((formula(gmpy2, x + step) - formula(gmpy2, x - step)) / (2 * step))
        if not math.isnan(expected):
            assert slope(lambda x: formula(exact, x), x) == expected, x
            tried += 1
    assert tried
