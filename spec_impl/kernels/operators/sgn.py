"""sgn and its gradient."""

import math

import torch

from spec_impl.kernels.dtypes import NUMBERS, format_of
from spec_impl.kernels.frontend.decorator import elementwise
from spec_impl.kernels.trace.floats import (
    absolute,
    exponent,
    is_finite,
    is_infinite,
    is_nan,
    is_zero,
    power_of_two,
    with_sign,
)
from spec_impl.kernels.trace.primitives import fma, larger, smaller, sqrt, where
from spec_impl.kernels.trace.value import Complex, SameKind, Value


def sgn_grad(x: SameKind, dout: SameKind) -> SameKind:
    if isinstance(x, Value):
        return x.constant(0)
    # With s = sgn(z), (g − s²·conj(g)) / (2|z|) is i·s·Im(conj(s)·g) / |z|: only the part of g across s counts.
    (z, z_exponent), (g, g_exponent) = _normalised(x), _normalised(dout)
    s, modulus = _polar(z)
    across = fma(s.real, g.imag, -(s.imag * g.real)) / modulus
    parts = (_scaled(part, g_exponent - z_exponent) for part in (-(s.imag * across), s.real * across))
    return Complex(*(where(modulus == 0, 0, part) for part in parts))


@elementwise(NUMBERS, gradients=(sgn_grad,))
def sgn(x: SameKind) -> SameKind:
    """x / |x|, and x itself where it is zero or a NaN: −1 or +1 for a real x, a point of the unit circle otherwise.

    A complex result is accurate even where |x| overflows or is subnormal. One infinite part beside a finite one gives
    the limit, and two infinite parts or a NaN give NaN+NaNj. The gradient is 0 for a real x, and at 0.
    """
    if isinstance(x, Complex):
        return _complex_sgn(x)
    if x.dtype.is_floating_point:
        return where(is_zero(x) | is_nan(x), x, with_sign(x.constant(1), x))
    return larger(smaller(x, 1), -1 if x.dtype.is_signed else 0)


def _complex_sgn(z: Complex) -> Complex:
    s, modulus = _polar(_normalised(z)[0])
    # A modulus of 0 or ∞ gives no quotient. Each part is then 1 if infinite and 0 if not, with its own sign.
    on_axis = (modulus == 0) | (is_infinite(z.real) & is_finite(z.imag)) | (is_finite(z.real) & is_infinite(z.imag))
    limit = (with_sign(where(is_infinite(part), part.constant(1), 0), part) for part in z)
    regular = (where(is_finite(modulus), part, math.nan) for part in s)
    return Complex(*(where(on_axis, *choices) for choices in zip(limit, regular, strict=True)))


def _normalised(z: Complex) -> tuple[Complex, Value]:
    """z·2^(1−e) and e, the exponent of the larger part. That part's square can neither overflow nor underflow."""
    e = exponent(larger(absolute(z.real), absolute(z.imag)))
    scale = power_of_two(1 - e, z.real.dtype)  # 2^−e would be subnormal for the largest e
    return Complex(z.real * scale, z.imag * scale), e


def _polar(z: Complex) -> tuple[Complex, Value]:
    """z / |z| within 3 ULP, and |z|, for a normalised z."""
    modulus = sqrt(fma(z.real, z.real, z.imag * z.imag))
    return Complex(z.real / modulus, z.imag / modulus), modulus


def _scaled(x: Value, power: Value) -> Value:
    """x·2^power, in two steps, since the factor may be out of range while the product is not."""
    layout = format_of(x.dtype)
    power = larger(power, 2 * (1 - layout.bias))  # below this the product is 0 anyway
    first, second = power_of_two(power >> 1, x.dtype), power_of_two(power - (power >> 1), x.dtype)
    product = x * first * second
    # The rounding errors in x must not carry a product that is just in range over to infinity.
    may_fit = is_finite(x * (1 - 14 * 2.0**-layout.precision) * first * second)
    return where(is_infinite(product) & may_fit, with_sign(x.constant(torch.finfo(x.dtype).max), x), product)
