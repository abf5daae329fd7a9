"""A convolution in float32 or float64, and its two gradients. The derivatives of each are the other two.

Each is a matrix product with a copy of the windows. That keeps a NaN in its own windows, which Winograd's method and
the FFT do not. Where oneDNN is known to sum the same products, it goes first, and a finite result of its own stands.
"""

import itertools
import math
import os
from abc import abstractmethod
from collections.abc import Sequence
from functools import partial
from typing import Any

import torch
from torch import Tensor

from spec_impl.kernels.frontend.composed import is_known_finite, summed_in_range
from spec_impl.kernels.frontend.matmul import affine, matmul
from spec_impl.kernels.frontend.rows import summed_to
from spec_impl.kernels.frontend.sliding import SlidingOp, Windows
from spec_impl.kernels.runtime.layout import broadcast_shape
from spec_impl.kernels.runtime.machine import host


class _BilinearOp(SlidingOp):
    """Every operand has two axes and then the spatial ones. Any axes before those are torch.vmap's."""

    @abstractmethod
    def own_shape(self, windows: Windows, first: Sequence[int], second: Sequence[int], /) -> Sequence[int]:
        """The result's shape, from those of two operands, without torch.vmap's axes."""

    @abstractmethod
    def by_library(self, windows: Windows, /, *operands: Tensor) -> Tensor: ...

    @abstractmethod
    def by_matmul(self, windows: Windows, /, *operands: Tensor) -> Tensor: ...

    def result_shape(self, windows: Windows, *operands: Tensor) -> Sequence[int]:
        own = -windows.rank - 2
        batch = broadcast_shape(self.name, [x.shape[:own] for x in operands])
        return *batch, *self.own_shape(windows, operands[0].shape[own:], operands[1].shape[own:])

    def evaluate(self, windows: Windows, *operands: Tensor) -> Tensor:
        shape = self.result_shape(windows, *operands)
        if 0 in shape:
            return self.allocate(windows, *operands)
        if batch := shape[: -windows.rank - 2]:
            stacks = (x.expand(*batch, *x.shape[-windows.rank - 2 :]) for x in operands)
            return torch.stack([self.evaluate(windows, *each) for each in zip(*stacks, strict=True)])
        if _library_is_direct(operands):
            images = [x.unsqueeze(2) for x in operands] if windows.rank == 1 else operands
            result = self.by_library(windows.with_two_axes(), *images)
            if is_known_finite(result):
                return result.reshape(shape)
        return self.by_matmul(windows, *operands).reshape(shape)

    def tangent(self, windows: Windows, operands: Sequence[Tensor], tangents: Sequence[Tensor]) -> Tensor:
        return self(windows, tangents[0], operands[1]) + self(windows, operands[0], tangents[1])


class _Convolution(_BilinearOp):
    """Of x, the weight, and a bias of shape [1, outputs, 1, ...]."""

    def own_shape(self, windows: Windows, x: Sequence[int], weight: Sequence[int]) -> Sequence[int]:
        return x[0], weight[0], *windows.counts()

    def by_library(self, windows: Windows, *operands: Tensor) -> Tensor:
        x, weight, bias = operands
        options = windows.padding, windows.stride, windows.dilation, windows.groups
        return torch.mkldnn_convolution(_dense(x), _dense(weight), bias.flatten().contiguous(), *options)

    def by_matmul(self, windows: Windows, *operands: Tensor) -> Tensor:
        x, weight, bias = operands
        biases = bias.reshape(windows.groups, 1, -1)
        product = affine(x.dtype, _window_columns(windows, x).mT, _filter_rows(windows, weight).mT, biases)
        return torch.unflatten(product, 1, (len(x), -1)).permute(1, 0, 3, 2)

    def gradient(self, windows: Windows, operands: Sequence[Tensor], dout: Tensor, position: int) -> Tensor:
        x, weight, bias = operands
        if position == 0:
            return summed_to(x.shape, _x_gradient(windows, dout, weight))
        if position == 1:
            return summed_to(weight.shape, _weight_gradient(windows, dout, x))
        return summed_to(bias.shape, dout)

    def tangent(self, windows: Windows, operands: Sequence[Tensor], tangents: Sequence[Tensor]) -> Tensor:
        return self(windows, tangents[0], operands[1], tangents[2]) + convolve(windows, operands[0], tangents[1])


class _XGradient(_BilinearOp):
    def own_shape(self, windows: Windows, dout: Sequence[int], weight: Sequence[int]) -> Sequence[int]:
        return dout[0], weight[1] * windows.groups, *windows.sizes

    def by_library(self, windows: Windows, *operands: Tensor) -> Tensor:
        dout, weight = operands
        x = dout.new_empty(self.own_shape(windows, dout.shape, weight.shape))
        return _library_gradient(windows, dout, x, weight, 0)

    def by_matmul(self, windows: Windows, *operands: Tensor) -> Tensor:
        dout, weight = operands
        return summed_in_range(partial(_spread, windows, weight), dout)

    def gradient(self, windows: Windows, operands: Sequence[Tensor], upstream: Tensor, position: int) -> Tensor:
        dout, weight = operands
        gradient = _weight_gradient(windows, dout, upstream) if position else convolve(windows, upstream, weight)
        return summed_to(operands[position].shape, gradient)


