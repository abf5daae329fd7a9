"""The six comparisons. Each is exact: integers are compared as integers, and nothing is subtracted."""

from spec_impl.kernels.dtypes import BOOL, FLOATS, INTEGERS, NUMBERS, arithmetic_dtype
from spec_impl.kernels.frontend.decorator import elementwise
from spec_impl.kernels.trace.convert import convert
from spec_impl.kernels.trace.value import Complex, SameKind, Value


@elementwise(BOOL + NUMBERS)
def equal(x: SameKind, y: SameKind) -> Value:
    """Whether x = y, element by element. The two zeros are equal, and a NaN equals nothing, not even itself.

    Complex numbers are equal if both parts are. This is `torch.eq`, and not `torch.equal`, which returns one bool.
    """
    if isinstance(x, Complex):
        return (x.real == y.real) & (x.imag == y.imag)
    return _comparable(x) == _comparable(y)


@elementwise(BOOL + NUMBERS)
def not_equal(x: SameKind, y: SameKind) -> Value:
    """Whether x ≠ y: the opposite of `equal`, and so the only comparison that is true beside a NaN."""
    return ~equal(x, y)


@elementwise(INTEGERS + FLOATS)
def less(x: Value, y: Value) -> Value:
    """Whether x < y. It is false if either is a NaN, and −0 is not less than +0."""
    return _comparable(x) < _comparable(y)


@elementwise(INTEGERS + FLOATS)
def less_equal(x: Value, y: Value) -> Value:
    """Whether x ≤ y. It is false if either is a NaN, so it is not the opposite of `greater`."""
    return _comparable(x) <= _comparable(y)


@elementwise(INTEGERS + FLOATS)
def greater(x: Value, y: Value) -> Value:
    """Whether x > y. It is false if either is a NaN, and +0 is not greater than −0."""
    return less(y, x)


@elementwise(INTEGERS + FLOATS)
def greater_equal(x: Value, y: Value) -> Value:
    """Whether x ≥ y. It is false if either is a NaN, so it is not the opposite of `less`."""
    return less_equal(y, x)


def _comparable(x: Value) -> Value:
    """The same number in a dtype that has comparison instructions."""
    return convert(x, arithmetic_dtype(x.dtype))
