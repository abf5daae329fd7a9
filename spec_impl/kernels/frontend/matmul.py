"""The product of two matrices of one dtype, at that dtype's full precision, with derivatives of every order."""

import math
from collections.abc import Iterator, Sequence
from typing import Any

import torch
from torch import Tensor

from spec_impl.kernels.dtypes import INTEGERS, SIGNED_OF_SIZE, WIDE_UNSIGNED
from spec_impl.kernels.frontend.composed import ComposedOp, is_known_finite, without_autocast
from spec_impl.kernels.frontend.dispatch import DispatchedOp
from spec_impl.kernels.frontend.matmul_overflow import without_overflow
from spec_impl.kernels.frontend.rows import broadcast_axes, summed_to
from spec_impl.kernels.frontend.watchers import check_memory
from spec_impl.kernels.runtime.launch import BACKENDS, in_memory
from spec_impl.kernels.runtime.layout import broadcast_shape

_SMALL = 1 << 14  # products in a pair of integer matrices, below which a launch for each pair costs more than they do


class _Matmul(DispatchedOp[torch.dtype]):
    """torch's own derivatives would take whatever precision is set when they run, so these call this operator again."""

    def compute(self, dtype: torch.dtype, *operands: Tensor) -> Tensor:
        left, right = operands
        if left.is_meta or not left.numel() or not right.numel():
            return self.allocate(dtype, left, right).zero_()
        left, right = in_memory("matmul", left), in_memory("matmul", right)
        if dtype in WIDE_UNSIGNED:  # modulo 2^n, the sign makes no difference
            signed = SIGNED_OF_SIZE[dtype.itemsize]
            return self.compute(signed, left.view(signed), right.view(signed)).view(dtype)
        if dtype not in INTEGERS:
            return without_overflow(left, right, float_matmul(left, right))
        result = self.allocate(dtype, left, right)
        (rows, depth), columns = left.shape[-2:], right.shape[-1]
        if math.prod(result.shape[:-2]) > depth and rows * depth * columns < _SMALL:
            return _outer_products(left, right, result)
        left, right = left.resolve_neg(), right.resolve_neg()
        for matrices in _unbatched(left, right, result):
            BACKENDS[result.device.type].integer_matmul(*matrices)
        return result

    def allocate(self, dtype: torch.dtype, *operands: Tensor) -> Tensor:
        left, right = operands
        batch = broadcast_shape("matmul", [left.shape[:-2], right.shape[:-2]])
        return left.new_empty((*batch, left.shape[-2], right.shape[-1]))

    def gradient(self, dtype: torch.dtype, operands: Sequence[Tensor], dout: Tensor, position: int) -> Tensor:
        left, right = operands
        first, second = (dout, right.mH) if position == 0 else (left.mH, dout)
        shape, batch = operands[position].shape, dout.shape[:-2]
        # The copies of a broadcast operand join the contracted axis, since each one's gradient alone might overflow.
        if axes := [axis - 2 for axis in broadcast_axes(shape[:-2], batch)]:
            check_memory("matmul", first, second)
            first, second = _side_by_side(first, batch, axes), _side_by_side(second.mT, batch, axes).mT
        return self(dtype, first, second).reshape(shape)

    def tangent(self, dtype: torch.dtype, operands: Sequence[Tensor], tangents: Sequence[Tensor]) -> Tensor:
        return self(dtype, tangents[0], operands[1]) + self(dtype, operands[0], tangents[1])


class _Affine(ComposedOp[torch.dtype]):
    """left @ right + bias, for float32 or float64. The bias is a matrix of one row."""

    def evaluate(self, dtype: torch.dtype, *operands: Tensor) -> Tensor:
        left, right, bias = operands
        if max(left.dim(), right.dim(), bias.dim()) > 2:
            batch = self.result_shape(dtype, *operands)[:-2]
            left, right, bias = (x.expand(*batch, -1, -1) for x in operands)
        result = float_matmul(left, right).add_(bias)
        if is_known_finite(result):
            return result
        # The bias is one more term, which may bring a sum back into range.
        ones = left.new_ones(*left.shape[:-1], 1)
        return without_overflow(torch.cat([left, ones], -1), torch.cat([right, bias], -2), result)

    def result_shape(self, dtype: torch.dtype, *operands: Tensor) -> Sequence[int]:
        left, right, _ = operands
        return *broadcast_shape(self.name, [x.shape[:-2] for x in operands]), left.shape[-2], right.shape[-1]

    def gradient(self, dtype: torch.dtype, operands: Sequence[Tensor], dout: Tensor, position: int) -> Tensor:
        *factors, bias = operands
        return summed_to(bias.shape, dout) if position == 2 else matmul.gradient(dtype, factors, dout, position)

    def tangent(self, dtype: torch.dtype, operands: Sequence[Tensor], tangents: Sequence[Tensor]) -> Tensor:
        return matmul.tangent(dtype, operands[:2], tangents[:2]) + tangents[2]


def _side_by_side(x: Tensor, batch: Sequence[int], axes: Sequence[int]) -> Tensor:
    """The matrices of the whole batch, with those along `axes` joined into wider ones."""
    before_columns = tuple(range(-1 - len(axes), -1))
    moved, first = x.expand(*batch, -1, -1).movedim(tuple(axes), before_columns), before_columns[0]
    return moved.reshape(*moved.shape[:first], math.prod(moved.shape[first:]))


def _outer_products(left: Tensor, right: Tensor, result: Tensor) -> Tensor:
    """Many small products of integer matrices, with a launch for each term and not for each matrix."""
    result.zero_()
    for column, row in zip(torch.split(left, 1, -1), torch.split(right, 1, -2), strict=True):
        result.addcmul_(column, row)
    return result


def _unbatched(left: Tensor, right: Tensor, result: Tensor) -> Iterator[tuple[Tensor, Tensor, Tensor]]:
    """The three matrices of each product."""
    if result.dim() == 2:
        yield left, right, result
        return
    for each in zip(*(x.expand(*result.shape[:-2], -1, -1) for x in (left, right, result)), strict=True):
        yield from _unbatched(*each)


def float_matmul(left: Tensor, right: Tensor) -> Tensor:
    """torch's product at full precision, as a contiguous tensor. A partial sum may overflow."""
    # The settings that allow TF32 or bfloat16 belong to the whole process, so changing them would disturb other
    # threads. They do not apply to float64.
    backend: Any = torch.backends.cuda if left.is_cuda else torch.backends.mkldnn
    is_full_precision = backend.matmul.fp32_precision in ("none", "ieee")
    with without_autocast(left):
        if is_full_precision:
            return (left @ right).contiguous()
        wide = torch.promote_types(left.dtype, torch.float64)
        return (left.to(wide) @ right.to(wide)).to(left.dtype).contiguous()


matmul = _Matmul("matmul", ["left", "right"])
affine = _Affine("linear", ["left", "right", "bias"])
