"""Adding into an array at indices, in one pass. Each sum is taken in float64, in the order of its terms."""

import math
from array import array
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import cache
from typing import NamedTuple

import torch
from llvmlite import ir
from torch import Tensor

from spec_impl.kernels.runtime.cpu.pages import LARGE_BYTES, advise_huge_pages
from spec_impl.kernels.runtime.cpu.threads import SHARE, Worker, gradual_underflow, own_stretch
from spec_impl.kernels.runtime.layout import sizes_after
from spec_impl.kernels.runtime.machine import Machine, host, load_function
from spec_impl.kernels.trace.control import Variable, define, for_range, split_index, when, while_loop
from spec_impl.kernels.trace.convert import convert, widened
from spec_impl.kernels.trace.floats import is_nan
from spec_impl.kernels.trace.memory import load_real, load_word, store, store_word
from spec_impl.kernels.trace.primitives import smaller, where
from spec_impl.kernels.trace.value import Value

_MOST_LANES = 32


class _Job(NamedTuple):
    """x is [outer, size, inner], and `source` is [outer, terms, inner]. The first six words are addresses."""

    failed: Value  # a word to set if an index is out of range
    result: Value
    x: Value
    indices: Value
    source: Value
    scratch: Value
    x_step: Value  # 1, or 0 if x is one number, as the zeros of a gradient are
    indices_step: Value  # 1, or 0 if every row has the same
    outer: Value
    size: Value
    terms: Value
    inner: Value
    parts: Value  # how many threads have room in the scratch

    def position(self, number: Value) -> Value:
        """An index, counted from the start. One that is out of range is reported, and gives 0."""
        index = load_word(self.indices, number)
        position = Variable(index)
        with when(index.view(torch.uint64) >= self.size.view(torch.uint64), likely=False):
            is_inside = (index < 0) & (index >= -self.size)
            position.value = where(is_inside, index + self.size, 0)
            with when(~is_inside):
                store_word(index.constant(1), self.failed)
        return position.value


_Body = Callable[[_Job, Value, Value, torch.dtype, int], None]  # of the job, the thread, their count, dtype and lanes
_Step = tuple[_Body, int, int]  # a body, its lanes, and the most threads that it has work for


