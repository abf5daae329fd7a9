"""The private parts of torch that make a call quick. A release that lacks one costs speed, and nothing else.

Each stand-in gives the cautious answer, which sends the call through torch's dispatcher.
"""

from collections.abc import Callable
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


is_transformed: Callable[[], bool] = _found("_C._are_functorch_transforms_active", _perhaps)
count_dispatch_modes: Callable[[], int] = _found("_C._len_torch_dispatch_stack", _perhaps)
has_function_mode: Callable[[], bool] = _found("_C._is_torch_function_mode_enabled", _perhaps)
# A torch without torch.jit.trace never traces.
is_tracing: Callable[[], bool] = _found("_C._is_tracing", _perhaps if _found("jit.trace", None) else bool)
has_storage: Callable[[Tensor], bool] = _found("_C._has_storage", lambda tensor: False)
# Inductor's way, which skips the dispatcher and takes half as long.
empty_on_cpu: Callable[..., Tensor] = _found("_C._dynamo.guards._empty_strided_cpu", _empty_strided)
increment_versions: Callable[[tuple[Tensor, ...]], None] = _found("_C._increment_version", increment_version)
_BelowAutograd = _found("_C._AutoDispatchBelowAutograd", None)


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
