"""The dtypes that the kernels know, and the bit layout of the floating-point ones."""

import math
from functools import cache
from typing import NamedTuple

import torch

BOOL = (torch.bool,)
WIDE_UNSIGNED = (torch.uint16, torch.uint32, torch.uint64)  # which torch stores, but hardly computes in or promotes
INTEGERS = (torch.int8, torch.int16, torch.int32, torch.int64, torch.uint8, *WIDE_UNSIGNED)
FLOAT8S = (torch.float8_e4m3fn, torch.float8_e5m2)
FLOAT4 = torch.float4_e2m1fn_x2  # two values in a byte, so no kernel reads it as a number
E8M0 = torch.float8_e8m0fnu  # a power of two or NaN, which only `convert` knows
HALVES = (torch.float16, torch.bfloat16)
NARROW_FLOATS = FLOAT8S + HALVES  # which are stored, but never computed in
FLOATS = (*HALVES, torch.float32, torch.float64)
COMPLEXES = (torch.complex64, torch.complex128)
NUMBERS = INTEGERS + FLOATS + COMPLEXES
ALL = BOOL + NUMBERS + FLOAT8S

SIGNED_OF_SIZE = {1: torch.int8, 2: torch.int16, 4: torch.int32, 8: torch.int64}


class Format(NamedTuple):
    """A binary floating-point format: a sign bit, an exponent and a fraction."""

    fraction_bits: int
    bias: int
    largest_bits: int  # the largest finite value; greater magnitudes are infinity and NaN
    has_infinity: bool

    @property
    def precision(self) -> int:
        return self.fraction_bits + 1


@cache
def format_of(dtype: torch.dtype) -> Format:
    info = torch.finfo(dtype)
    fraction_bits = -round(math.log2(info.eps))
    bias = 1 - round(math.log2(info.smallest_normal))
    significand, exponent = math.frexp(info.max)
    largest_bits = ((exponent - 1 + bias) << fraction_bits) + int((2 * significand - 1) * 2**fraction_bits)
    return Format(fraction_bits, bias, largest_bits, has_infinity=dtype != torch.float8_e4m3fn)


def bits_of(number: float, dtype: torch.dtype) -> int:
    """The nearest float's bits, as a signed integer. Not through torch, whose tensors may be fake during a trace."""
    layout = format_of(dtype)
    magnitude = layout.largest_bits + 1  # infinity, or else NaN
    if math.isnan(number):
        magnitude += layout.has_infinity << (layout.fraction_bits - 1)
    elif math.isfinite(number):
        exponent = math.frexp(max(abs(number), 2.0 ** (1 - layout.bias)))[1] - 1
        significand = round(math.ldexp(abs(number), layout.fraction_bits - exponent))
        magnitude = min(((exponent + layout.bias - 1) << layout.fraction_bits) + significand, magnitude)
    return magnitude - ((math.copysign(1, number) < 0) << (8 * dtype.itemsize - 1))


def arithmetic_dtype(dtype: torch.dtype) -> torch.dtype:
    """The dtype in which to compute and accumulate: 16-bit floats only store."""
    return torch.float32 if dtype in HALVES else dtype


def count_parts(dtype: torch.dtype) -> int:
    """How many real numbers an element is."""
    return 2 if dtype.is_complex else 1


def name_of(dtype: torch.dtype) -> str:
    return str(dtype).removeprefix("torch.")
