"""Checks for operators whose operands each have a role, and so are not promoted. torch.compile traces all this."""

from collections.abc import Sequence

import torch
from torch import Tensor

from spec_impl.kernels.frontend.operands import check_dtype, check_storage
from spec_impl.kernels.frontend.watchers import check_memory


def check_arrays(name: str, **operands: tuple[Tensor, Sequence[torch.dtype]]) -> None:
    """Each operand, given with the dtypes that it may have, must be a dense tensor on the device of the first."""
    tensors = [tensor for tensor, _ in operands.values()]
    for parameter, (tensor, accepted) in operands.items():
        if not isinstance(tensor, Tensor):
            raise TypeError(f"{name}: {parameter} must be a tensor, but got {type(tensor).__name__}")
        check_storage(name, tensor)
        check_dtype(f"{name}: {parameter}", tensor.dtype, accepted)
        if tensor.device != tensors[0].device:
            raise RuntimeError(
                f"{name}: expected all tensors on the same device, but got {tensors[0].device} and {tensor.device}"
            )
    check_memory(name, *tensors)


def check_broadcasts_to(name: str, parameter: str, tensor: Tensor, shape: Sequence[int]) -> None:
    sizes = zip(reversed(tensor.shape), reversed(shape), strict=False)
    if tensor.dim() > len(shape) or any(own != 1 and own != size for own, size in sizes):
        raise RuntimeError(f"{name}: {parameter} must broadcast to {tuple(shape)}, but has shape {tuple(tensor.shape)}")
