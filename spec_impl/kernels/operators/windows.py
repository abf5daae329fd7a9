"""linear, conv, max_pool and avg_pool."""

import math
from collections.abc import Sequence

import torch
from torch import Tensor

from spec_impl.kernels.dtypes import FLOATS, arithmetic_dtype
from spec_impl.kernels.frontend.axes import only_operand, whole_number
from spec_impl.kernels.frontend.convolution import convolve
from spec_impl.kernels.frontend.gather import Gather, Indices
from spec_impl.kernels.frontend.matmul import affine, matmul
from spec_impl.kernels.frontend.operands import prepare
from spec_impl.kernels.frontend.pooling import window_argmax, window_mean
from spec_impl.kernels.frontend.registry import export
from spec_impl.kernels.frontend.sliding import Windows, check_fit, for_each_axis, spatial_sizes
from spec_impl.kernels.frontend.watchers import check_memory

PerAxis = int | Sequence[int]

_overlapping_maxima = Gather("max_pool", Indices.IN_RANGE, "_overlapping")
_separate_maxima = Gather("max_pool", Indices.DISTINCT, "_separate")


@export
def linear(x: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    """x times the transpose of weight, plus bias. x is [..., inputs], weight [outputs, inputs] and bias [outputs].

    A weight with one axis gives a result with no axis for the outputs. 16-bit floats are accumulated in float32, with
    the bias, and rounded once.
    """
    x, weight, bias, dtype = _widened("linear", x, weight, bias)
    if x.dim() == 0 or weight.dim() not in (1, 2) or x.shape[-1] != weight.shape[-1]:
        raise RuntimeError(
            "linear: expected x of shape [..., inputs] and weight of shape [outputs, inputs], "
            f"but got {tuple(x.shape)} and {tuple(weight.shape)}"
        )
    rows = x if x.dim() == 2 else x.reshape(math.prod(x.shape[:-1]), x.shape[-1])
    columns = weight.T if weight.dim() == 2 else weight[:, None]
    if bias is None:
        result = matmul(x.dtype, rows, columns)
    else:
        if bias.dim() > 1 or bias.numel() != 1:  # as in torch, one number may serve all the outputs
            _check_bias("linear", bias, columns.shape[1])
        result = affine(x.dtype, rows, columns, bias.expand(1, columns.shape[1]))
    if x.dim() != 2 or weight.dim() != 2:
        result = result.reshape(x.shape[:-1] + weight.shape[:-1])
    return result.to(dtype)


@export
def conv(
    x: Tensor,
    weight: Tensor,
    bias: Tensor | None = None,
    *,
    stride: PerAxis = 1,
    padding: PerAxis = 0,
    dilation: PerAxis = 1,
    groups: int = 1,
) -> Tensor:
    """The cross-correlation of x, [batch, channels, ...], with weight, [outputs, channels / groups, ...], plus bias.

    The weight has one to three spatial axes, and x may lack its batch axis. The padding is zeros, at both ends. A NaN
    or an infinity in x reaches only the windows that hold it. 16-bit floats are accumulated in float32.
    """
    x, weight, bias, dtype = _widened("conv", x, weight, bias)
    rank = weight.dim() - 2
    if rank not in (1, 2, 3) or 0 in weight.shape[2:]:
        raise RuntimeError(
            f"conv: weight must have 1 to 3 spatial axes, none of them empty, but its shape is {tuple(weight.shape)}"
        )
    windows = Windows(
        spatial_sizes("conv", x, rank),
        list(weight.shape[2:]),
        for_each_axis("conv", "stride", stride, rank, least=1),
        for_each_axis("conv", "padding", padding, rank, least=0),
        for_each_axis("conv", "dilation", dilation, rank, least=1),
        groups=whole_number("conv", "groups", groups, least=1),
    )
    _check_channels(x.shape[-rank - 1], weight, windows.groups)
    if bias is not None:
        _check_bias("conv", bias, weight.shape[0])
    check_fit("conv", windows)
    if x.dim() < weight.dim():
        return convolve(windows, x[None], weight, bias)[0].to(dtype)
    return convolve(windows, x, weight, bias).to(dtype)


@export
def max_pool(
    x: Tensor, window: Sequence[int], *, stride: PerAxis | None = None, padding: PerAxis = 0, ceil_mode: bool = False
) -> Tensor:
    """The greatest element of each window of x, [batch, channels, ...], or its first NaN.

    `window` has a size for each of one to three spatial axes, and is the default stride. The padding is −∞, and at most
    half the window. With `ceil_mode` the last window may hang over the end, if it starts before the padding there. The
    gradient goes to each window's first maximum, in row-major order.
    """
    x, windows = _pooled("max_pool", x, window, stride, padding, ceil_mode)
    indices = window_argmax(windows, x.detach())
    gather = _overlapping_maxima if windows.overlap() else _separate_maxima
    return gather(-1, x.flatten(-windows.rank), indices.flatten(-windows.rank)).reshape(indices.shape)


@export
def avg_pool(
    x: Tensor, window: Sequence[int], *, stride: PerAxis | None = None, padding: PerAxis = 0, ceil_mode: bool = False
) -> Tensor:
    """The mean of each window of x, [batch, channels, ...], computed in float64 and rounded once.

    The windows are as for `max_pool`. The padding is zeros, and counts in the divisor. What `ceil_mode` adds beyond the
    padding does not count.
    """
    x, windows = _pooled("avg_pool", x, window, stride, padding, ceil_mode)
    return window_mean(windows, x)


def _widened(
    name: str, x: Tensor, weight: Tensor, bias: Tensor | None
) -> tuple[Tensor, Tensor, Tensor | None, torch.dtype]:
    """The operands in the dtype to accumulate in, and the dtype of the result."""
    tensors, dtype = prepare(name, (x, weight) if bias is None else (x, weight, bias), FLOATS)
    check_memory(name, *tensors)
    wide = [each.to(tensors[0].device, arithmetic_dtype(dtype)) for each in tensors]
    return wide[0], wide[1], None if bias is None else wide[2], dtype


def _check_bias(name: str, bias: Tensor, outputs: int) -> None:
    if bias.shape != (outputs,):
        raise RuntimeError(f"{name}: expected a bias of shape ({outputs},), but got {tuple(bias.shape)}")


def _check_channels(channels: int, weight: Tensor, groups: int) -> None:
    if weight.shape[0] % groups:
        raise RuntimeError(f"conv: {weight.shape[0]} output channels cannot be divided into {groups} groups")
    if channels != weight.shape[1] * groups:
        raise RuntimeError(
            f"conv: a weight of shape {tuple(weight.shape)} with groups={groups} needs {weight.shape[1] * groups} "
            f"channels, but x has {channels}"
        )


def _pooled(
    name: str, x: Tensor, window: Sequence[int], stride: PerAxis | None, padding: PerAxis, ceil_mode: bool
) -> tuple[Tensor, Windows]:
    x = only_operand(name, x, FLOATS)
    if not isinstance(window, (tuple, list)):
        raise TypeError(f"{name}: window must be a tuple with a size for each spatial axis, but got {window!r}")
    rank = len(window)
    if rank not in (1, 2, 3):
        raise RuntimeError(f"{name}: window must have 1 to 3 entries, but got {window}")
    windows = Windows(
        spatial_sizes(name, x, rank),
        for_each_axis(name, "window", window, rank, least=1),
        for_each_axis(name, "stride", window if stride is None else stride, rank, least=1),
        for_each_axis(name, "padding", padding, rank, least=0),
        [1] * rank,
        bool(ceil_mode),
    )
    # These two checks leave an element of x in every window.
    if 0 in windows.sizes:
        raise RuntimeError(f"{name}: no spatial axis may be empty, but the shape of x is {tuple(x.shape)}")
    if any(2 * margin > length for margin, length in zip(windows.padding, windows.window, strict=True)):
        raise RuntimeError(f"{name}: padding must be at most half the window {tuple(window)}, but got {padding}")
    check_fit(name, windows)
    return x, windows
