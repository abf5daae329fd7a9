"""Rounding to a multiple of a power of ten, exactly. `round` has a kernel for each number of decimals."""

import torch

from spec_impl.kernels.runtime.kernel import ScalarFunction
from spec_impl.kernels.trace.convert import convert
from spec_impl.kernels.trace.floats import absolute, sign_bit, with_sign
from spec_impl.kernels.trace.primitives import fma, round_to_even, truncated_divmod, where
from spec_impl.kernels.trace.value import Complex, Element, Value

MOST_DECIMALS = 22  # 10^22 is the last power of ten that float64 holds


def rounding_to(decimals: int) -> ScalarFunction:
    """The kernel for a number of decimals that is not 0, and is at most MOST_DECIMALS either way."""

    def round(x: Element) -> Element:
        if isinstance(x, Complex):
            return Complex(*(_round_float(part, decimals) for part in x))
        return _round_float(x, decimals) if x.dtype.is_floating_point else _round_integer(x, decimals)

    return round


def _round_float(x: Value, decimals: int) -> Value:
    """Scale, round to an integer and scale back, in float64. Each scaling's error settles the next rounding."""
    size = absolute(convert(x, torch.float64))
    scaled = _scaled(size, decimals)
    # The scaling may round onto a tie, though never across one. Its error then says which side the true value is on.
    whole, error = round_to_even(scaled), _scaling_error(size, decimals, scaled)
    is_false_tie = (absolute(scaled - whole) == 0.5) & (error != 0)
    whole = where(is_false_tie, scaled + with_sign(scaled.constant(0.5), error), whole)

    result = _scaled(whole, -decimals)
    if x.dtype != torch.float64:
        result = _to_odd(result, _scaling_error(whole, -decimals, result))
    # From 2^53 on, the multiples are closer together than the floats, so the nearest one rounds back to x.
    return where(scaled < 2.0**53, with_sign(convert(result, x.dtype), x), x)


def _scaled(x: Value, power: int) -> Value:
    """x·10^power, rounded once."""
    return x * float(10**power) if power > 0 else x / float(10**-power)


def _scaling_error(x: Value, power: int, scaled: Value) -> Value:
    """A number with the sign of x·10^power − scaled, which is zero only if the scaling was exact."""
    factor = x.constant(float(10 ** abs(power)))
    return fma(x, factor, -scaled) if power > 0 else fma(-scaled, factor, x)


def _to_odd(size: Value, error: Value) -> Value:
    """Of the two floats around an inexact size, the odd one. Rounding that to a narrower dtype sees no false tie."""
    below = where(sign_bit(error), size.bits - 1, size.bits)
    return where(error == 0, size, (below | 1).view(size.dtype))


def _round_integer(x: Value, decimals: int) -> Value:
    if decimals > 0:
        return x
    step = 10**-decimals
    if step > torch.iinfo(torch.uint64).max:  # then it is more than twice any integer
        return x.constant(0)
    wide = convert(x, torch.uint64)
    size = where(x < 0, -wide, wide)
    steps, rest = truncated_divmod(size, size.constant(step))
    goes_up = (rest > step // 2) | ((rest == step // 2) & ((steps & 1) == 1))
    rounded = where(goes_up, steps + 1, steps) * step
    return convert(where(x < 0, -rounded, rounded), x.dtype)
