"""The mean of each window, and the place of its maximum. All axes before the spatial ones are alike here."""

import math
from collections.abc import Sequence
from functools import partial
from typing import NoReturn

import torch
from torch import Tensor

from spec_impl.kernels.frontend.composed import in_dtype, is_known_finite, summed_in_range
from spec_impl.kernels.frontend.dispatch import shape_alone
from spec_impl.kernels.frontend.sliding import SlidingOp, Windows

_aten = torch.ops.aten


class _Argmax(SlidingOp):
    """The index, in the flattened spatial axes, of each window's first NaN, or else of its first maximum."""

    def result_shape(self, windows: Windows, *operands: Tensor) -> Sequence[int]:
        return *operands[0].shape[: -windows.rank], *windows.counts()

    def allocate(self, windows: Windows, *operands: Tensor) -> Tensor:
        return operands[0].new_empty(self.result_shape(windows, *operands), dtype=torch.int64)

    def evaluate(self, windows: Windows, *operands: Tensor) -> Tensor:
        (x,) = operands
        if not x.numel():
            return self.allocate(windows, x)
        flat = windows.with_two_axes()
        images = _as_images(x, windows.rank, flat.sizes)
        pool = _aten.max_pool2d_with_indices if flat.rank == 2 else _aten.max_pool3d_with_indices
        options = flat.window, flat.stride, flat.padding, flat.dilation, flat.ceil_mode
        maxima, indices = pool(images, *options)
        if not is_known_finite(maxima.amin()):
            # torch chooses the last NaN. This finds the first, or in a window of −∞ the first element.
            _, firsts = pool(images.isnan().to(x.dtype), *options)
            indices = torch.where(maxima > -math.inf, indices, firsts)
        result: Tensor = indices.reshape(self.result_shape(windows, x))
        return result

    def gradient(self, *_: object) -> NoReturn:
        raise TypeError("an index has no derivative")

    def tangent(self, *_: object) -> NoReturn:
        self.gradient()


class _LinearOp(SlidingOp):
    def kept(self, operands: Sequence[Tensor], result: Tensor) -> Sequence[Tensor]:
        return [shape_alone(x) for x in operands]

    def tangent(self, windows: Windows, operands: Sequence[Tensor], tangents: Sequence[Tensor]) -> Tensor:
        return self(windows, *tangents)


class _Mean(_LinearOp):
    def result_shape(self, windows: Windows, *operands: Tensor) -> Sequence[int]:
        return *operands[0].shape[: -windows.rank], *windows.counts()

    def evaluate(self, windows: Windows, *operands: Tensor) -> Tensor:
        (x,) = operands
        if not x.numel():
            return self.allocate(windows, x)
        flat = windows.with_two_axes()
        means = summed_in_range(partial(_means, flat), _as_images(x, windows.rank, flat.sizes))
        return in_dtype(x.dtype, means).reshape(self.result_shape(windows, x))

    def gradient(self, windows: Windows, operands: Sequence[Tensor], dout: Tensor, position: int) -> Tensor:
        return _mean_gradient(windows, dout)


class _MeanGradient(_LinearOp):
    def result_shape(self, windows: Windows, *operands: Tensor) -> Sequence[int]:
        return *operands[0].shape[: -windows.rank], *windows.sizes

    def evaluate(self, windows: Windows, *operands: Tensor) -> Tensor:
        (dout,) = operands
        if not dout.numel():
            return self.allocate(windows, dout)
        flat = windows.with_two_axes()
        images = _as_images(dout, windows.rank, flat.counts())
        shares = summed_in_range(partial(_summed_shares, flat), images) if flat.overlap() else _own_shares(flat, images)
        return in_dtype(dout.dtype, shares).reshape(self.result_shape(windows, dout))

    def gradient(self, windows: Windows, operands: Sequence[Tensor], dout: Tensor, position: int) -> Tensor:
        return window_mean(windows, dout)


def _as_images(x: Tensor, rank: int, sizes: Sequence[int]) -> Tensor:
    """x with one batch axis and its channels, so that torch sees when the channels are last in memory."""
    return x.reshape(-1, x.shape[-rank - 1], *sizes)


def _means(windows: Windows, images: Tensor) -> Tensor:
    # The padding is explicit because torch refuses a volume that is smaller than the window, however it is padded.
    pool = _aten.avg_pool2d if windows.rank == 2 else _aten.avg_pool3d
    sums: Tensor = pool(windows.padded(images, torch.float64), windows.window, windows.stride, divisor_override=1)
    return sums.div_(_divisors(windows, sums.device))


def _summed_shares(windows: Windows, dout: Tensor) -> Tensor:
    """Each element's part of `dout`, summed over the windows that hold it."""
    parts = dout / _divisors(windows, dout.device)
    spread = _aten.avg_pool2d_backward if windows.rank == 2 else _aten.avg_pool3d_backward
    padded = parts.new_empty(*dout.shape[:2], *windows.padded_sizes())  # of which torch reads only the shape
    return windows.unpadded(spread(parts, padded, windows.window, windows.stride, [0] * windows.rank, False, True, 1))


def _own_shares(windows: Windows, dout: Tensor) -> Tensor:
    """The same where no windows overlap. Nothing is added, so the few parts are rounded first and then copied."""
    parts = in_dtype(dout.dtype, dout / _divisors(windows, dout.device))
    sizes = windows.padded_sizes()
    for axis in range(-1, -1 - windows.rank, -1):  # the last first, so that along the others whole rows move
        longer = parts.new_zeros(*parts.shape[:axis], *sizes[axis:])
        longer.unfold(axis, windows.window[axis], windows.stride[axis]).copy_(parts[..., None])
        parts = longer
    return windows.unpadded(parts)


def _divisors(windows: Windows, device: torch.device) -> Tensor:
    """The number of elements in each window, in float64. Padding counts, and what hangs over it does not."""
    if not windows.ceil_mode:  # a tensor, since a GPU would multiply by a number's reciprocal
        return torch.full([1], math.prod(windows.window), dtype=torch.float64, device=device)
    divisors = torch.ones((), dtype=torch.float64, device=device)
    axes = zip(windows.sizes, windows.window, windows.stride, windows.padding, windows.counts(), strict=True)
    for size, length, stride, padding, count in axes:
        starts = torch.arange(count, device=device) * stride
        divisors = divisors[..., None] * (size + 2 * padding - starts).clamp(max=length)
    return divisors


window_argmax = _Argmax("max_pool", ["x"], "_indices", differentiable=False)
window_mean = _Mean("avg_pool", ["x"])
_mean_gradient = _MeanGradient("avg_pool", ["dout"], "_grad")
