"""A contraction's call as sums of products. The reference names the axes, as einsum does, and the rest follows."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain
from math import prod
from typing import Any

import numpy as np

from spec_impl import allowances
from spec_impl.allowances import NOTHING, TF32, Allowed
from spec_impl.calls import Call, Frame, Operand, Shape
from spec_impl.formats import Accepted, FloatFormat, Ranks, Real, decode_array
from spec_impl.oracle.estimates import Estimate, Numbers, around, as_numbers
from spec_impl.oracle.hardware import allowance_for, lost_in_tf32, overflows_tf32
from spec_impl.oracle.reference import ReferenceCodeError, reference_of
from spec_impl.oracle.sums import Summands, accepted_sums
from spec_impl.oracle.watchdog import watched
from spec_impl.reference.tensordot import summation_bound
from spec_impl.spec.model import RESULT
from spec_impl.spec.signature import Signature

_FEW_PRODUCTS = 16  # which the reference judges, so that a short counterexample shows the bound itself
_SAFE = 2.0**400  # between this and its reciprocal, products and their sums stay within float64's range
_OTHER = {"x": "y", "y": "x"}


@dataclass(frozen=True)
class Contraction:
    letters: Mapping[str, str]  # a letter for each axis of x, of y and of the result
    sizes: Mapping[str, int]  # for each letter
    stretches: bool  # whether a contracted axis of size 1 meets a longer one

    @staticmethod
    def of(signature: Signature, x: Shape, y: Shape, keywords: Mapping[str, Any]) -> "Contraction | None":
        """Returns the contraction of these shapes, or None if they cannot be contracted."""
        given, operator = {"x": x, "y": y, **keywords}, signature.operator
        function = reference_of(operator).function(operator.name, given)
        try:
            subscripts = watched(lambda: function.compute(*(given[name] for name in function.takes)))
        except (Exception, SystemExit) as error:
            raise function.failed(error, f"the shapes {x} and {y}") from None
        if subscripts is None:
            return None
        if not (found := re.fullmatch(rf"(\w{{{len(x)}}}),(\w{{{len(y)}}})->(\w*)", str(subscripts))):
            message = f"{function.place}: {function.title} returns {subscripts!r} at the shapes {x} and {y}"
            raise ReferenceCodeError(message, 'a contraction\'s reference names their axes, as in "ij,jk->ik"')
        left, right = dict(zip(found[1], x, strict=True)), dict(zip(found[2], y, strict=True))
        unequal = [letter for letter in left if letter in right and left[letter] != right[letter]]
        if any(1 not in (left[letter], right[letter]) for letter in unequal):
            return None
        sizes = left | right | {letter: left[letter] * right[letter] for letter in unequal}
        letters = dict(zip(("x", "y", RESULT), found.groups(), strict=True))
        return Contraction(letters, sizes, stretches=any(letter not in found[3] for letter in unequal))

    @property
    def shape(self) -> Shape:
        return tuple(self.sizes[letter] for letter in self.letters[RESULT])

    @property
    def depth(self) -> int:
        """The terms in each element of the result."""
        return prod(size for letter, size in self.sizes.items() if letter not in self.letters[RESULT])

    def frame(self, x: Shape, y: Shape) -> Frame:
        def axes(name: str, shape: Shape) -> tuple[str, ...]:
            pairs = zip(self.letters[name], shape, strict=True)
            return tuple(letter if size == self.sizes[letter] else "1" for letter, size in pairs)

        return Frame({"x": axes("x", x), "y": axes("y", y)}, self.sizes)

    def terms(self, call: Call, output: str) -> Summands:
        """The exact products that make each element of an output, for all the calls."""
        factors = _factors(call, output)
        return np.concatenate([self._products(call, name, *pair) for name, pair in factors.items()], axis=-1)

    def accepted(self, call: Call, output: str, flushes: bool, room: Numbers | None = None) -> Accepted:
        """Returns what an output accepts, by exact arithmetic. `room` is added to the bound."""
        lost = [] if room is None else [np.array(list(map(Real.of, room.tolist())), object).reshape(len(call), -1, 1)]
        if flushes:
            for name, (left, right) in _factors(call, output).items():
                tiny_left, tiny_right = (_subnormals(call, ranks) for ranks in (left, right))
                lost += [self._products(call, name, tiny_left, right), self._products(call, name, left, tiny_right)]
        return accepted_sums(call.result, self.terms(call, output), flushes, np.concatenate(lost, -1) if lost else None)

    def estimated(
        self, call: Call, output: str, flushes: bool, room: Numbers | None = None
    ) -> Accepted | Estimate | None:
        """Returns the same by machine arithmetic, with room for its own error, or None where that cannot tell."""
        fmt, part, factors = call.result, call.result.part, _factors(call, output)
        numbers = {name: [as_numbers(fmt, ranks) for ranks in pair] for name, pair in factors.items()}
        if not isinstance(part, FloatFormat):
            total = self._sums(call, numbers)
            return around(fmt, total, np.zeros(len(total)))
        sizes = {name: [np.abs(array) for array in pair] for name, pair in numbers.items()}
        for size in chain.from_iterable(sizes.values()):
            if not size.max(initial=0) <= _SAFE or size.min(initial=1, where=size > 0) < 1 / _SAFE:
                return None

        count = len(factors) * prod(self.sizes.values()) // max(prod(call.outputs[output][1]), 1)
        least, most = (summation_bound(count, Real(size), part, fmt.parts == 2, flushes) for size in (0, 1))
        magnitude, own_error = self._sums(call, sizes), (count * (3 if fmt.parts == 2 else 1) + 2) * 2.0**-53
        bound = magnitude * (float(most - least) * (1 + own_error) + own_error) + float(least)
        if room is not None:
            bound += room
        if flushes:
            for name, (left, right) in sizes.items():
                tiny_left, tiny_right = (np.abs(as_numbers(fmt, _subnormals(call, each))) for each in factors[name])
                bound += self._sums(call, {name: [tiny_left, right]}) + self._sums(call, {name: [left, tiny_right]})
        may_overflow = magnitude + bound > float(part.largest)
        if not may_overflow.any():
            return Estimate(fmt, self._sums(call, numbers), bound)
        return Estimate(fmt, self._sums(call, numbers), bound, may_overflow) if fmt.parts == 1 else None

    def allowed_error(self, call: Call, output: str) -> Numbers:
        """What the dtype's allowance adds to the bound of each element, by RFC 38. Only finite operands count."""
        fmt, part = call.result, call.result.part
        assert isinstance(part, FloatFormat)
        errors = []
        for name, pair in _factors(call, output).items():
            left, right = (np.where(part.magnitude(ranks) <= part.max_rank, ranks, 0) for ranks in pair)
            error_of = self._tf32_error if allowance_for(fmt) == TF32 else self._narrow_error
            errors.append(error_of(call, name, left, right))
        return np.asarray(np.sum(errors, axis=0) * (1 + float(part.unit_roundoff)))

    def _tf32_error(self, call: Call, name: str, left: Ranks, right: Ranks) -> Numbers:
        def sums(first: Numbers, second: Numbers) -> Numbers:
            return self._sums(call, {name: [first, second]})

        x, y = (np.abs(as_numbers(call.result, ranks)) for ranks in (left, right))
        x_lost, y_lost = (lost_in_tf32(call.result, ranks) for ranks in (left, right))
        # The summation bound has half a ULP for each rounding, and a tensor core truncates.
        roundings = self._count(call, name) * (3 if call.result.parts == 2 else 1)
        error = sums(x_lost + x * (roundings * 2.0**-24), y + y_lost) + sums(x, y_lost)
        if overflows_tf32(left).any() or overflows_tf32(right).any():
            x_overflows, y_overflows = (overflows_tf32(ranks).astype(float) for ranks in (left, right))
            is_lost = sums(x_overflows, np.ones_like(y)) + sums(np.ones_like(x), y_overflows)
            error[is_lost > 0] += _SAFE
        return error

    def _narrow_error(self, call: Call, name: str, left: Ranks, right: Ranks) -> Numbers:
        fmt = call.result
        assert isinstance(fmt, FloatFormat)
        numbers = [as_numbers(fmt, ranks) for ranks in (left, right)]
        sizes = [np.abs(array) for array in numbers]
        reach = magnitude = self._sums(call, {name: sizes})
        summed = [letter for letter, size in self.sizes.items() if size > 1 and letter not in self._kept(call, name)]

        def sums(pair: list[Numbers], terms: slice) -> Numbers:
            parts = zip(self._factor_letters(name), pair, strict=True)
            return self._sums(call, {name: [_along(letters, array, summed[0], terms) for letters, array in parts]})

        if len(summed) == 1:  # over several axes, the order of the terms is unknown
            found = allowances.reach_of(self.sizes[summed[0]], partial(sums, numbers), partial(sums, sizes))
            reach = np.minimum(found, magnitude)
        roundings = allowances.narrow_roundings(np.array([self._count(call, name)]), fmt.name)
        return np.asarray(allowances.running_error(roundings, float(fmt.unit_roundoff), reach, magnitude))

    def _count(self, call: Call, output: str) -> int:
        """The terms in each element of an output, or in one share of it."""
        return prod(size for letter, size in self.sizes.items() if letter not in self._kept(call, output))

    def _kept(self, call: Call, output: str) -> list[str]:
        """An output's letters. An axis along which its operand was broadcast is summed over, like a contracted one."""
        shape = call.shape if output == RESULT else call.operands[output].shape
        return [letter for letter, size in zip(self.letters[output], shape, strict=True) if size == self.sizes[letter]]

    def _factor_letters(self, output: str) -> tuple[str, str]:
        first, second = ("x", "y") if output == RESULT else (RESULT, _OTHER[output])
        return self.letters[first], self.letters[second]

    def _sums(self, call: Call, factors: Mapping[str, list[Numbers]]) -> Numbers:
        """The flattened output of all the calls, in machine arithmetic."""
        labels = {letter: label for label, letter in enumerate(self.sizes, start=1)}
        is_large = prod(self.sizes.values()) > 2**14  # so that planning the work takes less time than it saves
        shares = []
        for name, (left, right) in factors.items():
            letters = [*self._factor_letters(name), self._kept(call, name)]
            left_axes, right_axes, kept = ([0, *(labels[letter] for letter in each)] for each in letters)
            shares.append(np.einsum(left, left_axes, right, right_axes, kept, optimize=is_large).ravel())
        total: Numbers = sum(shares[1:], shares[0])
        return total

    def _products(self, call: Call, output: str, left: Ranks, right: Ranks) -> Summands:
        kept = self._kept(call, output)
        order = [*kept, *(letter for letter in self.sizes if letter not in kept)]

        def aligned(own: str, ranks: Ranks) -> Summands:
            values = decode_array(call.result, ranks)
            values = values.transpose(0, *(1 + own.index(letter) for letter in order if letter in own))
            return np.expand_dims(values, [1 + at for at, letter in enumerate(order) if letter not in own])

        sizes, (left_letters, right_letters) = [self.sizes[letter] for letter in order], self._factor_letters(output)
        products = np.broadcast_to(aligned(left_letters, left) * aligned(right_letters, right), (len(left), *sizes))
        return products.reshape(len(left), prod(sizes[: len(kept)]), prod(sizes[len(kept) :]))


