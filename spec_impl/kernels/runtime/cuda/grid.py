"""What every GPU kernel has in common: its target, its entry point and its share of the indices."""

from contextlib import AbstractContextManager

import torch
from llvmlite import ir

from spec_impl.kernels.runtime.layout import ceil_divide
from spec_impl.kernels.runtime.machine import Machine
from spec_impl.kernels.trace.control import define, for_range
from spec_impl.kernels.trace.value import Trace, Value

# The driver compiles this PTX for any later GPU.
GPU = Machine("nvptx64-nvidia-cuda", "sm_70", "+ptx78")
ENTRY = "opspec"
THREADS_PER_BLOCK = 256
_MAX_BLOCKS = 1 << 16
_GLOBAL_MEMORY = 1


def define_entry(module: ir.Module, parameters: int) -> tuple[Trace, list[Value]]:
    trace, arguments = define(module, ENTRY, parameters)
    trace.builder.function.calling_convention = "ptx_kernel"
    trace.address_space = _GLOBAL_MEMORY
    return trace, arguments


def own_indices(total: Value) -> AbstractContextManager[Value]:
    """Trace a loop over this thread's part of range(total). It strides by the grid, so any grid covers them all."""
    trace = total.trace

    def register(name: str) -> Value:
        number = trace.call(f"llvm.nvvm.read.ptx.sreg.{name}.x", ir.IntType(32))
        return Value(trace, number, torch.int32).cast("zext", torch.int64)

    thread, block, threads, blocks = map(register, ("tid", "ctaid", "ntid", "nctaid"))
    return for_range(block * threads + thread, total, blocks * threads)


def blocks_for(total: int) -> int:
    return min(ceil_divide(total, THREADS_PER_BLOCK), _MAX_BLOCKS)
