"""RFC 33: normalisers over groups of channels, and over a batch."""

from math import prod, sqrt

import torch
from torch import Tensor

from spec_impl.reference.arrays.common import Changes, a_few_nans, has_special_weight, roundoffs, special_weight
from spec_impl.reference.normalisers import standardised

__all__ = ["a_few_nans", "has_special_weight", "special_weight"]


def group_norm(x: Tensor, weight: Tensor | None, bias: Tensor | None, groups: int | None, eps: float) -> Tensor:
    """Each sample's groups of channels with a mean of 0 and a variance of 1, times weight, plus bias."""
    return _affine(_from_rows(standardised(_rows(x, groups), eps), x, groups), weight, bias)


def batch_norm(x: Tensor, weight: Tensor | None, bias: Tensor | None, eps: float) -> Tensor:
    """Each channel with a mean of 0 and a variance of 1 over the batch, times weight, plus bias."""
    return group_norm(x, weight, bias, None, eps)


def _rows(x: Tensor, groups: int | None) -> Tensor:
    """The elements that are normalised together. With no groups, they are those of a channel."""
    if groups is None:
        return x.transpose(0, 1).flatten(1)
    return x.reshape(len(x) * groups, prod(x.shape[1:]) // groups)


def _from_rows(rows: Tensor, x: Tensor, groups: int | None) -> Tensor:
    if groups is None:
        return rows.expand_as(_rows(x, groups)).reshape(x.transpose(0, 1).shape).transpose(0, 1)
    return rows.expand_as(_rows(x, groups)).reshape(x.shape)


def _affine(z: Tensor, weight: Tensor | None, bias: Tensor | None) -> Tensor:
    shape = (-1, *[1] * (z.ndim - 2))
    z = z if weight is None else z * weight.reshape(shape)
    return z if bias is None else z + bias.reshape(shape)


def only_bias(x: Tensor, bias: Tensor | None) -> Tensor:
    """The bias, or 0."""
    return _affine(torch.zeros_like(x), None, bias)


def rescaled(x: Tensor, weight: Tensor | None, bias: Tensor | None, eps: float, groups: int | None = None) -> Tensor:
    """The exact value.

    Each row is first divided by its greatest size, so that no square overflows.
    """
    rows = _rows(x, groups)
    size = rows.abs().amax(1, keepdim=True).clamp(min=1)
    deviations = rows / size - (rows / size).mean(1, keepdim=True)
    z = deviations / ((deviations * deviations).mean(1, keepdim=True) + eps / size / size).sqrt()
    return _affine(_from_rows(z, x, groups), weight, bias)


def norm_bound(
    x: Tensor, weight: Tensor | None, result: Tensor, bias: Tensor | None, groups: int | None = None
) -> Tensor:
    """8 roundings to the dtype and 4·√n + 16 in float32, of 1 + |z| times the weight, and of the bias.

    n is the number of elements that are normalised together.
    """
    (unit, wide_unit), ones = roundoffs(x), torch.ones_like(result)
    sizes = result.abs() + _affine(ones, weight, None).abs() + 2 * only_bias(result, bias).abs()
    return (8 * unit + (4 * sqrt(_rows(x, groups).size(1)) + 16) * wide_unit) * sizes


def is_single(x: Tensor, groups: int | None = None) -> bool:
    """Whether at most one element is normalised at a time.

    Otherwise: several elements are normalised together.
    """
    return _rows(x, groups).size(1) <= 1


def is_constant(x: Tensor, groups: int | None = None) -> Tensor:
    """Whether the elements that are normalised together are finite and equal."""
    rows = _rows(x, groups)
    return _from_rows(((rows == rows[:, :1]) & rows.isfinite()).all(1, keepdim=True), x, groups)


def constant(x: Tensor, groups: int | None = None) -> Changes:
    """One value for each group or channel, of any size up to millions."""
    rows = _rows(x, groups)[:, :1].double()
    most = min(torch.finfo(x.dtype).max / 16, 2**24)
    return {"x": _from_rows(rows * most ** torch.rand(rows.shape), x, groups)}


def _is_spread(rows: Tensor) -> Tensor:
    """Whether each is finite, with a deviation that is over a sixteenth of its greatest size."""
    scaled = rows.double() / rows.double().abs().amax(1, keepdim=True)
    return (scaled - scaled.mean(1, keepdim=True)).square().mean(1, keepdim=True) > 2**-8


def is_huge(x: Tensor, groups: int | None = None) -> Tensor:
    """Whether the elements that are normalised together are spread out, and a square overflows their dtype."""
    rows = _rows(x, groups)
    overflows = (rows * rows).isinf().any(1, keepdim=True)
    return _from_rows(overflows & _is_spread(rows), x, groups) if overflows.any() else torch.tensor(False)


def huge(x: Tensor) -> Changes:
    """Values up to the dtype's largest."""
    size = torch.finfo(x.dtype).max ** (0.6 if torch.rand(()) < 0.5 else 1)
    return {"x": x.double() / x.double().abs().max() * size}


def is_long(x: Tensor, groups: int | None = None) -> Tensor:
    """Whether over 16,384 elements are normalised together, which are spread out and less than 16 in size."""
    rows = _rows(x, groups)
    if rows.size(1) <= 2**14:
        return torch.tensor(False)
    return _from_rows(_is_spread(rows) & (rows.abs() < 16).all(1, keepdim=True), x, groups)


def two_values(x: Tensor) -> Changes:
    """Only two values, so that the rounding errors of a running sum do not cancel."""
    return {"x": torch.where(x > 0, 1.7, 0.3)}


def is_beside_nan(x: Tensor, groups: int | None = None) -> Tensor:
    """Whether one of the elements that are normalised together is NaN."""
    return _from_rows(_rows(x, groups).isnan().any(1, keepdim=True), x, groups)
