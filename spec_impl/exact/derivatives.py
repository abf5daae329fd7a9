"""A formula's gradient, from the formula itself.

The formula runs on numbers that record each step and its slope, and the chain rule then runs backwards through the
record. One pass gives the gradient for a whole row, where dual numbers would take a pass for each element.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from flint import arb

from spec_impl.exact.complex import Complex, Exact
from spec_impl.exact.numbers import NAN, ONE, PYTHON_REALS, ZERO, Ball, Number, Real

Source = tuple["Tracked", Real]  # a number that a step used, and the step's slope with respect to it


class Tracked(Real):
    """A number that depends on the operand whose gradient is wanted."""

    __slots__ = ("gradient", "sources", "steps", "value")

    def __init__(self, value: Real, sources: Sequence[Source], steps: list[Tracked]) -> None:
        self.value, self.sources, self.steps = value, sources, steps
        self.gradient: Real | None = None  # None until a path to the result is found, since 0·∞ would be NaN
        steps.append(self)

    def then(self, value: Real, slope: Real) -> Tracked:
        """The result of a function of this number alone."""
        return Tracked(value, [(self, slope)], self.steps)

    @property
    def is_nan(self) -> bool:
        return self.value.is_nan

    @property
    def is_infinite(self) -> bool:
        return self.value.is_infinite

    @property
    def is_finite(self) -> bool:
        return self.value.is_finite

    @property
    def is_zero(self) -> bool:
        return self.value.is_zero

    @property
    def negative(self) -> bool:  # type: ignore[override]
        return self.value.negative

    def roundings(self, rank_of: Callable[[Real], int]) -> tuple[int, int]:
        return self.value.roundings(rank_of)

    def compare(self, other: Number) -> int | None:
        return self.value.compare(untracked(other))

    def floor(self) -> Real:
        return self.value.floor()

    def with_sign(self, negative: bool) -> Real:
        return self if self.negative == negative else -self

    def sqrt(self) -> Real:
        root = self.value.sqrt()
        return self.then(root, ONE / abs(root * 2))

    def __neg__(self) -> Real:
        return self.then(-self.value, -ONE)

    def __abs__(self) -> Real:
        return abs(self.value) if self.is_zero else self.with_sign(False)

    def __add__(self, other: Number) -> Real:
        return step(self, other, lambda x, y: x + y, lambda *_: ONE, lambda *_: ONE)

    def __mul__(self, other: Number) -> Real:
        return step(self, other, lambda x, y: x * y, lambda x, y, _: y, lambda x, y, _: x)

    def __truediv__(self, other: Number) -> Real:
        return _quotient(self, other)

    def __pow__(self, other: Number) -> Real:
        return _power(self, other)

    def __radd__(self, other: Number) -> Real:
        return self + other

    def __rmul__(self, other: Number) -> Real:
        return self * other

    def __rtruediv__(self, other: Number) -> Real:
        return _quotient(other, self)

    def __rpow__(self, other: Number) -> Real:
        return _power(other, self)

    def __int__(self) -> int:
        return int(self.value)

    def __float__(self) -> float:
        return float(self.value)

    def __repr__(self) -> str:
        return repr(self.value)


def untracked(number: Number) -> Real:
    return number.value if isinstance(number, Tracked) else Real.of(number)


def step(x: Number, y: Number, function: Callable[[Real, Real], Real], *slopes: Callable[..., Real]) -> Real:
    """A function of two numbers. Its slope with respect to each is given both, and the result."""
    if not (isinstance(x, (Real, *PYTHON_REALS)) and isinstance(y, (Real, *PYTHON_REALS))):
        return NotImplemented
    left, right = untracked(x), untracked(y)
    result = function(left, right)
    sources = [
        (operand, slope(left, right, result))
        for operand, slope in zip((x, y), slopes, strict=True)
        if isinstance(operand, Tracked)
    ]
    return Tracked(result, sources, sources[0][0].steps) if sources else result


def gradient(
    formula: Callable[[list[Exact]], Sequence[Exact]], x: Sequence[Exact], dout: Sequence[Exact]
) -> list[Exact]:
    """The gradient for each of `x`, given the upstream one for each of the formula's results.

    For complex numbers it follows torch: each part's gradient is that of the sum of all the parts of the results,
    each times the same part of `dout`.
    """
    steps: list[Tracked] = []
    leaves = [[Tracked(part, (), steps) for part in value.parts] for value in x]
    results = formula(list(map(_from_parts, leaves)))
    for result, upstream in zip(results, dout, strict=True):
        for part, weight in zip(result.parts, upstream.parts, strict=False):
            if isinstance(part, Tracked):
                _accumulate(part, weight)
    while steps:  # emptying the list also breaks the cycle between it and its numbers
        number = steps.pop()
        if number.gradient is not None:
            for source, slope in number.sources:
                _accumulate(source, number.gradient if slope is ONE else number.gradient * slope)
    return [_from_parts([ZERO if leaf.gradient is None else leaf.gradient for leaf in parts]) for parts in leaves]


def _accumulate(number: Tracked, share: Real) -> None:
    number.gradient = share if number.gradient is None else number.gradient + share


def _from_parts(parts: Sequence[Any]) -> Exact:
    return Complex(*parts) if len(parts) == 2 else parts[0]


def _quotient(x: Number, y: Number) -> Real:
    return step(x, y, lambda x, y: x / y, lambda x, y, _: ONE / y, lambda x, y, quotient: -quotient / y)


def _power(x: Number, y: Number) -> Real:
    return step(x, y, lambda x, y: x**y, lambda x, y, _: y * x ** (y - 1) if y else ZERO, _slope_for_exponent)


def _slope_for_exponent(base: Real, exponent: Real, power: Real) -> Real:
    if base.is_zero or base == 1:
        return ZERO
    if not base > 0:
        return NAN
    return power * (Ball(arb.log, base) if base.is_finite else base)
