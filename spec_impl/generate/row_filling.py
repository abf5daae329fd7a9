"""Filling a row operator's arrays with a few rows of each length, so that the reference has little to decide."""

from collections.abc import Iterable
from dataclasses import replace

import numpy as np
from numpy.random import Generator

from spec_impl.calls import Call, Operand, Shape
from spec_impl.formats import FloatFormat, Ranks
from spec_impl.generate import draws, row_draws, values
from spec_impl.generate.array_layouts import ArrayLayout
from spec_impl.generate.draws import Draw
from spec_impl.generate.row_pool import draw_block
from spec_impl.oracle import KnownRows, Operands, RowAxes, row_call
from spec_impl.spec.model import RESULT
from spec_impl.spec.signature import Signature

_DISTINCT = 5  # rows of each length
_PERIOD = 31  # rows, after which a long array repeats
_SHORT = 32  # small positive integers, whose sum even 16 bits hold exactly


def without_operands(signature: Signature, call: Call, names: Iterable[str]) -> Call:
    """The call with these optional operands left out."""
    operands = dict(call.operands)
    for name in names:
        fmt, ranks = operands[name].fmt, np.empty_like(operands[name].ranks)
        ranks[:] = values.left_out(signature, name)
        operands[name] = Operand(fmt, ranks, passed="absent")
    return replace(call, operands=operands)


class RowFiller:
    """The values are simple, so that a wrong result is a fault of the layout and not of rounding."""

    def __init__(self, known: KnownRows, rng: Generator) -> None:
        self._known, self._signature, self._rng = known, known.signature, rng
        self._blocks: dict[int, Operands] = {}

    def call(self, layout: ArrayLayout) -> Call | None:
        """None if the tables require a value for none of the simple rows of that length."""
        signature, output, shape = self._signature, self._known.output, layout.shapes[0]
        hollow = {
            name: self._hollow(name, own) for name, own in zip(signature.operator.operands, layout.shapes, strict=True)
        }
        call = row_call(signature, hollow, layout.keywords)
        axes = RowAxes(signature, call)
        count, length = axes.count_and_length
        block = self._block(length)
        if not (available := len(next(iter(block.values())))):
            return None
        # The first rows all differ, and the rest are in no order that a wrong stride could keep.
        period = np.r_[self._rng.permutation(available), self._rng.integers(available, size=_PERIOD - available)]
        chosen = np.tile(period, count // _PERIOD + 1)[:count]

        def filled(name: str, shape: Shape) -> Operand:
            if name in signature.operator.per_column:
                return Operand(signature.format_of(name), block[name][:1])
            ranks = axes.from_rows(name, block[name].take(chosen, axis=0), shape)
            return Operand(signature.format_of(name), ranks.reshape(1, *shape, ranks.shape[-1]))

        call = row_call(signature, {name: filled(name, shape) for name in hollow}, layout.keywords)
        if output != RESULT:
            call = call.with_gradients(filled("dout", call.shape), [output])
        return layout.applied_to(without_operands(signature, call, layout.absent))

    def _hollow(self, name: str, shape: Shape) -> Operand:
        """An operand of the right shape, whose values take no memory."""
        fmt = self._signature.format_of(name)
        ranks: Ranks = np.broadcast_to(np.int64(0), (1, *shape, fmt.parts))
        return Operand(fmt, ranks)

    def _block(self, length: int) -> Operands:
        """The first kinds of row that are in the operator's domain."""
        if length not in self._blocks:
            names = self._signature.operator.names_for(self._known.output)
            signed: list[Draw] = [draws.balanced] * (_DISTINCT if length <= _SHORT else 2)
            choices: list[list[Draw]] = [signed, [draws.small_positive] * len(signed)]
            if isinstance(self._signature.fmt.part, FloatFormat):
                choices.append([draws.eighths] * len(signed))
                choices += [[row_draws.mostly_ones] * len(signed)] if length else []
            if length <= _SHORT:
                positive: list[Draw] = [draws.small_positive] * 3
                choices.insert(0, [*positive, *signed[len(positive) :]])
            if not isinstance(self._signature.fmt.part, FloatFormat):  # which never round, so any will do
                choices.insert(0, [*choices[0][:-1], values.any_bits])
            for kinds in choices:
                block = draw_block(self._signature, names, length, kinds, self._rng)
                if (is_required := self._known.is_required(block)).all():
                    break
            self._blocks[length] = {name: ranks[is_required] for name, ranks in block.items()}
        return self._blocks[length]
