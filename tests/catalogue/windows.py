"""RFC 34: linear, convolution and pools."""

from math import inf

import torch
from torch.nn import functional

import spec_impl
from catalogue import ordinary, right_values, wrong, wrong_values


def _each(option, x):
    return (option,) * (x.ndim - 2) if isinstance(option, int) else tuple(option)


def _saturated(result):
    """A store that clamps to the dtype's range by `fmin` and `fmax`, which drop a NaN."""
    largest = result.new_tensor(torch.finfo(result.dtype).max)
    return result.fmin(largest).fmax(-largest)


@wrong_values("linear", "float16", "nan")
def linear_with_a_saturating_store(x, weight, bias=None):
    return _saturated(spec_impl.linear(x, weight, bias))


@ordinary("conv", "bfloat16")
def im2col(x, weight, bias=None, *, stride=1, padding=0, dilation=1, groups=1):
    """`unfold` takes two spatial axes, so it is given a height of 1, or the depths of each window as channels."""
    stride, padding, dilation = (_each(option, x) for option in (stride, padding, dilation))
    if x.ndim == 3:
        flat = {"stride": (1, *stride), "padding": (0, *padding), "dilation": (1, *dilation)}
        return im2col(x[:, :, None], weight[:, :, None], bias, groups=groups, **flat)[:, :, 0]
    if x.ndim == 5:
        span = dilation[0] * (weight.size(2) - 1) + 1
        slabs = functional.pad(x, (0, 0, 0, 0, padding[0], padding[0])).unfold(2, span, stride[0])[..., :: dilation[0]]
        images = slabs.permute(0, 2, 1, 5, 3, 4).flatten(2, 3).flatten(0, 1)
        flat = {"stride": stride[1:], "padding": padding[1:], "dilation": dilation[1:]}
        result = im2col(images, weight.flatten(1, 2), bias, groups=groups, **flat)
        return result.unflatten(0, (len(x), slabs.size(2))).transpose(1, 2)
    columns = functional.unfold(x, weight.shape[2:], dilation, padding, stride).unflatten(1, (groups, -1))
    height = (x.size(2) + 2 * padding[0] - dilation[0] * (weight.size(2) - 1) - 1) // stride[0] + 1
    result = (weight.flatten(1).unflatten(0, (groups, -1)) @ columns).flatten(1, 2).unflatten(2, (height, -1))
    return result if bias is None else result + bias[:, None, None]


@wrong_values("conv", "float32", "confined")
def groups_by_a_block_diagonal_weight(x, weight, bias=None, *, groups=1, **options):
    """The weights between groups are zeros, and 0 times NaN is NaN."""
    dense = weight.new_zeros(groups, len(weight) // groups, groups, *weight.shape[1:])
    dense[range(groups), :, range(groups)] = weight.unflatten(0, (groups, -1))
    return spec_impl.conv(x, dense.flatten(2, 3).flatten(0, 1), bias, **options)


@wrong_values("conv", "float16", "nan")
def conv_with_a_saturating_store(x, weight, bias=None, **options):
    return _saturated(spec_impl.conv(x, weight, bias, **options))


def _windows(x, fill, window, stride=None, padding=0, ceil_mode=False, drops_the_last=True):
    """Each window's elements along a new last axis."""
    steps, pads = _each(stride or window, x), _each(padding, x)
    for axis, (size, step, pad) in enumerate(zip(window, steps, pads, strict=True), start=2):
        length = x.size(axis)
        count = (length + 2 * pad - size + (step - 1 if ceil_mode else 0)) // step + 1
        if drops_the_last and (count - 1) * step >= length + pad:
            count -= 1
        after = (count - 1) * step + size - length - pad
        x = functional.pad(x, [0, 0] * (x.ndim - 1 - axis) + [pad, after], value=fill).unfold(axis, size, step)
    return x.flatten(-len(window))


@right_values("max_pool", "float32", "grad-shared", gradients=True)
def maxima_share_the_gradient(x, **options):
    return _windows(x, -inf, **options).amax(-1)


@right_values("max_pool", "float32", "grad-last", gradients=True)
def last_maximum_wins(x, **options):
    return _windows(x, -inf, **options).flip(-1).max(-1).values


@wrong_values("max_pool", "float32", "minus-infinity nan ceil-mode")
def maximum_starts_at_the_lowest_number(x, **options):
    """It pads with zeros too, and a NaN never compares as greater."""
    return _windows(x.fmax(x.new_tensor(torch.finfo(x.dtype).min)), 0, **options).amax(-1)


@wrong_values("max_pool", "float32", "grad-tie")
def every_maximum_gets_the_whole_gradient(x, **options):
    windows = _windows(x, -inf, **options)
    greatest = windows.detach().amax(-1, keepdim=True)
    return _with_gradient_of(greatest[..., 0], windows.where(windows == greatest, 0).sum(-1))


def _with_gradient_of(value, other):
    return value + (other - other.detach()).nan_to_num(0)


@right_values("avg_pool", "float32", "without-padding")
def padding_does_not_count(x, **options):
    return _windows(x, 0, **options).sum(-1) / _windows(torch.ones_like(x), 0, **options).sum(-1)


@wrong_values("avg_pool", "float32", "nan ceil-mode")
def mean_of_the_whole_window(x, **options):
    """NaN marks the padding, and is skipped. The divisor counts what `ceil_mode` adds."""
    windows = _windows(x, torch.nan, **options)
    return windows.nansum(-1) / windows.size(-1)


@wrong("avg_pool", "float32", "conventions.shape")
def ceil_mode_keeps_an_empty_window(x, **options):
    """The size is only rounded up, so a last window may start beyond x. Its mean is 0/0."""
    result, sizes = spec_impl.avg_pool(x, **options), _windows(x, 0, drops_the_last=False, **options).shape[:-1]
    extra = [width for size, had in zip(sizes[::-1], result.shape[::-1], strict=True) for width in (0, size - had)]
    return functional.pad(result, extra, value=torch.nan)
