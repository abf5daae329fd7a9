"""Complex numbers, as pairs of exact real ones."""

from __future__ import annotations

from dataclasses import dataclass

from spec_impl.exact.numbers import ZERO, Number, Real


@dataclass(slots=True)  # never changed, but a frozen one takes longer to make than to use
class Complex:
    real: Real
    imag: Real

    @staticmethod
    def of(value: Complex | Number | complex) -> Complex:
        if isinstance(value, Complex):
            return value
        if isinstance(value, complex):
            return Complex(Real.of(value.real), Real.of(value.imag))
        return Complex(Real.of(value), ZERO)

    @property
    def parts(self) -> tuple[Real, Real]:
        return self.real, self.imag

    @property
    def norm(self) -> Real:
        """The square of the modulus, which unlike the modulus is rational."""
        return self.real * self.real + self.imag * self.imag

    def conjugate(self) -> Complex:
        return Complex(self.real, -self.imag)

    def __abs__(self) -> Real:
        return self.norm.sqrt()

    def __neg__(self) -> Complex:
        return Complex(-self.real, -self.imag)

    # A real operand acts on each part. As a complex one, its zero part would lose signs and turn ∞ into NaN.

    def __add__(self, other: Complex | Number | complex) -> Complex:
        if not isinstance(other, Complex):
            return self + Complex.of(other) if isinstance(other, complex) else Complex(self.real + other, self.imag)
        return Complex(self.real + other.real, self.imag + other.imag)

    def __mul__(self, other: Complex | Number | complex) -> Complex:
        if isinstance(other, complex):
            other = Complex.of(other)
        if not isinstance(other, Complex):
            return Complex(self.real * other, self.imag * other)
        return Complex(self.real * other.real - self.imag * other.imag, self.real * other.imag + self.imag * other.real)

    def __truediv__(self, other: Complex | Number | complex) -> Complex:
        if isinstance(other, Complex | complex):
            divisor = Complex.of(other)
            return self * divisor.conjugate() / divisor.norm
        return Complex(self.real / other, self.imag / other)

    def __sub__(self, other: Complex | Number | complex) -> Complex:
        return self + -other

    def __radd__(self, other: Number | complex) -> Complex:
        return self + other

    def __rmul__(self, other: Number | complex) -> Complex:
        return self * other

    def __rsub__(self, other: Number | complex) -> Complex:
        return -self + other

    def __rtruediv__(self, other: Number | complex) -> Complex:
        return self.conjugate() * other / self.norm


Exact = Real | Complex
