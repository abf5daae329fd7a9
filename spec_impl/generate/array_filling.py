"""Filling a layout's arrays with values. Each row of an array is of one kind, so one call can hold many kinds."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from math import prod

import numpy as np
from numpy.random import Generator

from spec_impl.calls import DESTINATION, Call, Operand, Shape, unused
from spec_impl.formats import FloatFormat, Format, Index, Ranks
from spec_impl.generate import draws, values
from spec_impl.generate.draws import PERIOD, Draw
from spec_impl.generate.frames import ArrayLayout
from spec_impl.generate.shapes import traits_for
from spec_impl.oracle import Operands, RowAxes, array_call, length_of
from spec_impl.spec.model import Kind
from spec_impl.spec.shapes import names_in
from spec_impl.spec.signature import Signature
from spec_impl.views import CONTIGUOUS, TRAITS, View

Kinds = Mapping[str, Sequence[Draw]]  # for each operand and for `dout`: the kinds that its rows take in turn


class ArrayFiller:
    def __init__(self, signature: Signature, rng: Generator) -> None:
        self._signature, self._rng = signature, rng
        self._blocks: dict[int, tuple[object, Operands]] = {}  # the last of each length, and what it was drawn from

    def call(
        self,
        layout: ArrayLayout,
        kinds: Kinds,
        rows: int,
        gradients: Sequence[str] = (),
        through: int = 0,
        along: str = "",
    ) -> Call | None:
        """An array has that many different rows at most, and then repeats them. None if the call cannot be made.

        An array operator's rows lie along the size that `along` names, in each operand that has it.
        """
        signature, frame = self._signature, layout.frame
        if gradients:
            gradients = [name for name in gradients if name not in (layout.again, *layout.absent)]
            if not gradients:
                return None
        if signature.operator.kind is Kind.ROW:
            axes = self._row_axes(layout)
            count, length = axes.count_and_length
            block = self._block(length, kinds, rows)
            return self.with_rows(layout, block, np.arange(count)[None] % rows, gradients)

        operands = {name: self._operand(name, layout, kinds[name], rows, along) for name in frame.axes}
        call = array_call(signature, frame, self._passed(layout, operands), layout.keywords, through)
        if call and gradients:
            if not isinstance(call.result.part, FloatFormat):
                return None
            call = call.with_gradients(self._dealt(call.result, call.shape, kinds["dout"], rows), gradients)
        return call and self._in_layout(layout, call)

    def sparse_down(self, layout: ArrayLayout, kinds: Kinds, gradients: Sequence[str]) -> Call | None:
        """`dout` is 0 in all but a few rows, so that the bound of a sum over the rows cannot hide a lost one."""
        count, length = self._row_axes(layout).count_and_length
        block = self._block(length, {**kinds, "dout": [draws.zeros, *kinds["dout"]]}, 2)
        is_telling = np.isin(np.arange(count), draws.telling_places(count, 6, self._rng))
        return self.with_rows(layout, block, is_telling[None].astype(np.intp), gradients)

    def with_rows(
        self, layout: ArrayLayout, block: Operands, chosen: Index, gradients: Sequence[str] = ()
    ) -> Call | None:
        """`chosen` is (calls, rows of each). The first row of a call gives its `per_column` operands."""
        signature, axes = self._signature, self._row_axes(layout, len(chosen))

        def filled(name: str, shape: Shape) -> Operand:
            fmt = signature.format_of(name)
            if name in signature.operator.per_column:
                return Operand(fmt, block[name][chosen[:, 0] if chosen.size else [0] * len(chosen)])
            ranks = axes.from_rows(name, block[name].take(chosen.ravel(), axis=0), shape)
            return Operand(fmt, ranks.reshape(len(chosen), *shape, fmt.parts))

        operands = {name: filled(name, layout.frame.shape_of(name)) for name in layout.frame.axes}
        call = replace(axes.call, operands=self._passed(layout, operands))
        return self._in_layout(
            layout, call.with_gradients(filled("dout", call.shape), gradients) if gradients else call
        )

    def _row_axes(self, layout: ArrayLayout, calls: int = 1) -> RowAxes:
        def hollow(name: str) -> Operand:
            fmt = self._signature.format_of(name)
            return Operand(fmt, np.broadcast_to(np.int64(0), (calls, *layout.frame.shape_of(name), fmt.parts)))

        call = array_call(
            self._signature, layout.frame, {name: hollow(name) for name in layout.frame.axes}, layout.keywords
        )
        assert call
        return RowAxes(self._signature, call)

    def _block(self, length: int, kinds: Kinds, rows: int) -> Operands:
        """Layouts of one length get the same rows, which the oracle then works out only once."""
        slot, source = min(length, 2**6), (length, rows, {name: list(own) for name, own in kinds.items()})
        if slot not in self._blocks or self._blocks[slot][0] != source:
            block = {}
            for name, own in kinds.items():
                fmt, width = self._signature.format_of(name), length_of(self._signature, name, length)
                if name in self._signature.operator.per_column:
                    block[name] = np.broadcast_to(dealt(fmt, own, 1, width, self._rng), (rows, width, fmt.parts))
                else:
                    block[name] = dealt(fmt, own, rows, width, self._rng)
            self._blocks[slot] = source, block
        return self._blocks[slot][1]

    def _operand(self, name: str, layout: ArrayLayout, kinds: Sequence[Draw], rows: int, along: str) -> Operand:
        fmt, shape, axes = self._signature.format_of(name), layout.frame.shape_of(name), layout.frame.axes[name]
        axis = max((axis for axis, size in enumerate(axes) if along in names_in(size)), default=None)
        if axis is None:
            return self._dealt(fmt, shape, kinds, rows)
        moved = self._dealt(fmt, (*shape[:axis], *shape[axis + 1 :], shape[axis]), kinds, rows)
        return Operand(fmt, np.ascontiguousarray(np.moveaxis(moved.ranks, -2, axis + 1)))

    def _dealt(self, fmt: Format, shape: Shape, kinds: Sequence[Draw], rows: int) -> Operand:
        count, length = prod(shape[:-1]), prod(shape[-1:])
        rows = max(rows, PERIOD) if length <= 64 else rows  # short rows cost little
        ranks = dealt(fmt, kinds, min(count, rows), length, self._rng)
        return Operand(fmt, ranks.take(np.arange(count) % len(ranks), axis=0).reshape(1, *shape, fmt.parts))

    def _passed(self, layout: ArrayLayout, operands: Mapping[str, Operand]) -> dict[str, Operand]:
        return {
            name: absent(self._signature, name, item) if name in layout.absent else item
            for name, item in operands.items()
        }

    @staticmethod
    def _in_layout(layout: ArrayLayout, call: Call) -> Call:
        operands, destination = dict(call.operands), layout.destination
        for name, item in call.operands.items():
            if name in layout.views and item.passed == "array":
                view = layout.views[name](len(item.shape))
                operands[name] = _in_view(item, view.limited_to(traits_for(item.fmt, TRAITS)))
        if layout.again:
            operands[layout.again] = replace(next(iter(operands.values())), view=CONTIGUOUS, passed="again")
        if destination and DESTINATION in layout.views:
            destination = replace(destination, view=layout.views[DESTINATION](len(call.shape)))
        return replace(
            call,
            operands=operands,
            tracked=() if call.gradients else tuple(name for name in layout.tracked if name not in layout.absent),
            is_repeated=layout.is_repeated,
            destination=destination,
            dirty_heap=not call.gradients and any(0 in item.shape for item in operands.values()),
        )


def absent(signature: Signature, name: str, like: Operand) -> Operand:
    """An optional operand that is left out."""
    return Operand(like.fmt, np.broadcast_to(values.left_out(signature, name), like.ranks.shape), passed="absent")


def dealt(fmt: Format, kinds: Sequence[Draw], rows: int, length: int, rng: Generator) -> Ranks:
    """Rows that are of each kind in turn."""
    ranks = np.empty((rows, length, fmt.parts), np.int64)
    if length:
        for number, draw in enumerate(kinds[:rows]):
            own = ranks[number :: len(kinds)]
            own[:] = draw(fmt.part, rng, own.shape)
    return ranks


def _in_view(operand: Operand, view: View) -> Operand:
    """Elements that share a place in memory get one value."""
    if not view.repeats_elements:
        return replace(operand, view=view)
    placement = view.place(operand.shape)
    memory = unused(operand.fmt, (len(operand.ranks), placement.length))
    memory[:, placement.places()] = operand.ranks
    return replace(operand, ranks=memory[:, placement.places()], view=view)
