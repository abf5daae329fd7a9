"""real, imag and conj, and the complex cases of operators that other modules export.

Products, quotients and roots are textbook formulas on numbers whose exponent cannot overflow. No product is fused with
a sum, so x·y is y·x, and x·conj(x) is real.
"""

from __future__ import annotations

import math
import sys
from collections.abc import Callable
from dataclasses import dataclass
from functools import wraps

import torch

from spec_impl.kernels.dtypes import COMPLEXES, FLOATS, NUMBERS
from spec_impl.kernels.elementary import exponential, logarithm
from spec_impl.kernels.elementary.coefficients import LN2
from spec_impl.kernels.elementary.evaluation import within_one_ulp
from spec_impl.kernels.elementary.pairs import Number, Pair, high, like, multiply_add, nearest, times_exactly
from spec_impl.kernels.frontend.decorator import elementwise
from spec_impl.kernels.frontend.elementwise import upstream_gradient
from spec_impl.kernels.operators.trigonometry import atan2, cosine, sine
from spec_impl.kernels.trace.convert import convert
from spec_impl.kernels.trace.floats import (
    absolute,
    is_finite,
    is_infinite,
    is_nan,
    is_zero,
    negate,
    power_of_two,
    sign_bit,
    split_exponent,
    times_sign,
    with_sign,
)
from spec_impl.kernels.trace.primitives import larger, smaller, where
from spec_impl.kernels.trace.unbounded import Unbounded, evaluate
from spec_impl.kernels.trace.value import Complex, Element, SameKind, Value


@elementwise(FLOATS + COMPLEXES, gradients=(upstream_gradient,))
def real(x: Element) -> Value:
    """A copy of the real part, in the dtype of the parts. The gradient is `dout + 0j`."""
    return x.real if isinstance(x, Complex) else x


def imag_grad(x: Complex, dout: Complex) -> Complex:
    return Complex(dout.real.constant(0), dout.real)  # dout is real, and was read in the dtype of x


@elementwise(COMPLEXES, gradients=(imag_grad,))
def imag(x: Complex) -> Value:
    """A copy of the imaginary part, in the dtype of the parts. The gradient is `0 + dout·j`."""
    return x.imag


def conj_grad(x: SameKind, dout: SameKind) -> SameKind:
    return conj(dout)


@elementwise(NUMBERS, gradients=(conj_grad,))
def conj(x: SameKind) -> SameKind:
    """A copy of x with the sign bit of its imaginary part flipped, if it has one. The gradient is `conj(dout)`."""
    return Complex(x.real, negate(x.imag)) if isinstance(x, Complex) else x


@dataclass(frozen=True)
class _Number:
    """A complex number inside a formula."""

    real: Unbounded
    imag: Unbounded

    @property
    def norm(self) -> Unbounded:
        return self.real * self.real + self.imag * self.imag

    def rounded(self, dtype: torch.dtype) -> Complex:
        return Complex(self.real.rounded(dtype), self.imag.rounded(dtype))

    def conj(self) -> _Number:
        return _Number(self.real, -self.imag)

    def times(self, factor: float) -> _Number:
        return _Number(self.real.times(factor), self.imag.times(factor))

    def sqrt(self) -> _Number:
        """The larger part comes from a sum that cannot cancel, and the other from their product, imag / 2."""
        major = (self.norm.sqrt() + abs(self.real)).times(0.5).sqrt()
        minor = abs(self.imag) / major.times(2)
        is_left = sign_bit(self.real.significand)
        real, imag = minor.chosen(is_left, major), major.chosen(is_left, minor)
        return _Number(real, (-imag).chosen(sign_bit(self.imag.significand), imag))

    def __mul__(self, other: _Number) -> _Number:
        return _Number(self.real * other.real - self.imag * other.imag, self.real * other.imag + self.imag * other.real)

    def __truediv__(self, other: _Number) -> _Number:
        product, norm = self * other.conj(), other.norm
        return _Number(product.real / norm, product.imag / norm)


def _whole_range(formula: Callable[..., _Number]) -> Callable[..., Complex]:
    """Makes a kernel's function of a formula, in which nothing then overflows or underflows."""

    def on_parts(*parts: Unbounded) -> tuple[Unbounded, Unbounded]:
        result = formula(*map(_Number, parts[::2], parts[1::2]))
        return result.real, result.imag

    @wraps(formula)
    def on_operands(*operands: Complex) -> Complex:
        return Complex(*evaluate(on_parts, *(part for operand in operands for part in operand)))

    return on_operands


complex_product = _whole_range(_Number.__mul__)
_finite_quotient = _whole_range(_Number.__truediv__)
_finite_sqrt = _whole_range(_Number.sqrt)


