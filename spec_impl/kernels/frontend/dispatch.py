"""Kernels as torch sees them: operators of its dispatcher, in `torch.ops.opspec`.

A kernel reads and writes through addresses, which no tracer, transform or tensor subclass can follow. Those need the
dispatcher. It costs more than a small kernel does, and so does an autograd.Function, so a call pays for each only if
something is watching.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, Generic, TypeVar

import torch
from torch import Tensor
from torch.compiler import is_dynamo_compiling

from spec_impl.kernels.frontend.watchers import is_plain, is_tracked
from spec_impl.kernels.private import below_autograd, in_forward_mode, is_transformed

_LIBRARY = torch.library.Library("opspec", "DEF")  # type: ignore[no-untyped-call]


Setting = TypeVar("Setting")


class DispatchedOp(ABC, Generic[Setting]):
    """A function from a setting and some tensors to a new tensor. Leading axes broadcast.

    The setting is the dtype to compute in, unless a subclass spells out another.
    """

    setting_schema: Sequence[str] = ("ScalarType dtype",)

    def __init__(self, name: str, parameters: Sequence[str], differentiable: bool = True, waits: bool = False) -> None:
        """`waits` is for an operator that may wait for its GPU, which a CUDA graph cannot capture."""
        self.differentiable = differentiable
        library: Any = _LIBRARY
        schema = ", ".join([*self.setting_schema, *(f"Tensor {parameter}" for parameter in parameters)])
        tags = (torch.Tag.pt2_compliant_tag, torch.Tag.cudagraph_unsafe) if waits else (torch.Tag.pt2_compliant_tag,)
        library.define(f"{name}({schema}) -> Tensor", tags=tags)
        self.overload = getattr(torch.ops.opspec, name).default
        library.impl(name, partial(self._called, self.compute), "CompositeExplicitAutograd")
        library.impl(name, partial(self._called, self.allocate), "Meta")
        # torch.library.register_autograd would drop forward mode's tangents in silence.
        library.impl(name, partial(self._called, self._autograd), "Autograd")
        torch.library.register_vmap(self.overload, self._vmap, lib=library)

    @abstractmethod
    def compute(self, setting: Setting, /, *operands: Tensor) -> Tensor:
        """The result for tensors that have memory."""

    @abstractmethod
    def allocate(self, setting: Setting, /, *operands: Tensor) -> Tensor:
        """An empty tensor with the result's shape, strides and dtype. Sizes may be symbolic."""

    @abstractmethod
    def gradient(self, setting: Setting, operands: Sequence[Tensor], dout: Tensor, position: int, /) -> Tensor:
        """Reverse mode: the gradient for one operand."""

    @abstractmethod
    def tangent(self, setting: Setting, operands: Sequence[Tensor], tangents: Sequence[Tensor], /) -> Tensor:
        """Forward mode: the result's tangent."""

    def wanted_gradients(
        self, setting: Setting, operands: Sequence[Tensor], dout: Tensor, wanted: Sequence[bool], /
    ) -> Sequence[Tensor | None]:
        """A gradient or None for each operand. An operator whose gradients share their work overrides this."""
        return [self.gradient(setting, operands, dout, i) if is_wanted else None for i, is_wanted in enumerate(wanted)]

    def kept(self, operands: Sequence[Tensor], result: Tensor) -> Sequence[Tensor]:
        """What the derivatives get as the operands."""
        return operands

    def to_arguments(self, setting: Setting, /) -> Sequence[Any]:
        """The setting as the arguments of `setting_schema`."""
        return (setting,)

    def from_arguments(self, arguments: Sequence[Any]) -> Setting:
        setting: Setting = arguments[0]
        return setting

    def __call__(self, setting: Setting, *operands: Tensor) -> Tensor:
        if not is_dynamo_compiling():
            if is_plain(operands):
                if self.differentiable and is_tracked(operands):
                    return record((Call(self, setting), partial(self.compute, setting, *operands)), *operands)
                return self.compute(setting, *operands)
            if self.differentiable and (is_transformed() or is_tracked(operands)):
                return _record_watched(Call(self, setting), *operands)
        return self.dispatch(setting, *operands)

    def dispatch(self, setting: Setting, *operands: Tensor) -> Tensor:
        result: Tensor = self.overload(*self.to_arguments(setting), *operands)
        return result

    def _called(self, method: Callable[..., Tensor], *arguments: Any) -> Tensor:
        """Call a method with what the dispatcher passed."""
        count = len(self.setting_schema)
        return method(self.from_arguments(arguments[:count]), *arguments[count:])

    def _autograd(self, setting: Setting, *operands: Tensor) -> Tensor:
        if self.differentiable and is_tracked(operands):
            return _record_watched(Call(self, setting), *operands)
        return below_autograd(self.dispatch, setting, *operands)

    def _vmap(self, _: Any, axes: Sequence[int | None], *arguments: Any) -> tuple[Tensor, int]:
        count = len(self.setting_schema)
        return self.overload(*arguments[:count], *_batch_first(arguments[count:], axes[count:])), 0


