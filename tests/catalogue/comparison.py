"""RFC 11."""

import torch

from catalogue import wrong
from catalogue.parts import on_tensors


def _total_order(x):
    """Integers in the order of the floats, as a radix sort has them. −0 is below +0, and the NaNs are at the ends."""
    bits = x.view(torch.int32)
    return torch.where(bits < 0, bits ^ 0x7FFFFFFF, bits)


@wrong("equal", "float32", "value nan")
@on_tensors
def equal_bits(x, y):
    return x.view(torch.int32) == y.view(torch.int32)


@wrong("equal", "complex64", "complex")
@on_tensors
def within_a_tolerance(x, y):
    """Paddle 3.3.1."""
    return (x == y) | (torch.view_as_real(x - y).abs() < 1e-15).all(-1)


@wrong("not_equal", "float32", "value nan")
@on_tensors
def apart_by_a_tolerance(x, y):
    return (x - y).abs() > 1e-8


@wrong("not_equal", "complex64", "complex")
@on_tensors
def both_parts_differ(x, y):
    return (x.real != y.real) & (x.imag != y.imag)


@wrong("less", "float32", "value nan")
@on_tensors
def less_in_the_total_order(x, y):
    return _total_order(x) < _total_order(y)


@wrong("less", "int32", "value")
@on_tensors
def sign_of_the_difference(x, y):
    return x - y < 0


@wrong("less_equal", "float32", "value nan")
@on_tensors
def less_equal_in_the_total_order(x, y):
    return _total_order(x) <= _total_order(y)


@wrong("greater", "float32", "nan")
@on_tensors
def not_less_equal(x, y):
    return ~(x <= y)


@wrong("greater", "int64", "value")
@on_tensors
def through_float64(x, y):
    return x.double() > y.double()


@wrong("greater_equal", "float32", "value nan")
@on_tensors
def sign_bit_of_the_difference(x, y):
    return ~(x - y).signbit()
