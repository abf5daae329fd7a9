"""The normal distribution. Its tail Φ(−a) is exp(−a²/2) times a smooth function, which a polynomial gives."""

import torch

from spec_impl.kernels.elementary.coefficients import NORMAL_PEAK, NORMAL_TAIL, TAIL_CENTRE
from spec_impl.kernels.elementary.evaluation import Scaled, unit_scaled
from spec_impl.kernels.elementary.exponential import exp_of_saturated
from spec_impl.kernels.elementary.pairs import (
    Number,
    Pair,
    add_ordered,
    clamped,
    high,
    like,
    magnitude,
    multiply_add,
    select,
    times_exactly,
)
from spec_impl.kernels.trace.primitives import where
from spec_impl.kernels.trace.value import Value


def normal_cdf(x: Number) -> Scaled[Number]:
    """Φ(x)."""
    a = _distance(x)
    return _reflected(x, _times_bell(a, _tail_over_bell(a)))


def cdf_plus_x_density(x: Number) -> Scaled[Number]:
    """Φ(x) + x·φ(x). Near its root only the absolute error is small."""
    a = _distance(x)
    return _reflected(x, _times_bell(a, multiply_add(a, NORMAL_PEAK.times(-1), _tail_over_bell(a))))


def _distance(x: Number) -> Number:
    """|x|, or a limit where the tail has underflowed, whatever it is multiplied by. The polynomial ends there."""
    return clamped(magnitude(x), most=60 if isinstance(x, Pair) else 20 if x.dtype == torch.float64 else 12)


def _tail_over_bell(a: Number) -> Number:
    inverse = 1 / (a + TAIL_CENTRE)
    if isinstance(inverse, Pair):
        t = (times_exactly(inverse, -2 * TAIL_CENTRE) + 1).normalised()
    else:
        t = multiply_add(inverse, -2 * TAIL_CENTRE, 1)
    return NORMAL_TAIL.at(t, terms_halve=False) * inverse


def _times_bell(a: Number, factor: Number) -> Scaled[Number]:
    bell = exp_of_saturated(times_exactly(a, -0.5) * a)
    return Scaled(bell.number * factor, bell.power)


def _reflected(x: Number, left: Scaled[Number]) -> Scaled[Number]:
    """f(x) from f(−|x|), where f(x) + f(−x) = 1."""
    negative = high(x) < 0
    right = add_ordered(like(x, 1), -left.as_term())
    if isinstance(x, Value):
        return unit_scaled(where(negative, left.unscaled(), right))
    return Scaled(select(negative, left.number, right), where(negative, left.power, 0))
