"""Finds the constants that a formula compares with. It behaves differently on each side of one."""

from collections.abc import Callable, Sequence
from typing import Any
from weakref import WeakSet

import torch
from torch import Tensor

from spec_impl.enclosure.choices import each
from spec_impl.enclosure.running import copies_of
from spec_impl.enclosure.tracing import Steps

WITH_OPERANDS = {"eq", "ne", "lt", "le", "gt", "ge", "maximum", "minimum", "clamp", "clamp_min", "clamp_max"}
WITH_ZERO = {"relu", "abs", "sign", "sgn"}


def compared_constants(function: Callable[..., Any], operands: Sequence[Tensor | None]) -> set[float | int]:
    """Returns the numbers with which `function(*operands)` compares its data, or at which it clamps them."""
    copies = copies_of(operands)
    steps = _Comparisons(copies)
    with torch.no_grad():
        steps.follow(function, copies)
    return steps.constants


class _Comparisons(Steps):  # type: ignore[no-untyped-call]
    """Sees inside the steps that are decomposed, so it finds the threshold of `softplus` too."""

    def __init__(self, operands: Sequence[Tensor | None]) -> None:
        super().__init__()
        self.constants: set[float | int] = set()
        # The storages that depend on the data. An operand with no axes is a constant.
        self._varying = WeakSet(item.untyped_storage() for item in operands if item is not None and item.ndim)

    def __torch_dispatch__(self, func: Any, types: Any, args: Sequence[Any] = (), kwargs: Any = None) -> Any:
        name, arguments = func.overloadpacket.__name__.removesuffix("_"), [*args, *(kwargs or {}).values()]
        tensors: list[Tensor] = []
        each(arguments, tensors.append, Tensor)
        fixed = [tensor for tensor in tensors if tensor.untyped_storage() not in self._varying]
        varies = len(fixed) < len(tensors)
        if varies and name in WITH_OPERANDS:
            numbers = arguments + [tensor.item() for tensor in fixed if tensor.numel() == 1]
            self.constants |= {item for item in numbers if type(item) in (int, float) and item == item}
        if varies and name in WITH_ZERO:
            self.constants.add(0)
        result = super().__torch_dispatch__(func, types, args, kwargs)
        if varies:
            each(result, lambda tensor: self._varying.add(tensor.untyped_storage()), Tensor)
        return result
