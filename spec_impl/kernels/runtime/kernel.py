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
from spec_impl.kernels.trace.value import Complex, Element, Failure

ScalarFunction = Callable[..., Element]
Launch = Callable[[int, Sequence[int]], bool]  # from the result's and the operands' addresses to whether it failed


class Stored(NamedTuple):
    """How an operand's elements lie in memory. torch negates and conjugates lazily, by marking the tensor."""

    dtype: torch.dtype
    negated: bool = False
    conjugated: bool = False
    immediate: bool = False  # one element in the host's memory, which a GPU kernel takes as an argument


class Kernel(NamedTuple):
    function: ScalarFunction
    dtype: torch.dtype  # the operands are cast to this before the function sees them
    operands: tuple[Stored, ...]

    def apply(self, elements: Sequence[Element]) -> Element:
        """Trace the function on one element of each operand, as loaded from memory."""
        return self.function(*map(self._read, elements, self.operands))

    def _read(self, element: Element, stored: Stored) -> Element:
        if isinstance(element, Complex):
            signs = (stored.negated, stored.negated != stored.conjugated)
            element = Complex(
                *(negate(part) if flipped else part for part, flipped in zip(element, signs, strict=True))
            )
        elif stored.negated:
            element = negate(element)
        return cast(element, self.dtype)


class Outcome(NamedTuple):
    dtype: torch.dtype
    failure: Failure | None
    instructions: int


@cache
def outcome_of(kernel: Kernel) -> Outcome:
    """What a kernel returns and what it may raise, found by tracing it without compiling."""
    trace, (address,) = define(ir.Module(), "dry_run", 1)
    result = kernel.apply([load(address, stored.dtype, lanes=1) for stored in kernel.operands])
    return Outcome(result.dtype, trace.failure, sum(len(block.instructions) for block in trace.builder.function.blocks))
