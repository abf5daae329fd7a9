"""RFC 30: how far from a formula's value a correct kernel may be.

The formula is any function of torch tensors. It runs once, and each of its steps is repeated in float64 with a radius
beside each element. `tracing` follows the steps. Their rules are in `elementwise`, `sums` and `choices`, and
`composites` has the steps that are written in terms of others.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from types import MappingProxyType
from typing import Any

import torch
from torch import Tensor

from spec_impl.enclosure.constants import Comparisons
from spec_impl.enclosure.intervals import TooLargeError, UnknownStepError
from spec_impl.enclosure.tracing import Steps

__all__ = [
    "Enclosure",
    "TooLargeError",
    "UnknownStepError",
    "compared_constants",
    "enclose",
    "enclose_gradients",
    "to_tensor",
]


@dataclass(frozen=True)
class Enclosure:
    """One output of a formula. An infinite radius permits anything, and an infinity with a radius of 0 is exact."""

    dtype: torch.dtype  # that the output has when the formula runs
    value: Tensor  # float64, or the exact integers or bools
    radius: Tensor  # float64 and never NaN, with the last rounding in it


def enclose(
    function: Callable[..., Any],
    operands: Sequence[Tensor | None],
    keywords: Mapping[str, object] = MappingProxyType({}),
) -> list[Enclosure]:
    """Returns an enclosure for each output of `function(*operands, **keywords)`."""
    steps, copies = Steps(), _copies(operands)
    with torch.no_grad(), steps:
        outputs = _outputs(steps.follow(function, copies, keywords))
    return [_enclosure(steps, output) for output in outputs]


def enclose_gradients(
    function: Callable[..., Any],
    operands: Sequence[Tensor | None],
    keywords: Mapping[str, object],
    wanted: Sequence[int],
    dout: Tensor,
    through: int = 0,
) -> list[Enclosure]:
    """Returns enclosures of the gradients of output number `through`, for the operands at the positions `wanted`."""
    steps, copies = Steps(), _copies(operands)
    leaves = [copies[position].requires_grad_() for position in wanted]
    with torch.enable_grad(), steps:
        outputs = _outputs(steps.follow(function, copies, keywords))
        steps.is_backward = True
        for output in outputs:
            steps.read_as_stored(output)
        gradients: Sequence[Tensor | None] = [None] * len(leaves)
        if outputs[through].requires_grad:
            seed = _Seed.apply(outputs[through], dout)  # type: ignore[no-untyped-call]
            gradients = torch.autograd.grad(seed, leaves, allow_unused=True)
    return [
        _enclosure(steps, torch.zeros_like(leaf) if gradient is None else gradient)
        for leaf, gradient in zip(leaves, gradients, strict=True)
    ]


def compared_constants(function: Callable[..., Any], operands: Sequence[Tensor | None]) -> set[float | int]:
    """Returns the numbers with which `function(*operands)` compares its data, or at which it clamps them."""
    copies = _copies(operands)
    with torch.no_grad(), (steps := Comparisons(copies)):
        steps.follow(function, copies, {})
    return steps.constants


def to_tensor(array: Any, dtype_name: str) -> Tensor:
    """Returns a copy of a NumPy array as a tensor. For a dtype that NumPy lacks, the array holds the bits."""
    return torch.from_numpy(array.copy()).view(getattr(torch, dtype_name))


class _Seed(torch.autograd.Function):
    """A scalar whose gradient is `dout`. Given `dout` directly, autograd imports sympy to check its shape."""

    @staticmethod
    def forward(context: Any, output: Tensor, dout: Tensor) -> Tensor:
        context.dout = dout
        return torch.zeros(())

    @staticmethod
    def backward(context: Any, _: Tensor) -> tuple[Tensor, None]:
        return context.dout, None


def _copies(operands: Sequence[Tensor | None]) -> list[Any]:
    return [None if operand is None else operand.detach().clone() for operand in operands]


def _outputs(result: Tensor | Sequence[Tensor]) -> list[Tensor]:
    return [result] if isinstance(result, Tensor) else list(result)


def _enclosure(steps: Steps, output: Tensor) -> Enclosure:
    interval = steps.read(output.detach())
    radius = torch.full_like(interval.radii, torch.inf) if steps.has_guessed else interval.radii
    return Enclosure(output.dtype, interval.value, radius)
