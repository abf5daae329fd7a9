"""abs, negative and signbit. On real floats they touch only the sign bit, a NaN's included."""

import math

import torch

from spec_impl.kernels.dtypes import FLOATS, NUMBERS
from spec_impl.kernels.frontend.decorator import elementwise
from spec_impl.kernels.frontend.elementwise import negated_gradient
from spec_impl.kernels.operators.arithmetic import hypot, hypot_grad_x, hypot_grad_y
from spec_impl.kernels.operators.sgn import sgn
from spec_impl.kernels.trace.floats import absolute, is_finite, is_zero, negate, sign_bit, times_sign
from spec_impl.kernels.trace.primitives import fma, larger, sqrt, usually_several, where
from spec_impl.kernels.trace.value import Complex, Element, SameKind, Value


def abs_grad(x: SameKind, dout: SameKind) -> SameKind:
    if isinstance(x, Value):
        return where(is_zero(x), 0, times_sign(dout, x))
    g, (a, b) = dout.real, x  # dout is real, and was read in the dtype of x
    modulus = larger(sqrt(fma(a, a, b * b)), torch.finfo(g.dtype).smallest_normal)  # not 0 / 0
    quick, is_moderate = [g * (part / modulus) for part in x], _is_moderate(a) & _is_moderate(b)

    def over_the_whole_range() -> list[Value]:
        # A part of sgn(x) may underflow where its product with dout does not.
        parts = zip((hypot_grad_x(a, b, g), hypot_grad_y(a, b, g)), sgn(x), strict=True)
        general = (where(is_finite(a) & is_finite(b), part, g * limit) for part, limit in parts)
        return [where(is_moderate, *choices) for choices in zip(quick, general, strict=True)]

    return Complex(*usually_several(is_moderate, lambda: quick, over_the_whole_range))


def _is_moderate(x: Value) -> Value:
    """Whether it is 0, or so far from the ends of the range that squares and quotients of such numbers are normal."""
    size, limit = absolute(x), math.pow(torch.finfo(x.dtype).max, 0.45)
    return (size < limit) & ((size > 1 / limit) | (size == 0))


@elementwise(NUMBERS, gradients=(abs_grad,))
def abs(x: Element) -> Value:
    """|x|. A float loses its sign bit, also if it is −0 or a NaN. The smallest signed integer wraps to itself.

    A complex number gives `hypot` of its parts, in their dtype: nothing overflows or underflows on the way, and an
    infinite part gives +∞ even beside a NaN. The gradient is `dout·sgn(x)`, and so 0 at 0.
    """
    if isinstance(x, Complex):
        return hypot(x.real, x.imag)
    return absolute(x) if x.dtype.is_floating_point else where(x < 0, -x, x)


@elementwise(NUMBERS, gradients=(negated_gradient,))
def negative(x: Element) -> Element:
    """−x. A float's sign bit is flipped, also in a zero or a NaN, and so is that of each part of a complex number.

    Integers wrap: the smallest signed one is its own negative, and uint8 1 gives 255. The gradient is `−dout`.
    """
    return Complex(*map(negate, x)) if isinstance(x, Complex) else negate(x)


@elementwise(FLOATS)
def signbit(x: Value) -> Value:
    """Whether the sign bit is set. Unlike `x < 0`, it is true for −0 and for a NaN with that bit."""
    return sign_bit(x)
