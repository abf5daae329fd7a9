"""The product of two integer matrices on the GPU, modulo 2^n, with a tile of the result in each thread's registers."""

import itertools
from functools import cache

import torch
from llvmlite import ir

from spec_impl.kernels.runtime.cuda.driver import Program
from spec_impl.kernels.runtime.cuda.grid import define_entry, own_indices
from spec_impl.kernels.runtime.layout import ceil_divide
from spec_impl.kernels.trace.control import Variable, for_range, split_index
from spec_impl.kernels.trace.memory import load_real, store
from spec_impl.kernels.trace.primitives import smaller

_TILE = 4  # so eight loads feed sixteen products


def integer_matmul(left: torch.Tensor, right: torch.Tensor, result: torch.Tensor) -> None:
    """Fill a contiguous result. No size may be zero."""
    left, right = left.contiguous(), right.contiguous()
    addresses = result.data_ptr(), left.data_ptr(), right.data_ptr()
    (rows, depth), columns = left.shape, right.shape[1]
    row_tiles, column_tiles = ceil_divide(rows, _TILE), ceil_divide(columns, _TILE)
    tiles = row_tiles * column_tiles
    _program(result.dtype).prepare(result.device, tiles)(tiles, column_tiles, rows, depth, columns, *addresses)


@cache
def _program(dtype: torch.dtype) -> Program:
    return Program(matmul_module(dtype))


def matmul_module(dtype: torch.dtype) -> ir.Module:
    module = ir.Module()
    trace, (tiles, column_tiles, rows, depth, columns, result, left, right) = define_entry(module, 8)
    size = dtype.itemsize
    with own_indices(tiles) as tile:
        tile_row, tile_column = split_index(tile, column_tiles)
        # A tile's columns lie far apart, so that neighbouring threads read and write neighbouring numbers. A tile that
        # overhangs an edge repeats the last row or column, whose sums are then stored twice.
        own_rows = [smaller(tile_row * _TILE + i, rows - 1) for i in range(_TILE)]
        own_columns = [smaller(tile_column + column_tiles * j, columns - 1) for j in range(_TILE)]
        lefts = [left + row * depth * size for row in own_rows]
        rights = [right + column * size for column in own_columns]

        sums = [Variable(tile.constant(0, dtype)) for _ in range(_TILE * _TILE)]
        with for_range(0, depth * size, size) as offset:
            xs = [load_real(row + offset, dtype, lanes=None, align=size) for row in lefts]
            ys = [load_real(column + offset * columns, dtype, lanes=None, align=size) for column in rights]
            for total, (x, y) in zip(sums, itertools.product(xs, ys), strict=True):
                total.value += x * y
        for total, (row, column) in zip(sums, itertools.product(own_rows, own_columns), strict=True):
            store(total.value, result + (row * columns + column) * size, align=size)
    trace.builder.ret_void()
    return module
