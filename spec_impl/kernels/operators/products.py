"""prod and cumulative_prod. A product of floats is carried with an exponent of its own, so it never leaves the range.

The carried significand is a float64 that goes where it will. Only when it nears a limit is some of it moved to the
exponent, so a product that stays in range has the bits of a plain one.
"""

import math
from collections.abc import Sequence
from functools import reduce

import torch
from torch import Tensor

from spec_impl.kernels.dtypes import FLOATS, INTEGERS
from spec_impl.kernels.frontend.axes import Axes, running_axis, several_axes, terms_and_dtype
from spec_impl.kernels.frontend.operands import Operand
from spec_impl.kernels.frontend.registry import export
from spec_impl.kernels.frontend.row_shortcut import Request, run_rows
from spec_impl.kernels.frontend.rows import row_kernel
from spec_impl.kernels.runtime.rows.launch import RowCall
from spec_impl.kernels.trace.arithmetic import Arithmetic, packed, parts_of_numbers, unpacked
from spec_impl.kernels.trace.convert import convert
from spec_impl.kernels.trace.floats import (
    absolute,
    is_exponent_within,
    is_finite,
    is_infinite,
    is_tiny,
    is_zero,
    with_sign,
)
from spec_impl.kernels.trace.primitives import fma, usually, usually_several, where
from spec_impl.kernels.trace.rows import Fold, Row, State, adding, computable, in_float64, part_by_part
from spec_impl.kernels.trace.unbounded import Unbounded
from spec_impl.kernels.trace.value import Complex, Value

_WRAPPING = part_by_part(Value.__mul__, [1])
_SMALL_FACTOR = 2.0**-27  # 32 of these, times a carried significand of 2^−128, do not underflow
_MODERATE = 2.0**200


def _times(earlier: State, later: State) -> State:
    """The product of two significands, each with an exponent or with none."""
    exponents = [*earlier[1:], *later[1:]]
    product = earlier[0] * later[0]
    return [product, reduce(Value.__add__, exponents)] if exponents else [product]


def _times_in_range(earlier: State, later: State) -> State:
    plain = _times(earlier, later)
    is_in_range = is_exponent_within(plain[0], 512)

    def rescaled() -> State:
        return (Unbounded.split(*earlier) * Unbounded.split(*later)).parts

    def unless_zero() -> State:
        return usually_several(is_in_range | is_zero(earlier[0]), lambda: plain, rescaled)

    return usually_several(is_in_range, lambda: plain, unless_zero)


def _product(x: Row) -> Unbounded:
    return Unbounded.split(*x.passes.reduce(Fold(_times_in_range, (1, 0)), [in_float64(x)]))


@row_kernel()
def _prod_grad(x: Row, dout: Value) -> Row:
    """The product of the other factors is that of all, divided by this one. Zeros and infinities are counted apart."""
    x = in_float64(x)
    # A NaN is counted as both, since it is their product.
    zeros = x.map(lambda x: convert(~(absolute(x) > 0), torch.int64), dtype=torch.int64)
    infinities = x.map(lambda x: convert(~is_finite(x), torch.int64), dtype=torch.int64)
    all_zeros, all_infinities = x.passes.reduce(adding(2), [zeros, infinities])
    has_zero = zeros.map(Value.__lt__, all_zeros, dtype=torch.bool)  # among the others
    has_infinity = infinities.map(Value.__lt__, all_infinities, dtype=torch.bool)

    regular = x.map(lambda x: where(is_finite(x) & ~is_zero(x), x, with_sign(x.constant(1), x)))
    whole = _product(regular) * Unbounded.split(convert(dout, torch.float64))

    def gradient(own: Value, whole: Unbounded, has_zero: Value, has_infinity: Value) -> Unbounded:
        others = whole / Unbounded.split(own)
        others = others.times(0).chosen(has_zero, others)
        return others.times(math.inf).chosen(has_infinity, others)

    return regular.map(gradient, whole, has_zero, has_infinity)


@row_kernel(_prod_grad)
def _prod(x: Row) -> Value | Unbounded:
    return _product(x) if x.dtype.is_floating_point else x.passes.reduce(_WRAPPING, [x])[0]


def _recentred(state: State) -> State:
    return usually_several(is_exponent_within(state[0], 128), lambda: state, lambda: Unbounded.split(*state).parts)


def _factors(x: Row) -> list[Row]:
    """The factors' significands and, in the second attempt, their exponents."""
    if not x.passes.is_retry:
        return [in_float64(x)]
    return parts_of_numbers(in_float64(x).map(lambda x: Unbounded.split(x).normalised()))  # twice, for a subnormal


def _before(factors: list[Row]) -> Sequence[Row]:
    """The significands and the exponents of the products of the factors before each one."""
    return factors[0].passes.scan(Fold(_times, (1, 0), tidy=_recentred), factors, backwards=False)


def _unless_small(results: Row, x: Row) -> Row:
    """The first attempt multiplies neighbouring factors as plain floats, so a small one needs the second."""
    if x.passes.is_retry:
        return results
    x.passes.may_retry = True
    return results.map(lambda result, x: where(is_tiny(x, _SMALL_FACTOR), math.nan, result), computable(x))


