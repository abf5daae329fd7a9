"""sigmoid, silu, gelu, softplus, relu and erf, and their gradients."""

import math

import numpy as np
import torch

from spec_impl.kernels.dtypes import FLOATS, INTEGERS
from spec_impl.kernels.elementary import coefficients
from spec_impl.kernels.elementary.coefficients import ERF, GELU_CUBIC, GELU_LINEAR, LOG_ERFC, NEAR_ROOT
from spec_impl.kernels.elementary.evaluation import Formula, Scaled, correctly_rounded, times_activation, unit_scaled
from spec_impl.kernels.elementary.exponential import decay, logistic, logistic_slope, minus_one, saturated, split_exp
from spec_impl.kernels.elementary.logarithm import log1p
from spec_impl.kernels.elementary.normal import cdf_plus_x_density, normal_cdf
from spec_impl.kernels.elementary.pairs import (
    Constant,
    Number,
    add_ordered,
    clamped,
    high,
    like,
    multiply_add,
    select,
)
from spec_impl.kernels.elementary.polynomials import Polynomial
from spec_impl.kernels.frontend.decorator import Rule, elementwise, on_tensors
from spec_impl.kernels.frontend.operands import Operand
from spec_impl.kernels.frontend.registry import Operator
from spec_impl.kernels.trace.floats import absolute, is_nan, is_zero, sign_bit, with_sign
from spec_impl.kernels.trace.primitives import fma, larger, where
from spec_impl.kernels.trace.value import Value


def sigmoid_grad(x: Value, dout: Value) -> Value:
    return times_activation(logistic_slope, x, dout)


@elementwise(FLOATS, gradients=(sigmoid_grad,))
def sigmoid(x: Value) -> Value:
    """1 / (1 + e^−x), correctly rounded, or within 1 ULP in float64.

    The gradient is `dout·sigmoid(x)·sigmoid(−x)`, also where the result has rounded to 1.
    """
    return correctly_rounded(logistic, x)


def _gated(gate: Formula, x: Value) -> Value:
    """x·gate(x), for a gate that rises from 0 through 1/2 to 1."""
    # Half of a subnormal can be a tie, which the gate's distance from 1/2 breaks. So that must not round away.
    least, dtype = 2.0 ** (-70 if x.dtype == torch.float64 else -33), x.dtype

    def product(x: Number) -> Scaled[Number]:
        is_redone = dtype == torch.float32 and isinstance(x, Value)  # since a quick result at a tie is not used
        share = gate(x if is_redone else like(x, with_sign(larger(absolute(high(x)), least), high(x))))
        return Scaled(share.number * clamped(x, least=-4000), share.power)

    return where(x.bits == x.constant(math.inf).bits, x, with_sign(correctly_rounded(product, x), x))


def _mended(far: Scaled[Number], root: Constant, series: Polynomial, x: Number) -> Scaled[Number]:
    """A derivative whose formula cancels near its root. There a series about the root takes its place."""
    leading = float(np.float32(root)) if high(x).dtype == torch.float32 else root
    distance = like(x, (high(x) - leading) - (root - leading + root.low))
    is_near = absolute(high(distance)) < NEAR_ROOT
    return Scaled(select(is_near, distance * series.at(distance), far.number), where(is_near, 0, far.power))


def _logistic_gate_slope(v: Number, w: Number) -> Scaled[Number]:
    """The derivative of x·sigmoid(v), where w is x times the derivative of v."""
    small, negative = decay(v), high(v) < 0
    term = small.as_term()
    total = add_ordered(like(v, 1), term)
    if isinstance(v, Value):
        return unit_scaled(where(negative, term * (total + w), fma(w, term, total)) / (total * total))
    numerator = select(negative, small.number * (total + w), multiply_add(w, term, total))
    return Scaled(numerator / (total * total), where(negative, small.power, 0))


def silu_slope(x: Number) -> Scaled[Number]:
    x = saturated(x)
    return _mended(_logistic_gate_slope(x, x), coefficients.SILU_ROOT, coefficients.SILU_SLOPE, x)


def silu_grad(x: Value, dout: Value) -> Value:
    return times_activation(silu_slope, x, dout)


@elementwise(FLOATS, gradients=(silu_grad,))
def silu(x: Value) -> Value:
    """x·sigmoid(x), correctly rounded, or within 4 ULP in float64. It is −0 at −∞.

    The gradient is `dout·sigmoid(x)·(1 + x·sigmoid(−x))`.
    """
    return _gated(logistic, x)


