"""The reference's complex functions, against MPC and against gradients derived from their formulas."""

import cmath
from itertools import product

import gmpy2
import pytest
from reference.samples import COMPLEX128, SPECIAL, derived, exact, pairs, plain

from spec_impl.reference import arithmetic, division
from spec_impl.reference.complex_arithmetic import complex_exp, complex_log, complex_quotient, complex_sqrt

FUNCTIONS = {"sqrt": complex_sqrt, "exp": complex_exp, "log": complex_log}
FINITE = [complex(*parts) for parts in pairs(COMPLEX128.part, 40)]


def rounded(value):
    return [float(COMPLEX128.part.decode(part.roundings(COMPLEX128.part.round)[0])) for part in value.parts]


def by_mpc(function, *operands):
    with gmpy2.context(precision=200):
        value = function(*map(gmpy2.mpc, operands))
    return [float(value.real), float(value.imag)]


@pytest.mark.parametrize("name", FUNCTIONS)
def test_each_part_rounds_as_in_mpc(name):
    for z in [0.6 + 0.8j, 1 + 1e-200j, *FINITE]:
        if name != "exp" or 1e-30 < abs(z.real) < 1e4:  # MPC is slow beyond
            assert rounded(FUNCTIONS[name](exact(z))) == by_mpc(getattr(gmpy2, name), z), z


def test_quotients_round_as_in_mpc():
    for x, y in zip(FINITE, FINITE[7:], strict=False):
        assert rounded(complex_quotient(exact(x), exact(y))) == by_mpc(gmpy2.div, x, y), (x, y)


@pytest.mark.parametrize("name", FUNCTIONS)
def test_special_values_and_zeros_are_those_of_mpc(name):
    for z in map(complex, *zip(*product(SPECIAL, SPECIAL), strict=True)):
        got, expected = rounded(FUNCTIONS[name](exact(z))), by_mpc(getattr(gmpy2, name), z)
        if cmath.isinf(z.real) and not cmath.isfinite(z.imag):  # some signs are unspecified
            got, expected = (list(map(abs, parts)) for parts in (got, expected))
        assert repr(got) == repr(expected), z


@pytest.mark.parametrize("z", [3 + 4j, -2 + 0.1j, -0.5 - 7j], ids=str)
def test_the_written_gradients_are_the_derived_ones(z):
    x, y, dout = exact(z), exact(1.5 - 2j), exact(0.25 + 3j)
    for written, function, operands, position in [
        (arithmetic.multiply_grad_x(y, dout), arithmetic.multiply, [x, y], 0),
        (arithmetic.multiply_grad_y(x, dout), arithmetic.multiply, [x, y], 1),
        (division.divide_grad_x(y, dout), division.divide, [x, y], 0),
        (division.divide_grad_y(x, y, dout), division.divide, [x, y], 1),
        (arithmetic.sqrt_grad_x(x, dout), arithmetic.sqrt, [x], 0),
    ]:
        assert plain(written) == plain(derived(function, operands, position, dout))
