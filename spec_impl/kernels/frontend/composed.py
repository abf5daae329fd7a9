"""Operators that are composed of torch's own, behind one node of the dispatcher.

torch's derivatives would add in 16 bits, or at whatever precision is set when they run. So each has its own.
"""

import cmath
from abc import abstractmethod
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, nullcontext
from typing import Any

import torch
from torch import Tensor

from spec_impl.kernels.frontend.dispatch import DispatchedOp, Setting
from spec_impl.kernels.frontend.elementwise import round_to
from spec_impl.kernels.runtime.launch import in_memory

# Terms that exceed the dtype's range by more than this leave rounding errors that exceed it too.
_HEADROOM = 2.0**64


class ComposedOp(DispatchedOp[Setting]):
    """Its result is contiguous, and has the dtype of the first operand."""

    def __init__(
        self, name: str, parameters: Sequence[str], suffix: str = "", differentiable: bool = True, waits: bool = False
    ) -> None:
        """`name` is for messages. `suffix` tells apart, in the dispatcher, the parts of one operator."""
        self.name = name
        super().__init__(name + suffix, parameters, differentiable, waits)

    @abstractmethod
    def evaluate(self, setting: Setting, /, *operands: Tensor) -> Tensor:
        """The result, in any layout, for tensors whose memory holds their values."""

    @abstractmethod
    def result_shape(self, setting: Setting, /, *operands: Tensor) -> Sequence[int]:
        """Sizes may be symbolic."""

    def allocate(self, setting: Setting, /, *operands: Tensor) -> Tensor:
        return operands[0].new_empty(self.result_shape(setting, *operands))

    def compute(self, setting: Setting, /, *operands: Tensor) -> Tensor:
        if operands[0].is_meta:
            return self.allocate(setting, *operands)
        with without_autocast(operands[0]):
            result = self.evaluate(setting, *[_resolved(in_memory(self.name, x)) for x in operands])
        if result.storage_offset() or not result.is_contiguous():
            return result.clone(memory_format=torch.contiguous_format)
        return result.detach()  # autograd would forbid the caller to change a view in place


def _resolved(x: Tensor) -> Tensor:
    return x.resolve_conj().resolve_neg() if x.is_conj() or x.is_neg() else x


def without_autocast(x: Tensor) -> AbstractContextManager[Any]:
    kind = "cpu" if x.is_cpu else "cuda"
    return torch.autocast(kind, enabled=False) if torch.is_autocast_enabled(kind) else nullcontext()


def in_dtype(dtype: torch.dtype, x: Tensor) -> Tensor:
    """x, rounded once, or x itself if it has that dtype."""
    return x if x.dtype == dtype else round_to(dtype, x)


def is_known_finite(x: Tensor) -> bool:
    """Whether the sum of x is finite, and so is every element. It is False on a GPU, for which the host would wait."""
    return x.is_cpu and cmath.isfinite(x.sum().item())


def summed_in_range(sums_of: Callable[..., Tensor], *terms: Tensor) -> Tensor:
    """A linear function of real tensors. Where a partial sum overflows, the result comes from scaled terms."""
    sums = sums_of(*terms)
    if sums.dtype != terms[0].dtype or is_known_finite(sums):  # a wider dtype has room
        return sums
    again = sums_of(*(x / _HEADROOM for x in terms)) * _HEADROOM
    return torch.where(sums.isfinite() | again.isnan(), sums, again)
