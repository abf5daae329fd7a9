"""RFC 3: copysign and its gradient."""

from spec_impl.formats import ZERO, Real


def copysign(x: Real, y: Real) -> Real:
    """x with the sign bit of y."""
    return x.with_sign(y.negative)


def copysign_grad_x(x: Real, y: Real, dout: Real) -> Real:
    if x.is_zero:
        return ZERO
    return dout if x.negative == y.negative else -dout
