"""A Python scalar in memory, in a kernel's dtype, without the cost of a tensor."""

from array import array
from collections.abc import Callable
from typing import Any

import torch

from spec_impl.kernels.dtypes import NARROW_FLOATS, SIGNED_OF_SIZE, bits_of

Packer = Callable[[Any], "array[Any]"]

_CODES = {
    **dict(zip((torch.int8, torch.int16, torch.int32, torch.int64), "bhiq", strict=True)),
    **dict(zip((torch.uint8, torch.uint16, torch.uint32, torch.uint64), "BHIQ", strict=True)),
    torch.float32: "f",
    torch.float64: "d",
}


def packer(kind: type, dtype: torch.dtype) -> Packer:
    """A function that rounds a scalar of this kind once. It raises OverflowError for an integer that it cannot take."""
    if kind is int and (dtype.is_floating_point or dtype.is_complex):
        pack_float = packer(float, dtype)
        return lambda integer: pack_float(_exact_float(integer))
    if dtype in NARROW_FLOATS:
        code = _CODES[SIGNED_OF_SIZE[dtype.itemsize]]
        return lambda number: array(code, [bits_of(number, dtype)])
    code = _CODES[dtype.to_real()]
    if dtype.is_complex:
        return lambda number: array(code, [number.real, number.imag])
    return lambda number: array(code, [number])


def _exact_float(integer: int) -> float:
    if (number := float(integer)) != integer:
        raise OverflowError("a float would round this integer, and the dtype would round it again")
    return number
