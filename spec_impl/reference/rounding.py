"""RFC 9: rounding to an integer."""

from spec_impl.formats import ZERO, Complex, Exact, Real

_HALF = Real(1, 2)


def floor(x: Real) -> Real:
    return x.floor()


def ceil(x: Real) -> Real:
    return -floor(-x)


def trunc(x: Real) -> Real:
    return ceil(x) if x.negative else floor(x)


def round(x: Exact) -> Exact:
    return _nearest(x) if isinstance(x, Real) else Complex(_nearest(x.real), _nearest(x.imag))


def floor_grad_x() -> Real:
    return ZERO


def ceil_grad_x() -> Real:
    return ZERO


def trunc_grad_x() -> Real:
    return ZERO


def round_grad_x() -> Real:
    return ZERO


def halfway(x: Real) -> bool:
    return x.is_finite and 2 * (x.top % x.bottom) == x.bottom


def _nearest(x: Real) -> Real:
    if not x.is_finite:
        return x
    whole = int(abs(x) + _HALF)
    return Real(whole - (halfway(x) and whole % 2), 1, x.negative)