def contraction_of(signature: Signature, call: Call) -> Contraction | None:
    return Contraction.of(signature, call.operands["x"].shape, call.operands["y"].shape, call.keywords)


def contraction_call(signature: Signature, x: Operand, y: Operand, keywords: Mapping[str, Any]) -> Call:
    """Returns the call, with the shape that its result should have. One that must raise gets (), and has no frame."""
    contraction = Contraction.of(signature, x.shape, y.shape, keywords)
    call = Call.of(signature, {"x": x, "y": y}, contraction.shape if contraction else (), keywords)
    return replace(call, frame=contraction.frame(x.shape, y.shape)) if contraction else call


def expected_of_contraction(
    signature: Signature, call: Call, flushes: bool, allow: Allowed = NOTHING
) -> dict[str, Accepted | Estimate]:
    """RFC 5's summation bound for each output, with what RFC 38 adds for an allowance."""
    contraction = contraction_of(signature, call)
    assert contraction
    expected = {}
    for output in call.outputs:
        is_wider = allowance_for(call.result) in allow and 0 not in contraction.sizes.values()
        room = contraction.allowed_error(call, output) if is_wider else None
        is_short = prod(contraction.sizes.values()) <= _FEW_PRODUCTS
        estimate = None if is_short else contraction.estimated(call, output, flushes, room)
        expected[output] = contraction.accepted(call, output, flushes, room) if estimate is None else estimate
    return expected


