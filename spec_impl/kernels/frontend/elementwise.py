"""A scalar function as an operator of torch's dispatcher, with its gradients.

A derivative that has no kernel raises, and is never zero.
"""

from collections.abc import Sequence
from functools import cache
from typing import Any, NoReturn

import torch
from torch import Tensor
from torch.compiler import is_dynamo_compiling

from spec_impl.kernels.frontend.dispatch import DispatchedOp, shape_alone
from spec_impl.kernels.frontend.rows import summed_to
from spec_impl.kernels.frontend.shortcut import shortcut_to
from spec_impl.kernels.frontend.summed_gradient import SummedGradient
from spec_impl.kernels.frontend.watchers import check_memory
from spec_impl.kernels.runtime import launch
from spec_impl.kernels.runtime.kernel import KernelFunction
from spec_impl.kernels.trace.value import Element


def zero_gradient(*operands_and_dout: Element) -> NoReturn:
    """Stands for a gradient that is 0 everywhere."""
    raise TypeError("zero_gradient has no kernel")


def upstream_gradient(*operands_and_dout: Element) -> NoReturn:
    """Stands for the gradient that is `dout` everywhere."""
    raise TypeError("upstream_gradient has no kernel")


def negated_gradient(*operands_and_dout: Element) -> NoReturn:
    """Stands for the gradient that is `−dout` everywhere."""
    raise TypeError("negated_gradient has no kernel")


STAND_INS = (zero_gradient, upstream_gradient, negated_gradient)


class ElementwiseOp(DispatchedOp[torch.dtype]):
    def __init__(
        self,
        name: str,
        parameters: Sequence[str],
        function: KernelFunction,
        gradients: Sequence[KernelFunction] = (),
        suffix: str = "",
        may_raise: bool = False,
        selects: bool = False,
    ) -> None:
        """`suffix` tells apart, in the dispatcher, the kernels of an operator that has several."""
        self.name, self.function, self.gradients = name, function, tuple(gradients)
        super().__init__(name + suffix, parameters, differentiable=bool(gradients), waits=may_raise)
        self._gradient_kernels = {
            position: _Gradient(name + suffix, parameters, position, gradient)
            for position, gradient in enumerate(gradients)
            if gradient not in STAND_INS
        }
        self.summed_gradients = {
            position: SummedGradient(name + suffix, parameters, position, kernel.function)
            for position, kernel in self._gradient_kernels.items()
            if len(parameters) > 1 and not selects
        }

    def compute(self, dtype: torch.dtype, *operands: Tensor) -> Tensor:
        return launch.run(self.name, self.function, dtype, operands)

    def allocate(self, dtype: torch.dtype, *operands: Tensor) -> Tensor:
        return launch.allocate(self.name, self.function, dtype, operands)

    def kept(self, operands: Sequence[Tensor], result: Tensor) -> Sequence[Tensor]:
        """The operands, or only their shapes if no kernel reads them: a sum or a cast must not keep their memory."""
        if self._gradient_kernels:
            return operands
        return [shape_alone(x) for x in operands]

    def gradient(self, dtype: torch.dtype, operands: Sequence[Tensor], dout: Tensor, position: int) -> Tensor:
        operand = operands[position]
        if self.gradients[position] is zero_gradient:
            return torch.zeros_like(operand)
        if operand.shape != dout.shape and position in self.summed_gradients:
            return self.summed_gradients[position](operands, dout)
        if kernel := self._gradient_kernels.get(position):
            gradient = kernel(dtype, *operands, dout)
        else:
            check_memory(self.name, dout)
            gradient = -dout if self.gradients[position] is negated_gradient else dout
        if gradient.shape != operand.shape:
            gradient = summed_to(operand.shape, gradient, torch.promote_types(gradient.dtype, operand.dtype))
            gradient = gradient.to(operand.device)
        return gradient if gradient.dtype == operand.dtype else round_to(operand.dtype, gradient)

    def tangent(self, dtype: torch.dtype, operands: Sequence[Tensor], tangents: Sequence[Tensor]) -> Any:
        raise NotImplementedError(f"{self.name}: forward-mode differentiation is not implemented")


class _Gradient(ElementwiseOp):
    """A gradient's kernel, whose own derivatives raise. once_differentiable would miss those for an operand."""

    def __init__(self, name: str, parameters: Sequence[str], position: int, function: KernelFunction) -> None:
        self.name, self.function, self._gradient_kernels = name, function, {}
        DispatchedOp.__init__(self, f"{name}_grad_{parameters[position]}", [*parameters, "dout"])
        self._shortcut_in = cache(lambda dtype: shortcut_to(lambda operands: (self, operands, dtype), True))

    def __call__(self, dtype: torch.dtype, *operands: Tensor) -> Tensor:
        if not is_dynamo_compiling() and (result := self._shortcut_in(dtype)(operands)) is not None:
            return result
        return super().__call__(dtype, *operands)

    def gradient(self, *_: object) -> NoReturn:
        raise NotImplementedError(f"{self.name}: second derivatives are not implemented")

    def tangent(self, *_: object) -> NoReturn:
        self.gradient()


class _Cast(ElementwiseOp):
    def tangent(self, dtype: torch.dtype, operands: Sequence[Tensor], tangents: Sequence[Tensor]) -> Any:
        return self(dtype, *tangents) if dtype.is_floating_point or dtype.is_complex else None


# A kernel converts as it reads. Tensor.to would round float64 to 16 bits through float32, which is twice.
round_to = _Cast("round_to", ["x"], lambda x: x, [upstream_gradient])
