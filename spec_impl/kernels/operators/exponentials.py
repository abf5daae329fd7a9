"""exp, exp2, expm1, log, log1p, log2, log10 and logaddexp, and their gradients."""

import math

import torch

from spec_impl.kernels.dtypes import COMPLEXES, FLOATS, arithmetic_dtype
from spec_impl.kernels.elementary import exponential, logarithm
from spec_impl.kernels.elementary.coefficients import LN2, LOG2_E, LOG10_E
from spec_impl.kernels.elementary.evaluation import (
    Formula,
    Scaled,
    correctly_rounded,
    in_float64,
    times_activation,
    times_slope,
    within_one_ulp,
)
from spec_impl.kernels.elementary.fixed_point import excess_over_one
from spec_impl.kernels.elementary.pairs import Number, high, select
from spec_impl.kernels.elementary.polynomials import horner
from spec_impl.kernels.frontend.decorator import elementwise
from spec_impl.kernels.frontend.unrounded import WIDE
from spec_impl.kernels.operators.complex_arithmetic import (
    complex_exp,
    complex_exp_gradient,
    complex_log,
    complex_quotient,
    conj,
)
from spec_impl.kernels.trace.convert import convert
from spec_impl.kernels.trace.floats import absolute, is_finite, is_nan, is_zero, sign_bit, with_sign
from spec_impl.kernels.trace.primitives import fma, rarely, where
from spec_impl.kernels.trace.unbounded import evaluate
from spec_impl.kernels.trace.value import Complex, SameKind, Value


def exp_grad(x: SameKind, dout: SameKind) -> SameKind:
    return complex_exp_gradient(x, dout) if isinstance(x, Complex) else times_activation(exponential.exp, x, dout)


@elementwise(FLOATS + COMPLEXES, gradients=(exp_grad,))
def exp(x: SameKind) -> SameKind:
    """e^x, correctly rounded, or within 1 ULP in float64. The gradient is `dout·conj(exp(x))`.

    A complex result has each part within 4 ULP, even where its modulus overflows.
    """
    return complex_exp(x) if isinstance(x, Complex) else correctly_rounded(exponential.exp, x)


def _exp2_slope(x: Number) -> Scaled[Number]:
    value = exponential.exp2(x)
    return Scaled(value.number * LN2, value.power)


def exp2_grad(x: Value, dout: Value) -> Value:
    return times_activation(_exp2_slope, x, dout)


@elementwise(FLOATS, gradients=(exp2_grad,))
def exp2(x: Value) -> Value:
    """2^x, correctly rounded, or within 1 ULP in float64. It is exact for an integer.

    The gradient is `dout·exp2(x)·ln 2`.
    """
    return correctly_rounded(exponential.exp2, x)


@elementwise(FLOATS, gradients=(exp_grad,))
def expm1(x: Value) -> Value:
    """e^x − 1, correctly rounded, or within 1 ULP in float64. The gradient is `dout·exp(x)`."""
    return with_sign(correctly_rounded(exponential.expm1, x), x)


def _logarithm(formula: Formula, x: Value) -> Value:
    result = where(is_finite(x), correctly_rounded(formula, x), x)
    return where(is_zero(x), -math.inf, where(sign_bit(x), math.nan, result))


def _over_argument(dout: Value, argument: Value) -> Value:
    """The gradient of a logarithm. It is NaN where the logarithm is, and the slope is +∞ at either zero."""
    return where(argument < 0, math.nan, dout / absolute(argument))


def log_grad(x: SameKind, dout: SameKind) -> SameKind:
    return complex_quotient(dout, conj(x)) if isinstance(x, Complex) else in_float64(_over_argument)(dout, x)


@elementwise(FLOATS + COMPLEXES, gradients=(log_grad,))
def log(x: SameKind) -> SameKind:
    """The natural logarithm, correctly rounded, or within 1 ULP in float64. It is −∞ at ±0, and NaN below.

    A complex result has each part within 4 ULP, and the sign of x's imaginary part, even if that is a zero. The
    gradient is `dout / conj(x)`.
    """
    return complex_log(x) if isinstance(x, Complex) else _logarithm(logarithm.log, x)


