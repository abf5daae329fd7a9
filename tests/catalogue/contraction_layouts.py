"""Products that are right on small contiguous matrices, and wrong for some axis, view, size or form of call."""

import torch

import spec_impl
from catalogue import right, wrong
from catalogue.parts import gradient_of, memory
from spec_impl.budget import Effort

EFFORT = Effort.FULL
_TILE = 128


def _in_tf32(x):
    return (x.detach().view(torch.int32) & -(2**13)).view(torch.float32)


def _gradients(x, y, dout, product=spec_impl.matmul, **keywords):
    with torch.enable_grad():
        x, y = (item.detach().requires_grad_() for item in (x, y))
        return torch.autograd.grad(product(x, y, **keywords), (x, y), dout)


def _shares_memory(out, *operands):
    return any(out.untyped_storage().data_ptr() == item.untyped_storage().data_ptr() for item in operands)


# Axes, ranks and broadcasts


@wrong("tensordot", "int32", "axes")
def only_the_second_list_sorted(x, y, axes=2):
    return spec_impl.tensordot(x, y, axes if isinstance(axes, int) or len(axes[0]) < 3 else [axes[0], sorted(axes[1])])


@wrong("tensordot", "float32", "axes")
def count_is_1_by_default(x, y, axes=1):
    return spec_impl.tensordot(x, y, axes)


@wrong("matmul", "float32", "shapes")
def stacks_broadcast_by_repeating(x, y):
    """Takes a stack's number modulo its length, which is right only where the leading axes are the broadcast ones."""
    if x.ndim == y.ndim == 4 and x.size(0) == y.size(0) > 1 and y.size(1) == 1:
        y = y.flatten(0, 1).repeat(x.size(1), 1, 1).unflatten(0, x.shape[:2])
    return spec_impl.matmul(x, y)


@wrong("matmul", "int32", "shapes")
def three_axes_of_stacks_at_most(x, y):
    return spec_impl.matmul(x[:1].expand(x.shape) if x.ndim == 6 else x, y)


# Views


@wrong("matmul", "float32", "shapes")
def leading_dimension_taken_from_the_shape(x, y):
    is_padded = x.ndim == 2 and x.stride(1) == 1 and x.stride(0) > x.size(1)
    return spec_impl.matmul(memory(x) if is_padded else x, y)


@wrong("matmul", "float32", "shapes")
def stack_stride_taken_from_the_shape(x, y):
    is_dense = y.ndim == 3 and y.numel() and y[0].is_contiguous()
    return spec_impl.matmul(x, memory(y) if is_dense else y)


@wrong("matmul", "complex64", "shapes vectors")
def lazy_conjugation_of_y_dropped(x, y):
    return spec_impl.matmul(x, y.conj() if y.is_conj() else y)


@wrong("matmul", "float32", "vectors")
def vector_of_stride_0_read_as_dense(x, y):
    return spec_impl.matmul(x, memory(y) if y.stride() == (0,) else y)


@wrong("matmul", "float32", "grad")
@gradient_of(spec_impl.matmul)
def dout_of_stride_0_read_as_dense(x, y, dout):
    return _gradients(x, y, memory(dout) if dout.ndim and not any(dout.stride()) else dout)


@wrong("tensordot", "float32", "grad")
@gradient_of(spec_impl.tensordot)
def gradient_axes_left_in_sorted_order(x, y, dout, axes=2):
    axes = axes if isinstance(axes, int) or len(axes[0]) < 3 else [sorted(side) for side in axes]
    return _gradients(x, y, dout, spec_impl.tensordot, axes=axes)


@right("matmul", "complex64", gradients=True)
def views_are_resolved_first(x, y):
    return spec_impl.matmul(x.resolve_conj().contiguous(), y.resolve_conj().contiguous())


# Sizes


@wrong("matmul", "float32", "bound")
@wrong("matmul", "int32", "integer")
def third_tile_of_both_axes_repeats_the_first(x, y):
    out = spec_impl.matmul(x, y)
    if x.ndim == y.ndim == 2 and min(out.shape) > 2 * _TILE:
        out[2 * _TILE, 2 * _TILE :] = out[0, 2 * _TILE :]
    return out


@wrong("matmul", "float32", "bound")
def tf32_for_whole_tiles(x, y):
    is_large = x.ndim == y.ndim == 2 and min(*x.shape, *y.shape) >= _TILE
    return spec_impl.matmul(*(map(_in_tf32, (x, y)) if is_large else (x, y)))


@right("matmul", "float32")
def sum_split_into_tiles(x, y):
    if x.ndim < 2 or y.ndim < 2 or x.size(-1) != y.size(-2) or x.size(-1) <= _TILE:
        return spec_impl.matmul(x, y)
    return sum(left @ right for left, right in zip(x.split(_TILE, -1), y.split(_TILE, -2), strict=True))


# Training and memory


@wrong("matmul", "float32", "bound")
def tf32_in_training(x, y):
    return spec_impl.matmul(*(map(_in_tf32, (x, y)) if y.requires_grad else (x, y)))


@wrong("matmul", "float32", "shapes")
def same_array_taken_to_give_a_symmetric_product(x, y):
    return spec_impl.matmul(x, y.mT if x is y else y)


@wrong("matmul", "float32", "grad")
@gradient_of(spec_impl.matmul)
def same_array_gets_one_gradient(x, y, dout):
    for_x, for_y = _gradients(x, y, dout)
    return for_x, torch.zeros_like(y) if x is y else for_y


_WORKSPACES = {}


@wrong("matmul", "int32", "conventions.fresh-result")
def result_left_in_a_workspace(x, y):
    out = spec_impl.matmul(x, y)
    return _WORKSPACES.setdefault(out.shape, out).copy_(out)


# Destinations


@wrong("matmul", "float32", "conventions.out conventions.out-overlap")
def out_written_while_x_is_read(x, y, out=None):
    """As in torch's `bmm(x, y, out=x)`."""
    if out is None:
        return spec_impl.matmul(x, y)
    for column in range(y.size(-1)):
        out[..., column] = spec_impl.matmul(x, y[..., column : column + 1])[..., 0]
    return out


@wrong("tensordot", "int32", "conventions.out")
def product_written_as_if_out_were_contiguous(x, y, axes=2, out=None):
    product = spec_impl.tensordot(x, y, axes)
    return product if out is None else memory(out).copy_(product)


@right("matmul", "float32")
def overlapping_out_is_refused(x, y, out=None):
    if out is None:
        return spec_impl.matmul(x, y)
    if out.numel() and _shares_memory(out, x, y):
        raise ValueError("out overlaps an operand")
    return out.copy_(spec_impl.matmul(x, y))
