"""The one worker that carries every elementwise kernel over every layout.

A kernel's own loop handles only whole vectors of consecutive elements. The walker cuts the result into blocks, and
gives that loop each operand in place where it can, and otherwise copied into a buffer that stays in the cache. So a
kernel compiles once for all layouts, and there is no scalar tail that could disagree with the vector body.
"""

from array import array
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cache
from itertools import chain

import torch
from llvmlite import ir

from spec_impl.kernels.runtime.cpu.cuts import MAX_LANES, TRANSPOSED_ROWS, Cuts
from spec_impl.kernels.runtime.cpu.gather import FILL_BYTES, gatherer
from spec_impl.kernels.runtime.cpu.threads import Worker, gradual_underflow, own_stretch
from spec_impl.kernels.runtime.layout import Layout
from spec_impl.kernels.runtime.machine import Machine, load_function
from spec_impl.kernels.trace.control import (
    VOID,
    WORD,
    Variable,
    call_address,
    define,
    for_range,
    split_index,
    when,
    while_loop,
)
from spec_impl.kernels.trace.memory import copy_bytes, load_word, pointer, store_word
from spec_impl.kernels.trace.primitives import larger, smaller, where
from spec_impl.kernels.trace.value import Value

_SHORT_ROW = 16  # below this, a loop along each row costs more than its elements

# The words of a job. The second is the address of a word to set if the kernel fails. The addresses that follow are the
# result's and then the operands'.
_WORKER, _FAILED, _ROUTE, ADDRESSES = range(4)
_ROUTE_HEADER = 3 + len(Cuts._fields)
# The words of an operand in a route. Each axis of its walk follows, as a size and a stride.
_GATHER, _IS_UNIFORM, _ITEMSIZE, _RANK, _AXES = range(5)


def pack_route(
    machine: Machine, loop: int, layout: Layout, cuts: Cuts, itemsizes: Sequence[int], uniform: Sequence[bool]
) -> "array[int]":
    """What the walker needs to know that is the same for every call. `itemsizes` begins with the result's."""
    route = array("q", (loop, itemsizes[0], len(layout.walks), *cuts))
    for itemsize, is_uniform, walk in zip(itemsizes[1:], uniform, layout.walks, strict=True):
        route.extend((gatherer(machine, itemsize), is_uniform, itemsize, len(walk), *chain(*walk)))
    return route


@cache
def walker(machine: Machine) -> Worker:
    return Worker(load_function(machine, walker_module(machine), "walk"))


def walker_module(machine: Machine) -> ir.Module:
    module = ir.Module()
    _define_fetch(module)

    trace, (job, thread, threads) = define(module, "walk", 3)
    route = load_word(job, _ROUTE)
    header = (load_word(route, word) for word in range(_ROUTE_HEADER))
    loop, result_itemsize, operands, *cuts, block, repeats, buffer_bytes = header
    blocks = _stack_bytes((operands + 1) * 8)  # the loop's argument: where each tensor's block is
    spacing = buffer_bytes + 2 * FILL_BYTES  # a fill may overrun by less than one store
    buffers = _stack_bytes((operands + 1) * spacing)
    filled = Variable(trace.index(0))  # the longest block so far
    previous = Variable(trace.index(0))  # the last block's length

    with gradual_underflow(trace, machine), _own_blocks(thread, threads, *cuts, block) as (start, length):
        walk = Variable(route + 8 * _ROUTE_HEADER)
        with for_range(1, operands + 1) as operand:
            rank, stride = load_word(walk.value, _RANK), load_word(walk.value, _AXES + 1)
            # The buffer of a scalar stays as it is, and so does that of a repeated row.
            is_scalar = (rank == 1) & (stride == 0) & (length <= filled.value)
            is_repeated = (rank > 1) & (repeats != 0) & (length == block) & (previous.value == block)
            with when(~(is_scalar | is_repeated)):
                arguments = load_word(job, operand + ADDRESSES), walk.value, start, length
                store_word(_call("fetch", *arguments, buffers + operand * spacing), blocks, operand)
            walk.value += (rank * 2 + _AXES) * 8
        filled.value, previous.value = larger(filled.value, length), length

        target = load_word(job, ADDRESSES) + start * result_itemsize
        is_ragged = length != _padded(length)
        store_word(where(is_ragged, buffers, target), blocks)
        with when(call_address(loop, blocks, _padded(length)) != 0):
            trace.builder.atomic_rmw("or", pointer(load_word(job, _FAILED)), WORD(1), "monotonic")
        with when(is_ragged):
            copy_bytes(target, buffers, length * result_itemsize)
    trace.builder.ret_void()
    return module


