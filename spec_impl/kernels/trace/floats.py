"""Signs, classes and exponents of floats.

These work on the bits. So they need no conversion in any format, and they keep the sign of a NaN, which a GPU's
floating-point instructions do not.
"""

import torch

from spec_impl.kernels.dtypes import bits_of, format_of
from spec_impl.kernels.trace.primitives import larger, smaller, where
from spec_impl.kernels.trace.value import Value


def _sign(x: Value) -> Value:
    return x.bits & torch.iinfo(x.bits.dtype).min


def _magnitude(x: Value) -> Value:
    return x.bits & torch.iinfo(x.bits.dtype).max


def sign_bit(x: Value) -> Value:
    return x.bits < 0


def absolute(x: Value) -> Value:
    return _magnitude(x).view(x.dtype)


def negate(x: Value) -> Value:
    return times_sign(x, x.constant(-1)) if x.dtype.is_floating_point else -x


def with_sign(x: Value, y: Value) -> Value:
    """The magnitude of x with the sign bit of y."""
    return (_magnitude(x) | _sign(y)).view(x.dtype)


def times_sign(x: Value, y: Value) -> Value:
    """x, negated where the sign bit of y is set."""
    return (x.bits ^ _sign(y)).view(x.dtype)


def is_zero(x: Value) -> Value:
    return _magnitude(x) == 0


def is_finite(x: Value) -> Value:
    return _magnitude(x) <= format_of(x.dtype).largest_bits


def is_infinite(x: Value) -> Value:
    layout = format_of(x.dtype)
    return _magnitude(x) == layout.largest_bits + 1 if layout.has_infinity else x.constant(False, torch.bool)


def is_nan(x: Value) -> Value:
    layout = format_of(x.dtype)
    return _magnitude(x) > layout.largest_bits + layout.has_infinity


def is_tiny(x: Value, limit: float) -> Value:
    """Whether x is smaller than the limit, but not 0."""
    # Shifting drops the sign, and the subtraction takes 0 round to the top of the unsigned integers.
    unsigned = torch.uint32 if x.dtype == torch.float32 else torch.uint64
    return ((x.bits << 1) - 1).view(unsigned) < 2 * bits_of(limit, x.dtype) - 1


def is_exponent_within(x: Value, limit: int) -> Value:
    """Whether 2^−limit ≤ |x| < 2^limit. The limit is a power of two, so that one test of bits does for both ends."""
    layout = format_of(x.dtype)
    high_bits = 2 * (layout.bias + 1 - limit) << layout.fraction_bits
    return ((x.bits - bits_of(2.0**-limit, x.dtype)) & high_bits) == 0


def next_down(x: Value) -> Value:
    """The float just below a finite x other than +0."""
    return where(sign_bit(x), x.bits + 1, x.bits - 1).view(x.dtype)


def exponent(x: Value) -> Value:
    """floor(log2 |x|) for a normal x. Zeros and subnormals get the smallest normal's."""
    layout = format_of(x.dtype)
    return larger(_magnitude(x) >> layout.fraction_bits, 1) - layout.bias


def power_of_two(power: Value, dtype: torch.dtype) -> Value:
    """2**power, which must be normal."""
    layout = format_of(dtype)
    return ((power + layout.bias) << layout.fraction_bits).view(dtype)


def split_exponent(x: Value) -> tuple[Value, Value]:
    """m and e such that x = m·2^e. If x is finite and not zero, |m| is below 4, and at least the dtype's epsilon."""
    e = smaller(exponent(x), format_of(x.dtype).bias - 1)  # 2^−e must be normal
    return x * power_of_two(-e, x.dtype), e


def times_power_of_two(x: Value, power: Value) -> Value:
    """x·2^power, rounded once. The power may be far out of range, but x must be well within it."""
    limit = format_of(x.dtype).bias - 1
    last = larger(smaller(power, limit), -limit)
    first = larger(smaller(power - last, limit), -limit)
    return x * power_of_two(first, x.dtype) * power_of_two(last, x.dtype)
