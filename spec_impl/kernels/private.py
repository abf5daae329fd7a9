"""The private parts of torch that make a call quick. A release that lacks one costs speed, and nothing else.

Each stand-in gives the cautious answer, which sends the call through torch's dispatcher.
"""

from collections.abc import Callable
from functools import partial
from operator import attrgetter
from typing import Any

import torch
from torch import Tensor
from torch.autograd import forward_ad
from torch.autograd.graph import increment_version


def _found(path: str, otherwise: Any) -> Any:
    try:
        return attrgetter(path)(torch)
    except AttributeError:
        return otherwise


def _perhaps() -> bool:
    return True


def _empty_strided(shape: tuple[int, ...], strides: tuple[int, ...], dtype: torch.dtype) -> Tensor:
    return torch.empty_strided(shape, strides, dtype=dtype, device="cpu")


def _current_stream(index: int) -> int:
    return torch.cuda.current_stream(index).cuda_stream


is_transformed: Callable[[], bool] = _found("_C._are_functorch_transforms_active", _perhaps)
count_dispatch_modes: Callable[[], int] = _found("_C._len_torch_dispatch_stack", _perhaps)
has_function_mode: Callable[[], bool] = _found("_C._is_torch_function_mode_enabled", _perhaps)
# A torch without torch.jit.trace never traces.
is_tracing: Callable[[], bool] = _found("_C._is_tracing", _perhaps if _found("jit.trace", None) else bool)
has_storage: Callable[[Tensor], bool] = _found("_C._has_storage", lambda tensor: False)
# Inductor's way, which skips the dispatcher and takes half as long.
empty_on_cpu: Callable[..., Tensor] = _found("_C._dynamo.guards._empty_strided_cpu", _empty_strided)
increment_versions: Callable[[tuple[Tensor, ...]], None] = _found("_C._increment_version", increment_version)
# The handle of this thread's stream on a GPU, as Inductor gets it, with no Stream object.
current_stream: Callable[[int], int] = _found("_C._cuda_getCurrentRawStream", _current_stream)
_current_gpu: Callable[[], int] = _found("_C._cuda_getDevice", torch.cuda.current_device)
_empty_on_current_gpu: Callable[..., Tensor] | None = _found("_C._dynamo.guards._empty_strided_cuda", None)
_BelowAutograd = _found("_C._AutoDispatchBelowAutograd", None)


def cuda_allocator(
    shape: tuple[int, ...], strides: tuple[int, ...], dtype: torch.dtype, device: torch.device
) -> Callable[[], Tensor]:
    """A function that allocates such a tensor. Inductor's quick way serves only the thread's current GPU."""
    public = partial(torch.empty_strided, shape, strides, dtype=dtype, device=device)
    quick, index = _empty_on_current_gpu, device.index
    if quick is None:
        return public
    return lambda: quick(shape, strides, dtype) if _current_gpu() == index else public()


def in_forward_mode() -> bool:
    return getattr(forward_ad, "_current_level", 0) >= 0


def below_autograd(operator: Callable[..., Tensor], *arguments: Any) -> Tensor:
    """Call an operator of the dispatcher without its autograd kernel."""
    if _BelowAutograd:
        with _BelowAutograd():
            return operator(*arguments)
    with torch.inference_mode():
        result = operator(*arguments)
    return result.clone()
