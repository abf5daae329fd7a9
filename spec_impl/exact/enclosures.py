"""Bounds on an irrational number, from python-flint's balls. Each is a midpoint with a rigorous radius."""

from collections.abc import Callable
from typing import Any

from flint import arb, ctx

# Bits. The last one resolves a difference as small as the square of float64's whole range.
PRECISIONS = (96, 192, 384, 768, 1536, 4352)

Ratio = tuple[int, int]  # a signed numerator, and a denominator


class UnsettledError(ArithmeticError):
    """No precision answers a question about an irrational number, such as whether √2·√2 is less than 2."""


class Formula:
    """An operation of `arb` on ratios and other formulas. It is kept, so that it can be done again more precisely."""

    __slots__ = ("_arguments", "_ball", "_bits", "_operation")

    def __init__(self, operation: Callable[..., Any], arguments: list["Formula | Ratio"]) -> None:
        self._operation, self._arguments, self._bits = operation, arguments, 0
        self._ball: Any = None

    def ball(self, bits: int) -> Any:
        """The value, computed with at least this many bits. Cancellation leaves fewer of them right."""
        if self._bits < bits:
            saved, ctx.prec = ctx.prec, bits
            try:
                self._compute(bits)
            finally:
                ctx.prec = saved
        return self._ball

    def _compute(self, bits: int) -> None:
        # The sum of a long row is too deep a formula for recursion.
        pending = [self]
        while pending:
            formula, balls = pending[-1], []
            for argument in formula._arguments:
                if isinstance(argument, tuple):
                    balls.append(arb(argument[0]) if argument[1] == 1 else arb(argument[0]) / argument[1])
                elif argument._bits < bits:
                    pending.append(argument)
                else:
                    balls.append(argument._ball)
            if pending[-1] is formula:
                pending.pop()
                if formula._bits < bits:
                    formula._ball, formula._bits = formula._operation(*balls), bits


def ends(ball: Any, bits: int) -> tuple[tuple[int, int], tuple[int, int]]:
    """A finite ball's lower and upper ends, each as (m, e) for m·2^e."""
    saved, ctx.prec = ctx.prec, bits
    (low, low_exponent), (high, high_exponent) = ball.lower().man_exp(), ball.upper().man_exp()
    ctx.prec = saved
    return (int(low), int(low_exponent)), (int(high), int(high_exponent))
