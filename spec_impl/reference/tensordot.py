"""RFC 5: tensordot, and the bound on any sum. A contraction's function takes shapes, and names their axes."""

from collections.abc import Iterable, Sequence
from functools import cache
from string import ascii_lowercase, ascii_uppercase

from spec_impl.exact.numbers import Ball
from spec_impl.formats import FLOAT32, ONE, ZERO, Exact, FloatFormat, Real

Axes = int | Sequence[Sequence[int]]


def tensordot(x: Sequence[int], y: Sequence[int], axes: Axes = 2) -> str:
    """The sum of the products of x and y over the paired axes.

    This takes their shapes, and gives the subscripts of that sum as einsum's.
    """
    left, right = list(ascii_lowercase[: len(x)]), list(ascii_uppercase[: len(y)])
    for x_axis, y_axis in zip(*paired_axes(axes, len(x), len(y)), strict=True):
        right[y_axis] = left[x_axis]
    kept = [letter for letter in left + right if letter not in left or letter not in right]
    return f"{''.join(left)},{''.join(right)}->{''.join(kept)}"


def paired_axes(axes: Axes, x_rank: int, y_rank: int) -> tuple[list[int], list[int]]:
    if isinstance(axes, int):
        return list(range(x_rank - axes, x_rank)), list(range(axes))
    return [axis % x_rank for axis in axes[0]], [axis % y_rank for axis in axes[1]]


def total(terms: Iterable[Exact]) -> Exact:
    return sum(terms, ZERO)


def summation_bound(count: int, magnitude: Real, fmt: FloatFormat, is_complex: bool, flushes: bool) -> Real:
    """How far a sum of `count` products, whose moduli add up to `magnitude`, may be from the exact sum."""
    underflow = fmt.smallest_normal * 2 if flushes else fmt.smallest_subnormal
    return _growth(count * (3 if is_complex else 1), fmt) * magnitude + underflow * count * (4 if is_complex else 1)


@cache
def _growth(roundings: int, fmt: FloatFormat) -> Real:
    # Tensor cores add 16-bit products in float32, but truncate.
    inner, last = (2 * FLOAT32.unit_roundoff, fmt.unit_roundoff) if fmt.bits == 16 else (fmt.unit_roundoff, ZERO)
    step = ONE + inner
    if roundings <= 1024:
        return Real(step.top**roundings, step.bottom**roundings) * (ONE + last) - 1
    # The exact power has thousands of digits. This is above it by far less than any float can show.
    _, above = next(Ball(pow, step, Real(roundings)).enclosures())
    return above * (ONE + last) - 1
