"""RFC 4: floor_divide and remainder."""

from spec_impl.formats import FLOAT32, NAN, ZERO, FloatFormat, Real


def floor_divide(x: Real, y: Real) -> Real:
    return (x / y).floor()


def remainder(x: Real, y: Real) -> Real:
    if not x.is_finite or y.is_nan or y.is_zero:
        return NAN
    if y.is_infinite:
        return x.with_sign(y.negative) if x.is_zero or x.negative == y.negative else y
    return (x - floor_divide(x, y) * y).with_sign(y.negative)


def remainder_grad_x(dout: Real) -> Real:
    """Also where the remainder is 0, and jumps."""
    return dout


def remainder_grad_y(x: Real, y: Real, dout: Real, fmt: FloatFormat) -> Real:
    return -dout * fmt.nearest(floor_divide(x, y))


def small_quotient(x: Real, y: Real, fmt: FloatFormat) -> bool:
    q = x / y
    return abs(q) < 2 ** (50 if fmt.bits == 64 else 21) and fmt.nearest(floor := q.floor()) == floor


def floor_rounded_down(x: Real, y: Real, fmt: FloatFormat) -> Real:
    return fmt.nearest(floor_divide(x, y), "down")


def floor_of_rounded_quotient(x: Real, y: Real, fmt: FloatFormat) -> list[Real]:
    return [working.nearest(x / y).floor() for working in ([fmt, FLOAT32] if fmt.bits == 16 else [fmt])]


def divides(x: Real, y: Real) -> bool:
    q = x / y
    return x.is_zero or (y.is_finite and q.is_finite and q.floor() == q)


def meets_subnormal(x: Real, y: Real, fmt: FloatFormat) -> bool:
    fmod = remainder(abs(x), abs(y))
    return any(ZERO < abs(value) < fmt.smallest_normal for value in (x, y, x / y, fmod, remainder(x, y)))


def permitted_slopes(x: Real, y: Real, dout: Real, fmt: FloatFormat) -> list[Real]:
    # The floor is here unrounded too, so that the correctly rounded gradient is always accepted.
    floor = floor_divide(x, y)
    quotients = [floor, *floor_of_rounded_quotient(x, y, fmt)]
    if not small_quotient(x, y, fmt):
        # Within 2 ULP, or within 1.
        rank = fmt.round(floor)
        low, high = min(rank - 2, fmt.round(floor - 1, "up")), max(rank + 2, fmt.round(floor + 1, "down"))
        quotients += [k for k in map(fmt.decode, range(low, high + 1)) if not k.is_nan]
    return [-dout * k for k in quotients]
