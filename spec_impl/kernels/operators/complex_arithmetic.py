"""real, imag and conj, and the complex cases of operators that other modules export.

Products, quotients and roots are textbook formulas on numbers whose exponent cannot overflow. No product is fused with
a sum, so x·y is y·x, and x·conj(x) is real.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import wraps

from spec_impl.kernels.dtypes import COMPLEXES, FLOATS, NUMBERS
from spec_impl.kernels.frontend.decorator import elementwise
from spec_impl.kernels.frontend.elementwise import upstream_gradient
from spec_impl.kernels.trace.floats import is_finite, is_infinite, is_nan, is_zero, negate, sign_bit, with_sign
from spec_impl.kernels.trace.primitives import where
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


def _has_infinity(x: Complex) -> Value:
    return is_infinite(x.real) | is_infinite(x.imag)
