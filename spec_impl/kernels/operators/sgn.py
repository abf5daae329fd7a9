"""sgn and its gradient."""

import math
from functools import partial

import torch

from spec_impl.kernels.dtypes import NUMBERS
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
from spec_impl.kernels.trace.unbounded import Unbounded, evaluate
from spec_impl.kernels.trace.value import Complex, SameKind, Value


def sgn_grad(x: SameKind, dout: SameKind) -> SameKind:
    if isinstance(x, Value):
        return x.constant(0)
    at_origin = is_zero(x.real) & is_zero(x.imag)
    return Complex(*(where(at_origin, 0, part) for part in evaluate(partial(_across, x.dtype), *x, *dout)))


def _across(dtype: torch.dtype, a: Unbounded, b: Unbounded, g: Unbounded, h: Unbounded) -> tuple[Unbounded, Unbounded]:
    """Only the part of g + hj across z = a + bj counts: the gradient is j·z·Im(conj(z)·dout) / |z|³."""
    norm, cross = a * a + b * b, a * h - b * g
    if dtype == torch.complex128:  # whose products round, which is all that is left if dout is nearly along z
        cross += _rounding_error(a, h) - _rounding_error(b, g)
    factor = cross / (norm * norm.sqrt())
    return -(b * factor), a * factor


def _rounding_error(x: Unbounded, y: Unbounded) -> Unbounded:
    product = x * y
    return Unbounded(fma(x.significand, y.significand, -product.significand), product.exponent)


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
    s, modulus = _polar(_normalised(z))
    # A modulus of 0 or ∞ gives no quotient. Each part is then 1 if infinite and 0 if not, with its own sign.
    on_axis = (modulus == 0) | (is_infinite(z.real) & is_finite(z.imag)) | (is_finite(z.real) & is_infinite(z.imag))
    limit = (with_sign(where(is_infinite(part), part.constant(1), 0), part) for part in z)
    regular = (where(is_finite(modulus), part, math.nan) for part in s)
    return Complex(*(where(on_axis, *choices) for choices in zip(limit, regular, strict=True)))


def _normalised(z: Complex) -> Complex:
    """z·2^(1−e), where e is the exponent of the larger part. That part's square neither overflows nor underflows."""
    e = exponent(larger(absolute(z.real), absolute(z.imag)))
    scale = power_of_two(1 - e, z.real.dtype)  # 2^−e would be subnormal for the largest e
    return Complex(z.real * scale, z.imag * scale)


def _polar(z: Complex) -> tuple[Complex, Value]:
    """z / |z| within 3 ULP, and |z|, for a normalised z."""
    modulus = sqrt(fma(z.real, z.real, z.imag * z.imag))
    return Complex(z.real / modulus, z.imag / modulus), modulus
