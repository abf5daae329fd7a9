"""Where the windows of a convolution or a pool lie. They slide along the last axes of an array."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import torch
from torch import Tensor

from spec_impl.kernels.frontend.axes import whole_number
from spec_impl.kernels.frontend.composed import ComposedOp


class Windows(NamedTuple):
    """Each sequence has an entry for each spatial axis."""

    sizes: Sequence[int]  # of the array
    window: Sequence[int]
    stride: Sequence[int]
    padding: Sequence[int]
    dilation: Sequence[int]
    ceil_mode: bool = False
    groups: int = 1

    @property
    def rank(self) -> int:
        return len(self.window)

    def spans(self) -> list[int]:
        """The length of a window, with the gaps of its dilation."""
        return [(taps - 1) * gap + 1 for taps, gap in zip(self.window, self.dilation, strict=True)]

    def counts(self) -> list[int]:
        """The number of windows, which is the size of the result."""
        counts = []
        for size, span, stride, padding in zip(self.sizes, self.spans(), self.stride, self.padding, strict=True):
            last_start = size + 2 * padding - span
            if self.ceil_mode:  # a window may hang over the end, but may not start in the padding there
                last_start = torch.sym_min(last_start + stride - 1, size + padding - 1)  # type: ignore[no-untyped-call]
            counts.append(last_start // stride + 1)
        return counts

    def overlap(self) -> bool:
        """Whether the spans of two neighbours may share an element."""
        return any(step < span for step, span in zip(self.stride, self.spans(), strict=True))

    def padded_sizes(self) -> list[int]:
        """From the start of the first window to the end of the last, or of the array if that is later."""
        ends = [
            (n - 1) * stride + span for n, stride, span in zip(self.counts(), self.stride, self.spans(), strict=True)
        ]
        return [max(end, padding + size) for end, padding, size in zip(ends, self.padding, self.sizes, strict=True)]

    def padded(self, x: Tensor, dtype: torch.dtype) -> Tensor:
        """x among zeros, so that every window lies inside."""
        sizes = self.padded_sizes()
        if sizes == list(self.sizes):
            return x.to(dtype)
        result = x.new_zeros(*x.shape[: -self.rank], *sizes, dtype=dtype)
        self.unpadded(result).copy_(x)
        return result

    def unpadded(self, padded: Tensor) -> Tensor:
        for axis, start, size in zip(range(-self.rank, 0), self.padding, self.sizes, strict=True):
            if padded.shape[axis] != size:
                padded = padded.narrow(axis, start, size)
        return padded

    def unfolded(self, padded: Tensor) -> Tensor:
        """A view of shape [..., *counts, *window]."""
        for span, stride, gap in zip(self.spans(), self.stride, self.dilation, strict=True):
            padded = padded.unfold(-self.rank, span, stride)[..., ::gap]
        return padded

    def with_two_axes(self) -> "Windows":
        """Windows along one axis, as the same in an image of one row. torch has few kernels for one axis."""
        if self.rank > 1:
            return self
        sizes, window, stride, dilation = ([1, *each] for each in (self.sizes, self.window, self.stride, self.dilation))
        return Windows(sizes, window, stride, [0, *self.padding], dilation, self.ceil_mode, self.groups)


class SlidingOp(ComposedOp[Windows]):
    setting_schema = (
        *(f"SymInt[] {field}" for field in ("sizes", "window", "stride", "padding", "dilation")),
        "bool ceil_mode",
        "SymInt groups",
    )

    def to_arguments(self, windows: Windows) -> Sequence[Any]:
        return tuple(windows)

    def from_arguments(self, arguments: Sequence[Any]) -> Windows:
        return Windows(*arguments)


def for_each_axis(name: str, parameter: str, option: Any, rank: int, least: int) -> list[int]:
    """An option that is one integer, or one for each spatial axis."""
    entries = option if isinstance(option, (tuple, list)) else [option]
    if len(entries) not in (1, rank):
        raise RuntimeError(f"{name}: {parameter} must have one entry for each of {rank} spatial axes, but got {option}")
    numbers = [whole_number(name, parameter, entry, least) for entry in entries]
    return numbers if len(numbers) == rank else numbers * rank


def spatial_sizes(name: str, x: Tensor, rank: int) -> list[int]:
    if x.dim() not in (rank + 1, rank + 2):
        raise RuntimeError(
            f"{name}: expected x with an optional batch axis, a channel axis and {rank} spatial axes, "
            f"but its shape is {tuple(x.shape)}"
        )
    return list(x.shape[-rank:])


def check_fit(name: str, windows: Windows) -> None:
    for count in windows.counts():
        if count < 1:
            raise RuntimeError(
                f"{name}: a window that spans {tuple(windows.spans())} does not fit in spatial sizes "
                f"{tuple(windows.sizes)} with padding {tuple(windows.padding)}"
            )
