"""RFC 34: linear, convolution and pools."""

from math import inf, prod

import torch
from torch import Tensor

from spec_impl.reference.arrays.common import (
    NOT_FINITE,
    Changes,
    a_few_nans,
    few_values,
    has_nan,
    has_special_weight,
    some_of,
    special_weight,
    sprinkled,
)
from spec_impl.reference.formulas import widened

__all__ = ["a_few_nans", "few_values", "has_nan", "has_special_weight", "special_weight"]

Option = int | tuple[int, ...]  # the same for each spatial axis, or one for each
Window = tuple[int, ...]


def linear(x: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
    """x·weightᵀ + bias."""
    if bias is None:
        return x @ weight.T
    # As one step, since a kernel may start its sum from the bias.
    return bias.addmm(x.reshape(prod(x.shape[:-1]), x.size(-1)), weight.T).reshape(*x.shape[:-1], len(weight))


def conv(
    x: Tensor, weight: Tensor, bias: Tensor | None, stride: Option, padding: Option, dilation: Option, groups: int
) -> Tensor:
    """The sum of each window of x times the weights, which are not flipped, plus bias."""
    windows = _windows(x, weight.shape[2:], stride, padding, 0, dilation=dilation)
    places, depth = windows.shape[2:-1], prod(weight.shape[1:])
    columns = windows.movedim(-1, 2).reshape(len(x) * groups, depth, prod(places))
    filters = weight.reshape(groups, -1, depth).expand(len(x), -1, -1, -1).flatten(0, 1)
    if bias is None:
        result = filters @ columns
    else:  # as one step, since a kernel may start its sum from the bias
        result = bias.expand(len(x), -1).reshape(*filters.shape[:2], 1).baddbmm(filters, columns)
    return result.reshape(len(x), len(weight), *places)


def max_pool(x: Tensor, window: Window, stride: Option | None, padding: Option, ceil_mode: bool) -> Tensor:
    """The greatest element of each window."""
    _require_a_real_element(x, window, padding)
    return _windows(x, window, stride, padding, -inf, ceil_mode).max(-1).values


def shared_maxima(x: Tensor, window: Window, stride: Option | None, padding: Option, ceil_mode: bool) -> Tensor:
    """A pool in which the greatest elements of a window have equal shares."""
    return _windows(x, window, stride, padding, -inf, ceil_mode).amax(-1)


def last_maximum(x: Tensor, window: Window, stride: Option | None, padding: Option, ceil_mode: bool) -> Tensor:
    """A pool that takes the last of a window's greatest elements."""
    return _windows(x, window, stride, padding, -inf, ceil_mode).flip(-1).max(-1).values


def avg_pool(x: Tensor, window: Window, stride: Option | None, padding: Option, ceil_mode: bool) -> Tensor:
    """The mean of each window, in which padding counts as zeros."""
    _require_a_real_element(x, window, padding)
    counts = _windows(torch.ones_like(x[:1, :1]), window, stride, padding, 0, ceil_mode, padded_with=1)
    return _average(_windows(x, window, stride, padding, 0, ceil_mode), counts)


def without_padding(x: Tensor, window: Window, stride: Option | None, padding: Option, ceil_mode: bool) -> Tensor:
    """The mean of the elements of each window that are not padding."""
    counts = _windows(torch.ones_like(x[:1, :1]), window, stride, padding, 0, ceil_mode)
    return _average(_windows(x, window, stride, padding, 0, ceil_mode), counts)


def _require_a_real_element(x: Tensor, window: Window, padding: Option) -> None:
    if any(2 * pad > size for size, pad in zip(window, _for_each_axis(padding, x), strict=True)):
        raise ValueError("the padding is more than half the window")


def _average(windows: Tensor, counts: Tensor) -> Tensor:
    return (widened(windows).sum(-1) / (counts != 0).sum(-1)).to(windows.dtype)


def _windows(
    x: Tensor,
    window: Window,
    stride: Option | None,
    padding: Option,
    outside: float,
    ceil_mode: bool = False,
    dilation: Option = 1,
    padded_with: float | None = None,
) -> Tensor:
    """Each window's elements along a new last axis. `outside` stands for what is beyond x, unless that is padding."""
    options = [_for_each_axis(option, x) for option in (window, stride or window, padding, dilation)]
    widths = [pad for pad in reversed(options[2]) for _ in range(2)]
    x = torch.constant_pad_nd(x, widths, outside if padded_with is None else padded_with) if any(widths) else x
    for axis, (size, step, pad, gap) in enumerate(zip(*options, strict=True), start=2):
        span = gap * (size - 1) + 1
        if ceil_mode:
            reach = (_count_rounded_up(x.size(axis) - 2 * pad, span, step, pad) - 1) * step + span
            x = torch.constant_pad_nd(x, [0, 0] * (x.ndim - 1 - axis) + [0, reach - x.size(axis)], outside)
        x = x.unfold(axis, span, step)[..., ::gap]
    return x.flatten(-len(window))


def _count_rounded_up(length: int, span: int, step: int, pad: int) -> int:
    """A last window may reach beyond the padding, but it must start before the end of x."""
    return min(-(-(length + 2 * pad - span) // step), (length + pad - 1) // step) + 1


def _for_each_axis(option: Option, x: Tensor) -> Window:
    return (option,) * (x.ndim - 2) if isinstance(option, int) else tuple(option)


def is_not_finite(x: Tensor) -> Tensor:
    """Whether x has a NaN or an infinity."""
    return ~x.isfinite().all()


def row_has_nan(x: Tensor) -> Tensor:
    """Whether the row of x has a NaN."""
    return x.isnan().any(-1, keepdim=True)


def reads_nan(x: Tensor, weight: Tensor, stride: Option, padding: Option, dilation: Option, groups: int) -> Tensor:
    """Whether the window has a NaN in one of its group's channels."""
    if not has_nan(x):
        return torch.tensor(False)
    return conv(x.isnan().float(), torch.ones(weight.shape), None, stride, padding, dilation, groups) > 0


def window_has_nan(x: Tensor, window: Window, stride: Option | None, padding: Option, ceil_mode: bool) -> Tensor:
    """Whether the window has a NaN."""
    return max_pool(x, window, stride, padding, ceil_mode).isnan() if has_nan(x) else torch.tensor(False)


def is_all_masked(x: Tensor, window: Window, stride: Option | None, padding: Option, ceil_mode: bool) -> Tensor:
    """Whether every element of the window is −∞."""
    return max_pool(x, window, stride, padding, ceil_mode) == -inf if is_not_finite(x) else torch.tensor(False)


def has_ties(x: Tensor, window: Window, stride: Option | None, padding: Option, ceil_mode: bool) -> Tensor:
    """Whether x is finite, and a window has several greatest elements."""
    windows = _windows(x, window, stride, padding, -inf, ceil_mode)
    return ((windows == windows.amax(-1, keepdim=True)).sum(-1) > 1).any() & x.isfinite().all()


def is_padded(x: Tensor, padding: Option) -> bool:
    """Whether there is padding."""
    return any(_for_each_axis(padding, x))


def is_uneven(x: Tensor, window: Window, stride: Option | None, padding: Option) -> bool:
    """Whether x is finite, and the windows leave elements over along some axis."""
    options = (_for_each_axis(option, x) for option in (window, stride or window, padding))
    leaves = ((length + 2 * pad - size) % step for length, size, step, pad in zip(x.shape[2:], *options, strict=True))
    return any(leaves) and not is_not_finite(x)


def would_start_outside(x: Tensor, window: Window, stride: Option | None, padding: Option) -> bool:
    """Whether x is finite, and a size that is only rounded up would have a window that starts beyond x."""
    options = (_for_each_axis(option, x) for option in (window, stride or window, padding))
    axes = zip(x.shape[2:], *options, strict=True)
    starts = ((-(-(length + 2 * pad - size) // step) * step - pad, length) for length, size, step, pad in axes)
    return any(start >= length for start, length in starts) and not is_not_finite(x)


def a_few_not_finite(x: Tensor) -> Changes:
    """A few NaNs and infinities, among ordinary values."""
    return {"x": sprinkled(x, NOT_FINITE, 0.002)}


def mostly_masked(x: Tensor) -> Changes:
    """−∞ in most places."""
    return {"x": x.masked_fill(some_of(x, 0.9), -inf)}
