"""A stand-in for the CUDA driver that keeps its rules, and runs a kernel's own IR on the host, thread by thread."""

import re
import threading
from functools import cache
from types import SimpleNamespace

from cuda.bindings import driver
from kernels.simulated_grid import simulator

from spec_impl.kernels.runtime import machine

OK = driver.CUresult.CUDA_SUCCESS
_FIRST_CONTEXT = 500  # the handle of the first device's

_ir_of_ptx = {}


def recording_assembly(target, module):
    """Compile to PTX as usual, and remember the IR behind it."""
    ptx = machine.assembly(target, module)
    _ir_of_ptx[ptx] = str(module)
    return ptx


@cache
def _simulator(ptx):
    return simulator(_ir_of_ptx[ptx], parameters=len(re.findall(r"\.param \.[ub]64", ptx)))


class FakeDriver:
    def __init__(self):
        self.initialised = False
        self.modules, self.launches, self.pushes = [], [], 0
        self._local = threading.local()

    @property
    def contexts(self):
        """This thread's stack of contexts."""
        return vars(self._local).setdefault("contexts", [])

    @property
    def _device(self):
        return int(self.contexts[-1]) - _FIRST_CONTEXT

    def cuInit(self, flags):
        self.initialised = flags == 0
        return (OK,)

    def cuDeviceGet(self, ordinal):
        if not self.initialised:
            return driver.CUresult.CUDA_ERROR_NOT_INITIALIZED, None
        return OK, driver.CUdevice(ordinal or 0)

    def cuDevicePrimaryCtxRetain(self, device):
        return OK, driver.CUcontext(_FIRST_CONTEXT + int(device))

    def cuCtxGetCurrent(self):
        return OK, driver.CUcontext(int(self.contexts[-1]) if self.contexts else 0)

    def cuCtxPushCurrent(self, context):
        self.contexts.append(context)
        self.pushes += 1
        return (OK,)

    def cuCtxPopCurrent(self):
        return OK, self.contexts.pop()

    def cuModuleLoadData(self, image):
        if not self.contexts:
            return driver.CUresult.CUDA_ERROR_INVALID_CONTEXT, None
        if not image.endswith(b"\0"):
            return driver.CUresult.CUDA_ERROR_INVALID_IMAGE, None
        self.modules.append(SimpleNamespace(ptx=image[:-1].decode(), device=self._device))
        return OK, self.modules[-1]

    def cuModuleGetFunction(self, module, name):
        if f".entry {name.decode()}(" not in module.ptx:
            return driver.CUresult.CUDA_ERROR_NOT_FOUND, None
        return OK, module

    def cuLaunchKernel(self, function, gx, gy, gz, bx, by, bz, shared_bytes, stream, parameters, extra):
        if not self.contexts or self._device != function.device:
            return (driver.CUresult.CUDA_ERROR_INVALID_HANDLE,)
        if not (0 < gx < 2**31 and 0 < bx <= 1024 and gy == gz == by == bz == 1 and shared_bytes == extra == 0):
            return (driver.CUresult.CUDA_ERROR_INVALID_VALUE,)
        self.launches.append(SimpleNamespace(device=function.device, stream=int(stream), blocks=gx))
        if _simulator(function.ptx)(parameters, gx, bx):
            return (driver.CUresult.CUDA_ERROR_ILLEGAL_INSTRUCTION,)
        return (OK,)
