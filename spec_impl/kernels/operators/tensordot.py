"""tensordot, as one matrix product."""

import math
import operator
from collections.abc import Sequence
from typing import Any

import torch

from spec_impl.kernels.dtypes import NUMBERS, arithmetic_dtype
from spec_impl.kernels.frontend.axes import normalised_axes
from spec_impl.kernels.frontend.matmul import matmul
from spec_impl.kernels.frontend.operands import Operand, prepare
from spec_impl.kernels.frontend.registry import export
from spec_impl.kernels.frontend.watchers import check_memory


@export
def tensordot(x: Operand, y: Operand, axes: int | Sequence[Sequence[int]] = 2) -> torch.Tensor:
    """Sum the products of x and y over paired axes. The result has the other axes of x and then those of y.

    `axes` is a count, which pairs that many last axes of x with the first of y, or a list of axes for each operand.
    An axis of size 1 is expanded to its partner's size. The result has the operands' dtype: integers are exact modulo
    2^n, 16-bit floats are accumulated in float32, and complex operands are not conjugated.
    """
    (left, right), dtype = prepare("tensordot", (x, y), NUMBERS, exact=True)
    check_memory("tensordot", left, right)
    device, wide = right.device if left.is_cpu else left.device, arithmetic_dtype(dtype)
    left_axes, right_axes = _paired_axes(axes, left.dim(), right.dim())
    sizes = [_paired_size(left, right, *pair) for pair in zip(left_axes, right_axes, strict=True)]
    # Widening before expanding makes autograd sum an expanded operand's gradient in the wide dtype too.
    left, left_shape = _as_matrix(left.to(device, wide), left_axes, sizes)
    right, right_shape = _as_matrix(right.to(device, wide), right_axes, sizes)
    return matmul(wide, left, right.T).reshape(left_shape + right_shape).to(dtype)


def _as_matrix(x: torch.Tensor, summed: list[int], sizes: list[int]) -> tuple[torch.Tensor, list[int]]:
    """x with its kept axes as rows and its summed axes as columns, and the shape of the kept axes."""
    kept = [axis for axis in range(x.dim()) if axis not in summed]
    shape = [x.shape[axis] for axis in kept]
    return x.permute(kept + summed).expand(shape + sizes).reshape(math.prod(shape), math.prod(sizes)), shape


def _paired_size(x: torch.Tensor, y: torch.Tensor, x_axis: int, y_axis: int) -> int:
    x_size, y_size = x.shape[x_axis], y.shape[y_axis]
    if x_size != y_size and 1 not in (x_size, y_size):
        raise RuntimeError(
            f"tensordot: cannot contract axis {x_axis} of shape {tuple(x.shape)} with axis {y_axis} of shape "
            f"{tuple(y.shape)}: their sizes are {x_size} and {y_size}"
        )
    return y_size if x_size == 1 else x_size


def _paired_axes(axes: Any, x_rank: int, y_rank: int) -> tuple[list[int], list[int]]:
    try:
        if isinstance(axes, Sequence):
            x_axes, y_axes = ([operator.index(axis) for axis in listed] for listed in axes)
        else:
            return _counted_axes(operator.index(axes), x_rank, y_rank)
    except (TypeError, ValueError):
        raise TypeError(f"tensordot: axes must be a count or a pair of lists of axes, but got {axes!r}") from None
    if len(x_axes) != len(y_axes):
        raise RuntimeError(f"tensordot: the lists of axes {x_axes} and {y_axes} differ in length")
    return normalised_axes("tensordot", "x", x_axes, x_rank), normalised_axes("tensordot", "y", y_axes, y_rank)


def _counted_axes(count: int, x_rank: int, y_rank: int) -> tuple[list[int], list[int]]:
    if not 0 <= count <= min(x_rank, y_rank):
        raise RuntimeError(f"tensordot: cannot contract {count} axes of operands that have {x_rank} and {y_rank}")
    return list(range(x_rank - count, x_rank)), list(range(count))
