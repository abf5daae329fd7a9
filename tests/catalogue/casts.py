"""RFC 14."""

import torch

import spec_impl
from catalogue import right, wrong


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
