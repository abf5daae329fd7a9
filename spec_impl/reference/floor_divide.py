"""RFC 4: floor_divide and remainder."""

from spec_impl.formats import FLOAT32, NAN, ZERO, FloatFormat, Real


def floor_divide(x: Real, y: Real) -> Real:
    """The floor of the exact quotient x/y, so it rounds toward −∞."""
    return (x / y).floor()


def remainder(x: Real, y: Real) -> Real:
    """x − floor(x/y)·y, which has the sign of y."""
    if not x.is_finite or y.is_nan or y.is_zero:
        return NAN
    if y.is_infinite:
        return x.with_sign(y.negative) if x.is_zero or x.negative == y.negative else y
    return (x - floor_divide(x, y) * y).with_sign(y.negative)


def remainder_grad_x(dout: Real) -> Real:
    """Also where the remainder is 0, and jumps."""
    return dout


def remainder_grad_y(x: Real, y: Real, dout: Real, fmt: FloatFormat) -> Real:
    return -dout * as_held(floor_divide(x, y), fmt)


def as_held(quotient: Real, fmt: FloatFormat) -> Real:
    """A whole quotient, rounded to the dtype unless that overflows: a small `dout` may bring it back into range."""
    return rounded if (rounded := fmt.nearest(quotient)).is_finite else quotient


def small_quotient(x: Real, y: Real, fmt: FloatFormat) -> bool:
    """Whether the dtype can hold floor(x / y) exactly, and |x / y| < 2²¹ (2⁵⁰ in float64).

    Otherwise: the dtype cannot hold floor(x / y) exactly, or |x / y| ≥ 2²¹ (2⁵⁰ in float64).
    """
    q = x / y
    return abs(q) < 2 ** (50 if fmt.bits == 64 else 21) and fmt.nearest(floor := q.floor()) == floor


def floor_rounded_down(x: Real, y: Real, fmt: FloatFormat) -> Real:
    """The exact floor(x / y) rounded toward −∞."""
    return fmt.nearest(floor_divide(x, y), "down")


def floor_of_dtype_quotient(x: Real, y: Real, fmt: FloatFormat) -> Real:
    """The floor of x / y after the division has rounded to the dtype."""
    return fmt.nearest(x / y).floor()


def floor_of_float32_quotient(x: Real, y: Real) -> Real:
    """The floor of x / y after the division has rounded to float32."""
    return FLOAT32.nearest(x / y).floor()


def floor_of_rounded_quotient(x: Real, y: Real, fmt: FloatFormat) -> list[Real]:
    """The floor of x / y after the division has rounded to the dtype or, for a 16-bit dtype, to float32."""
    in_dtype = floor_of_dtype_quotient(x, y, fmt)
    return [in_dtype, floor_of_float32_quotient(x, y)] if fmt.bits == 16 else [in_dtype]


def divides(x: Real, y: Real) -> bool:
    """Whether x is a whole multiple of y.

    Otherwise: x is not a whole multiple of y.
    Zero is a multiple of every y, and the only multiple of an infinite one.
    """
    q = x / y
    return x.is_zero or (y.is_finite and q.is_finite and q.floor() == q)


def meets_subnormal(x: Real, y: Real, fmt: FloatFormat) -> bool:
    """Whether x, y, x / y, fmod(x, y) or the remainder is subnormal."""
    fmod = remainder(abs(x), abs(y))
    return any(ZERO < abs(value) < fmt.smallest_normal for value in (x, y, x / y, fmod, remainder(x, y)))


def permitted_slopes(x: Real, y: Real, dout: Real, fmt: FloatFormat) -> list[Real]:
    """−dout·k, where k is floor(x / y) or any other result that floor_divide may give.

    That includes the results of its variants. The product is rounded once.
    """
    # The floor is here unrounded too, so that the correctly rounded gradient is always accepted.
    floor = floor_divide(x, y)
    quotients = [floor, *floor_of_rounded_quotient(x, y, fmt)]
    if not small_quotient(x, y, fmt):
        # Within 2 ULP, or within 1.
        rank = fmt.round(floor)
        low, high = min(rank - 2, fmt.round(floor - 1, "up")), max(rank + 2, fmt.round(floor + 1, "down"))
        quotients += [k for k in map(fmt.decode, range(low, high + 1)) if not k.is_nan]
    return [-dout * k for k in quotients]
