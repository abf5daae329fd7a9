"""From a row operator's arguments to its result. A call like an earlier one skips the checks, as in `shortcut`."""

from collections.abc import Callable
from typing import Any, NamedTuple, cast

import torch
from torch import Tensor
from torch.compiler import is_dynamo_compiling

from spec_impl.kernels.frontend.rows import RowOp
from spec_impl.kernels.frontend.shortcut import PLANS, remember
from spec_impl.kernels.frontend.watchers import is_plain, is_tracked
from spec_impl.kernels.runtime.launch import describe, lie_in_storage
from spec_impl.kernels.runtime.rows.launch import RowCall, plan

# Not tuples, in which a key would confuse 1 with True or 1.0.
_SIMPLE = frozenset({int, bool, float, type(None), torch.dtype, RowOp})


class Request(NamedTuple):
    """What the checked arguments of an operator ask for."""

    op: RowOp
    call: RowCall
    x: Tensor
    keepdims: bool = True


def run_rows(check: Callable[..., Request], x: Any, *arguments: Any) -> Tensor:
    """Carry out `check(x, *arguments)`, which may look at anything of x but its values."""
    key = None if is_dynamo_compiling() else _key(check, x, arguments)
    if key and (known := PLANS.get(key)):
        execute, extents, number = known
        if lie_in_storage((x,), extents):
            return cast(Tensor, execute(number, [x.data_ptr()]))
    request = check(x, *arguments)
    op, call, operand, keepdims = request
    if key and operand is x:
        _remember_plan(key, request)
    result = op(call, operand)
    return result if keepdims or not call.axes else result.squeeze(tuple(call.axes))


def _key(check: Callable[..., Request], x: Any, arguments: tuple[Any, ...]) -> tuple[object, ...] | None:
    """All that the checks and the plan depend on, or None if the call must take the long way."""
    kinds = tuple(map(type, arguments))
    if not (_SIMPLE.issuperset(kinds) and is_plain((x,))) or is_tracked((x,)) or x.is_nested or not x.data_ptr():
        return None
    return check, describe(x), arguments, kinds


def _remember_plan(key: tuple[object, ...], request: Request) -> None:
    op, call, x, keepdims = request
    if planned := plan(op.name, op.function, call.dtype, tuple(call.axes), call.initial, bool(keepdims), describe(x)):
        remember(key, (*planned, call.number))
