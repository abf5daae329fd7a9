"""The usual call: one like an earlier one, with nothing watching. It needs a look-up, an allocation and a launch."""

from collections.abc import Callable, Sequence
from functools import partial
from operator import is_
from typing import Any, NamedTuple

import torch
from torch import Tensor, get_default_dtype, is_grad_enabled

from spec_impl.kernels.dtypes import COMPLEXES
from spec_impl.kernels.frontend.dispatch import Call, record
from spec_impl.kernels.frontend.scalars import packer
from spec_impl.kernels.frontend.watchers import PLAIN_TYPES, is_intercepted
from spec_impl.kernels.private import in_forward_mode
from spec_impl.kernels.runtime.launch import Extent, Plan, describe, plan, plan_into

# From a caller's operands to an `ElementwiseOp`, the tensors that it reads, and their common dtype.
Resolver = Callable[[Sequence[Any]], tuple[Any, Sequence[Tensor], torch.dtype]]

PLANS: dict[tuple[object, ...], Any] = {}
_MAX_PLANS = 4096
_COMPLEXES = frozenset(COMPLEXES)


def remember(key: tuple[object, ...], known: object) -> None:
    if len(PLANS) >= _MAX_PLANS:
        PLANS.clear()
    PLANS[key] = known


class _Known(NamedTuple):
    execute: Callable[[list[Any]], Any]  # of each tensor's address and each scalar's value
    extents: list[Extent]
    call: Call[Any] | None = None  # if autograd can record the caller's operands as they are


def shortcut_to(resolve: Resolver, differentiable: bool) -> Callable[[Sequence[Any]], Tensor | None]:
    """A function of the caller's operands that gives the result, or None if the call must take the long way."""

    def plan_for(operands: Sequence[Any]) -> _Known:
        op, tensors, dtype = resolve(operands)
        known = _with_scalars(plan(op.name, op.function, dtype, *map(describe, tensors)), operands, tensors)
        return known._replace(call=Call(op, dtype)) if all(map(is_, operands, tensors)) else known

    return _shortcut(plan_for, differentiable)


def shortcut_into(resolve: Resolver, differentiable: bool) -> Callable[[Sequence[Any]], bool | None]:
    """A function of the caller's operands and then `out`, which is true if it has written the result there."""

    def plan_for(arguments: Sequence[Any]) -> _Known:
        *operands, out = arguments
        op, tensors, dtype = resolve(operands)
        return _with_scalars(plan_into(op.name, op.function, dtype, *map(describe, [*tensors, out])), operands, tensors)

    return _shortcut(plan_for, differentiable)


def _shortcut(plan_for: Callable[[Sequence[Any]], _Known], differentiable: bool) -> Callable[[Sequence[Any]], Any]:
    def shortcut(operands: Sequence[Any]) -> Any:
        if is_intercepted() or in_forward_mode():
            return None
        # The key holds all that the checks, the promotion and the layout depend on, so a hit may skip them.
        key: tuple[object, ...] = (plan_for,)
        arguments: list[Any] = []
        is_tracked = False
        for x in operands:
            if (kind := type(x)) in PLAIN_TYPES:
                if differentiable and x.requires_grad and is_grad_enabled():
                    is_tracked = True
                dtype = x.dtype
                is_conj = dtype in _COMPLEXES and x.is_conj()
                try:
                    # What describe() gives, without a call, and without a device object where there is no need of one.
                    key += (x.shape, x.stride(), x.is_cpu or x.device, dtype, x.is_neg(), is_conj)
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
        known = PLANS.get(key)
        if known is None:
            known = plan_for(operands)
            remember(key, known)
        execute, extents, call = known
        for position, itemsize, extent in extents:  # lie_in_storage(), without a call
            x = operands[position]
            if x.storage_offset() * itemsize + extent > x.untyped_storage().nbytes():
                return None
        if not is_tracked:
            return execute(arguments)
        return None if call is None else record((call, partial(execute, arguments)), *operands)

    return shortcut


def _with_scalars(planned: Plan[Any], operands: Sequence[Any], tensors: Sequence[Tensor]) -> _Known:
    """A plan that takes the value of each Python scalar in place of its address."""
    execute, extents = planned.execute, planned.extents
    scalars = [position for position, x in enumerate(operands) if not isinstance(x, Tensor)]
    packers = [(position, packer(type(operands[position]), tensors[position].dtype)) for position in scalars]

    def with_scalars(arguments: list[Any]) -> Any:
        memory = []  # which must outlive the launch
        for position, pack in packers:
            try:
                packed = pack(arguments[position])
            except OverflowError:
                return None
            memory.append(packed)
            arguments[position] = packed.buffer_info()[0]
        return execute(arguments)

    return _Known(with_scalars if packers else execute, [extent for extent in extents if extent[0] not in scalars])
