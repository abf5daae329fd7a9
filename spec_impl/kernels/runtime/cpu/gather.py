"""Packing elements of one size, from any strides, into a buffer."""

from collections.abc import Iterable
from functools import cache

import torch
from llvmlite import ir

from spec_impl.kernels.dtypes import SIGNED_OF_SIZE
from spec_impl.kernels.runtime.machine import Machine, load_function
from spec_impl.kernels.trace.control import define, for_range, when
from spec_impl.kernels.trace.memory import copy_bytes, copy_element, load_real, shuffle, store
from spec_impl.kernels.trace.primitives import smaller, where
from spec_impl.kernels.trace.value import Value

FILL_BYTES = 32  # a repeated element may overrun its buffer by less than this
_TILE = 8  # a transposed matrix goes by in squares of this many rows and columns
_UNROLLED = 4


@cache
def gatherer(machine: Machine, itemsize: int) -> int:
    """The address of gather(target, source, columns, stride, rows, row_stride), which packs a matrix row by row."""
    return load_function(machine, gather_module(itemsize), "gather")


def gather_module(itemsize: int) -> ir.Module:
    module = ir.Module()
    trace, (target, source, columns, stride, rows, row_stride) = define(module, "gather", 6)
    by_rows = (rows == 1) | ((stride == 0) & (columns > _TILE))
    with when(by_rows), for_range(0, rows) as row:
        _pack_row(target + row * columns * itemsize, source + row * row_stride, columns, stride, itemsize)
    with when(~by_rows):
        _pack_matrix(target, source, columns, stride, rows, row_stride, itemsize)
    trace.builder.ret_void()
    return module


def _pack_row(target: Value, source: Value, count: Value, stride: Value, itemsize: int) -> None:
    with when(stride == itemsize):
        copy_bytes(target, source, count * itemsize)
    with when(stride == 0):
        element = load_real(source, torch.uint8, itemsize)
        filled = shuffle(element, element, (byte % itemsize for byte in range(FILL_BYTES)))
        with for_range(target, target + count * itemsize, FILL_BYTES) as address:
            store(filled, address)
    with when((stride != itemsize) & (stride != 0)):
        # Every second element, from whole vectors. They stop short of the last, after which there may be no memory.
        lanes = FILL_BYTES // itemsize
        in_vectors = where(stride == 2 * itemsize, (count - 1) & -lanes, 0)
        with for_range(0, in_vectors * itemsize, FILL_BYTES) as offset:
            both = _load_elements(source + offset * 2, 2 * lanes, itemsize)
            store(_picked(both, both, range(0, 2 * lanes, 2), itemsize), target + offset)
        in_groups = count - ((count - in_vectors) & (_UNROLLED - 1))
        for start, stop, step in ((in_vectors, in_groups, _UNROLLED), (in_groups, count, 1)):
            with for_range(start, stop, step) as index:
                for ahead in range(step):
                    copy_element(target + (index + ahead) * itemsize, source + (index + ahead) * stride, itemsize)


def _pack_matrix(
    target: Value, source: Value, columns: Value, stride: Value, rows: Value, row_stride: Value, itemsize: int
) -> None:
    """Column by column, since a column of a transposed matrix lies in one cache line."""
    pitch = columns * itemsize
    is_tiled = (row_stride == itemsize) & (rows >= _TILE) & (columns >= _TILE)
    with when(is_tiled), for_range(0, columns, _TILE) as next_column, for_range(0, rows, _TILE) as next_row:
        column, row = smaller(next_column, columns - _TILE), smaller(next_row, rows - _TILE)  # the last tiles overlap
        corner = source + column * stride + row * itemsize
        tile = [_load_elements(corner + stride * number, _TILE, itemsize) for number in range(_TILE)]
        for number, vector in enumerate(_transposed(tile, itemsize)):
            store(vector, target + (row + number) * pitch + column * itemsize)
    with when(~is_tiled), for_range(0, columns) as column, for_range(0, rows) as row:
        copy_element(target + row * pitch + column * itemsize, source + column * stride + row * row_stride, itemsize)


def _transposed(vectors: list[Value], itemsize: int) -> list[Value]:
    """Each round interleaves the vectors of the first half with those of the second."""
    half = _TILE // 2
    interleavings = [[lane + side for lane in range(first, first + half) for side in (0, _TILE)] for first in (0, half)]
    for _ in range(half.bit_length()):
        pairs = zip(vectors[:half], vectors[half:], strict=True)
        vectors = [_picked(first, second, picks, itemsize) for first, second in pairs for picks in interleavings]
    return vectors


def _load_elements(address: Value, count: int, itemsize: int) -> Value:
    """As integers. An element of 16 bytes takes two lanes."""
    width = min(itemsize, 8)
    return load_real(address, SIGNED_OF_SIZE[width], count * itemsize // width)


def _picked(first: Value, second: Value, elements: Iterable[int], itemsize: int) -> Value:
    parts = itemsize // first.dtype.itemsize
    return shuffle(first, second, (element * parts + part for element in elements for part in range(parts)))
