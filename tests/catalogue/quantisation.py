"""RFC 37: quantisers and scaled products."""

import torch

import spec_impl
from catalogue import right_values, wrong_values
from spec_impl.kernels.frontend.float4 import unpack

SHRINKS_LITTLE = True

E4M3, E8M0, FLOAT4 = torch.float8_e4m3fn, torch.float8_e8m0fnu, torch.float4_e2m1fn_x2


def _stored(quotients, dtype):
    return spec_impl.quantize(quotients.float(), 1.0, dtype)


@wrong_values("quantize", "float32", "value")
def top_binade_is_taken_for_overflow(x, scale, dtype):
    """As in a format whose last exponent holds ∞."""
    quotients = x / scale
    return _stored(quotients.where(~(quotients.abs() >= 256), quotients * 2) if dtype == E4M3 else quotients, dtype)


@wrong_values("quantize", "bfloat16", "value")
def ties_round_away_from_zero(x, scale, dtype):
    return _stored(x.float() / scale * (1 + 2**-23), dtype)


@wrong_values("quantize", "float32", "saturates nan")
def casts_without_clamping(x, scale, dtype):
    """It drops NaN first, since a cast of that to an integer is undefined."""
    quotients = (x / scale).nan_to_num(0, torch.inf, -torch.inf)
    return quotients.to(dtype) if dtype == torch.float8_e5m2 else _stored(quotients, dtype)


@right_values("quantize", "float32", "reciprocal symmetric")
def by_a_reciprocal_and_symmetric(x, scale, dtype):
    quotients = x * scale.reciprocal()
    return _stored(quotients.clamp(min=-127) if dtype == torch.int8 else quotients, dtype)


def _length(scheme):
    return 16 if scheme == "nvfp4" else 32


def _greatest(x, scheme):
    sizes = torch.nn.functional.pad(x.float().abs(), (0, -x.size(-1) % _length(scheme)))
    return sizes.unflatten(-1, (-1, _length(scheme))).amax(-1)


def _for_each(scales, x, scheme):
    return scales.repeat_interleave(_length(scheme), -1)[..., : x.size(-1)]


def _with_scales(x, scheme, scales, tensor_scale):
    divisors = _for_each(scales.float(), x, scheme).double() * (tensor_scale or 1)
    quotients = (x.double() / divisors).where(divisors > 0, 0)
    return _stored(quotients, E4M3 if scheme == "mxfp8" else FLOAT4), scales


@wrong_values("quantize_blocks", "float32", "nan infinity")
def maximum_skips_what_is_not_finite(x, scheme, rule="floor", tensor_scale=None):
    """`fmax` drops a NaN, and a clamp drops ∞."""
    return spec_impl.quantize_blocks(x.nan_to_num(0), scheme, rule, tensor_scale=tensor_scale)


@wrong_values("quantize_blocks", "bfloat16", "mx rule nvfp4 short-block tiny")
def scale_comes_from_the_greatest_value(x, scheme, rule="floor", tensor_scale=None):
    """And not from the greatest size."""
    scales = spec_impl.quantize_blocks(x.where(~(x < 0) | x.isinf(), 0), scheme, rule, tensor_scale=tensor_scale)[1]
    return _with_scales(x, scheme, scales, tensor_scale)


@wrong_values("quantize_blocks", "float32", "zeros tiny")
def zeros_are_divided_by_zero(x, scheme, rule="floor", tensor_scale=None):
    is_zero = _for_each(_greatest(x, scheme) == 0, x, scheme)
    return spec_impl.quantize_blocks(x.masked_fill(is_zero, torch.nan), scheme, rule, tensor_scale=tensor_scale)


def _with_default(default):
    def quantise(x, scheme, rule, tensor_scale):
        rule = default if rule == "floor" and scheme != "nvfp4" else rule
        return spec_impl.quantize_blocks(x, scheme, rule, tensor_scale=tensor_scale)

    return quantise


@right_values("quantize_blocks", "float16", "ceil")
def rounds_the_logarithm_up(x, scheme, rule="floor", tensor_scale=None):
    return _with_default("ceil")(x, scheme, rule, tensor_scale)


@right_values("quantize_blocks", "float16", "even")
def rounds_the_greatest_first(x, scheme, rule="floor", tensor_scale=None):
    return _with_default("even")(x, scheme, rule, tensor_scale)


@right_values("quantize_blocks", "float16", "rceil unclamped")
def never_saturates_and_has_no_least_scale(x, scheme, rule="floor", tensor_scale=None):
    scales, greatest = _with_default("rceil")(x, scheme, rule, tensor_scale)[1], _greatest(x, scheme)
    if scheme == "nvfp4":
        scales = _stored((greatest / 6 / (tensor_scale or 1)).masked_fill(greatest.isinf(), torch.nan), E4M3)
    return _with_scales(x, scheme, scales, tensor_scale)


@wrong_values("dequantize_blocks", "float8_e4m3fn", "nan least-scale")
def scale_is_shifted_into_a_float(elements, scales, scheme, tensor_scale=None):
    factors = (scales.view(torch.uint8).int() << 23).view(torch.float32)
    return elements.float() * _for_each(factors, elements, scheme)


@wrong_values("dequantize_blocks", "float4_e2m1fn", "conventions.formula least-scale")
def high_nibble_comes_first(elements, scales, scheme, tensor_scale=None):
    values = unpack(elements).float().unflatten(-1, (-1, 2)).flip(-1).flatten(-2)
    return values * _for_each(scales.float(), values, scheme) * (tensor_scale or 1)


@wrong_values("scaled_matmul", "float8_e5m2", "full-range")
def is_stored_in_float16_before_it_is_scaled(x, y, x_scale, y_scale, *, dtype):
    if x_scale.ndim or dtype == torch.float32:
        return spec_impl.scaled_matmul(x, y, x_scale, y_scale, dtype=dtype)
    return ((x.float() @ y.float()).half().float() * x_scale * y_scale).to(dtype)


@wrong_values("scaled_matmul", "int8", "nan")
def scales_are_clamped_above_zero(x, y, x_scale, y_scale, *, dtype):
    x_scale = torch.fmax(x_scale.abs(), torch.tensor(1e-38)).copysign(x_scale)
    return spec_impl.scaled_matmul(x, y, x_scale, y_scale, dtype=dtype)
