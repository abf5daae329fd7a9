"""RFC 29: layer_norm and rms_norm."""

from spec_impl.exact import sqrt
from spec_impl.formats import FLOAT32, FloatFormat, Real
from spec_impl.reference.formulas import Tensor, as_float32, rounded_like, squared_shift, widened
from spec_impl.reference.row_bounds import (
    accumulator,
    eta,
    gamma,
    greatest_size,
    is_long,
    is_moderate,
    long_gamma,
    moderate_limit,
    omega,
)
from spec_impl.reference.rows import Row, on_rows

__all__ = ["is_long"]


@on_rows
def layer_norm(x: Row, weight: Row, bias: Row, eps: Real) -> Row:
    """(x − mean)/√(variance + eps)·weight + bias, along the last axis."""
    return _normalised(x - x.mean(), eps) * weight + bias


@on_rows
def rms_norm(x: Row, weight: Row, eps: Real) -> Row:
    """x/√(mean(x²) + eps)·weight, along the last axis."""
    return _normalised(x, eps) * weight


def layer_norm_formula(x: Tensor, weight: Tensor, bias: Tensor, eps: float = 1e-5) -> Tensor:
    """The squares and eps are in float32 or wider. The mean and the other steps may be rounded to the dtype."""
    return standardised(x, eps) * weight + bias


def standardised(x: Tensor, eps: float) -> Tensor:
    wide = widened(x)
    mean = wide.mean(-1, keepdim=True)
    deviations = wide - mean
    variance = (deviations * deviations).mean(-1, keepdim=True) + squared_shift(mean, x)
    normalised = (wide - rounded_like(mean, x)) * rounded_like((variance + as_float32(eps, x)).sqrt(), x).reciprocal()
    return normalised.to(x.dtype)


def rms_norm_formula(x: Tensor, weight: Tensor, eps: float = 1e-6) -> Tensor:
    """The squares and eps are in float32 or wider. The other steps may be rounded to the dtype."""
    wide = widened(x)
    scale = ((wide * wide).mean(-1, keepdim=True) + as_float32(eps, x)).sqrt()
    return (wide * rounded_like(scale, x).reciprocal()).to(x.dtype) * weight


@on_rows
def layer_norm_grad_x(x: Row, weight: Row, dout: Row, eps: Real) -> Row:
    upstream = dout * weight
    return _through_the_scale(x - x.mean(), upstream - upstream.mean(), eps)


@on_rows
def rms_norm_grad_x(x: Row, weight: Row, dout: Row, eps: Real) -> Row:
    return _through_the_scale(x, dout * weight, eps)


@on_rows
def layer_norm_grad_weight(x: Row, dout: Row, eps: Real) -> Row:
    return _normalised(x - x.mean(), eps) * dout


@on_rows
def rms_norm_grad_weight(x: Row, dout: Row, eps: Real) -> Row:
    return _normalised(x, eps) * dout


def layer_norm_grad_bias(dout: list[Real]) -> list[Real]:
    return dout


@on_rows
def in_range(x: Row, weight: Row, fmt: FloatFormat, bias: Row | None = None) -> Row:
    """Whether the row's squares are far from overflow in float32 or wider, and so are this weight and bias.

    Otherwise: the row's squares may overflow, or this element's weight or bias is huge or not finite.
    A weight or a bias is huge above 2²⁰, or in float16 above 64.
    """
    fits, limit = 8 * (x * x).sum() < accumulator(fmt).largest, moderate_limit(fmt)
    return weight.map(lambda *own: fits and all(abs(item) <= limit for item in own), 0 if bias is None else bias)


@on_rows
def moderate_rows(x: Row, weight: Row, dout: Row, fmt: FloatFormat) -> bool:
    """Whether x is not huge, and the greatest weight and dout are each 0, or far from overflow and underflow.

    Otherwise: x is huge, or the greatest weight or dout is very large or very small for the dtype.
    The limits are 2⁻²⁰ and 2²⁰, or in float16 ¼ and 64.
    """
    return greatest_size(x) <= moderate_limit(fmt) and is_moderate(weight, fmt) and is_moderate(dout, fmt)


@on_rows
def layer_bound(x: Row, weight: Row, bias: Row, eps: Real, fmt: FloatFormat) -> Row:
    """γκ·(1 + |z|)·|weight| + ω·|bias|, where z is the normalised element and κ grows with the row's offset."""
    return _scaled(_layer_error(x, eps, gamma(len(x), fmt)), weight, fmt) + abs(bias) * omega(fmt)


