"""RFC 23: real, imag and conj, and the complex cases of operators that other RFCs declare.

The size of a complex number is the larger of its parts' magnitudes. Unlike the modulus, it needs no square root.
"""

from functools import cache

from spec_impl import exact
from spec_impl.formats import INFINITY, NAN, ONE, ZERO, Complex, Exact, FloatFormat, Real, power_of_two

_LOG_2 = Real(693, 1000)  # near enough for the limit of a clause


def real(x: Exact) -> Real:
    """The real part of x."""
    return x.parts[0]


def imag(x: Complex) -> Real:
    """The imaginary part of x."""
    return x.imag


def conj(x: Exact) -> Exact:
    """x with its imaginary part negated."""
    return x.conjugate()


def complex_quotient(x: Complex, y: Complex) -> Complex:
    norm = y.norm
    if norm.is_zero:
        return x / ZERO
    if _has_infinity(y) and x.real.is_finite and x.imag.is_finite:
        return Complex(ZERO, ZERO)
    return x * y.conjugate() / norm


def complex_sqrt(x: Complex) -> Complex:
    a, b = x.parts
    if b.is_infinite:
        return Complex(INFINITY, b)
    if a.is_infinite:
        other = NAN if b.is_nan else ZERO
        return Complex(other, INFINITY.with_sign(b.negative)) if a.negative else Complex(a, other.with_sign(b.negative))
    if a.is_nan or b.is_nan:
        return Complex(NAN, NAN)
    if a.is_zero and b.is_zero:
        return Complex(ZERO, b)
    direction, divisor = _root_as_quotient(x, abs(x))
    return direction / divisor


def complex_sqrt_gradient(x: Complex, dout: Complex) -> Complex:
    """dout / conj(2√x), which is dout·√x / 2|x|. The division comes last, so a part that cancels is exactly 0."""
    if not all(part.is_finite for part in (*x.parts, *dout.parts)) or x.norm.is_zero:
        return Complex(NAN, NAN)
    modulus = abs(x)
    direction, divisor = _root_as_quotient(x, modulus)
    return dout * direction / (divisor * modulus * 2)


def _root_as_quotient(x: Complex, modulus: Real) -> tuple[Complex, Real]:
    """A complex number and a positive one, whose quotient is √x. Nothing cancels in either."""
    a, b = x.parts
    total = modulus + abs(a)
    direction = Complex(abs(b), -total if b.negative else total) if a < 0 else Complex(total, b)
    return direction, (total * 2).sqrt()


def complex_exp(x: Complex) -> Complex:
    a, b = x.parts
    if b.is_zero:
        return Complex(exact.exp(a), b)
    if a.is_infinite and not b.is_finite:
        return Complex(ZERO, ZERO) if a.negative else Complex(a, NAN)
    return Complex(exact.cos(b), exact.sin(b)) * exact.exp(a)


def complex_log(x: Complex) -> Complex:
    angle = exact.atan2(x.imag, x.real)
    if _has_infinity(x):
        return Complex(INFINITY, angle)
    norm = x.norm
    # Near the unit circle the subtraction is done while it is still exact.
    return Complex((exact.log1p(norm - ONE) if norm * 2 > ONE else exact.log(norm)) / 2, angle)


def modulus_bound(result: Complex, fmt: FloatFormat) -> Real:
    """16u·(|p| + |q|) plus four times the smallest subnormal, where the exact value is p + qj.

    The unit roundoff u is 2⁻²⁴ in complex64, and 2⁻⁵³ in complex128.
    The limit is for each part.
    """
    return (abs(result.real) + abs(result.imag)) * (fmt.unit_roundoff * 16) + fmt.smallest_subnormal * 4


def logarithm_bound(result: Complex, fmt: FloatFormat) -> Real:
    """16u·(1 + |p| + |q|), where the exact value is p + qj.

    The unit roundoff u is 2⁻²⁴ in complex64, and 2⁻⁵³ in complex128.
    The limit is for each part.
    """
    return (abs(result.real) + abs(result.imag) + 1) * (fmt.unit_roundoff * 16)


def ordinary_x(x: Complex, fmt: FloatFormat) -> bool:
    """Whether x is zero, or not near either end of the dtype's range.

    Otherwise: x is near an end of the dtype's range.
    Its larger part is from 2⁻¹⁰² to 2¹²⁴ in complex64, and from 2⁻⁹⁶⁹ to 2¹⁰²⁰ in complex128.
    """
    return _sizes_within(_ordinary_exponents(fmt), x)


def ordinary_sizes(x: Complex, result: Complex, fmt: FloatFormat, y: Complex | None = None) -> bool:
    """Whether the operands and the exact result are each zero, or not near either end of the dtype's range.

    Otherwise: an operand or the exact result is near an end of the dtype's range, or beyond it.
    The larger part of each is from 2⁻¹⁰² to 2¹²⁴ in complex64, and from 2⁻⁹⁶⁹ to 2¹⁰²⁰ in complex128.
    """
    return _sizes_within(_ordinary_exponents(fmt), x, y, result)


def ordinary_exp(x: Complex, fmt: FloatFormat) -> bool:
    """Whether |exp(x)| is not near either end of the dtype's range.

    Otherwise: |exp(x)| is near an end of the dtype's range, or beyond it.
    The real part of x is from about −70 to 85 in complex64, and from about −671 to 706 in complex128.
    """
    low, high = _logarithms(*_ordinary_exponents(fmt))
    return low <= x.real <= high


def moderate_sizes(x: Complex, dout: Complex, fmt: FloatFormat, y: Complex | None = None) -> bool:
    """Whether the operands and dout are each zero, or far from both overflow and underflow.

    Otherwise: an operand or dout is very large or very small for the dtype.
    The larger part of each is from 2⁻ᵏ to 2ᵏ, where k is 25 in complex64, and 204 in complex128.
    """
    return _sizes_within(_moderate_exponents(fmt), x, y, dout)


def moderate_exp(x: Complex, dout: Complex, fmt: FloatFormat) -> bool:
    """Whether |exp(x)| is far from both overflow and underflow, and so is dout unless it is zero.

    Otherwise: |exp(x)| or dout is very large or very small for the dtype.
    The limits are about 2⁻ᵏ and 2ᵏ, where k is 25 in complex64, and 204 in complex128.
    """
    low, high = _logarithms(*_moderate_exponents(fmt))
    return low <= x.real <= high and _sizes_within(_moderate_exponents(fmt), dout)


def _ordinary_exponents(fmt: FloatFormat) -> tuple[int, int]:
    """Between these powers of two, a sum does not overflow, and a flushed subnormal is only a rounding error."""
    return fmt.min_exponent + fmt.precision, -fmt.min_exponent - 2


def _moderate_exponents(fmt: FloatFormat) -> tuple[int, int]:
    """Between these powers of two, a product or quotient of four numbers has an ordinary size."""
    reach = -fmt.min_exponent // 5
    return -reach, reach


def _sizes_within(exponents: tuple[int, int], *numbers: Complex | None) -> bool:
    low, high = _powers(*exponents)
    for number in filter(None, numbers):
        size = max(abs(number.real), abs(number.imag))
        if not (low <= size <= high or size.is_zero):
            return False
    return True


@cache
def _powers(low: int, high: int) -> tuple[Real, Real]:
    return power_of_two(low), power_of_two(high)


@cache
def _logarithms(low: int, high: int) -> tuple[Real, Real]:
    return _LOG_2 * low, _LOG_2 * high


def _has_infinity(x: Complex) -> bool:
    return x.real.is_infinite or x.imag.is_infinite
