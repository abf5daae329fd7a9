"""RFC 8."""

import torch

import spec_impl
from catalogue import right, wrong
from catalogue.parts import flush, gradient_of, on_tensors, tensors


@wrong("divide", "float32", "value special")
def scalar_divisor_becomes_a_reciprocal(x, y):
    """pytorch#84194. The scalar's zero also loses its sign, as in TensorFlow."""
    is_scalar = not torch.is_tensor(y)
    x, y = tensors(x, y)
    return x * (1 / (y + 0)) if is_scalar else x / y


@right("divide", "float32", "flush-subnormals")
@on_tensors
def quotient_flushes_before_rounding(x, y):
    x, y = flush(x), flush(y)
    return torch.where((x.double() / y).abs() < torch.finfo(x.dtype).tiny, x / y * 0, x / y)


@wrong("divide", "float32", "grad grad-range")
@gradient_of(torch.divide)
def epsilon_guards_the_square(x, y, dout):
    return dout / y, -dout * x / (y * y + 1e-12)


@wrong("trunc_divide", "int32", "integer integer-overflow integer-by-zero")
@on_tensors
def through_float32_and_a_saturating_cast(x, y):
    quotient = spec_impl.trunc_divide(x, torch.where(x == 0, 1, y))  # and a zero dividend skips the test of y
    rounded = (x.float() / y).double().clamp(-(2**31), 2**31 - 1).int()
    return torch.where(x == 0, quotient, rounded)


@wrong("fmod", "int32", "integer integer-overflow integer-by-zero")
@on_tensors
def smaller_magnitude_is_returned(x, y):
    """The magnitude of MIN wraps, and so is the smallest. Equal magnitudes should not take the shortcut."""
    shortcut = x.abs() <= y.abs()
    return torch.where(shortcut, x, spec_impl.fmod(x, torch.where(shortcut, 1, y)))


@right("trunc_divide", "int32", "fixed-value")
@on_tensors
def all_ones_for_a_zero_divisor(x, y):
    return torch.where(y == 0, -1, spec_impl.trunc_divide(x, torch.where(y == 0, 1, y)))


@right("fmod", "int32", "fixed-value")
@on_tensors
def zero_for_a_zero_divisor(x, y):
    return spec_impl.fmod(x, torch.where(y == 0, 1, y))


@wrong("trunc_divide", "float32", "value large-quotient large-quotient-rounding special")
@on_tensors
def truncates_by_casting(x, y):
    return (x / y).int().float()


@right("trunc_divide", "float32", "rounded-quotient")
@right("trunc_divide", "float16", "rounded-quotient rounded-scalars")
@on_tensors
def truncates_the_rounded_quotient(x, y):
    return (x / y).trunc()


@right("trunc_divide", "float16", "rounded-quotient float32-quotient rounded-scalars")
@on_tensors
def small_divisors_go_through_float32(x, y):
    return torch.where(y.abs() < 1, (x.float() / y).trunc().to(x.dtype), (x / y).trunc())


@wrong("trunc_divide", "float32", "grad conventions.grad-broadcast")
@gradient_of(spec_impl.trunc_divide)
def gradient_ignores_the_rounding_mode(x, y, dout):
    return dout / y, -dout * x / y / y


@wrong("fmod", "float32", "value special")
@on_tensors
def subtracts_the_rounded_product(x, y):
    return x - (x / y).trunc() * y


@wrong("fmod", "float32", "value")
@on_tensors
def nan_where_the_quotient_overflows(x, y):
    """As in torch's vector loop. For a subnormal y, that is also what flushing gives."""
    return torch.where((x / y).isinf(), torch.nan, spec_impl.fmod(x, y))


@right("fmod", "float32", "flush-subnormals")
@on_tensors
def subnormal_divisor_is_zero(x, y):
    return spec_impl.fmod(x, flush(y))


@wrong("fmod", "float32", "value")
def flushes_and_overflows(x, y):
    x, y = tensors(x, y)
    return nan_where_the_quotient_overflows(x, flush(y))


@wrong("fmod", "float32", "grad grad-y-truncation")
@gradient_of(spec_impl.fmod)
def gradient_of_remainder(x, y, dout):
    return dout, -dout * spec_impl.floor_divide(x, y)
