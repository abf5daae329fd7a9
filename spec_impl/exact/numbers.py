"""Real numbers that never round, with IEEE 754's signed zeros, infinities and NaN."""

from __future__ import annotations

import math
import operator
from collections.abc import Callable, Iterator
from contextvars import ContextVar
from fractions import Fraction
from typing import Any

from flint import arb

from spec_impl.exact.enclosures import PRECISIONS, Formula, UnsettledError, ends
from spec_impl.exact.ratios import lower_bound, over_one_bottom, rational_power, rational_root

PYTHON_REALS = (int, float, Fraction)
IN_REFERENCE = ContextVar("in_reference", default=False)  # while a reference runs, and so must not round


class Real:
    """The number ±top/bottom. Infinity is 1/0 and NaN is 0/0, so most special cases follow from the arithmetic.

    The ratio is not reduced: operands are short, and a gcd would cost more than the operation. Two subclasses hold
    something else than a ratio: `Ball`, for an irrational number, and `Tracked`, while a gradient is derived.
    """

    __slots__ = ("bottom", "negative", "top")

    def __init__(self, top: int, bottom: int = 1, negative: bool = False) -> None:
        self.top, self.bottom, self.negative = top, bottom, negative

    @staticmethod
    def of(value: Number) -> Real:
        if isinstance(value, Real):
            return value
        if isinstance(value, int):
            return Real(abs(value), 1, value < 0)
        if isinstance(value, float) and not (math.isfinite(value) and value):
            return Real(int(math.isinf(value)), int(value == 0), math.copysign(1, value) < 0)
        top, bottom = value.as_integer_ratio()
        return Real(abs(top), bottom, top < 0)

    @property
    def is_nan(self) -> bool:
        return not self.bottom and not self.top

    @property
    def is_infinite(self) -> bool:
        return not self.bottom and bool(self.top)

    @property
    def is_finite(self) -> bool:
        return bool(self.bottom)

    @property
    def is_zero(self) -> bool:
        return not self.top and bool(self.bottom)

    @property
    def parts(self) -> tuple[Real]:
        return (self,)

    def roundings(self, rank_of: Callable[[Real], int]) -> tuple[int, int]:
        """The least and the greatest result of a rounding function that may be right. For a ratio they are one."""
        rank = rank_of(self)
        return rank, rank

    def estimate(self) -> float:
        """The nearest float64, or one beside it. It is NaN if that would take long to find."""
        try:
            return -(self.top / self.bottom) if self.negative else self.top / self.bottom
        except (OverflowError, ZeroDivisionError):
            return math.nan

    def rest(self, estimate: float) -> float:
        """What a finite estimate lacks. The two together are right to 70 bits, unless this underflows."""
        top, bottom = estimate.as_integer_ratio()
        return ((-self.top if self.negative else self.top) * bottom - top * self.bottom) / (self.bottom * bottom)

    def with_sign(self, negative: bool) -> Real:
        return Real(self.top, self.bottom, negative)

    def conjugate(self) -> Real:
        return self

    def floor(self) -> Real:
        if self.bottom <= 1:
            return self
        whole, rest = divmod(self.top, self.bottom)
        return Real(whole + bool(rest and self.negative), 1, self.negative)

    def sqrt(self) -> Real:
        if self.negative and self.top:
            return NAN
        if not (self.top and self.bottom):
            return self
        root = rational_root(self.top, self.bottom)
        return Ball(arb.sqrt, self) if root is None else Real(root, self.bottom)

    def over_root(self, square: Real) -> Real:
        """This over √square. It stays a ratio in more cases than a division by the root would."""
        return (self * self / square).sqrt().with_sign(self.negative)

    def __neg__(self) -> Real:
        return Real(self.top, self.bottom, not self.negative)

    def __pos__(self) -> Real:
        return self

    def __abs__(self) -> Real:
        return Real(self.top, self.bottom)

    # Beside an instance of a subclass, Python calls that one's reflected method. So these meet only ratios.

    def __mul__(self, other: Number) -> Real:
        if not isinstance(other, Real):
            return self * Real.of(other) if isinstance(other, PYTHON_REALS) else NotImplemented
        return Real(self.top * other.top, self.bottom * other.bottom, self.negative != other.negative)

    def __truediv__(self, other: Number) -> Real:
        if not isinstance(other, Real):
            return self / Real.of(other) if isinstance(other, PYTHON_REALS) else NotImplemented
        return Real(self.top * other.bottom, self.bottom * other.top, self.negative != other.negative)

    def __add__(self, other: Number) -> Real:
        if not isinstance(other, Real):
            return self + Real.of(other) if isinstance(other, PYTHON_REALS) else NotImplemented
        if not (self.bottom and other.bottom):
            if self.is_finite or other.is_finite:
                return other if self.is_finite else self
            return self if self == other else NAN
        left, right, bottom = self.top, other.top, self.bottom
        if bottom != other.bottom:
            left, right, bottom = over_one_bottom(left, bottom, right, other.bottom)
        top = (-left if self.negative else left) + (-right if other.negative else right)
        return Real(abs(top), bottom, top < 0 or (self.negative and other.negative))

    def __sub__(self, other: Number) -> Real:
        return self + -Real.of(other) if isinstance(other, _REALS) else NotImplemented

    def __floordiv__(self, other: Number) -> Real:
        return (self / other).floor()

    def __mod__(self, other: Number) -> Real:
        return self - self // other * other

    def __pow__(self, other: Number) -> Real:
        return _power(self, Real.of(other)) if isinstance(other, PYTHON_REALS) or _is_plain(other) else NotImplemented

    def __radd__(self, other: Number) -> Real:
        return self + other

    def __rmul__(self, other: Number) -> Real:
        return self * other

    def __rsub__(self, other: Number) -> Real:
        return -self + other

    def __rtruediv__(self, other: Number) -> Real:
        return Real.of(other) / self if isinstance(other, PYTHON_REALS) else NotImplemented

    def __rfloordiv__(self, other: Number) -> Real:
        return (other / self).floor()

    def __rmod__(self, other: Number) -> Real:
        return other - other // self * self

    def __rpow__(self, other: Number) -> Real:
        return Real.of(other) ** self if isinstance(other, PYTHON_REALS) else NotImplemented

    def __eq__(self, other: object) -> bool:
        return self.compare(other) == 0 if isinstance(other, _REALS) else NotImplemented

    def __lt__(self, other: Number) -> bool:
        return self.compare(other) == -1

    def __gt__(self, other: Number) -> bool:
        return self.compare(other) == 1

    def __le__(self, other: Number) -> bool:
        return self.compare(other) in (-1, 0)

    def __ge__(self, other: Number) -> bool:
        return self.compare(other) in (0, 1)

    def compare(self, other: Number) -> int | None:
        """−1, 0 or 1 as this is less than, equal to or greater than `other`, and None beside a NaN."""
        if type(other) is not Real:
            if isinstance(other, Real):
                order = other.compare(self)
                return None if order is None else -order
            other = Real.of(other)
        if not (self.bottom and other.bottom):
            if self.is_nan or other.is_nan:
                return None
            if self.bottom == other.bottom:
                return other.negative - self.negative
        left, right = self.top * other.bottom, other.top * self.bottom
        difference = (-left if self.negative else left) - (-right if other.negative else right)
        return (difference > 0) - (difference < 0)

    def __bool__(self) -> bool:
        return not self.is_zero

    # Unlike Python's, these four keep infinities, NaN and the sign of a zero.

    def __floor__(self) -> Real:
        return self.floor()

    def __ceil__(self) -> Real:
        return -(-self).floor()

    def __trunc__(self) -> Real:
        return abs(self).floor().with_sign(self.negative)

    def __round__(self) -> Real:
        """The nearest integer. A tie goes to the even one."""
        if not self.is_finite:
            return self.floor()
        raised = abs(self) + HALF
        nearest = raised.floor()
        is_odd_tie = nearest.top % 2 and nearest == raised
        return Real(nearest.top - 1 if is_odd_tie else nearest.top, 1, self.negative)

    def __int__(self) -> int:
        whole = self.top // self.bottom
        return -whole if self.negative else whole

    def __float__(self) -> float:
        _refuse_inside_a_reference()
        magnitude = self.top / self.bottom if self.bottom else math.inf if self.top else math.nan
        return math.copysign(magnitude, -1 if self.negative else 1)

    def __repr__(self) -> str:
        magnitude = Fraction(self.top, self.bottom) if self.bottom else "inf" if self.top else "nan"
        return f"-{magnitude}" if self.negative else str(magnitude)