def complex_quotient(x: Complex, y: Complex) -> Complex:
    """A zero divisor divides each part by +0. A finite number over an infinite one is 0."""
    by_zero, vanishes = is_zero(y.real) & is_zero(y.imag), _has_infinity(y) & is_finite(x.real) & is_finite(x.imag)
    parts = zip(x, _finite_quotient(x, y), strict=True)
    return Complex(*(where(by_zero, own * math.inf, where(vanishes, 0, part)) for own, part in parts))


@_whole_range
def complex_divisor_gradient(x: _Number, y: _Number, dout: _Number) -> _Number:
    return (dout * x.conj() / (y * y).conj()).times(-1)


def complex_sqrt(x: Complex) -> Complex:
    a, b = x
    root = _finite_sqrt(x)  # right at (±∞, finite) too
    at_origin, beside_nan = is_zero(a) & is_zero(b), is_infinite(a) & is_nan(b)
    real = where(at_origin, 0, where(beside_nan & ~sign_bit(a), a, root.real))
    imag = where(beside_nan & sign_bit(a), with_sign(a, b), root.imag)
    return Complex(where(is_infinite(b), math.inf, real), where(at_origin | is_infinite(b), b, imag))


@_whole_range
def complex_sqrt_gradient(x: _Number, dout: _Number) -> _Number:
    return dout / x.sqrt().conj().times(2)


@_whole_range
def complex_square_gradient(x: _Number, dout: _Number) -> _Number:
    return (dout * x.conj()).times(2)


def complex_reciprocal(x: Complex) -> Complex:
    return complex_quotient(Complex(x.real.constant(1), x.real.constant(0)), x)


@_whole_range
def complex_reciprocal_gradient(x: _Number, dout: _Number) -> _Number:
    return (dout / (x * x).conj()).times(-1)


def complex_exp(x: Complex) -> Complex:
    a, b = x
    real, imag = _exp(x).rounded(a.dtype)
    has_no_angle = is_infinite(a) & ~is_finite(b)
    real = where(has_no_angle, larger(a, 0), real)
    return Complex(real, where(is_zero(b), b, where(has_no_angle & sign_bit(a), 0, imag)))


def complex_exp_gradient(x: Complex, dout: Complex) -> Complex:
    return (_Number(*map(Unbounded.of, dout)) * _exp(x).conj()).rounded(x.real.dtype)


def _exp(x: Complex) -> _Number:
    """exp(a)·(cos b + j·sin b). The first factor may overflow when a part does not, so its exponent stays apart."""
    a, b = convert(x.real, torch.float64), convert(x.imag, torch.float64)
    if x.real.dtype == torch.float64:
        scaled, angle = exponential.exp(Pair(a)), Pair(absolute(b))
        modulus = Unbounded(nearest(scaled.number), scaled.power)
        cos, sin = Unbounded.split(nearest(cosine(angle))), Unbounded.split(times_sign(nearest(sine(angle)), b))
    else:
        modulus = Unbounded(exponential.exp(a).unscaled())
        cos, sin = Unbounded(cosine(absolute(b))), Unbounded(times_sign(sine(absolute(b)), b))
    return _Number(modulus * cos, modulus * sin)


def complex_log(x: Complex) -> Complex:
    a, b = map(absolute, x)
    real = where(is_nan(a) | is_nan(b), math.nan, within_one_ulp(_log_modulus, larger(a, b), smaller(a, b)))
    real = where(_has_infinity(x), math.inf, where(is_zero(a) & is_zero(b), -math.inf, real))
    return Complex(real, atan2(x.imag, x.real))


def _log_modulus(longer: Number, shorter: Number) -> Number:
    """k·ln 2 + log1p(a² + b² − 1) / 2, where a and b are the sides over 2^k. Near the unit circle, k is 0."""
    is_subnormal = high(longer) < sys.float_info.min
    a, b = (where(is_subnormal, high(side) * 2.0**54, high(side)) for side in (longer, shorter))
    k = where((a >= 0.5) & (a < 1), 0, split_exponent(a)[1])
    a, b = (side * power_of_two(-k, torch.float64) for side in (a, b))
    doublings = like(longer, convert(convert(where(is_subnormal, k - 54, k), torch.int32), torch.float64))
    rest = logarithm.log1p(_norm_minus_one(like(longer, a), like(longer, b)))
    return multiply_add(doublings, LN2, times_exactly(rest, 0.5))


def _norm_minus_one(a: Number, b: Number) -> Number:
    """a² + b² − 1 for a ≥ b, accurate however much it cancels. The squares are exact in either precision."""
    if isinstance(a, Value):
        return (a * a - 1) + b * b
    (aa, aa_error), (bb, bb_error) = (a * a).parts(), (b * b).parts()
    total, error = ((Pair(aa) - 1 + bb) + (Pair(aa_error) + bb_error)).parts()
    return Pair(total) + error


def _has_infinity(x: Complex) -> Value:
    return is_infinite(x.real) | is_infinite(x.imag)
