"""The usual call: one like an earlier one, with nothing watching. It needs a look-up, an allocation and a launch."""

import struct
from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor, is_grad_enabled

from spec_impl.kernels.frontend.elementwise import ElementwiseOp
from spec_impl.kernels.frontend.operands import prepare
from spec_impl.kernels.frontend.watchers import PLAIN_TYPES, in_forward_mode, is_intercepted
from spec_impl.kernels.runtime.launch import Plan, describe, plan

PLANS: dict[tuple[object, ...], Plan] = {}
_MAX_PLANS = 4096
_bits_of = struct.Struct("d").pack


def shortcut_to(op: ElementwiseOp, accepted: Sequence[torch.dtype]) -> Callable[[Sequence[Any]], Tensor | None]:
    """A function of the caller's operands that gives the result, or None if the call must take the long way."""
    differentiable = op.differentiable

    def shortcut(operands: Sequence[Any]) -> Tensor | None:
        if is_intercepted() or in_forward_mode():
            return None
        # The key holds all that the checks, the promotion and the layout depend on, so a hit may skip them.
        key: tuple[object, ...] = (op,)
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
            known = PLANS[key] = _plan_for(op, accepted, operands)
        return known(addresses)

    return shortcut


def _plan_for(op: ElementwiseOp, accepted: Sequence[torch.dtype], operands: Sequence[Any]) -> Plan:
    """A plan that takes the addresses of the tensors alone, and keeps the Python scalars as constants."""
    tensors, dtype = prepare(op.name, operands, accepted)
    execute = plan(op.name, op.function, dtype, *map(describe, tensors))
    constants = [(position, tensors[position]) for position, x in enumerate(operands) if not isinstance(x, Tensor)]

    def with_constants(addresses: list[int]) -> Tensor:
        for position, constant in constants:
            addresses.insert(position, constant.data_ptr())
        return execute(addresses)

    return with_constants if constants else execute
