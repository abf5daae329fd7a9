"""The one worker that carries every elementwise kernel over every layout.

A kernel's own loop handles only whole vectors of consecutive elements. The walker cuts the result into blocks, and
gives that loop each operand in place where it can, and otherwise copied into a buffer that stays in the cache. So a
kernel compiles once for all layouts, and there is no scalar tail that could disagree with the vector body.
"""

from array import array
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cache

import torch
from llvmlite import ir

from spec_impl.kernels.runtime.cpu.cuts import MAX_LANES, TRANSPOSED_ROWS, Cuts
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
from spec_impl.kernels.trace.memory import load_real, load_word, pointer, shuffle, store, store_word
from spec_impl.kernels.trace.primitives import larger, smaller, where
from spec_impl.kernels.trace.value import Value

_FILL_BYTES = 32
_SHORT_ROW = 16  # below this, a loop along each row costs more than its elements
_ITEMSIZES = (1, 2, 4, 8, 16)

# The words of a job. The addresses are the result's and then the operands'.
_WORKER, FAILED, _ROUTE, ADDRESSES = range(4)
_ROUTE_HEADER = 3 + len(Cuts._fields)


def pack_route(loop: int, layout: Layout, cuts: Cuts, result_itemsize: int, itemsizes: Sequence[int]) -> "array[int]":
    """What the walker needs to know that is the same for every call with this kernel and layout."""
    route = array("q", (loop, result_itemsize, len(itemsizes), *cuts))
    for itemsize, walk in zip(itemsizes, layout.walks, strict=True):
        route.extend((itemsize, len(walk), *(number for axis in walk for number in axis)))
    return route


@cache
def walker(machine: Machine) -> Worker:
    return Worker(load_function(machine, walker_module(machine), "walk"))


def walker_module(machine: Machine) -> ir.Module:
    module = ir.Module()
    _define_gather(module)
    _define_copy(module)
    _define_fetch(module)

    trace, (job, thread, threads) = define(module, "walk", 3)
    route = load_word(job, _ROUTE)
    header = (load_word(route, word) for word in range(_ROUTE_HEADER))
    loop, result_itemsize, operands, *cuts, block, repeats, buffer_bytes = header
    blocks = _stack_bytes((operands + 1) * 8)  # the loop's argument: where each tensor's block is
    spacing = buffer_bytes + 2 * _FILL_BYTES  # a fill may overrun by less than one store
    buffers = _stack_bytes((operands + 1) * spacing)
    filled = Variable(trace.index(0))  # the longest block so far
    previous = Variable(trace.index(0))  # the last block's length

    with gradual_underflow(trace, machine), _own_blocks(thread, threads, *cuts, block) as (start, length):
        walk = Variable(route + 8 * _ROUTE_HEADER)
        with for_range(1, operands + 1) as operand:
            rank, stride = load_word(walk.value, 1), load_word(walk.value, 3)
            # The buffer of a scalar stays as it is, and so does that of a repeated row.
            is_scalar = (rank == 1) & (stride == 0) & (length <= filled.value)
            is_repeated = (rank > 1) & (repeats != 0) & (length == block) & (previous.value == block)
            with when(~(is_scalar | is_repeated)):
                arguments = load_word(job, operand + ADDRESSES), walk.value, start, length
                store_word(_call("fetch", *arguments, buffers + operand * spacing), blocks, operand)
            walk.value += (rank + 1) * 16
        filled.value, previous.value = larger(filled.value, length), length

        target = load_word(job, ADDRESSES) + start * result_itemsize
        is_ragged = length != _padded(length)
        store_word(where(is_ragged, buffers, target), blocks)
        with when(call_address(loop, blocks, _padded(length)) != 0):
            trace.builder.atomic_rmw("or", pointer(job + 8 * FAILED), WORD(1), "monotonic")
        with when(is_ragged):
            _copy_bytes(target, buffers, length * result_itemsize)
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
    """fetch() returns an address where `length` elements of a walk, from `start` on, lie side by side."""
    trace, (base, walk, start, length, buffer) = define(module, "fetch", 5, WORD)
    trace.builder.function.linkage = "internal"
    itemsize, rank, row_length, stride = (load_word(walk, word) for word in range(4))

    done = Variable(trace.index(0))
    with while_loop(trace, lambda: done.value < length):
        row, column = split_index(start + done.value, row_length)
        source, outer = Variable(base + column * stride), Variable(row)
        with for_range(2, rank + 1) as axis:
            outer.value, position = split_index(outer.value, load_word(walk, axis * 2))
            source.value += position * load_word(walk, axis * 2 + 1)
        run = smaller(length - done.value, row_length - column)
        with when((run == _padded(length)) & (stride == itemsize)):
            trace.builder.ret(source.value.llvm)
        target = buffer + done.value * itemsize
        rows = Variable(trace.index(1))
        with when((rank > 1) & (run == row_length)):
            row_count, row_stride = load_word(walk, 4), load_word(walk, 5)
            whole = smaller(split_index(length - done.value, row_length)[0], row_count - split_index(row, row_count)[1])
            is_transposed = (row_stride > 0) & (row_stride < stride)
            worthwhile = where(row_length < _SHORT_ROW, whole, where(is_transposed, trace.index(TRANSPOSED_ROWS), 1))
            rows.value = smaller(whole, worthwhile)
            with when(rows.value > 1):
                _call("gather", target, source.value, itemsize, run, stride, rows.value, row_stride)
        with when(rows.value == 1):
            _call("copy", target, source.value, itemsize, run, stride)
        done.value += run * rows.value

    # Spare lanes repeat a real element, so that they can neither divide by zero nor prolong a loop.
    with when(length != _padded(length)):
        _call("copy", buffer + length * itemsize, buffer, itemsize, _padded(length) - length, trace.index(0))
    trace.builder.ret(buffer.llvm)


