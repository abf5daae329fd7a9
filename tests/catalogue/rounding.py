"""RFC 9."""

import torch

from catalogue import wrong
from catalogue.parts import gradient_of


def _straight_through(forward, x):
    return gradient_of(forward)(lambda x, dout: dout)(x)


def _through_an_integer(x):
    """tinygrad#11655."""
    return x.int().float()


@wrong("floor", "float32", "value special grad")
def floors_through_an_integer(x):
    return _straight_through(lambda x: (whole := _through_an_integer(x)) - (whole > x).float(), x)


@wrong("ceil", "float32", "value special grad")
def ceils_by_adding_to_the_floor(x):
    """−1 + 1 and −0 + 0 are both +0."""
    return _straight_through(lambda x: x.floor() + (x.floor() < x), x)


@wrong("trunc", "float32", "value special grad")
def truncates_through_an_integer(x):
    return _straight_through(_through_an_integer, x)


@wrong("round", "float32", "value tie special grad")
def adds_a_half(x):
    return _straight_through(lambda x: (x + 0.5).floor(), x)


@wrong("round", "float32", "value")
def adds_a_half_and_mends_the_ties(x):
    """Wrong only just below 0.5."""
    size = x.abs()
    up = torch.where(size < 2**23, (size + 0.5).floor(), size)
    return (up - ((size - size.floor() == 0.5) & (up % 2 == 1)).float()).copysign(x)


@wrong("round", "complex64", "complex")
def rounds_the_real_part(x):
    return torch.complex(x.real.round(), x.imag)


@wrong("floor", "int64", "integer")
@wrong("ceil", "int64", "integer")
@wrong("trunc", "int64", "integer")
@wrong("round", "int64", "integer")
def through_float64(x):
    """Paddle 3.3.1's trunc."""
    return x.double().long()
