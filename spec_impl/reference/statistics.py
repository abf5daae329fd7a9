"""RFC 25: mean, var, std and vector_norm."""

from spec_impl.exact import nan, sqrt
from spec_impl.formats import ZERO, FloatFormat, Real, power_of_two
from spec_impl.reference.formulas import Tensor, rounded_like, squared_shift, widened
from spec_impl.reference.row_bounds import (
    accumulator,
    eta,
    gamma,
    greatest_size,
    is_long,
    is_moderate,
    long_gamma,
    omega,
)
from spec_impl.reference.rows import Row, on_rows

__all__ = ["is_long"]


@on_rows
def mean(x: Row) -> Real:
    """The mean of each row, Σx/n."""
    return x.mean()


@on_rows
def var(x: Row, correction: Real) -> Real:
    """The variance of each row, Σ(x − mean)²/(n − correction)."""
    return _variance(x, correction) if len(x) > correction else nan


@on_rows
def std(x: Row, correction: Real) -> Real:
    """The standard deviation of each row, which is the root of its variance."""
    return sqrt(_variance(x, correction)) if len(x) > correction else nan


@on_rows
def vector_norm(x: Row) -> Real:
    """The 2-norm of each row, √(Σx²)."""
    return sqrt((x * x).sum())


def mean_formula(x: Tensor) -> Tensor:
    """It rounds twice, since a kernel may round the sum before it divides."""
    return rounded_like(widened(x).mean(-1), x).to(x.dtype)


def var_formula(x: Tensor, correction: float = 0) -> Tensor:
    """The mean, the deviations and their squares may each be rounded to the dtype."""
    wide, count = widened(x), x.shape[-1]
    centre = wide.mean(-1)
    deviations = (wide - centre[:, None]).to(x.dtype)
    total = widened(deviations * deviations).sum(-1) + count * squared_shift(centre, x)
    return (total / (count - correction if count > correction else float("nan"))).to(x.dtype)


def std_formula(x: Tensor, correction: float = 0) -> Tensor:
    return var_formula(x, correction).sqrt()


def vector_norm_formula(x: Tensor) -> Tensor:
    return (x * x).sum(-1).sqrt()


@on_rows
def mean_grad_x(x: Row, dout: Real) -> Row:
    return x.map(lambda _: dout / len(x))


@on_rows
def var_grad_x(x: Row, dout: Real, correction: Real) -> Row:
    return (x - x.mean()) * (2 * dout / (len(x) - correction))


@on_rows
def std_grad_x(x: Row, dout: Real, correction: Real) -> Row:
    return (x - x.mean()) * (dout / (len(x) - correction) / sqrt(_variance(x, correction)))


@on_rows
def vector_norm_grad_x(x: Row, dout: Real) -> Row:
    """At a row of zeros the smallest subgradient is 0."""
    return x * (dout / sqrt(squares) if (squares := (x * x).sum()) else ZERO)


def has_degrees(x: list[Real], correction: Real) -> bool:
    """Whether the row has more elements than `correction`.

    Otherwise: the row has no more elements than `correction`.
    """
    return len(x) > correction


@on_rows
def sum_fits(x: Row, fmt: FloatFormat) -> bool:
    """Whether the sum of the finite elements' sizes is far from overflow, in float32 or wider.

    Otherwise: the sum of the finite elements' sizes may overflow.
    """
    return 2 * x.map(lambda item: abs(item) if item.is_finite else ZERO).sum() < accumulator(fmt).largest


@on_rows
def squares_fit(x: Row, fmt: FloatFormat) -> bool:
    """Whether each square is far from overflow in the dtype, and so is their sum in float32 or wider.

    Otherwise: the squares may overflow.
    """
    squares = x * x
    return 8 * squares.max() < fmt.largest and 8 * squares.sum() < accumulator(fmt).largest


@on_rows
def squared_norm_fits(x: Row, fmt: FloatFormat) -> bool:
    """Whether the sum of the squares is far from overflow in the dtype.

    Otherwise: the sum of the squares may overflow the dtype.
    """
    return 2 * (x * x).sum() < fmt.largest


@on_rows
def is_extreme(x: Row, fmt: FloatFormat) -> bool:
    """Whether the greatest element is very large or very small for the dtype, and is not 0."""
    return not is_moderate(x, fmt)


@on_rows
def has_exact_sum(x: Row, fmt: FloatFormat) -> bool:
    """Whether the elements are integers, and are so small that no order of summation rounds, in float32 or wider."""
    return all(item == item.floor() for item in x.values) and abs(x).sum() <= power_of_two(accumulator(fmt).precision)


@on_rows
def moderate_row(x: Row, dout: Real, fmt: FloatFormat) -> bool:
    """Whether dout and the row's greatest element are each 0, or far from both overflow and underflow.

    Otherwise: dout or the row's greatest element is very large or very small for the dtype.
    That means from 2⁻²⁰ to 2²⁰, or in float16 from ¼ to 64.
    """
    return is_moderate(x, fmt) and is_moderate(dout, fmt)


@on_rows
def has_spread(x: Row, correction: Real, fmt: FloatFormat) -> bool:
    """Whether the standard deviation is more than four times the error that the mean may have.

    Otherwise: the row is constant, or so nearly that rounding may make it so.
    """
    return _variance(x, correction) > (4 * gamma(len(x), fmt) * _offset(x, correction)) ** 2


