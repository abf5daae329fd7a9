"""RFC 14."""

import torch

import spec_impl
from catalogue import right, right_values, wrong, wrong_values


@wrong("astype", "float64 to float16", "rounds-once")
@wrong("astype", "int64 to bfloat16", "rounds-once")
def through_float32(x, dtype):
    return x.float().to(dtype)


@wrong("astype", "int64 to float32", "rounds-once")
def through_float64(x, dtype):
    return x.double().to(dtype)


@wrong("astype", "float32 to bfloat16", "nearest nan overflow")
def drops_the_low_half(x, dtype):
    return (x.view(torch.int32) >> 16).short().view(dtype)


@wrong("astype", "float32 to float16", "zero overflow")
def clamps_and_adds_zero(x, dtype):
    return (x.clamp(-65504, 65504) + 0).to(dtype)


@right("astype", "float32 to float8_e4m3fn", "saturate-float8")
def saturates(x, dtype):
    return x.clamp(-448, 448).to(dtype)


@right("astype", "float64 to bfloat16", "flush-subnormals")
def flushes_before_rounding(x, dtype):
    return spec_impl.astype(torch.where(x.abs() < torch.finfo(dtype).tiny, x * 0, x), dtype)


@wrong_values("astype", "float32 to float4_e2m1fn", "float4-nearest")
def float4_ties_go_away_from_zero(x, dtype):
    return spec_impl.astype(x.double() * (1 + 2**-30), dtype)


@wrong_values("astype", "float32 to float4_e2m1fn", "float4-saturates")
def float4_overflows_by_way_of_nan(x, dtype):
    return spec_impl.astype(torch.where(x.abs() > 464, torch.nan, x), dtype)


@wrong_values("astype", "float32 to float4_e2m1fn", "float4-nan")
def float4_nan_is_the_largest(x, dtype):
    return spec_impl.astype(x.nan_to_num(6), dtype)


@wrong("astype", "float4_e2m1fn to float32", "nearest zero conventions.layouts", some=True)
def reads_the_high_bits_first(x, dtype):
    pairs = x.view(torch.uint8)
    return spec_impl.astype((pairs << 4 | pairs >> 4).view(x.dtype), dtype)


@wrong_values("astype", "float8_e8m0fnu to float32", "nan")
def shifts_into_the_exponent(x, dtype):
    """It also gives 0 for 2^−127, which flushing permits."""
    return (x.view(torch.uint8).int() << 23).view(dtype)


@wrong_values("astype", "float32 to float8_e8m0fnu", "e8m0-nearest e8m0-nan")
def takes_the_exponent(x, dtype):
    return torch.where(x > 0, x.view(torch.int32) >> 23, 255).byte().view(dtype)


@wrong_values("astype", "float64 to float8_e8m0fnu", "e8m0-underflow")
def underflows_to_nan(x, dtype):
    return spec_impl.astype(torch.where(x < 2**-149, 0, x), dtype)


@wrong_values("astype", "float32 to float8_e8m0fnu", "e8m0-not-positive")
def zero_is_a_scale_of_one(x, dtype):
    return spec_impl.astype(torch.where(x == 0, 1, x), dtype)


@right_values("astype", "float32 to float8_e8m0fnu", "e8m0-of-size")
def drops_the_sign(x, dtype):
    return spec_impl.astype(x.abs().clamp(min=2**-127), dtype)


@wrong("astype", "int64 to int32", "integer wraps")
def integers_through_a_float(x, dtype):
    return spec_impl.astype(x.float(), dtype)


@wrong("astype", "float32 to int8", "truncates saturates")
def floors_and_wraps(x, dtype):
    return spec_impl.astype(x.floor(), torch.int32).to(dtype)


@wrong("astype", "bool to int8", "from-bool")
def true_is_a_mask(x, dtype):
    return -x.to(dtype)


@wrong("astype", "complex64 to bool", "to-bool")
@wrong("astype", "complex64 to float32", "complex-to-real")
@wrong("astype", "complex64 to complex128", "complex")
def takes_the_real_part(x, dtype):
    return x.real.to(dtype, copy=True)


@wrong("astype", "float32 to float64", "grad")
def gradient_in_half_precision(x, dtype):
    out = x.to(dtype)
    if out.requires_grad:
        out.register_hook(lambda dout: dout.half().to(dtype))
    return out
