"""RFC 12."""

import torch

import spec_impl
from catalogue import right, wrong
from catalogue.parts import flush, gradient_of, on_tensors, tensors


@wrong("add", "int32", "integer")
@on_tensors
def sum_through_float32(x, y):
    return (x.float() + y.float()).long().int()


@wrong("subtract", "int32", "integer")
@on_tensors
def difference_saturates(x, y):
    return (x.long() - y.long()).clamp(-(2**31), 2**31 - 1).int()


@wrong("multiply", "int32", "integer")
@on_tensors
def product_through_float64(x, y):
    return (x.double() * y.double()).long().int()


def _in_bfloat16(operator, *operands):
    """As under a mixed precision that nobody asked for. Gradients pass through the same casts."""
    return operator(*(operand.bfloat16() for operand in tensors(*operands))).float()


@wrong("add", "float32", "value special grad conventions.grad-broadcast")
def sum_in_bfloat16(x, y):
    return _in_bfloat16(torch.add, x, y)


@wrong("multiply", "float32", "value special grad conventions.grad-broadcast")
def product_in_bfloat16(x, y):
    return _in_bfloat16(torch.multiply, x, y)


@wrong("subtract", "float32", "value special")
@on_tensors
def negates_the_reversed_difference(x, y):
    """Only the sign of a zero shows it."""
    return -(y - x)


@wrong("add", "complex64", "complex complex-special")
@on_tensors
def conjugates_y(x, y):
    """As if a lazy conjugation were applied where there is none."""
    return spec_impl.add(x, y.conj())


@wrong("add", "complex64", "complex-special")
@on_tensors
def multiplies_by_alpha(x, y):
    """pytorch#82510."""
    return spec_impl.add(x, torch.complex(y.real - 0 * y.imag, y.imag + 0 * y.real))


@wrong("subtract", "complex64", "complex complex-special grad conventions.grad-broadcast")
@on_tensors
def negates_only_the_real_part(x, y):
    return spec_impl.add(x, torch.complex(-y.real, y.imag))


def _flushed_product(x, y):
    x, y = map(flush, tensors(x, y))
    return torch.where((x.double() * y).abs() < torch.finfo(x.dtype).tiny, x * y * 0, x * y)


@right("multiply", "float32", "flush-subnormals", gradients=True)
@on_tensors
@gradient_of(_flushed_product)
def flushes_before_rounding(x, y, dout):
    return _flushed_product(dout, y), _flushed_product(dout, x)


@wrong("sqrt", "float32", "value rounding special")
def times_an_approximate_reciprocal_root(x):
    estimate = (1 / spec_impl.sqrt(x)).view(torch.int32) & ~3
    return x * estimate.view(torch.float32)


@wrong("sqrt", "float32", "grad grad-range grad-zero")
@gradient_of(spec_impl.sqrt)
def epsilon_in_the_denominator(x, dout):
    return dout / (2 * spec_impl.sqrt(x) + 1e-8)


@wrong("hypot", "float32", "range accuracy zero infinity-beside-nan grad-range grad-origin")
@on_tensors
def root_of_the_sum_of_squares(x, y):
    """As Paddle computes it."""
    return spec_impl.sqrt(x * x + y * y)


@wrong("hypot", "float32", "value range accuracy non-finite infinity-beside-nan")
@on_tensors
def drops_a_much_shorter_side(x, y):
    """The threshold suits float16, and ∞ / ∞ is not guarded."""
    longer, shorter = x.abs().maximum(y.abs()), x.abs().minimum(y.abs())
    ratio = torch.where(shorter * 64 < longer, 0, shorter / longer.where(longer != 0, 1))
    return longer * spec_impl.sqrt(1 + ratio * ratio)


@wrong("hypot", "float32", "grad grad-range")
@gradient_of(spec_impl.hypot)
def a_tie_sends_everything_to_x(x, y, dout):
    """tensorflow#127697, before."""
    length = torch.hypot(x.double(), y.double()).clamp(min=1e-300)
    for_x, for_y, tie = x / length * dout, y / length * dout, x.abs() == y.abs()
    return torch.where(tie, 2 * for_x, for_x).float(), torch.where(tie, 0, for_y).float()


@wrong("nextafter", "float32", "step from-zero grad")
@on_tensors
def steps_by_epsilon(x, y):
    """The gradient is lost too."""
    step = torch.finfo(x.dtype).eps * (y - x).sign()
    return torch.where((x < y) | (x > y), x.detach() + step, torch.nextafter(x, y))


@wrong("nextafter", "float32", "equal nan")
@on_tensors
def returns_x_unless_ordered(x, y):
    """numpy#31472 for the zeros."""
    return torch.where((x < y) | (x > y), torch.nextafter(x, y), x)


@right("nextafter", "float32", "flush-subnormals")
@on_tensors
def compares_subnormals_as_zero(x, y):
    return torch.where(flush(x) == flush(y), y, torch.nextafter(x, y))