def add_slices(result: Tensor, x: Tensor, indices: Tensor, source: Tensor, axis: int) -> bool:
    """Fill the result with x, plus each slice of `source` at its index. It returns whether all were in range.

    The result is contiguous and not empty, and x broadcasts to it. The axis, and a negative index, count from the end.
    """
    size, terms, inner = result.shape[axis], source.shape[axis], math.prod(sizes_after(result.shape, axis))
    chains = torch.full((size + terms,), -1, dtype=torch.int64, device="cpu")
    steps: list[_Step] = [(_link, 1, 1), (_add_chains, _lanes(inner), max(result.numel(), source.numel()) // SHARE)]
    return _run(steps, result, x, indices, source, chains, (size, terms, inner, 1))


def add_in_rows(result: Tensor, x: Tensor, indices: Tensor, source: Tensor) -> bool:
    """add_slices(), along the last axis, where each row may have indices of its own."""
    size, terms = result.shape[-1], source.shape[-1]
    parts = min(torch.get_num_threads(), result.numel() // size, max(result.numel(), source.numel()) // SHARE or 1)
    sums = torch.empty(parts, size, dtype=torch.float64, device="cpu")
    steps = [(_add_in_rows, _lanes(size), parts)]
    if indices.numel() != terms:
        indices = indices.expand(source.shape)
    return _run(steps, result, x, indices, source, sums, (size, terms, 1, parts))


def _lanes(length: int) -> int:
    return min(1 << (length.bit_length() - 1), _MOST_LANES)


def _run(
    steps: Sequence[_Step],
    result: Tensor,
    x: Tensor,
    indices: Tensor,
    source: Tensor,
    scratch: Tensor,
    sizes: tuple[int, int, int, int],  # the last four words of the job
) -> bool:
    """Runs the steps in order, and returns whether every index was in range."""
    size, terms, inner, _ = sizes
    x_step = any(x.stride())
    x = x.expand(result.shape) if x_step else x.as_strided((_MOST_LANES,), (0,))
    tensors = result, x.contiguous(), indices.long().contiguous(), source.contiguous(), scratch
    failed, outer = array("q", [0]), result.numel() // (size * inner)
    indices_step = indices.numel() > terms
    words = failed.buffer_info()[0], *(each.data_ptr() for each in tensors), x_step, indices_step, outer, *sizes
    if result.nbytes >= LARGE_BYTES:
        advise_huge_pages(result.data_ptr(), result.nbytes)
    for body, lanes, shares in steps:
        worker = _worker(host(), body, result.dtype, lanes)
        worker.runner(shares)(array("q", (worker.address, *words)).tobytes())
    return not failed[0]


@cache
def _worker(machine: Machine, body: _Body, dtype: torch.dtype, lanes: int) -> Worker:
    module = ir.Module()
    trace, (words, thread, threads) = define(module, "scatter", 3)
    trace.converts_float16 = machine.converts_float16
    with gradual_underflow(trace, machine):
        body(_Job(*(load_word(words, 1 + word) for word in range(len(_Job._fields)))), thread, threads, dtype, lanes)
    trace.builder.ret_void()
    return Worker(load_function(machine, module, "scatter"))


def _link(job: _Job, *_: object) -> None:
    """Chains the terms of each slice. The scratch gets each slice's first term, and then each term's next, or −1."""
    with for_range(0, job.terms) as done:
        term = job.terms - 1 - done
        position = job.position(term)
        store_word(load_word(job.scratch, position), job.scratch, job.size + term)
        store_word(term, job.scratch, position)


def _add_chains(job: _Job, thread: Value, threads: Value, dtype: torch.dtype, lanes: int) -> None:
    """Each vector of the result stays in registers while its terms go by."""
    with for_range(*own_stretch(thread, threads, job.outer * job.size, thread.constant(1))) as number:
        outer, position = split_index(number, job.size)
        first = load_word(job.scratch, position)

        def after(term: Value) -> Value:
            return load_word(job.scratch, job.size + term)

        def fill(sum_of: Callable[[Value, Callable[[Value], Value]], Value]) -> None:
            """Stores one slice of the result. `sum_of` gets a vector of x, and a reader of that vector of a term."""
            with _vectors(job.inner, lanes) as column:
                offset = (number * job.inner + column) * dtype.itemsize
                terms = job.source + (outer * job.terms * job.inner + column) * dtype.itemsize
                x = load_real(job.x + offset * job.x_step, dtype, lanes)
                total = sum_of(x, lambda term: load_real(terms + term * job.inner * dtype.itemsize, dtype, lanes))
                store(total, job.result + offset)

        def wide_sum(x: Value, read: Callable[[Value], Value]) -> Value:
            total, term = Variable(convert(x, torch.float64)), Variable(first)
            with while_loop(x.trace, lambda: term.value >= 0):
                total.value += convert(read(term.value), torch.float64)
                term.value = after(term.value)
            return convert(total.value, dtype)

        with when(first < 0):
            fill(lambda x, _: x)
        with when(first >= 0):
            with when(after(first) < 0):  # one addition gives the same bits in float32
                fill(lambda x, read: widened(Value.__add__)(x, read(first)))
            with when(after(first) >= 0):
                fill(wide_sum)


def _add_in_rows(job: _Job, thread: Value, threads: Value, dtype: torch.dtype, lanes: int) -> None:
    """Each row is widened into the scratch, where it stays in the cache while its terms go by."""
    one, wide = thread.constant(1), torch.float64
    with (
        for_range(*own_stretch(thread, threads, job.parts, one)) as part,
        for_range(*own_stretch(part, job.parts, job.outer, one)) as row,
    ):
        sums = job.scratch + part * job.size * wide.itemsize

        def x_at(column: Value) -> Value:
            return load_real(job.x + (row * job.size + column) * dtype.itemsize * job.x_step, dtype, lanes)

        with _vectors(job.size, lanes) as column:
            store(convert(x_at(column), wide), sums + column * wide.itemsize)
        first_index, source = row * job.terms * job.indices_step, job.source + row * job.terms * dtype.itemsize
        with for_range(0, job.terms) as term:
            address = sums + job.position(first_index + term) * wide.itemsize
            addend = convert(load_real(source + term * dtype.itemsize, dtype, None), wide)
            store(load_real(address, wide, None) + addend, address)
        with _vectors(job.size, lanes) as column:
            x, total = x_at(column), convert(load_real(sums + column * wide.itemsize, wide, lanes), dtype)
            # A NaN keeps its bits, as it does in a slice that has no term.
            store(where(is_nan(x), x, total), job.result + (row * job.size + column) * dtype.itemsize)


@contextmanager
def _vectors(length: Value, lanes: int) -> Iterator[Value]:
    """Trace a loop over the start of each vector of a run. The last overlaps the one before, and stores the same."""
    with for_range(0, length, lanes) as start:
        yield smaller(start, length - lanes)
