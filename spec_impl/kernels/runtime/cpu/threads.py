"""Running a compiled worker on several threads.

A worker is a function of a job, which is some 64-bit words as bytes, and of a thread's number and the thread count.
Each thread takes one stretch of the work, as in torch's own loops. So what a core wrote in one call is in that core's
cache for the next, which matters more than balance: handing work out on demand makes a copy up to twice as slow.
"""

import ctypes
import os
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import contextmanager
from functools import cache, partial
from pathlib import Path
from typing import Any

import torch
from llvmlite import ir

from spec_impl.kernels.runtime.machine import Machine, host, load_function
from spec_impl.kernels.trace.control import VOID, WORD, allocate, call_address, define, split_index
from spec_impl.kernels.trace.memory import load_word
from spec_impl.kernels.trace.primitives import larger, smaller
from spec_impl.kernels.trace.value import Trace, Value

SHARE = 32768  # the fewest elements that are worth a thread


def own_stretch(number: Value, count: Value, total: Value, least: Value) -> tuple[Value, Value]:
    """The start and stop of a thread's part of range(total). The last threads may get nothing."""
    length = larger(split_index(total + count - 1, count)[0], least)
    return number * length, smaller((number + 1) * length, total)


@contextmanager
def gradual_underflow(trace: Trace, machine: Machine) -> Iterator[None]:
    """Keep subnormals in this thread for the duration, whatever torch.set_flush_denormal has asked for."""
    builder = trace.builder
    if machine.is_x86:
        flush_bits = 1 << 15 | 1 << 6  # FTZ and DAZ
        slot = allocate(trace, ir.IntType(32))
        trace.call("llvm.x86.sse.stmxcsr", VOID, slot)
        saved = builder.load(slot)
        builder.store(builder.and_(saved, saved.type(~flush_bits)), slot)
        trace.call("llvm.x86.sse.ldmxcsr", VOID, slot)
        yield
        builder.store(saved, slot)
        trace.call("llvm.x86.sse.ldmxcsr", VOID, slot)
    elif machine.triple.startswith(("aarch64", "arm64")):
        flush_bits = 1 << 24  # FZ
        saved = trace.call("llvm.aarch64.get.fpcr", WORD)
        trace.call("llvm.aarch64.set.fpcr", VOID, builder.and_(saved, WORD(~flush_bits)))
        yield
        trace.call("llvm.aarch64.set.fpcr", VOID, saved)
    else:  # torch flushes on no other architecture.
        yield


class Worker:
    def __init__(self, address: int) -> None:
        self.address = address  # which is the first word of each job
        self._call = ctypes.CFUNCTYPE(None, *[ctypes.c_void_p] * 3)(address)  # which releases the GIL

    def runner(self, shares: int) -> Callable[[bytes], None]:
        """A function that runs a job. `shares` is the most threads that the job has work for."""
        return partial(self._run, shares) if shares > 1 else _alone()

    def _run(self, shares: int, job: bytes) -> None:
        threads = torch.get_num_threads()
        if threads == 1:
            self._call(job, 0, 1)
        elif parallel := _openmp_parallel:
            # Always the whole team: OpenMP ends the threads that a smaller one leaves out.
            parallel(_team_member(), job, threads, 0)
        else:
            count = min(threads, shares)
            others = [_pool().submit(self._call, job, number, count) for number in range(1, count)]
            try:
                self._call(job, 0, count)
            finally:  # the job holds addresses, whose memory must outlive it even if this thread is interrupted
                wait(others)


@cache
def _alone() -> Callable[[bytes], None]:
    """Runs any job on the calling thread. ctypes takes far less time over one argument that it need not convert."""
    module = ir.Module()
    trace, (job,) = define(module, "alone", 1)
    call_address(load_word(job), job, trace.index(0), trace.index(1), result=VOID)
    trace.builder.ret_void()
    return ctypes.CFUNCTYPE(None)(load_function(host(), module, "alone"))


@cache
def _torch_library() -> ctypes.CDLL:
    return ctypes.CDLL(str(Path(torch.__file__).parent / "lib" / "libtorch_cpu.so"))


def _find_openmp_parallel() -> Any:
    """The entry to the OpenMP runtime that torch loaded. A pool of our own would compete with its spinning threads."""
    try:
        parallel = _torch_library().GOMP_parallel
    except (OSError, AttributeError):
        return None
    parallel.argtypes = [ctypes.c_void_p, ctypes.c_void_p, ctypes.c_uint, ctypes.c_uint]
    parallel.restype = None
    return parallel


@cache
def _team_member() -> int:
    """What each OpenMP thread runs: it asks for its place in the team, which may be smaller than was asked for."""
    module = ir.Module()
    trace, (job,) = define(module, "member", 1)
    queries = _torch_library().omp_get_thread_num, _torch_library().omp_get_num_threads
    addresses = (trace.index(ctypes.cast(query, ctypes.c_void_p).value or 0) for query in queries)
    number, count = (call_address(address) & 0xFFFFFFFF for address in addresses)  # each returns a C int
    call_address(load_word(job), job, number, count, result=VOID)
    trace.builder.ret_void()
    return load_function(host(), module, "member")


@cache
def _pool() -> ThreadPoolExecutor:
    return ThreadPoolExecutor(os.cpu_count(), thread_name_prefix="spec_impl")


def _forget_threads() -> None:
    """A forked child has none of its parent's threads, and OpenMP would wait for them for ever."""
    global _openmp_parallel
    _openmp_parallel = None
    _pool.cache_clear()


_openmp_parallel = _find_openmp_parallel()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_forget_threads)
