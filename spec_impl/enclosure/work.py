"""How much work it takes to enclose a formula. It is counted and not timed, so every machine makes the same calls."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import torch
from torch import Tensor

from spec_impl.enclosure.choices import each
from spec_impl.enclosure.tracing import Steps

_PRODUCTS_FOR_AN_ELEMENT = 64  # a matrix product takes that many in the time of one element of another step


class Work(NamedTuple):
    steps: int
    elements: int  # in the largest tensor of each step


def work_of(function: Callable[..., Any], operands: Sequence[Tensor | None]) -> Work:
    counter = _Counter()
    with torch.no_grad():
        counter.follow(function, operands)
    return Work(counter.steps, counter.elements)


class _Counter(Steps):  # type: ignore[no-untyped-call]
    steps = elements = 0

    def __torch_dispatch__(self, func: Any, types: Any, args: Sequence[Any] = (), kwargs: Any = None) -> Any:
        result, name = super().__torch_dispatch__(func, types, args, kwargs), func.overloadpacket.__name__
        if not func.is_view:
            sizes: list[int] = [0]
            each([args, result], lambda tensor: sizes.append(tensor.numel()), Tensor)
            self.steps += 1
            self.elements += max(sizes)
            if name.endswith("mm"):
                self.elements += result.numel() * args[-2].size(-1) // _PRODUCTS_FOR_AN_ELEMENT
            elif name == "convolution":
                self.elements += result.numel() * args[1].shape[1:].numel() // _PRODUCTS_FOR_AN_ELEMENT
        return result
