"""What a large contraction accepts, computed in machine arithmetic, since the reference takes microseconds a product.

Integers are exact. A float's range is widened by the estimate's own error, so it holds all that the reference accepts.
"""

from collections.abc import Mapping
from math import expm1, log1p, prod
from typing import Any

import numpy as np
from numpy.typing import NDArray

from spec_impl.calls import Call
from spec_impl.formats import FLOAT32, FLOAT64, Accepted, FloatFormat, Format, Ranks
from spec_impl.oracle.contractions import Contraction, accepted_for_contraction, contraction_of
from spec_impl.spec.model import RESULT
from spec_impl.spec.signature import Signature

Numbers = NDArray[Any]

_FEW_PRODUCTS = 16  # which the reference judges, so that a short counterexample shows the bound itself
_ORDINARY = 2.0**12  # Between this and its reciprocal no operand is subnormal, and no product leaves float32's range.


def as_numbers(fmt: Format, ranks: Ranks) -> Numbers:
    """Values as uint64, float64 or complex128, with no axis for the parts. Integers are kept modulo 2^64."""
    array = fmt.to_array(ranks)
    if not isinstance(fmt.part, FloatFormat):
        return array.astype(np.uint64)
    if fmt.name == "bfloat16":
        array = (array.astype(np.uint32) << 16).view(np.float32)
    return array.astype(np.complex128 if fmt.parts == 2 else np.float64)


def nearest_ranks(fmt: Format, numbers: Numbers) -> Ranks:
    """The reverse of `as_numbers`. Integers wrap, and a float that the format lacks becomes one of its neighbours."""
    if fmt.name != "bfloat16":
        with np.errstate(over="ignore"):
            return fmt.from_array(numbers.astype(fmt.name))
    bits = numbers.astype(np.float32).view(np.uint32)
    return fmt.from_array(((bits + np.uint32(1 << 15)) >> 16).astype(np.uint16))


def estimated_for_contraction(signature: Signature, call: Call, flushes: bool) -> Mapping[str, Accepted]:
    """It leaves to the reference a call that is tiny, or whose values may overflow or be subnormal."""
    contraction, fmt = contraction_of(signature, call), call.result
    assert contraction
    is_shared = call.operands["y"].passed == "again"
    if prod(contraction.sizes.values()) <= _FEW_PRODUCTS and not is_shared:
        return accepted_for_contraction(signature, call, flushes)
    numbers = {name: as_numbers(fmt, item.ranks) for name, item in call.operands.items()}
    if not isinstance(fmt.part, FloatFormat):
        return {RESULT: Accepted.exactly(fmt, nearest_ranks(fmt, _sums(contraction, numbers, RESULT))[:, None])}
    sizes, accepted = {name: np.abs(array) for name, array in numbers.items()}, {}
    if not all(((size == 0) | ((size >= 1 / _ORDINARY) & (size <= _ORDINARY))).all() for size in sizes.values()):
        return accepted_for_contraction(signature, call, flushes)
    for output, (_, shape) in call.outputs.items():
        # The gradient for an array that is given twice is the sum of both operands' gradients.
        shares = ["x", "y"] if is_shared and output != RESULT else [output]
        total, magnitude = (_added([_sums(contraction, each, name) for name in shares]) for each in (numbers, sizes))
        if 2 * magnitude.max(initial=0) > float(fmt.part.largest):
            return accepted_for_contraction(signature, call, flushes)
        count = len(shares) * prod(contraction.sizes.values()) // max(prod(shape), 1)
        accepted[output] = _within_bound(fmt, total, magnitude, count, flushes)
    return accepted


def _added(arrays: list[Numbers]) -> Numbers:
    return sum(arrays[1:], arrays[0])


def _sums(contraction: Contraction, numbers: Mapping[str, Numbers], output: str) -> Numbers:
    """An output of all the calls, flattened. A gradient contracts `dout` with the other operand's conjugate."""
    letters = {**contraction.letters, "dout": contraction.letters[RESULT]}
    labels = {letter: label for label, letter in enumerate(contraction.sizes, start=1)}
    names, kept = ["x", "y"], list(letters[RESULT])
    if output != RESULT:
        # An axis along which the operand was broadcast is summed over, like a contracted one.
        own = zip(letters[output], numbers[output].shape[1:], strict=True)
        names = ["dout", "y" if output == "x" else "x"]
        kept = [letter for letter, size in own if size == contraction.sizes[letter]]
    left, right = numbers[names[0]], numbers[names[1]] if output == RESULT else numbers[names[1]].conj()
    left_labels, right_labels, kept_labels = (
        [0, *(labels[letter] for letter in each)] for each in (letters[names[0]], letters[names[1]], kept)
    )
    is_large = prod(contraction.sizes.values()) > 2**14  # so that planning the work takes less time than it saves
    return np.asarray(np.einsum(left, left_labels, right, right_labels, kept_labels, optimize=is_large)).ravel()


def _within_bound(fmt: Format, total: Numbers, magnitude: Numbers, count: int, flushes: bool) -> Accepted:
    """RFC 5's summation bound, and the same again in float64 for the error in `total`."""
    part = fmt.part
    assert isinstance(part, FloatFormat)
    roundings = count * (3 if fmt.parts == 2 else 1)
    inner, last = (FLOAT32.unit_roundoff, part.unit_roundoff) if part.bits == 16 else (part.unit_roundoff, 0)
    growth = expm1(roundings * log1p(float(inner)) + log1p(float(last)))
    own_error = (roundings + 2) * float(FLOAT64.unit_roundoff)
    underflow = float(part.smallest_normal * 2 if flushes else part.smallest_subnormal)
    bound = magnitude * (growth * (1 + own_error) + own_error) + underflow * count * (4 if fmt.parts == 2 else 1)
    return within_distance(fmt, total, bound)


def within_distance(fmt: Format, numbers: Numbers, distances: Numbers) -> Accepted:
    """The floats whose parts are each within a distance of a number's. The ends are rounded to the nearest."""
    centre = np.ascontiguousarray(numbers).view(np.float64).reshape(len(numbers), 1, fmt.parts)
    low, high = (
        nearest_ranks(fmt.part, end(centre, distances[:, None, None]))[..., 0] for end in (np.subtract, np.add)
    )
    return Accepted(fmt, low, high).either_zero()
