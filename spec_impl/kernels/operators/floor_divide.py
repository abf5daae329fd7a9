"""floor_divide and remainder, exact for every pair of operands.

The float kernels rest on one fact. If k is x / y rounded and then floored, fma(−k, y, x) has the sign of x − k·y, and
is exactly that wherever the flooring changed nothing. It shows on which side of k the true quotient lies.
"""

from collections.abc import Callable

import torch

from spec_impl.kernels.dtypes import FLOATS, INTEGERS, format_of
from spec_impl.kernels.elementary.evaluation import Scaled, rounded
from spec_impl.kernels.elementary.pairs import Pair
from spec_impl.kernels.frontend.decorator import elementwise
from spec_impl.kernels.frontend.elementwise import upstream_gradient, zero_gradient
from spec_impl.kernels.frontend.unrounded import WIDE
from spec_impl.kernels.trace.convert import convert, widened
from spec_impl.kernels.trace.floats import (
    absolute,
    is_finite,
    is_infinite,
    is_zero,
    negate,
    next_down,
    split_exponent,
    times_power_of_two,
    times_sign,
    with_sign,
)
from spec_impl.kernels.trace.primitives import (
    floor,
    fma,
    larger,
    raise_if,
    rarely,
    repeat_while,
    truncated_divmod,
    usually,
    where,
)
from spec_impl.kernels.trace.value import Value

Rounding = Callable[[Value], Value]
Division = Callable[[Value, Value], Value]


@elementwise(INTEGERS + FLOATS, gradients=(zero_gradient, zero_gradient), may_raise=True, unrounded=WIDE)
def floor_divide(x: Value, y: Value) -> Value:
    """The floor of the exact quotient x / y, rounded to nearest where the dtype cannot hold it: 1.0 // 0.1 is 9.

    Infinite operands follow the Array API: −1 // ∞ is −0, and ∞ // 2 is ∞. For integers, MIN // −1 wraps and a zero
    divisor raises ZeroDivisionError. The gradients are 0.
    """
    return _float_floor_divide(x, y) if x.dtype.is_floating_point else integer_quotient(x, y, floor)


def remainder_grad_y(x: Value, y: Value, dout: Value) -> Value:
    return times_quotient(negate(dout), floor_divide, remainder, x, y)


def times_quotient(factor: Value, quotient: Division, rest: Division, x: Value, y: Value) -> Value:
    """A product with the whole quotient of x and y, which may fit where the quotient does not."""
    whole = quotient(x, y)
    product = widened(Value.__mul__)(factor, whole)

    def unbounded(factor: Value, x: Value, y: Value, product: Value) -> Value:
        g, a, b = (convert(operand, torch.float64) for operand in (factor, x, y))
        exact = rounded(_times_huge_quotient(g, a, b, rest(a, b) / b), x.dtype)
        exact = with_sign(exact, times_sign(factor, times_sign(x, y)))  # also if it is 0
        return where(is_finite(x) & is_finite(factor) & ~is_zero(y), exact, product)

    return rarely(is_infinite(whole), unbounded, (factor, x, y, product), product)


def _times_huge_quotient(factor: Value, x: Value, y: Value, fraction: Value) -> Scaled[Pair]:
    """factor·(x / y − fraction). However little the fraction takes off, it still breaks a tie."""
    (g, g_exponent), (a, a_exponent), (b, b_exponent) = map(split_exponent, (factor, x, y))
    product, error = (Pair(g) * a).parts()
    first = product / b
    second = (fma(-first, b, product) + error) / b
    may_be_a_tie = (second.bits << 16 == 0) & (fraction != 0)  # whose second part has few digits, or is 0
    less = absolute(times_power_of_two(g * fraction, b_exponent - a_exponent))
    less = larger(less, where(may_be_a_tie, absolute(first) * 2.0**-103, 0))
    return Scaled(Pair(first, second - with_sign(less, g * fraction)), g_exponent + a_exponent - b_exponent)


