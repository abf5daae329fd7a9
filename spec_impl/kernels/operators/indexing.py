"""where, take, take_along_axis and index_add."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor
from torch.compiler import is_dynamo_compiling

from spec_impl.kernels.dtypes import ALL, name_of
from spec_impl.kernels.frontend.axes import one_axis, only_operand, running_axis
from spec_impl.kernels.frontend.composed import in_dtype
from spec_impl.kernels.frontend.destination import writer_of
from spec_impl.kernels.frontend.dispatch import shape_alone
from spec_impl.kernels.frontend.elementwise import ElementwiseOp, upstream_gradient, zero_gradient
from spec_impl.kernels.frontend.gather import Gather, Indices, ScatterAdd
from spec_impl.kernels.frontend.operands import Operand, as_tensors, check_devices, check_storage, checked, prepare
from spec_impl.kernels.frontend.registry import export
from spec_impl.kernels.frontend.shortcut import shortcut_to
from spec_impl.kernels.frontend.watchers import check_memory
from spec_impl.kernels.runtime.kernel import OnOwnDtypes
from spec_impl.kernels.runtime.layout import sizes_after
from spec_impl.kernels.trace import primitives
from spec_impl.kernels.trace.convert import cast
from spec_impl.kernels.trace.value import Complex, Element, Value


def _chosen(dtype: torch.dtype, condition: Value, *branches: Element) -> Element:
    x, y = (cast(branch, dtype) for branch in branches)
    if isinstance(x, Complex) and isinstance(y, Complex):
        return Complex(primitives.where(condition, x.real, y.real), primitives.where(condition, x.imag, y.imag))
    assert isinstance(x, Value) and isinstance(y, Value)
    return primitives.where(condition, x, y)


class _Where(ElementwiseOp):
    """Its derivatives are `where` again, so they read neither branch."""

    def kept(self, operands: Sequence[Tensor], result: Tensor) -> Sequence[Tensor]:
        condition, x, y = operands
        return condition, shape_alone(x), shape_alone(y)

    def gradient(self, dtype: torch.dtype, operands: Sequence[Tensor], dout: Tensor, position: int) -> Tensor:
        zero = torch.zeros((), dtype=dtype, device=dout.device)
        branches = (dout, zero) if position == 1 else (zero, dout)
        return super().gradient(dtype, operands, self(dtype, operands[0], *branches), position)

    def tangent(self, dtype: torch.dtype, operands: Sequence[Tensor], tangents: Sequence[Tensor | None]) -> Any:
        if not (dtype.is_floating_point or dtype.is_complex):
            return None
        branches = zip(operands[1:], tangents[1:], strict=True)
        return self(dtype, operands[0], *(torch.zeros_like(x) if given is None else given for x, given in branches))


WHERE = _Where(
    "where", ["condition", "x", "y"], OnOwnDtypes(_chosen), [zero_gradient, upstream_gradient, upstream_gradient]
)


def _resolve_where(operands: Sequence[Operand]) -> tuple[ElementwiseOp, Sequence[Tensor], torch.dtype]:
    condition = _tensor_of("where", "condition", operands[0], [torch.bool])
    branches, dtype = checked("where", operands[1:], ALL)
    tensors = as_tensors("where", [condition, *branches], dtype, exact=False)
    check_devices("where", tensors)
    return WHERE, tensors, dtype


_where_shortcut = shortcut_to(_resolve_where, differentiable=True)
_where_into = writer_of("where", _resolve_where, differentiable=True)
_take = Gather("take", Indices.UNCHECKED)
_take_along_axis = Gather("take_along_axis", Indices.UNCHECKED)
_index_add = ScatterAdd("index_add", Indices.UNCHECKED)


@export
def where(condition: Tensor, x: Operand, y: Operand, *, out: Tensor | None = None) -> Tensor:
    """x where the condition is true, and y elsewhere. All three broadcast, and x and y are promoted.

    The branch that is not taken gets a gradient of 0, even where `dout` is infinite or NaN.
    """
    operands = condition, x, y
    if out is not None:
        return _where_into(operands, out)
    result = None if is_dynamo_compiling() else _where_shortcut(operands)
    if result is not None:
        return result
    op, tensors, dtype = _resolve_where(operands)
    return op(dtype, *tensors)


@export
def take(x: Tensor, indices: Tensor, *, axis: int | None = None) -> Tensor:
    """The slices of x at these indices along an axis, which may be left out if x has only one.

    The axes of `indices` replace that axis. A negative index counts from the end, and one out of range raises
    IndexError. The gradients of a repeated index are added in float64.
    """
    x = only_operand("take", x, ALL)
    indices = _indices_into("take", x, indices)
    (axis,) = running_axis("take", axis, x.dim())
    slices = _take(axis, x, _along(axis, indices))
    if indices.dim() == 1:
        return slices
    return slices.reshape(x.shape[:axis] + indices.shape + sizes_after(x.shape, axis))


@export
def take_along_axis(x: Tensor, indices: Tensor, *, axis: int = -1) -> Tensor:
    """The elements of each row of x along an axis, at the indices in the same row of `indices`.

    The two have the same number of axes, and the other axes broadcast. Indices and gradients are as for `take`.
    """
    x = only_operand("take_along_axis", x, ALL)
    indices = _indices_into("take_along_axis", x, indices)
    (axis,) = one_axis("take_along_axis", axis, x.dim())
    if not _rows_broadcast(x.shape, indices.shape, axis):
        raise RuntimeError(
            "take_along_axis: x and indices must have the same number of axes, and broadcast along all but axis "
            f"{axis + x.dim()}, but their shapes are {tuple(x.shape)} and {tuple(indices.shape)}"
        )
    return _take_along_axis(axis, x, indices)


@export
def index_add(x: Tensor, indices: Tensor, source: Tensor, *, axis: int = 0) -> Tensor:
    """A copy of x, with each slice of `source` along an axis added to the slice that its index names.

    `indices` has one axis, and is as for `take`. x and `source` are promoted. Floats are added in float64 and rounded
    once, integers wrap, and bools are joined by "or".
    """
    (x, source), dtype = prepare("index_add", (x, source), ALL)
    indices = _indices_into("index_add", x, indices)
    (axis,) = one_axis("index_add", axis, x.dim())
    if indices.dim() > 1:
        raise IndexError(f"index_add: indices must have one axis, but their shape is {tuple(indices.shape)}")
    expected = (*x.shape[:axis], indices.numel(), *sizes_after(x.shape, axis))
    if source.shape != expected:
        raise RuntimeError(f"index_add: expected a source of shape {expected}, but got {tuple(source.shape)}")
    return _index_add(axis, in_dtype(dtype, x), _along(axis, indices), in_dtype(dtype, source))


def _tensor_of(name: str, parameter: str, operand: object, dtypes: Sequence[torch.dtype]) -> Tensor:
    """An operand that takes no part in promotion."""
    if not isinstance(operand, Tensor):
        raise TypeError(f"{name}: expected a tensor as {parameter}, but got {type(operand).__name__}")
    check_storage(name, operand)
    if operand.dtype not in dtypes:
        listed = " or ".join(map(name_of, dtypes))
        raise RuntimeError(f"{name}: {parameter} must be {listed}, but got {name_of(operand.dtype)}")
    return operand


def _indices_into(name: str, x: Tensor, indices: object) -> Tensor:
    tensor = _tensor_of(name, "indices", indices, [torch.int32, torch.int64])
    check_memory(name, tensor)
    if tensor.device == x.device:
        return tensor
    check_devices(name, [x, tensor])
    return tensor.to(x.device)


def _rows_broadcast(x: torch.Size, y: torch.Size, axis: int) -> bool:
    others = [other for other in range(-len(x), 0) if other != axis]
    return len(x) == len(y) and all(x[other] == y[other] or x[other] == 1 or y[other] == 1 for other in others)


def _along(axis: int, indices: Tensor) -> Tensor:
    """All the indices along an axis that is counted from the end, for every row of an array."""
    return indices.reshape(indices.numel(), *[1] * (-1 - axis))
