"""A row kernel for the GPU. A team is the threads of a warp, which exchange values by shuffles."""

from collections.abc import Sequence
from functools import cache

import torch
from llvmlite import ir

from spec_impl.kernels.dtypes import count_parts
from spec_impl.kernels.runtime.cuda.driver import Program
from spec_impl.kernels.runtime.cuda.grid import define_entry, own_indices
from spec_impl.kernels.runtime.rows.job import RowLaunch, RowProgram, in_phases, program_for, read_job, tile_of
from spec_impl.kernels.runtime.rows.kernel import RowKernel
from spec_impl.kernels.runtime.rows.layout import Appetite, RowLayout, cut_rows
from spec_impl.kernels.runtime.rows.task import trace_task
from spec_impl.kernels.runtime.rows.team import Team
from spec_impl.kernels.trace.control import Variable, split_index, when
from spec_impl.kernels.trace.convert import convert
from spec_impl.kernels.trace.memory import load, load_real, store, unpacked
from spec_impl.kernels.trace.primitives import where
from spec_impl.kernels.trace.value import Element, Value

_WARP = 32
_APPETITE = Appetite(tasks=8192, elements=2048)  # about as many warps as a large GPU holds at once


def prepare_rows(kernel: RowKernel, layout: RowLayout, device: torch.device) -> RowLaunch:
    tasks = cut_rows(layout, _WARP, _APPETITE)
    queue = _program(program_for(kernel, layout, tasks)).prepare(device, tasks.total * _WARP)

    def run(words: Sequence[int]) -> bool:
        queue(*words)
        return True  # to know better, the host would have to wait

    return in_phases(kernel, layout, tasks, _WARP, device, run)


@cache
def _program(program: RowProgram) -> Program:
    return Program(rows_module(program))


def rows_module(program: RowProgram) -> ir.Module:
    module = ir.Module()
    trace, words = define_entry(module, program.words)
    job = read_job(program, words)
    # Blocks are whole warps, so the threads of a warp take the same tasks, and meet at every shuffle.
    with own_indices(job.tasks.total * _WARP) as index:
        number, thread = split_index(index, _WARP)
        trace_task(program, _Warp(thread), job, tile_of(job, number, 1 if program.is_along else _WARP))
    trace.builder.ret_void()
    return module


class _Warp(Team):
    def __init__(self, thread: Value) -> None:
        self.size, self._thread = _WARP, thread
        self.member = convert(thread, torch.int32).in_one_lane()

    def load(self, address: Value, stride: Value, count: Value, dtype: torch.dtype, last: Value) -> Element:
        part, lanes = dtype.to_real(), count_parts(dtype)
        parts = Variable(self.member.constant(0, part, lanes))
        with when(self._thread < count):
            parts.value = load_real(address + self._thread * stride, part, lanes, align=dtype.itemsize)
        return unpacked(parts.value, dtype)

    def load_one(self, address: Value, dtype: torch.dtype) -> Element:
        return load(address, dtype, 1, align=dtype.itemsize)

    def store(self, element: Element, address: Value, stride: Value, count: Value) -> None:
        with when(self._thread < count):
            store(element, address + self._thread * stride, align=element.dtype.itemsize)

    def padded(self, value: Value, count: Value, filler: float) -> Value:
        return where(self._thread < count, value, filler)

    def any(self, condition: Value) -> Value:
        votes = convert(condition, torch.int32)
        for bit in range(_WARP.bit_length() - 1):
            votes |= self.exchange(votes, 1 << bit)
        return votes != 0

    def tell_of_retry(self) -> None:
        """The host launches every phase anyway."""

    def exchange(self, value: Value, distance: int) -> Value:
        bits = value.bits
        if value.dtype.itemsize <= 4:
            return convert(_shuffled(bits, distance), bits.dtype).view(value.dtype)
        low, high = (convert(_shuffled(half, distance), torch.int64) for half in (bits, bits >> 32))
        return (high << 32 | low).view(value.dtype)


def _shuffled(bits: Value, distance: int) -> Value:
    """The lowest 32 bits of another thread's value."""
    trace, word = bits.trace, ir.IntType(32)
    own, every_thread = trace.builder.bitcast(convert(bits, torch.uint32).llvm, word), word(-1)
    other = trace.call("llvm.nvvm.shfl.sync.bfly.i32", word, every_thread, own, word(distance), word(_WARP - 1))
    return Value(trace, other, torch.uint32).in_one_lane()