def _as_float(x: Unbounded) -> Value:
    significand, exponent = x.parts
    return usually(exponent == 0, lambda: significand, lambda: x.normalised().rounded(torch.float64))


@row_kernel()
def _products_before(x: Row) -> Row:
    def stored(significand: Value, exponent: Value) -> Complex:
        """A significand that has an exponent is near 1, so it can take another factor."""
        x = Unbounded(significand, exponent)
        return packed(Unbounded(*usually_several(exponent == 0, lambda: x.parts, lambda: x.normalised().parts)))

    significands, exponents = _before(_factors(x))
    return _unless_small(significands, x).map(stored, exponents, dtype=torch.complex128)


def _weighted(factor: Unbounded, upstream: Unbounded) -> Unbounded:
    """Their product. In the second attempt, an upstream gradient of 0 stays 0 beside an infinite factor."""
    if factor.exponent is None:
        return factor * upstream
    return upstream.chosen(is_infinite(factor.significand) & is_zero(upstream.significand), factor * upstream)


def _compose(first: Sequence[Unbounded], second: Sequence[Unbounded]) -> list[Unbounded]:
    """Two maps t ↦ a·t + b as one. Each is given as a and b."""
    slope = second[0] * first[0]
    if slope.exponent is None:
        return [slope, Unbounded(fma(second[0].significand, first[1].significand, second[1].significand))]
    return [slope.normalised(), _weighted(second[0], first[1]) + second[1]]


@row_kernel()
def _cumulative_prod_grad(x: Row, before: Row, dout: Row) -> Row:
    """The gradient at i is before[i]·(dout[i] + x[i + 1]·(dout[i + 1] + x[i + 2]·(…))), by Horner's rule.

    While the factors and the brackets are all moderate or 0, what underflows inside the scan is too small to matter.
    """
    sums = Arithmetic(x)

    def moderate(x: Unbounded) -> Unbounded:
        return sums.doubted(x, lambda size: (size > _MODERATE) | is_tiny(size, 1 / _MODERATE))

    def gradient(before: Complex, bracket: Unbounded) -> Unbounded | Value:
        if sums.is_retry:
            return _weighted(unpacked(before).normalised(), bracket)
        return _as_float(unpacked(before).times(moderate(bracket).significand))

    x.passes.may_retry = True
    factors, upstream = sums.numbers(x), sums.numbers(dout)
    if x.dtype == torch.float64:
        factors = factors.map(moderate)
    maps = [factors, factors.map(_weighted, upstream)]
    _, later = sums.scan(Fold(_compose, (1, 0), is_commutative=False), maps, backwards=True)
    return before.map(gradient, upstream + later, dtype=torch.float64)


@row_kernel(lambda call, x, dout: _cumulative_prod_grad(call, x, _products_before(call, x), dout))
def _cumulative_prod(x: Row) -> Row:
    if not x.dtype.is_floating_point:
        return x.passes.scan(_WRAPPING, [x], backwards=False)[0] * x
    factors = _factors(x)
    significands, exponents = _before(factors)
    products = significands.map(lambda *parts: Unbounded(*_times(parts[:2], parts[2:])), exponents, *factors)
    return _unless_small(products.map(_as_float), x)


def _prod_request(x: Operand, axis: Axes, dtype: torch.dtype | None, keepdims: bool) -> Request:
    factors, dtype = terms_and_dtype("prod", x, dtype, INTEGERS + FLOATS)
    return Request(_prod, RowCall(dtype, several_axes("prod", axis, factors.dim())), factors, keepdims)


def _cumulative_request(x: Operand, axis: int | None, dtype: torch.dtype | None, include_initial: bool) -> Request:
    factors, dtype = terms_and_dtype("cumulative_prod", x, dtype, INTEGERS + FLOATS)
    axes = running_axis("cumulative_prod", axis, factors.dim())
    return Request(_cumulative_prod, RowCall(dtype, axes, initial=1.0 if include_initial else None), factors)


@export
def prod(x: Operand, /, *, axis: Axes = None, dtype: torch.dtype | None = None, keepdims: bool = False) -> Tensor:
    """Multiply x along one axis, several, or by default all. A product of no factors is 1.

    `dtype` is as for `sum`. Integers wrap, and floats are multiplied in float64, with no limit on the exponent. The
    gradient is `dout` times the product of the other factors, at a zero too.
    """
    return run_rows(_prod_request, x, axis, dtype, keepdims)


@export
def cumulative_prod(
    x: Operand, /, *, axis: int | None = None, dtype: torch.dtype | None = None, include_initial: bool = False
) -> Tensor:
    """The running products of x along an axis, which may be left out if x has only one.

    `dtype` is as for `sum`. A running product of floats is carried in float64, and each result is rounded from that.
    With `include_initial` the products start with 1, so the axis grows by one.
    """
    return run_rows(_cumulative_request, x, axis, dtype, include_initial)
