"""Operands that the promoted dtype would spoil, such as 65536.0 beside float16, and kernels that keep them."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import torch

from spec_impl.kernels.dtypes import HALVES, arithmetic_dtype
from spec_impl.kernels.trace.convert import convert, narrowed
from spec_impl.kernels.trace.value import Element, Value


class Unrounded(NamedTuple):
    """How an operator treats such operands."""

    # Of the caller's operands and the promoted dtype. The answer must not depend on a value.
    applies: Callable[[Sequence[object], torch.dtype], bool]
    # Of the operator's function or a gradient, the dtype to round to, and each operand in its own dtype.
    evaluate: Callable[..., Element]


def is_single(operand: object) -> bool:
    """Whether it is a Python scalar or a 0-d tensor."""
    return not isinstance(operand, torch.Tensor) or operand.dim() == 0


def is_integer(operand: object) -> bool:
    """Whether it is an integer or a bool, or a tensor of them."""
    if isinstance(operand, torch.Tensor):
        return not (operand.is_floating_point() or operand.is_complex())
    return isinstance(operand, int)


def has_scalar_beside_halves(operands: Sequence[object], dtype: torch.dtype) -> bool:
    return dtype in HALVES and any(
        is_single(x) and not (isinstance(x, torch.Tensor) and x.dtype == dtype) for x in operands
    )


def _in_float32(function: Callable[..., Value], dtype: torch.dtype, *operands: Value) -> Value:
    """The float32 kernel's result, rounded to `dtype`. One that is computed in float64 is still rounded only once."""
    wide = [convert(x, arithmetic_dtype(dtype)) for x in operands]
    return narrowed(lambda: function(*wide), wide[0].trace, dtype)


WIDE = Unrounded(has_scalar_beside_halves, _in_float32)