def shape_alone(x: Tensor) -> Tensor:
    """A stand-in to keep for a gradient that reads no values, so that the memory of x can be freed."""
    return torch.empty_strided(x.shape, [0] * x.dim(), dtype=x.dtype, device=x.device)


@dataclass(slots=True)
class Call(Generic[Setting]):
    """What autograd is told of a call, besides its operands."""

    op: DispatchedOp[Setting]
    setting: Setting

    def keep(self, ctx: Any, operands: Sequence[Tensor], result: Tensor) -> None:
        ctx.call, kept = self, self.op.kept(operands, result)
        ctx.save_for_backward(*kept)
        if in_forward_mode():
            ctx.save_for_forward(*kept)


class _Recorded(torch.autograd.Function):
    """A call on plain tensors."""

    @staticmethod
    def forward(ctx: Any, work: tuple[Call[Any], Callable[[], Tensor]], *operands: Tensor) -> Tensor:
        call, compute = work
        result = compute()
        call.keep(ctx, operands, result)
        return result

    @staticmethod
    def backward(ctx: Any, dout: Tensor) -> tuple[Tensor | None, ...]:
        call = ctx.call
        return None, *call.op.wanted_gradients(call.setting, ctx.saved_tensors, dout, ctx.needs_input_grad[1:])

    @staticmethod
    def jvp(ctx: Any, *tangents: Tensor) -> Any:
        return ctx.call.op.tangent(ctx.call.setting, ctx.saved_tensors, tangents[1:])


class _Watched(_Recorded):
    """Any call, in the slower form that torch.func needs."""

    @staticmethod
    def forward(*inputs: Any) -> Any:
        call, *operands = inputs
        return (call.op.compute if is_plain(operands) else call.op.dispatch)(call.setting, *operands)

    @staticmethod
    def setup_context(ctx: Any, inputs: tuple[Any, ...], output: Tensor) -> None:
        inputs[0].keep(ctx, inputs[1:], output)

    @staticmethod
    def vmap(_: Any, axes: Sequence[int | None], *inputs: Any) -> tuple[Tensor, int]:
        call, *operands = inputs
        return call.op(call.setting, *_batch_first(operands, axes[1:])), 0


# What Function.apply adds to its base class is for torch.func, and takes longer than the rest of the call.
record: Callable[..., Tensor] = super(torch.autograd.Function, _Recorded).apply
_record_watched: Callable[..., Tensor] = _Watched.apply


def _batch_first(operands: Sequence[Tensor], axes: Sequence[int | None]) -> list[Tensor]:
    """Put each batch axis in front of every axis that any operand has, where it broadcasts like another."""
    batched = list(zip(operands, axes, strict=True))
    rank = max(x.dim() + (axis is None) for x, axis in batched)
    return [x if axis is None else x.movedim(axis, 0)[:, *[None] * (rank - x.dim())] for x, axis in batched]
