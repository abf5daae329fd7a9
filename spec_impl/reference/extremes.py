"""RFC 10: the greater and the lesser of two values, and clipping."""

from spec_impl.formats import NAN, ZERO, FloatFormat, Real


def maximum(x: Real, y: Real) -> Real:
    """The greater of x and y, or NaN if either is NaN."""
    if x.is_nan or y.is_nan:
        return NAN
    return x if x > y or (x == y and y.negative) else y


def minimum(x: Real, y: Real) -> Real:
    """The lesser of x and y, or NaN if either is NaN."""
    return -maximum(-x, -y)


def fmax(x: Real, y: Real) -> Real:
    """The greater of x and y, passing over a NaN."""
    return y if x.is_nan else x if y.is_nan else maximum(x, y)


def fmin(x: Real, y: Real) -> Real:
    """The lesser of x and y, passing over a NaN."""
    return -fmax(-x, -y)


def clip(x: Real, low: Real, high: Real) -> Real:
    """x held between two bounds: minimum(maximum(x, low), high)."""
    return minimum(maximum(x, low), high)


def clips_among_subnormals(x: Real, low: Real, high: Real, fmt: FloatFormat) -> bool:
    """Whether an operand is subnormal, and the exact result is subnormal or zero."""
    has_subnormal = any(0 < abs(operand) < fmt.smallest_normal for operand in (x, low, high))
    return has_subnormal and abs(clip(x, low, high)) < fmt.smallest_normal


def half_dout(dout: Real) -> Real:
    """Half of dout."""
    return dout / 2


def maximum_grad_x(x: Real, y: Real, dout: Real) -> Real:
    return half_dout(dout) if x == y else dout if x > y else ZERO


def maximum_grad_y(x: Real, y: Real, dout: Real) -> Real:
    return maximum_grad_x(y, x, dout)


def minimum_grad_x(x: Real, y: Real, dout: Real) -> Real:
    return maximum_grad_x(-x, -y, dout)


def minimum_grad_y(x: Real, y: Real, dout: Real) -> Real:
    return minimum_grad_x(y, x, dout)


def fmax_grad_x(x: Real, y: Real, dout: Real) -> Real:
    return dout if y.is_nan else maximum_grad_x(x, y, dout)


def fmax_grad_y(x: Real, y: Real, dout: Real) -> Real:
    return fmax_grad_x(y, x, dout)


def fmin_grad_x(x: Real, y: Real, dout: Real) -> Real:
    return fmax_grad_x(-x, -y, dout)


def fmin_grad_y(x: Real, y: Real, dout: Real) -> Real:
    return fmin_grad_x(y, x, dout)


def clip_grad_x(x: Real, low: Real, high: Real, dout: Real) -> Real:
    return dout if low <= x <= high else ZERO


def clip_grad_low(x: Real, low: Real, high: Real, dout: Real) -> Real:
    return dout if x < low <= high else ZERO


def clip_grad_high(x: Real, low: Real, high: Real, dout: Real) -> Real:
    return dout if high < maximum(x, low) else ZERO
