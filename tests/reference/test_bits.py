"""The operators that only read bits, against Python's `math` and `cmath`."""

import cmath
import math
from fractions import Fraction
from itertools import product

import pytest
from reference.samples import SPECIAL, derived, exact

from spec_impl.reference import classification
from spec_impl.reference import copysign as rfc


@pytest.mark.parametrize("name", ["isinf", "isnan", "isfinite"])
def test_classification(name):
    for x in [*SPECIAL, *(complex(a, b) for a, b in product(SPECIAL, SPECIAL)), -(2**63), True]:
        assert getattr(classification, name)(exact(x)) is getattr(cmath, name)(x), x


def test_copysign():
    for x, y in product(SPECIAL, SPECIAL):
        got = rfc.copysign(exact(x), exact(y))
        assert repr(float(got)) == repr(math.copysign(x, y))
        assert got.negative == (math.copysign(1, y) < 0)


def test_copysigns_gradients_agree_with_central_differences():
    step, dout = exact(Fraction(1, 2**100)), exact(-0.75)
    for x, y in product(map(exact, filter(math.isfinite, SPECIAL)), map(exact, SPECIAL)):
        slope = (rfc.copysign(x + step, y) - rfc.copysign(x - step, y)) / (step * 2)
        assert rfc.copysign_grad_x(x, y, dout) == slope * dout
        if y.is_finite and not y.is_zero:
            assert derived(rfc.copysign, [x, y], 1, dout) == rfc.copysign(x, y + step) - rfc.copysign(x, y - step)


def test_copysigns_gradient_at_infinity_is_the_limit():
    for sign, y in product((1, -1), map(exact, SPECIAL)):
        assert rfc.copysign_grad_x(exact(sign * math.inf), y, exact(3)) == rfc.copysign_grad_x(exact(sign), y, exact(3))