def _define_copy(module: ir.Module) -> None:
    """copy() packs `count` elements that are `stride` bytes apart into a buffer."""
    trace, (target, source, itemsize, count, stride) = define(module, "copy", 5, WORD)
    trace.builder.function.linkage = "internal"
    with when(stride == itemsize):
        _copy_bytes(target, source, count * itemsize)
    for size in _ITEMSIZES:
        with when((itemsize == size) & (stride == 0)):
            element = load_real(source, torch.uint8, size)
            repeated = shuffle(element, element, (byte % size for byte in range(_FILL_BYTES)))
            with for_range(target, target + count * size, _FILL_BYTES) as address:
                store(repeated, address)
    with when((stride != itemsize) & (stride != 0)):
        _call("gather", target, source, itemsize, trace.index(1), stride, count, stride)  # as one column
    trace.builder.ret(target.llvm)


def _define_gather(module: ir.Module) -> None:
    """gather() packs a matrix into a buffer, column by column. A transposed column lies in one cache line."""
    trace, (target, source, itemsize, columns, stride, rows, row_stride) = define(module, "gather", 7, WORD)
    builder = trace.builder
    builder.function.linkage = "internal"
    for size in _ITEMSIZES:
        with when(itemsize == size), for_range(0, columns) as column, for_range(0, rows) as row:
            address = source + column * stride + row * row_stride
            bits = builder.load(pointer(address), typ=ir.IntType(8 * size), align=1)
            builder.store(bits, pointer(target + column * size + row * (columns * size)), align=1)
    builder.ret(target.llvm)


def _padded(length: Value) -> Value:
    return (length + (MAX_LANES - 1)) & -MAX_LANES


def _stack_bytes(count: Value) -> Value:
    builder = count.trace.builder
    space = builder.alloca(ir.IntType(8), count.llvm)
    space.align = 64
    return Value(count.trace, builder.ptrtoint(space, WORD), torch.int64)


def _copy_bytes(target: Value, source: Value, count: Value) -> None:
    is_volatile = ir.IntType(1)(0)
    target.trace.call("llvm.memcpy.p0.p0.i64", VOID, pointer(target), pointer(source), count.llvm, is_volatile)


def _call(name: str, *words: Value) -> Value:
    trace = words[0].trace
    return Value(trace, trace.call(name, WORD, *(word.llvm for word in words)), torch.int64)
