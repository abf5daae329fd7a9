"""RFC 27: max, min, argmax and argmin."""

import builtins

from spec_impl.formats import ZERO, FloatFormat, Real
from spec_impl.reference.formulas import Tensor
from spec_impl.reference.row_bounds import eta, omega

Row = list[Real]


def argmax(x: Row) -> int:
    """The first index of each row's greatest element.

    The first NaN counts as the greatest element, and as the least.
    """
    nans = [index for index, item in enumerate(x) if item.is_nan]
    return nans[0] if nans else builtins.max(range(len(x)), key=x.__getitem__)


def argmin(x: Row) -> int:
    """The first index of each row's least element."""
    return argmax([-item for item in x])


def max(x: Row) -> Real:
    """The greatest element of each row, or NaN if it has one."""
    return x[argmax(x)]


def min(x: Row) -> Real:
    """The least element of each row, or NaN if it has one."""
    return x[argmin(x)]


def argmax_formula(x: Tensor) -> Tensor:
    return x.argmax(-1)


def argmin_formula(x: Tensor) -> Tensor:
    return x.argmin(-1)


def max_formula(x: Tensor) -> Tensor:
    return x.amax(-1)


def min_formula(x: Tensor) -> Tensor:
    return x.amin(-1)


def max_grad_x(x: Row, dout: Real) -> Row:
    return _shares(x, max(x), dout)


def min_grad_x(x: Row, dout: Real) -> Row:
    return _shares(x, min(x), dout)


def greatest_number(x: Row) -> int:
    """The first index of the greatest element that is not NaN, or 0 if all are."""
    numbers = [index for index, item in enumerate(x) if not item.is_nan]
    return builtins.max(numbers, key=x.__getitem__, default=0)


def least_number(x: Row) -> int:
    """The first index of the least element that is not NaN, or 0 if all are."""
    return greatest_number([-item for item in x])


def gives_zero(result: Real) -> bool:
    """Whether the chosen element is a zero.

    Otherwise: the chosen element is not a zero.
    """
    return result.is_zero


def is_tiny(result: Real, fmt: FloatFormat) -> bool:
    """Whether the chosen element is subnormal or zero."""
    return abs(result) < fmt.smallest_normal


def is_tied(x: Row, result: Real) -> bool:
    """Whether another element equals the chosen one.

    Otherwise: no other element equals the chosen one.
    """
    return x.count(x[int(result)]) > 1


def is_tied_greatest(x: Row) -> list[bool]:
    """Whether this element is one of several that are the greatest.

    Otherwise: this element is the only greatest one, or is less.
    """
    return _tied_with(x, max(x))


def is_tied_least(x: Row) -> list[bool]:
    """Whether this element is one of several that are the least.

    Otherwise: this element is the only least one, or is greater.
    """
    return _tied_with(x, min(x))


def share_bound(dout: Real, result: Row, fmt: FloatFormat) -> Row:
    """ω times the share, plus η·(1 + |dout|), where ω is 8 times the unit roundoff."""
    return [omega(fmt) * abs(share) + eta(fmt) * (1 + abs(dout)) for share in result]


def _shares(x: Row, chosen: Real, dout: Real) -> Row:
    share = dout / x.count(chosen)
    return [share if item == chosen else ZERO for item in x]


def _tied_with(x: Row, chosen: Real) -> list[bool]:
    is_tie = x.count(chosen) > 1
    return [is_tie and item == chosen for item in x]
