"""An elementwise kernel for the GPU. A thread takes several consecutive elements where it can load them at once."""

import ctypes
from collections.abc import Iterator, Sequence
from functools import cache
from operator import mod
from typing import Any, NamedTuple

import torch
from llvmlite import ir

from spec_impl.kernels.dtypes import count_parts
from spec_impl.kernels.runtime.cuda.driver import Program, Queue
from spec_impl.kernels.runtime.cuda.grid import define_entry, own_indices
from spec_impl.kernels.runtime.kernel import Kernel, Launch, Stored, outcome_of
from spec_impl.kernels.runtime.layout import Layout, Walk, ceil_divide
from spec_impl.kernels.trace.control import split_index, when
from spec_impl.kernels.trace.memory import load, repeated, shuffle, store, store_word
from spec_impl.kernels.trace.primitives import any_lane
from spec_impl.kernels.trace.value import Complex, Element, Value, llvm_type

_WIDEST_LOAD = 16  # bytes
_MAX_LANES = 8
_INTEGER_OF_SIZE: dict[int, Any] = {1: ctypes.c_int8, 2: ctypes.c_int16, 4: ctypes.c_int32, 8: ctypes.c_int64}


class Access(NamedTuple):
    """What a program is specialised to in an operand's walk. The sizes and strides are its arguments."""

    rank: int
    is_uniform: bool = False  # along the innermost axis, so one load serves every lane


def prepare_elementwise(kernel: Kernel, layout: Layout, device: torch.device) -> Launch:
    outcome, total = outcome_of(kernel), layout.size
    accesses = tuple(Access(len(walk), walk[0].stride == 0) for walk in layout.walks)
    walks = [walk for walk, stored in zip(layout.walks, kernel.operands, strict=True) if not stored.immediate]
    geometry = [number for walk in walks for axis in walk for number in axis]
    immediates = [
        (position, _INTEGER_OF_SIZE[stored.dtype.to_real().itemsize] * _count_words(stored))
        for position, stored in reversed(list(enumerate(kernel.operands)))
        if stored.immediate
    ]
    sizes = [stored.dtype.itemsize for stored in kernel.operands]

    wide = most_lanes(kernel)
    if not all(_has_whole_vectors(walk, size, wide) for walk, size in zip(layout.walks, sizes, strict=True)):
        wide = 1
    result_alignment = outcome.dtype.itemsize * wide
    alignments = [1 if access.is_uniform else size * wide for access, size in zip(accesses, sizes, strict=True)]

    @cache
    def queue_for(lanes: int) -> Queue:
        return _program(kernel, accesses, lanes).prepare(device, ceil_divide(total, lanes), (total, *geometry))

    def launch(result: int, operands: Sequence[int]) -> bool:
        queue = queue_for(1 if result % result_alignment or any(map(mod, operands, alignments)) else wide)
        if immediates:
            operands = list(operands)
            for position, parts in immediates:  # from the last, since a complex one moves those after it
                operands[position : position + 1] = parts.from_address(operands[position])[:]
        if not outcome.failure:
            queue(0, result, *operands)
            return False
        failed = torch.zeros((), dtype=torch.int64, device=device)
        queue(failed.data_ptr(), result, *operands)
        return bool(failed)  # which waits for the stream

    return launch


def most_lanes(kernel: Kernel) -> int:
    dtypes = [outcome_of(kernel).dtype, *(stored.dtype for stored in kernel.operands if not stored.immediate)]
    return min(_WIDEST_LOAD // max(dtype.itemsize for dtype in dtypes), _MAX_LANES)


def _has_whole_vectors(walk: Walk, itemsize: int, lanes: int) -> bool:
    """Whether each group of `lanes` elements lies in one row, and is one element or else an aligned run."""
    row, *outer = walk
    if outer and row.size % lanes:
        return False
    return row.stride == 0 or (row.stride == itemsize and all(axis.stride % (lanes * itemsize) == 0 for axis in outer))


def _count_words(stored: Stored) -> int:
    """An operand is given as its address. A number in the host's memory is given as a word for each of its parts."""
    return count_parts(stored.dtype) if stored.immediate else 1


@cache
def _program(kernel: Kernel, accesses: tuple[Access, ...], lanes: int) -> Program:
    return Program(elementwise_module(kernel, accesses, lanes))


def elementwise_module(kernel: Kernel, accesses: Sequence[Access], lanes: int) -> ir.Module:
    module = ir.Module()
    operands = list(zip(kernel.operands, accesses, strict=True))
    # The words that change from call to call come first, so that a launch writes only those.
    changing = sum(map(_count_words, kernel.operands))
    ranks = sum(access.rank for stored, access in operands if not stored.immediate)
    trace, (failed, target, *arguments) = define_entry(module, 3 + changing + 2 * ranks)
    sources, (total, *geometry) = arguments[:changing], arguments[changing:]

    def compute(index: Value, lanes: int) -> None:
        words, axes, trace.failure = iter(sources), iter(geometry), None
        result = kernel.apply([_read(words, axes, stored, access, index, lanes) for stored, access in operands])
        store(result, target + index * result.dtype.itemsize, align=lanes * result.dtype.itemsize)
        if trace.failure:
            with when(any_lane(trace.failure.condition)):
                store_word(trace.index(1), failed)

    vectors, left_over = split_index(total, lanes)
    with own_indices(vectors) as vector:
        compute(vector * lanes, lanes)
    if lanes > 1:
        with own_indices(left_over) as index:
            compute(vectors * lanes + index, 1)
    trace.builder.ret_void()
    return module


def _read(
    words: Iterator[Value], axes: Iterator[Value], stored: Stored, access: Access, index: Value, lanes: int
) -> Element:
    """An operand's elements from `index` on. It takes its own arguments from `words` and `axes`."""
    dtype = stored.dtype
    if stored.immediate:
        parts = [_from_word(next(words), dtype.to_real(), lanes) for _ in range(_count_words(stored))]
        return Complex(*parts) if dtype.is_complex else parts[0]
    address = next(words) + _offset(index, axes, access.rank)
    if access.is_uniform:
        return repeated(load(address, dtype, 1, align=dtype.itemsize), lanes)
    return load(address, dtype, lanes, align=lanes * dtype.itemsize)


def _from_word(word: Value, dtype: torch.dtype, lanes: int) -> Value:
    """The number in a word's lowest bytes, in every lane."""
    if dtype == torch.bool:
        return _from_word(word, torch.uint8, lanes) != 0
    numbers = Value(word.trace, word.trace.builder.bitcast(word.llvm, llvm_type(dtype, 8 // dtype.itemsize)), dtype)
    return shuffle(numbers, numbers, [0] * lanes)


def _offset(index: Value, words: Iterator[Value], rank: int) -> Value:
    """The byte offset of an index along a walk. The outermost axis takes what is left, with no division."""
    *inner, (_, outer_stride) = [(next(words), next(words)) for _ in range(rank)]
    offset = index.constant(0)
    for size, stride in inner:
        index, position = split_index(index, size)  # LLVM divides in 32 bits when both fit
        offset += position * stride
    return offset + index * outer_stride
