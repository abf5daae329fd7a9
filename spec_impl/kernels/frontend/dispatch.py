"""Kernels as torch sees them: operators of its dispatcher, in `torch.ops.opspec`.

A kernel reads and writes through addresses, which no tracer, transform or tensor subclass can follow. Those need the
dispatcher. It costs more than a small kernel does, and so does an autograd.Function, so a call pays for each only if
something is watching.
"""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from spec_impl.kernels.frontend.watchers import is_plain, is_tracked, is_transformed

_LIBRARY = torch.library.Library("opspec", "DEF")  # type: ignore[no-untyped-call]


class DispatchedOp(ABC):
    """A function from a dtype to compute in and some tensors to a new tensor. Leading axes broadcast."""

    def __init__(self, name: str, parameters: Sequence[str], differentiable: bool = True) -> None:
        self.differentiable = differentiable
        library: Any = _LIBRARY
        tensors = ", ".join(f"Tensor {parameter}" for parameter in parameters)
        library.define(f"{name}(ScalarType dtype, {tensors}) -> Tensor", tags=torch.Tag.pt2_compliant_tag)
        self.overload = getattr(torch.ops.opspec, name).default
        library.impl(name, self.compute, "CompositeExplicitAutograd")
        library.impl(name, self.allocate, "Meta")
        # torch.library.register_autograd would drop forward mode's tangents in silence.
        library.impl(name, self._autograd, "Autograd")
        torch.library.register_vmap(self.overload, self._vmap, lib=library)

    @abstractmethod
    def compute(self, dtype: torch.dtype, *operands: Tensor) -> Tensor:
        """The result for tensors that have memory."""

    @abstractmethod
    def allocate(self, dtype: torch.dtype, *operands: Tensor) -> Tensor:
        """An empty tensor with the result's shape, strides and dtype. Sizes may be symbolic."""

    @abstractmethod
    def gradient(self, dtype: torch.dtype, operands: Sequence[Tensor], dout: Tensor, position: int) -> Tensor:
        """Reverse mode: the gradient for one operand."""

    @abstractmethod
    def tangent(self, dtype: torch.dtype, operands: Sequence[Tensor], tangents: Sequence[Tensor]) -> Tensor:
        """Forward mode: the result's tangent."""

    def kept(self, operands: Sequence[Tensor]) -> Sequence[Tensor]:
        """What the derivatives get as the operands."""
        return operands

    def __call__(self, dtype: torch.dtype, *operands: Tensor) -> Tensor:
        if not torch.compiler.is_dynamo_compiling():
            if self.differentiable and (is_transformed() or is_tracked(operands)):
                return _record(self, dtype, *operands)
            if is_plain(operands):
                return self.compute(dtype, *operands)
        result: Tensor = self.overload(dtype, *operands)
        return result

    def _autograd(self, dtype: torch.dtype, *operands: Tensor) -> Any:
        if self.differentiable and is_tracked(operands):
            return _record(self, dtype, *operands)
        with torch._C._AutoDispatchBelowAutograd():
            return self.overload(dtype, *operands)

    def _vmap(self, _: Any, axes: Sequence[int | None], dtype: torch.dtype, *operands: Tensor) -> tuple[Tensor, int]:
        return self.overload(dtype, *_batch_first(operands, axes[1:])), 0


class _Recorded(torch.autograd.Function):
    @staticmethod
    def forward(*inputs: Any) -> Any:
        op, dtype, *operands = inputs
        return (op.compute if is_plain(operands) else op.overload)(dtype, *operands)

    @staticmethod
    def setup_context(ctx: Any, inputs: tuple[Any, ...], output: Tensor) -> None:
        ctx.op, ctx.dtype, *operands = inputs
        kept = ctx.op.kept(operands)
        ctx.save_for_backward(*kept)
        ctx.save_for_forward(*kept)

    @staticmethod
    def backward(ctx: Any, dout: Tensor) -> tuple[Tensor | None, ...]:
        gradient, operands, wanted = ctx.op.gradient, ctx.saved_tensors, enumerate(ctx.needs_input_grad[2:])
        return None, None, *[gradient(ctx.dtype, operands, dout, i) if needed else None for i, needed in wanted]

    @staticmethod
    def jvp(ctx: Any, *tangents: Tensor) -> Any:
        return ctx.op.tangent(ctx.dtype, ctx.saved_tensors, tangents[2:])

    @staticmethod
    def vmap(_: Any, axes: Sequence[int | None], *inputs: Any) -> tuple[Tensor, int]:
        op, dtype, *operands = inputs
        return op(dtype, *_batch_first(operands, axes[2:])), 0


def _record(op: DispatchedOp, dtype: torch.dtype, *operands: Tensor) -> Tensor:
    # What Function.apply adds to its base class is for torch.func, and takes longer than the rest of the call.
    function: Any = super(torch.autograd.Function, _Recorded) if is_plain(operands) else _Recorded
    result: Tensor = function.apply(op, dtype, *operands)
    return result


def _batch_first(operands: Sequence[Tensor], axes: Sequence[int | None]) -> list[Tensor]:
    """Put each batch axis in front of every axis that any operand has, where it broadcasts like another."""
    batched = list(zip(operands, axes, strict=True))
    rank = max(x.dim() + (axis is None) for x, axis in batched)
    return [x if axis is None else x.movedim(axis, 0)[:, *[None] * (rank - x.dim())] for x, axis in batched]
