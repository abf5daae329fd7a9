"""Running a function of rows over tensors, on whichever device they are. Autograd sees none of it."""

import math
from collections.abc import Callable, Sequence
from functools import lru_cache
from typing import NamedTuple

import torch
from torch import Tensor

from spec_impl.kernels.runtime.kernel import Stored
from spec_impl.kernels.runtime.launch import (
    BACKENDS,
    Description,
    Extent,
    allocator,
    describe,
    device_of,
    extents_of,
    in_memory,
    lie_in_storage,
    stored_of,
    view_of,
)
from spec_impl.kernels.runtime.layout import Shape, View, broadcast_shape, result_strides
from spec_impl.kernels.runtime.rows.kernel import RowFunction, RowKernel, row_outcome_of
from spec_impl.kernels.runtime.rows.layout import lay_out_rows


class RowPlan(NamedTuple):
    execute: Callable[[float, list[int]], Tensor]  # of the number and the operands' addresses
    extents: list[Extent]


class RowCall(NamedTuple):
    """All of a call but its tensors, which broadcast. A result with one element a row keeps the axes, with size 1."""

    dtype: torch.dtype
    axes: Sequence[int]  # counted from the end, so that they stay right when torch.vmap adds one
    number: float = 0.0  # such as `eps`
    initial: float | None = None  # an element to put before each row of the result


def run(name: str, function: RowFunction, call: RowCall, operands: Sequence[Tensor]) -> Tensor:
    settings = name, function, call.dtype, tuple(call.axes), call.initial, True
    planned, addresses = plan(*settings, *map(describe, operands)), [x.data_ptr() for x in operands]
    if not planned or 0 in addresses or not lie_in_storage(operands, planned.extents):
        operands = [in_memory(name, x) for x in operands]
        planned, addresses = plan(*settings, *map(describe, operands)), [x.data_ptr() for x in operands]
    return planned.execute(call.number, addresses) if planned else _run_on_copies(name, function, call, operands)


def allocate(name: str, function: RowFunction, call: RowCall, operands: Sequence[Tensor]) -> Tensor:
    """What run() returns, without its values."""
    kernel = RowKernel(function, call.dtype, tuple(Stored(x.dtype) for x in operands))
    views = [View(x.shape, x.stride(), x.itemsize) for x in operands]
    result = _result_view(kernel, call, broadcast_shape(name, [x.shape for x in operands]), views)
    return operands[0].new_empty_strided(result.shape, result.strides, dtype=row_outcome_of(kernel).dtype)


@lru_cache(maxsize=4096)
def plan(
    name: str,
    function: RowFunction,
    dtype: torch.dtype,
    axes: Shape,
    initial: float | None,
    keepdims: bool,
    *operands: Description,
) -> RowPlan | None:
    """The work that does not depend on the addresses, or None if the operands must be copied first."""
    kernel = RowKernel(function, dtype, tuple(map(stored_of, operands)))
    views, device = [view_of(operand) for operand in operands], device_of(operands[0])
    shape = broadcast_shape(name, [view.shape for view in views])
    result = _result_view(kernel, RowCall(dtype, axes, initial=initial), shape, views)
    kept = [axis for axis in range(-len(shape), 0) if keepdims or axis not in axes]
    sizes, strides = (tuple(numbers[axis] for axis in kept) for numbers in (result.shape, result.strides))
    empty = allocator(sizes, strides, row_outcome_of(kernel).dtype, device)
    if math.prod(result.shape) == 0 or device.type == "meta":
        return RowPlan(lambda number, addresses: empty(), [])
    if not row_outcome_of(kernel).is_row:  # the layout leads to the first element for each row
        result = result._replace(shape=tuple(1 if axis in axes else shape[axis] for axis in range(-len(shape), 0)))
    layout = lay_out_rows(shape, [len(shape) + axis for axis in axes], result, views)
    if layout is None:
        return None
    launch = BACKENDS[device.type].prepare_rows(kernel, layout, device)
    skipped = 0 if initial is None else result.strides[axes[0]] * result.itemsize

    def execute(number: float, addresses: list[int]) -> Tensor:
        out = empty()
        if initial is not None:
            out.select(axes[0], 0).fill_(initial)
        launch(number, (out.data_ptr() + skipped, *addresses))
        return out

    return RowPlan(execute, extents_of(operands))


def _result_view(kernel: RowKernel, call: RowCall, shape: Shape, operands: Sequence[View]) -> View:
    """A result of rows has the operands' memory order. Any other is contiguous, with a row's elements side by side."""
    outcome, sizes = row_outcome_of(kernel), list(shape)
    for axis in call.axes:
        if not outcome.is_row:
            sizes[axis] = 1
        elif call.initial is not None:
            sizes[axis] += 1
    strides = list(result_strides(tuple(sizes), operands if outcome.is_row else []))
    if outcome.per_row > 1:
        strides = [stride * outcome.per_row for stride in strides]
        sizes[call.axes[-1]], strides[call.axes[-1]] = outcome.per_row, 1
    return View(tuple(sizes), tuple(strides), outcome.dtype.itemsize)


def _run_on_copies(name: str, function: RowFunction, call: RowCall, operands: Sequence[Tensor]) -> Tensor:
    """With the rows' axes last and nothing between the rows, all the axes merge into two."""
    last, result = tuple(range(-len(call.axes), 0)), allocate(name, function, call, operands)
    shape = broadcast_shape(name, [x.shape for x in operands])
    copies = [x.expand(shape).movedim(tuple(call.axes), last).contiguous() for x in operands]
    return result.copy_(run(name, function, call._replace(axes=last), copies).movedim(last, tuple(call.axes)))
