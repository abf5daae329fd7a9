"""sort, argsort and top_k. torch orders integer keys, so the order does not depend on how a device compares floats."""

from typing import NamedTuple

import torch
from torch import Tensor

from spec_impl.kernels.dtypes import ALL, SIGNED_OF_SIZE
from spec_impl.kernels.frontend.axes import one_axis, only_operand, whole_number
from spec_impl.kernels.frontend.elementwise import ElementwiseOp
from spec_impl.kernels.frontend.gather import Gather, Indices
from spec_impl.kernels.frontend.registry import export
from spec_impl.kernels.trace.convert import convert
from spec_impl.kernels.trace.floats import absolute, is_nan, sign_bit
from spec_impl.kernels.trace.primitives import where
from spec_impl.kernels.trace.value import Value

_REALS = tuple(dtype for dtype in ALL if not dtype.is_complex)


class TopK(NamedTuple):
    values: Tensor
    indices: Tensor


def _key(x: Value) -> Value:
    """A signed integer that orders the values. The two zeros share one, and all NaNs share the greatest."""
    signed = SIGNED_OF_SIZE[x.dtype.itemsize]
    if x.dtype.is_floating_point:
        magnitude = absolute(x).bits
        return where(is_nan(x), torch.iinfo(signed).max, where(sign_bit(x), -magnitude, magnitude))
    return x if x.dtype.is_signed else convert(x, signed) ^ torch.iinfo(signed).min


SORT_KEY = ElementwiseOp("sort", ["x"], _key, suffix="_key")
_sorted = Gather("sort", Indices.DISTINCT)
_greatest = Gather("top_k", Indices.DISTINCT)


@export
def sort(x: Tensor, *, axis: int = -1, descending: bool = False, stable: bool = True) -> Tensor:
    """The elements of each row of x along an axis, in the order that `argsort` gives. They keep their bits."""
    x, keys, axis = _keyed("sort", x, axis)
    return _sorted(axis, x, keys.argsort(dim=axis, descending=bool(descending), stable=True))


@export
def argsort(x: Tensor, *, axis: int = -1, descending: bool = False, stable: bool = True) -> Tensor:
    """The int64 indices that sort each row of x along an axis.

    Every NaN is greater than +∞, and the two zeros are equal. Equal elements keep their order, also when descending,
    and even if `stable` is false.
    """
    _, keys, axis = _keyed("argsort", x, axis)
    return keys.argsort(dim=axis, descending=bool(descending), stable=True)


@export
def top_k(x: Tensor, k: int, *, axis: int = -1) -> TopK:
    """The k greatest elements of each row of x along an axis, greatest first, and their int64 indices.

    The order is that of `sort`, except that any of several equal elements may be chosen.
    """
    x, keys, axis = _keyed("top_k", x, axis)
    k = whole_number("top_k", "k", k, least=0)
    if k > x.shape[axis]:
        raise RuntimeError(f"top_k: k is {k}, but axis {axis + x.dim()} of x has only {x.shape[axis]} elements")
    indices = keys.topk(k, axis).indices
    return TopK(_greatest(axis, x, indices), indices)


def _keyed(name: str, x: Tensor, axis: int) -> tuple[Tensor, Tensor, int]:
    """The operand, its keys, and the axis counted from the end."""
    x = only_operand(name, x, _REALS)
    (axis,) = one_axis(name, axis, x.dim())
    return x, SORT_KEY(x.dtype, x.detach()), axis