@on_rows
def long_layer_bound(x: Row, weight: Row, bias: Row, eps: Real, fmt: FloatFormat) -> Row:
    """The bound of layer_norm, with 4√n in the place of the length n."""
    return _scaled(_layer_error(x, eps, long_gamma(len(x), fmt)), weight, fmt) + abs(bias) * omega(fmt)


@on_rows
def rms_bound(x: Row, weight: Row, eps: Real, fmt: FloatFormat) -> Row:
    """γ times the result's size, where γ is about the length times the unit roundoff."""
    return _scaled(_rms_error(x, eps, gamma(len(x), fmt)), weight, fmt)


@on_rows
def long_rms_bound(x: Row, weight: Row, eps: Real, fmt: FloatFormat) -> Row:
    """The bound of rms_norm, with 4√n in the place of the length n."""
    return _scaled(_rms_error(x, eps, long_gamma(len(x), fmt)), weight, fmt)


@on_rows
def layer_weight_bound(x: Row, dout: Row, eps: Real, fmt: FloatFormat) -> Row:
    """γκ·(1 + |z|)·|dout|, where z is the normalised element and κ grows with the row's offset."""
    return _scaled(_layer_error(x, eps, gamma(len(x), fmt)), dout, fmt)


@on_rows
def rms_weight_bound(x: Row, dout: Row, eps: Real, fmt: FloatFormat) -> Row:
    """γ times the gradient's size, where γ is about the length times the unit roundoff."""
    return _scaled(_rms_error(x, eps, gamma(len(x), fmt)), dout, fmt)


@on_rows
def layer_gradient_bound(x: Row, weight: Row, dout: Row, eps: Real, fmt: FloatFormat) -> Row:
    """γκ·(G + Z·mean(GZ))/s, where G is |dout·weight|, s is the scale and Z is 1 + |the normalised element|."""
    deviations = x - x.mean()
    growth = _growth(deviations, eps, gamma(len(x), fmt)) * _kappa(x, eps)
    return _gradient_bound(deviations, abs(_normalised(deviations, eps)) + 1, dout * weight, eps, growth, fmt)


@on_rows
def rms_gradient_bound(x: Row, weight: Row, dout: Row, eps: Real, fmt: FloatFormat) -> Row:
    """2γ·(G + Z·mean(GZ))/s, where G is |dout·weight|, s is the scale and Z is |the normalised element|."""
    growth = 2 * _growth(x, eps, gamma(len(x), fmt))
    return _gradient_bound(x, abs(_normalised(x, eps)), dout * weight, eps, growth, fmt)


def _squared_scale(d: Row, eps: Real) -> Real:
    return (d * d).mean() + eps


def _normalised(d: Row, eps: Real) -> Row:
    return d * (1 / sqrt(_squared_scale(d, eps)))


def _through_the_scale(d: Row, upstream: Row, eps: Real) -> Row:
    """(g − z·mean(g·z))/s. It is written with d = z·s, so that what cancels is rational."""
    square = _squared_scale(d, eps)
    return (upstream - d * ((upstream * d).mean() / square)) * (1 / sqrt(square))


def _kappa(x: Row, eps: Real) -> Real:
    return 1 + abs(x).mean() / sqrt(_squared_scale(x - x.mean(), eps))


def _growth(d: Row, eps: Real, by_length: Real) -> Real:
    """A kernel may take eps as a float32, even beside float64."""
    return by_length + FLOAT32.unit_roundoff * eps / _squared_scale(d, eps)


def _layer_error(x: Row, eps: Real, by_length: Real) -> Row:
    deviations = x - x.mean()
    return (abs(_normalised(deviations, eps)) + 1) * (_growth(deviations, eps, by_length) * _kappa(x, eps))


def _rms_error(x: Row, eps: Real, by_length: Real) -> Row:
    return abs(_normalised(x, eps)) * _growth(x, eps, by_length)


def _scaled(error: Row, factor: Row, fmt: FloatFormat) -> Row:
    """The error of the normalised row times another. Either may underflow."""
    return (error + eta(fmt)) * abs(factor) + eta(fmt)


def _gradient_bound(d: Row, sizes: Row, upstream: Row, eps: Real, growth: Real, fmt: FloatFormat) -> Row:
    errors = abs(upstream) * growth + eta(fmt)
    return (errors + sizes * (errors * sizes).mean()) * (1 / sqrt(_squared_scale(d, eps))) + eta(fmt)
