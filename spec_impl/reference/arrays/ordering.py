"""RFC 36: sorting, and the greatest few."""

from math import inf

import torch
from torch import Tensor

from spec_impl.reference.arrays.common import SPECIAL, Changes, few_values, has_nan, sprinkled

__all__ = ["few_values", "has_nan"]

Best = tuple[Tensor, Tensor]  # values and indices


def sort(x: Tensor, axis: int, descending: bool) -> Tensor:
    """Each row along an axis, in order."""
    return x.sort(dim=axis, descending=descending, stable=True).values


def argsort(x: Tensor, axis: int, descending: bool) -> Tensor:
    """The indices that put each row along an axis in order."""
    return x.sort(dim=axis, descending=descending, stable=True).indices


def top_k(x: Tensor, k: int, axis: int) -> Best:
    """The k greatest elements of each row along an axis, from the greatest, and their indices."""
    values, indices = x.sort(dim=axis, descending=True, stable=True)
    return values.narrow(axis, 0, k), indices.narrow(axis, 0, k)


def nan_is_least(x: Tensor, k: int, axis: int) -> Best:
    """The k greatest, if a NaN is less than −∞."""
    return _by_ranks(x, torch.where(x.isnan(), -1, 0), k, axis)


def nan_by_sign(x: Tensor, k: int, axis: int) -> Best:
    """The k greatest, if a NaN lies beyond the infinity that has its sign."""
    return _by_ranks(x, x.isnan() * torch.where(x.signbit(), -1, 1), k, axis)


def _by_ranks(x: Tensor, ranks: Tensor, k: int, axis: int) -> Best:
    order = argsort(x, axis, True)
    order = order.gather(axis, argsort(ranks.gather(axis, order), axis, True)).narrow(axis, 0, k)
    return x.gather(axis, order), order


def negative_zero_first(x: Tensor, axis: int, descending: bool) -> Tensor:
    """The stable order in which −0 is less than +0."""
    order = argsort((~x.signbit() | (x != 0)).int(), axis, descending)
    return order.gather(axis, argsort(x.gather(axis, order), axis, descending))


def is_an_order(x: Tensor, axis: int, descending: bool, got: Tensor) -> Tensor:
    """Each index is there once, and the elements that they name are in order."""
    return _name(x, got, sort(x, axis, descending), axis)


def names_the_values(x: Tensor, axis: int, got: Best) -> Tensor:
    """Each index names an element that is equal to its value, and none is there twice."""
    return _name(x, got[1], got[0], axis)


def _name(x: Tensor, indices: Tensor, values: Tensor, axis: int) -> Tensor:
    places = indices.clamp(0, x.size(axis) - 1)
    named = x.gather(axis, places)
    counts = torch.zeros(x.shape, dtype=torch.int64).scatter_add(axis, places, torch.ones_like(places))
    is_equal = (named == values) | (named.isnan() & values.isnan())
    return is_equal & (places == indices) & (counts.gather(axis, places) == 1)


def follows_an_order(x: Tensor, axis: int, dout: Tensor, got: Tensor, descending: bool = True) -> Tensor:
    """Each element of the upstream gradient goes to one element of x that could have come to its place."""
    order = argsort(x, axis, descending).narrow(axis, 0, dout.size(axis))
    wanted = torch.zeros_like(got).scatter(axis, order, dout.double())

    def by_value(gradient: Tensor) -> tuple[Tensor, Tensor]:
        """In the order of x, and among equal elements in its own order."""
        places = argsort(gradient, axis, False)
        places = places.gather(axis, argsort(x.gather(axis, places), axis, False))
        return gradient.gather(axis, places), places

    found, places = by_value(got)
    return torch.zeros_like(got, dtype=torch.bool).scatter(axis, places, found == by_value(wanted)[0])


def has_ties(x: Tensor, axis: int) -> Tensor:
    """Whether a row has equal elements, and x has no NaN."""
    rows = sort(x, axis, False).movedim(axis, -1)
    return (rows[..., 1:] == rows[..., :-1]).any() & ~has_nan(x)


def has_both_zeros(x: Tensor) -> Tensor:
    """Whether x has both −0 and +0, and no NaN.

    Otherwise: x lacks −0 or +0.
    """
    signs = x.signbit()[x == 0]
    return signs.any() & ~signs.all() & ~has_nan(x)


def has_extremes(x: Tensor) -> Tensor:
    """Whether x has the least or the greatest value of its dtype, and no NaN."""
    if x.is_floating_point():
        return x.isinf().any() & ~has_nan(x)
    return ((x == torch.iinfo(x.dtype).min) | (x == torch.iinfo(x.dtype).max)).any()


def special_values(x: Tensor) -> Changes:
    """NaNs, infinities and zeros of both signs, among ordinary values."""
    return {"x": sprinkled(x, SPECIAL, 0.4)}


def both_zeros(x: Tensor) -> Changes:
    """Zeros of both signs, among ordinary values."""
    return {"x": sprinkled(x, (0.0, -0.0), 0.5)}


def extremes(x: Tensor) -> Changes:
    """The ends of the dtype's range, and their neighbours. A kernel pads with these, or negates them."""
    if x.is_floating_point():
        limits = torch.finfo(x.dtype)
        return {"x": sprinkled(x, (inf, -inf, limits.max, limits.min), 0.7)}
    low, high = torch.iinfo(x.dtype).min, torch.iinfo(x.dtype).max
    return {"x": sprinkled(x, (low, low + 1, high - 1, high), 0.7)}
