"""The usual call: one like an earlier one, with nothing watching. It needs a look-up, an allocation and a launch."""

from collections.abc import Callable, Sequence
from typing import Any, TypeVar

from torch import Tensor, get_default_dtype, is_grad_enabled

from spec_impl.kernels.dtypes import COMPLEXES
from spec_impl.kernels.frontend.operands import Resolver
from spec_impl.kernels.frontend.scalars import packer
from spec_impl.kernels.frontend.watchers import PLAIN_TYPES, is_intercepted
from spec_impl.kernels.private import in_forward_mode
from spec_impl.kernels.runtime.launch import Plan, describe, plan, plan_into

_Result = TypeVar("_Result")

PLANS: dict[tuple[object, ...], Any] = {}
_MAX_PLANS = 4096
_COMPLEXES = frozenset(COMPLEXES)


def remember(key: tuple[object, ...], known: object) -> None:
    if len(PLANS) >= _MAX_PLANS:
        PLANS.clear()
    PLANS[key] = known


def shortcut_to(resolve: Resolver, differentiable: bool) -> Callable[[Sequence[Any]], Tensor | None]:
    """A function of the caller's operands that gives the result, or None if the call must take the long way."""

    def plan_for(operands: Sequence[Any]) -> Plan[Tensor | None]:
        op, tensors, dtype = resolve(operands)
        return _with_scalars(plan(op.name, op.function, dtype, *map(describe, tensors)), operands, tensors)

    return _shortcut(plan_for, differentiable)


def shortcut_into(resolve: Resolver, differentiable: bool) -> Callable[[Sequence[Any]], bool | None]:
    """A function of the caller's operands and then `out`, which is true if it has written the result there."""

    def plan_for(arguments: Sequence[Any]) -> Plan[bool | None]:
        *operands, out = arguments
        op, tensors, dtype = resolve(operands)
        return _with_scalars(plan_into(op.name, op.function, dtype, *map(describe, [*tensors, out])), operands, tensors)

    return _shortcut(plan_for, differentiable)


def _shortcut(
    plan_for: Callable[[Sequence[Any]], Plan[_Result | None]], differentiable: bool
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
        if (known := PLANS.get(key)) is None:
            remember(key, known := plan_for(operands))
        for position, itemsize, extent in known.extents:  # lie_in_storage(), without a call
            x = operands[position]
            if x.storage_offset() * itemsize + extent > x.untyped_storage().nbytes():
                return None
        result: _Result | None = known.execute(arguments)
        return result

    return shortcut


def _with_scalars(planned: Plan[_Result], operands: Sequence[Any], tensors: Sequence[Tensor]) -> Plan[_Result | None]:
    """A plan that takes the value of each Python scalar in place of its address."""
    execute, extents = planned.execute, planned.extents
    scalars = [position for position, x in enumerate(operands) if not isinstance(x, Tensor)]
    packers = [(position, packer(type(operands[position]), tensors[position].dtype)) for position in scalars]

    def with_scalars(arguments: list[Any]) -> _Result | None:
        memory = []  # which must outlive the launch
        for position, pack in packers:
            try:
                memory.append(packed := pack(arguments[position]))
            except OverflowError:
                return None
            arguments[position] = packed.buffer_info()[0]
        return execute(arguments)

    return Plan(with_scalars if packers else execute, [extent for extent in extents if extent[0] not in scalars])
