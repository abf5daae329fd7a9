"""The usual call: one like an earlier one, with nothing watching. It needs a look-up, an allocation and a launch."""

import struct
from collections.abc import Callable, Sequence
from typing import Any, TypeVar

import torch
from torch import Tensor, is_grad_enabled

from spec_impl.kernels.frontend.elementwise import ElementwiseOp
from spec_impl.kernels.frontend.operands import prepare
from spec_impl.kernels.frontend.watchers import PLAIN_TYPES, in_forward_mode, is_intercepted
from spec_impl.kernels.runtime.launch import Plan, PlanInto, describe, plan, plan_into

_Result = TypeVar("_Result")

PLANS: dict[tuple[object, ...], Callable[[list[int]], Any]] = {}
_MAX_PLANS = 4096
_bits_of = struct.Struct("d").pack


def shortcut_to(op: ElementwiseOp, accepted: Sequence[torch.dtype]) -> Callable[[Sequence[Any]], Tensor | None]:
    """A function of the caller's operands that gives the result, or None if the call must take the long way."""

    def plan_for(operands: Sequence[Any]) -> Plan:
        tensors, dtype = prepare(op.name, operands, accepted)
        return _with_constants(plan(op.name, op.function, dtype, *map(describe, tensors)), operands, tensors)

    return _shortcut(plan_for, op.differentiable)


def shortcut_into(op: ElementwiseOp, accepted: Sequence[torch.dtype]) -> Callable[[Sequence[Any]], bool | None]:
    """A function of the caller's operands and then `out`, which is true if it has written the result there."""

    def plan_for(arguments: Sequence[Any]) -> PlanInto:
        *operands, out = arguments
        tensors, dtype = prepare(op.name, operands, accepted)
        execute = plan_into(op.name, op.function, dtype, *map(describe, [*tensors, out]))
        return _with_constants(execute, operands, tensors)

    return _shortcut(plan_for, op.differentiable)


def _shortcut(
    plan_for: Callable[[Sequence[Any]], Callable[[list[int]], _Result]], differentiable: bool
) -> Callable[[Sequence[Any]], _Result | None]:
    def shortcut(operands: Sequence[Any]) -> _Result | None:
        if is_intercepted() or in_forward_mode():
            return None
        # The key holds all that the checks, the promotion and the layout depend on, so a hit may skip them.
        key: tuple[object, ...] = (plan_for,)
        addresses = []
        for x in operands:
            if (kind := type(x)) in PLAIN_TYPES:
                if differentiable and x.requires_grad and is_grad_enabled():
                    return None
                try:
                    key += describe(x)
                    addresses.append(x.data_ptr())
                except RuntimeError:  # sparse, nested or batched
                    return None
            elif kind is int or kind is float:
                key += (x if kind is int else _bits_of(x), torch.get_default_dtype())  # == would confuse the zeros
            elif kind is complex:
                key += (_bits_of(x.real), _bits_of(x.imag), torch.get_default_dtype())
            else:
                return None
        if 0 in addresses:
            return None
        if (known := PLANS.get(key)) is None:
            if len(PLANS) >= _MAX_PLANS:
                PLANS.clear()
            known = PLANS[key] = plan_for(operands)
        result: _Result = known(addresses)
        return result

    return shortcut


def _with_constants(
    execute: Callable[[list[int]], _Result], operands: Sequence[Any], tensors: Sequence[Tensor]
) -> Callable[[list[int]], _Result]:
    """A plan that takes the addresses of the caller's tensors alone, and keeps the Python scalars as constants."""
    constants = [(position, tensors[position]) for position, x in enumerate(operands) if not isinstance(x, Tensor)]

    def with_constants(addresses: list[int]) -> _Result:
        for position, constant in constants:
            addresses.insert(position, constant.data_ptr())
        return execute(addresses)

    return with_constants if constants else execute
