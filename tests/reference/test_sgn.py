"""RFC 2's reference against MPFR, and its terms against their wording."""

import math
from itertools import product

import gmpy2
import numpy as np
import pytest
import torch
from reference.samples import SPECIAL, exact, pairs, plain, ratio

from spec_impl.formats import FLOAT32, FLOAT64
from spec_impl.reference import sgn as rfc

each_part = pytest.mark.parametrize("fmt", [FLOAT32, FLOAT64], ids=lambda fmt: fmt.name)


@pytest.fixture(autouse=True)
def high_precision():
    with gmpy2.context(precision=600):
        yield


def direction(z):
    return z / abs(z)


def numbers(fmt):
    return [complex(*pair) for pair in pairs(fmt, 100)]


def test_real_values():
    for x in SPECIAL:
        np.testing.assert_equal(plain(rfc.sgn(exact(x))) + 0.0, np.sign(x))
        assert rfc.sgn_grad_x(exact(x), exact(2)) == 0


@each_part
def test_complex_values_are_correctly_rounded(fmt):
    for z in [*numbers(fmt), 3 + 4j, complex(-0.0, 2), complex(-2, -0.0)]:
        x, got = gmpy2.mpc(z), rfc.sgn(exact(z))
        for part, expected in zip(got.parts, (x.real / abs(x), x.imag / abs(x)), strict=True):
            with gmpy2.ieee(fmt.bits):
                assert repr(float(fmt.nearest(part))) == repr(float(+expected)), z


def test_zeros_infinities_and_nans():
    for a, b in product(SPECIAL, SPECIAL):
        z = complex(a, b)
        if math.isinf(a) or math.isinf(b):
            unit = complex(math.copysign(math.isinf(a), a), math.copysign(math.isinf(b), b))
            assert plain(rfc.infinite_direction(exact(z))) == pytest.approx(direction(unit))
        got = plain(rfc.sgn(exact(z)))
        if math.isnan(a) or math.isnan(b) or (math.isinf(a) and math.isinf(b)):
            assert math.isnan(got.real) and math.isnan(got.imag)
        elif math.isinf(a) or math.isinf(b):
            assert repr(got) == repr(unit)
        elif z == 0:
            assert repr(got) == repr(z)


@each_part
def test_the_gradient_agrees_with_finite_differences(fmt):
    values = numbers(fmt)
    for z, dout in zip(values, values[7:], strict=False):
        x, g = gmpy2.mpc(z), gmpy2.mpc(dout)
        step = abs(x) / 2**200
        # In torch's convention, the parts of the gradient are the slopes of Re(conj(dout)·sgn) along the two axes.
        for part, axis in zip(rfc.sgn_grad_x(exact(z), exact(dout)).parts, (1, 1j), strict=True):
            slope = (g.conjugate() * (direction(x + step * axis) - direction(x - step * axis))).real / (2 * step)
            assert abs(ratio(part) - slope) <= abs(g) / abs(x) / 2**120, (z, dout)


@pytest.mark.parametrize("z", [3 + 4j, -0.1 + 2j, 0j])
def test_the_convention_is_torchs(z):
    x = torch.tensor(z, dtype=torch.complex128, requires_grad=True)
    x.sgn().backward(torch.tensor(2 - 5j, dtype=torch.complex128))
    assert plain(rfc.sgn_grad_x(exact(z), exact(2 - 5j))) == pytest.approx(x.grad.item())


@each_part
def test_terms_follow_their_wording(fmt):
    info = np.finfo(fmt.name)
    u, eta, low, high = map(float, (info.eps / 2, info.smallest_subnormal, info.tiny * 16, info.max / 16))
    edges = [complex(value) for edge in (low, high) for value in (edge, edge * (1 - 4 * u), edge * (1 + 4 * u))]
    values = numbers(fmt)
    for z, dout in [*zip(values, values[7:], strict=False), *product([*edges, 1 / 16 + 0j], repeat=2)]:
        arguments, sizes = (exact(z), exact(dout), fmt), (abs(gmpy2.mpc(z)), abs(gmpy2.mpc(dout)))
        assert rfc.well_scaled(*arguments) == all(low <= size <= high for size in sizes)
        assert rfc.slope_overflows(*arguments) == (sizes[1] / sizes[0] > float(info.max))
        bound = rfc.sgn_gradient_bound(*arguments)
        assert abs(ratio(bound) / (16 * u * sizes[1] / sizes[0] + 2 * eta) - 1) < 1e-30
