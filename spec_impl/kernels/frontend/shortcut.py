"""The usual call: one like an earlier one, with nothing watching. It needs a look-up, an allocation and a launch."""

from collections.abc import Callable, Sequence
from typing import Any, TypeVar

import torch
from torch import Tensor, get_default_dtype, is_grad_enabled

from spec_impl.kernels.frontend.elementwise import ElementwiseOp
from spec_impl.kernels.frontend.operands import prepare
from spec_impl.kernels.frontend.scalars import packer
from spec_impl.kernels.frontend.watchers import PLAIN_TYPES, is_intercepted
from spec_impl.kernels.private import in_forward_mode
from spec_impl.kernels.runtime.launch import describe, plan, plan_into

_Result = TypeVar("_Result")
_Execute = Callable[[list[Any]], _Result | None]  # from each tensor's address and each scalar's value

PLANS: dict[tuple[object, ...], _Execute[Any]] = {}
_MAX_PLANS = 4096


def remember(key: tuple[object, ...], execute: _Execute[Any]) -> None:
    if len(PLANS) >= _MAX_PLANS:
        PLANS.clear()
    PLANS[key] = execute


def shortcut_to(op: ElementwiseOp, accepted: Sequence[torch.dtype]) -> Callable[[Sequence[Any]], Tensor | None]:
    """A function of the caller's operands that gives the result, or None if the call must take the long way."""

    def plan_for(operands: Sequence[Any]) -> _Execute[Tensor]:
        tensors, dtype = prepare(op.name, operands, accepted)
        return _with_scalars(plan(op.name, op.function, dtype, *map(describe, tensors)), operands, dtype)

    return _shortcut(plan_for, op.differentiable)


def shortcut_into(op: ElementwiseOp, accepted: Sequence[torch.dtype]) -> Callable[[Sequence[Any]], bool | None]:
    """A function of the caller's operands and then `out`, which is true if it has written the result there."""

    def plan_for(arguments: Sequence[Any]) -> _Execute[bool]:
        *operands, out = arguments
        tensors, dtype = prepare(op.name, operands, accepted)
        return _with_scalars(plan_into(op.name, op.function, dtype, *map(describe, [*tensors, out])), operands, dtype)

    return _shortcut(plan_for, op.differentiable)


def _shortcut(
    plan_for: Callable[[Sequence[Any]], _Execute[_Result]], differentiable: bool
) -> Callable[[Sequence[Any]], _Result | None]:
    def shortcut(operands: Sequence[Any]) -> _Result | None:
        if is_intercepted() or in_forward_mode():
            return None
        # The key holds all that the checks, the promotion and the layout depend on, so a hit may skip them.
        key: tuple[object, ...] = (plan_for,)
        arguments: list[Any] = []
        for x in operands:
            if (kind := type(x)) in PLAIN_TYPES:
                if differentiable and x.requires_grad and is_grad_enabled():
                    return None
                try:
                    # What describe() gives, without a call, and without a device object where there is no need of one.
                    key += (x.shape, x.stride(), x.is_cpu or x.device, x.dtype, x.is_neg(), x.is_conj())
                    address = x.data_ptr()
                except RuntimeError:  # sparse, nested or batched
                    return None
                if not address:
                    return None
                arguments.append(address)
            elif kind is float or kind is int or kind is complex:
                key += (kind, get_default_dtype())
                arguments.append(x)
            else:
                return None
        if (known := PLANS.get(key)) is None:
            remember(key, known := plan_for(operands))
        result: _Result | None = known(arguments)
        return result

    return shortcut


def _with_scalars(
    execute: Callable[[list[int]], _Result], operands: Sequence[Any], dtype: torch.dtype
) -> _Execute[_Result]:
    """A plan that takes the value of each Python scalar in place of its address."""
    packers = [(position, packer(type(x), dtype)) for position, x in enumerate(operands) if not isinstance(x, Tensor)]

    def with_scalars(arguments: list[Any]) -> _Result | None:
        memory = []  # which must outlive the launch
        for position, pack in packers:
            try:
                memory.append(packed := pack(arguments[position]))
            except OverflowError:
                return None
            arguments[position] = packed.buffer_info()[0]
        return execute(arguments)

    return with_scalars if packers else execute
