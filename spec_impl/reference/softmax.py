"""RFC 28: softmax, log_softmax and logsumexp."""

from spec_impl.exact import exp, inf, log1p, nan
from spec_impl.formats import ONE, ZERO, FloatFormat, Real
from spec_impl.reference.formulas import Tensor
from spec_impl.reference.row_bounds import eta, gamma, is_long, is_moderate, long_gamma, omega
from spec_impl.reference.rows import Row, on_rows

__all__ = ["is_long"]


@on_rows
def softmax(x: Row) -> Row:
    """eˣ/Σeˣ along each row."""
    return _probabilities(x)


@on_rows
def log_softmax(x: Row) -> Row:
    """x − log Σeˣ along each row."""
    return _logarithms(x)


@on_rows
def logsumexp(x: Row) -> Real:
    """log Σeˣ of each row."""
    if any(item.is_nan for item in x.values):
        return nan
    greatest = max(x.values, default=-inf)
    return greatest + log1p(_others(x)) if greatest.is_finite else greatest


def softmax_formula(x: Tensor) -> Tensor:
    return x.softmax(-1)


def log_softmax_formula(x: Tensor) -> Tensor:
    return x.log_softmax(-1)


def logsumexp_formula(x: Tensor) -> Tensor:
    return x.logsumexp(-1)


@on_rows
def softmax_grad_x(x: Row, dout: Row) -> Row:
    """p·(dout − Σ p·dout). Taking the greatest logit's `dout` from all changes nothing, but spares a cancellation."""
    p = _probabilities(x)
    centred: Row = dout - dout.values[x.values.index(x.max())]
    return p * (centred - (p * centred).sum())


@on_rows
def log_softmax_grad_x(x: Row, dout: Row) -> Row:
    return dout - _probabilities(x) * dout.sum()


@on_rows
def logsumexp_grad_x(x: Row, dout: Real) -> Row:
    return _probabilities(x) * dout


@on_rows
def moderate_dout(x: Row, dout: Row | Real, fmt: FloatFormat) -> bool:
    """Whether the greatest element of dout is 0, or far from both overflow and underflow.

    Otherwise: the greatest element of dout is very large or very small for the dtype.
    That means from 2⁻²⁰ to 2²⁰, or in float16 from ¼ to 64.
    """
    return is_moderate(dout, fmt)


@on_rows
def softmax_bound(x: Row, result: Row, fmt: FloatFormat) -> Row:
    """p·(γ + ω·(m − x)) + η, where p is the probability and m the greatest logit, and 0 for a logit of −∞."""
    return _softmax_bound(x, result, gamma(len(x), fmt), fmt)


@on_rows
def long_softmax_bound(x: Row, result: Row, fmt: FloatFormat) -> Row:
    """The bound of softmax, with 4√n in the place of the length n."""
    return _softmax_bound(x, result, long_gamma(len(x), fmt), fmt)


@on_rows
def log_softmax_bound(result: Row, fmt: FloatFormat) -> Row:
    """γ + ω times the result's size. γ is about the length times the unit roundoff, and ω is 8 times that roundoff."""
    return _sizes(result) * omega(fmt) + gamma(len(result), fmt)


@on_rows
def long_log_softmax_bound(result: Row, fmt: FloatFormat) -> Row:
    """The bound of log_softmax, with 4√n in the place of the length n."""
    return _sizes(result) * omega(fmt) + long_gamma(len(result), fmt)


@on_rows
def logsumexp_bound(x: Row, result: Real, fmt: FloatFormat) -> Real:
    """γ + ω·(|m| + y − m), where m is the greatest logit and y the result."""
    return gamma(len(x), fmt) + omega(fmt) * (abs(x.max()) - x.max() + result)


@on_rows
def long_logsumexp_bound(x: Row, result: Real, fmt: FloatFormat) -> Real:
    """The bound of logsumexp, with 4√n in the place of the length n."""
    return long_gamma(len(x), fmt) + omega(fmt) * (abs(x.max()) - x.max() + result)


@on_rows
def softmax_gradient_bound(x: Row, dout: Row, fmt: FloatFormat) -> Row:
    """E·(G + Σ pG) + p·Σ EG + η, where G is |dout|, p is the probability and E its bound."""
    p, sizes = _probabilities(x), abs(dout)
    errors = _softmax_bound(x, p, gamma(len(x), fmt), fmt)
    return errors * (sizes + (p * sizes).sum()) + p * ((errors * sizes).sum() + len(x) * eta(fmt)) + eta(fmt)


@on_rows
def log_softmax_gradient_bound(x: Row, dout: Row, fmt: FloatFormat) -> Row:
    """ω·G + (p·(γ + ω·|log p|) + η)·ΣG + η, where G is |dout| and p the probability."""
    return abs(dout) * omega(fmt) + _error_from_logarithm(x, ZERO, fmt) * abs(dout).sum() + eta(fmt)


@on_rows
def logsumexp_gradient_bound(x: Row, dout: Real, fmt: FloatFormat) -> Row:
    """|dout|·(p·(γ + ω·(|m| + |log p|)) + η) + η, where p is the probability and m the greatest logit."""
    return _error_from_logarithm(x, abs(x.max()), fmt) * abs(dout) + eta(fmt)


@on_rows
def centred_gradient_bound(x: Row, dout: Real, fmt: FloatFormat) -> Row:
    """|dout|·(p·(γ + ω·|log p|) + η) + η, which does not grow with the logits' offset."""
    return _error_from_logarithm(x, ZERO, fmt) * abs(dout) + eta(fmt)


def _probabilities(x: Row) -> Row:
    powers = (x - x.max()).map(exp)
    return powers / powers.sum()


def _logarithms(x: Row) -> Row:
    return x - x.max() - log1p(_others(x))


def _others(x: Row) -> Real:
    """Σ exp(x − m) − 1. The 1 is taken from the exact terms, since the rest may be far too small to show beside it."""
    shifted = x - x.max()
    ones = shifted.map(lambda item: ONE if item.is_zero else ZERO).sum()
    return ones - 1 + shifted.map(lambda item: ZERO if item.is_zero else exp(item)).sum()


def _sizes(row: Row) -> Row:
    """With 0 for what a mask has made infinite, since that is exact."""
    return row.map(lambda item: abs(item) if item.is_finite else ZERO)


def _softmax_bound(x: Row, p: Row, growth: Real, fmt: FloatFormat) -> Row:
    underflow = x.map(lambda item: eta(fmt) if item.is_finite else ZERO)
    return p * (_sizes(x - x.max()) * omega(fmt) + growth) + underflow


def _error_from_logarithm(x: Row, offset: Real, fmt: FloatFormat) -> Row:
    """In a probability that is the exponential of a rounded number, of the size of its logarithm plus `offset`."""
    return _probabilities(x) * ((_sizes(_logarithms(x)) + offset) * omega(fmt) + gamma(len(x), fmt)) + eta(fmt)
