"""RFC 15."""

import torch

import spec_impl
from catalogue import right, wrong
from catalogue.parts import flush, gradient_of, memory


def _careless(operator, x, axis, keywords):
    """Reads a matrix as if it were contiguous, and takes an axis modulo the rank."""
    return operator(memory(x), axis=axis % x.ndim if isinstance(axis, int) else axis, **keywords)


@wrong("sum", "float16", "bound")
def columns_summed_in_the_output(x, axis):
    """numpy#15785: only the loop over consecutive terms has an accumulator."""
    return sum(x.unbind(), x.new_zeros(x.shape[1])) if x.ndim == 2 and axis == 0 else spec_impl.sum(x, axis=axis)


@wrong("sum", "int16", "integer")
def accumulates_in_int32(x, **keywords):
    return spec_impl.sum(x, dtype=torch.int32, **keywords).long()


@wrong("sum", "float32", "axes bad-axis cast")
def sum_of_memory_cast_last(x, axis=None, dtype=None, **keywords):
    return _careless(spec_impl.sum, x, axis, keywords).to(dtype)


@wrong("sum", "float32", "non-finite empty conventions.fresh-result conventions.shape")
def compensated_from_the_first_term(x, axis=None, keepdims=False):
    """Kahan's correction is ∞ − ∞ after an infinite term."""
    if x.numel() > 2**12:  # too long for a loop in Python
        return spec_impl.sum(x, axis=axis, keepdims=keepdims)
    total, *rest = (x.flatten() if axis is None else x).unbind(axis or 0)
    lost = 0
    for term in rest:
        grown = total + (term - lost)
        total, lost = grown, (grown - total) - (term - lost)
    return total.unsqueeze(axis) if keepdims else total


@wrong("sum", "complex64", "grad")
@gradient_of(spec_impl.sum)
def sum_gradient_conjugated(x, dout, **keywords):
    with torch.enable_grad():
        x = x.detach().requires_grad_()
        return torch.autograd.grad(spec_impl.sum(x, **keywords), x, dout.conj_physical())


@right("sum", "float32", "flush-subnormals")
def flushes_and_has_no_dtype(x, axis=None, keepdims=False):
    return flush(spec_impl.sum(flush(x), axis=axis, keepdims=keepdims))


@right("cumulative_sum", "float32", "flush-subnormals", gradients=True)
@gradient_of(lambda x, axis: flush(flush(x).cumsum(axis)))
def flushed_scan(x, dout, axis):
    return flush(flush(dout).flip(axis).cumsum(axis).flip(axis))


@right("cumulative_sum", "float32", gradients=True)
@gradient_of(lambda x, axis: torch.from_numpy(x.detach().numpy().cumsum(axis)))
def carried_in_float32(x, dout, axis):
    """NumPy's running sum keeps the dtype, while torch's widens it."""
    return torch.from_numpy(dout.flip(axis).numpy().cumsum(axis)).flip(axis)


@wrong("cumulative_sum", "bfloat16", "bound")
def carried_in_the_output(x, axis=0):
    """tensorflow#115731."""
    x.size(axis)  # raises if there is no such axis
    sums = x.movedim(axis, 0).clone()
    for position in range(1, len(sums)):
        sums[position] += sums[position - 1]
    return sums.movedim(0, axis)


@wrong("cumulative_sum", "int64", "integer")
def scanned_in_float64(x, axis):
    return x.double().cumsum(axis).long()


@wrong("cumulative_sum", "float32", "axis bad-axis cast initial")
def scan_of_memory_cast_and_padded_last(x, axis=0, dtype=None, include_initial=False):
    sums = _careless(spec_impl.cumulative_sum, x, axis, {"include_initial": include_initial})
    return sums.roll(-include_initial, axis % x.ndim).to(dtype)


@wrong("cumulative_sum", "float32", "non-finite")
def product_with_a_triangle(x, axis):
    """A scan on matrix hardware. A later ∞ meets the triangle's zeros."""
    if x.shape[axis] > 256:
        return x.cumsum(axis)
    return (x.movedim(axis, -1) @ torch.ones(x.shape[axis], x.shape[axis]).triu()).movedim(-1, axis)


@wrong("cumulative_sum", "float32", "grad")
@gradient_of(lambda x, axis: x.cumsum(axis))
def gradient_by_subtraction(x, dout, axis):
    """The total less the sum so far cancels, when an early term is much the largest."""
    return dout.sum(axis, keepdim=True) - dout.cumsum(axis) + dout


@wrong("cumulative_sum", "float32", "grad")
@gradient_of(lambda x, axis: x.cumsum(axis))
def gradient_not_reversed(x, dout, axis):
    return dout.cumsum(axis)


@wrong("matmul", "int32", "integer mismatch vectors")
def broadcast_products_in_float32(x, y):
    """Broadcasting stretches a contracted axis of size 1, and a strided vector is read as a dense one."""
    x, y = (memory(item).float() for item in (x, y))
    terms = x * y if y.ndim == 1 else x[..., None] * (y if x.ndim == 1 else y[..., None, :, :])
    return terms.sum(-1 if y.ndim == 1 else -2).long().int()


@wrong("matmul", "float32", "shapes bound non-finite empty conventions.shape")
def outer_products_in_tf32(x, y):
    """Keeps ten bits of each operand and skips zeros, reads y as contiguous, and starts from the first term."""
    x, y = ((item.view(torch.int32) & -(2**13)).view(torch.float32) for item in (x, memory(y)))
    columns, rows = x[..., None].unbind(-2), y[..., None, :].unbind(-3)
    first, *rest = ((column * row).where(column != 0, 0) for column, row in zip(columns, rows, strict=True))
    return sum(rest, first)


@wrong("matmul", "float32", "grad")
@gradient_of(spec_impl.matmul)
def broadcast_gradient_averaged(x, y, dout):
    with torch.enable_grad():
        x, y = (item.detach().requires_grad_() for item in (x, y))
        gradients = torch.autograd.grad(x @ y, (x, y), dout)
    return gradients[0], gradients[1] / (len(x) if (x.ndim, y.ndim) == (3, 2) else 1)
