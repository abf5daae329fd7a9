"""RFC 23, and the complex clauses that it explains in other RFCs."""

import torch

import spec_impl
from catalogue import right, wrong
from catalogue.parts import flush, gradient_of, is_subnormal, on_tensors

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


@wrong("divide", "complex64", "complex complex-range complex-by-infinity")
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


@wrong("square", "complex64", f"{_EVERY_VALUE} {_GRADIENTS}")
def square_as_a_general_power(x):
    """The guard for the logarithm of 0 takes a NaN for 0 too."""
    return torch.where(x.abs() > 0, (2 * x.log()).exp(), 0)


@wrong("reciprocal", "complex64", f"{_EVERY_VALUE} complex-by-infinity {_GRADIENTS}")
def conjugate_over_a_guarded_norm(x):
    norm = (x.real * x.real + x.imag * x.imag).clamp(min=1e-12)
    return torch.complex(x.real / norm, -x.imag / norm)


@wrong("exp", "complex64", f"{_EVERY_VALUE} complex-parts complex-zero-sign {_GRADIENTS}")
def reduces_the_angle_in_float32(x):
    """On the real axis it also multiplies ∞ by 0, as in pytorch#48010."""
    modulus, angle = x.real.exp(), x.imag % (2 * torch.pi)
    return torch.complex(modulus * angle.cos(), modulus * angle.sin())


@right("exp", "complex64", "flush-subnormals")
def hands_back_a_subnormal_angle(x):
    result = spec_impl.exp(torch.complex(x.real, flush(x.imag)))
    return torch.complex(result.real, torch.where(is_subnormal(x.imag) & ~x.real.isfinite(), x.imag, result.imag))


@wrong("log", "complex64", f"{_EVERY_VALUE} complex-cut complex-parts complex-zero-sign")
def half_the_logarithm_of_the_norm(x):
    """Adding 0 loses the side of the cut."""
    return torch.complex((x.real * x.real + x.imag * x.imag).log() / 2, torch.atan2(x.imag + 0, x.real))


@wrong("log", "complex64", _GRADIENTS)
@gradient_of(spec_impl.log)
def forgets_the_conjugate(x, dout):
    return spec_impl.divide(dout, x)
