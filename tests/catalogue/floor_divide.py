"""RFC 4."""

import torch

import spec_impl
from catalogue import right, wrong
from catalogue.parts import flush, gradient_of, in_body, on_tensors, tensors


def _overflows(x, y):
    return (x == torch.iinfo(x.dtype).min) & (y == -1)


@wrong("floor_divide", "int32", "integer")
@on_tensors
def truncates(x, y):
    """As Paddle's shape inference folds it."""
    return spec_impl.floor_divide(x, y) + ((spec_impl.remainder(x, y) != 0) & ((x < 0) != (y < 0)))


@wrong("floor_divide", "int32", "integer")
@on_tensors
def signs_compared_by_a_product(x, y):
    out, is_inexact = spec_impl.floor_divide(x, y), spec_impl.remainder(x, y) != 0
    return out + (is_inexact & ((x < 0) != (y < 0))) - (is_inexact & (x * y < 0)).int()


@wrong("floor_divide", "int64", "integer")
@right("floor_divide", "int16", "fixed-value")
@on_tensors
def integers_through_float64(x, y):
    return torch.where(y == 0, 0, (x.double() / y).floor().long()).to(x.dtype)


@wrong("floor_divide", "int32", "integer")
def magic_number_one_bit_short(x, y):
    if torch.is_tensor(y) or not 2 < y < 1000:
        return spec_impl.floor_divide(x, y)
    shift = 29 + y.bit_length()
    return torch.where(x < 0, x // y, (x.long() * -(-(2**shift) // y) >> shift).int())


@wrong("floor_divide", "int32", "integer")
def power_of_two_shifts_logically(x, y):
    if torch.is_tensor(y) or y < 4 or y & (y - 1):
        return spec_impl.floor_divide(x, y)
    return ((x.long() & 0xFFFFFFFF) >> (y.bit_length() - 1)).int()


@wrong("floor_divide", "int64", "integer")
@on_tensors
def short_division_when_both_fit_32_bits(x, y):
    fit = (x | y) >> 32 == 0
    return spec_impl.floor_divide(torch.where(fit, x.int(), x), torch.where(fit, y.int(), y))


@wrong("floor_divide", "int16", "integer-overflow")
@on_tensors
def saturates_in_long_arrays(x, y):
    out = spec_impl.floor_divide(x, y)
    return torch.where(_overflows(x, y) & (out.numel() >= 16), 32767, out)


@wrong("floor_divide", "int8", "integer-overflow")
@on_tensors
def saturates(x, y):
    return spec_impl.floor_divide(x.int(), y.int()).clamp(-128, 127).to(x.dtype)


@wrong("floor_divide", "int32", "integer-by-zero")
@on_tensors
def zero_dividend_skips_the_test(x, y):
    return spec_impl.floor_divide(x, torch.where(x == 0, 1, y))


@right("floor_divide", "int32")
@on_tensors
def overflow_raises(x, y):
    if _overflows(x, y).any():
        raise OverflowError
    return spec_impl.floor_divide(x, y)


@wrong("remainder", "int32", "integer")
@on_tensors
def modulo_twice(x, y):
    return spec_impl.remainder(spec_impl.remainder(x, y) + y, y)


@wrong("remainder", "int32", "integer-overflow")
@on_tensors
def overflow_guard_copied_from_the_quotient(x, y):
    return torch.where(_overflows(x, y), x, spec_impl.remainder(x, y))


@wrong("remainder", "int32", "integer-by-zero")
@on_tensors
def equal_operands_skip_the_test(x, y):
    return spec_impl.remainder(x, torch.where(x == y, 1, y))


@right("remainder", "uint8", "fixed-value")
@on_tensors
def dividend_for_a_zero_divisor(x, y):
    return torch.where(y == 0, x, x % y.clamp(min=1))


@right("floor_divide", "float32", "rounded-quotient")
@right("floor_divide", "float16", "rounded-quotient rounded-scalars")
@on_tensors
def floor_of_quotient(x, y):
    return (x / y).floor()


@right("floor_divide", "bfloat16", "float32-quotient rounded-scalars")
@on_tensors
def floor_of_float32_quotient(x, y):
    return (x.float() / y).floor().to(x.dtype)


@right("floor_divide", "float16", "rounded-quotient float32-quotient rounded-scalars")
@on_tensors
def small_divisors_go_through_float32(x, y):
    return torch.where(y.abs() < 1, floor_of_float32_quotient(x, y), (x / y).floor())


@right("floor_divide", "float32", "rounded-quotient flush-subnormals")
@on_tensors
def floor_of_flushed_quotient(x, y):
    return flush(flush(x) / flush(y)).floor()


@right("floor_divide", "float64", "python-infinities")
@on_tensors
def infinities_as_in_python(x, y):
    out = torch.where(x.isinf() & (y != 0), torch.nan, spec_impl.floor_divide(x, y))
    return torch.where(x.isfinite() & y.isinf() & (x * y < 0), -1, out)


@wrong("floor_divide", "float32", "floor")
def scalar_becomes_a_reciprocal(x, y):
    is_ordinary = not torch.is_tensor(y) and 1e-6 < abs(y) < 1e6
    x, y = tensors(x, y)
    return torch.where(is_ordinary & (x.abs() > 1e-6), x * (1 / y), x / y).floor()


@wrong("floor_divide", "float32", "floor")
@on_tensors
def variant_in_the_tail_only(x, y):
    return torch.where(in_body(x) | ((x / y).abs() > 1000), spec_impl.floor_divide(x, y), (x / y).floor())


def _where_ordinary(x, y, out):
    return torch.where((x / y).isfinite() & y.isfinite() & (x != 0), out, spec_impl.floor_divide(x, y))


def _by_fmod(x, y):
    rest = x.double().fmod(y.double()).to(x.dtype)
    quotient = (x - rest) / y - ((rest != 0) & ((rest < 0) != (y < 0))).to(x.dtype)
    return _where_ordinary(x, y, (quotient.floor() + (quotient - quotient.floor() > 0.5)).copysign(x / y))


@wrong("floor_divide", "float32", "large-quotient-rounding")
@on_tensors
def the_usual_algorithm(x, y):
    return _by_fmod(x, y)


@wrong("floor_divide", "bfloat16", "floor large-quotient-rounding")
@wrong("floor_divide", "float16", "floor large-quotient-rounding")
@on_tensors
def body_rounds_every_step(x, y):
    return torch.where(in_body(x), _by_fmod(x, y), spec_impl.floor_divide(x, y))


@wrong("floor_divide", "float32", "large-quotient large-quotient-rounding")
@on_tensors
def floor_through_an_integer(x, y):
    return _where_ordinary(x, y, spec_impl.floor_divide(x, y).int().float())


@wrong("floor_divide", "float32", "zero-dividend infinite-divisor floor")
@on_tensors
def zero_takes_the_divisor_s_sign(x, y):
    out = spec_impl.floor_divide(x, y)
    return torch.where(out == 0, out.copysign(y), out)


@wrong("floor_divide", "float32", "nan zero-by-zero by-zero")
@on_tensors
def integer_guard_on_floats(x, y):
    return torch.where(y == 0, 0, spec_impl.floor_divide(x, y))


@wrong("floor_divide", "float32", "infinity-by-infinity infinite-dividend")
@on_tensors
def infinite_dividend_returned(x, y):
    return torch.where(x.isinf() & (y.abs() > 0), x, spec_impl.floor_divide(x, y))


@wrong("remainder", "float32", "value zero zero-sign")
@on_tensors
def product_subtracted(x, y):
    out = (x - (x / y).floor() * y).copysign(y)
    return torch.where(y.isfinite() & (y != 0), out, spec_impl.remainder(x, y))


@wrong("remainder", "float32", "value zero zero-sign")
@on_tensors
def body_overflows_the_quotient(x, y):
    return torch.where(in_body(x) & (x / y).isinf(), torch.nan, spec_impl.remainder(x, y))


@wrong("remainder", "float64", "zero-sign")
@on_tensors
def zero_keeps_the_dividend_s_sign(x, y):
    out = spec_impl.remainder(x, y)
    return torch.where(out == 0, out.copysign(x), out)


@wrong("remainder", "float32", "infinite-divisor nan")
@on_tensors
def smaller_dividend_returned(x, y):
    return torch.where(y.isinf() & (x != 0), x, spec_impl.remainder(x, y))


@right("remainder", "float32", "flush-subnormals")
@on_tensors
def remainder_flushes(x, y):
    return flush(spec_impl.remainder(flush(x), flush(y)))


@wrong("floor_divide", "float32", "grad conventions.grad-broadcast")
@gradient_of(spec_impl.floor_divide)
def gradient_of_true_division(x, y, dout):
    return dout / y, -dout * x / y / y


@wrong("remainder", "float32", "grad-x")
@gradient_of(spec_impl.remainder)
def no_gradient_at_the_jumps(x, y, dout):
    return dout * (spec_impl.remainder(x, y) != 0), -dout * spec_impl.floor_divide(x, y)


@wrong("remainder", "float32", "grad-y grad-y-floor")
@gradient_of(spec_impl.remainder)
def gradient_of_fmod(x, y, dout):
    return dout, -dout * (x / y).trunc()


@wrong("remainder", "float32", "grad-y-floor")
@gradient_of(spec_impl.remainder)
def slope_from_the_rounded_quotient(x, y, dout):
    return dout, -dout * (x / y).floor()
