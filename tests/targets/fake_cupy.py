"""A stand-in for CuPy on the CPU, with the signatures of CuPy 14. Once `break_device` has run, nothing works."""

import types

import numpy as np

__version__ = "14.0.0"
bool, int8, int16, int32, int64, float32 = map(np.dtype, ("bool", "int8", "int16", "int32", "int64", "float32"))
_state = types.SimpleNamespace(device=0, fault=None)


def break_device(error):
    _state.fault = error
    raise error


def _host(value):
    if _state.fault:
        raise _state.fault
    return value.values if isinstance(value, ndarray) else value


class ndarray:
    """NumPy cannot read it, as it cannot read a GPU's memory."""

    def __init__(self, values):
        self.values, self.device = np.asarray(_host(values)), f"<CUDA Device {_state.device}>"
        self.dtype, self.shape = self.values.dtype, self.values.shape


class Device:
    def __init__(self, device=None):
        self.id = device

    def use(self):
        if self.id > 1:
            raise RuntimeError("cudaErrorInvalidDevice: invalid device ordinal")
        _state.device = self.id


cuda = types.SimpleNamespace(Device=Device)


def asarray(a, dtype=None, order=None, *, copy=None, blocking=False):
    return ndarray(a)


def asnumpy(a, stream=None, order="C", out=None, *, blocking=True):
    return np.array(_host(a))


def sign(x):
    return ndarray(np.sign(_host(x)))


def clip(a, a_min, a_max, out=None):
    return ndarray(np.clip(_host(a), _host(a_min), _host(a_max)))


def var(a, axis=None, dtype=None, out=None, ddof=0, keepdims=False):
    return ndarray(np.var(_host(a), axis, dtype, out, ddof, keepdims))
