"""Loading and launching PTX through the CUDA driver."""

import struct
from array import array
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import cache
from typing import Any

import torch
from llvmlite import ir

from spec_impl.kernels.private import current_stream
from spec_impl.kernels.runtime.cuda.grid import ENTRY, GPU, THREADS_PER_BLOCK, blocks_for
from spec_impl.kernels.runtime.machine import assembly

Queue = Callable[..., None]  # takes the words that change from call to call


class Program:
    """A GPU kernel whose parameters are all 64-bit words. It is loaded onto each device that needs it."""

    def __init__(self, module: ir.Module) -> None:
        self._ptx = assembly(GPU, module).encode() + b"\0"
        self._words = len(module.get_global(ENTRY).args)
        self._functions: dict[int, Any] = {}

    def prepare(self, device: torch.device, total: int, constants: Sequence[int] = ()) -> Queue:
        """Returns a function that queues threads for `total` indices on the device's current stream, and does not wait.

        The kernel gets that function's arguments, and then the constants.
        """
        index, blocks, changing = device.index, blocks_for(total), self._words - len(constants)
        function, context = self._function(index), int(_primary_context(index))
        current_context, launch = _api().cuCtxGetCurrent, _api().cuLaunchKernel
        pack_into = struct.Struct(f"{changing}q").pack_into
        # The driver has copied the words when it returns, so they can be used again. But another thread may
        # launch in the meantime, so each call takes a set for itself.
        spare: list[_Parameters] = []

        def queue(*arguments: int) -> None:
            status, current = current_context()
            if status or int(current) != context:
                with _primary_context_current(index):
                    queue_in_context(arguments)
            else:
                queue_in_context(arguments)

        def queue_in_context(arguments: Sequence[int]) -> None:
            try:
                parameters = spare.pop()
            except IndexError:
                parameters = _Parameters([0] * changing + list(constants))
            pack_into(parameters.words, 0, *arguments)
            stream, shared_bytes, extra = current_stream(index), 0, 0
            (status,) = launch(
                function, blocks, 1, 1, THREADS_PER_BLOCK, 1, 1, shared_bytes, stream, parameters.address, extra
            )
            spare.append(parameters)
            if status:
                raise _error("cuLaunchKernel", status)

        return queue

    def _function(self, index: int) -> Any:
        if index not in self._functions:
            with _primary_context_current(index):
                module = _call("cuModuleLoadData", self._ptx)
                self._functions[index] = _call("cuModuleGetFunction", module, ENTRY.encode())
        return self._functions[index]


class _Parameters:
    """A launch's words. The driver takes the address of an array that has the address of each."""

    def __init__(self, words: Sequence[int]) -> None:
        self.words = array("q", words)
        first = self.words.buffer_info()[0]
        self._pointers = array("Q", range(first, first + 8 * len(words), 8))
        self.address = self._pointers.buffer_info()[0]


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
    if status:
        raise _error(name, status)
    return results[0] if results else None


def _error(name: str, status: Any) -> RuntimeError:
    """A status is an integer with a name, and success is 0."""
    return RuntimeError(f"CUDA error: {name} returned {status.name}")


@cache
def _api() -> Any:
    # Imported late: a CPU user should not wait for it, and macOS has no such package.
    from cuda.bindings import driver

    return driver
