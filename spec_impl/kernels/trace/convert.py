"""Conversions between dtypes. Each rounds once, to nearest with ties to even."""

import math
from collections.abc import Callable
from functools import wraps

import torch
from llvmlite import ir

from spec_impl.kernels.dtypes import E8M0, NARROW_FLOATS, SIGNED_OF_SIZE, arithmetic_dtype, bits_of, format_of
from spec_impl.kernels.trace.floats import absolute, is_zero, sign_bit, with_sign
from spec_impl.kernels.trace.microscaling import E8M0_NAN, from_e8m0, to_e8m0
from spec_impl.kernels.trace.primitives import larger, smaller, where
from spec_impl.kernels.trace.value import Complex, Element, Trace, Value, llvm_type

_FLOAT32 = format_of(torch.float32)


def convert(x: Value, dtype: torch.dtype) -> Value:
    """x in another dtype. Integers wrap. A float that becomes an integer is truncated, and must be in range."""
    if x.dtype == dtype:
        return x
    if x.dtype == E8M0:
        return convert(from_e8m0(convert(x.view(torch.uint8), torch.int32)), dtype)
    if dtype == E8M0:
        is_positive = ~(sign_bit(x) | is_zero(x)) if x.dtype.is_floating_point else x > 0
        return convert(where(is_positive, to_e8m0(to_odd_float32(x)), E8M0_NAN), torch.uint8).view(dtype)
    if dtype == torch.bool:
        return ~is_zero(x) if x.dtype.is_floating_point else x != 0
    if x.dtype in NARROW_FLOATS:
        return convert(_to_float32(x), dtype)
    if dtype in NARROW_FLOATS:
        # An integer that float32 would round overflows every narrow format but bfloat16.
        rounds_once = not x.dtype.is_floating_point and dtype != torch.bfloat16
        return _from_float32(convert(x, torch.float32) if rounds_once else to_odd_float32(x), dtype)
    if (x.dtype, dtype) == (torch.float64, torch.float32) and x.trace.rounds_to_odd:
        return to_odd_float32(x)
    widens = x.dtype == torch.bool or dtype.itemsize > x.dtype.itemsize
    if x.dtype.is_floating_point and dtype.is_floating_point:
        return x.cast("fpext" if widens else "fptrunc", dtype)
    if x.dtype.is_floating_point:
        return x.cast("fptosi" if dtype.is_signed else "fptoui", dtype)
    if dtype.is_floating_point:
        return x.cast("sitofp" if x.dtype.is_signed else "uitofp", dtype)
    if x.dtype != torch.bool and x.dtype.itemsize == dtype.itemsize:
        return x.view(dtype)
    if widens:
        return x.cast("sext" if x.dtype.is_signed else "zext", dtype)
    return x.cast("trunc", dtype)


def cast(x: Element, dtype: torch.dtype) -> Element:
    """convert(), for every value of every dtype. A complex number that becomes a real one loses its imaginary part."""
    if isinstance(x, Complex):
        real, imag = (cast_real(part, dtype.to_real()) for part in x)
        return Complex(real, imag) if dtype.is_complex else real | imag if dtype == torch.bool else real
    real = cast_real(x, dtype.to_real())
    return Complex(real, real.constant(0)) if dtype.is_complex else real


def cast_real(x: Value, dtype: torch.dtype) -> Value:
    """cast(), from one real dtype to another."""
    if x.dtype == E8M0 and dtype != E8M0:
        return cast_real(convert(x, torch.float32), dtype)
    if x.dtype == dtype or dtype in (torch.bool, E8M0) or not x.dtype.is_floating_point:
        return convert(x, dtype)
    if not dtype.is_floating_point:
        return _saturated(convert(x, torch.float32) if x.dtype in NARROW_FLOATS else x, dtype)
    converted = convert(x, dtype)
    return with_sign(converted, where(sign_bit(x), converted.constant(-1), 1))  # a GPU would lose a NaN's sign


def _saturated(x: Value, dtype: torch.dtype) -> Value:
    """A float's integer part, or the nearest limit of the dtype. NaN gives 0."""
    limits = torch.iinfo(dtype)
    top = min(limits.max, (limits.max + 1) * (1 - 2.0 ** -format_of(x.dtype).precision))  # the last float that fits
    inside = where(x == x, smaller(larger(x, float(limits.min)), float(top)), 0)
    whole = convert(convert(inside, torch.int32 if dtype.itemsize < 4 else dtype), dtype)
    return where(x > float(top), limits.max, whole) if top < limits.max else whole


def widened(function: Callable[..., Value]) -> Callable[..., Value]:
    """Compute a function of 16-bit floats in float32, and round its result.

    float32 has more than twice their precision, so after one +, −, ×, ÷ or square root the second rounding is harmless.
    """

    @wraps(function)
    def in_float32(*operands: Value) -> Value:
        dtype = operands[0].dtype
        return convert(function(*(convert(operand, arithmetic_dtype(dtype)) for operand in operands)), dtype)

    return in_float32


def narrowed(compute: Callable[[], Value], trace: Trace, dtype: torch.dtype) -> Value:
    """A result, in `dtype`. If it goes from float64 through float32 to 16 bits, the two steps round as one."""
    trace.rounds_to_odd = dtype in NARROW_FLOATS
    result = compute()
    trace.rounds_to_odd = False
    return convert(result, dtype)