class Ball(Real):
    """A finite number that an irrational step has made. Each question computes it as precisely as the answer needs.

    Cancellation can make it rational again, as in √2·√2 − 2, and no precision shows that. Such a number still rounds,
    but to either side of an exact tie or zero, and comparing it with its own value raises `UnsettledError`.
    """

    __slots__ = ("formula",)

    def __init__(self, operation: Callable[..., Any], *arguments: Real) -> None:
        """`operation` takes and gives python-flint's balls. The arguments are finite."""
        self.formula: Formula = Formula(
            operation,
            [
                item.formula if isinstance(item, Ball) else (-item.top if item.negative else item.top, item.bottom)
                for item in arguments
            ],
        )

    is_nan = is_infinite = False
    is_finite = True

    @property
    def is_zero(self) -> bool:
        return self.compare(ZERO) == 0

    @property
    def negative(self) -> bool:  # type: ignore[override]
        return self.compare(ZERO) == -1

    def enclosures(self) -> Iterator[tuple[Real, Real]]:
        """Ever closer pairs of ratios, between which the number lies."""
        for bits in PRECISIONS:
            if (ball := self.formula.ball(bits)).is_finite():
                low, high = ends(ball, bits)
                yield Real(*lower_bound(*low)), -Real(*lower_bound(-high[0], high[1]))

    def roundings(self, rank_of: Callable[[Real], int]) -> tuple[int, int]:
        distance = None
        for low, high in self.enclosures():
            least, greatest = rank_of(low), rank_of(high)
            if not (distance := greatest - least):
                break
        if distance not in (0, 1):
            raise UnsettledError(f"its value is still uncertain at {PRECISIONS[-1]:,} bits")
        return least, greatest

    def estimate(self) -> float:
        for bits in PRECISIONS[:-1]:
            if (ball := self.formula.ball(bits)).rel_accuracy_bits() > 72:
                return float(ball)
        return math.nan

    def rest(self, estimate: float) -> float:
        return float(self.formula.ball(PRECISIONS[0]) - estimate)

    def compare(self, other: Number) -> int | None:
        other = Real.of(other)
        if not _is_plain(other):
            order = other.compare(self)
            return None if order is None else -order
        if not other.is_finite:
            return ZERO.compare(other)
        if other is self:
            return 0
        this, that = self.estimate(), other.estimate()
        if abs(this - that) > 1e-12 * (abs(this) + abs(that)) + 1e-300:  # which is false beside ∞ or NaN
            return 1 if this > that else -1
        difference = self if _is_exact_zero(other) else Ball(operator.sub, self, other)
        if (sign := difference._sign()) is None:
            raise UnsettledError(f"two numbers that it compares still cannot be told apart at {PRECISIONS[-1]:,} bits")
        return sign

    def with_sign(self, negative: bool) -> Real:
        return -abs(self) if negative else abs(self)

    def floor(self) -> Real:
        for low, high in self.enclosures():
            if low.floor() == high.floor():
                return high.floor()
        raise UnsettledError(f"a number that it floors still cannot be told from an integer at {PRECISIONS[-1]:,} bits")

    def sqrt(self) -> Real:
        return NAN if self.negative else Ball(arb.sqrt, self)

    def __neg__(self) -> Real:
        return Ball(operator.neg, self)

    def __abs__(self) -> Real:
        return Ball(abs, self)

    def __add__(self, other: Number) -> Real:
        if (term := _as_plain(other)) is None:
            return NotImplemented
        if not term.is_finite:
            return term
        return self if _is_exact_zero(term) else Ball(operator.add, self, term)

    def __mul__(self, other: Number) -> Real:
        if (factor := _as_plain(other)) is None:
            return NotImplemented
        if not factor.is_finite:
            return factor * (self.compare(ZERO) or 0)
        if _is_exact_zero(factor) and (sign := self._sign()):
            return factor * sign
        return Ball(operator.mul, self, factor)

    def __truediv__(self, other: Number) -> Real:
        if (divisor := _as_plain(other)) is None:
            return NotImplemented
        return Ball(operator.truediv, self, divisor) if isinstance(divisor, Ball) else self * (ONE / divisor)

    def __radd__(self, other: Number) -> Real:
        return self + other

    def __rmul__(self, other: Number) -> Real:
        return self * other

    def __rtruediv__(self, other: Number) -> Real:
        if (dividend := _as_plain(other)) is None:
            return NotImplemented
        if not dividend.is_finite or _is_exact_zero(dividend):
            return dividend / (self.compare(ZERO) or 0)
        return Ball(operator.truediv, dividend, self)

    def __int__(self) -> int:
        whole = self.__trunc__()
        return -whole.top if whole.negative else whole.top

    def __float__(self) -> float:
        _refuse_inside_a_reference()
        for bits in PRECISIONS:
            if (ball := self.formula.ball(bits)).rel_accuracy_bits() > 80:
                return float(ball)
        return 0.0 if ball.contains(0) and ball.is_finite() else float(ball)

    def __repr__(self) -> str:
        return self.digits(20)

    def digits(self, count: int) -> str:
        """`≈`, and the number rounded to at most `count` decimal digits."""
        for bits in PRECISIONS:
            if (ball := self.formula.ball(bits)).rel_accuracy_bits() > 4 * count:
                return f"≈{ball.str(count, radius=False)}"
        return "≈0" if ball.is_finite() and ball.contains(0) else f"≈{ball.str(count)}"

    def _sign(self) -> int | None:
        for bits in PRECISIONS:
            ball = self.formula.ball(bits)
            if ball > 0 or ball < 0 or ball.is_zero():
                return int(ball > 0) - int(ball < 0)
        return None


