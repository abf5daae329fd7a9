"""The numbers that a benchmark works on, and how they lie in memory."""

from collections.abc import Callable
from functools import cache
from typing import Any

import torch

Values = Callable[[int, torch.dtype, torch.Generator], list[torch.Tensor]]  # a first operand and a second

LAYOUTS = ("contiguous", "broadcast", "scalar", "transposed", "stepped")
NEW_SCALAR = "new scalar"  # a Python number that changes from call to call


def ordinary(size: int, dtype: torch.dtype, generator: torch.Generator) -> list[torch.Tensor]:
    """Both signs, with |x| < 2^20 and 1 ≤ |y| < 1000, as far as the dtype has them."""
    if dtype.is_complex:
        return list(torch.randn(2, size, dtype=dtype, generator=generator))
    x, y = torch.rand(2, size, generator=generator) * 2 - 1
    if dtype == torch.bool:
        return [x > 0, y > 0]
    largest = (torch.finfo if dtype.is_floating_point else torch.iinfo)(dtype).max
    x, y = x * min(2**20, largest), y * (min(1000, largest) - 1) + torch.ones(()).copysign(y)
    return [(each if dtype.is_signed else each.abs()).to(dtype) for each in (x, y)]


def positive(size: int, dtype: torch.dtype, generator: torch.Generator) -> list[torch.Tensor]:
    return [x.abs() for x in ordinary(size, dtype, generator)]


@cache
def between(low: float, high: float) -> Values:
    """Floats that are spread evenly over an interval. An integer dtype gets their magnitudes."""

    def values(size: int, dtype: torch.dtype, generator: torch.Generator) -> list[torch.Tensor]:
        if dtype.is_complex:
            return ordinary(size, dtype, generator)
        spread = low + (high - low) * torch.rand(2, size, dtype=torch.float64, generator=generator)
        return list((spread if dtype.is_floating_point else spread.abs()).to(dtype))

    return values


def near_one(size: int, dtype: torch.dtype, generator: torch.Generator) -> list[torch.Tensor]:
    """Factors whose products neither overflow nor underflow."""
    return between(0.97, 1.03)(size, dtype, generator)


def shift_counts(size: int, dtype: torch.dtype, generator: torch.Generator) -> list[torch.Tensor]:
    counts = torch.randint(8 * dtype.itemsize, (size,), dtype=dtype, generator=generator)
    return [ordinary(size, dtype, generator)[0], counts]


def largest_quotients(size: int, dtype: torch.dtype, generator: torch.Generator) -> list[torch.Tensor]:
    """Division's worst case: the whole integer range over small divisors, or the largest floats over the smallest."""
    if not dtype.is_floating_point:
        limits = torch.iinfo(dtype)
        x = torch.randint(limits.min + 1, limits.max, (size,), dtype=dtype, generator=generator)
        return [x, ordinary(size, dtype, generator)[1]]
    x, y = torch.rand(2, size, dtype=dtype, generator=generator) + 1
    return [x * (torch.finfo(dtype).max / 2), y * torch.finfo(dtype).smallest_normal]


def arranged(values: list[torch.Tensor], count: int, shape: tuple[int, ...], layout: str) -> list[Any]:
    """`count` operands of this shape. The only one, or all but the first, are in the layout."""
    x, y = values
    if count == 1:
        return [_laid_out(x.view(shape), layout)]
    others = [y] if count == 2 else _bounds(y)
    return [x.view(shape), *(_laid_out(other.view(shape), layout) for other in others)]


def _bounds(values: torch.Tensor) -> list[torch.Tensor]:
    """A lower bound and an upper one. torch cannot compare or flip uint16, uint32 or uint64, so float64 stands in."""
    wide = values.double()
    return [bound.to(values.dtype) for bound in (wide.minimum(wide.flip(0)), wide.maximum(wide.flip(0)))]


def _laid_out(matrix: torch.Tensor, layout: str) -> Any:
    if layout == "broadcast":
        return matrix[0].expand_as(matrix)
    if layout == "stepped":
        return torch.stack([matrix, matrix], -1)[..., 0]
    if layout in ("scalar", NEW_SCALAR):
        return matrix[0, 0].item()
    return matrix.view(matrix.shape[1], -1).T if layout == "transposed" else matrix
