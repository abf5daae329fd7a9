"""RFC 23, and the complex clauses that it explains in other RFCs."""

import torch

from catalogue import wrong
from catalogue.parts import on_tensors

_EVERY_VALUE = "complex complex-range complex-special"
_GRADIENTS = "grad-complex grad-complex-range"


@wrong("real", "complex64", "value grad")
def half_of_the_sum_with_itself(x):
    """(x + conj(x)) / 2 overflows. Autograd sees only one of its terms."""
    return (x.real + x.detach().real) / 2


@wrong("imag", "complex64", "value grad")
def rotates_the_wrong_way(x):
    return (x * 1j).real


@wrong("conj", "complex64", "value grad")
def negates_the_real_part(x):
    return torch.complex(-x.real, x.imag)


@wrong("multiply", "complex64", f"{_EVERY_VALUE} {_GRADIENTS}")
@on_tensors
def product_in_polar_form(x, y):
    """It is for signals, so it keeps the phase in 16 bits, and takes a NaN for silence."""
    phase = (x.angle() + y.angle()).half().float()
    return torch.polar((x.abs() * y.abs()).nan_to_num(), phase.nan_to_num())


@wrong("divide", "complex64", "complex complex-range complex-by-infinity grad-complex-range")
@on_tensors
def textbook_quotient(x, y):
    """pytorch#94894."""
    product, norm = x * y.conj(), y.real * y.real + y.imag * y.imag
    return torch.complex(product.real / norm, product.imag / norm)


@wrong("divide", "complex64", f"{_EVERY_VALUE} {_GRADIENTS}")
@on_tensors
def epsilon_in_the_divisor(x, y):
    return (x.cdouble() / (y.cdouble() + 1e-8)).cfloat()


@wrong("sqrt", "complex64", f"{_EVERY_VALUE} complex-cut complex-parts complex-zero-sign {_GRADIENTS}")
def both_parts_from_the_modulus(x):
    """One of the two sums cancels. The test of the sign misses −0, as in jax#39110."""
    real, imag = ((x.abs() + x.real) / 2).sqrt(), ((x.abs() - x.real) / 2).sqrt()
    return torch.complex(real, torch.where(x.imag < 0, -imag, imag))