@on_rows
def is_zero_row(x: Row) -> bool:
    """Whether every element is 0.

    Otherwise: some element is not 0.
    """
    return greatest_size(x).is_zero


@on_rows
def mean_bound(x: Row, fmt: FloatFormat) -> Real:
    """γ·A + η, where A is the mean of the elements' sizes and γ is about the length times the unit roundoff."""
    return gamma(len(x), fmt) * abs(x).mean() + eta(fmt)


@on_rows
def long_mean_bound(x: Row, fmt: FloatFormat) -> Real:
    """The mean's bound, with 4√n in the place of the length n."""
    return long_gamma(len(x), fmt) * abs(x).mean() + eta(fmt)


@on_rows
def var_bound(x: Row, correction: Real, fmt: FloatFormat) -> Real:
    """γσ² + 2σγa + (γa)² + η·n/N, where σ is the standard deviation and γa the error that the mean may have."""
    return _var_bound(x, correction, gamma(len(x), fmt), fmt)


@on_rows
def long_var_bound(x: Row, correction: Real, fmt: FloatFormat) -> Real:
    """The variance's bound, with 4√n in the place of the length n."""
    return _var_bound(x, correction, long_gamma(len(x), fmt), fmt)


@on_rows
def std_bound(x: Row, correction: Real, fmt: FloatFormat) -> Real:
    """γσ + γa + √(η·n/N), where σ is the standard deviation and γa the error that the mean may have."""
    return gamma(len(x), fmt) * _spread_and_offset(x, correction) + sqrt(_lost_squares(x, correction, fmt))


@on_rows
def long_std_bound(x: Row, correction: Real, fmt: FloatFormat) -> Real:
    """The standard deviation's bound, with 4√n in the place of the length n."""
    return long_gamma(len(x), fmt) * _spread_and_offset(x, correction) + sqrt(_lost_squares(x, correction, fmt))


@on_rows
def scaled_std_bound(x: Row, correction: Real, fmt: FloatFormat) -> Real:
    """γσ + γa + η, which leaves no room for squares that underflow."""
    return gamma(len(x), fmt) * _spread_and_offset(x, correction) + eta(fmt)


def norm_bound(x: list[Real], result: Real, fmt: FloatFormat) -> Real:
    """γ times the norm, plus √(n·η) for squares that underflow. γ is about the length n times the unit roundoff."""
    return gamma(len(x), fmt) * result + sqrt(len(x) * eta(fmt))


def long_norm_bound(x: list[Real], result: Real, fmt: FloatFormat) -> Real:
    """The norm's bound, with 4√n in the place of the length n."""
    return long_gamma(len(x), fmt) * result + sqrt(len(x) * eta(fmt))


def scaled_norm_bound(x: list[Real], result: Real, fmt: FloatFormat) -> Real:
    """γ times the norm, plus η, which leaves no room for squares that underflow."""
    return gamma(len(x), fmt) * result + eta(fmt)


def mean_gradient_bound(x: list[Real], dout: Real, fmt: FloatFormat) -> Real:
    """ω·|dout|/n + η, where ω is 8 times the unit roundoff."""
    return omega(fmt) * abs(dout) / len(x) + eta(fmt) * (1 + abs(dout))


@on_rows
def var_gradient_bound(x: Row, dout: Real, correction: Real, fmt: FloatFormat) -> Row:
    """(2γ·|dout|/N + η)·(|d| + A) + η, where d is the element less the mean, and A the mean of the sizes."""
    share = 2 * gamma(len(x), fmt) * abs(dout) / (len(x) - correction) + eta(fmt)
    return (abs(x - x.mean()) + abs(x).mean()) * share + eta(fmt)


@on_rows
def std_gradient_bound(x: Row, dout: Real, correction: Real, fmt: FloatFormat) -> Row:
    """(γ·|dout|/(Nσ) + η)·(1 + |d|/σ)·(σ + a) + η, where d is the element less the mean."""
    spread = sqrt(_variance(x, correction))
    share = gamma(len(x), fmt) * abs(dout) / (len(x) - correction) / spread + eta(fmt)
    return (abs(x - x.mean()) / spread + 1) * (share * _spread_and_offset(x, correction)) + eta(fmt)


@on_rows
def norm_gradient_bound(x: Row, result: Row, dout: Real, fmt: FloatFormat) -> Row:
    """γ times the gradient's size, plus η·(1 + |dout|). γ is about the length times the unit roundoff."""
    return abs(result) * gamma(len(x), fmt) + eta(fmt) * (1 + abs(dout))


def _variance(x: Row, correction: Real) -> Real:
    deviations = x - x.mean()
    return (deviations * deviations).sum() / (len(x) - correction)


def _offset(x: Row, correction: Real) -> Real:
    """a: the mean of the sizes, on the scale of the standard deviation."""
    return abs(x).mean() * sqrt(Real(len(x)) / (len(x) - correction))


def _spread_and_offset(x: Row, correction: Real) -> Real:
    return sqrt(_variance(x, correction)) + _offset(x, correction)


def _lost_squares(x: Row, correction: Real, fmt: FloatFormat) -> Real:
    return eta(fmt) * len(x) / (len(x) - correction)


def _var_bound(x: Row, correction: Real, growth: Real, fmt: FloatFormat) -> Real:
    variance, shift = _variance(x, correction), growth * _offset(x, correction)
    return growth * variance + (2 * sqrt(variance) + shift) * shift + _lost_squares(x, correction, fmt)
