"""A torch back end in Python, on the PrivateUse1 device. Its tensors keep their values in tensors on the CPU."""

import torch
from torch.utils._pytree import tree_map
from torch.utils.backend_registration import _setup_privateuseone_for_python_backend

_setup_privateuseone_for_python_backend("toy")
aten = torch.ops.aten
_LIBRARY = torch.library.Library("aten", "IMPL")


class ToyTensor(torch.Tensor):
    @staticmethod
    def __new__(cls, values):
        tensor = torch._C._acc.create_empty_tensor(values.shape, values.dtype)
        tensor.__class__ = cls
        tensor.values = values
        return tensor

    __torch_function__ = torch._C._disabled_torch_function_impl


def _empty(size, *_, dtype=None, **__):
    return ToyTensor(torch.empty(size, dtype=dtype))


def _copy(source, destination, non_blocking=False):
    _values(destination).copy_(_values(source))
    return destination


def _values(tensor):
    return tensor.values if isinstance(tensor, ToyTensor) else tensor


def _kernel(operator, function):
    _LIBRARY.impl(operator, lambda *given: function(*tree_map(_values, given)), "PrivateUse1")


_LIBRARY.impl("empty.memory_format", _empty, "PrivateUse1")
_LIBRARY.impl("empty_strided", _empty, "PrivateUse1")
_LIBRARY.impl("_copy_from", _copy, "PrivateUse1")
_kernel("floor", lambda x: ToyTensor(x.floor()))
_kernel("ceil", lambda x: x.ceil())  # falls back to the CPU, and leaves the result there
_kernel("trunc", lambda x: ToyTensor(x.floor()))
