"""Row kernels that are right on small contiguous arrays, and wrong for some axis, view, size or form of call."""

import torch

import spec_impl
from catalogue import right, wrong
from catalogue.conventions import geometric_mean
from catalogue.parts import gradient_of, memory
from spec_impl.budget import Effort

EFFORT = Effort.FULL
_BLOCK = 1024


def _is_channels_last(x):
    return x.ndim == 4 and x.is_contiguous(memory_format=torch.channels_last) and not x.is_contiguous()


def _is_one_axis(axis):
    return isinstance(axis, int)


def _sum_gradient(x, dout, **keywords):
    with torch.enable_grad():
        x = x.detach().requires_grad_()
        return torch.autograd.grad(spec_impl.sum(x, **keywords), x, dout)[0]


def _from_the_far_end(dout, axis):
    return dout.flip(axis).cumsum(axis).flip(axis)


def _scan(x, axis):
    return x.cumsum(axis)


# Axes and ranks


@wrong("sum", "float32", "axes conventions.shape")
def axes_taken_to_be_sorted(x, axis=None, keepdims=False):
    """Sums one axis at a time from the last that is named, so that the earlier ones keep their numbers."""
    if not isinstance(axis, tuple) or keepdims:
        return spec_impl.sum(x, axis=axis, keepdims=keepdims)
    for each in reversed([each % x.ndim for each in axis]):
        x = x.sum(min(each, x.ndim - 1))
    return x.clone()


@wrong("sum", "int64", "axes")
def strides_kept_for_five_axes(x, **keywords):
    return spec_impl.sum(x.as_strided(x.shape, (0, *x.stride()[1:])) if x.ndim == 6 else x, **keywords)


@wrong("cumulative_sum", "float32", "axis")
def middle_axes_of_four_are_swapped(x, axis):
    return x.cumsum({1: 2, 2: 1}.get(axis % 4, axis) if x.ndim == 4 else axis)


# Views


@wrong("sum", "float32", "axes")
def channels_last_taken_to_be_contiguous(x, **keywords):
    return spec_impl.sum(memory(x) if _is_channels_last(x) else x, **keywords)


@wrong("sum", "float32", "axes")
def expanded_axis_counted_once(x, axis=None, keepdims=False):
    is_expanded = _is_one_axis(axis) and x.numel() and x.stride(axis) == 0
    return spec_impl.sum(x.narrow(axis, 0, 1) if is_expanded else x, axis=axis, keepdims=keepdims)


@wrong("sum", "complex64", "axes")
def lazy_conjugation_dropped(x, **keywords):
    return spec_impl.sum(x.conj() if x.is_conj() else x, **keywords)


@wrong("cumulative_sum", "float32", "axis")
def rows_taken_to_follow_each_other(x, axis):
    """Tests only the stride along a row, and so misses the padding between rows."""
    return (memory(x) if x.ndim == 2 and x.stride(1) == 1 and x.stride(0) > x.size(1) else x).cumsum(axis)


@wrong("sum", "float32", "conventions.grad-axes")
@gradient_of(spec_impl.sum)
def dout_of_stride_0_taken_to_be_contiguous(x, dout, **keywords):
    """What `y.sum().backward()` gives."""
    return _sum_gradient(x, memory(dout) if 0 in dout.stride() else dout, **keywords)


@wrong("cumulative_sum", "float32", "conventions.grad-axes")
@gradient_of(_scan)
def dout_taken_to_be_laid_out_like_x(x, dout, axis):
    return _from_the_far_end(dout.as_strided(x.shape, x.stride()) if _is_channels_last(dout) else dout, axis)


@right("sum", "float32", gradients=True)
@gradient_of(lambda x, **keywords: spec_impl.sum(x.contiguous(), **keywords))
def views_are_copied_first(x, dout, **keywords):
    return _sum_gradient(x, dout.contiguous(), **keywords)


# Sizes


def _without_elements(x, axis, is_lost):
    """x with zeros at some positions along an axis."""
    lost = is_lost(torch.arange(x.size(axis)), x.size(axis))
    return x.movedim(axis, -1).masked_fill(lost, 0).movedim(-1, axis)


@wrong("sum", "float32", "no-rounding")
@wrong("sum", "bfloat16", "no-rounding")
def last_element_past_a_power_of_two_lost(x, axis):
    """The bound would hide one term of 2,049."""
    return spec_impl.sum(_without_elements(x, axis, lambda at, length: (at == 2048) & (length == 2049)), axis=axis)


@wrong("sum", "float32", "no-rounding")
@wrong("sum", "int64", "no-rounding")
def second_pass_takes_128_blocks(x, axis):
    return spec_impl.sum(_without_elements(x, axis, lambda at, _: at >= 128 * _BLOCK), axis=axis)


