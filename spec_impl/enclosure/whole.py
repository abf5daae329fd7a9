"""Encloses a formula's results or gradients, all at once."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor

from spec_impl.allowances import NOTHING, Allowed
from spec_impl.enclosure.hardware import ALLOWED
from spec_impl.enclosure.running import copies_of
from spec_impl.enclosure.tracing import MOST_ELEMENTS, Steps


@dataclass(frozen=True)
class Enclosure:
    """One output of a formula. An infinite radius permits anything, and an infinity with a radius of 0 is exact."""

    dtype: torch.dtype  # that the output has when the formula runs
    value: Tensor  # float64, or the exact integers or bools
    radius: Tensor  # float64 and never NaN, with the last rounding in it

    def outside(self, found: Tensor, radii: float) -> Tensor:
        """Returns where `found` is further from the value than that many radii."""
        if not self.dtype.is_floating_point:
            is_near = (found.double() - self.value.double()).abs() <= self.radius.where(self.radius >= 1, torch.inf)
            return (found != self.value) & ((self.radius == 0) | ~is_near)
        excess = found.to(torch.float64, copy=True).sub_(self.value).abs_().sub_(self.radius, alpha=radii)
        if not excess.numel() or excess.max() <= 0:
            return torch.zeros_like(found, dtype=torch.bool)
        return ~((excess <= 0) | (found.double() == self.value) | self.radius.isinf())


def enclose(
    function: Callable[..., Any],
    operands: Sequence[Tensor | None],
    most_elements: int = MOST_ELEMENTS,
    allow: Allowed = NOTHING,
) -> list[Enclosure]:
    """Returns an enclosure for each output of `function(*operands)`.

    `allow` names allowances of RFC 38, or one of the narrow accumulators in `hardware`.
    """
    return _enclosed(lambda steps: steps.follow(function, copies_of(operands)), most_elements, allow)


def enclose_gradients(
    function: Callable[..., Any],
    operands: Sequence[Tensor | None],
    wanted: Sequence[int],
    dout: Tensor,
    through: int = 0,
    allow: Allowed = NOTHING,
) -> list[Enclosure]:
    """Returns enclosures of the gradients of output number `through`, for the operands at the positions `wanted`.

    The other outputs get zeros, as they do in a fused backward pass, where 0·∞ then gives NaN.
    """

    def gradients(steps: Steps) -> list[Tensor]:
        steps.is_for_gradients = True
        copies = copies_of(operands)
        leaves = [copies[position].requires_grad_() for position in wanted]
        found: Sequence[Tensor | None] = [None] * len(leaves)
        with torch.enable_grad():
            outputs = steps.follow(function, copies)
            steps.start_backward(outputs)
            if outputs[through].requires_grad:
                with steps:
                    douts = [dout if at == through else torch.zeros_like(item) for at, item in enumerate(outputs)]
                    seed = _Seed.apply(douts, *outputs)  # type: ignore[no-untyped-call]
                    found = torch.autograd.grad(seed, leaves, allow_unused=True)
        return [torch.zeros_like(leaf) if item is None else item for leaf, item in zip(leaves, found, strict=True)]

    return _enclosed(gradients, MOST_ELEMENTS, allow)


def to_tensor(array: Any, dtype_name: str) -> Tensor:
    """Returns a copy of a NumPy array as a tensor. For a dtype that NumPy lacks, the array holds the bits."""
    return torch.from_numpy(np.array(array, order="C")).view(getattr(torch, dtype_name))


class _Seed(torch.autograd.Function):
    """A scalar whose gradients are `douts`. Given those directly, autograd imports sympy to check their shapes."""

    @staticmethod
    def forward(context: Any, douts: list[Tensor], *outputs: Tensor) -> Tensor:
        context.douts = douts
        return torch.zeros(())

    @staticmethod
    def backward(context: Any, _: Tensor) -> tuple[Tensor | None, ...]:
        return None, *context.douts


def _enclosed(run: Callable[[Steps], list[Tensor]], most_elements: int, allow: Allowed) -> list[Enclosure]:
    before = ALLOWED.set(allow)
    try:
        return _with_doubtful_places(run, most_elements)
    finally:
        ALLOWED.reset(before)


def _with_doubtful_places(run: Callable[[Steps], list[Tensor]], most_elements: int) -> list[Enclosure]:
    def enclosures(steps: Steps) -> list[Enclosure]:
        with torch.no_grad():
            return [_enclosure(steps, output) for output in run(steps)]

    steps = Steps(most_elements)
    found = enclosures(steps)
    if not steps.has_doubtful_places:
        return found
    # A mask that selects elements is unsure, as in routing to experts. Try it at its fullest and at its emptiest.
    try:
        most, fewest = (enclosures(Steps(most_elements, doubtful)) for doubtful in (True, False))
    except (RuntimeError, IndexError, ValueError):  # the formula relies on how many there are
        return found
    return list(map(_agreed, found, most, fewest))


def _agreed(unsure: Enclosure, most: Enclosure, fewest: Enclosure) -> Enclosure:
    """Returns a bound only for the elements that the doubtful places do not change."""
    if not unsure.value.shape == most.value.shape == fewest.value.shape:
        return unsure
    # The two differ in float64's own rounding, which is that much finer than the radius.
    noise = min(2.0**-50 / torch.finfo(most.dtype).eps, 1) if most.dtype.is_floating_point else 0
    is_changed = most.outside(fewest.value, noise)
    return Enclosure(
        unsure.dtype, unsure.value, torch.maximum(most.radius, fewest.radius).masked_fill(is_changed, torch.inf)
    )


def _enclosure(steps: Steps, output: Tensor) -> Enclosure:
    interval = steps.read(output.detach())
    radius = torch.full_like(interval.radii, torch.inf) if steps.has_guessed else interval.radii
    return Enclosure(output.dtype, interval.value, radius)
