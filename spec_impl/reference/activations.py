"""RFC 22: activations."""

from fractions import Fraction

from spec_impl import exact
from spec_impl.formats import ZERO, FloatFormat, Real
from spec_impl.reference.accuracy import amplified, amplified_slope, eps, finite_slope, lost_slope, lost_tail, underflow
from spec_impl.reference.arithmetic import moderate_dout

__all__ = ["amplified", "amplified_slope", "finite_slope", "lost_slope", "lost_tail", "moderate_dout", "underflow"]

_MINUS_ROOT_HALF = -exact.sqrt(0.5)
_ROOT_OF_8_OVER_PI = exact.sqrt(8 / exact.pi)
_CUBIC = Real.of(Fraction("0.044715"))


def sigmoid(x: Real) -> Real:
    """1/(1 + e⁻ˣ)."""
    if x.negative:  # the same number, in which nothing is huge
        power = exact.exp(x)
        return power / (1 + power)
    return 1 / (1 + exact.exp(-x))


def silu(x: Real) -> Real:
    """x·sigmoid(x)."""
    return _times_share(x, sigmoid(x))


def gelu(x: Real, approximate: str) -> Real:
    """x·(1 + erf(x/√2))/2 or, in its tanh form, x·(1 + tanh(√(2/π)·(x + 0.044715·x³)))/2.

    1 + erf(z) is erfc(−z), and 1 + tanh(z) is 2·sigmoid(2z). Nothing cancels in those.
    """
    if approximate == "tanh":
        return _times_share(x, sigmoid(_ROOT_OF_8_OVER_PI * (x + _CUBIC * x * x * x)))
    return _times_share(x, exact.erfc(x * _MINUS_ROOT_HALF) / 2)


def softplus(x: Real) -> Real:
    """log(1 + eˣ)."""
    return x + exact.log1p(exact.exp(-x)) if x > 0 else exact.log1p(exact.exp(x))


def relu(x: Real) -> Real:
    """0 where x ≤ 0, and otherwise x."""
    return ZERO if x <= 0 else x


def erf(x: Real) -> Real:
    """The error function of x."""
    return exact.erf(x)


def lost_sigmoid(x: Real, result: Real, fmt: FloatFormat) -> Real:
    """All of the value, if that is below 2·|x| times the smallest normal number.

    The sigmoid in it has then nearly underflowed.
    """
    return abs(result) * (abs(result) < 2 * abs(x) * fmt.smallest_normal)


def cancelled_tail(x: Real, fmt: FloatFormat) -> Real:
    """8·eps·|x|, where eps is the spacing of the dtype's floats above 1."""
    return 8 * eps(fmt) * abs(x)


def cancelled_wide_tail(x: Real) -> Real:
    """|x|·2⁻¹⁴."""
    return abs(x) / 2**14


def rounded_share(x: Real, result: Real, fmt: FloatFormat) -> list[Real]:
    """x·s/2, where s is a multiple of eps/2 that is at most 4 such steps from the exact 1 + erf or 1 + tanh.

    eps is the spacing of the dtype's floats above 1.
    """
    step = x * fmt.unit_roundoff / 2
    nearest = round(result / step)
    return [step * (nearest + away) for away in range(-4, 5)]


def _times_share(x: Real, share: Real) -> Real:
    return -ZERO if x.is_infinite and x.negative else x * share
