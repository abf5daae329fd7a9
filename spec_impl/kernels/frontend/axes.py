"""The arguments that row operators share: `axis`, `keepdims`, `dtype` and a number. torch.compile traces all this."""

import operator
from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor

from spec_impl.kernels.dtypes import BOOL, COMPLEXES, INTEGERS, WIDE_UNSIGNED, name_of
from spec_impl.kernels.frontend.elementwise import round_to
from spec_impl.kernels.frontend.operands import Operand, prepare

Axes = int | tuple[int, ...] | None


def only_operand(name: str, x: Operand, accepted: Sequence[torch.dtype]) -> Tensor:
    return prepare(name, (x,), accepted)[0][0]


def terms_and_dtype(
    name: str, x: Operand, dtype: torch.dtype | None, numbers: Sequence[torch.dtype]
) -> tuple[Tensor, torch.dtype]:
    """The operand of a sum or a product, and the dtype that its kernel casts each term to."""
    (terms,), own = prepare(name, (x,), (*BOOL, *numbers), exact=dtype is not None)
    if dtype is None:
        return terms, torch.uint64 if own in WIDE_UNSIGNED else torch.int64 if own in BOOL + INTEGERS else own
    accepted = COMPLEXES if own.is_complex else numbers
    if dtype not in accepted:
        listed = ", ".join(f"torch.{name_of(each)}" for each in accepted)
        raise TypeError(f"{name}: dtype must be one of {listed} when x is {name_of(own)}, but got {dtype!r}")
    # The gradient of a real operand must drop an imaginary part, which only this cast's gradient does.
    return round_to(dtype, terms) if dtype.is_complex and terms.is_floating_point() else terms, dtype


def several_axes(name: str, axis: Any, rank: int) -> list[int]:
    """One axis, several, or for None all of them, counted from the end."""
    if axis is None:
        return list(range(-rank, 0))
    return _from_the_end(name, axis if isinstance(axis, (tuple, list, range)) else [axis], rank)


def one_axis(name: str, axis: Any, rank: int) -> list[int]:
    return _from_the_end(name, [axis], rank)


def running_axis(name: str, axis: Any, rank: int) -> list[int]:
    """The axis of a running sum or product."""
    if axis is None and rank != 1:
        raise ValueError(f"{name}: axis may be left out only if x has one axis, but it has {rank}")
    return one_axis(name, 0 if axis is None else axis, rank)


def normalised_axes(name: str, operand: str, axes: list[int], rank: int) -> list[int]:
    """Distinct axes of an operand, counted from the first."""
    for axis in axes:
        if not -rank <= axis < rank:
            raise IndexError(f"{name}: axis {axis} is out of range for {operand}, which has {rank} axes")
    normalised = [axis % rank for axis in axes]
    if len(set(normalised)) < len(axes):
        raise RuntimeError(f"{name}: the list {axes} names an axis of {operand} twice")
    return normalised


def real_number(name: str, parameter: str, number: Any) -> float:
    if not isinstance(number, (int, float, np.integer, np.floating)):
        raise TypeError(f"{name}: {parameter} must be a real number, but got {number!r}")
    return float(number)


def whole_number(name: str, parameter: str, number: Any, least: int) -> int:
    if isinstance(number, bool) or not isinstance(number, (int, torch.SymInt, np.integer)):
        raise TypeError(f"{name}: {parameter} must be an integer, but got {number!r}")
    if number < least:
        raise RuntimeError(f"{name}: {parameter} must be at least {least}, but got {number}")
    return number if isinstance(number, (int, torch.SymInt)) else operator.index(number)  # type: ignore[return-value]


def _from_the_end(name: str, listed: Sequence[Any], rank: int) -> list[int]:
    for axis in listed:
        if isinstance(axis, bool) or not (isinstance(axis, (int, torch.SymInt)) or hasattr(axis, "__index__")):
            raise TypeError(f"{name}: an axis must be an integer, but got {axis!r}")
    return [axis - rank for axis in normalised_axes(name, "x", [operator.index(axis) for axis in listed], rank)]
