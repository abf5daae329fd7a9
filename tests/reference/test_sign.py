"""The modulus and its gradient, against MPFR and the definition of a derivative."""

from fractions import Fraction

import gmpy2
import pytest
from reference.samples import exact, pairs

from spec_impl.formats import GROUPS, ZERO, Complex
from spec_impl.reference import sign as rfc

FLOAT64 = GROUPS["float"][-1]


def test_the_modulus_rounds_as_mpfr_does():
    with gmpy2.ieee(64):
        for a, b in pairs(FLOAT64):
            modulus = FLOAT64.decode(FLOAT64.round(rfc.abs(exact(complex(a, b)))))
            assert float(modulus) == gmpy2.hypot(a, b), (a, b)


@pytest.mark.parametrize("z", [3 + 4j, -0.1 + 7j, 2 - 1e-3j, -5 + 0j])
def test_the_gradient_of_the_modulus_agrees_with_central_differences(z):
    step, x, dout = exact(Fraction(1, 2**40)), exact(z), exact(-0.75)
    moves = [(Complex(step, ZERO), Complex(-step, ZERO)), (Complex(ZERO, step), Complex(ZERO, -step))]
    for part, (forward, back) in zip(rfc.abs_grad_x(x, dout).parts, moves, strict=True):
        slope = (rfc.abs(x + forward) - rfc.abs(x + back)) / (step * 2)
        assert float(part) == pytest.approx(float(slope * dout), rel=1e-15, abs=0)