def _scaled_over_argument(factor: float, dout: Value, argument: Value) -> Value:
    (gradient,) = evaluate(lambda dout, size: [dout.times(factor) / size], dout, absolute(argument))
    return where(convert(argument, arithmetic_dtype(dout.dtype)) < 0, math.nan, gradient)


def log2_grad(x: Value, dout: Value) -> Value:
    return _scaled_over_argument(LOG2_E, dout, x)


@elementwise(FLOATS, gradients=(log2_grad,))
def log2(x: Value) -> Value:
    """The logarithm to base 2, correctly rounded, or within 1 ULP in float64. It is exact for a power of 2.

    The gradient is `dout / (x·ln 2)`.
    """
    return _logarithm(logarithm.log2, x)


def log10_grad(x: Value, dout: Value) -> Value:
    return _scaled_over_argument(LOG10_E, dout, x)


@elementwise(FLOATS, gradients=(log10_grad,))
def log10(x: Value) -> Value:
    """The logarithm to base 10, correctly rounded, or within 1 ULP in float64. It is exact for a power of 10.

    The gradient is `dout / (x·ln 10)`.
    """
    return _logarithm(logarithm.log10, x)


@in_float64
def log1p_grad(x: Value, dout: Value) -> Value:
    return _over_argument(dout, x + 1)


@elementwise(FLOATS, gradients=(log1p_grad,))
def log1p(x: Value) -> Value:
    """log(1 + x), correctly rounded, or within 1 ULP in float64. It is −∞ at −1, and NaN below.

    The gradient is `dout / (1 + x)`.
    """
    wide = convert(x, arithmetic_dtype(x.dtype))
    result = where(is_finite(x), with_sign(correctly_rounded(logarithm.log1p, x), x), x)
    return where(wide == -1, -math.inf, where(wide < -1, math.nan, result))


def _logaddexp(top: Number, bottom: Number) -> Number:
    return top + logarithm.log1p(exponential.decay(top - bottom).unscaled())


def _cancelled_logaddexp(top: Value, bottom: Value) -> Value:
    s = excess_over_one(convert(top, torch.float64), convert(bottom, torch.float64))
    return convert(fma(s * s, horner(s, [-1 / 2, 1 / 3, -1 / 4, 1 / 5]), s), top.dtype)  # log1p, of less than 2^−11


def _share(x: Number, y: Number) -> Scaled[Number]:
    return exponential.logistic(select(high(x) != high(y), x - y, 0))  # equal infinities get a half each


def logaddexp_grad_x(x: Value, y: Value, dout: Value) -> Value:
    return times_slope(_share, x, y, dout)


def logaddexp_grad_y(x: Value, y: Value, dout: Value) -> Value:
    return times_slope(_share, y, x, dout)


@elementwise(FLOATS, gradients=(logaddexp_grad_x, logaddexp_grad_y), unrounded=WIDE)
def logaddexp(x: Value, y: Value) -> Value:
    """log(e^x + e^y), with no overflow on the way. The gradients are `dout·sigmoid(x − y)` and `dout·sigmoid(y − x)`.

    The result is within 4 ULP, also where e^x + e^y is so near 1 that it cancels.
    """
    wide = arithmetic_dtype(x.dtype)
    x_is_top = convert(x, wide) > convert(y, wide)
    top, bottom = where(x_is_top, x, y), where(x_is_top, y, x)
    result = where(is_finite(x) & is_finite(y), within_one_ulp(_logaddexp, top, bottom), top)
    if x.dtype == wide:  # no two 16-bit floats cancel by enough to matter. The tests try the nearest.
        spare_bits = 11 if x.dtype == torch.float64 else 16  # which the formula can lose, and be within 2 ULP
        result = rarely(absolute(result) * -(2.0**spare_bits) > top, _cancelled_logaddexp, (top, bottom), result)
    return where(is_nan(x), x, result)
