"""RFC 7."""

import torch

from catalogue import right, wrong
from catalogue.parts import gradient_of


@wrong("abs", "float32", "zero nan-sign")
def negates_what_is_below_zero(x):
    return torch.where(x < 0, -x, x)


@wrong("abs", "float32", "nan nan-sign")
def adds_two_rectifiers(x):
    return torch.where(x > 0, x, 0) + torch.where(x < 0, -x, 0)


@wrong("abs", "int32", "value overflow")
def abs_through_float32(x):
    return x.float().abs().double().clamp(max=2**31 - 1).int()


@wrong("abs", "complex64", "complex complex-accuracy complex-axis infinity-beside-nan")
def sums_the_squares(x):
    """lfortran#9580."""
    return (x.real.square() + x.imag.square()).sqrt()


@wrong("abs", "complex64", "complex-accuracy complex-infinite complex-nan infinity-beside-nan")
def scales_by_the_larger_part(x):
    """The usual cure for that, but it divides ∞ by ∞, and fmax and fmin drop a NaN."""
    a, b = x.real.abs(), x.imag.abs()
    large, small = a.fmax(b), a.fmin(b)
    return torch.where(large == 0, 0, large * (1 + (small / large).square()).sqrt())


@wrong("abs", "float32", "grad grad-infinite grad-zero")
@gradient_of(torch.abs)
def multiplies_and_divides(x, dout):
    return dout * x / x.abs()


@wrong("abs", "complex64", "grad-complex grad-complex-extreme")
@gradient_of(lambda x: torch.where(x.isinf(), torch.inf, x.abs()))
def divides_as_complex_numbers(x, dout):
    """By the textbook's formula, which squares the divisor."""
    modulus = x.abs()
    parts = (torch.where(modulus == 0, 0, dout * part * modulus / modulus.square()) for part in (x.real, x.imag))
    return torch.complex(*parts)


@right("abs", "float32", "grad-slope-at-zero", gradients=True)
@gradient_of(torch.abs)
def one_sided_at_zero(x, dout):
    return torch.where(x >= 0, dout, -dout)


@wrong("negative", "float32", "zero nan nan-sign")
def negates_by_cases(x):
    return torch.where(x > 0, -x, torch.where(x < 0, x.abs(), 0))


@wrong("negative", "int32", "value overflow")
def negative_through_float32(x):
    return (-x.float()).double().clamp(max=2**31 - 1).int()


@wrong("negative", "complex64", "complex complex-zero grad")
def scales_by_minus_one(x):
    """Paddle 3.3.1."""
    return torch.complex(-x.real - 0 * x.imag, 0 * x.real - x.imag)


@wrong("signbit", "float32", "zero nan")
def compares_with_zero(x):
    """pytorch#53963."""
    return x < 0


@wrong("signbit", "float64", "value")
def compares_after_narrowing(x):
    return torch.where((x == 0) | x.isnan(), x.signbit(), x.float() < 0)
