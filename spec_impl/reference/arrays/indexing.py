"""RFC 35: choosing elements by a condition or by indices, and adding at indices."""

import torch
from torch import Tensor

from spec_impl.reference.arrays.common import NOT_FINITE, SPECIAL, Changes, roundoffs, some_of, sprinkled


def where(condition: Tensor, x: Tensor, y: Tensor) -> Tensor:
    """x where the condition is true, and y elsewhere."""
    return x.where(condition, y)


def take(x: Tensor, indices: Tensor, axis: int | None) -> Tensor:
    """The slices of x along an axis that the indices name."""
    if axis is None and x.ndim != 1:
        raise ValueError("only an array of one axis needs no `axis`")
    return x.index_select(axis or 0, _from_the_start(x, indices, axis))


def take_along_axis(x: Tensor, indices: Tensor, axis: int) -> Tensor:
    """From each row of x along an axis, the elements that the same row of indices names."""
    return x.gather(axis, _from_the_start(x, indices, axis))


def index_add(x: Tensor, indices: Tensor, source: Tensor, axis: int) -> Tensor:
    """A copy of x, with each slice of source added to the slice that its index names."""
    return x.index_add(axis, _from_the_start(x, indices, axis), source)


def _from_the_start(x: Tensor, indices: Tensor, axis: int | None) -> Tensor:
    return indices + (indices < 0) * x.size(axis or 0)


def dropping(x: Tensor, indices: Tensor, source: Tensor, axis: int) -> Tensor:
    """The sums without the slices whose index is out of range."""
    (kept,) = _is_inside(x, indices, axis).nonzero().unbind(1)
    return index_add(x, indices[kept], source.index_select(axis, kept), axis)


def running_bound(x: Tensor, indices: Tensor, source: Tensor, axis: int) -> Tensor:
    """One rounding to the dtype for each term, of the sum of the terms' sizes."""
    return _running_bound(x.double().abs(), x, indices, source, axis)


def running_gradient_bound(x: Tensor, indices: Tensor, axis: int | None, dout: Tensor) -> Tensor:
    """One rounding to the dtype for each term, of the sum of the terms' sizes."""
    return _running_bound(torch.zeros(x.shape, dtype=torch.float64), x, indices, dout, axis)


def _running_bound(start: Tensor, x: Tensor, indices: Tensor, terms: Tensor, axis: int | None) -> Tensor:
    places = _from_the_start(x, indices, axis).clamp(0, x.size(axis or 0) - 1)
    places, limits = _beside(x, places, axis).expand_as(terms), torch.finfo(x.dtype)
    sizes = start.scatter_add(axis or 0, places, terms.double().abs())
    counts = torch.zeros_like(start).scatter_add(axis or 0, places, torch.ones(terms.shape, dtype=torch.float64))
    bounds = counts * (roundoffs(x)[0] * sizes + limits.tiny)
    return bounds.masked_fill(~(sizes + bounds <= limits.max), torch.inf)


def _beside(x: Tensor, indices: Tensor, axis: int | None) -> Tensor:
    """With the rank of x."""
    return indices if indices.ndim > 1 else indices.reshape(-1, *[1] * (x.ndim - 1 - (axis or 0) % x.ndim))


def _is_inside(x: Tensor, indices: Tensor, axis: int | None) -> Tensor:
    return (indices >= -x.size(axis or 0)) & (indices < x.size(axis or 0))


def is_outside(x: Tensor, indices: Tensor, axis: int | None) -> Tensor:
    """Whether the element's index is out of range."""
    return ~_beside(x, _is_inside(x, indices, axis), axis)


def some_are_outside(x: Tensor, indices: Tensor, axis: int | None) -> Tensor:
    """Whether an index is out of range.

    Otherwise: every index is in range.
    """
    return ~_is_inside(x, indices, axis).all()


def just_outside(x: Tensor, indices: Tensor, axis: int | None) -> Changes:
    """One index that is the first beyond an end of the range."""
    size = x.size(axis or 0)
    return {"indices": indices.masked_fill(some_of(indices, 0), size if torch.rand(()) < 0.5 else -size - 1)}


def some_are_negative(x: Tensor, indices: Tensor, axis: int | None) -> Tensor:
    """Whether an index is negative, and all are in range."""
    return (indices < 0).any() & ~some_are_outside(x, indices, axis)


def from_the_end(x: Tensor, indices: Tensor, axis: int | None) -> Changes:
    """Indices of which half count from the end."""
    return {"indices": indices - some_of(indices, 0.5) * x.size(axis or 0)}


def some_repeat(x: Tensor, indices: Tensor, axis: int | None) -> Tensor:
    """Whether an index repeats along the axis, and all are in range."""
    along = (axis or 0) if indices.ndim > 1 else 0
    is_equal = _from_the_start(x, indices, axis).sort(along).values.diff(dim=along) == 0
    return is_equal.any() & ~some_are_outside(x, indices, axis)


def one_place(indices: Tensor, source: Tensor | None = None, dout: Tensor | None = None) -> Changes:
    """One index throughout, with terms of one sign."""
    name, terms = ("dout", dout) if source is None else ("source", source)
    return {"indices": indices.flatten()[0]} | ({} if terms is None else {name: terms.abs()})


def has_special_values(x: Tensor, y: Tensor | None = None) -> Tensor:
    """Whether an operand has a NaN, an infinity or a −0."""
    values = x.flatten() if y is None else torch.cat([x.flatten(), y.flatten()])
    return (~values.isfinite() | ((values == 0) & values.signbit())).any()


def special_values(x: Tensor, y: Tensor | None = None) -> Changes:
    """NaNs, infinities and zeros of both signs, among ordinary values."""
    return {"x": sprinkled(x, SPECIAL)} | ({} if y is None else {"y": sprinkled(y, SPECIAL)})


def never_takes_x(condition: Tensor, x: Tensor, y: Tensor) -> Tensor:
    """Whether the condition is false wherever the element stands."""
    return condition.expand_as(where(condition, x, y)).sum_to_size(x.shape) == 0


def never_takes_y(condition: Tensor, x: Tensor, y: Tensor) -> Tensor:
    """Whether the condition is true wherever the element stands."""
    return never_takes_x(~condition, y, x)


def special_dout(dout: Tensor) -> Changes:
    """An upstream gradient with NaNs and infinities."""
    return {"dout": sprinkled(dout, NOT_FINITE, 0.5)}
