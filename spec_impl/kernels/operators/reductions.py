"""sum, cumulative_sum and matmul. The sums are torch's, always with the accumulator's dtype spelled out."""

import operator
from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from spec_impl.kernels.dtypes import (
    BOOL,
    COMPLEXES,
    HALVES,
    INTEGERS,
    NUMBERS,
    WIDE_UNSIGNED,
    arithmetic_dtype,
    name_of,
)
from spec_impl.kernels.frontend.elementwise import round_to
from spec_impl.kernels.frontend.matmul import matmul as matrix_product
from spec_impl.kernels.frontend.operands import Operand, prepare
from spec_impl.kernels.frontend.registry import export
from spec_impl.kernels.operators.tensordot import normalised_axes
from spec_impl.kernels.runtime.layout import broadcast_shape


@export
def sum(
    x: Operand,
    /,
    *,
    axis: int | tuple[int, ...] | None = None,
    dtype: torch.dtype | None = None,
    keepdims: bool = False,
) -> Tensor:
    """Add up x along one axis, several, or by default all. `axis=()` adds up nothing, and a sum of no terms is 0.

    x is cast to `dtype` first. By default that is uint64 for uint16 to uint64, int64 for other integers and bool, and
    otherwise x's own. Integers wrap, and 16-bit floats are accumulated in float32. With `keepdims`, each summed axis
    stays, with size 1.
    """
    terms, dtype = _terms("sum", x, dtype)
    listed = range(terms.dim()) if axis is None else axis if isinstance(axis, (tuple, list, range)) else [axis]
    axes = _axes("sum", listed, terms.dim())
    if not axes:  # which torch would read as all of them
        return terms.to(dtype, copy=True)
    return _narrowed(torch.sum(terms, axes, bool(keepdims), dtype=_accumulator(dtype)), dtype)


@export
def cumulative_sum(
    x: Operand, /, *, axis: int | None = None, dtype: torch.dtype | None = None, include_initial: bool = False
) -> Tensor:
    """The running sums of x along an axis, which may be left out if x has only one.

    `dtype` is as for `sum`. A 16-bit running sum is carried in float32, and each result is rounded from that. With
    `include_initial` the sums start with 0, so the axis grows by one.
    """
    terms, dtype = _terms("cumulative_sum", x, dtype)
    if axis is None and terms.dim() != 1:
        raise ValueError(f"cumulative_sum: axis may be left out only if x has one axis, but it has {terms.dim()}")
    (along,) = _axes("cumulative_sum", [0 if axis is None else axis], terms.dim())
    sums = torch.cumsum(terms, along, dtype=_accumulator(dtype))
    if include_initial:
        sums = torch.nn.functional.pad(sums, (0, 0) * (sums.dim() - 1 - along) + (1, 0))  # autocast would refuse a cat
    return _narrowed(sums, dtype)


@export
def matmul(x: Operand, y: Operand) -> Tensor:
    """The matrix product over the last two axes. The axes before those broadcast.

    A 1-d x is a row and a 1-d y is a column, and the result has no axis for either. The result has the operands' dtype:
    integers are exact modulo 2^n, 16-bit floats are accumulated in float32, and complex operands are not conjugated.
    """
    (left, right), dtype = prepare("matmul", (x, y), NUMBERS)
    shape, wide = _product_shape(left.shape, right.shape), arithmetic_dtype(dtype)
    # Widening first makes autograd sum a broadcast operand's gradient in the wide dtype too.
    left, right = left.to(wide), right.to(wide)
    if right.dim() == 1:
        right = right.unsqueeze(1)
    if left.dim() == 1:
        left = left.unsqueeze(0)
    elif right.dim() == 2:  # a stack times one matrix is one taller product, and so is that matrix's gradient
        left = left.flatten(0, -2)
    return _narrowed(matrix_product(wide, left, right).reshape(shape), dtype)


def _terms(name: str, x: Operand, dtype: torch.dtype | None) -> tuple[Tensor, torch.dtype]:
    """The result's dtype, and x in a form that torch can convert to the accumulator's."""
    (terms,), own = prepare(name, (x,), BOOL + NUMBERS, exact=dtype is not None)
    is_whole = own in BOOL + INTEGERS
    if dtype is None:
        return terms, torch.uint64 if own in WIDE_UNSIGNED else torch.int64 if is_whole else own
    accepted = COMPLEXES if own.is_complex else NUMBERS
    if dtype not in accepted:
        listed = ", ".join(f"torch.{name_of(each)}" for each in accepted)
        raise TypeError(f"{name}: dtype must be one of {listed} when x is {name_of(own)}, but got {dtype!r}")
    # torch would skip the rounding to 16 bits, and leaves the cast of a NaN or a huge float to the hardware.
    # Nor can it differentiate a sum of real terms that is complex.
    needs_cast = dtype != own and (dtype in HALVES + COMPLEXES or (dtype in INTEGERS and not is_whole))
    return round_to(dtype, terms) if needs_cast else terms, dtype


def _axes(name: str, listed: Sequence[Any], rank: int) -> list[int]:
    for axis in listed:
        if isinstance(axis, bool) or not hasattr(axis, "__index__"):
            raise TypeError(f"{name}: an axis must be an integer, but got {axis!r}")
    return normalised_axes(name, "x", [operator.index(axis) for axis in listed], rank)


def _accumulator(dtype: torch.dtype) -> torch.dtype:
    return torch.int64 if dtype in WIDE_UNSIGNED else arithmetic_dtype(dtype)  # modulo 2^n, signs make no difference


def _narrowed(sums: Tensor, dtype: torch.dtype) -> Tensor:
    return sums.to(dtype) if dtype in HALVES + WIDE_UNSIGNED else sums


def _product_shape(x: torch.Size, y: torch.Size) -> tuple[int, ...]:
    if not x or not y:
        raise RuntimeError(f"matmul: each operand needs an axis, but their shapes are {tuple(x)} and {tuple(y)}")
    if x[-1] != (depth := y[-2:][0]):
        raise RuntimeError(
            f"matmul: cannot multiply shapes {tuple(x)} and {tuple(y)}: the contracted sizes are {x[-1]} and {depth}"
        )
    return *broadcast_shape("matmul", [x[:-2], y[:-2]]), *x[-2:-1], *y[-2:][1:]