def to_odd_float32(x: Value) -> Value:
    """x with few enough bits for float32, and enough that rounding it to a narrow float gives what rounding x would."""
    if x.dtype == torch.float32 or x.dtype.itemsize <= 2:
        return convert(x, torch.float32)
    if x.dtype in (torch.int32, torch.uint32):
        return convert(where(_is_beyond(x, 2**24), _to_odd(x, 8), x), torch.float32)
    if x.dtype in (torch.int64, torch.uint64):
        x = convert(where(_is_beyond(x, 2**53), _to_odd(x, 11), x), torch.float64)
    # 13 bits are two more than float16 has, and float32 holds them down to well below the smallest bfloat16.
    return _to_odd(x.bits, 40).view(torch.float64).cast("fptrunc", torch.float32)


def _is_beyond(x: Value, limit: int) -> Value:
    return (x > limit) | (x < -limit) if x.dtype.is_signed else x > limit


def _to_odd(bits: Value, count: int) -> Value:
    """Clear the last `count` bits, and set the next if any was set. A later rounding then sees no false tie."""
    mask = (1 << count) - 1
    return (bits | ((bits & mask) + mask)) & ~mask


def _shift_to_nearest(bits: Value, count: int) -> Value:
    return (bits + ((1 << (count - 1)) - 1) + ((bits >> count) & 1)) >> count


def _to_float32(x: Value) -> Value:
    if x.dtype == torch.bfloat16:
        return (convert(x.bits, torch.int32) << 16).view(torch.float32)
    if x.dtype == torch.float16 and x.trace.converts_float16:
        half = x.trace.builder.bitcast(x.llvm, _as_llvm_half(x))
        return Value(x.trace, x.trace.builder.fpext(half, llvm_type(torch.float32, x.lanes)), torch.float32)
    # For float16, LLVM would call a compiler's runtime library here, which the process may not have.
    layout, bits, magnitude = format_of(x.dtype), convert(x.bits, torch.int32), convert(absolute(x).bits, torch.int32)
    shifted = magnitude << (_FLOAT32.fraction_bits - layout.fraction_bits)
    normal = where(magnitude > layout.largest_bits, shifted | 0x7F800000, shifted + _extra_bias(x.dtype))
    subnormal = convert(magnitude, torch.float32) * 2.0 ** (1 - layout.bias - layout.fraction_bits)
    chosen = where(magnitude < 1 << layout.fraction_bits, subnormal, normal.view(torch.float32))
    return with_sign(chosen, bits.view(torch.float32))


def _from_float32(x: Value, dtype: torch.dtype) -> Value:
    if dtype == torch.bfloat16:
        return convert(where(x != x, 0x7FC0, _shift_to_nearest(x.bits, 16)), torch.int16).view(dtype)
    if dtype == torch.float16 and x.trace.converts_float16:
        half = x.trace.builder.fptrunc(x.llvm, _as_llvm_half(x))
        return Value(x.trace, x.trace.builder.bitcast(half, llvm_type(dtype, x.lanes)), dtype)
    magnitude = _nearest_magnitude(x, dtype, ceiling=format_of(dtype).largest_bits + 1)
    bits = where(x != x, bits_of(math.nan, dtype), magnitude) | _narrow_sign(x, dtype)
    return convert(bits, SIGNED_OF_SIZE[dtype.itemsize]).view(dtype)


def to_saturated_float8(x: Value, dtype: torch.dtype) -> Value:
    """The finite number that is nearest to a float32. NaN gives a positive NaN, whatever sign the device gave it."""
    finite = _nearest_magnitude(x, dtype, ceiling=format_of(dtype).largest_bits) | _narrow_sign(x, dtype)
    return convert(where(x != x, bits_of(math.nan, dtype), finite), torch.int8).view(dtype)


def _nearest_magnitude(x: Value, dtype: torch.dtype, ceiling: int) -> Value:
    """The bits of the narrow float that is nearest to |x|, but at most `ceiling`."""
    dropped = _FLOAT32.fraction_bits - format_of(dtype).fraction_bits
    least_normal = _extra_bias(dtype) + (1 << _FLOAT32.fraction_bits)
    size = smaller(absolute(x).bits, (ceiling << dropped) + _extra_bias(dtype))
    binade = larger(size & 0x7F800000, least_normal)
    # Just above this offset, float32's spacing is that of the narrow float at x, so the addition does the rounding.
    offset = binade + (dropped << _FLOAT32.fraction_bits)
    steps = (size.view(torch.float32) + offset.view(torch.float32)).bits - offset
    return steps + ((binade - least_normal) >> dropped)


def _narrow_sign(x: Value, dtype: torch.dtype) -> Value:
    width = 8 * dtype.itemsize
    return (x.bits >> (32 - width)) & (1 << (width - 1))


def _extra_bias(dtype: torch.dtype) -> int:
    """What float32's bits have more than a narrow float's, once their fractions are aligned."""
    return (_FLOAT32.bias - format_of(dtype).bias) << _FLOAT32.fraction_bits


def _as_llvm_half(x: Value) -> ir.Type:
    return ir.VectorType(ir.HalfType(), x.lanes) if x.lanes else ir.HalfType()
