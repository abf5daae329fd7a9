"""RFC 9."""

import torch

from catalogue import wrong
from catalogue.parts import gradient_of


@wrong("floor", "float32", "value special")
def floors_through_an_integer(x):
    whole = x.long().float()
    return whole - (whole > x).float()


@wrong("floor", "int64", "integer")
def floors_through_a_float(x):
    return x.double().floor().long()


@wrong("floor", "float32", "grad")
@gradient_of(torch.floor)
def straight_through(x, dout):
    return dout
