"""RFC 35: choosing elements by a condition or by indices, and adding at indices."""

from math import nan

import torch

import spec_impl
from catalogue import ordinary, right_values, wrong_values
from catalogue.parts import gradient_of


@wrong_values("where", "float32", "special grad-not-taken")
def blends_by_a_product(condition, x, y):
    return condition * x + ~condition * y


def _spread(x, indices, axis):
    """A list of indices, as `take_along_axis` takes them."""
    if indices.ndim == x.ndim:
        return indices
    rows = x.movedim(axis, -1)
    return indices.expand(*rows.shape[:-1], -1).movedim(-1, axis)


def _is_inside(x, indices, axis):
    return (indices >= -x.size(axis)) & (indices < x.size(axis))


@wrong_values("take", "float32", "special negative outside")
@wrong_values("take_along_axis", "float32", "special negative outside")
def product_with_one_hot_rows(x, indices, *, axis=-1):
    """An index that is negative or too large selects nothing."""
    axis = axis or 0
    one_hot = _spread(x, indices, axis).movedim(axis, -1)[..., None] == torch.arange(x.size(axis))
    return (one_hot * x.movedim(axis, -1)[..., None, :]).sum(-1).movedim(-1, axis)


def _gather(x, indices, axis):
    return spec_impl.take_along_axis(x, _spread(x, indices, axis or 0), axis=axis or 0)


@wrong_values("take", "bfloat16", "grad-repeats grad-wide-sum")
@wrong_values("take_along_axis", "bfloat16", "grad-repeats grad-wide-sum")
@gradient_of(lambda x, indices, axis=-1: _gather(x, indices, axis))
def gradient_stores_in_place_of_adding(x, indices, dout, axis=-1):
    places = _spread(x, indices, axis or 0) % x.size(axis or 0)
    return torch.zeros_like(x).scatter(axis or 0, places, dout), None


@right_values("take", "float32", "no-negative")
@right_values("take_along_axis", "float32", "no-negative")
def torchs_gather(x, indices, *, axis=-1):
    return x.gather(axis or 0, _spread(x, indices, axis or 0))


@right_values("take", "float32", "filled")
@right_values("take_along_axis", "float32", "filled")
def fills_with_nan(x, indices, *, axis=-1):
    is_inside = _is_inside(x, indices, axis or 0)
    return _gather(x, indices.where(is_inside, 0), axis).where(_spread(x, is_inside, axis or 0), nan)


@right_values("index_add", "float32", "no-negative")
def torchs_index_add(x, indices, source, *, axis=0):
    return x.index_add(axis, indices, source)


@right_values("index_add", "float32", "dropped")
def drops_what_is_outside(x, indices, source, *, axis=0):
    (kept,) = _is_inside(x, indices, axis).nonzero().unbind(1)
    return spec_impl.index_add(x, indices[kept], source.index_select(axis, kept), axis=axis)


@ordinary("index_add", "bfloat16", "wide-sum", gradients=False)
def atomic_additions(x, indices, source, *, axis=0):
    """Each addition rounds to the dtype."""
    result = x.clone()
    rows = result.movedim(axis, 0)
    for index, term in zip(indices.tolist(), source.movedim(axis, 0), strict=True):
        rows[index] += term
    return result


@wrong_values("index_add", "bfloat16", "negative outside repeats")
def last_term_wins(x, indices, source, *, axis=0):
    """`x[indices] += source`, with the indices clamped so that no write is out of bounds."""
    result = x.clone()
    result.movedim(axis, 0)[indices.clamp(0, x.size(axis) - 1)] += source.movedim(axis, 0)
    return result
