"""The product of two integer matrices, modulo 2^n."""

import itertools
from array import array
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache

import torch
from llvmlite import ir

from spec_impl.kernels.runtime.cpu.threads import Worker, own_stretch
from spec_impl.kernels.runtime.layout import ceil_divide
from spec_impl.kernels.runtime.machine import Machine, host, load_function
from spec_impl.kernels.trace.control import Variable, define, for_range, split_index
from spec_impl.kernels.trace.memory import load_real, load_word, store
from spec_impl.kernels.trace.primitives import smaller
from spec_impl.kernels.trace.value import Value, llvm_type

# A tile's eight sums and the vectors that feed them fit in sixteen registers.
_TILE_ROWS, _TILE_COLUMNS = 4, 2
_PANEL_BYTES = 128 << 10  # of the right matrix, which stay in the L2 cache while every row of the left goes by
_PRODUCTS_PER_SHARE = 1 << 18


def integer_matmul(left: torch.Tensor, right: torch.Tensor, result: torch.Tensor) -> None:
    """Fill a contiguous result. No size may be zero."""
    # Each element is then the dot product of two runs of consecutive numbers.
    left, right = left.contiguous(), right.T.contiguous()
    (rows, depth), columns = left.shape, len(right)
    panel = min(max(_PANEL_BYTES // (depth * result.itemsize) & -_TILE_COLUMNS, _TILE_COLUMNS), columns)
    row_tiles = ceil_divide(rows, _TILE_ROWS)
    strips = row_tiles * ceil_divide(columns, panel)  # a strip is a row of tiles in one panel
    share = ceil_divide(_PRODUCTS_PER_SHARE, depth * _TILE_ROWS * panel)
    addresses = result.data_ptr(), left.data_ptr(), right.data_ptr()
    worker = _worker(host(), result.dtype)
    job = array("q", (worker.address, *addresses, rows, columns, depth, panel, row_tiles, strips, share))
    worker.runner(ceil_divide(strips, share))(job.tobytes())


@cache
def _worker(machine: Machine, dtype: torch.dtype) -> Worker:
    return Worker(load_function(machine, matmul_module(machine, dtype), "matmul"))


def matmul_module(machine: Machine, dtype: torch.dtype) -> ir.Module:
    module = ir.Module()
    trace, (job, thread, threads) = define(module, "matmul", 3)
    result, left, right, rows, columns, depth, *cuts = (load_word(job, word) for word in range(1, 11))
    size = dtype.itemsize
    lanes = machine.vector_bytes // max(size, 2)  # x86 multiplies bytes as 16-bit words

    with _own_tiles(thread, threads, columns, *cuts) as (top, first_column):
        # A tile that overhangs an edge repeats the last row or column, and stores the same sums twice.
        own_rows = [smaller(top + i, rows - 1) for i in range(_TILE_ROWS)]
        own_columns = [smaller(first_column + j, columns - 1) for j in range(_TILE_COLUMNS)]
        lefts = [left + row * depth * size for row in own_rows]
        rights = [right + column * depth * size for column in own_columns]

        whole_vectors = depth & -lanes
        bodies = _dot_products(lefts, rights, trace.index(0), whole_vectors, dtype, lanes)
        tails = _dot_products(lefts, rights, whole_vectors, depth, dtype, 1)
        for (row, column), body, tail in zip(itertools.product(own_rows, own_columns), bodies, tails, strict=True):
            store(body + tail, result + (row * columns + column) * size)
    trace.builder.ret_void()
    return module


@contextmanager
def _own_tiles(thread: Value, threads: Value, columns: Value, *cuts: Value) -> Iterator[tuple[Value, Value]]:
    """Trace a loop over this thread's tiles, each as its first row and column."""
    panel, row_tiles, strips, share = cuts
    with for_range(*own_stretch(thread, threads, strips, share)) as strip:
        number, row_tile = split_index(strip, row_tiles)
        with for_range(number * panel, smaller((number + 1) * panel, columns), _TILE_COLUMNS) as column:
            yield row_tile * _TILE_ROWS, column


def _dot_products(
    lefts: list[Value], rights: list[Value], start: Value, stop: Value, dtype: torch.dtype, lanes: int
) -> list[Value]:
    """The dot product of each left run with each right run, over range(start, stop)."""
    zero = Value(start.trace, ir.Constant(llvm_type(dtype, lanes), None), dtype)
    sums = [Variable(zero) for _ in range(len(lefts) * len(rights))]
    with for_range(start * dtype.itemsize, stop * dtype.itemsize, lanes * dtype.itemsize) as offset:
        xs, ys = ([load_real(run + offset, dtype, lanes) for run in runs] for runs in (lefts, rights))
        for total, (x, y) in zip(sums, itertools.product(xs, ys), strict=True):
            total.value += x * y
    add_lanes = f"llvm.vector.reduce.add.v{lanes}i{8 * dtype.itemsize}"
    return [Value(zero.trace, zero.trace.call(add_lanes, llvm_type(dtype), total.value.llvm), dtype) for total in sums]
