"""RFC 5: tensordot. Arrays here hold exact numbers; NumPy only moves them."""

from collections.abc import Sequence
from functools import cache, reduce
from math import prod
from operator import add
from typing import Any

import numpy as np
from numpy.typing import NDArray

from spec_impl.formats import FLOAT32, ONE, ZERO, Exact, FloatFormat, Real

Array = NDArray[np.object_]
Axes = int | Sequence[Sequence[int]]


def paired_axes(axes: Axes, x_rank: int, y_rank: int) -> tuple[list[int], list[int]]:
    if isinstance(axes, int):
        return list(range(x_rank - axes, x_rank)), list(range(axes))
    return [axis % x_rank for axis in axes[0]], [axis % y_rank for axis in axes[1]]


def products(x: Array, y: Array, axes: Axes) -> Array:
    """The terms of each element of the result, along a last axis. Size 1 is expanded to meet size n."""
    x_axes, y_axes = paired_axes(axes, x.ndim, y.ndim)
    count = len(x_axes)
    x = np.moveaxis(x, x_axes, range(x.ndim - count, x.ndim))
    y = np.moveaxis(y, y_axes, range(y.ndim - count, y.ndim))
    x = np.expand_dims(x, tuple(range(x.ndim - count, x.ndim + y.ndim - 2 * count)))
    terms = np.asarray(x * y, object)
    kept = terms.ndim - count
    return terms.reshape(*terms.shape[:kept], prod(terms.shape[kept:]))


def total(terms: Sequence[Any]) -> Exact:
    result: Exact = reduce(add, terms) if len(terms) else ZERO
    return result


def totals(terms: Array) -> Array:
    """The sums along the last axis."""
    result = np.empty(terms.shape[:-1], object)
    for position in np.ndindex(result.shape):
        result[position] = total(terms[position].tolist())
    return result


def tensordot(x: Array, y: Array, axes: Axes = 2) -> Array:
    return totals(products(x, y, axes))


def gradient_contraction(x_rank: int, y_rank: int, axes: Axes, operand: int) -> tuple[Axes, list[int]]:
    """An operand's gradient is tensordot(dout, conj(other)) over these axes, transposed to this order."""
    ranks, paired = (x_rank, y_rank), paired_axes(axes, x_rank, y_rank)
    free = [[axis for axis in range(rank) if axis not in used] for rank, used in zip(ranks, paired, strict=True)]
    other = 1 - operand
    first = len(free[0]) if other else 0
    partners = [own for _, own in sorted(zip(paired[other], paired[operand], strict=True))]
    return [list(range(first, first + len(free[other]))), free[other]], np.argsort(free[operand] + partners).tolist()


def gradient_products(dout: Array, other: Array, ranks: tuple[int, int], axes: Axes, operand: int) -> Array:
    """The terms of an operand's gradient, given the other one's conjugate."""
    over, order = gradient_contraction(*ranks, axes, operand)
    return products(dout, other, over).transpose(*order, -1)


def summation_bound(count: int, magnitude: Real, fmt: FloatFormat, is_complex: bool, underflow: Real) -> Real:
    """How far a sum of `count` products, whose moduli add up to `magnitude`, may be from the exact sum."""
    return _growth(count * (3 if is_complex else 1), fmt) * magnitude + underflow * count * (4 if is_complex else 1)


@cache
def _growth(roundings: int, fmt: FloatFormat) -> Real:
    inner, last = (FLOAT32.unit_roundoff, fmt.unit_roundoff) if fmt.bits == 16 else (fmt.unit_roundoff, ZERO)
    step = ONE + inner
    return Real(step.top**roundings, step.bottom**roundings) * (ONE + last) - 1
