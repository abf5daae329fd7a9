"""RFC 36: sorting, and the greatest few."""

from math import inf

import torch

from catalogue import right_values, wrong_values
from catalogue.parts import LANES, gradient_of


def _order(keys, axis, descending):
    return keys.argsort(dim=axis, descending=descending, stable=True)


def _total_order(x):
    """The keys of a radix sort of float32, in which −0 is below +0, and a NaN is beyond the infinity of its sign."""
    bits = x.detach().view(torch.int32)
    return bits.where(bits >= 0, bits ^ (2**31 - 1))


def _best(x, keys, k, axis):
    indices = _order(keys, axis, True).narrow(axis, 0, k)
    return x.gather(axis, indices), indices


def _padded_order(x, axis, descending):
    """Each row is padded to whole vectors with the finite number that should come last."""
    limits, rows = torch.finfo(x.dtype), x.movedim(axis, -1)
    rows = torch.nn.functional.pad(rows, (0, -rows.size(-1) % LANES), value=limits.min if descending else limits.max)
    found = rows.sort(dim=-1, descending=descending, stable=True)
    return [item[..., : x.size(axis)].movedim(-1, axis) for item in found]


@wrong_values("sort", "float32", "extremes nan")
def sort_padded_with_a_finite_number(x, *, axis=-1, descending=False, stable=True):
    return _padded_order(x, axis, descending)[0]


@wrong_values("argsort", "float32", "extremes nan")
def argsort_padded_with_a_finite_number(x, *, axis=-1, descending=False, stable=True):
    return _padded_order(x, axis, descending)[1]


@wrong_values("top_k", "float32", "extremes")
def top_k_padded_with_a_finite_number(x, *, k, axis=-1):
    return tuple(item.narrow(axis, 0, k) for item in _padded_order(x, axis, True))


@wrong_values("argsort", "float32", "stable zeros")
def descending_by_reversal(x, *, axis=-1, descending=False, stable=True):
    """The ascending order is reversed, and with it the order of equal elements."""
    order = _order(x, axis, False)
    return order.flip(axis) if descending else order


def _ranks(x, axis, descending):
    """How many elements come strictly before each. Equal ones have the same rank."""
    rows = (-x if descending else x).movedim(axis, -1).contiguous()
    return torch.searchsorted(rows.sort().values, rows).clamp(max=rows.size(-1) - 1).movedim(-1, axis)


@wrong_values("argsort", "float32", "ties")
def index_stored_at_its_rank(x, *, axis=-1, descending=False, stable=True):
    """Equal elements write to one place, and leave the next ones as they were."""
    indices = _order(torch.zeros_like(x), axis, False)
    return torch.zeros_like(indices).scatter(axis, _ranks(x, axis, descending), indices)


def _sorted_by_bits(x, axis=-1, descending=False, stable=True):
    return x.gather(axis, _order(_total_order(x), axis, descending))


@wrong_values("sort", "float32", "zeros nan grad-ties")
@gradient_of(_sorted_by_bits)
def radix_sort_without_indices(x, dout, axis=-1, descending=False, stable=True):
    """The backward pass looks each element up among the sorted ones, so equal ones get the same gradient."""
    return dout.gather(axis, _ranks(x, axis, descending))


@right_values("argsort", "float32", "negative-zero-first")
def radix_argsort(x, *, axis=-1, descending=False, stable=True):
    return _order(_total_order(x.where(~x.isnan(), torch.nan)), axis, descending)


@right_values("top_k", "float32", "nan-by-sign")
def radix_select(x, *, k, axis=-1):
    return _best(x, _total_order(x), k, axis)


@right_values("top_k", "float32", "nan-least")
def skips_nan(x, *, k, axis=-1):
    return _best(x, _total_order(x).masked_fill(x.isnan(), -(2**31)), k, axis)


@wrong_values("top_k", "float32", "nan")
def nan_stays_where_it_stands(x, *, k, axis=-1):
    """The first k fill a buffer, and a later one enters if it compares as greater. So only an early NaN is kept."""
    is_late = _order(torch.zeros_like(x), axis, False) >= k
    return _best(x, x.masked_fill(is_late & x.isnan(), -inf), k, axis)


@wrong_values("top_k", "float32", "indices grad-ties")
def looks_up_each_value(x, *, k, axis=-1):
    """The values are found first, and then the first index of each. So a tie repeats an index."""
    order = _order(x, axis, True)
    first = _ranks(x.detach(), axis, True).gather(axis, order)
    indices = order.gather(axis, first).narrow(axis, 0, k)
    return x.gather(axis, indices), indices
