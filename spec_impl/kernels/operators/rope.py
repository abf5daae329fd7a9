"""rope, the rotary embedding. It is one pass over x, and its gradient for x is the opposite rotation."""

from collections.abc import Callable, Sequence

import torch
from torch import Tensor
from torch.nn import functional

from spec_impl.kernels.dtypes import FLOATS, arithmetic_dtype
from spec_impl.kernels.frontend.arrays import check_arrays, check_broadcasts_to
from spec_impl.kernels.frontend.dispatch import DispatchedOp
from spec_impl.kernels.frontend.registry import export
from spec_impl.kernels.frontend.rows import broadcast_axes, row_kernel
from spec_impl.kernels.runtime.rows.launch import RowCall
from spec_impl.kernels.trace.arithmetic import Arithmetic
from spec_impl.kernels.trace.floats import negate
from spec_impl.kernels.trace.primitives import where
from spec_impl.kernels.trace.rows import Row, computable
from spec_impl.kernels.trace.unbounded import Unbounded
from spec_impl.kernels.trace.value import Value


@row_kernel(differentiable=False)
def _rotated(x: Row, first: Row, second: Row, cos: Row, sin: Row, side: Row) -> Row:
    """`side` is 0 for the first element of a pair, whose partner is in `second`. The other's is in `first`."""
    elements = Arithmetic(x, arithmetic_dtype(x.dtype))
    partner = computable(first).map(
        lambda first, second, side: where(side == 0, negate(second), first), computable(second), computable(side)
    )
    return elements.numbers(x) * elements.numbers(cos) + elements.numbers(partner) * elements.numbers(sin)


@row_kernel()
def _rope_table_grad(a: Row, b: Row, c: Row, d: Row, *, sign: Value) -> Unbounded:
    """Σ (a·b + sign·c·d)."""
    sums = Arithmetic(a)
    left, right = sums.times(sums.numbers(a), sums.numbers(b)), sums.times(sums.numbers(c), sums.numbers(d))
    return sums.total(left + right * sums.number(sign))


class _Rope(DispatchedOp[int]):
    """The setting is the axis along which x has its pairs, which is one of the last two. There `cos` has size 1."""

    setting_schema = ("int axis",)

    def compute(self, axis: int, *operands: Tensor) -> Tensor:
        return _rotation(_rotated.compute, axis, *operands)

    def allocate(self, axis: int, *operands: Tensor) -> Tensor:
        return _rotation(_rotated.allocate, axis, *operands)

    def gradient(self, axis: int, operands: Sequence[Tensor], dout: Tensor, position: int) -> Tensor:
        x, cos, sin = operands
        if position == 0:
            return self(axis, dout, cos, -sin)
        (a, b), (a_dout, b_dout) = torch.split(x, 1, axis), torch.split(dout, 1, axis)
        table = operands[position]
        dtype, axes = torch.promote_types(x.dtype, table.dtype), broadcast_axes(table.shape, a_dout.shape)
        if position == 1:
            return _rope_table_grad(RowCall(dtype, axes, 1.0), a, a_dout, b, b_dout).reshape(table.shape)
        return _rope_table_grad(RowCall(dtype, axes, -1.0), a, b_dout, b, a_dout).reshape(table.shape)

    def tangent(self, axis: int, operands: Sequence[Tensor], tangents: Sequence[Tensor]) -> Tensor:
        return self(axis, tangents[0], *operands[1:]) + self(axis, operands[0], *tangents[1:])


def _rotation(rotate: Callable[..., Tensor], axis: int, x: Tensor, cos: Tensor, sin: Tensor) -> Tensor:
    """Call a method of `_rotated`, with operands that each have long runs of neighbouring elements."""
    side = torch.arange(2, dtype=x.dtype, device=x.device)
    if axis == -2:
        return rotate(RowCall(x.dtype, [-2, -1]), x, *torch.split(x, 1, axis), cos, sin, side[:, None])
    pairs = x.shape[-2:]
    row, *tables = (each.expand(*each.shape[:-2], *pairs).flatten(-2) for each in (x, cos, sin, side))
    padded = functional.pad(row, (1, 1))  # so that every element has a neighbour on each side
    result = rotate(RowCall(x.dtype, [-1]), row, padded[..., :-2], padded[..., 2:], *tables)
    return torch.unflatten(result, -1, pairs).detach()  # autograd would forbid the caller to change a view in place


_rope = _Rope("rope", ["x", "cos", "sin"])


@export
def rope(x: Tensor, cos: Tensor, sin: Tensor, *, interleaved: bool = False) -> Tensor:
    """Each pair (a, b) along the last axis of x becomes (a·cos − b·sin, a·sin + b·cos).

    x has shape [..., length, depth], and `cos` and `sin` broadcast to [..., length, depth / 2]. Pair i is the elements
    i and i + depth / 2, or 2i and 2i + 1 if `interleaved`. The result has the dtype of x, also beside wider tables.
    All three operands have gradients.
    """
    check_arrays("rope", x=(x, FLOATS), cos=(cos, FLOATS), sin=(sin, FLOATS))
    if x.dim() == 0 or x.shape[-1] % 2:
        raise RuntimeError(f"rope: the last axis of x must have an even size, but x has shape {tuple(x.shape)}")
    half = x.shape[-1] // 2
    check_broadcasts_to("rope", "cos", cos, (*x.shape[:-1], half))
    check_broadcasts_to("rope", "sin", sin, (*x.shape[:-1], half))
    axis, pairs = (-1, (half, 2)) if interleaved else (-2, (2, half))
    tables = (table.unsqueeze(axis) if table.dim() else table for table in (cos, sin))
    return _rope(axis, torch.unflatten(x, -1, pairs), *tables).flatten(-2)