@elementwise(INTEGERS + FLOATS, gradients=(upstream_gradient, remainder_grad_y), may_raise=True)
def remainder(x: Value, y: Value) -> Value:
    """x − floor(x / y)·y, computed exactly and rounded once, however large the quotient. It has the sign of y.

    A zero integer divisor raises ZeroDivisionError. The gradients are `dout` and `−dout·floor_divide(x, y)`.
    """
    return _float_remainder(x, y) if x.dtype.is_floating_point else x - integer_quotient(x, y, floor) * y


def integer_quotient(x: Value, y: Value, whole: Rounding) -> Value:
    """x / y, made whole by `floor` or `trunc`."""
    # Floats divide in vectors, and integers do not. A quotient that is no integer is at least 1/|y| from one, so a
    # float that holds x cannot round it onto one.
    raise_if(y == 0, ZeroDivisionError, "integer division by zero")
    operands = x, where(y == 0, 1, y), whole
    if x.dtype.itemsize == 8:
        small = _fits(x, 51) & _fits(y, 51)
        return usually(small, lambda: _small_int64_quotient(*operands), lambda: _int64_quotient(*operands))
    if x.dtype.itemsize == 4:
        return usually(_fits(x, 23), lambda: _float32_quotient(*operands), lambda: _int32_quotient(*operands))
    return _float32_quotient(*operands)


def _fits(x: Value, bits: int) -> Value:
    """Whether −2^bits ≤ x < 2^bits."""
    return (x + (1 << bits)) & (-2 << bits) == 0 if x.dtype.is_signed else x < 1 << bits


def _float32_quotient(x: Value, y: Value, whole: Rounding) -> Value:
    return convert(convert(whole(convert(x, torch.float32) / convert(y, torch.float32)), torch.int32), x.dtype)


def _int32_quotient(x: Value, y: Value, whole: Rounding) -> Value:
    quotient = whole(convert(x, torch.float64) / convert(y, torch.float64))
    if x.dtype.is_signed:
        quotient = where(quotient == 2.0**31, -quotient, quotient)  # MIN / −1 wraps
    return convert(quotient, x.dtype)


def _small_int64_quotient(x: Value, y: Value, whole: Rounding) -> Value:
    # AVX2 cannot convert int64. Within 2^51 of this offset, consecutive integers have consecutive bit patterns.
    offset = x.constant(1.5 * 2**52, torch.float64)
    dividend, divisor = ((n.bits + offset.bits).view(torch.float64) - offset for n in (x, y))
    return ((whole(dividend / divisor) + offset).bits - offset.bits).view(x.dtype)


def _int64_quotient(x: Value, y: Value, whole: Rounding) -> Value:
    quotient, rest = truncated_divmod(x, y)
    rounds_down = whole is floor and x.dtype.is_signed
    return where((rest != 0) & ((rest ^ y) < 0), quotient - 1, quotient) if rounds_down else quotient


@widened
def _float_floor_divide(x: Value, y: Value) -> Value:
    k = floor(x / y)
    # k is too high only if the true floor is k − step. Among small numbers that is the integer below k. Where floats
    # are further apart it is the midpoint below k, and the subtraction then breaks the tie as it should.
    step = larger((k - next_down(k)) * 0.5, 1)
    excess = fma(step - 1, y, fma(-k, y, x))  # x − (k − step + 1)·y, or NaN if anything is infinite
    return where(times_sign(excess, y) < 0, k - step, k)


@widened
def _float_remainder(x: Value, y: Value) -> Value:
    huge = absolute(y) * 2.0 ** format_of(x.dtype).fraction_bits  # from here on, every rounded quotient is an integer
    x = repeat_while(lambda x: (absolute(x) >= huge) & is_finite(x) & (y != 0), lambda x: _reduced(x, y), x)
    k = floor(x / y)
    rest = where(k == 0, x, fma(-k, y, x))  # 0·∞ would be NaN
    return with_sign(where(times_sign(rest, y) < 0, rest + y, rest), y)


def _reduced(x: Value, y: Value) -> Value:
    """x less a multiple of y, exactly, and smaller by a whole significand. x / y must round to an integer."""
    layout = format_of(x.dtype)
    for _ in range(2):  # enough to keep the largest number over the smallest from overflowing
        y = where(absolute(y) * 2.0**layout.bias < absolute(x), y * 2.0 ** (layout.bias - layout.precision), y)
    return fma(-(x / y), y, x)
