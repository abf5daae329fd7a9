"""A row kernel for the CPU. A team is the lanes of a vector, and each thread takes one stretch of the tasks."""

import math
import struct
from array import array
from collections.abc import Sequence
from functools import cache

import torch
from llvmlite import ir

from spec_impl.kernels.runtime.cpu.gather import gatherer
from spec_impl.kernels.runtime.cpu.pages import LARGE_BYTES, advise_huge_pages
from spec_impl.kernels.runtime.cpu.short_rows import transposed
from spec_impl.kernels.runtime.cpu.threads import SHARE, Worker, gradual_underflow, own_stretch
from spec_impl.kernels.runtime.machine import Machine, host, load_function
from spec_impl.kernels.runtime.rows.job import RowLaunch, RowProgram, in_phases, program_for, read_job, tile_of
from spec_impl.kernels.runtime.rows.kernel import RowKernel, row_outcome_of
from spec_impl.kernels.runtime.rows.layout import Appetite, RowLayout, cut_rows
from spec_impl.kernels.runtime.rows.task import trace_task
from spec_impl.kernels.runtime.rows.team import Team
from spec_impl.kernels.trace.control import Variable, define, for_range, stack_bytes, when
from spec_impl.kernels.trace.memory import copy_element, load, load_word, repeated, shuffle, store, store_word
from spec_impl.kernels.trace.primitives import any_lane, smaller, where
from spec_impl.kernels.trace.value import Element, Value, llvm_type

_APPETITE = Appetite(tasks=63, elements=SHARE)
_STATE_BYTES, _MAX_LANES = 128, 64
_MANY_PARTS = 4  # a state with this many would take all of sixteen registers, so it gets half the lanes
# A job starts with its worker's address, a flag, and the address of an array of each tensor's gatherer.
_RETRY_WORD, _GATHERERS_WORD, _OWN_WORDS = 1, 2, 3


