"""Between float32 and the two formats of block scaling, whose values are held as codes in an int32.

float4_e2m1fn has a sign and the sizes 0, 0.5, 1, 1.5, 2, 3, 4 and 6. A code c of float8_e8m0fnu is 2^(c − 127).
"""

import torch

from spec_impl.kernels.trace.floats import absolute, is_nan
from spec_impl.kernels.trace.primitives import larger, smaller, where
from spec_impl.kernels.trace.value import Value

E8M0_NAN = 255
_HALF_A_BINADE = 1 << 22  # in float32's bits, which is also the step between normal float4s
_SMALLEST_SCALE = 1 << 22  # the bits of 2^−127, which is subnormal in float32
_E2M1_OFFSET = 252  # what the first nine bits of a normal float4's size in float32 have more than its code


def to_e2m1(x: Value) -> Value:
    """The code of the nearest float4, with ties to even. It saturates at ±6, and NaN gives +0."""
    size = smaller(absolute(x).bits, x.constant(6.0).bits)
    normal = ((size + (_HALF_A_BINADE // 2 - 1) + ((size >> 22) & 1)) >> 22) - _E2M1_OFFSET
    # Just above this offset, float32's spacing is 0.5, so the addition does the rounding.
    offset = x.constant(2.0**22)
    subnormal = (size.view(torch.float32) + offset).bits - offset.bits
    code = where(size < x.constant(1.0).bits, subnormal, normal) | ((x.bits >> 28) & 8)
    return where(is_nan(x), 0, code)


def from_e2m1(code: Value) -> Value:
    """The float32 that the last four bits stand for."""
    size = code & 7
    bits = where(size < 2, size * code.constant(0.5, torch.float32).bits, (size + _E2M1_OFFSET) << 22)
    return (bits | ((code & 8) << 28)).view(torch.float32)


def to_e8m0(x: Value) -> Value:
    """The code of the power of two nearest to |x|, where a tie goes up. Zero gives 2^−127, and overflow gives NaN."""
    size = smaller(absolute(x).bits, 0x7F800000)
    return where(size < 3 * _SMALLEST_SCALE // 2, 0, (size + _HALF_A_BINADE) >> 23)


def from_e8m0(code: Value) -> Value:
    """The float32 that a code from 0 to 255 stands for."""
    return where(code == E8M0_NAN, 0x7FC00000, larger(code << 23, _SMALLEST_SCALE)).view(torch.float32)
