"""Running a reference at other sizes than its example's, to learn which it takes."""

from collections.abc import Mapping

import torch
from torch import Tensor

from spec_impl.enclosure import run_plainly
from spec_impl.inference.binding import Binding

Axis = tuple[str, int]  # an operand, and one of its axes


class Trials:
    def __init__(self, binding: Binding) -> None:
        self.binding, self.count = binding, 0
        self.values = {name: tensor.detach().cpu() for name, tensor in binding.tensors.items()}
        self.sizes = {(name, axis): size for name, item in self.values.items() for axis, size in enumerate(item.shape)}

    def tensors(self, sizes: Mapping[Axis, int] = {}) -> dict[str, Tensor]:
        """The operands, at the present sizes but for these. An axis that grows repeats its values."""
        tensors = {}
        for name, tensor in self.values.items():
            shape = [sizes.get((name, axis), self.sizes[name, axis]) for axis in range(tensor.ndim)]
            tensor = tensor[tuple(map(slice, shape))]
            for axis, size in enumerate(shape):
                if size > tensor.size(axis):
                    tensor = tensor.index_select(axis, torch.arange(size) % tensor.size(axis))
            tensors[name] = tensor.contiguous()
        return tensors

    def works(self, sizes: Mapping[Axis, int] = {}, filled: Mapping[str, int] = {}) -> bool:
        """Whether the reference gives a result. Each operand in `filled` has only that value."""
        try:
            self.run(sizes, filled)
        except Exception:  # a reference may refuse in any way
            return False
        return True

    def run(self, sizes: Mapping[Axis, int] = {}, filled: Mapping[str, int] = {}) -> list[Tensor]:
        self.count += 1
        tensors = self.tensors(sizes)
        tensors |= {name: torch.full_like(tensors[name], value) for name, value in filled.items()}
        return run_plainly(self.binding, list(tensors.values()))
