"""Loading and launching PTX through the CUDA driver."""

from array import array
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cache
from typing import Any

import torch
from llvmlite import ir

from spec_impl.kernels.runtime.cuda.grid import ENTRY, GPU, THREADS_PER_BLOCK, blocks_for
from spec_impl.kernels.runtime.machine import assembly


class Program:
    """A GPU kernel whose parameters are all 64-bit words. It is loaded onto each device at its first launch there."""

    def __init__(self, module: ir.Module) -> None:
        self._ptx = assembly(GPU, module).encode() + b"\0"
        self._functions: dict[int, Any] = {}

    def launch(self, device: torch.device, total: int, arguments: Sequence[int]) -> None:
        """Queue enough threads for `total` indices on the device's current stream, without waiting for them."""
        words = array("q", arguments)
        first = words.buffer_info()[0]
        pointers = array("Q", range(first, first + 8 * len(words), 8))  # the driver copies the words before it returns
        stream = _api().CUstream(torch.cuda.current_stream(device).cuda_stream)
        grid, block, shared_bytes, extra = (blocks_for(total), 1, 1), (THREADS_PER_BLOCK, 1, 1), 0, 0
        with _primary_context_current(device.index):
            function = self._function(device.index)
            _call("cuLaunchKernel", function, *grid, *block, shared_bytes, stream, pointers.buffer_info()[0], extra)

    def _function(self, index: int) -> Any:
        if index not in self._functions:
            module = _call("cuModuleLoadData", self._ptx)
            self._functions[index] = _call("cuModuleGetFunction", module, ENTRY.encode())
        return self._functions[index]


@contextmanager
def _primary_context_current(index: int) -> Iterator[None]:
    """Enter the context that torch uses for a device. This thread may have another device's, or (in autograd) none."""
    _call("cuCtxPushCurrent", _primary_context(index))
    try:
        yield
    finally:
        _call("cuCtxPopCurrent")


@cache
def _primary_context(index: int) -> Any:
    _call("cuInit", 0)
    return _call("cuDevicePrimaryCtxRetain", _call("cuDeviceGet", index))


def _call(name: str, *arguments: Any) -> Any:
    status, *results = getattr(_api(), name)(*arguments)
    if status != _api().CUresult.CUDA_SUCCESS:
        raise RuntimeError(f"CUDA error: {name} returned {status.name}")
    return results[0] if results else None


@cache
def _api() -> Any:
    # Imported late: a CPU user should not wait for it, and macOS has no such package.
    from cuda.bindings import driver

    return driver