Number = Real | int | float | Fraction
_REALS = (Real, *PYTHON_REALS)

ZERO, HALF, ONE, INFINITY, NAN = Real(0), Real(1, 2), Real(1), Real(1, 0), Real(0, 0)


def power_of_two(exponent: int) -> Real:
    return Real(1 << exponent) if exponent >= 0 else Real(1, 1 << -exponent)


def _is_plain(value: object) -> bool:
    """Whether it is a ratio or a ball. Anything else is left to its own methods."""
    return type(value) is Real or type(value) is Ball


def _as_plain(value: Any) -> Real | None:
    return Real.of(value) if _is_plain(value) or isinstance(value, PYTHON_REALS) else None


def _is_exact_zero(value: Real) -> bool:
    return type(value) is Real and value.is_zero


def _refuse_inside_a_reference() -> None:
    if IN_REFERENCE.get():
        raise TypeError("an exact number would be rounded to a Python float; use the functions of spec_impl.exact")


def _power(base: Real, exponent: Real) -> Real:
    """With the special cases of C's `pow`."""
    if _is_exact_zero(exponent) or (type(base) is Real and base == 1):
        return ONE
    if base.is_nan or exponent.is_nan:
        return NAN
    if exponent.is_infinite:
        return ONE if abs(base) == 1 else INFINITY if (abs(base) > 1) != exponent.negative else ZERO
    is_whole = type(exponent) is Real and exponent.top % exponent.bottom == 0
    if type(base) is Ball and is_whole:  # which needs no sign
        return Ball(operator.pow, base, Real.of(int(exponent)))
    if base.is_infinite or base.is_zero:
        magnitude = INFINITY if base.is_infinite != exponent.negative else ZERO
    elif base.negative and not is_whole:
        return NAN
    else:
        magnitude = _rational_power(abs(base), exponent) or Ball(operator.pow, abs(base), exponent)
    return -magnitude if base.negative and is_whole and int(exponent) % 2 else magnitude


def _rational_power(base: Real, exponent: Real) -> Real | None:
    """A positive base's power, if that is a ratio of moderate length."""
    if type(base) is not Real or type(exponent) is not Real:
        return None
    if not (ratio := rational_power(Fraction(base.top, base.bottom), Fraction(exponent.top, exponent.bottom))):
        return None
    return ONE / Real(*ratio) if exponent.negative else Real(*ratio)
