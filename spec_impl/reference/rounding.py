"""RFC 9: rounding to an integer."""

import builtins

from spec_impl.formats import Complex, Exact, Real


def floor(x: Real) -> Real:
    return x.floor()


def ceil(x: Real) -> Real:
    return -floor(-x)


def trunc(x: Real) -> Real:
    return ceil(x) if x.negative else floor(x)


def round(x: Exact) -> Exact:
    return builtins.round(x) if isinstance(x, Real) else Complex(*map(builtins.round, x.parts))


def halfway(x: Real) -> bool:
    return x.is_finite and 2 * (x.top % x.bottom) == x.bottom