def prepare_rows(kernel: RowKernel, layout: RowLayout, device: torch.device) -> RowLaunch:
    lanes, outcome, elements = _lanes(kernel, layout.is_along), row_outcome_of(kernel), math.prod(layout.sizes)
    tasks = cut_rows(layout, lanes, _APPETITE)
    runner = _Runner(program_for(kernel, layout, tasks), shares=min(tasks.total, elements // SHARE))
    launch = in_phases(kernel, layout, tasks, lanes, device, runner.run)
    result_bytes = elements * outcome.dtype.itemsize

    def launch_on_huge_pages(number: float, addresses: Sequence[int]) -> None:
        advise_huge_pages(addresses[0], result_bytes)
        launch(number, addresses)

    return launch_on_huge_pages if outcome.is_row and result_bytes >= LARGE_BYTES else launch


class _Runner:
    """Runs a phase. The second attempt is slow to compile and seldom runs, so it is left out until a row needs it."""

    def __init__(self, program: RowProgram, shares: int) -> None:
        self._pack, self._shares = struct.Struct(f"{_OWN_WORDS + program.words}q").pack, shares
        itemsizes = [] if program.is_along else program.kernel.itemsizes
        self._gatherers = array("q", (gatherer(host(), itemsize) for itemsize in itemsizes))
        self._load(program._replace(retries=False))

    def run(self, words: Sequence[int]) -> bool:
        program, address, run_job = self._loaded
        # The job is new for each call, so the kernel may set a word of it.
        job = self._pack(address, 0, self._gatherers.buffer_info()[0], *words)
        run_job(job)
        needs_retry = job[_RETRY_WORD * 8] != 0
        if needs_retry and not program.retries:
            self._load(program._replace(retries=True))
            self.run(words)
        return needs_retry

    def _load(self, program: RowProgram) -> None:
        worker = _worker(host(), program)
        self._loaded = program, worker.address, worker.runner(self._shares)  # in one step, for other threads


def _lanes(kernel: RowKernel, is_along: bool) -> int:
    """The size of a team: enough lanes for several registers, so that no addition waits for the one before.

    It is the same on every CPU, and so are the results. Columns take twice as many, since each step is a cache miss.
    """
    states = row_outcome_of(kernel).states
    widest = max((dtype.itemsize for state in states for dtype in state), default=8)
    lanes = min(_STATE_BYTES // widest * (1 if is_along else 2), _MAX_LANES)
    return lanes // 2 if any(len(state) >= _MANY_PARTS for state in states) else lanes


@cache
def _worker(machine: Machine, program: RowProgram) -> Worker:
    return Worker(load_function(machine, rows_module(machine, program), "rows"))


def rows_module(machine: Machine, program: RowProgram) -> ir.Module:
    module = ir.Module()
    trace, (words, thread, threads) = define(module, "rows", 3)
    trace.converts_float16 = machine.converts_float16
    job = read_job(program, [load_word(words, _OWN_WORDS + position) for position in range(program.words)])
    team = _Vector(words, _lanes(program.kernel, program.is_along))
    stretch = own_stretch(thread, threads, job.tasks.total, trace.index(1))
    with gradual_underflow(trace, machine), for_range(*stretch) as number:
        if program.is_along:
            trace_task(program, team, job, tile_of(job, number, 1))
        else:
            gatherers = load_word(words, _GATHERERS_WORD)
            with transposed(program, job, tile_of(job, number, team.size), team.size, gatherers) as tile:
                trace_task(program, team, job, tile)
    trace.builder.ret_void()
    return module


class _Vector(Team):
    """What cannot move as one vector goes through a buffer, so one loop serves every other layout."""

    is_vector = True

    def __init__(self, words: Value, lanes: int) -> None:
        self.size, self._words, self._trace = lanes, words, words.trace
        self.member = Value(words.trace, ir.Constant(llvm_type(torch.int32, lanes), list(range(lanes))), torch.int32)

    def load(self, address: Value, stride: Value, count: Value, dtype: torch.dtype, last: Value) -> Element:
        source = Variable(address)
        overhangs = address > last - (self.size - 1) * dtype.itemsize
        with when(overhangs | (stride != dtype.itemsize), likely=False):
            source.value = buffer = self._buffer(dtype)
            store(count.constant(0, torch.uint8, self.size * dtype.itemsize), buffer)
            with for_range(0, smaller(count, self.size)) as lane:
                copy_element(buffer + lane * dtype.itemsize, address + lane * stride, dtype.itemsize)
        return load(source.value, dtype, self.size)

    def load_one(self, address: Value, dtype: torch.dtype) -> Element:
        return load(address, dtype, 1)

    def store(self, element: Element, address: Value, stride: Value, count: Value) -> None:
        dtype = element.dtype
        needs_buffer, buffer = (count < self.size) | (stride != dtype.itemsize), self._buffer(dtype)
        store(element, where(needs_buffer, buffer, address))
        with when(needs_buffer, likely=False), for_range(0, smaller(count, self.size)) as lane:
            copy_element(address + lane * stride, buffer + lane * dtype.itemsize, dtype.itemsize)

    def padded(self, value: Value, count: Value, filler: float) -> Value:
        result = Variable(value)
        with when(count < self.size, likely=False):
            limit = repeated(count.cast("trunc", torch.int32).in_one_lane(), self.size)
            result.value = where(self.member < limit, value, filler)
        return result.value

    def any(self, condition: Value) -> Value:
        return any_lane(condition).in_one_lane()

    def tell_of_retry(self) -> None:
        store_word(self._trace.index(1), self._words, _RETRY_WORD)

    def exchange(self, value: Value, distance: int) -> Value:
        return shuffle(value, value, (lane ^ distance for lane in range(self.size)))

    def _buffer(self, dtype: torch.dtype) -> Value:
        return stack_bytes(self._trace, self.size * dtype.itemsize)
