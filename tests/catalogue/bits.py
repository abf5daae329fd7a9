"""RFC 24."""

import torch

from catalogue import wrong
from catalogue.parts import in_body, on_tensors


@wrong("bitwise_and", "int64", "value negative")
@on_tensors
def and_of_the_low_words(x, y):
    return (x.int() & y.int()).long()


@wrong("bitwise_or", "int32", "value negative")
@on_tensors
def or_of_truth_values(x, y):
    """C's || in place of |."""
    return torch.logical_or(x, y).int()


@wrong("bitwise_xor", "int32", "value negative")
@on_tensors
def xor_through_float32(x, y):
    return (x.float().long() ^ y.float().long()).int()


@wrong("bitwise_invert", "uint8", "value")
def one_minus_x(x):
    """torch before 1.2."""
    return 1 - x


@wrong("bitwise_invert", "bool", "bool")
@wrong("logical_not", "bool", "value")
def flips_the_whole_byte(x):
    return (~x.byte()).bool()


@wrong("bitwise_and", "bool", "bool")
@wrong("logical_and", "bool", "value")
@on_tensors
def tail_forgets_y(x, y):
    return torch.where(in_body(x), x & y, x)


@wrong("bitwise_or", "bool", "bool")
@wrong("logical_or", "bool", "value")
@on_tensors
def keeps_the_low_bit_of_a_sum(x, y):
    return ((x.byte() + y.byte()) & 1).bool()


@wrong("bitwise_xor", "bool", "bool")
@wrong("logical_xor", "bool", "value")
@on_tensors
def adds_without_wrapping(x, y):
    return (x.byte() + y.byte()).bool()


@wrong("positive", "float32", "value grad")
def makes_positive(x):
    return x.abs()