def _gelu_tanh_terms(x: Number) -> tuple[Number, Number]:
    """The two terms of 2u, where the gate is (1 + tanh(u)) / 2. That is sigmoid(2u), which keeps its tail."""
    x = clamped(x, -40, 40)
    return x * GELU_LINEAR, x * x * x * GELU_CUBIC


def gelu_tanh_gate(x: Number) -> Scaled[Number]:
    linear, cubic = _gelu_tanh_terms(x)
    return logistic(linear + cubic)


def gelu_tanh_slope(x: Number) -> Scaled[Number]:
    linear, cubic = _gelu_tanh_terms(x)
    far = _logistic_gate_slope(linear + cubic, multiply_add(cubic, 3, linear))
    return _mended(far, coefficients.GELU_TANH_ROOT, coefficients.GELU_TANH_SLOPE, x)


def gelu_tanh(x: Value) -> Value:
    return _gated(gelu_tanh_gate, x)


def gelu_tanh_grad(x: Value, dout: Value) -> Value:
    return times_activation(gelu_tanh_slope, x, dout)


GELU_TANH = Rule("gelu", gelu_tanh, FLOATS, (gelu_tanh_grad,))


def _with_approximate(by_erf: Operator) -> Operator:
    by_tanh = on_tensors(GELU_TANH, "_tanh")

    def gelu(x: Operand, approximate: str = "none", *, out: torch.Tensor | None = None) -> torch.Tensor:
        """x·Φ(x), where Φ is the normal distribution function. It is −0 at −∞.

        With `approximate="tanh"`, Φ(x) gives way to (1 + tanh(√(2/π)·(x + 0.044715·x³))) / 2. Either form is correctly
        rounded, or within 4 ULP in float64, and its gradient is `dout` times its own derivative.
        """
        if approximate not in ("none", "tanh"):
            raise ValueError(f"gelu: approximate must be 'none' or 'tanh', but got {approximate!r}")
        return (by_tanh if approximate == "tanh" else by_erf)(x, out=out)

    gelu.__qualname__ = gelu.__name__
    return gelu


def gelu_slope(x: Number) -> Scaled[Number]:
    return _mended(cdf_plus_x_density(x), coefficients.GELU_ROOT, coefficients.GELU_SLOPE, x)


def gelu_grad(x: Value, dout: Value) -> Value:
    return times_activation(gelu_slope, x, dout)


@elementwise(FLOATS, gradients=(gelu_grad,), wrapper=_with_approximate)
def gelu(x: Value) -> Value:
    return _gated(normal_cdf, x)


def _softplus(x: Number) -> Number:
    return clamped(x, least=0) + log1p(decay(x).unscaled())


def softplus_grad(x: Value, dout: Value) -> Value:
    return times_activation(logistic, x, dout)


@elementwise(FLOATS, gradients=(softplus_grad,))
def softplus(x: Value) -> Value:
    """log(1 + e^x), correctly rounded, or within 4 ULP in float64. It has no threshold.

    The gradient is `dout·sigmoid(x)`.
    """
    return where(x.bits == x.constant(math.inf).bits, x, correctly_rounded(_softplus, x))


def relu_grad(x: Value, dout: Value) -> Value:
    return where(is_nan(x), x, where(sign_bit(x) | is_zero(x), 0, dout))


@elementwise(INTEGERS + FLOATS, gradients=(relu_grad,))
def relu(x: Value) -> Value:
    """x if it is positive or NaN, and otherwise +0. The gradient is `dout` above 0, and 0 at 0 and below."""
    return where(sign_bit(x) & ~is_nan(x), 0, x) if x.dtype.is_floating_point else larger(x, 0)


def _erf(a: Number) -> Number:
    if isinstance(a, Value):
        a = clamped(a, most=4)  # where float32 has rounded to 1
        return a * ERF.at(fma(a, a, -8))
    # −expm1(log(erfc(a))) serves the whole range, since the error of the logarithm matters less as erfc(a) shrinks.
    a = clamped(a, most=6)
    return -minus_one(*split_exp(LOG_ERFC.at(a, terms_halve=False) * a)).as_term()


def _erf_slope(x: Number) -> Scaled[Number]:
    bell = decay(x * x)
    return Scaled(bell.number * coefficients.TWO_OVER_SQRT_PI, bell.power)


def erf_grad(x: Value, dout: Value) -> Value:
    return times_activation(_erf_slope, x, dout)


@elementwise(FLOATS, gradients=(erf_grad,))
def erf(x: Value) -> Value:
    """The error function, correctly rounded, or within 1 ULP in float64. The gradient is `dout·(2/√π)·exp(−x²)`."""
    return with_sign(correctly_rounded(_erf, absolute(x)), x)