@contextmanager
def _own_blocks(thread: Value, threads: Value, *cuts: Value) -> Iterator[tuple[Value, Value]]:
    """Trace a loop over this thread's blocks, each as its start and length. Only a row's last few are ragged."""
    row, span, spans_in_row, spans, share, block = cuts
    with for_range(*own_stretch(thread, threads, spans, share)) as number:
        rows_before, spans_before = split_index(number, spans_in_row)
        start = Variable(rows_before * row + spans_before * span)
        end = smaller(start.value + span, (rows_before + 1) * row)
        with while_loop(thread.trace, lambda: start.value < end):
            left = end - start.value
            length = where(left < MAX_LANES, left, smaller(left & -MAX_LANES, block))
            yield start.value, length
            start.value += length


def _define_fetch(module: ir.Module) -> None:
    """fetch() returns an address where `length` elements of a walk, from `start` on, lie side by side.

    A uniform operand has one element for the whole block, and gets the address of that.
    """
    trace, (base, walk, start, length, buffer) = define(module, "fetch", 5, WORD)
    trace.builder.function.linkage = "internal"
    gather, is_uniform, itemsize, rank, row_length, stride = (load_word(walk, word) for word in range(_AXES + 2))
    axes = walk + 8 * _AXES

    done = Variable(trace.index(0))
    with while_loop(trace, lambda: done.value < length):
        source, outer, column = Variable(base), Variable(start + done.value), Variable(start + done.value)
        with for_range(0, rank - 1) as axis:  # the outermost takes what is left, with no division
            outer.value, position = split_index(outer.value, load_word(axes, axis * 2))
            source.value += position * load_word(axes, axis * 2 + 1)
            column.value = where(axis == 0, position, column.value)
        source.value += outer.value * load_word(axes, rank * 2 - 1)
        run = smaller(length - done.value, row_length - column.value)
        with when((is_uniform != 0) | ((run == _padded(length)) & (stride == itemsize))):
            trace.builder.ret(source.value.llvm)

        rows, row_stride = Variable(trace.index(1)), Variable(trace.index(0))
        with when((rank > 1) & (run == row_length)):
            row_count, row_stride.value = load_word(axes, 2), load_word(axes, 3)
            row = split_index(split_index(start + done.value, row_length)[0], row_count)[1]
            whole = smaller(split_index(length - done.value, row_length)[0], row_count - row)
            is_transposed = (row_stride.value > 0) & (row_stride.value < stride)
            is_cheap = (row_length < _SHORT_ROW) | (stride == 0)  # beside the divisions that find the next row
            worthwhile = where(is_cheap, whole, where(is_transposed, trace.index(TRANSPOSED_ROWS), 1))
            rows.value = smaller(whole, worthwhile)
        target = buffer + done.value * itemsize
        call_address(gather, target, source.value, run, stride, rows.value, row_stride.value, result=VOID)
        done.value += run * rows.value

    # Spare lanes repeat a real element, so that they can neither divide by zero nor prolong a loop.
    with when(length != _padded(length)):
        zero, one = trace.index(0), trace.index(1)
        call_address(gather, buffer + length * itemsize, buffer, _padded(length) - length, zero, one, zero, result=VOID)
    trace.builder.ret(buffer.llvm)


def _padded(length: Value) -> Value:
    return (length + (MAX_LANES - 1)) & -MAX_LANES


def _stack_bytes(count: Value) -> Value:
    """The address of a buffer whose size is known only when the code runs."""
    builder = count.trace.builder
    space = builder.alloca(ir.IntType(8), count.llvm)
    space.align = 64
    return Value(count.trace, builder.ptrtoint(space, WORD), torch.int64)


def _call(name: str, *words: Value) -> Value:
    trace = words[0].trace
    return Value(trace, trace.call(name, WORD, *(word.llvm for word in words)), torch.int64)
