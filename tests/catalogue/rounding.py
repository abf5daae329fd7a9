"""RFC 9."""

import torch

from catalogue import right, wrong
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


def _by_scaling(x, decimals, to_integer=torch.round):
    """Scale, round and scale back, in the dtype of x."""
    factor = torch.tensor(10.0 ** abs(decimals), dtype=torch.float64).to(x.dtype)
    return to_integer(x * factor) / factor if decimals >= 0 else to_integer(x / factor) * factor


def _keeping_large_values(x, result):
    return torch.where(result.isinf(), x, result)


def _guarded(x, decimals, to_integer=torch.round):
    return _keeping_large_values(x, _by_scaling(x, decimals, to_integer if decimals else torch.round))


@right("round", "float32", gradients=True)
def has_no_decimals(x):
    """As a function was written before `round` had the argument."""
    return x.round()


@right("round", "float32", "rounded-scaling", gradients=True)
def scales_and_keeps_large_values(x, decimals=0):
    return gradient_of(lambda x: _guarded(x, decimals))(lambda x, dout: torch.zeros_like(x))(x)


@right("round", "float32", "rounded-scaling")
def scales_back_by_a_reciprocal(x, decimals=0):
    """As a compiler may rewrite the division. The result can be one step from the multiple."""
    if decimals <= 0:
        return _guarded(x, decimals)
    return _keeping_large_values(x, (x * 10.0**decimals).round() * 10.0**-decimals)


@right("round", "complex64", "rounded-scaling")
def scales_each_part(x, decimals=0):
    return torch.complex(_guarded(x.real, decimals), _guarded(x.imag, decimals))


@right("round", "float32")
def scales_in_float64(x, decimals=0):
    """float64 holds the product of a float32 and 10^10 exactly."""
    return _by_scaling(x.double(), decimals).float()


@wrong("round", "float32", "decimals-large")
def scales_past_the_largest_value(x, decimals=0):
    """torch 2.13.0."""
    return _by_scaling(x, decimals)


@wrong("round", "float16", "decimals decimals-special decimals-large")
def scales_in_float16(x, decimals=0):
    """NumPy 2.4.6. The product overflows from 65.5 on for 3 decimals, and the power of ten from 5 decimals on."""
    return _by_scaling(x, decimals)


@wrong("round", "float32", "decimals-tie")
def sends_decimal_ties_away_from_zero(x, decimals=0):
    def away(scaled):
        return torch.where(scaled.frac().abs() == 0.5, scaled.trunc() + scaled.sign(), scaled.round())

    return _guarded(x, decimals, away)


@wrong("round", "float32", "decimals decimals-tie")
def cuts_off_the_decimals(x, decimals=0):
    return _guarded(x, decimals, torch.trunc)


@wrong("round", "float32", "decimals decimals-tie")
def ignores_negative_decimals(x, decimals=0):
    return _guarded(x, max(decimals, 0))


@wrong("round", "float32", "decimals decimals-special")
def loses_the_sign_of_zero_with_decimals(x, decimals=0):
    return _guarded(x, decimals, lambda scaled: scaled.round() + 0.0)


@wrong("round", "float64", "decimals decimals-tie")
def holds_the_power_of_ten_in_an_int32(x, decimals=0):
    if decimals <= 0:
        return _guarded(x, decimals)
    factor = torch.tensor(10, dtype=torch.int32) ** decimals
    return _keeping_large_values(x, (x * factor).round() / factor)


@wrong("round", "complex64", "decimals-complex decimals-large")
def gives_decimals_to_the_real_part(x, decimals=0):
    return torch.complex(_guarded(x.real, decimals), x.imag.round())


@wrong("round", "int32", "decimals-integer")
def returns_every_integer(x, decimals=0):
    """Paddle 3.3.1."""
    return x.clone()


@wrong("round", "int64", "decimals-integer")
def scales_integers_in_float64(x, decimals=0):
    """NumPy 2.4.6."""
    return x.clone() if decimals >= 0 else _by_scaling(x.double(), decimals).long()


@right("round", "int32")
def saturates_where_the_multiple_does_not_fit(x, decimals=0):
    return x.clone() if decimals >= 0 else _by_scaling(x.double(), decimals).clamp(-(2**31), 2**31 - 1).int()


@wrong("round", "float32", "grad-decimals")
def returns_x_for_many_decimals(x, decimals=0):
    """As JAX 0.10.2 does in float16. The values are right, but the gradient becomes that of x."""
    forward = gradient_of(lambda x: _by_scaling(x.double(), decimals).float())
    return forward(lambda x, dout: dout if decimals > 7 else torch.zeros_like(x))(x)
