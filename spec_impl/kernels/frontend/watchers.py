"""Whether anything in torch needs to see a call. torch has no public way to ask most of this."""

from collections.abc import Sequence

import torch
from torch import Tensor
from torch.autograd import forward_ad
from torch.compiler import is_dynamo_compiling

from spec_impl.kernels.private import (
    count_dispatch_modes,
    has_function_mode,
    has_storage,
    in_forward_mode,
    is_tracing,
    is_transformed,
)
from spec_impl.kernels.runtime.launch import in_memory

PLAIN_TYPES = (Tensor, torch.nn.Parameter)


def is_intercepted() -> bool:
    """Whether a transform, a mode or torch.jit.trace stands between this thread and its kernels."""
    return is_transformed() or count_dispatch_modes() > 0 or has_function_mode() or is_tracing()


def is_plain(tensors: Sequence[Tensor]) -> bool:
    """Whether a kernel may go straight to their memory."""
    for x in tensors:
        if type(x) not in PLAIN_TYPES or not has_storage(x):
            return False
    return not is_intercepted()


def check_memory(name: str, *tensors: Tensor) -> None:
    """For tensors that torch is about to read. It would crash on one whose storage has been resized to too little."""
    if not is_dynamo_compiling() and is_plain(tensors):
        for x in tensors:
            in_memory(name, x)


def is_tracked(tensors: Sequence[Tensor]) -> bool:
    """Whether reverse or forward mode is following any of them."""
    if torch.is_grad_enabled():
        for x in tensors:
            if x.requires_grad:
                return True
    return has_tangent(tensors)


def has_tangent(tensors: Sequence[Tensor]) -> bool:
    """Whether forward mode is following any of them."""
    return in_forward_mode() and any(forward_ad.unpack_dual(x).tangent is not None for x in tensors)  # type: ignore[no-untyped-call]