@wrong("cumulative_sum", "float32", "no-rounding")
def carry_lost_between_blocks(x, axis):
    return torch.cat([block.cumsum(axis) for block in x.split(_BLOCK, axis)], axis)


@wrong("cumulative_sum", "float32", "grad-no-rounding")
@gradient_of(_scan)
def gradient_carry_lost_between_blocks(x, dout, axis):
    return torch.cat([_from_the_far_end(block, axis) for block in dout.split(_BLOCK, axis)], axis)


@wrong("sum", "float32", "conventions.formula")
def grid_of_65535_rows(x, axis=None, keepdims=False):
    out = spec_impl.sum(x, axis=axis, keepdims=keepdims).contiguous()
    out.view(-1)[2**16 - 1 :] = 0
    return out


@wrong("cumulative_sum", "float32", "conventions.formula")
def index_of_20_bits(x, axis):
    out = x.cumsum(axis).contiguous()
    return out.flatten()[torch.arange(out.numel()) % 2**20].reshape(out.shape)


@wrong("sum", "float32", "long")
def one_float32_accumulator(x, axis):
    """As TensorFlow sums columns. NumPy's running sum keeps the dtype, while torch's widens it."""
    return torch.from_numpy(x.detach().numpy().cumsum(axis)).select(axis, -1) if x.numel() else x.sum(axis)


@right("sum", "float32")
def blocks_of_one_accumulator_each(x, axis=None, keepdims=False):
    if not _is_one_axis(axis) or x.size(axis) <= _BLOCK or x.requires_grad:
        return spec_impl.sum(x, axis=axis, keepdims=keepdims)
    sums = torch.stack([one_float32_accumulator(block, axis) for block in x.split(_BLOCK, axis)], axis)
    return spec_impl.sum(sums, axis=axis, keepdims=keepdims)


@wrong("geometric_mean", "float32", "positive", some=True)
def row_must_fit_in_one_block(x, axis=-1, keepdims=False):
    return geometric_mean(x.narrow(axis, 0, min(x.size(axis), 8 * _BLOCK)), axis, keepdims)


# Training and memory


@wrong("sum", "float32", "bound")
def bfloat16_in_training(x, **keywords):
    return spec_impl.sum(x.bfloat16().float() if x.requires_grad else x, **keywords)


@wrong("sum", "float32", "conventions.call-forms")
def goes_through_numpy(x, **keywords):
    return spec_impl.sum(torch.from_numpy(x.numpy()), **keywords)


@wrong("sum", "float32", "conventions.fresh-result")
def axis_of_size_1_is_only_squeezed(x, axis=None, keepdims=False):
    if _is_one_axis(axis) and x.size(axis) == 1:
        return x if keepdims else x.squeeze(axis)
    return spec_impl.sum(x, axis=axis, keepdims=keepdims)


_BUFFERS = {}


@wrong("cumulative_sum", "int64", "conventions.fresh-result")
def result_kept_for_the_next_call(x, axis):
    return _BUFFERS.setdefault(x.shape, torch.empty(x.shape, dtype=torch.int64)).copy_(x.cumsum(axis))


@wrong("sum", "float32", "conventions.operands-unchanged")
def padding_zeroed_to_sum_whole_rows(x, **keywords):
    if x.ndim == 2 and x.numel() and x.stride(1) == 1 and x.stride(0) > x.size(1):
        x.as_strided((1,), (1,), x.storage_offset() + x.size(1)).zero_()
    return spec_impl.sum(x, **keywords)


# Destinations


@wrong("sum", "float32", "conventions.out-overlap")
def out_zeroed_before_x_is_read(x, axis=None, keepdims=False, out=None):
    if out is None:
        return spec_impl.sum(x, axis=axis, keepdims=keepdims)
    return out.zero_().add_(spec_impl.sum(x, axis=axis, keepdims=keepdims))


@wrong("cumulative_sum", "float32", "conventions.out")
def scan_written_as_if_out_were_contiguous(x, axis, out=None):
    return x.cumsum(axis) if out is None else memory(out).copy_(x.cumsum(axis))


@right("sum", "float32")
def out_filled_from_a_finished_sum(x, axis=None, keepdims=False, out=None):
    total = spec_impl.sum(x, axis=axis, keepdims=keepdims)
    return total if out is None else out.copy_(total)


@wrong("cumulative_sum", "float32", "grad grad-no-rounding conventions.grad-axes", some=True)
def initial_not_dropped_from_dout_of_columns(x, *, axis=None, dtype=None, include_initial=False):
    out = spec_impl.cumulative_sum(x, axis=axis, dtype=dtype, include_initial=include_initial)
    if out.requires_grad and include_initial and x.ndim == 2 and axis in (0, -2):
        out.register_hook(lambda dout: dout.roll(1, 0))
    return out