def _factors(call: Call, output: str) -> dict[str, tuple[Ranks, Ranks]]:
    """The two factors of each share of an output. A gradient contracts `dout` with the other operand's conjugate.

    The gradient for an array that is given twice has a share for each operand.
    """
    ranks = {name: item.ranks for name, item in call.operands.items()}
    if output == RESULT:
        return {RESULT: (ranks["x"], ranks["y"])}
    shares = "xy" if call.operands["y"].passed == "again" else output
    return {name: (ranks["dout"], _conjugated(call, ranks[_OTHER[name]])) for name in shares}


def _along(letters: str, factor: Numbers, letter: str, terms: slice) -> Numbers:
    """Returns a stretch of one axis of a factor, whose first axis counts the calls. One of size 1 stays whole."""
    axis = 1 + letters.find(letter)
    return factor[(*[slice(None)] * axis, terms)] if axis and factor.shape[axis] > 1 else factor


def _conjugated(call: Call, ranks: Ranks) -> Ranks:
    if call.result.parts == 1:
        return ranks
    return np.concatenate([ranks[..., :1], call.result.part.negate(ranks[..., 1:])], axis=-1)


def _subnormals(call: Call, ranks: Ranks) -> Ranks:
    return np.where(call.result.part.is_subnormal(ranks), ranks, 0)
