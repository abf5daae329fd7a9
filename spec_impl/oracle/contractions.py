"""A contraction's call as sums of products. The reference names the axes, as einsum does, and the rest follows."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from math import prod
from typing import Any

import numpy as np

from spec_impl.calls import Call, Operand, Shape
from spec_impl.formats import Accepted, Format, Ranks, decode_array
from spec_impl.oracle.reference import ReferenceCodeError, reference_of
from spec_impl.oracle.sums import Terms, accepted_sums
from spec_impl.oracle.watchdog import watched
from spec_impl.spec.model import RESULT
from spec_impl.spec.signature import Signature


@dataclass(frozen=True)
class Contraction:
    letters: Mapping[str, str]  # a letter for each axis of x, of y and of the result
    sizes: Mapping[str, int]  # for each letter
    stretches: bool  # whether a contracted axis of size 1 meets a longer one

    @staticmethod
    def of(signature: Signature, x: Shape, y: Shape, keywords: Mapping[str, Any]) -> "Contraction | None":
        """None if the shapes cannot be contracted."""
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

    def terms(self, call: Call, output: str) -> Terms:
        """The products that make each element of an output, for all the calls."""
        return self._products(call, output, *self._factors(call, output))

    def accepted(self, call: Call, output: str, flushes: bool) -> Accepted:
        left, right = self._factors(call, output)
        lost = None
        if flushes:
            tiny_left, tiny_right = (
                np.where(call.result.part.is_subnormal(ranks), ranks, 0) for ranks in (left, right)
            )
            pieces = [self._products(call, output, *pair) for pair in ((tiny_left, right), (left, tiny_right))]
            lost = np.concatenate(pieces, axis=-1)
        return accepted_sums(call.result, self._products(call, output, left, right), flushes, lost)

    def _factors(self, call: Call, output: str) -> tuple[Ranks, Ranks]:
        """A gradient is a contraction too: of `dout` with the other operand's conjugate."""
        ranks = {name: item.ranks for name, item in call.operands.items()}
        if output == RESULT:
            return ranks["x"], ranks["y"]
        return ranks["dout"], _conjugated(call.result, ranks[_OTHER[output]])

    def _products(self, call: Call, output: str, left: Ranks, right: Ranks) -> Terms:
        shape = call.outputs[output][1]
        # An axis along which the output's operand was broadcast is summed over, like a contracted one.
        kept = [letter for letter, size in zip(self.letters[output], shape, strict=True) if size == self.sizes[letter]]
        order = [*kept, *(letter for letter in self.sizes if letter not in kept)]

        def aligned(name: str, ranks: Ranks) -> Terms:
            own, values = self.letters[name], decode_array(call.result, ranks)
            values = values.transpose(0, *(1 + own.index(letter) for letter in order if letter in own))
            return np.expand_dims(values, [1 + at for at, letter in enumerate(order) if letter not in own])

        names = ("x", "y") if output == RESULT else (RESULT, _OTHER[output])
        sizes = [self.sizes[letter] for letter in order]
        products = np.broadcast_to(aligned(names[0], left) * aligned(names[1], right), (len(left), *sizes))
        return products.reshape(len(left), prod(shape), prod(sizes[len(kept) :]))


_OTHER = {"x": "y", "y": "x"}


def contraction_of(signature: Signature, call: Call) -> Contraction | None:
    return Contraction.of(signature, call.operands["x"].shape, call.operands["y"].shape, call.keywords)


def contraction_call(signature: Signature, x: Operand, y: Operand, keywords: Mapping[str, Any]) -> Call:
    """With the shape that its result should have. A call that must raise has none, and gets ()."""
    contraction = Contraction.of(signature, x.shape, y.shape, keywords)
    return Call.of(signature, {"x": x, "y": y}, contraction.shape if contraction else (), keywords)


def accepted_for_contraction(signature: Signature, call: Call, flushes: bool) -> dict[str, Accepted]:
    contraction = contraction_of(signature, call)
    assert contraction
    return {output: contraction.accepted(call, output, flushes) for output in call.outputs}


def _conjugated(fmt: Format, ranks: Ranks) -> Ranks:
    return np.concatenate([ranks[..., :1], fmt.part.negate(ranks[..., 1:])], axis=-1)