class _WeightGradient(_BilinearOp):
    def own_shape(self, windows: Windows, dout: Sequence[int], x: Sequence[int]) -> Sequence[int]:
        return dout[1], x[1] // windows.groups, *windows.window

    def by_library(self, windows: Windows, *operands: Tensor) -> Tensor:
        dout, x = operands
        weight = dout.new_empty(self.own_shape(windows, dout.shape, x.shape))
        return _library_gradient(windows, dout, x, weight, 1)

    def by_matmul(self, windows: Windows, *operands: Tensor) -> Tensor:
        dout, x = operands
        return matmul(x.dtype, _channel_rows(windows, dout), _window_columns(windows, x).mT)

    def gradient(self, windows: Windows, operands: Sequence[Tensor], upstream: Tensor, position: int) -> Tensor:
        dout, x = operands
        gradient = _x_gradient(windows, dout, upstream) if position else convolve(windows, x, upstream)
        return summed_to(operands[position].shape, gradient)


def convolve(windows: Windows, x: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    if bias is None:
        bias = torch.zeros(weight.shape[-windows.rank - 2], dtype=x.dtype, device=x.device)
    return _convolution(windows, x, weight, bias[None, :, *[None] * windows.rank])


def _by_tap(windows: Windows, padded: Tensor) -> Tensor:
    """A view of shape [channels, *window, images, *counts]."""
    counts, taps = range(2, 2 + windows.rank), range(-windows.rank, 0)
    return windows.unfolded(padded).permute(1, *taps, 0, *counts)


def _window_columns(windows: Windows, x: Tensor) -> Tensor:
    """For each group, a matrix with a column for each window of each image."""
    view = _by_tap(windows, windows.padded(x, x.dtype))
    depth = x.shape[1] // windows.groups * math.prod(windows.window)
    return view.reshape(windows.groups, depth, len(x) * math.prod(windows.counts()))


def _filter_rows(windows: Windows, weight: Tensor) -> Tensor:
    """For each group, a matrix with a row for each filter."""
    return torch.unflatten(weight.flatten(1), 0, (windows.groups, len(weight) // windows.groups))


def _channel_rows(windows: Windows, dout: Tensor) -> Tensor:
    """For each group, a matrix with a row for each channel of the result, through all the images."""
    return _filter_rows(windows, dout.transpose(0, 1))


def _spread(windows: Windows, weight: Tensor, dout: Tensor) -> Tensor:
    """The gradient of each window, added where that window lies."""
    images, channels = len(dout), weight.shape[1] * windows.groups
    columns = matmul(dout.dtype, _filter_rows(windows, weight).mT, _channel_rows(windows, dout))
    parts = columns.view(channels, *windows.window, images, *windows.counts())
    padded = dout.new_zeros(images, channels, *windows.padded_sizes())
    places = _by_tap(windows, padded)
    for tap in itertools.product(*map(range, windows.window)):  # windows overlap, but one tap of them all does not
        at_tap: tuple[slice | int, ...] = (slice(None), *tap)
        places[at_tap].add_(parts[at_tap])
    return windows.unpadded(padded)


def _library_is_direct(operands: Sequence[Tensor]) -> bool:
    """Whether oneDNN takes these, and would multiply them at full precision."""
    onednn: Any = torch.backends.mkldnn
    if not all(x.is_cpu and x.dtype == torch.float32 and x.numel() for x in operands):
        return False
    if not (host().is_x86 and onednn.is_available() and onednn.enabled):
        return False
    if "ONEDNN_DEFAULT_FPMATH_MODE" in os.environ or "DNNL_DEFAULT_FPMATH_MODE" in os.environ:
        return False
    # For a small gradient, torch uses matrix products.
    return all(each.fp32_precision in ("none", "ieee") for each in (onednn.conv, onednn.matmul))


def _library_gradient(windows: Windows, dout: Tensor, x: Tensor, weight: Tensor, position: int) -> Tensor:
    """The gradient for x or the weight. torch reads only the shape of that one."""
    options = windows.stride, windows.padding, windows.dilation, False, [0] * windows.rank, windows.groups
    wanted = [each == position for each in range(3)]
    gradients: list[Tensor] = torch.ops.aten.convolution_backward(
        *map(_dense, (dout, x, weight)), None, *options, wanted
    )
    return gradients[position]


def _dense(x: Tensor) -> Tensor:
    """x with the strides of a new tensor, also along axes of size 1. From those, torch would guess another layout."""
    return x.contiguous().view(-1).view(x.shape)


_convolution = _Convolution("conv", ["x", "weight", "bias"])
_x_gradient = _XGradient("conv", ["dout", "weight"], "_grad_x")
_weight_gradient = _WeightGradient("conv", ["dout", "x"], "_grad_weight")
