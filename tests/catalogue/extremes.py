"""RFC 10."""

import torch

from catalogue import right, wrong
from catalogue.parts import flush, gradient_of, on_tensors

_EVERY_CLAUSE = "value nan zeros grad grad-tie"


def _by_the_sign_of(difference, dout):
    """The derivative of (x + y + |x − y|) / 2, with |d|′ as d / |d|."""
    slope = difference / difference.abs()
    return dout * ((1 + slope) / 2), dout * ((1 - slope) / 2)


@wrong("maximum", "float32", _EVERY_CLAUSE)
@gradient_of(on_tensors(lambda x, y: torch.where(x.half() > y.half(), x, y)))
def maximum_compares_in_float16(x, y, dout):
    return _by_the_sign_of(x - y, dout)


@wrong("minimum", "float32", _EVERY_CLAUSE)
@gradient_of(on_tensors(lambda x, y: torch.where(x.half() < y.half(), x, y)))
def minimum_compares_in_float16(x, y, dout):
    return _by_the_sign_of(y - x, dout)


@wrong("fmax", "float32", _EVERY_CLAUSE)
@gradient_of(on_tensors(lambda x, y: torch.where(x > y, x, y).nan_to_num()))
def fmax_scrubs_its_result(x, y, dout):
    return _by_the_sign_of(x - y, dout)


@wrong("fmin", "float32", _EVERY_CLAUSE)
@gradient_of(on_tensors(lambda x, y: torch.where(x < y, x, y).nan_to_num()))
def fmin_scrubs_its_result(x, y, dout):
    return _by_the_sign_of(y - x, dout)


@wrong("clip", "float32", "zeros nan nan-bound crossed")
@on_tensors
def falls_back_on_bounds(x, low, high):
    """pytorch#15338."""
    x = torch.where(x < high, x, high)
    return torch.where(x > low, x, low)


@wrong("clip", "float32", "value zeros crossed grad grad-bound")
@gradient_of(on_tensors(lambda x, low, high: torch.clip(x, low.half().float(), high.half().float())))
def bounds_held_in_float16(x, low, high, dout):
    above_low, for_low = _by_the_sign_of(x - low, dout)
    for_high, for_x = _by_the_sign_of(x - high, above_low)
    return for_x, for_low, for_high


def _greater(x, y):
    """x > y on hardware that reads a subnormal as zero, with +0 above −0."""
    return (flush(x) > flush(y)) | ((x == 0) & (y == 0) & y.signbit())


def _is_signalling(x):
    return x.isnan() & (x.detach().view(torch.int32) & (1 << 22) == 0)


def _passing_over_quiet_nans(x_wins, x, y):
    result = torch.where(x_wins | y.isnan(), x, y)
    return torch.where(_is_signalling(x) | _is_signalling(y), result + torch.nan, result)


@wrong("fmax", "float32", "nan")
@on_tensors
def fmax_is_maximum(x, y):
    return torch.where((x > y) | x.isnan() | ((x == y) & y.signbit()), x, y)


@right("maximum", "float32", "flush-subnormals grad-tie-to-one", gradients=True)
@on_tensors
def maximum_selects(x, y):
    return torch.where(_greater(x, y) | x.isnan(), x, y)


@right("minimum", "float32", "flush-subnormals grad-tie-to-one", gradients=True)
@on_tensors
def minimum_selects(x, y):
    return torch.where(_greater(y, x) | x.isnan(), x, y)


@right("fmax", "float32", "flush-subnormals grad-tie-to-one signalling-nan", gradients=True)
@on_tensors
def max_num_of_2008(x, y):
    return _passing_over_quiet_nans(_greater(x, y), x, y)


@right("fmin", "float32", "flush-subnormals grad-tie-to-one signalling-nan", gradients=True)
@on_tensors
def min_num_of_2008(x, y):
    return _passing_over_quiet_nans(_greater(y, x), x, y)


@right("clip", "float32", "flush-subnormals grad-bound-shares", gradients=True)
@on_tensors
def clip_selects_twice(x, low, high):
    return minimum_selects(maximum_selects(x, low), high)
