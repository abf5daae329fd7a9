"""RFC 15: sum, cumulative_sum and matmul. Arrays here hold exact numbers; NumPy only moves them."""

from math import prod

import numpy as np

from spec_impl.formats import ZERO
from spec_impl.reference.tensordot import Array, totals

Axis = int | tuple[int, ...] | None
Shape = tuple[int, ...]


def summed_axes(axis: Axis, rank: int) -> list[int]:
    return list(range(rank)) if axis is None else [each % rank for each in ([axis] if isinstance(axis, int) else axis)]


def summands(x: Array, axes: list[int]) -> Array:
    """The terms of each sum over these axes, along a last axis."""
    kept = x.ndim - len(axes)
    x = np.moveaxis(x, axes, range(kept, x.ndim))
    return x.reshape(*x.shape[:kept], prod(x.shape[kept:]))


def sum(x: Array, axis: Axis = None, keepdims: bool = False) -> Array:
    axes = summed_axes(axis, x.ndim)
    sums = totals(summands(x, axes))
    return np.expand_dims(sums, axes) if keepdims else sums


def sum_gradient(dout: Array, shape: Shape, axis: Axis = None, keepdims: bool = False) -> Array:
    return np.broadcast_to(dout if keepdims else np.expand_dims(dout, summed_axes(axis, len(shape))), shape)


def cumulative_sum(x: Array, axis: int = 0, include_initial: bool = False) -> Array:
    sums: Array = np.add.accumulate(x, axis)
    return np.insert(sums, 0, np.array(ZERO), axis) if include_initial else sums


def cumulative_sum_gradient(dout: Array, axis: int = 0, include_initial: bool = False) -> Array:
    """Each element of x is in its own sum and in all the later ones."""
    sums = np.flip(cumulative_sum(np.flip(dout, axis), axis), axis)
    return np.delete(sums, 0, axis) if include_initial else sums


def matmul_shape(x: Shape, y: Shape) -> Shape | None:
    """None if the shapes cannot be multiplied."""
    batches_agree = all(a == b or 1 in (a, b) for a, b in zip(x[-3::-1], y[-3::-1], strict=False))
    if not (x and y and x[-1] == y[-2:][0] and batches_agree):
        return None
    return *np.broadcast_shapes(x[:-2], y[:-2]), *x[-2:-1], *y[-2:][1:]


def matmul_products(x: Array, y: Array) -> Array:
    """The terms of each element of the result, along a last axis."""
    columns = y if y.ndim == 1 else y.swapaxes(-1, -2)
    if x.ndim > 1 and y.ndim > 1:  # each row meets each column
        x, columns = x[..., :, None, :], columns[..., None, :, :]
    return np.asarray(x * columns)


def matmul(x: Array, y: Array) -> Array:
    return totals(matmul_products(x, y))


def matmul_gradient_products(dout: Array, other: Array, shape: Shape, operand: int) -> Array:
    """The terms of the gradient for the operand of this shape, given the other one's conjugate."""
    x, y = (other.shape, shape) if operand else (shape, other.shape)
    x, y = (1, *x) if len(x) == 1 else x, (*y, 1) if len(y) == 1 else y
    dout = dout.reshape(*np.broadcast_shapes(x[:-2], y[:-2]), x[-2], y[-1])
    transposed = other.reshape(x if operand else y).swapaxes(-1, -2)
    terms = matmul_products(transposed, dout) if operand else matmul_products(dout, transposed)
    # A matrix that was broadcast has the terms of every product that it was in.
    batch = (y if operand else x)[:-2]
    padded = (1,) * (dout.ndim - 2 - len(batch)) + batch
    terms = summands(terms, [*(axis for axis, size in enumerate(padded) if size == 1), terms.ndim - 1])
    return terms.reshape(*shape, terms.shape[-1])
