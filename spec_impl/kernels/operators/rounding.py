"""floor, ceil, trunc and round. A whole result is representable, so 16-bit floats lose nothing through float32."""

import operator
from collections.abc import Callable

import torch

from spec_impl.kernels.dtypes import FLOATS, INTEGERS, NUMBERS
from spec_impl.kernels.frontend.decorator import Rule, elementwise, on_tensors
from spec_impl.kernels.frontend.elementwise import zero_gradient
from spec_impl.kernels.frontend.operands import Operand, promoted_dtype
from spec_impl.kernels.frontend.registry import Operator
from spec_impl.kernels.operators.decimals import MOST_DECIMALS, rounding_to
from spec_impl.kernels.trace import primitives
from spec_impl.kernels.trace.convert import widened
from spec_impl.kernels.trace.value import Complex, Element, Value


@elementwise(INTEGERS + FLOATS, gradients=(zero_gradient,))
def floor(x: Value) -> Value:
    """The greatest integer that is not above x, with the dtype and the sign of x. The gradient is 0."""
    return _whole(primitives.floor, x)


@elementwise(INTEGERS + FLOATS, gradients=(zero_gradient,))
def ceil(x: Value) -> Value:
    """The least integer that is not below x, with the dtype and the sign of x: −0.5 gives −0. The gradient is 0."""
    return _whole(primitives.ceil, x)


@elementwise(INTEGERS + FLOATS, gradients=(zero_gradient,))
def trunc(x: Value) -> Value:
    """x without its fraction, with the dtype and the sign of x: −0.5 gives −0. The gradient is 0."""
    return _whole(primitives.trunc, x)


def _with_decimals(to_integer: Operator) -> Operator:
    # All are declared now, since torch.compile cannot declare one as it traces. Each compiles at its first call.
    kernels = [_to_decimals(count) if count else to_integer for count in range(-MOST_DECIMALS, MOST_DECIMALS + 1)]

    def round(x: Operand, decimals: int = 0, *, out: torch.Tensor | None = None) -> torch.Tensor:
        """The nearest multiple of 10^−decimals, with the dtype and the sign of x. A tie goes to the even multiple.

        So by default it is the nearest integer: 2.5 gives 2, and −0.5 gives −0. The multiple is chosen from the exact
        x and rounded once, as by Python's `round`. An integer that overflows wraps, and the parts of a complex number
        are rounded separately. Unless x is an integer, `decimals` must be from −22 to 22. The gradient is 0.
        """
        if type(decimals) is not int or abs(decimals) > MOST_DECIMALS:
            decimals = _usable_decimals(x, decimals)
        return kernels[MOST_DECIMALS + decimals](x, out=out)

    round.__qualname__ = round.__name__
    return round


def _to_decimals(decimals: int) -> Operator:
    suffix = f"_decimals_{decimals}".replace("-", "minus_")
    return on_tensors(Rule("round", rounding_to(decimals), NUMBERS, (zero_gradient,)), suffix)


def _usable_decimals(x: Operand, decimals: int) -> int:
    """A number of decimals that has a kernel, and gives the same result."""
    try:
        decimals = operator.index(decimals)
    except TypeError:
        raise TypeError(f"round: expected an integer as decimals, but got {type(decimals).__name__}") from None
    if abs(decimals) <= MOST_DECIMALS:
        return decimals
    if promoted_dtype("round", [x], NUMBERS) not in INTEGERS:
        limits = f"from {-MOST_DECIMALS} to {MOST_DECIMALS}"
        raise NotImplementedError(f"round: not implemented for floats with decimals={decimals}, only {limits}")
    return MOST_DECIMALS if decimals > 0 else -MOST_DECIMALS  # which already give x and 0


@elementwise(NUMBERS, gradients=(zero_gradient,), wrapper=_with_decimals)
def round(x: Element) -> Element:
    if isinstance(x, Complex):
        return Complex(*(primitives.round_to_even(part) for part in x))
    return _whole(primitives.round_to_even, x)


def _whole(rounding: Callable[[Value], Value], x: Value) -> Value:
    return widened(rounding)(x) if x.dtype.is_floating_point else x
