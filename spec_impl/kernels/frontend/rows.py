"""A function of traced rows as an operator of torch's dispatcher, with its gradients.

A derivative that has no kernel raises, and is never zero.
"""

from collections.abc import Callable, Sequence
from typing import Any, Literal

import torch
from torch import Tensor

from spec_impl.kernels.dtypes import HALVES
from spec_impl.kernels.frontend.dispatch import DispatchedOp, shape_alone
from spec_impl.kernels.frontend.watchers import check_memory
from spec_impl.kernels.runtime.rows import launch
from spec_impl.kernels.runtime.rows.kernel import RowFunction, operands_of
from spec_impl.kernels.runtime.rows.launch import RowCall
from spec_impl.kernels.trace.arithmetic import Arithmetic
from spec_impl.kernels.trace.rows import Row, total
from spec_impl.kernels.trace.unbounded import Unbounded
from spec_impl.kernels.trace.value import Complex, Element

Gradient = Callable[..., Tensor]  # of the call, what the operator kept, and `dout`. Any `RowOp` is one.
Kept = Literal["operands", "result", "shape"]  # the last is for a linear operator, whose gradient reads no values


class RowOp(DispatchedOp[RowCall]):
    setting_schema = ("ScalarType dtype", "int[] axes", "float number", "float? initial")

    def __init__(self, function: RowFunction, gradients: Sequence[Gradient], keeps: Kept, differentiable: bool) -> None:
        self.name, self.function = function.__name__.strip("_"), function
        self.gradients, self.keeps = tuple(gradients), keeps
        super().__init__(self.name, list(operands_of(function)), differentiable)

    def to_arguments(self, call: RowCall) -> Sequence[Any]:
        return call.dtype, list(call.axes), call.number, call.initial

    def from_arguments(self, arguments: Sequence[Any]) -> RowCall:
        return RowCall(*arguments)

    def compute(self, call: RowCall, *operands: Tensor) -> Tensor:
        return launch.run(self.name, self.function, call, operands)

    def allocate(self, call: RowCall, *operands: Tensor) -> Tensor:
        return launch.allocate(self.name, self.function, call, operands)

    def kept(self, operands: Sequence[Tensor], result: Tensor) -> Sequence[Tensor]:
        if self.keeps == "shape":
            return [shape_alone(x) for x in operands]
        return [result] if self.keeps == "result" else operands

    def gradient(self, call: RowCall, operands: Sequence[Tensor], dout: Tensor, position: int) -> Tensor:
        if not self.gradients:
            raise NotImplementedError(f"{self.name}: second derivatives are not implemented")
        if call.initial is not None:  # which depends on nothing
            (axis,) = call.axes
            call, dout = call._replace(initial=None), dout.narrow(axis, 1, dout.shape[axis] - 1)
        return self.gradients[position](call, *operands, dout)

    def tangent(self, call: RowCall, operands: Sequence[Tensor], tangents: Sequence[Tensor]) -> Any:
        if self.keeps != "shape":
            raise NotImplementedError(f"{self.name}: forward-mode differentiation is not implemented")
        return self(call, *tangents) if call.dtype.is_floating_point or call.dtype.is_complex else None


ROW_OPS: dict[str, RowOp] = {}


def row_kernel(
    *gradients: Gradient, keeps: Kept = "operands", differentiable: bool = True
) -> Callable[[RowFunction], RowOp]:
    """Make a function of rows into a function of a `RowCall` and tensors. It takes a gradient for each operand."""

    def register(function: RowFunction) -> RowOp:
        op = RowOp(function, gradients, keeps, differentiable)
        ROW_OPS[op.name] = op
        return op

    return register


def parts_of(z: Row) -> list[Row]:
    """A real row, or the real and the imaginary parts of a complex one."""
    if not z.dtype.is_complex:
        return [z]
    return [z.map(part, dtype=z.dtype.to_real()) for part in (lambda z: z.real, lambda z: z.imag)]


def from_parts(*parts: Unbounded) -> Element:
    """The reverse of `parts_of`, for the numbers that were computed from each."""
    real, *others = (part.rounded(part.dtype) for part in parts)
    return Complex(real, *others) if others else real


def sum_gradient(call: RowCall, x: Tensor, dout: Tensor) -> Tensor:
    check_memory("sum", dout)
    return dout.to(x.dtype).expand(x.shape)


@row_kernel(sum_gradient, keeps="shape")
def row_sum(x: Row) -> Element:
    if not (x.dtype.is_floating_point or x.dtype.is_complex):
        return total(x)
    parts = parts_of(x)
    sums = Arithmetic(parts[0], torch.float32 if x.dtype in HALVES else torch.float64)
    return from_parts(*sums.totals(*map(sums.numbers, parts)))


def broadcast_axes(shape: Sequence[int], result: Sequence[int]) -> list[int]:
    """The axes of a result, counted from the end, along which an operand of this shape was repeated."""
    return [axis for axis in range(-len(result), 0) if axis < -len(shape) or shape[axis] != result[axis]]


def summed_to(shape: torch.Size, gradient: Tensor, dtype: torch.dtype | None = None) -> Tensor:
    """The gradient of an operand that was broadcast, from the gradient of each of its copies."""
    if gradient.shape == shape:
        return gradient
    return row_sum(RowCall(dtype or gradient.dtype, broadcast_axes(shape, gradient.shape)), gradient).reshape(shape)
