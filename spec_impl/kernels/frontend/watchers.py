"""Whether anything in torch needs to see a call. torch has no public way to ask most of this."""

from collections.abc import Sequence

import torch
from torch import Tensor
from torch._C import (
    _are_functorch_transforms_active,
    _has_storage,
    _is_torch_function_mode_enabled,
    _is_tracing,
    _len_torch_dispatch_stack,
)
from torch.autograd import forward_ad

PLAIN_TYPES = (Tensor, torch.nn.Parameter)


def is_transformed() -> bool:
    """Whether the call is inside torch.vmap or another transform of torch.func."""
    return _are_functorch_transforms_active()


def is_intercepted() -> bool:
    """Whether a transform, a mode or torch.jit.trace stands between this thread and its kernels."""
    return bool(
        _are_functorch_transforms_active()
        or _len_torch_dispatch_stack()
        or _is_torch_function_mode_enabled()
        or _is_tracing()
    )


def is_plain(tensors: Sequence[Tensor]) -> bool:
    """Whether a kernel may go straight to their memory."""
    for x in tensors:
        if type(x) not in PLAIN_TYPES or not _has_storage(x):
            return False
    return not is_intercepted()


def in_forward_mode() -> bool:
    return forward_ad._current_level >= 0


def is_tracked(tensors: Sequence[Tensor]) -> bool:
    """Whether reverse or forward mode is following any of them."""
    if torch.is_grad_enabled() and any(x.requires_grad for x in tensors):
        return True
    return has_tangent(tensors)


def has_tangent(tensors: Sequence[Tensor]) -> bool:
    """Whether forward mode is following any of them."""
    return in_forward_mode() and any(forward_ad.unpack_dual(x).tangent is not None for x in tensors)  # type: ignore[no-untyped-call]
