"""A kernel: a scalar function, specialised to the dtypes of its operands."""

from collections.abc import Callable, Sequence
from functools import cache
from typing import NamedTuple

import torch
from llvmlite import ir

from spec_impl.kernels.trace.control import define
from spec_impl.kernels.trace.convert import cast
from spec_impl.kernels.trace.floats import negate
from spec_impl.kernels.trace.memory import load
from spec_impl.kernels.trace.value import AnyElement, Complex, Element, Failure

ScalarFunction = Callable[..., Element]
Launch = Callable[[int, Sequence[int]], bool]  # from the result's and the operands' addresses to whether it failed


class Stored(NamedTuple):
    """How an operand's elements lie in memory. torch negates and conjugates lazily, by marking the tensor."""

    dtype: torch.dtype
    negated: bool = False
    conjugated: bool = False
    immediate: bool = False  # one element in the host's memory, which a GPU kernel takes as an argument

    def resolved(self, element: AnyElement) -> AnyElement:
        """An element as loaded from memory, with the signs that the marks stand for."""
        if isinstance(element, Complex):
            signs = zip(element, (self.negated, self.negated != self.conjugated), strict=True)
            return Complex(*(negate(part) if is_flipped else part for part, is_flipped in signs))
        return negate(element) if self.negated else element


class OnOwnDtypes(NamedTuple):
    """A scalar function that casts its operands itself. It takes the kernel's dtype before them."""

    function: ScalarFunction


KernelFunction = ScalarFunction | OnOwnDtypes


class Kernel(NamedTuple):
    function: KernelFunction
    dtype: torch.dtype  # the operands are cast to this before the function sees them
    operands: tuple[Stored, ...]

    def apply(self, elements: Sequence[Element]) -> Element:
        """Trace the function on one element of each operand, as loaded from memory."""
        operands = [stored.resolved(element) for stored, element in zip(self.operands, elements, strict=True)]
        return applied(self.function, self.dtype, operands)


def applied(function: KernelFunction, dtype: torch.dtype, operands: Sequence[Element]) -> Element:
    if isinstance(function, OnOwnDtypes):
        return function.function(dtype, *operands)
    return function(*(cast(x, dtype) for x in operands))


class Outcome(NamedTuple):
    dtype: torch.dtype
    failure: Failure | None
    instructions: int
    is_constant: bool  # as `isinf` of an integer is


@cache
def outcome_of(kernel: Kernel) -> Outcome:
    """What a kernel returns and what it may raise, found by tracing it without compiling."""
    trace, (address,) = define(ir.Module(), "dry_run", 1)
    result = kernel.apply([load(address, stored.dtype, lanes=1) for stored in kernel.operands])
    instructions = sum(len(block.instructions) for block in trace.builder.function.blocks)
    is_constant = not isinstance(result, Complex) and isinstance(result.llvm, ir.Constant)
    return Outcome(result.dtype, trace.failure, instructions, is_constant)
